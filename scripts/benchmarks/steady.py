"""What an attach costs a running load, and the same load beside a profiled process that sleeps.

The capture is switched off and on in short spells, so a noisy host slows both halves of a pair.
"""

from __future__ import annotations

import math
import signal
import statistics
import sys
import time
from pathlib import Path
from typing import Callable

from . import steady_load
from .costs import profiling, running
from .running import Setup, must_run, print_heading, print_row, standard_error

TARGET = 1.04
BYSTANDER_TARGET = 1.02
# Pairs are added until the standard error is this small, for as long as the host needs.
WANTED_ERROR = 0.004
MIN_PAIRS, MAX_PAIRS = 20, 80
SPELL_SEC = 0.4
SWITCH_SEC = 0.05
AFTER_SEC = 2  # the first bursts are spent by then

# From a load's command and its counter to a ratio and its standard error.
Measure = Callable[["list[str]", Path], "tuple[float, float]"]


def rounds_in(counter: Path) -> int:
    return int.from_bytes(counter.read_bytes(), sys.byteorder)


def pace(counter: Path, switch_sec: float, clock: Callable[[], float]) -> float:
    """Rounds in a unit of that clock."""
    readings = []
    for pause in switch_sec, SPELL_SEC:
        time.sleep(pause)
        readings.append((rounds_in(counter), clock()))
    (first, start), (last, end) = readings
    return (last - first) / (end - start)


def slowdown(
    setup: Setup,
    profiler: int,
    counter: Path,
    after: float = AFTER_SEC,
    switch_sec: float = SWITCH_SEC,
    clock: Callable[[], float] = time.monotonic,
) -> tuple[float, float]:
    """The ratio and its standard error. The order turns around with every pair."""
    time.sleep(after)
    logs: list[float] = []
    for pair in range(MAX_PAIRS):
        if pair >= MIN_PAIRS and pair % 2 == 0 and standard_error(logs) <= WANTED_ERROR:
            break
        paces = {}
        for switch in ("--on", "--off") if pair % 2 else ("--off", "--on"):
            must_run([setup.binary, "ctl", switch, "--pid", str(profiler)])
            paces[switch] = pace(counter, switch_sec, clock)
        logs.append(math.log(paces["--off"] / paces["--on"]))
    return math.exp(statistics.mean(logs)), standard_error(logs)


def each_load(setup: Setup, heading: str, measure: Measure) -> float:
    """Print a table, and return its worst slowdown."""
    counter = setup.directory / "rounds"
    counter.write_bytes(bytes(8))
    print_heading("Slowdown", heading)
    ratios = []
    for load in steady_load.LOADS:
        ratio, error = measure(
            [setup.python, "-I", steady_load.__file__, load, str(counter)], counter
        )
        print_row(load, f"{ratio:.3f} ± {error:.3f}")
        ratios.append(ratio)
    print_row("Median", f"{statistics.median(ratios):.3f}")
    return max(ratios)


def report(setup: Setup, after: float) -> bool:
    def measure(command: list[str], counter: Path) -> tuple[float, float]:
        with profiling(setup, command) as profiler:
            return slowdown(setup, profiler, counter, after)

    return each_load(setup, "Attached", measure) <= TARGET


def report_beside(setup: Setup, after: float) -> bool:
    def measure(command: list[str], counter: Path) -> tuple[float, float]:
        sleeper = [setup.python, "-c", "import time; time.sleep(9999)"]
        with profiling(setup, sleeper) as profiler, running(command, signal.SIGKILL):
            return slowdown(setup, profiler, counter, after)

    return each_load(setup, "Beside a profiled process", measure) <= BYSTANDER_TARGET
