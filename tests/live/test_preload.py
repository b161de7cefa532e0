"""The figures of the preloaded library, with BPF and without."""

import shutil

import pytest
from containers import launch_command
from harness import (
    AS_NOBODY,
    BINARY,
    ENVIRONMENT,
    MEASURES,
    PROGRAMS,
    SYSTEM_PYTHON,
    each_python,
    launch,
)
from tolerance import measured

pytestmark = MEASURES
WAYS = pytest.mark.parametrize("options", [[], ["--no-bpf"]], ids=["bpf", "no-bpf"])
PLACES = ["main", "thread", "fork", "spawn"]


def check_sampled(profile):
    assert profile.trust["allocation_source"] == "preload"
    lost = profile.trust["lost"]
    assert lost["sampled_blocks"] == lost["sampled_blocks_untracked"] == 0
    with measured():  # a worker can come and go while the profiler is held up
        assert lost["processes_too_brief"] == 0
    truth = profile.truth
    assert profile.sum("large", "n_malloc_mb") == pytest.approx(truth["large"], abs=0.1)
    assert profile.sum("large", "n_peak_mb") == pytest.approx(truth["large"], abs=0.1)
    assert profile.sum("large", "malloc_error_mb") < 0.1  # the line makes an int too
    for mark in ("churn", "objects", "blocks"):
        error = profile.sum(mark, "malloc_error_mb")
        assert 0 < error < 0.1 * truth[mark], mark
        with measured():
            assert profile.sum(mark, "n_malloc_mb") == pytest.approx(truth[mark], rel=0.1), mark
    with measured():
        assert profile.sum("churn", "n_peak_mb") < 1
        for mark in ("objects", "blocks"):
            assert profile.sum(mark, "n_peak_mb") == pytest.approx(truth[mark], rel=0.1), mark


@each_python(every_build=True)
def test_every_interpreter(tmp_path, python):
    place = PLACES[(python.version[1] + python.free_threaded) % len(PLACES)]
    check_sampled(launch(tmp_path, python, "sampled.py", place))


@WAYS
@pytest.mark.parametrize("place", PLACES)
def test_threads_and_children(tmp_path, place, options):
    check_sampled(launch(tmp_path, SYSTEM_PYTHON, "sampled.py", place, options=options))


def test_a_user_without_rights(public):
    program = shutil.copy(PROGRAMS / "sampled.py", public)
    binary = shutil.copy(BINARY, public)
    profile = launch_command(public, [SYSTEM_PYTHON, program, "spawn"], [binary], **AS_NOBODY)
    profile.program = program
    assert profile.trust["from_user_space"]
    check_sampled(profile)


@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_the_users_own_allocator(tmp_path, allocator):
    check_sampled(
        launch(tmp_path, SYSTEM_PYTHON, "sampled.py", "spawn", env={"LD_PRELOAD": allocator})
    )


@pytest.mark.parametrize(
    "starter",
    [
        ["sh", "-c", '"$@"; true', "-"],
        ["env", "A=1", "timeout", "60"],
        ["unshare", "--pid", "--fork", "--mount-proc"],
    ],
    ids=lambda starter: starter[0],
)
@WAYS
def test_behind_a_starter(tmp_path, starter, options):
    program = PROGRAMS / "sampled.py"
    command = [*starter, SYSTEM_PYTHON, program, "thread"]
    profile = launch_command(tmp_path, command, [BINARY, *options])
    profile.program = program
    check_sampled(profile)


def test_with_malloc_in_place_of_pymalloc(tmp_path):
    check_sampled(
        launch(tmp_path, SYSTEM_PYTHON, "sampled.py", "main", env={"PYTHONMALLOC": "malloc"})
    )


def test_debug_hooks_are_left_alone_and_said(tmp_path):
    profile = launch(tmp_path, SYSTEM_PYTHON, "sampled.py", "main", env={"PYTHONMALLOC": "debug"})
    assert any("debug hooks" in note for note in profile.trust["notes"])
    assert profile.sum("large", "n_peak_mb") == pytest.approx(profile.truth["large"], abs=0.1)


@WAYS
def test_with_no_place_for_the_library(tmp_path, options):
    """Every temporary directory forbids programs, and the binary may lie in one."""
    script = """
    exec 9<"$0"
    for d in /run /tmp /var/tmp; do mount --bind $d $d && mount -o remount,bind,noexec $d; done
    exec /proc/self/fd/9 "$@"
    """
    wrapped = ["unshare", "--mount", "sh", "-c", script, BINARY, *options]
    program = PROGRAMS / "sampled.py"
    command = [SYSTEM_PYTHON, program, "main"]
    profile = launch_command(tmp_path, command, wrapped, env={**ENVIRONMENT, "TMPDIR": "/tmp"})
    assert profile.trust.get("allocation_source") != "preload"
    assert any("without the preloaded library" in note for note in profile.trust["notes"])
    if not options:
        profile.program = program
        assert profile.sum("large", "n_peak_mb") == pytest.approx(profile.truth["large"], abs=0.1)


@pytest.mark.parametrize("batch", [60, 5000])
@each_python(lambda python: python.path == SYSTEM_PYTHON or python.version[:2] == (3, 14))
def test_a_line_that_only_fills_the_free_lists_is_no_leak(tmp_path, python, batch):
    profile = launch(tmp_path, python, "reused.py", batch)
    (keeper,) = profile.lines("keeper")
    named = {int(line) for line in profile.json["files"][str(profile.program)]["leaks"]}
    assert named <= {keeper["lineno"]}
    with measured():
        assert named or profile.ours["growth"]["velocity_mb_s"] > 0
        assert any("floats, tuples" in note for note in profile.trust["notes"])
        assert batch == 60 or profile.sum("temporary", "held_mb") < 3
    assert profile.ours["outside"]["held_mb"] <= profile.ours["outside"]["n_peak_mb"]


@pytest.mark.parametrize("how", ["once", "loop", "interrupted"])
def test_what_one_finished_call_builds_is_no_leak(tmp_path, how):
    profile = launch(tmp_path, SYSTEM_PYTHON, "one_call.py", how)
    leaks = profile.json["files"][str(profile.program)]["leaks"]
    with measured():
        assert len(leaks) == (how != "once")
        assert any("within one call" in note for note in profile.trust["notes"]) == (how == "once")
    assert profile.ours["growth"]["velocity_mb_s"] == 0
