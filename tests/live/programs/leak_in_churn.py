"""A slow leak beside far more malloc calls than the probes may watch.

Arguments: seconds to run, and what kind of churn.
"""

import collections
import sys
import time

from measuring import MB, run, truth

kept, window = [], collections.deque(maxlen=300)
seconds, kind = float(sys.argv[1]), sys.argv[2]


def main():
    size, leaked = 1000, 20_000
    start, rounds = time.monotonic(), 0
    while time.monotonic() - start < seconds:
        if kind == "one_by_one":
            for _ in range(2000):
                bytes(size)  # @temporary
        else:
            batch = [bytes(size + n % 7 * 100) for n in range(2000)]  # @temporary
            del batch
        scratch = bytearray(100_000)  # @temporary
        del scratch
        if "window" in kind:
            window.append(bytearray(leaked))  # @window
        if kind != "window_only":
            kept.append(bytearray(leaked))  # @leak
        rounds += 1
    elapsed = time.monotonic() - start
    truth.update(rate=len(kept) * leaked / MB / elapsed, held=len(kept) * leaked / MB)
    truth.update(mallocs_per_second=2000 * rounds / elapsed, rounds=rounds)


run(main)
