"""merge, on made-up profiles and on real ones."""

import json
import math

import pytest
from harness import PROGRAMS, SYSTEM_PYTHON, Profile, run
from made_profiles import FIXTURE, make, sampled_profile, save

SOURCE = "def work():\n    step()  # cpu=1 mb=10 leak=2\nwork()\n"
NOT_SUMS = ("peak", "avg", "max", "mean")


def merge(directory, profiles):
    paths = [save(directory / f"{n}.json", profile) for n, profile in enumerate(profiles)]
    result = run("merge", *paths, "-o", directory / "sum.json", "-o", "-")
    assert result.returncode == 0, result.stderr
    return Profile(directory / "sum.json"), result.stdout


def total(rows, field):
    if "error" in field:
        return pytest.approx(math.hypot(*(row.get(field, 0) for row in rows)), abs=1e-4)
    return round(math.fsum(row.get(field, 0) for row in rows), 6)


def assert_sums(whole, parts):
    for field in parts[0]["scalene_bpf"]["totals"]:
        if any(word in field for word in NOT_SUMS):
            continue
        for pick in (
            lambda profile: [profile["scalene_bpf"]["totals"]],
            lambda profile: [profile["scalene_bpf"]["outside"]],
            lambda profile: profile["scalene_bpf"]["processes"],
            lambda profile: profile["scalene_bpf"]["threads"],
            lambda profile: profile["scalene_bpf"]["stacks"],
            lambda profile: [row for file in profile["files"].values() for row in file["lines"]],
            lambda profile: [row for f in profile["files"].values() for row in f["functions"]],
        ):
            rows = [row for part in parts for row in pick(part)]
            assert total(pick(whole), field) == total(rows, field), field


def test_two_hundred_processes_add_up_exactly(tmp_path):
    parts = [json.loads(FIXTURE.read_text()) for _ in range(200)]
    for number, part in enumerate(parts):
        ours = part["scalene_bpf"]
        ours["processes"][0]["pid"] = number + 1
        # Enough threads in all for the later ones to share a row.
        ours["threads"] += [{"tid": tid, "process": 0, "name": "idle"} for tid in range(1, 9)]
        ours["trust"]["lost"]["waits"] = 1
    whole, _ = merge(tmp_path, parts)
    assert_sums(whole.json, parts)
    assert whole.trust["samples"] == 200 * parts[0]["scalene_bpf"]["trust"]["samples"]
    assert whole.trust["lost"]["waits"] == 200
    assert sum(process["pid"] > 0 for process in whole.ours["processes"]) == 200
    assert whole.ours["threads"][-1]["name"] == "(further threads)"
    assert whole.ours["imports"][0]["total_sec"] == pytest.approx(200 * 0.006471)


def test_intervals_follow_each_other_and_keep_the_largest_peak(tmp_path):
    parts = [make(SOURCE.replace("mb=10", f"mb={mb}"), start=at) for mb, at in ((50, 60), (10, 0))]
    for part in parts:
        part["samples"] = [[0, part["scalene_bpf"]["totals"]["n_peak_mb"]]]
        part["start_time_perf"] += part["start_time_absolute"] % 1000
    whole, report = merge(tmp_path, parts)
    assert whole.json["elapsed_time_sec"] == pytest.approx(2.02)
    assert whole.json["max_footprint_mb"] == 53 and "n_peak_mb" in whole.trust["lower_bounds"]
    assert [mb for _, mb in whole.json["samples"]] == [13] * 50 + [53] * 50
    assert len(whole.ours["processes"]) == 1
    assert whole.json["files"]["/work/app.py"]["leaks"]["2"]["velocity_mb_s"] == 2
    assert "sums 2 profiles" in report and "different versions" in report


def test_what_one_interval_says_does_not_contradict_the_sum(tmp_path):
    off, growing, leaking = (make(SOURCE, start=at) for at in (0, 10, 20))
    off["elapsed_time_sec"] = 0
    off["scalene_bpf"]["trust"]["notes"] = ["It was off."]
    off["files"]["/work/app.py"]["leaks"] = growing["files"]["/work/app.py"]["leaks"] = {}
    candidates = [{"file": "/work/app.py", "line": 2}]
    growing["scalene_bpf"]["growth"] = {"velocity_mb_s": 2, "candidates": candidates}
    _, report = merge(tmp_path, [off, growing, leaking, off])
    assert "Likely leak" in report and "Memory grows" not in report and "It was off" not in report
    assert "Memory grows" in merge(tmp_path, [off, growing])[1]
    assert "It was off" in merge(tmp_path, [off, off])[1]


def test_hosts_side_by_side(tmp_path):
    parts = [make(SOURCE, root=f"/srv/{host}", start=0.5 * host) for host in range(2)]
    parts[1]["start_time_perf"] += 5000
    parts[1]["scalene_bpf"]["environment"]["python"] = "CPython 3.12.0"
    parts[1]["scalene_bpf"]["trust"]["coverage"]["allocations"] = 0.5
    whole, report = merge(tmp_path, parts)
    assert whole.json["elapsed_time_sec"] == pytest.approx(1.51)
    assert list(whole.json["files"]) == ["/srv/0/app.py"] and len(whole.ours["frames"]) == 2
    assert whole.function("work")["python_sec"] == 2
    assert len(whole.ours["processes"]) == 2
    assert "n_peak_mb" in whole.trust["lower_bounds"]
    assert whole.trust["coverage"]["allocations"] == 0.75 and "3.12.0" in report


def test_twin_files_of_one_profile_stay_apart(tmp_path):
    twins = make({"a/app.py": SOURCE, "b/app.py": SOURCE})
    whole, report = merge(tmp_path, [twins, twins])
    assert len(whole.json["files"]) == 2 and "counts twice" in " ".join(report.split())


def test_a_part_without_memory_makes_lower_bounds(tmp_path):
    whole, _ = merge(tmp_path, [{**make(SOURCE), "memory": False}, make(SOURCE, start=9)])
    assert whole.json["memory"] and "n_malloc_mb" in whole.trust["lower_bounds"]


@pytest.mark.usefixtures("bpf")
def test_real_profiles_keep_their_native_frames_and_timelines(tmp_path):
    parts = []
    for _ in range(2):
        path = tmp_path / "part.json"
        result = run("--native", "-o", path, "--", SYSTEM_PYTHON, PROGRAMS / "packing.py")
        assert result.returncode == 0, result.stderr
        parts.append(json.loads(path.read_text()))
    whole, _ = merge(tmp_path, parts)
    assert_sums(whole.json, parts)

    def native_names(profile):
        return {
            frame["function"] for frame in profile["scalene_bpf"]["frames"] if "native" in frame
        }

    def charted_sec(profile):
        threads = profile["scalene_bpf"]["threads"]
        return sum(sum(row[:6]) for thread in threads for row in thread["slices"])

    assert native_names(whole.json) == native_names(parts[0]) | native_names(parts[1]) != set()
    assert charted_sec(whole.json) == pytest.approx(sum(map(charted_sec, parts)), rel=0.02)


def test_errors_add_in_quadrature(tmp_path):
    parts = [sampled_profile() for _ in range(4)]
    whole, _ = merge(tmp_path, parts)
    assert_sums(whole.json, parts)
    assert (whole.ours["totals"]["malloc_error_mb"], whole.ours["totals"]["held_error_mb"]) == (
        10,
        6,
    )
    assert whole.trust["allocation_source"] == "preload"
    assert "copy_mb" not in whole.trust["lower_bounds"]


def test_a_sum_promises_no_more_than_its_parts(tmp_path):
    whole, _ = merge(tmp_path, [sampled_profile(), make(SOURCE)])
    assert whole.trust["allocation_source"] == "probes"
    assert whole.trust["differences"] == ["whether small allocations were sampled"]
    whole, _ = merge(tmp_path, [sampled_profile(from_user_space=True), sampled_profile()])
    assert whole.trust["allocation_source"] == "preload"
    assert "copy_mb" in whole.trust["lower_bounds"]
