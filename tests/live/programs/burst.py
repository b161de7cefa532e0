"""When told to, switches too often for each stack to be read. Then it is quiet."""

import time


def fidget(depth):
    if depth:
        return fidget(depth - 1)
    for _ in range(2000):
        time.sleep(1e-5)


input("\n")
fidget(900)
input("\n")
