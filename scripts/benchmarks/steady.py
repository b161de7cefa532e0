"""What an attach costs a running load, and the same load beside a profiled process that sleeps.

The capture is switched off and on in short spells, so a noisy host slows both halves of a pair.
What differs between them is taken out by a yardstick that the load times as it goes.
"""

from __future__ import annotations

import math
import signal
import statistics
import time
from pathlib import Path
from typing import Callable, NamedTuple

from . import steady_load
from .costs import profiling, running
from .running import Setup, must_run, print_heading, print_row

TARGET = 1.04
BYSTANDER_TARGET = 1.02
# Pairs are added until the standard error is this small, for as long as the host needs.
WANTED_ERROR = 0.005
MIN_PAIRS, MAX_PAIRS = 20, 60
SPELL_SEC = 0.4
SWITCH_SEC = 0.05
AFTER_SEC = 2  # the first bursts are spent by then

# From a load's command and its counter to a ratio and its standard error.
Measure = Callable[["list[str]", Path], "tuple[float, float]"]


class Pace(NamedTuple):
    """Logarithms of speeds, or of their ratios."""

    load: float
    host: float


def new_counter(setup: Setup) -> Path:
    counter = setup.directory / "counts"
    counter.write_bytes(bytes(8 * steady_load.COUNTS))
    return counter


def pace(counter: Path, switch_sec: float) -> Pace:
    readings = []
    for pause in switch_sec, SPELL_SEC:
        time.sleep(pause)
        readings.append([*memoryview(counter.read_bytes()).cast("Q"), time.monotonic_ns()])
    rounds, speeds, count, ns = (last - first for first, last in zip(*readings))
    return Pace(math.log(rounds / ns), math.log(speeds / count))


def at_even_speed(pairs: list[Pace]) -> tuple[float, float]:
    """Where a line through the pairs has no change in the host's speed, and the standard error."""
    loads, hosts = zip(*pairs)
    slope, intercept = statistics.linear_regression(hosts, loads)
    count = len(pairs)
    variance = sum((pair.load - intercept - slope * pair.host) ** 2 for pair in pairs) / (count - 2)
    leverage = statistics.mean(hosts) ** 2 / statistics.pvariance(hosts)
    return intercept, math.sqrt(variance * (1 + leverage) / count)


def slowdown(
    setup: Setup, profiler: int, counter: Path, after: float, switch_sec: float = SWITCH_SEC
) -> tuple[float, float]:
    """The ratio and its standard error. The order turns around with every pair."""
    time.sleep(after)
    pairs: list[Pace] = []
    while len(pairs) < MIN_PAIRS or (
        len(pairs) < MAX_PAIRS and at_even_speed(pairs)[1] > WANTED_ERROR
    ):
        paces = {}
        for switch in ("--on", "--off") if len(pairs) % 2 else ("--off", "--on"):
            must_run([setup.binary, "ctl", switch, "--pid", str(profiler)])
            paces[switch] = pace(counter, switch_sec)
        pairs.append(Pace._make(off - on for off, on in zip(paces["--off"], paces["--on"])))
    log_ratio, error = at_even_speed(pairs)
    return math.exp(log_ratio), error


def each_load(setup: Setup, heading: str, measure: Measure) -> float:
    """Print a table, and return its worst slowdown."""
    counter = new_counter(setup)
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
