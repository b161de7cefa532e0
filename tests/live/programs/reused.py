"""One line keeps tuples and floats, in memory that the free lists hand on from another."""

import sys
import time

kept = []
batch = int(sys.argv[1])


def scratch(n):
    return len([(n + 0.5, i + 0.5) for i in range(batch)])  # @temporary


def keep(n):
    for _ in range(60):
        kept.append((n + 0.25, n + 0.75))  # @keeper


for n in range(2000):
    scratch(n)
    keep(n)
    time.sleep(0.001)
