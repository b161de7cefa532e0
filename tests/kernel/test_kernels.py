"""The BPF programs on other kernels, whose verifiers and uprobe interfaces differ.

Emulation distorts time, so the bounds on seconds are wider here than in the live tests.
"""

import os
import platform

import pytest
from guest import arm64_guest, run_in_guest, x86_guest
from harness import BINARY, CPU, PROGRAMS, SYSTEM_PYTHON, Profile

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")

GUESTS = {"6.1": x86_guest, "6.12": x86_guest}
if os.environ.get("SCALENE_BPF_ARM64"):  # it takes minutes
    GUESTS["6.1-arm64"] = arm64_guest

SCRIPT = f"""
launch() {{
    name=$1; shift
    {BINARY} --require-bpf "$@" -o $name.json -- {SYSTEM_PYTHON} {PROGRAMS}/$name.py --thread \
        >$name.out 2>$name.err
}}
launch time_kinds --native --profile-interval 1 --cpu-only --cpu-sampling-rate 0.02
for ending in json out err; do mv time_kinds.$ending native.$ending; done
launch time_kinds --cpu-sampling-rate 0.004
launch big_blocks --exact --cpu-sampling-rate 0.01
launch copies --exact --cpu-sampling-rate 0.01
launch churn --cpu-sampling-rate 0.004
launch contention --cpu-only --cpu-sampling-rate 0.004
launch collector --cpu-only --exact --cpu-sampling-rate 0.01

mkfifo /tmp/go
{SYSTEM_PYTHON} {PROGRAMS}/sleepers.py --wait <>/tmp/go >sleepers.out &
target=$!
until [ -s sleepers.out ]; do sleep 0.2; done
{BINARY} --off --cpu-sampling-rate 0.004 -o sleepers.json -p $target 2>sleepers.err &
until [ -s sleepers.err ]; do sleep 0.2; done
for request in --on --off --on; do {BINARY} ctl $request -p $target; done
echo >/tmp/go
wait
uname -r >release
"""


@pytest.fixture(scope="module", params=GUESTS)
def profile_of(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("guest")
    series = request.param.split("-")[0]
    run_in_guest(GUESTS[request.param](series), SCRIPT, directory)
    assert (directory / "release").read_text().startswith(series + ".")

    def load(name):
        saved = directory / f"{name}.json"
        assert saved.exists(), (directory / f"{name}.err").read_text()[-3000:]
        return Profile(saved, PROGRAMS / f"{name}.py", (directory / f"{name}.out").read_text())

    return load


def test_time(profile_of):
    profile = profile_of("time_kinds")
    for mark, column in dict(
        python="python_sec", native="native_sec", syscalls="kernel_sec"
    ).items():
        assert profile.sum(mark, *CPU) == pytest.approx(profile.truth[mark], rel=0.3)
        assert profile.sum(mark, column) > 0.8 * profile.sum(mark, *CPU)
    assert profile.sum("sleep", "wait_sec") == pytest.approx(profile.truth["sleep"], rel=0.1)


def test_native_frames(profile_of):
    frames = profile_of("native").ours["frames"]
    assert {"crc32_z", "readv"} <= {frame["function"] for frame in frames if frame.get("native")}


def test_blocks(profile_of):
    profile = profile_of("big_blocks")
    assert profile.trust["coverage"]["allocations"] == 1
    for mark, size in {"1": 1, "512": 512, "realloc": 200, "posix_memalign": 50}.items():
        assert profile.sum(mark, "held_mb") == pytest.approx(size, rel=0.05)
    assert profile.sum("five_times", "n_malloc_mb") == pytest.approx(50, rel=0.05)
    assert profile.sum("100", "resident_mb") == pytest.approx(100, rel=0.05)


def test_copies(profile_of, request):
    if "arm64" in request.node.name:
        assert not profile_of("copies").trust["coverage"]["copies"]  # and says that it has none
        return
    assert profile_of("copies").sum("memcpy", "copy_mb") == pytest.approx(1200, rel=0.05)


def test_governor(profile_of):
    profile = profile_of("churn")
    assert profile.trust["coverage"]["allocations"] < 1
    assert profile.ours["totals"]["overhead_sec"] > 0
    assert profile.sum("large", "held_mb") == pytest.approx(64, rel=0.05)


def test_threads_blocked_at_attach(profile_of):
    profile = profile_of("sleepers")
    assert profile.sum("sleeper", "wait_sec") >= 3 * profile.truth["wall"]


def test_gil_waits(profile_of):
    profile = profile_of("contention")
    assert profile.sum("first", "gil_wait_sec") == pytest.approx(profile.truth["first"], rel=0.3)


def test_usdt(profile_of):
    profile = profile_of("collector")
    assert profile.trust["gc_source"] == profile.trust["import_source"] == "usdt"
    assert profile.sum("collect", "gc_count") == 10
    assert "measuring" in [entry["module"] for entry in profile.ours["imports"]]
