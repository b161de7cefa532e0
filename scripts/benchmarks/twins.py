"""What a launch costs in CPU time, against a bare twin on the same core.

The two share the core in slices of a few milliseconds, so a noisy host slows both alike.
"""

from __future__ import annotations

import os
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from .running import LOADS, Setup, must_run, print_heading, print_row, timed

MEDIAN_TARGET = 1.04
WORST_TARGET = 1.10
START_UP_TARGET_SEC = 0.3
START_UP_ROUNDS = 7
# A pair is stopped at this many times the bare run.
PATIENCE = 8
# The load is in the file itself, since some peers profile nothing else.
TWIN = """\
import os as _os, resource as _resource
def _used():
    both = map(_resource.getrusage, (_resource.RUSAGE_SELF, _resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in both)
_os.sched_setaffinity(0, [max(_os.sched_getaffinity(0))])
_os.close(_os.open({meeting!r}, {mode}))  # a FIFO, which opens when both have come
_before = _used()
{load}
with open({result!r}, "w") as _result:
    print(_used() - _before, file=_result)
"""


class StartUp(NamedTuple):
    wall: float
    cpu: float


class Ratios(NamedTuple):
    program: float
    whole: float  # with the profiler's own processes and its saving, less the fixed start-up


def start_up(setup: Setup, tool: str) -> StartUp:
    script = setup.directory / "nothing.py"
    script.write_text("pass\n")
    runs = [timed(setup.command(tool, script)) for _ in range(START_UP_ROUNDS)]
    return StartUp(
        statistics.median(run.wall for run in runs), statistics.median(run.cpu for run in runs)
    )


def size_for(setup: Setup, load: str, seconds: float) -> int:
    one, three = (
        must_run(setup.command("bare", LOADS / f"{load}.py", size)).wall for size in (1, 3)
    )
    return max(1, 1 + round((seconds - one) / max((three - one) / 2, one / 10)))


def write_twin(directory: Path, load: str, mode: int) -> Path:
    directory.mkdir()
    script = directory / f"{load}.py"
    meeting, result = str(directory.parent / "meeting"), str(script.with_suffix(".txt"))
    source = (LOADS / script.name).read_text()
    script.write_text(TWIN.format(meeting=meeting, mode=mode, load=source, result=result))
    return script


def run_pair(
    setup: Setup, tool: str, load: str, size: int, limit: float, fixed: dict[str, StartUp]
) -> Ratios | None:
    """None if the tool did not get to the end, or left no profile that names the load."""
    for output in setup.outputs():
        output.unlink()
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(2) as pool:
        os.mkfifo(Path(name, "meeting"))
        twins = {
            "bare": write_twin(Path(name, "bare"), load, os.O_RDONLY),
            tool: write_twin(Path(name, tool), load, os.O_WRONLY),
        }
        commands = [setup.command(each, script, size) for each, script in twins.items()]
        bare, profiled = pool.map(timed, commands, [limit, limit])
        results = [script.with_suffix(".txt") for script in twins.values()]
        has_ended = all(map(Path.exists, results))
        if not has_ended or not setup.has_profiled(load):
            cause = "left no profile that names it" if has_ended else "did not end"
            status = f"status {profiled.status} after {profiled.wall:.0f} s"
            print(f"{tool} on {load} {cause}: {status}\n{profiled.output[-500:]}", file=sys.stderr)
            return None
        bare_sec, profiled_sec = (float(result.read_text()) for result in results)
    whole = (profiled.cpu - fixed[tool].cpu) / (bare.cpu - fixed["bare"].cpu)
    return Ratios(profiled_sec / bare_sec, whole)


def cell(pairs: list[Ratios]) -> str:
    if not pairs:
        return "failed"
    ratios = [pair.program for pair in pairs]
    error = f" ± {statistics.stdev(ratios) / len(ratios) ** 0.5:.3f}" if ratios[1:] else ""
    whole = statistics.mean(pair.whole for pair in pairs)
    return f"{statistics.mean(ratios):.3f}{error} ({whole:.2f})"


def report(setup: Setup, loads: list[str], seconds: float, tools: list[str], rounds: int) -> bool:
    """Print the table, and return whether our targets are met."""
    fixed = {tool: start_up(setup, tool) for tool in ("bare", *tools)}
    print_heading("The program's CPU time (with the profiler's)", *tools)
    means: dict[str, list[Ratios]] = {tool: [] for tool in tools}
    for load in loads:
        size, cells = size_for(setup, load, seconds), []
        for tool in tools:
            runs = (
                run_pair(setup, tool, load, size, PATIENCE * seconds, fixed) for _ in range(rounds)
            )
            pairs = [pair for pair in runs if pair]
            cells.append(cell(pairs))
            if pairs:
                means[tool].append(Ratios._make(map(statistics.mean, zip(*pairs))))
        print_row(load, *cells)

    def median(pairs: list[Ratios]) -> list[Ratios]:
        return [Ratios._make(map(statistics.median, zip(*pairs)))] if pairs else []

    print_row("Median", *(cell(median(means[tool])) for tool in tools))
    added = {tool: fixed[tool].wall - fixed["bare"].wall for tool in tools}
    print_row("Added to an empty program", *(f"{added[tool]:.2f} s" for tool in tools))
    ours = [pair.program for pair in means["default"]]
    return (
        len(ours) == len(loads)
        and statistics.median(ours) <= MEDIAN_TARGET
        and max(ours) <= WORST_TARGET
        and added["default"] <= START_UP_TARGET_SEC
    )
