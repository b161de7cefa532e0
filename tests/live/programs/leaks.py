import collections
import ctypes
import time

from measuring import MB, run, truth

libc = ctypes.CDLL(None)
kept, window, cache = [], collections.deque(maxlen=100), {}


def remember():
    kept.append(b"x" * (20_000 + len(kept) % 2))  # @objects


def main():
    table = [bytes(10_000 + n % 2) for n in range(2000)]  # @load
    start, rounds = time.monotonic(), 0
    while time.monotonic() - start < 3:
        remember()  # @caller
        libc.malloc(8_000)  # @c_code
        window.append(bytearray(30_000))  # @window
        scratch = bytearray(2 * MB)  # @scratch
        cache[rounds % 200] = bytearray(15_000)  # @cache
        rounds += 1
        time.sleep(0.004)
    per_second = rounds / (time.monotonic() - start)
    truth.update(objects=20_000 * per_second / MB, c_code=8_000 * per_second / MB)
    kept.extend((table, scratch))


run(main)
