"""The bytes that a launch's samples give each line, against a trace of every block."""

from __future__ import annotations

import json
from pathlib import Path

from .running import LOADS, Setup, must_run, print_heading, print_row

NOTABLE_MB = 100
TOLERANCE = 0.1
UNTRACEABLE = (
    "deep_stacks",  # a trace of its 30 million integers, each under 500 frames, takes hours
    "fork_pool",  # a fork has no probes for its first milliseconds
)


def volumes(setup: Setup, load: str, *options: str) -> dict[int, float]:
    """Megabytes by line, for the load at its smallest size."""
    output, script = setup.directory / "profile.json", LOADS / f"{load}.py"
    must_run([setup.binary, *options, "-o", str(output), "--", setup.python, str(script), "1"])
    profile = json.loads(Path(output).read_text())
    return {line["lineno"]: line["n_malloc_mb"] for line in profile["files"][str(script)]["lines"]}


def report(setup: Setup, loads: list[str]) -> bool:
    """Print the table, and return whether every notable line is within the tolerance."""
    print_heading("Line", "Full trace", "Sampled over that", "Without BPF")
    met = True
    for load in (load for load in loads if load not in UNTRACEABLE):
        traced = volumes(setup, load, "--require-bpf", "--small-objects", "--exact")
        sampled = [volumes(setup, load, way) for way in ("--require-bpf", "--no-bpf")]
        for line, mb in traced.items():
            if mb > NOTABLE_MB:
                ratios = [each[line] / mb for each in sampled]
                print_row(f"{load}:{line}", f"{mb:,.0f} MB", *(f"{each:.2f}" for each in ratios))
                met &= all(abs(ratio - 1) <= TOLERANCE for ratio in ratios)
    return met
