"""Writes seeds for the targets that read memory: words that are pointers, sizes and types."""

import random
import struct
import sys
from pathlib import Path

generator = random.Random(1)
TYPES = [0xC0DE] * 6 + [0xC0, 0xC0, 0xC1, 0xC2, 0xC3, 0xC4]
SMALL = [0, 0, 1, 2, 7, 0x18, 0x61, 0x64, 0xE4, 0xFF]
NAMES = b"""NoneType bool int float str bytes tuple list dict set cell method function Condition
method_descriptor builtin_function_or_method _thread.lock _thread.RLock __exit__ release""".split()
NAME_OFFSETS = (24, 40)  # of tp_name, with the GIL and without

for number in range(300):
    words = [
        generator.choice(
            generator.choice([TYPES, SMALL, range(4096, 6144, 8), range(4096, 6144, 8)])
        )
        for _ in range(256)
    ]
    data = struct.pack("256Q", *words)
    if number % 3 == 0:
        # Readers know a type by its name. Half of the words become one of two such types.
        types = b""
        for name in generator.sample(NAMES, 2):
            kind = bytearray(256)
            kind[64 : 64 + len(name)] = name
            for offset in NAME_OFFSETS:
                struct.pack_into("Q", kind, offset, 4096 + 1536 + len(types) + 64)
            types += kind
        words = [generator.choice([word, word, 5632, 5888]) for word in words[:192]]
        data = struct.pack("192Q", *words) + types
    Path(sys.argv[1], f"memory-{number}").write_bytes(bytes([number % 16]) + data[1:])
