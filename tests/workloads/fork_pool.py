"""A pool that forks a new worker for every task of a few milliseconds."""

import multiprocessing
import sys


def work(seed):
    return len({str(n * seed) for n in range(50_000)})


if __name__ == "__main__":
    tasks = 60 * (int(sys.argv[1]) if sys.argv[1:] else 1)
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        pool.map(work, range(1, tasks), chunksize=1)
