"""A small program with a different kind of cost on each line."""

import time
import zlib


def count(n: int) -> int:
    total = 0
    for i in range(n):
        total += i * i % 7
    return total


def pack(text: bytes) -> bytes:
    padded = bytearray(text)
    return zlib.compress(padded)


count(8_000_000)
records = [str(i) for i in range(1_000_000)]
log = b"GET /index.html 200\n" * 5_000_000
pack(log)
time.sleep(0.3)
