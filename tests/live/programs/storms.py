"""Does one thing that we watch, too often for its budget. Name which."""

import mmap
import os
import sys
import threading
import time

from measuring import MB, run, timed, truth

ping, pong = threading.Lock(), threading.Lock()
kept = []


def for_seconds(seconds):
    end = time.monotonic() + seconds
    return iter(lambda: time.monotonic() < end, False)


def answer():
    with timed("answer_wall", time.monotonic), timed("answer_cpu"):
        while pong.acquire() and not kept:  # @answer
            ping.release()  # @answer


def hand_off(seconds):
    for _ in for_seconds(seconds):
        for _ in range(100):
            ping.acquire()  # @ask
            pong.release()  # @ask


def switches():
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    pong.acquire()
    other = threading.Thread(target=answer)
    other.start()
    with timed("ask_wall", time.monotonic), timed("ask_cpu"):
        hand_off(2)
        with timed("nap", time.monotonic):
            time.sleep(0.2)  # @nap
        hand_off(1)
    ping.acquire()
    kept.append("stop")
    pong.release()
    other.join()


def naps():
    """For a neighbour's storm."""
    for _ in range(10):
        time.sleep(0.1)  # @short
        time.sleep(0.3)  # @long


def calls():
    source = os.open("/dev/zero", os.O_RDONLY)
    for _ in for_seconds(1.5):
        for _ in range(1000):
            os.read(source, 16)
    for _ in range(20):
        kept.append(mmap.mmap(-1, 3 * MB, mmap.MAP_PRIVATE))  # @kept
        gone = mmap.mmap(-1, 5 * MB, mmap.MAP_PRIVATE)  # @gone
        gone.resize(7 * MB)  # @grown
        gone.close()
        for _ in range(20_000):
            os.read(source, 16)


def faults():
    block = bytes(MB)
    truth["rounds"] = 0
    for _ in for_seconds(4):
        with mmap.mmap(-1, 2 * MB - 4096, mmap.MAP_PRIVATE) as memory:
            memory.write(block)  # @touch
            sum(range(10_000))  # @innocent
        truth["rounds"] += 1


def blocks():
    time.sleep(0.2)  # the profiler's wishes have come by then
    truth["made"] = 2_000_000 * sys.getsizeof(bytes(2000)) / MB
    for _ in range(2_000_000):
        bytes(2000)  # @made


run(globals()[sys.argv[1]])
