"""Another process makes 8 MB of this one resident, so its next fault finds a large step."""

import mmap
import os
from ctypes import addressof, c_char

from measuring import MB, truth

NO_RESERVE = 0x4000
PRIVATE = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS

filled = mmap.mmap(-1, 8 * MB, PRIVATE)
reserved = mmap.mmap(-1, 8 * MB, PRIVATE | NO_RESERVE)
reserved.madvise(mmap.MADV_NOHUGEPAGE)
go, done = os.pipe(), os.pipe()
if not os.fork():
    os.read(go[0], 1)
    with open(f"/proc/{os.getppid()}/mem", "wb", buffering=0) as memory:
        os.pwrite(memory.fileno(), b"x" * len(filled), addressof(c_char.from_buffer(filled)))
    os.write(done[1], b"x")
    os._exit(0)


def step(at, wait):
    if wait:
        os.write(go[1], b"x")
        os.read(done[0], 1)
    reserved[at] = 1  # @touch


# The first rounds take the faults that follow a fork.
os.write(done[1], b"x")
os.read(done[0], 1)
for _ in range(100):
    step(0, False)
step(4 * MB, True)
os.wait()
truth["step_mb"] = len(filled) / MB
