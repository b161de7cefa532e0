"""Tells the stand-in driver what it does with the GPU, and what its neighbour does."""

import mmap
import os
import sys
import threading
import time

from measuring import run

GPU_IS_LOST = 15
SECONDS = 1.2


def use(percent, mb, pid=None):
    with open(os.environ["STAND_IN_LOG"], "a") as log:
        print(time.time_ns() // 1000, os.getpid() if pid is None else pid, percent, mb, file=log)


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def train():
    use(80, 500)
    time.sleep(SECONDS)  # @loaded
    use(0, 100)


def main():
    neighbour = os.getppid()
    use(0, 100)
    time.sleep(0.3)
    train()
    use(60, 2000, neighbour)
    spin(SECONDS)
    use(0, 0, neighbour)
    if "--errors" in sys.argv:
        use(GPU_IS_LOST, 0, pid=0)
        time.sleep(0.6)  # @lost
        use(0, 0, pid=0)
        use(40, 100)
        time.sleep(SECONDS)  # @recovered
        use(0, 100)
    time.sleep(0.3)


if "DEVICE" in os.environ:
    with open(os.environ["DEVICE"], "rb") as device:
        mapped = mmap.mmap(device.fileno(), 0, prot=mmap.PROT_READ)
threading.Thread(target=lambda: time.sleep(100), daemon=True).start()  # @bystander
run(main)
