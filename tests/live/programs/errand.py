"""A little of everything, with no extension module, for wherever Python may run."""

import sys
import time

from measuring import MB, run, timed

kept = []


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for i in range(10_000):  # @python
            i += i  # @python


def main():
    with timed("python"):
        spin(0.25)
    with timed("sleep", time.monotonic):
        time.sleep(0.15)  # @sleep
    kept.append(b"x" * (40 * MB))  # @big
    kept.append([b"x" * (20_000 + n % 2) for n in range(1000)])  # @blocks


run(main)
if "--linger" in sys.argv:
    input()
