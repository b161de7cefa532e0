"""A load and then a leak, each beside temporaries that set off the growth of the heap.

With --objects the leak is of small objects. With --cache, entries are only replaced.
"""

import collections
import random
import sys
import time

from measuring import MB, run, truth

table, kept = [], []


def blocks(size=600):
    for _ in range(150):
        table.append([bytes(size) for _ in range(400)])  # @load
        len([bytes(size + 300) for _ in range(2000)])  # @temporary
        time.sleep(0.002)
    for _ in range(700):
        kept.append(bytearray(50_000))  # @leak
        len([bytes(size + 300) for _ in range(2000)])  # @temporary
        time.sleep(0.003)
    truth.update(load=150 * 400 * (size + 33) / MB, leak=len(kept) * 50_000 / MB)


def objects(size=400):
    for _ in range(700):
        kept.extend(bytes(size) for _ in range(100))
        len([str(n) for n in range(8000)])  # @objects
        time.sleep(0.003)
    truth.update(leak=len(kept) * (size + 33) / MB)


def cache():
    entries = collections.deque(maxlen=5000)
    end = time.monotonic() + 3
    while time.monotonic() < end:
        entries.append(b"x" * random.randrange(600, 30_000))  # @cache
    kept.append(entries)
    truth.update(cache=sum(map(len, entries)) / MB)


run(objects if "--objects" in sys.argv else cache if "--cache" in sys.argv else blocks)
