"""Takes memory in one of several ways, and reports the kernel's own count."""

import ctypes
import mmap
import os
import subprocess
import sys
import time

from measuring import MB, run, truth

kept = []


def counted(field="RssAnon"):
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field)) / 1024


def untouched():
    ctypes.CDLL(None).malloc(ctypes.c_size_t(2048 * MB))
    kept.append(b"x" * (100 * MB))
    truth["peak"] = counted()


def spike():
    block = b"x" * (150 * MB)
    truth["peak"] = counted()
    del block


def forks_copy():
    block = bytearray(b"x") * (100 * MB)
    for _ in range(3):
        if not os.fork():
            ctypes.memset((ctypes.c_char * 1).from_buffer(block), 1, len(block) // 2)
            time.sleep(1)
            os._exit(0)
    for _ in range(3):
        os.wait()
    truth["peak"] = counted() + 3 * 50


def commands():
    kept.append(b"x" * (200 * MB))
    for _ in range(100):
        subprocess.run(["true"], check=True)
    truth["peak"] = counted()


def shared():
    kept.append(mmap.mmap(-1, 80 * MB))
    ctypes.memset((ctypes.c_char * 1).from_buffer(kept[-1]), 1, 80 * MB)
    truth["peak"] = counted()


def main():
    truth["start"] = counted()
    globals()[sys.argv[1]]()
    time.sleep(0.2)
    truth.update(end=counted(), shared=counted("RssShmem"))


kept.append(b"x" * (50 * MB))
run(main)
