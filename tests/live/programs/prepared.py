"""A service that tells which function allocates its objects: before, during and after an attach."""

import ctypes
import sys


def allocator():
    fields = (ctypes.c_void_p * 5)()
    for _ in range(1000):
        bytes(5000)
    ctypes.pythonapi.PyMem_GetAllocator(2, fields)
    return fields[1]


for _ in sys.stdin:
    for _ in range(50):
        [bytes(900) for _ in range(2000)]
    print(allocator(), flush=True)
