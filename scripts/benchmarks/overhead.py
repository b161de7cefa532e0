"""How much slower each load runs under each profiler."""

from __future__ import annotations

import dataclasses
import math
import signal
import statistics
from collections import defaultdict

from .running import (
    LOADS,
    OURS,
    PEERS,
    Setup,
    Timing,
    must_run,
    print_heading,
    print_row,
    spread,
    timed,
)

# The median and the worst of the loads' slowdowns.
TARGETS = {"default": (1.06, 1.15), "cpu-only": (1.02, 1.05)}
START_UP_TARGET_SEC = 0.3
START_UP_ROUNDS = 7
# A peer is stopped at this many times the bare run.
PATIENCE = 5


def start_up(setup: Setup, tools: list[str]) -> dict[str, tuple[float, float]]:
    """The wall and CPU seconds of a program that does nothing."""
    script = setup.directory / "nothing.py"
    script.write_text("pass\n")
    runs = [
        {tool: timed(setup.command(tool, script)) for tool in tools} for _ in range(START_UP_ROUNDS)
    ]
    return {
        tool: (
            statistics.median(run[tool].wall for run in runs),
            statistics.median(run[tool].cpu for run in runs),
        )
        for tool in tools
    }


def size_for(setup: Setup, load: str, seconds: float) -> int:
    one, three = (
        must_run(setup.command("bare", LOADS / f"{load}.py", size)).wall for size in (1, 3)
    )
    return max(1, 1 + round((seconds - one) / max((three - one) / 2, one / 10)))


def measure(
    setup: Setup, load: str, seconds: float, rounds: dict[str, int]
) -> dict[str, list[tuple[Timing, Timing]]]:
    """Each tool's runs, each with the bare run of its round. The order turns around every round."""
    size, pairs = size_for(setup, load, seconds), defaultdict(list)
    for turn in range(max(rounds.values())):
        tools = [tool for tool, count in rounds.items() if turn < count]
        tools.insert(1, "bare")
        runs = {}
        for tool in tools[::-1] if turn % 2 else tools:
            (setup.directory / "profile.json").unlink(missing_ok=True)
            command = setup.command(tool, LOADS / f"{load}.py", size)
            run = (
                must_run(command) if tool in ("bare", *OURS) else timed(command, PATIENCE * seconds)
            )
            # A peer's status says little: some fail as their program exits, having done their job.
            if tool in PEERS and run.status != -signal.SIGKILL:
                run = dataclasses.replace(run, status=int(not setup.has_profiled(load)))
            runs[tool] = run
        for tool, run in runs.items():
            pairs[tool].append((run, runs["bare"]))
    return pairs


def report(setup: Setup, loads: list[str], seconds: float, rounds: dict[str, int]) -> bool:
    """Print the tables, and return whether our targets are met."""
    fixed = start_up(setup, ["bare", *rounds])
    print_heading("Profiler", "Added to a program that does nothing")
    for tool in rounds:
        print_row(tool, f"{fixed[tool][0] - fixed['bare'][0]:.2f} s")

    print_heading("Wall time", "Bare", *rounds)
    cpu_rows, medians = [], defaultdict(list)
    for load in loads:
        pairs = measure(setup, load, seconds, rounds)
        wall_cells, cpu_cells = [], []
        for tool in rounds:
            runs = [(a, b) for a, b in pairs[tool] if a.status in (0, -signal.SIGKILL)]
            wall = [(a.wall - fixed[tool][0]) / (b.wall - fixed["bare"][0]) for a, b in runs]
            cpu = [(a.cpu - fixed[tool][1]) / (b.cpu - fixed["bare"][1]) for a, b in runs]
            failures = len(pairs[tool]) - len(runs)
            stopped = any(run.status for run, _ in runs)
            cell = [f"over {min(wall):.1f}" if stopped else spread(wall)] if runs else []
            wall_cells.append("; ".join(cell + [f"{failures} failed"] * bool(failures)))
            cpu_cells.append(f"{statistics.median(cpu):.2f}" if runs and not stopped else "")
            if runs:
                medians[tool].append(statistics.median(wall))
        print_row(load, spread((run.wall for run, _ in pairs["bare"]), ".1f") + " s", *wall_cells)
        cpu_rows.append([load, *cpu_cells])
    slowdowns = [medians[tool] or [math.nan] for tool in rounds]
    print_row("Median", "", *(f"{statistics.median(each):.2f}" for each in slowdowns))
    print_row("Worst", "", *(f"{max(each):.2f}" for each in slowdowns))

    print_heading("CPU time", *rounds)
    for row in cpu_rows:
        print_row(*row)
    return all(
        statistics.median(medians[tool]) <= median
        and max(medians[tool]) <= worst
        and fixed[tool][0] - fixed["bare"][0] <= START_UP_TARGET_SEC
        for tool, (median, worst) in TARGETS.items()
        if tool in rounds
    )
