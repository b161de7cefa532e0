"""--repeat, and diff on what it records."""

import signal

import pytest
from harness import BINARY, MEASURES, SYSTEM_PYTHON, TIMEOUT, Profile, run, started
from made_profiles import Verdict
from tolerance import measured

pytestmark = MEASURES

# Its functions spin until a clock says so, which keeps the machine's speed out of the tests.
PARSE = """
def parse():
    end = time.process_time() + 0.1
    while time.process_time() < end:
        sum(range(2000))
"""
LOAD = """
def load():
    return bytes(100 << 20)
"""
APP = "import time\n" + PARSE + LOAD + "\ntable = load()\nparse()\n"
# Counts its runs in a file, and does `then` in the third.
COUNTING = """
import os, signal, sys, time
with open("runs", "a") as runs:
    runs.write("x")
sum(range(1_000_000))
if os.path.getsize("runs") == 3:
    {then}
"""


def record(directory, source, *options, runs=3):
    directory.mkdir(exist_ok=True)
    (directory / "app.py").write_text(source)
    arguments = ["--repeat", runs, *options, "-o", "p.json", "-o", "-"]
    result = run(*arguments, "--", SYSTEM_PYTHON, "app.py", cwd=directory)
    return result, Profile(directory / "p.json")


def test_the_gate_on_real_runs(tmp_path):
    result, base = record(tmp_path / "base", APP)
    assert result.returncode == 0 and "sums 3 runs" in result.stdout
    each = [one["totals"]["cpu"] for one in base.ours["runs"]]
    kinds = ("python_sec", "native_sec", "kernel_sec")
    assert sum(each) == pytest.approx(sum(base.ours["totals"][kind] for kind in kinds), abs=1e-4)
    assert len(each) == 3 and 100 < base.json["max_footprint_mb"] < 110

    rearranged = "# A comment.\n" + APP.replace(PARSE + LOAD, LOAD + "\n# Another.\n" + PARSE)
    verdict = Verdict(base.path, record(tmp_path / "elsewhere", rearranged)[1].path)
    with measured():
        assert (verdict.status, verdict.json["runs"]) == (0, {"base": 3, "new": 3})

    worse = record(tmp_path / "worse", APP.replace("0.1", "0.3").replace("100", "110"))[1]
    with measured():
        assert Verdict(base.path, worse.path).failures >= {("parse", "cpu"), ("load", "peak")}

    assert run("merge", base.path, base.path, "-o", tmp_path / "six.json").returncode == 0
    assert Verdict(tmp_path / "six.json", base.path).json["runs"]["base"] == 6


def test_the_gate_without_bpf(tmp_path):
    base = record(tmp_path / "base", APP, "--no-bpf")[1]
    worse = record(tmp_path / "worse", APP.replace("0.1", "0.3"), "--no-bpf")[1]
    with measured():
        assert Verdict(base.path, worse.path).culprits == {"parse"}
    assert Verdict(base.path, "--budget", "allocated < 1GB").status == 0
    assert Verdict(base.path, "--budget", "allocated < 1MB").status == 1
    blind = record(tmp_path / "blind", APP, "--no-bpf", "--no-preload")[1]
    assert Verdict(blind.path, "--budget", "no leaks").status == 2


def test_a_failing_run_leaves_the_earlier_ones(tmp_path):
    result, profile = record(tmp_path, COUNTING.format(then="sys.exit(7)"), runs=5)
    assert result.returncode == 7 and "2 of 5" in result.stderr
    assert (tmp_path / "runs").read_text() == "xxx" and len(profile.ours["runs"]) == 2


def test_a_first_run_that_fails_is_kept_but_never_passes(tmp_path):
    result, profile = record(tmp_path, APP + "raise ValueError")
    assert result.returncode == 1 and len(profile.ours["runs"]) == 1
    assert Verdict(profile.path, profile.path).status == 2


def test_an_interrupted_run_leaves_the_earlier_ones(tmp_path):
    then = "signal.signal(15, lambda *_: sys.exit(0)); print(flush=True); time.sleep(99)"
    (tmp_path / "app.py").write_text(COUNTING.format(then=then))
    command = [BINARY, "--repeat", 5, "-o", "p.json", "--", SYSTEM_PYTHON, "app.py"]
    with started(*command, cwd=tmp_path) as profiler:
        profiler.stdout.readline()
        profiler.send_signal(signal.SIGTERM)
        assert profiler.wait(TIMEOUT) == 130
    assert len(Profile(tmp_path / "p.json").ours["runs"]) == 2
