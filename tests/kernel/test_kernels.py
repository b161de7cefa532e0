"""The BPF programs on other kernels, whose verifiers and uprobe interfaces differ.

Emulation distorts time, so the bounds on seconds are wider here than in the live tests.
"""

import os
import platform
from concurrent.futures import ThreadPoolExecutor

import pytest
from compilers import CLANGS, VARIANTS, built_with, check_variant
from example import check_example
from guest import arm64_guest, run_in_guest, x86_guest
from harness import CPU, PROGRAMS, Profile
from steps import all_steps, script_for
from tolerance import measured

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")

GUESTS = ["6.1", "6.12"]
OTHER_CLANGS = [clang for clang in CLANGS if clang != "default"]  # which runs all the other steps
if os.environ.get("SCALENE_BPF_ARM64"):  # it takes minutes
    GUESTS.append("6.1-arm64")


class Guest:
    def __init__(self, name, directory):
        self.series, _, is_arm64 = name.partition("-")
        builds = {clang: built_with(clang) for clang in (["default"] if is_arm64 else OTHER_CLANGS)}
        self.machine = (
            arm64_guest(self.series) if is_arm64 else x86_guest(self.series, *builds.values())
        )
        self.steps, self.directory = all_steps(builds), directory

    def run(self, *only):
        steps = {name: self.steps[name] for name in only or self.steps}
        run_in_guest(self.machine, script_for(steps), self.directory)
        assert (self.directory / "release").read_text().startswith(self.series + ".")


@pytest.fixture(scope="session")
def guests(request, tmp_path_factory):
    """Boots each guest that a chosen test needs, once and side by side."""
    tests = [test for test in request.session.items if "profile_of" in test.fixturenames]
    names = {test.callspec.params["profile_of"] for test in tests}
    booted = {name: Guest(name, tmp_path_factory.mktemp("guest")) for name in names}
    with ThreadPoolExecutor() as pool:
        list(pool.map(Guest.run, booted.values()))
    return booted


@pytest.fixture(params=GUESTS)
def profile_of(request, guests):
    guest = guests[request.param]

    def load(name, program=None):
        if getattr(request.node, "execution_count", 1) > 1:  # a rerun needs new figures
            guest.run(name)
        saved = guest.directory / f"{name}.json"
        assert saved.exists(), saved.with_suffix(".err").read_text()[-3000:]
        program = PROGRAMS / f"{program or name}.py"
        return Profile(saved, program, saved.with_suffix(".out").read_text())

    return load


@pytest.fixture(params=OTHER_CLANGS)
def clang(request):
    return "default" if "arm64" in request.node.name else request.param  # no other builds for it


def check_not_held_up(profile):
    """If the host holds a guest up for half a second, the guard may take the probes off."""
    with measured():
        assert not any("stopped or held up" in note for note in profile.trust["notes"])


def test_the_example(profile_of, clang):
    check_example(profile_of(f"example-{clang}"))


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_loads(profile_of, clang, variant):
    check_variant(profile_of(clang + variant), variant)


def test_time(profile_of):
    profile = profile_of("time_kinds")
    with measured():
        for mark, column in dict(
            python="python_sec", native="native_sec", syscalls="kernel_sec"
        ).items():
            assert profile.sum(mark, *CPU) == pytest.approx(profile.truth[mark], rel=0.3)
            assert profile.sum(mark, column) > 0.8 * profile.sum(mark, *CPU)
        assert profile.sum("sleep", "wait_sec") == pytest.approx(profile.truth["sleep"], rel=0.1)


def test_native_frames(profile_of):
    frames = profile_of("native").ours["frames"]
    native = {frame["function"] for frame in frames if frame.get("native")}
    with measured():  # a hold-up while the program times a call leaves few calls to sample
        assert {"crc32_z", "readv"} <= native


def test_blocks(profile_of):
    profile = profile_of("big_blocks")
    check_not_held_up(profile)
    assert profile.trust["coverage"]["allocations"] == 1
    for mark, size in {"1": 1, "512": 512, "realloc": 200, "posix_memalign": 50}.items():
        assert profile.sum(mark, "held_mb") == pytest.approx(size, rel=0.05)
    assert profile.sum("five_times", "n_malloc_mb") == pytest.approx(50, rel=0.05)
    with measured():  # the clock's samples bring the page faults
        assert profile.sum("100", "resident_mb") == pytest.approx(100, rel=0.05)


def test_copies(profile_of, request):
    if "arm64" in request.node.name:
        assert not profile_of("copies").trust["coverage"]["copies"]  # and says that it has none
        return
    profile = profile_of("copies")
    check_not_held_up(profile)
    assert profile.sum("memcpy", "copy_mb") == pytest.approx(1200, rel=0.05)


def test_governor(profile_of):
    profile = profile_of("churn")
    assert profile.trust["coverage"]["allocations"] < 1
    assert profile.ours["totals"]["overhead_sec"] > 0
    with measured():
        assert profile.sum("large", "held_mb") == pytest.approx(64, rel=0.05)


def test_the_preloaded_librarys_probes_in_an_attach(profile_of):
    profile = profile_of("sampled")
    assert profile.trust["allocation_source"] == "preload"
    with measured():
        for mark, mb in profile.truth.items():
            assert profile.sum(mark, "n_malloc_mb") == pytest.approx(mb, rel=0.15), mark


def test_an_agent_finds_a_new_process(profile_of):
    profile = profile_of("agent", "tenant")
    assert profile.ours["labels"]["service.name"] == "shop"
    assert profile.sum("keep", "n_malloc_mb") == pytest.approx(32, rel=0.05)


def test_threads_blocked_at_attach(profile_of):
    profile = profile_of("sleepers")
    with measured():
        assert profile.sum("sleeper", "wait_sec") >= 3 * profile.truth["wall"]


def test_gil_waits(profile_of):
    profile = profile_of("contention")
    with measured():
        assert profile.sum("first", "gil_wait_sec") == pytest.approx(
            profile.truth["first"], rel=0.3
        )


def test_usdt(profile_of):
    profile = profile_of("collector")
    check_not_held_up(profile)
    assert profile.trust["gc_source"] == profile.trust["import_source"] == "usdt"
    assert profile.sum("collect", "gc_count") == 10
    assert "measuring" in [entry["module"] for entry in profile.ours["imports"]]


@pytest.mark.parametrize("overcommit", [0, 2])
def test_memory_in_reservations(profile_of, overcommit):
    profile = profile_of(f"reservations-{overcommit}", "reservations")
    assert profile.truth["overcommit"] == overcommit
    held = {mark: profile.sum(mark, "held_mb") for mark in profile.truth["held"]}
    with measured():
        assert held == pytest.approx(profile.truth["held"], rel=0.1, abs=1)
        # With the probes off, a heap's steady growth may be put on no line.
        assert profile.ours["totals"]["held_mb"] == pytest.approx(profile.truth["total"], rel=0.1)


def test_a_cpu_that_comes_online(profile_of):
    profile = profile_of("new_cpu")
    assert profile.truth["cpus_at_first"] == 1
    with measured():
        assert profile.sum("work", *CPU) == pytest.approx(profile.truth["work"], rel=0.3)


def test_large_blocks_among_a_storm_of_system_calls(profile_of):
    profile = profile_of("storms")
    with measured():
        assert profile.sum("kept", "held_mb") == pytest.approx(60, abs=0.5)
        assert profile.sum("gone", "n_malloc_mb") == pytest.approx(100, abs=0.5)
        assert profile.sum("gone", "held_mb") + profile.sum("grown", "held_mb") < 0.5
