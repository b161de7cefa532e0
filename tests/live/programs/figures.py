"""Takes memory in the way that its first argument names. A second is the library of takers.c."""

import ctypes
import mmap
import os
import sys
import threading
import time

from measuring import MB, repeats, timed, truth

kept = []
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
library = ctypes.CDLL(sys.argv[2]) if sys.argv[2:] else None


def counted(field):
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field)) / 1024


def untouched():
    libc.malloc(ctypes.c_size_t(2048 * MB))  # @never
    block = libc.malloc(300 * MB)  # @partly
    ctypes.memset(block, 1, 60 * MB)
    kept.append(b"x" * (100 * MB))  # @used
    time.sleep(0.4)


def in_three_forks(work):
    for _ in range(3):
        if not os.fork():
            work()
            time.sleep(0.6)
            os._exit(0)
    for _ in range(3):
        os.wait()


def forks_copy():
    block = bytearray(b"x") * (100 * MB)  # @block
    kept.append(block)
    address = ctypes.addressof((ctypes.c_char * 1).from_buffer(block))

    def write_half_and_read_all():
        ctypes.memset(address, 1, 50 * MB)  # @copies
        block.count(b"y")  # @reads

    in_three_forks(write_half_and_read_all)
    truth["end"] = counted("RssAnon")


def forks_in_turn():
    for _ in range(3):
        if not os.fork():
            kept.append(b"x" * (20 * MB))  # @each
            time.sleep(0.1)
            os._exit(0)
        os.wait()


def shared():
    for _ in range(100):
        fd = os.memfd_create("shared")
        os.ftruncate(fd, 4 * MB)
        kept.append(mmap.mmap(fd, 4 * MB))  # @maps
        os.close(fd)
        ctypes.memset((ctypes.c_char * 1).from_buffer(kept[-1]), 1, MB)  # @writes
        time.sleep(0.02)
    truth["shared"] = counted("RssShmem")


def workers():
    threading.Thread(target=lambda: time.sleep(10), daemon=True).start()  # @bystander
    library.take_on_workers(40)  # @first
    time.sleep(0.05)  # @between
    library.take_on_workers(20)  # @second


def pool():
    library.take_from_pool(100)  # @pool
    time.sleep(0.3)


def temporaries():
    churns = repeats(lambda: library.churn(1000), 0.6)
    sums = repeats(lambda: sum(range(10_000)), 0.3)
    with timed("churns"):
        library.churn(1000 * churns)  # @churns
    sum(range(10_000 * sums))  # @sums


def mixture():
    gone = b"x" * (60 * MB)  # @gone
    del gone
    kept.append([str(number) for number in range(500_000)])
    kept.append([bytes(3000) for _ in range(10_000)])
    library.take_from_pool(30)
    passing = b"x" * (40 * MB)  # @passing
    time.sleep(0.2)
    del passing
    time.sleep(0.1)
    truth["end"] = counted("RssAnon")


globals()[sys.argv[1]]()
