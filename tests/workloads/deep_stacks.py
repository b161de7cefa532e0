"""Arithmetic at the bottom of 500 frames."""

import sys


def descend(depth):
    if depth:
        return descend(depth - 1)
    total = 0
    for i in range(100_000):
        total += i * i % 7
    return total


for _ in range(100 * (int(sys.argv[1]) if sys.argv[1:] else 1)):
    descend(500)
