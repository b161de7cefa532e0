"""Memory that no plain call on a Python line takes, and that all the figures add up."""

import os
import subprocess

import pytest
from harness import CPU, MEASURES, PROGRAMS, SYSTEM_PYTHON, each_python, launch, run
from tolerance import measured

pytestmark = MEASURES

NO_BPF = ["--no-bpf"]
each_method = pytest.mark.parametrize("options", [[], NO_BPF], ids=["bpf", "no bpf"])


def profile_of(tmp_path, way, options=(), library=None):
    arguments = [tmp_path / library] if library else []
    if library:
        command = ["cc", "-O1", "-shared", "-fPIC", "-o", *arguments, PROGRAMS / "takers.c"]
        subprocess.run(command, check=True)
    profile = launch(tmp_path, SYSTEM_PYTHON, "figures.py", way, *arguments, options=options)
    assert profile.trust["allocation_source"] == "preload"
    return profile


def near(megabytes):
    return pytest.approx(megabytes, rel=0.05, abs=1)


def marks_in(profile, title):
    report = run("view", profile.path, "--full", "--column-width", 250).stdout
    rows = report.split(f"\n{title}")[1].split("\n\n")[0].splitlines()
    return [row.split("# @")[1] for row in rows if "# @" in row]


def notes(profile):
    return " ".join(profile.trust["notes"])


def all_lines(profile):
    return [line for file in profile.json["files"].values() for line in file["lines"]]


@each_method
def test_untouched_memory_is_apart_and_does_not_rank(tmp_path, options):
    profile = profile_of(tmp_path, "untouched", options)
    for mark, peak, untouched in ("never", 2048, 2048), ("partly", 300, 240), ("used", 100, 0):
        assert profile.sum(mark, "n_peak_mb") == near(peak)
        with measured():
            assert profile.sum(mark, "untouched_mb") == near(untouched)
    totals = profile.ours["totals"]
    with measured():
        touched = totals["n_peak_mb"] - totals["untouched_mb"]
        assert touched == near(profile.ours["resident"]["peak_mb"])
    assert marks_in(profile, "Most memory") == ["used", "partly"]
    assert marks_in(profile, "Alive at the peak") == ["used", "partly"]
    assert marks_in(profile, "Never touched") == ["never", "partly"]


def check_not_seen(profile, field):
    assert "are not seen by line without BPF" in notes(profile)
    assert profile.ours["totals"][field] == 0


sees_sharing = pytest.mark.skipif(os.uname().machine != "x86_64", reason="only x86 traces faults")


@sees_sharing
@each_method
def test_pages_copied_on_write(tmp_path, options):
    profile = profile_of(tmp_path, "forks_copy", options)
    resident = profile.ours["resident"]
    with measured():
        assert resident["peak_mb"] == near(profile.truth["end"] + 150)
        # Polls cannot tell that the forks ended a moment before their parent.
        assert options or resident["end_mb"] == near(profile.truth["end"])
    assert profile.sum("block", "n_peak_mb") == near(100)
    assert profile.sum("reads", "n_peak_mb") < 1
    if options:
        check_not_seen(profile, "copy_on_write_mb")
        with measured():
            assert profile.ours["unattributed"]["at_peak_mb"] == near(150)
        return
    assert "not seen" not in notes(profile)
    assert profile.sum("copies", "copy_on_write_mb") == near(150)
    assert profile.sum("copies", "held_mb", "n_malloc_mb") < 1
    with measured():
        assert profile.sum("copies", "at_peak_mb") == near(150)


@sees_sharing
@each_method
def test_shared_memory(tmp_path, options):
    profile = profile_of(tmp_path, "shared", options)
    with measured():
        assert profile.ours["resident"]["shared_mb"] == near(profile.truth["shared"])
    assert profile.sum("maps", "n_peak_mb") < 1
    if options:
        check_not_seen(profile, "shared_mb")
        return
    assert profile.sum("writes", "shared_mb") == near(100)
    assert profile.sum("writes", "held_mb") == near(100)
    file = profile.json["files"][str(profile.program)]
    with measured():
        assert list(file["leaks"]) == [str(profile.lines("writes")[0]["lineno"])]


@each_method
def test_what_a_librarys_threads_take_goes_to_the_calling_line(tmp_path, options):
    profile = profile_of(tmp_path, "workers", options, "libtakers.so")
    with measured():
        for mark, size in ("first", 80), ("second", 40), ("between", 0), ("bystander", 0):
            assert profile.sum(mark, "held_mb") == near(size)
            assert profile.sum(mark, "estimated_malloc_mb") == near(size)


@each_method
@pytest.mark.parametrize("library", ["libarrow.so.1", "libtakers.so"])
def test_a_pool_that_cannot_be_seen_into(tmp_path, library, options):
    profile = profile_of(tmp_path, "pool", options, library)
    with measured():  # first, since the notes come from these figures
        assert profile.sum("pool", "held_mb") == near(0 if options else 100)
        assert not options or profile.ours["unattributed"]["held_mb"] == near(100)
    if "arrow" in library:
        assert "Arrow has a pool" in notes(profile)
    else:
        assert ("A library has a pool" in notes(profile)) == (not options)


def test_a_line_that_spends_its_time_on_temporaries(tmp_path, record_property):
    profile = profile_of(tmp_path, "temporaries", library="libtakers.so")
    # The program's clock runs on in our wrappers, which are much of so tight a loop.
    own_sec = profile.truth["churns"] - profile.sum("churns", "preload_sec")
    share = profile.sum("churns", "allocator_sec") / own_sec
    record_property("in the allocator", f"{share:.2f} of the line")
    with measured():
        assert profile.sum("churns", *CPU) == pytest.approx(profile.truth["churns"], rel=0.1)
        assert 0.6 < share <= 1.1
        assert profile.sum("sums", "allocator_sec") < 0.03 * profile.sum("sums", *CPU)
    report = " ".join(run("view", profile.path).stdout.split())
    with measured():  # it needs a share of the whole run
        assert f"Temporaries: figures.py:{profile.lines('churns')[0]['lineno']} allocates" in report
    assert "is in malloc and free" in report
    assert "pool" not in notes(profile)


@each_method
def test_the_parts_add_up(tmp_path, options):
    profile = profile_of(tmp_path, "mixture", options, "libtakers.so")
    ours = profile.ours
    parts = [*all_lines(profile), ours["outside"], ours["unattributed"]]
    for field, whole in ("held_mb", "held_mb"), ("at_peak_mb", "n_peak_mb"):
        added = sum(part.get(field, 0) for part in parts)
        assert added == pytest.approx(ours["totals"][whole], abs=0.001)
    assert profile.sum("gone", "at_peak_mb") < 0.1
    assert profile.sum("passing", "at_peak_mb") == near(40)
    with measured():
        assert ours["totals"]["held_mb"] == near(profile.truth["end"])
        assert ours["totals"]["n_peak_mb"] == near(profile.truth["end"] + 40)


@each_method
def test_held_is_never_above_peak_over_several_processes(tmp_path, options):
    profile = profile_of(tmp_path, "forks_in_turn", options)
    ours = profile.ours
    functions = [row for file in profile.json["files"].values() for row in file["functions"]]
    wholes = [*ours["processes"], ours["outside"]]
    for row in all_lines(profile) + functions + wholes:
        assert row["held_mb"] <= row["n_peak_mb"], row
    with measured():  # without BPF, a fork can come and go while the profiler is held up
        assert profile.sum("each", "n_malloc_mb") == near(60)
        assert profile.sum("each", "held_mb") == pytest.approx(20, rel=0.1)


@each_python(lambda python: python.path == SYSTEM_PYTHON or python.version[1] in (10, 12, 14))
def test_names_that_the_type_cache_keeps_are_not_scaled_up(tmp_path, python):
    profile = launch(tmp_path, python, "dispatch.py")
    assert profile.sum("names", "n_malloc_mb") > 20
    with measured():
        assert profile.sum("names", "held_mb") < 1
        assert not profile.json["files"][str(profile.program)]["leaks"]
