"""How long `scalene-bpf heap` takes, the memory that it needs, and what it costs the target."""

from __future__ import annotations

import math
import mmap
import os
import re
import statistics
import struct
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from .running import ENVIRONMENT, Setup, print_heading, print_row, spread

SECONDS_PER_GB = 10
MB_PER_GB = 600
# What a look takes however small the heap.
FIXED_SECONDS, FIXED_MB = 0.2, 20
SLOWDOWN_TARGET = 1.05
SIZES_MB = (100, 1024)

SHAPES = {
    "Instances with three attributes": "Order(i)",
    "Records, as from JSON": '{"id": str(i), "tags": [f"a{i}", f"b{i}"], "seen": i / 2}',
    "Floats": "i / 2",
    "Instances with slots that refer back": "Child(heap)",
}
# It fills a list to the size, and then counts rounds of work where we can read them.
TARGET = """
import mmap, os, struct, sys
class Order:
    def __init__(self, i):
        self.number, self.note, self.price = i, f"order {i}", i / 2
class Child:
    __slots__ = ("parent", "left", "right")
    def __init__(self, parent):
        self.parent = parent
def resident_mb():
    _, resident, of_files = map(int, open("/proc/self/statm").read().split()[:3])
    return (resident - of_files) * mmap.PAGESIZE >> 20
heap = []
while resident_mb() < int(sys.argv[1]):
    heap += [%s for i in range(len(heap), len(heap) + 10000)]
counter = mmap.mmap(os.open(sys.argv[2], os.O_RDWR), 8)
def work():
    rounds = 0
    while True:
        [{"name": str(i)} for i in range(300)]
        rounds += 1
        struct.pack_into("Q", counter, 0, rounds)
        if rounds == 100:
            print(flush=True)
work()
"""


@dataclass(frozen=True)
class Look:
    seconds: float
    own_mb: float
    slowdown: float
    growth_mb: float  # of the target


def resident_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmRSS:\s+(\d+)", status)[0]) / 1024


def look(setup: Setup, pid: int, counter: mmap.mmap) -> Look:
    """The target's rate meanwhile is set against its rates for a second before and after.

    Its time leaves out waits for a CPU, and ours is CPU time, so that a busy host does not count.
    """

    def mark() -> tuple[float, int]:
        queued_ns = int(Path(f"/proc/{pid}/schedstat").read_text().split()[1])
        return time.monotonic() - queued_ns / 1e9, struct.unpack_from("Q", counter)[0]

    def rate(first: tuple[float, int], last: tuple[float, int]) -> float:
        return (last[1] - first[1]) / (last[0] - first[0])

    before = mark()
    time.sleep(1)
    start, start_mb = mark(), resident_mb(pid)
    command = [setup.binary, "heap", "-p", str(pid), "-o", str(setup.directory / "heap.sbpf")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as looker:
        _, looker.returncode, usage = os.wait4(looker.pid, 0)
        if looker.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{looker.communicate()[1]}")
    end, end_mb = mark(), resident_mb(pid)
    time.sleep(1)
    bare = math.sqrt(rate(before, start) * rate(end, mark()))
    return Look(
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss / 1024,
        bare / rate(start, end),
        end_mb - start_mb,
    )


def measure(setup: Setup, shape: str, size_mb: int, rounds: int) -> list[Look]:
    path = setup.directory / "counter"
    path.write_bytes(bytes(8))
    command = [setup.python, "-c", TARGET % shape, str(size_mb), str(path)]
    target = subprocess.Popen(command, stdout=subprocess.PIPE, env=ENVIRONMENT)
    with target, path.open("rb") as file:
        try:
            assert target.stdout and target.stdout.readline(), "the target failed"
            counter = mmap.mmap(file.fileno(), 8, prot=mmap.PROT_READ)
            return [look(setup, target.pid, counter) for _ in range(rounds)]
        finally:
            target.kill()


def report(setup: Setup, rounds: int) -> bool:
    print_heading("Heap", "MB", "CPU seconds", "Our MB", "Target's slowdown", "Its growth, MB")
    met = True
    for name, shape in SHAPES.items():
        for size_mb in SIZES_MB:
            looks = measure(setup, shape, size_mb, rounds)
            seconds, slowdowns = [each.seconds for each in looks], [each.slowdown for each in looks]
            own_mb = max(each.own_mb for each in looks)
            growth_mb = max(abs(each.growth_mb) for each in looks)
            print_row(
                name,
                str(size_mb),
                spread(seconds),
                f"{own_mb:.0f}",
                spread(slowdowns),
                f"{growth_mb:.2f}",
            )
            met &= statistics.median(seconds) <= FIXED_SECONDS + SECONDS_PER_GB * size_mb / 1024
            met &= own_mb <= max(MB_PER_GB * size_mb / 1024, FIXED_MB + MB_PER_GB / 10)
            met &= statistics.median(slowdowns) <= SLOWDOWN_TARGET and growth_mb == 0
    return met
