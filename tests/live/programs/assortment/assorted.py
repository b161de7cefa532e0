"""A little of everything that Scalene's flags switch, narrow or hide."""

import fractions
import json
import os
import sys
import time

import sibling


def hot():
    end = time.thread_time() + 0.25
    while time.thread_time() < end:  # @quiet
        sum(range(30000))  # @hot


def in_library():
    end = time.thread_time() + 0.04
    while time.thread_time() < end:
        fractions.Fraction(1, 3) + fractions.Fraction(2, 7)


def wait():
    import asyncio  # which is slow, so only on request

    async def task():
        await asyncio.sleep(0.1)  # @await

    asyncio.run(task())


def main():
    hot()
    sibling.spin(0.04)
    in_library()
    big = bytes(64 << 20)  # @big
    small = bytes(300_000)  # @small
    many = [bytes(40_000) for _ in range(500)]  # @many
    time.sleep(0.05)  # @sleep
    if "await" in sys.argv:
        wait()
    return big, small, many


main()
facts = {"argv": sys.argv[1:], "python": sys.executable, "files": os.listdir()}
print(json.dumps({**facts, "environment": dict(os.environ)}), file=sys.stderr)
