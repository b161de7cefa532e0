"""Writes seeds for the heap target: malloc's chunks with types and objects in them, and a pool."""

import random
import struct
import sys
from pathlib import Path

BASE, PAGE = 64 << 20, 4096
TYPE_BYTES, OBJECT_BYTES = 448, 160
HAS_GC, IS_METATYPE, IS_HEAP_TYPE, HAS_MANAGED_DICT, HAS_INLINE_VALUES = (
    1 << 14,
    1 << 31,
    512,
    16,
    4,
)
NAMES = [
    "float",
    "int",
    "str",
    "bytes",
    "bytearray",
    "array.array",
    "numpy.ndarray",
    "tuple",
    "list",
    "collections.deque",
    "dict",
    "collections.OrderedDict",
    "set",
    "weakref",
    "module",
    "function",
    "cell",
    "code",
    "generator",
    "frame",
    "A",
    "B",
    "C",
]
# The rows of cpython_versions that are free-threaded.
FREE_THREADED = (6, 8, 10)
generator = random.Random(1)


class Memory(bytearray):
    def put(self, address: int, *words: int) -> None:
        struct.pack_into(f"{len(words)}Q", self, address - BASE, *words)


def make(version: int) -> bytes:
    memory, more = Memory(6 * PAGE), 16 * (version in FREE_THREADED)
    names = ["type", "dict", *generator.sample(NAMES, 10)]
    types = [BASE + 32 + i * TYPE_BYTES for i in range(len(names))]
    first = BASE + len(types) * TYPE_BYTES
    starts = range(first + 16, BASE + 4 * PAGE - 2 * OBJECT_BYTES, OBJECT_BYTES)
    pool = BASE + 4 * PAGE
    blocks = [*starts, *range(pool + 48, pool + PAGE - OBJECT_BYTES, OBJECT_BYTES)]
    head = 0 if more else 16

    def header(address: int, kind: int) -> None:
        count = generator.choice([1, 1, 1, 2, 5, 2000])
        memory.put(address, *([0, count << 32, 0] if more else [count]), kind)

    def any_word() -> int:
        block = generator.choice(blocks)
        return generator.choice([0, 1, 2, 3, 5, 0x64, 1 << 20, block, block + head, block + head])

    for address in range(first, BASE + 6 * PAGE, 8):
        memory.put(address, any_word())
    prefixes = {}
    for address, name in zip(types, names):
        flags = HAS_GC | IS_METATYPE * (name == "type")
        if len(name) == 1:
            flags |= IS_HEAP_TYPE | HAS_MANAGED_DICT | HAS_INLINE_VALUES * (name == "A")
        prefixes[address] = head + 16 * (len(name) == 1 and version >= 3)
        memory.put(address - 24, TYPE_BYTES | 1)
        header(address, types[0])
        has_items = name in ("int", "bytes", "tuple", "generator", "frame")
        memory.put(address + more + 24, address + 384, 80 + more, 8 * has_items)
        memory.put(address + more + 168, flags)
        memory.put(address + more + 240, any_word())
        memory.put(address + more + 256, types[1] * ("Ordered" in name), any_word())
        memory.put(address + more + 288, generator.choice([0, 0, 40]))
        memory[address + 384 - BASE : address + 384 - BASE + len(name)] = name.encode()
    for block in blocks:
        kind = generator.choice(types[1:])
        if generator.random() < 0.7:
            header(block + prefixes[kind], kind)
    for start in starts:
        memory.put(start - 8, OBJECT_BYTES | 1)
    top = starts[-1] + OBJECT_BYTES - 16
    memory.put(top + 8, BASE + 4 * PAGE - top | 1)
    used = (PAGE - 48) // OBJECT_BYTES
    size_class = OBJECT_BYTES // 16 - 1
    offsets = 48 + used * OBJECT_BYTES | (PAGE - OBJECT_BYTES) << 32
    memory.put(pool, used, blocks[-1], 0, 0, size_class << 32, offsets)
    return bytes(memory) + bytes([1, version])


def segment() -> bytes:
    """One of mimalloc's, as 3.14t has it, with a run of blocks in its second slice."""
    memory = Memory(6 * PAGE)
    memory.put(BASE + 32, 32 << 20)
    memory.put(BASE + 224, 512, 1, 0, 512)
    memory.put(BASE + 264 + 96, 1, 100 << 16, BASE + 65536 + 192, 64 << 32)
    return bytes(memory) + bytes([0, 8])


for number in range(66):
    Path(sys.argv[1], f"heap-{number}").write_bytes(make(number % 11))
Path(sys.argv[1], "segment").write_bytes(segment())
