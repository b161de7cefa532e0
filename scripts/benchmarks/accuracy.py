"""Ours and Scalene's figures for lines whose true figures are known.

Both are read from the fields that Scalene defines, and judged by the program's own figures.
"""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from .running import PROGRAMS, Setup, must_run, print_heading, print_row, spread

TOOLS = ("default", "scalene")
SHARES = ("n_cpu_percent_python", "n_cpu_percent_c", "n_sys_percent")


class Case(NamedTuple):
    title: str
    program: str
    mark: str
    field: str
    truth: float | None = None  # seconds or MB; None if the program measures it


CASES = [
    Case("Python loop, as Python", "time_kinds", "python", SHARES[0]),
    Case("`sum(range(n))`, as native", "time_kinds", "native", SHARES[1]),
    Case("100 µs C calls, as native", "time_kinds", "short_calls", SHARES[1]),
    Case("System calls, as system", "time_kinds", "syscalls", SHARES[2]),
    Case("`time.sleep`, as system", "time_kinds", "sleep", SHARES[2]),
    Case("A busy thread beside four that sleep", "sleepers", "busy", SHARES[1]),
    Case("A block of 3 MB", "big_blocks", "3", "n_malloc_mb", 3),
    Case("A block of 100 MB", "big_blocks", "100", "n_malloc_mb", 100),
    Case("A block of 512 MB", "big_blocks", "512", "n_malloc_mb", 512),
    Case("10 MB, made and freed five times", "big_blocks", "five_times", "n_malloc_mb", 50),
    Case("`realloc` from 20 to 200 MB", "big_blocks", "realloc", "n_malloc_mb", 180),
    Case("An anonymous `mmap` of 60 MB", "big_blocks", "anonymous", "n_malloc_mb", 60),
    Case("Copies of 1,200 MB", "copies", "memcpy", "n_copy_mb_s", 1200),
    Case("The rate of a leak", "leaks", "objects", "velocity_mb_s"),
]


def profile_of(setup: Setup, tool: str, program: str) -> tuple[Any, Any]:
    output = must_run(setup.command(tool, PROGRAMS / f"{program}.py")).output
    truth = next(json.loads(line) for line in output.splitlines() if line.startswith("{"))
    return json.loads((setup.directory / "profile.json").read_text()), truth


def ratio(case: Case, profile: Any, truth: Any) -> float:
    path = PROGRAMS / f"{case.program}.py"
    file = profile.get("files", {}).get(str(path), {"lines": [], "leaks": {}})
    marked = {
        n
        for n, text in enumerate(path.read_text().splitlines(), 1)
        if text.endswith(f"# @{case.mark}")
    }
    rows = [row for row in file["lines"] if row["lineno"] in marked]
    if case.field == "velocity_mb_s":
        rows = [leak for line, leak in file["leaks"].items() if int(line) in marked]
    amount: float = sum(row[case.field] for row in rows)
    if case.field in (*SHARES, "n_copy_mb_s"):
        amount *= profile.get("elapsed_time_sec", 0) / (100 if case.field in SHARES else 1)
    return amount / (case.truth or float(truth[case.mark]))


def report(setup: Setup, tools: list[str], rounds: int) -> None:
    print_heading("Reported over true", *tools)
    profiles = {
        (tool, name): [profile_of(setup, tool, name) for _ in range(rounds)]
        for name in {case.program for case in CASES}
        for tool in tools
    }
    for case in CASES:
        ratios = ([ratio(case, *run) for run in profiles[tool, case.program]] for tool in tools)
        print_row(case.title, *map(spread, ratios))
