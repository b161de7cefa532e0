"""What any build, on any kernel, must make of the README's example."""

import os

import pytest
from harness import CPU, ROOT
from tolerance import measured

EXAMPLE = ROOT / "docs/example.py"
LOG_MB = 20 * 5_000_000 / 2**20


def line_with(profile, text):
    (file,) = profile.json["files"].values()
    (found,) = (line for line in file["lines"] if text in line["line"])
    return found


def check_example(profile):
    assert not profile.trust["from_user_space"]

    def cpu(line):
        return sum(line[field] for field in CPU)

    loop, packing = line_with(profile, "total += "), line_with(profile, "zlib.compress")
    with measured():
        assert loop["python_sec"] > 0.8 * cpu(loop) > 0.05
        assert packing["native_sec"] > 0.8 * cpu(packing) > 0.05
        # A wait includes the wait for a CPU, which at the idle priority has no bound.
        slept = line_with(profile, "time.sleep")["wait_sec"]
        assert slept > 0.24 and (slept < 0.36 or os.sched_getscheduler(0) == os.SCHED_IDLE)
    check_example_memory(profile)


def check_example_memory(profile):
    with measured():
        assert line_with(profile, "log = ")["n_malloc_mb"] == pytest.approx(LOG_MB, rel=0.05)
        assert line_with(profile, "padded = ")["n_peak_mb"] == pytest.approx(LOG_MB, rel=0.05)
        # A string takes over 40 bytes, and a slot 8.
        assert line_with(profile, "records = ")["n_malloc_mb"] > 48
