"""What the profiler itself uses."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import platform
import re
import signal
import subprocess
import time
from pathlib import Path
from typing import Iterator

from .running import ENVIRONMENT, LOADS, Setup, print_heading, print_row

CPU_TARGET_PERCENT = 2
MEMORY_TARGET_MB = 64
WARM_UP_SEC = 1.5
SYS_BPF = {"x86_64": 321, "aarch64": 280}
BPF_ENABLE_STATS = 32
UPROBE_PROGRAM = "2"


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
