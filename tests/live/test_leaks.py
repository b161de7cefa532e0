"""Which lines leak and how fast, and which only look as if they did."""

import pytest
from harness import MEASURES, ROOT, SYSTEM_PYTHON, attach, each_python, launch, run
from tolerance import measured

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
    with measured():
        assert leak["velocity_mb_s"] == pytest.approx(truth, rel=tolerance)


def check_two_leaks(profile, record):
    leaks = leaks_of(profile)
    assert set(leaks) == {"objects", "c_code"}
    for mark, leak in leaks.items():
        check_rate(leak, profile.truth[mark], 0.25, record)
        with measured():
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
    options = ["--no-preload"] if start is launch else []
    profile = start(tmp_path, SYSTEM_PYTHON, "leak_in_churn.py", 10, kind, where, options=options)
    with measured():
        assert profile.trust["coverage"]["allocations"] < 0.2
    leaks = leaks_of(profile)
    assert set(leaks) <= {"leak"}
    with measured():  # its evidence comes from a few short windows
        assert leaks
    check_rate(leaks["leak"], profile.truth["rate"], 0.35, record_property)
    with measured():
        assert profile.sum("leak", "held_mb") == pytest.approx(profile.truth["held"], rel=0.35)
    # A batch is 2.5 MB, and the leak is at least ten times that.
    with measured():
        assert profile.sum("temporary", "held_mb") < 4
        assert profile.sum("temporary", "n_peak_mb") < 8


def test_an_attach_keeps_large_requests_in_sight(tmp_path, record_property):
    profile = attach(tmp_path, SYSTEM_PYTHON, "rare_leak.py")
    leaks = leaks_of(profile)
    assert "temporary" not in leaks
    with measured():
        assert profile.trust["coverage"]["allocations"] < 0.2 and set(leaks) == {"leak"}
    check_rate(leaks["leak"], profile.truth["rate"], 0.25, record_property)


def test_a_block_that_realloc_shrank_is_not_charged_to_who_asks_for_its_size(tmp_path):
    profile = attach(tmp_path, SYSTEM_PYTHON, "rare_leak.py", "shrunk")
    assert "temporary" not in leaks_of(profile)


def test_a_launch_names_the_holder_of_a_leak(tmp_path):
    profile = launch(tmp_path, SYSTEM_PYTHON, "rare_leak.py", options=["--no-bpf"])
    findings = " ".join(run("view", profile.path).stdout.split())
    line = profile.lines("leak")[1]["lineno"]
    with measured():
        assert "__main__.kept (list) is what grows" in findings
        assert f"That is the leak from rare_leak.py:{line}." in findings


def test_a_window_beside_heavy_churn_is_no_leak(tmp_path):
    profile = launch(tmp_path, SYSTEM_PYTHON, "leak_in_churn.py", 5, "window_only")
    assert not leaks_of(profile)
    assert profile.ours["growth"]["velocity_mb_s"] == 0


def test_thin_evidence_gives_candidates_and_no_verdict(tmp_path):
    options = ["--overhead", "0"]
    profile = launch(tmp_path, SYSTEM_PYTHON, "leak_in_churn.py", 2, "batches", options=options)
    assert not leaks_of(profile)
    growth = profile.ours["growth"]
    with measured():
        assert growth["velocity_mb_s"] == pytest.approx(profile.truth["rate"], rel=0.35)
    assert growth["candidates"]
    report = " ".join(run("view", profile.path).stdout.split())
    assert "Memory grows" in report and "Run with --exact" in report


def test_small_objects_at_arena_resolution(tmp_path, record_property):
    profile = launch(tmp_path, SYSTEM_PYTHON, "small_leak.py", 1000, options=["--no-preload"])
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
    profile = launch(tmp_path, SYSTEM_PYTHON, load, 2)
    assert not leaks_of(profile) and "heap" not in profile.ours


def test_an_attach_places_heap_growth_by_the_size_of_its_blocks(tmp_path):
    profile = attach(tmp_path, SYSTEM_PYTHON, "load_then_leak.py")
    with measured():
        assert profile.trust["coverage"]["allocations"] < 0.5
        assert set(leaks_of(profile)) == {"leak"}
        for mark in ("load", "leak"):
            assert profile.sum(mark, "held_mb") == pytest.approx(profile.truth[mark], rel=0.15)
        assert profile.sum("temporary", "held_mb") < 4


def test_an_attach_blames_no_line_for_arenas(tmp_path):
    profile = attach(tmp_path, SYSTEM_PYTHON, "load_then_leak.py", "--objects")
    assert "objects" not in leaks_of(profile)
    (temporary,) = profile.lines("objects")
    assert temporary["lineno"] not in [
        each["line"] for each in profile.ours["growth"]["candidates"]
    ]
    with measured():
        assert temporary["n_peak_mb"] < 2
        assert profile.ours["unattributed"]["held_mb"] == pytest.approx(
            profile.truth["leak"], rel=0.25
        )
        assert profile.ours["growth"]["velocity_mb_s"] > 0


def test_what_a_full_cache_holds_does_not_drain_in_an_attach(tmp_path):
    profile = attach(tmp_path, SYSTEM_PYTHON, "load_then_leak.py", "--cache")
    assert not leaks_of(profile)
    with measured():
        assert profile.trust["coverage"]["allocations"] < 0.5
        assert profile.sum("cache", "held_mb") == pytest.approx(profile.truth["cache"], rel=0.15)
