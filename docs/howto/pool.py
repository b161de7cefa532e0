"""A pool whose work is shared unevenly."""

import multiprocessing


def score(n: int) -> int:
    return sum(i * i for i in range(n))


if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        pool.map(score, [5_000_000, 15_000_000])
