"""What the profiler itself uses."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path
from typing import Iterator

from .running import ENVIRONMENT, LOADS, Setup, print_heading, print_row

CPU_TARGET_PERCENT = 2
MEMORY_TARGET_MB = 64
ENDLESS = 1000  # the size of a load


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


def bpf_maps(pid: int) -> list[dict[str, str]]:
    """What the kernel says of each map that a process holds."""
    objects = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            fields = dict(re.findall(r"(\w+):\s*(\d+)", path.read_text()))
            if "map_type" in fields:
                objects[fields["map_id"]] = fields
    return list(objects.values())


def memory_mb(pid: int) -> float:
    """Its private memory and its BPF maps. The ring is among those, and libraries are shared."""
    kilobytes = re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    maps = sum(int(fields["memlock"]) for fields in bpf_maps(pid))
    return int(kilobytes[0]) / 2**10 + maps / 2**20


@contextlib.contextmanager
def launching(setup: Setup, load: Path) -> Iterator[int]:
    """Yield the profiler's PID."""
    with running(setup.command("default", load, ENDLESS), signal.SIGTERM) as profiler:
        yield profiler.pid


def own_use(pid: int, seconds: float, after: float) -> tuple[float, float]:
    """Percent of a core, and megabytes."""
    time.sleep(after)
    before = cpu_seconds(pid)
    time.sleep(seconds)
    return 100 * (cpu_seconds(pid) - before) / seconds, memory_mb(pid)


def report_own_use(setup: Setup, loads: list[str], seconds: float, after: float) -> bool:
    print_heading("Our own process", "In a launch", "Attached")
    met = True
    for load in loads:
        script, cells = LOADS / f"{load}.py", []
        bare = setup.command("bare", script, ENDLESS)
        for capture in launching(setup, script), profiling(setup, bare):
            with capture as pid:
                percent, mb = own_use(pid, seconds, after)
            cells.append(f"{percent:.1f}%, {mb:.0f} MB")
            met &= percent <= CPU_TARGET_PERCENT and mb <= MEMORY_TARGET_MB
        print_row(load, *cells)
    return met
