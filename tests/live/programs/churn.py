"""Millions of malloc calls, and then a large block."""

import time

from measuring import MB, timed, truth

size, rounds = 1000, 0
with timed("churn"):
    end = time.monotonic() + 1.5
    while time.monotonic() < end:  # @churn
        bytes(size)  # @churn
        rounds += 1  # @churn
truth["rounds"] = rounds
kept = bytes(64 * MB)  # @large
