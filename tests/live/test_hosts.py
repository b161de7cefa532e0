"""Limits and oddities of the host: each is worked around, or else named as the cause."""

import json
import os
import shutil
import signal
import subprocess
import sysconfig
from pathlib import Path

import pytest
from harness import (
    BINARY,
    ENVIRONMENT,
    MEASURES,
    PROGRAMS,
    SYSTEM_PYTHON,
    TIMEOUT,
    Profile,
    launch,
    started,
    wait_until,
)
from tolerance import measured

pytestmark = MEASURES

LIBPYTHON = Path(sysconfig.get_config_var("LIBDIR")) / sysconfig.get_config_var("INSTSONAME")


def profile_with(tmp_path, profiler, *command):
    words = [*profiler, "-o", tmp_path / "p.json", "--", *command]
    result = subprocess.run(
        list(map(str, words)), capture_output=True, text=True, env=ENVIRONMENT, timeout=TIMEOUT
    )
    assert result.returncode == 0, result.stderr
    return Profile(tmp_path / "p.json", command[-1], result.stdout), result.stderr


def notes(profile):
    return " ".join(profile.trust["notes"])


def test_a_launch_says_that_a_rejection_is_our_fault(tmp_path):
    """Under another licence the verifier refuses the programs the helpers that they call."""
    broken = Path(shutil.copy(BINARY, tmp_path))
    broken.write_bytes(broken.read_bytes().replace(b"Dual MIT/GPL", b"Dual MIT/XYZ"))
    profile, errors = profile_with(tmp_path, [broken], SYSTEM_PYTHON, "-c", "pass")
    assert profile.trust["from_user_space"]
    assert "fault in scalene-bpf" in errors and "6.1" not in errors


def test_the_kernels_number_decides_nothing(tmp_path):
    program = PROGRAMS / "touched.py"
    old = ["setarch", "--uname-2.6", BINARY, "--require-bpf"]
    profile, _ = profile_with(tmp_path, old, SYSTEM_PYTHON, program)
    assert profile.ours["environment"]["kernel"].startswith("2.6.")
    assert profile.trust["coverage"]["allocations"] > 0
    with measured():
        assert profile.sum("large", "held_mb") == pytest.approx(100, rel=0.02)


# Governed probes may never be on for enough of the workers at once to run short.
@pytest.mark.parametrize("options", [["--exact"], ["--no-bpf"]], ids=["bpf", "no bpf"])
def test_too_few_descriptors_for_a_hundred_workers(tmp_path, options):
    limited = ["prlimit", "--nofile=256", BINARY, *options]
    profile, _ = profile_with(tmp_path, limited, SYSTEM_PYTHON, PROGRAMS / "hundred_workers.py")
    assert "limit of 256 open files" in notes(profile) and "ulimit -n" in notes(profile)
    assert "CONFIG_" not in notes(profile)
    assert profile.sum("asleep", "wait_sec") > 0


def test_pages_that_came_unseen_are_not_taken_for_a_huge_page(tmp_path):
    profile = launch(tmp_path, SYSTEM_PYTHON, "resident_step.py")
    assert profile.sum("touch", "resident_mb") >= profile.truth["step_mb"] / 2
    assert profile.sum("touch", "n_malloc_mb") < 0.2


def test_touches_that_cannot_be_looked_up_are_counted(tmp_path):
    profile = launch(tmp_path, SYSTEM_PYTHON, "busy_mappings.py")
    lost_mb = profile.trust["lost"]["page_touches"] / 16
    with measured():
        assert lost_mb > 0
        assert profile.sum("touch", "n_malloc_mb") + lost_mb > 0.98 * profile.truth["touched_mb"]


@pytest.mark.parametrize("options", [[], ["--no-preload"]], ids=["library", "probes"])
def test_an_interpreter_that_is_finalised_and_started_again(tmp_path, options):
    host = tmp_path / "host"
    subprocess.run(["cc", "-o", host, PROGRAMS / "restarts.c", LIBPYTHON], check=True)
    program = PROGRAMS / "errand.py"
    profile, _ = profile_with(tmp_path, [BINARY, *options], host, program)
    assert "started again" in notes(profile)
    assert (profile.trust["coverage"]["allocations"] < 1) == bool(options)
    with measured():
        # The library's count of blocks includes the line's integers.
        assert not options or profile.sum("blocks", "n_mallocs") == pytest.approx(1000, rel=0.05)
        assert profile.sum("blocks", "n_malloc_mb") == pytest.approx(2e7 / 2**20, rel=0.05)
        assert profile.sum("blocks", "estimated_malloc_mb") < 1
        assert profile.sum("sleep", "wait_sec") == pytest.approx(profile.truth["sleep"], rel=0.1)


def test_trouble_is_noted_only_in_its_own_interval(tmp_path):
    def saved():
        return sorted(tmp_path.glob("p*.json"), key=os.path.getmtime)

    with started(SYSTEM_PYTHON, PROGRAMS / "burst.py") as target:
        target.stdout.readline()
        intervals = ["--profile-interval", "1", "-o", tmp_path / "p%H%M%S.json"]
        with started(BINARY, *intervals, "-p", target.pid) as profiler:
            profiler.stderr.readline()
            target.stdin.write("\n")
            target.stdin.flush()
            target.stdout.readline()
            calm_from = len(saved()) + 2
            wait_until(lambda: len(saved()) > calm_from)
            profiler.send_signal(signal.SIGINT)
            assert profiler.wait(TIMEOUT) == 0
    said = [" ".join(json.loads(p.read_text())["scalene_bpf"]["trust"]["notes"]) for p in saved()]
    assert any("switched too often" in text for text in said[:calm_from])
    assert not any("switched too often" in text for text in said[calm_from:])
