import multiprocessing
import os
import sys
import time


def work(_):
    start, until = time.thread_time(), time.monotonic() + 0.2
    while time.monotonic() < until:  # @work
        sum(range(20_000))  # @work
    return os.getpid(), time.thread_time() - start


if __name__ == "__main__":
    from measuring import truth

    with multiprocessing.get_context(sys.argv[1]).Pool(2, maxtasksperchild=1) as pool:
        truth["workers"] = pool.map(work, range(8), chunksize=1)
