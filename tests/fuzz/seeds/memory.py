"""Writes seeds for the targets that read memory: words that are pointers, sizes and types."""

import random
import struct
import sys
from pathlib import Path

generator = random.Random(1)
TYPES = [0xC0DE] * 6 + [0xC0, 0xC0, 0xC1, 0xC2, 0xC3, 0xC4]
SMALL = [0, 0, 1, 2, 7, 0x18, 0x61, 0x64, 0xE4, 0xFF]

for number in range(300):
    words = [
        generator.choice(
            generator.choice([TYPES, SMALL, range(4096, 6144, 8), range(4096, 6144, 8)])
        )
        for _ in range(256)
    ]
    data = struct.pack("256Q", *words)
    Path(sys.argv[1], f"memory-{number}").write_bytes(bytes([number % 16]) + data[1:])
