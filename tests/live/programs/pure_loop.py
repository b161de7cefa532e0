"""Bytecode alone, with many calls. With --generated, also machine code that is in no file."""

import ctypes
import mmap
import platform
import sys

from measuring import repeats, run, timed, truth

COUNT_DOWN = {
    "x86_64": "48ffcf75fbc3",  # dec %rdi; jnz back; ret
    "aarch64": "000400f1e1ffff54c0035fd6",  # subs x0,x0,1; b.ne back; ret
}


def step(total, i):  # @pure
    return (total + i * 3) % 1009  # @pure


def loop(n):  # @pure
    total = 0
    for i in range(n):  # @pure
        total = step(total, i) + (i & 7)  # @pure


def generated():
    """As Numba and its like do."""
    page = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    page.write(bytes.fromhex(COUNT_DOWN[platform.machine()]))
    address = ctypes.addressof(ctypes.c_char.from_buffer(page))
    count_down = ctypes.PYFUNCTYPE(None, ctypes.c_long)(address)  # it keeps the GIL
    n = 100_000 * repeats(lambda: count_down(100_000), 0.3)
    with timed("generated"):
        count_down(n)  # @generated


def main():
    n = 10_000 * repeats(lambda: loop(10_000), 0.5)
    with timed("pure"):
        loop(n)
    truth["jit"] = hasattr(sys, "_jit") and sys._jit.is_enabled()
    if "--generated" in sys.argv:
        generated()


run(main)
