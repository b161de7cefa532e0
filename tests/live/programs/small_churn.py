"""Makes small objects until the library takes its wrapper off, and then waits for it to return."""

import collections
import ctypes
import itertools
import sys
import time
import tracemalloc

from measuring import MB, run, truth

BATCH = 500_000
OBJECT_DOMAIN = 2
kept = []


def object_malloc():
    bytes(2 * MB)  # the library acts only when it is called
    allocator = (ctypes.c_void_p * 5)()
    ctypes.pythonapi.PyMem_GetAllocator(OBJECT_DOMAIN, allocator)
    return allocator[1]


def churn():
    collections.deque(itertools.starmap(object, itertools.repeat((), BATCH)), 0)  # @churn
    truth["churned"] = truth.get("churned", 0) + BATCH * sys.getsizeof(object()) / MB


def repeat_until(is_done, step, seconds):
    end = time.monotonic() + seconds
    while not is_done() and time.monotonic() < end:
        step()
    return is_done()


def main():
    wrapper = object_malloc()
    truth["rested"] = repeat_until(lambda: object_malloc() != wrapper, churn, float(sys.argv[1]))
    churn()
    kept.append(b"x" * (30 * MB))  # @large
    if "tracemalloc" in sys.argv:
        tracemalloc.start()
        tracer = object_malloc()
        truth["tracer_kept"] = not repeat_until(
            lambda: object_malloc() != tracer, lambda: time.sleep(0.02), 4
        )
        tracemalloc.stop()
    truth["returned"] = repeat_until(
        lambda: object_malloc() == wrapper, lambda: time.sleep(0.02), 20
    )
    kept.extend([None] * 200_000)
    for index in range(1, len(kept)):
        kept[index] = b"x" * (index % 2 + 78)  # @small
    truth["small"] = sum(map(sys.getsizeof, kept[1:])) / MB


run(main)
