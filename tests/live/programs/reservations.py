"""Memory in address space that was reserved with MAP_NORESERVE. Run it with --thread."""

import ctypes
import mmap

from measuring import MB, run, truth

MAP_NORESERVE = 0x4000
kept = []


def main():
    for _ in range(800):
        kept.append(b"x" * (MB // 16))  # in this thread's own heap

    flags = mmap.MAP_PRIVATE | MAP_NORESERVE
    room = mmap.mmap(-1, 256 * MB, flags)  # @reserved
    kept.append(room)
    start = ctypes.addressof(ctypes.c_char.from_buffer(room))
    ctypes.memset(start, 1, 60 * MB)  # @touched
    ctypes.memset(start + 128 * MB, 1, 40 * MB)  # @given_back
    room.madvise(mmap.MADV_DONTNEED, 120 * MB, 56 * MB)

    truth["held"] = dict(reserved=0, touched=60, given_back=0)
    truth["total"] = 50 + 60
    with open("/proc/sys/vm/overcommit_memory") as setting:
        truth["overcommit"] = int(setting.read())


run(main)
