"""What the profiler itself uses, and what it costs the processes that it does not profile."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import platform
import re
import signal
import statistics
import subprocess
import time
from pathlib import Path
from typing import Iterator

from .running import ENVIRONMENT, LOADS, Setup, Timing, must_run, print_heading, print_row, spread

CPU_TARGET_PERCENT = 3
MEMORY_TARGET_MB = 64
BYSTANDER_TARGET = 1.02
BYSTANDERS = ("asyncio_sockets", "sqlite_index")
PAIRS_PER_ROUND = 4  # a load's runs differ by more than the cost that is looked for
SWITCH_SEC = 0.1
WARM_UP_SEC = 1.5
SYS_BPF = {"x86_64": 321, "aarch64": 280}
BPF_ENABLE_STATS = 32
UPROBE_PROGRAM = "2"

# Each prints the seconds that one event took, at best.
EVENTS = {
    # The gaps in a loop that reads the clock, less those long enough to be another task's turn.
    "Interrupts in a millisecond": (
        "lost, start = 0, time.monotonic()\nlast = start\n"
        "while (now := time.monotonic()) < start + 0.5:\n"
        "    lost += now - last if 1e-6 < now - last < 1e-4 else 0\n    last = now\n"
        "print(lost / 500)"
    ),
    "A system call": "best(os.getppid, 200_000)",
    "A context switch": (
        "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "if not (child := os.fork()):\n    while True: os.sched_yield()\n"
        "best(os.sched_yield, 20_000, 2)\nos.kill(child, 9)"
    ),
    "A page fault": (
        "def touch():\n    with mmap.mmap(-1, 1 << 20, mmap.MAP_PRIVATE) as memory:\n"
        "        memory[::4096] = bytes(256)\nbest(touch, 100, 256)"
    ),
}
PRELUDE = (
    "import mmap, os, time, timeit\n"
    "def best(work, n, events=1):\n"
    "    print(min(timeit.repeat(work, number=n, repeat=7)) / n / events)\n"
)


@contextlib.contextmanager
def running(command: list[str], ending: signal.Signals) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(
        command, env=ENVIRONMENT, stderr=subprocess.PIPE, start_new_session=True
    ) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, ending)
            process.communicate()


@contextlib.contextmanager
def profiling(setup: Setup, command: list[str]) -> Iterator[int]:
    """Start a program and attach to it. Yield the profiler's PID."""
    attach = [setup.binary, *setup.options, "-o", str(setup.directory / "profile.json"), "-p"]
    with running(command, signal.SIGKILL) as target, running(
        [*attach, str(target.pid)], signal.SIGINT
    ) as profiler:
        assert profiler.stderr is not None
        greeting = profiler.stderr.readline()
        assert b"profiling process" in greeting, greeting
        yield profiler.pid


def cpu_seconds(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # the id that clock_getcpuclockid() gives


def bpf_objects(pid: int, kind: str) -> list[dict[str, str]]:
    """What the kernel says of each map or program that a process holds."""
    objects = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            fields = dict(re.findall(r"(\w+):\s*(\d+)", path.read_text()))
            if f"{kind}_type" in fields:
                objects[fields[f"{kind}_id"]] = fields
    return list(objects.values())


def memory_mb(pid: int) -> float:
    """Its private memory and its BPF maps. The ring is among those, and libraries are shared."""
    kilobytes = re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    maps = sum(int(fields["memlock"]) for fields in bpf_objects(pid, "map"))
    return int(kilobytes[0]) / 2**10 + maps / 2**20


def bpf_seconds(pid: int) -> float:
    """Without the programs of the uprobes, whose time is part of the traps'."""
    programs = [each for each in bpf_objects(pid, "prog") if each["prog_type"] != UPROBE_PROGRAM]
    return sum(int(each["run_time_ns"]) for each in programs) / 1e9


def trap_percent(setup: Setup) -> float:
    profile = json.loads((setup.directory / "profile.json").read_text())
    return float(
        100 * profile["scalene_bpf"]["totals"]["overhead_sec"] / profile["elapsed_time_sec"]
    )


def report_own_use(setup: Setup, loads: list[str], seconds: float) -> bool:
    print_heading("Load", "Traps", "Other BPF programs", "Our process", "Our memory")
    # The kernel times BPF programs for as long as this descriptor is open.
    timing = ctypes.CDLL(None).syscall(SYS_BPF[platform.machine()], BPF_ENABLE_STATS, bytes(4), 4)
    met = True
    for load in loads:
        with profiling(setup, setup.command("bare", LOADS / f"{load}.py", 1000)) as pid:
            time.sleep(WARM_UP_SEC)
            bpf_before, own_before = bpf_seconds(pid), cpu_seconds(pid)
            time.sleep(seconds)
            bpf = 100 * (bpf_seconds(pid) - bpf_before) / seconds
            own, mb = 100 * (cpu_seconds(pid) - own_before) / seconds, memory_mb(pid)
        shares = (f"{percent:.1f}%" for percent in (trap_percent(setup), bpf, own))
        print_row(load, *shares, f"{mb:.0f} MB")
        met &= own <= CPU_TARGET_PERCENT and mb <= MEMORY_TARGET_MB
    os.close(timing)
    return met


def off_and_on(
    setup: Setup, profiler: int, command: list[str], rounds: int
) -> Iterator[tuple[Timing, Timing]]:
    """Pairs of runs, as close in time as can be. The order turns around every round."""
    for turn in range(rounds):
        runs = {}
        for switch in ("--on", "--off") if turn % 2 else ("--off", "--on"):
            must_run([setup.binary, "ctl", switch, "--pid", str(profiler)])
            time.sleep(SWITCH_SEC)
            runs[switch] = must_run(command)
        yield runs["--off"], runs["--on"]


def report_bystanders(setup: Setup, rounds: int) -> bool:
    print_heading("Beside a profiled process", "Off", "Cost while on")
    met = True
    with profiling(setup, [setup.python, "-c", "import time; time.sleep(9999)"]) as pid:
        for name, code in EVENTS.items():
            runs = off_and_on(setup, pid, [setup.python, "-c", PRELUDE + code], rounds)
            pairs = [(1e9 * float(off.output), 1e9 * float(on.output)) for off, on in runs]
            typical = statistics.median(off for off, _ in pairs)
            cost = spread((on - off for off, on in pairs), "+,.0f")
            print_row(name, f"{typical:,.0f} ns", f"{cost} ns")
        for load in BYSTANDERS:
            command = setup.command("bare", LOADS / f"{load}.py", 1)
            runs = off_and_on(setup, pid, command, PAIRS_PER_ROUND * rounds)
            pairs = [(off.wall, on.wall) for off, on in runs]
            ratios = [on / off for off, on in pairs]
            print_row(load, f"{statistics.median(off for off, _ in pairs):.2f} s", spread(ratios))
            met &= statistics.median(ratios) <= BYSTANDER_TARGET
    return met
