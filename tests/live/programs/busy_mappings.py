"""Touches small reservations while another thread keeps the kernel's list of mappings locked."""

import ctypes
import mmap
import threading

from measuring import MB, truth

NO_RESERVE = 0x4000
PRIVATE = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
PIECE = 2**16

libc = ctypes.CDLL(None)
libc.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
large = mmap.mmap(-1, 64 * MB, PRIVATE)
large.madvise(mmap.MADV_NOHUGEPAGE)
large.write(bytes(len(large)))
done = threading.Event()


def address_of(mapping):
    return ctypes.addressof(ctypes.c_char.from_buffer(mapping))


def keep_locked():
    address = address_of(large)
    while not done.is_set():
        libc.mprotect(address, len(large), mmap.PROT_READ)
        libc.mprotect(address, len(large), mmap.PROT_READ | mmap.PROT_WRITE)


# Neighbours differ in a flag, so that the kernel does not merge them.
pieces = [mmap.mmap(-1, PIECE, PRIVATE | NO_RESERVE) for _ in range(2000)]
for piece in pieces[::2]:
    piece.madvise(mmap.MADV_DONTFORK)
locker = threading.Thread(target=keep_locked)
locker.start()
for piece in pieces:
    ctypes.memset(address_of(piece), 1, PIECE)  # @touch
done.set()
locker.join()
truth["touched_mb"] = len(pieces) * PIECE / MB
