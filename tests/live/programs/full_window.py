import collections
import time

from measuring import run

size = 20_000
window = collections.deque((b"x" * size for _ in range(5000)), maxlen=5000)


def main():
    end = time.monotonic() + 2
    while time.monotonic() < end:
        window.append(b"y" * size)  # @refill
        time.sleep(0.002)


run(main)
