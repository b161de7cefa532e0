import os
import time
import zlib

from measuring import repeats, run, timed

SECONDS = 0.4


def add_up(n):
    total = 0
    for i in range(n):  # @python
        total += i  # @python


def main():
    n = 10_000 * repeats(lambda: [i + i for i in range(10_000)], SECONDS)
    with timed("python"):
        add_up(n)

    n = 100_000 * repeats(lambda: sum(range(100_000)), SECONDS)
    with timed("native"):
        sum(range(n))  # @native

    block = bytes(100_000)
    block = bytes(100 * repeats(lambda: zlib.crc32(block), 0.1))  # 100 microseconds' worth
    n = repeats(lambda: zlib.crc32(block), SECONDS)
    with timed("short_calls"):
        for _ in range(n):
            zlib.crc32(block)  # @short_calls

    zeros, buffer = os.open("/dev/zero", os.O_RDONLY), [bytearray(1 << 22)]
    n = repeats(lambda: os.readv(zeros, buffer), SECONDS)
    with timed("syscalls"):
        for _ in range(n):
            os.readv(zeros, buffer)  # @syscalls

    with timed("sleep", time.monotonic):
        time.sleep(SECONDS)  # @sleep


run(main)
