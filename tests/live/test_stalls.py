"""Event loops that are kept from running, and long collections."""

import json
import re

import pytest
from harness import (
    MEASURES,
    PROGRAMS,
    PYPI,
    SYSTEM_PYTHON,
    attach,
    each_python,
    launch,
    run,
    started,
)
from tolerance import measured

pytestmark = MEASURES
needs_uvloop = pytest.mark.skipif(not PYPI.exists(), reason="needs uvloop")
CAUSES = dict(sleep="blocked", chat="blocked", spin="computed", hog="gil", collect="collected")


def check_stalls(profile):
    """Each time that the program held its loop for 100 ms is a stall, and nothing else is."""
    text = profile.program.read_text().splitlines()
    stalls = profile.ours.get("stalls", [])
    with measured():
        assert all(stall["file"] == str(profile.program) for stall in stalls), stalls
        found = {text[stall["line"] - 1].partition("# @")[2]: stall for stall in stalls}
        assert found.keys() == profile.truth.keys()
        for mark, stall in found.items():
            long = [seconds for seconds in profile.truth[mark] if seconds >= 0.1]
            assert (stall["count"], stall["cause"]) == (len(long), CAUSES[mark])
            assert stall["total_sec"] == pytest.approx(sum(long), rel=0.1)
            assert stall["longest_sec"] == pytest.approx(max(long), rel=0.1)


@each_python()
def test_each_version_has_its_stalls_and_its_threads_names(tmp_path, python):
    profile = launch(tmp_path, python, "stalls.py", "asyncio", "sleeps", "churns")
    check_stalls(profile)
    with measured():  # names are read ever more rarely, so a slow start can leave no look
        assert profile.ours["threads"][0]["name"] == "MainThread"


@pytest.mark.parametrize(
    "capture, python, loop, options",
    [
        (launch, SYSTEM_PYTHON, "asyncio", []),
        pytest.param(attach, PYPI, "uvloop", [], marks=needs_uvloop),
        pytest.param(launch, PYPI, "bare-uvloop", ["--no-bpf"], marks=needs_uvloop),
    ],
    ids=["asyncio", "uvloop", "no-bpf"],
)
def test_a_stall_has_its_line_and_cause(tmp_path, capture, python, loop, options):
    ways = ["sleeps", "computes", "chats", "starves", "churns", "behaves"]
    check_stalls(capture(tmp_path, python, "stalls.py", loop, *ways, options=options))


def test_a_blocked_loop_is_found_while_waits_are_sampled(tmp_path):
    with started(SYSTEM_PYTHON, PROGRAMS / "storms.py", "switches"):
        options = ["--overhead", "0.3"]
        profile = launch(tmp_path, SYSTEM_PYTHON, "stalls.py", "asyncio", "dozes", options=options)
    with measured():
        assert "wait_sec" in profile.trust["estimates"]
        assert len(profile.ours.get("stalls", [])) == 1
        (stall,) = profile.ours["stalls"]
        assert stall["line"] == profile.lines("doze")[0]["lineno"] and stall["cause"] == "blocked"
        assert stall["longest_sec"] == pytest.approx(max(profile.truth["doze"]), abs=0.05)


def test_stalls_and_long_collections_are_found_saved_and_summed(tmp_path):
    profile = launch(tmp_path, SYSTEM_PYTHON, "stalls.py", "asyncio", "sleeps", "collects")
    check_stalls(profile)
    sleep, collect = (profile.lines(mark)[0]["lineno"] for mark in ("sleep", "collect"))
    report = " ".join(run("view", profile.path).stdout.split())
    assert re.search(rf"stalled 2 times at stalls.py:{sleep} \(sleeper\), .*? It blocked", report)
    assert re.search(rf"Long collection: [^•]*? at stalls.py:{collect}\.", report)

    compact, total = tmp_path / "copy.sbpf", tmp_path / "sum.json"
    assert run("view", profile.path, "-o", compact).returncode == 0
    assert run("merge", profile.path, compact, "-o", total).returncode == 0
    ours = json.loads(total.read_text())["scalene_bpf"]
    assert ours["ending"] == profile.ours["ending"]
    assert len(ours["stalls"]) == len(profile.ours["stalls"])
    for both, one in zip(ours["stalls"], profile.ours["stalls"]):
        assert (both["count"], both["longest_sec"]) == (2 * one["count"], one["longest_sec"])
        assert ours["frames"][both["frames"][-1]]["line"] == one["line"]
