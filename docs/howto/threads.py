"""Two threads that share a lock, and then two that share the GIL."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

lock = threading.Lock()


def write(rows: int) -> None:
    for _ in range(rows):
        with lock:
            time.sleep(0.01)


def score(n: int) -> int:
    return sum(i * i for i in range(n))


with ThreadPoolExecutor(2, "pool") as pool:
    list(pool.map(write, [50, 50]))
    list(pool.map(score, [10_000_000, 10_000_000]))
