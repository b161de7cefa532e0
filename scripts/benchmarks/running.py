"""Runs a program bare or under a profiler, and times the whole command."""

from __future__ import annotations

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable

ROOT = Path(__file__).resolve().parents[2]
LOADS = ROOT / "tests" / "workloads"
PROGRAMS = ROOT / "tests" / "live" / "programs"
PEERS = ("scalene", "py-spy", "memray", "austin", "ddtrace", "sampling")
# Its profiler alone: the rest would call Datadog's agent.
DDTRACE = ["env", "DD_PROFILING_ENABLED=1"] + [
    f"DD_{part}_ENABLED=0"
    for part in ("TRACE", "INSTRUMENTATION_TELEMETRY", "REMOTE_CONFIGURATION", "CRASHTRACKING")
]
# Under sudo the profiler would otherwise run each program as the invoking user.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("SUDO_")}
ENVIRONMENT.update(OPENBLAS_NUM_THREADS="1", PYTHONDONTWRITEBYTECODE="1")


@dataclass(frozen=True)
class Setup:
    python: str
    binary: str
    options: list[str]
    directory: Path

    def command(self, tool: str, script: Path, *arguments: object) -> list[str]:
        """Each peer has its own defaults, but follows children; Austin samples at our rate."""
        peers, output = Path(self.python).parent, str(self.directory / "profile.json")
        program = [str(script), *map(str, arguments)]
        method = [] if "--no-bpf" in self.options else ["--require-bpf"]
        ours = [self.binary, *method, *self.options, "-o", output]

        def module(words: str) -> list[str]:
            return [self.python, "-m", *words.split(), "-o", output]

        def beside(words: str) -> list[str]:
            name, *options = words.split()
            return [str(peers / name), *options, "-o", output]

        if tool == "scalene":
            return [*module("scalene run"), program[0], "---", *program[1:]]
        prefixes = {
            "bare": [self.python],
            "default": [*ours, "--", self.python],
            "py-spy": [*beside("py-spy record -s -f raw"), "--", self.python],
            "memray": module("memray run -qf --follow-fork --aggregate --no-compress"),
            "austin": [*beside("austin -Ci 1ms"), self.python],
            "ddtrace": [*DDTRACE, f"DD_PROFILING_OUTPUT_PPROF={output}", str(peers / "ddtrace-run")]
            + [self.python],
            "sampling": module("profiling.sampling run -a --subprocesses --collapsed"),
        }
        return [*prefixes[tool], *program]

    def outputs(self) -> list[Path]:
        return list(self.directory.glob("profile*"))

    def has_profiled(self, load: str) -> bool:
        """Whether the last command's output names the load. A peer may run and see nothing."""
        unpack = ["zstd", "-dcfq", os.devnull, *map(str, self.outputs())]
        return f"{load}.py".encode() in subprocess.run(unpack, capture_output=True).stdout


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float  # of the command and of every process that it waited for
    status: int
    output: str


def timed(command: list[str], limit: float = 600) -> Timing:
    """A command that passes the limit is killed, with all that it started."""
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        start = time.monotonic()
        # Not in a session of its own: a kernel may share a CPU by session, and so not evenly.
        process = subprocess.Popen(
            command, stdout=output, stderr=output, env=ENVIRONMENT, preexec_fn=os.setpgrp
        )
        alarm = threading.Timer(limit, os.killpg, [process.pid, signal.SIGKILL])
        alarm.start()
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall = time.monotonic() - start
        alarm.cancel()
        output.seek(0)
        return Timing(wall, usage.ru_utime + usage.ru_stime, process.returncode, output.read())


def must_run(command: list[str]) -> Timing:
    timing = timed(command)
    if timing.status:
        sys.exit(f"{' '.join(command)} failed:\n{timing.output}")
    return timing


def spread(values: Iterable[float], form: str = ".2f") -> str:
    """The median, then the lowest and the highest."""
    ordered = sorted(values)
    ends = f" ({ordered[0]:{form}} to {ordered[-1]:{form}})" if ordered[1:] else ""
    return f"{statistics.median(ordered):{form}}{ends}"


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")
