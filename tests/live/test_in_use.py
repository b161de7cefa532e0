"""Memory that outlives intervals, and leaks that are too slow for any one of them."""

import contextlib
import json

import pytest
from harness import (
    BINARY,
    MEASURES,
    PROGRAMS,
    SYSTEM_PYTHON,
    Profile,
    attached,
    run,
    started,
    wait_until,
)
from test_leaks import leaks_of
from tolerance import measured

pytestmark = MEASURES

PROGRAM = PROGRAMS / "slow_leak.py"
LEAKS = {"blocks", "mappings"}
WAYS = ["launch", "launch without BPF", "attach"]


class Capture:
    def __init__(self, stack, directory, way):
        self.directory = directory
        options = ["--profile-interval", "0.5", "-o", directory / "%s.json"]
        options += ["--no-bpf"] * (way == "launch without BPF")
        launcher = [] if way == "attach" else [BINARY, *options, "--"]
        self.target = stack.enter_context(started(*launcher, SYSTEM_PYTHON, PROGRAM))
        assert self.target.stdout.readline() == "ready\n"
        if way == "attach":
            stack.enter_context(attached(*options, "-p", self.target.pid))
        print(file=self.target.stdin, flush=True)
        self.leaking = None

    def paths(self):
        return sorted(self.directory.glob("[0-9]*.json"))

    def has_found_leaks(self):
        if not self.leaking and self.paths():
            latest = Profile(self.paths()[-1], PROGRAM)
            self.leaking = latest if set(leaks_of(latest)) >= LEAKS else None
        return self.leaking

    def stop_leaking(self):
        print(file=self.target.stdin, flush=True)
        self.truth = json.loads(self.target.stdout.readline())
        self.stopped = len(self.paths())

    def come_to_rest(self):
        # One may have been half written then, one waiting for that, and one under way.
        wait_until(lambda: len(self.paths()) >= self.stopped + 4)
        self.at_rest = self.paths()


@pytest.fixture(scope="module")
def captures(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        each = {way: Capture(stack, tmp_path_factory.mktemp("intervals"), way) for way in WAYS}
        wait_until(lambda: all([capture.has_found_leaks() for capture in each.values()]), 90)
        for capture in each.values():
            capture.stop_leaking()
        for capture in each.values():
            capture.come_to_rest()
    return each


@pytest.mark.parametrize("way", WAYS)
def test_slow_leaks_are_named_with_their_rates(captures, way):
    leaks = leaks_of(captures[way].leaking)
    assert set(leaks) == LEAKS
    for leak in leaks.values():
        with measured():
            assert leak["velocity_mb_s"] == pytest.approx(captures[way].truth["rate"], rel=0.35)


@pytest.mark.parametrize("way", WAYS)
def test_an_idle_interval_has_all_that_came_before(captures, way):
    truth, last = captures[way].truth, Profile(captures[way].at_rest[-1], PROGRAM)
    total = last.ours["totals"]["in_use_mb"]
    on_stacks = sum(stack.get("in_use_mb", 0) for stack in last.ours["stacks"])
    assert on_stacks + last.ours["unattributed"]["in_use_mb"] == pytest.approx(total, abs=0.001)
    assert [process["in_use_mb"] for process in last.ours["processes"]] == [total]
    assert total == pytest.approx(truth["resident"], abs=0.5)
    for mark in LEAKS:
        assert last.sum(mark, "held_mb") == 0
        with measured():
            assert last.sum(mark, "in_use_mb") == pytest.approx(truth[mark], rel=0.2)


def test_merging_takes_the_latest_of_each_capture_in_any_order(captures, tmp_path):
    paths = [path for capture in captures.values() for path in capture.at_rest[::-4]]
    result = run("merge", *paths, "-o", tmp_path / "sum.json")
    assert result.returncode == 0, result.stderr
    whole = Profile(tmp_path / "sum.json", PROGRAM)
    latest = [Profile(capture.at_rest[-1], PROGRAM) for capture in captures.values()]
    for figure in (
        lambda profile: profile.ours["totals"]["in_use_mb"],
        lambda profile: profile.sum("blocks", "in_use_mb"),
    ):
        assert figure(whole) == pytest.approx(sum(map(figure, latest)), abs=1e-4)
