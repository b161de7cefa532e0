import gc
import time

from measuring import run, timed, truth

gc.disable()
objects = [[] for _ in range(700_000)]


def main():
    for _ in range(10):
        start = time.monotonic()
        with timed("collect"):
            gc.collect()  # @collect
        truth["longest"] = max(truth.get("longest", 0), time.monotonic() - start)
        sum(range(300_000))  # @other


run(main)
