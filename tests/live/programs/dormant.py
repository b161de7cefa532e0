"""Sleeps until it is told to allocate, then says how fast it ran one second later.

A shared host changes its own speed twofold from second to second. So speeds are relative to the
same loop with small objects, which never reach malloc.
"""

import statistics
import sys
import time


def time_to_churn(size):
    start = time.perf_counter()
    for _ in range(100):
        bytes(size)  # @churn
    return time.perf_counter() - start


def speed(seconds):
    speeds, end = [], time.monotonic() + seconds
    while not speeds or time.monotonic() < end:
        speeds.append(time_to_churn(100) / time_to_churn(1000))
    return statistics.median(speeds)


def best_speed():
    return max(speed(0.05) for _ in range(4))


print(speed(0.2), flush=True)
while sys.stdin.readline():  # @asleep
    at_first = speed(0.05)
    speed(0.95)
    print(at_first, best_speed(), flush=True)
