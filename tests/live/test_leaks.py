"""Which lines leak and how fast, and which only look as if they did."""

import pytest
from harness import MEASURES, ROOT, SYSTEM_PYTHON, attach, each_python, launch, run

pytestmark = MEASURES


def leaks_of(profile):
    """Maps each leaking line's mark to its entry."""
    found = {}
    for file in profile.json["files"].values():
        for line, leak in file["leaks"].items():
            found[file["lines"][int(line) - 1]["line"].split("# @")[-1].strip()] = leak
    return found


def check_rate(leak, truth, tolerance, record):
    record("rate", f"{leak['velocity_mb_s'] / truth:.3f} of the truth, by {leak['evidence']}")
    assert leak["velocity_mb_s"] == pytest.approx(truth, rel=tolerance)


def check_two_leaks(profile, record):
    leaks = leaks_of(profile)
    assert set(leaks) == {"objects", "c_code"}
    for mark, leak in leaks.items():
        check_rate(leak, profile.truth[mark], 0.25, record)
        assert leak["likelihood"] > 0.7
    frames = [profile.ours["frames"][index] for index in leaks["objects"]["frames"]]
    assert [frame["function"] for frame in frames[-2:]] == ["main", "remember"]


@each_python(lambda python: not python.free_threaded)
def test_two_leaks_beside_lines_that_only_hold_memory(tmp_path, python, record_property):
    check_two_leaks(launch(tmp_path, python, "leaks.py"), record_property)


def test_leaks_when_attached_and_in_the_report(tmp_path, record_property):
    profile = attach(tmp_path, SYSTEM_PYTHON, "leaks.py", "--thread")
    check_two_leaks(profile, record_property)
    (leak,), (caller,) = profile.lines("objects"), profile.lines("caller")
    findings = " ".join(run("view", profile.path).stdout.split("Hottest")[0].split())
    assert f"Likely leak: leaks.py:{leak['lineno']} keeps" in findings
    assert f"called from leaks.py:{caller['lineno']}" in findings


@pytest.mark.parametrize(
    ("kind", "start", "where"),
    [
        ("one_by_one", launch, "--main"),
        ("batches", launch, "--thread"),
        ("batches_and_window", attach, "--main"),
    ],
)
def test_a_slow_leak_beside_heavy_churn(tmp_path, kind, start, where, record_property):
    profile = start(tmp_path, SYSTEM_PYTHON, "leak_in_churn.py", 10, kind, where)
    assert profile.trust["coverage"]["allocations"] < 0.2
    leaks = leaks_of(profile)
    assert set(leaks) == {"leak"}
    check_rate(leaks["leak"], profile.truth["rate"], 0.35, record_property)
    assert profile.sum("leak", "held_mb") == pytest.approx(profile.truth["held"], rel=0.35)
    # A batch is 2.5 MB, and the leak is at least ten times that.
    assert profile.sum("temporary", "held_mb") < 4
    assert profile.sum("temporary", "n_peak_mb") < 8


def test_a_window_beside_heavy_churn_is_no_leak(tmp_path):
    profile = launch(tmp_path, SYSTEM_PYTHON, "leak_in_churn.py", 5, "window_only")
    assert not leaks_of(profile)
    assert profile.ours["growth"]["velocity_mb_s"] == 0


def test_thin_evidence_gives_candidates_and_no_verdict(tmp_path):
    options = ["--overhead", "0"]
    profile = launch(tmp_path, SYSTEM_PYTHON, "leak_in_churn.py", 2, "batches", options=options)
    assert not leaks_of(profile)
    growth = profile.ours["growth"]
    assert growth["velocity_mb_s"] == pytest.approx(profile.truth["rate"], rel=0.35)
    assert growth["candidates"]
    report = " ".join(run("view", profile.path).stdout.split())
    assert "Memory grows" in report and "Run with --exact" in report


def test_small_objects_at_arena_resolution(tmp_path, record_property):
    profile = launch(tmp_path, SYSTEM_PYTHON, "small_leak.py", 1000)
    leak = leaks_of(profile)["leak"]
    assert leak["evidence"] == "pages"
    check_rate(leak, profile.truth["rate"], 0.25, record_property)
    assert "--small-objects" in run("view", profile.path).stdout


def test_small_objects_one_by_one(tmp_path, record_property):
    options = ["--small-objects", "--exact"]
    profile = launch(tmp_path, SYSTEM_PYTHON, "small_leak.py", 100, options=options)
    leak = leaks_of(profile)["leak"]
    assert leak["evidence"] == "blocks"
    check_rate(leak, profile.truth["rate"], 0.25, record_property)


@pytest.mark.parametrize(
    "load", sorted((ROOT / "tests/workloads").glob("*.py")), ids=lambda p: p.stem
)
def test_the_benchmark_loads_have_no_leak(tmp_path, load):
    assert not leaks_of(launch(tmp_path, SYSTEM_PYTHON, load, 2))
