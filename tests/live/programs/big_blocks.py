import ctypes
import mmap
import tempfile

from measuring import MB, run

libc = ctypes.CDLL(None)
for function in (libc.malloc, libc.calloc, libc.realloc, libc.aligned_alloc):
    function.restype = ctypes.c_void_p
kept = []


def main():
    kept.append(bytes(1 * MB))  # @1
    kept.append(b"x" * (3 * MB))  # @3
    kept.append(bytes(20 * MB))  # @20
    kept.append(b"x" * (100 * MB))  # @100
    kept.append(bytes(512 * MB))  # @512
    for _ in range(5):
        scratch = b"x" * (10 * MB)  # @five_times
        del scratch

    block = libc.malloc(20 * MB)  # @malloc
    libc.realloc(ctypes.c_void_p(block), 200 * MB)  # @realloc
    libc.calloc(30, MB)  # @calloc
    libc.aligned_alloc(4096, 40 * MB)  # @aligned
    libc.posix_memalign(ctypes.byref(ctypes.c_void_p()), 64, 50 * MB)  # @posix_memalign
    kept.append(mmap.mmap(-1, 60 * MB))  # @anonymous

    with tempfile.TemporaryFile() as file:
        file.truncate(64 * MB)
        kept.append(mmap.mmap(file.fileno(), 0))  # @file
    kept.append(mmap.mmap(-1, 1024 * MB, mmap.MAP_PRIVATE, prot=0))  # @reservation


run(main)
