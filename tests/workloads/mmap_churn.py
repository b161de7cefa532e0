"""Map a megabyte, fill it and unmap it: little but page faults and mapping calls."""

import mmap
import sys

block = bytes(range(256)) * 4096
for _ in range(1500 * (int(sys.argv[1]) if sys.argv[1:] else 1)):
    with mmap.mmap(-1, len(block), mmap.MAP_PRIVATE) as memory:
        memory.write(block)
