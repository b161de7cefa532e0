"""Leaks at a steady pace, beside a full cache and temporaries, until it is told to stop."""

import collections
import json
import select
import sys
import time
from pathlib import Path

RATE = 200_000  # bytes a second, on each line
blocks, mappings = [], []
cache = collections.deque(maxlen=1000)


def leak(seconds):
    while len(blocks) * 2000 < RATE * seconds:
        blocks.append(b"b" * (2000 + len(blocks) % 2))  # @blocks
    while len(mappings) * 140_000 < RATE * seconds:
        mappings.append(b"m" * (140_000 + len(mappings) % 2))  # @mappings


def serve(count):
    for size in range(count):
        cache.append(b"c" * (1500 + size % 2))  # @cache


serve(1000)
print("ready", flush=True)
sys.stdin.readline()
start = time.monotonic()
while not select.select([sys.stdin], [], [], 0.05)[0]:
    leak(time.monotonic() - start)
    serve(5)
sys.stdin.readline()

(resident,) = (
    line for line in Path("/proc/self/status").read_text().splitlines() if "RssAnon" in line
)
truth = {
    "blocks": sum(map(sys.getsizeof, blocks)) / 2**20,
    "mappings": sum(map(sys.getsizeof, mappings)) / 2**20,
    "resident": int(resident.split()[1]) / 1024,
    "rate": RATE / 2**20,
}
print(json.dumps(truth), flush=True)
sys.stdin.readline()
