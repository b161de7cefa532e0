"""The kernel's count of memory, what was alive at the peak, and leaks that the count belies."""

import json

import pytest
from harness import MEASURES, SYSTEM_PYTHON, Profile, attach, launch, run
from tolerance import measured

pytestmark = MEASURES


def near(truth):
    return pytest.approx(truth, rel=0.03, abs=2)


@pytest.mark.parametrize("options", [[], ["--no-bpf"]], ids=["bpf", "no bpf"])
@pytest.mark.parametrize("start", [launch, attach])
@pytest.mark.parametrize("way", ["untouched", "spike", "forks_copy", "commands", "shared"])
def test_resident_memory_is_the_kernels(tmp_path, way, start, options, record_property):
    profile = start(tmp_path, SYSTEM_PYTHON, "ram.py", way, options=options)
    resident, truth = profile.ours["resident"], profile.truth
    record_property("peak", f"{resident['peak_mb'] / truth['peak']:.3f} of the truth")
    with measured():
        assert resident["peak_mb"] < truth["peak"] * 1.03 + 2
        # Without BPF, only polls see it.
        assert resident["peak_mb"] > truth["peak"] * (0.7 if options and way == "spike" else 0.97)
        assert resident["end_mb"] == near(truth["end"])
        assert resident["shared_mb"] == near(truth["shared"])
        assert start is launch or resident["start_mb"] == near(truth["start"])


def test_an_attach_says_what_was_there_before(tmp_path):
    profile = attach(tmp_path, SYSTEM_PYTHON, "ram.py", "spike")
    summary = " ".join(run("view", profile.path).stdout.split("\n\n")[0].split())
    assert f"In RAM {profile.ours['resident']['start_mb']:.1f}M at the start" in summary
    assert "only what came during the capture" in summary


def test_cpu_only_has_no_count(tmp_path):
    profile = launch(tmp_path, SYSTEM_PYTHON, "ram.py", "spike", options=["--cpu-only"])
    assert "resident" not in profile.ours


def check_peak(profile, last_mb):
    for mark, size in ("gone", 0), ("first", 40), ("last", last_mb):
        assert profile.sum(mark, "at_peak_mb") == pytest.approx(size, abs=0.2)
    peak = pytest.approx(profile.ours["totals"]["n_peak_mb"], abs=0.001)
    assert profile.ours["totals"]["at_peak_mb"] == peak
    for kind in "stacks", "threads", "processes":
        parts = [*profile.ours[kind], profile.ours.get("unattributed", {})]
        assert sum(part.get("at_peak_mb", 0) for part in parts) == peak


def test_what_was_alive_at_the_peak(tmp_path):
    profile = launch(tmp_path, SYSTEM_PYTHON, "peak.py", 30)
    check_peak(profile, 30)
    table = run("view", profile.path).stdout.split("Alive at the peak")[1].split("\n\n")[0]
    assert [row.split()[2] for row in table.splitlines()[1:3]] == ["first", "last"]
    assert "@gone" not in table
    assert (
        run("view", profile.path, "--metric", "peak", "-o", tmp_path / "p.folded").returncode == 0
    )
    weights = [int(row.split()[-1]) for row in (tmp_path / "p.folded").read_text().splitlines()]
    assert sum(weights) / 2**20 == pytest.approx(profile.ours["totals"]["n_peak_mb"], abs=0.01)


def test_a_sum_of_profiles_has_the_highest_peak(tmp_path):
    paths = []
    for size in 30, 45, 35:
        profile = launch(tmp_path, SYSTEM_PYTHON, "peak.py", size)
        paths.append(profile.path.rename(tmp_path / f"{size}.json"))
    assert run("merge", *paths, "-o", tmp_path / "sum.json").returncode == 0
    merged = Profile(tmp_path / "sum.json", profile.program)
    check_peak(merged, 45)
    peaks = [json.loads(p.read_text())["scalene_bpf"]["resident"]["peak_mb"] for p in paths]
    assert merged.ours["resident"]["peak_mb"] == max(peaks)


def check_no_finding(profile):
    assert not any(file["leaks"] for file in profile.json["files"].values())
    assert profile.ours["growth"]["velocity_mb_s"] == 0


@pytest.mark.parametrize("start", [launch, attach])
def test_a_window_that_is_refilled_is_no_leak(tmp_path, start):
    profile = start(tmp_path, SYSTEM_PYTHON, "full_window.py")
    assert profile.sum("refill", "held_mb") > 2
    check_no_finding(profile)


def test_a_long_import_is_no_leak(tmp_path):
    for number in range(100):
        text = f"import time\ntable = b'x' * (500_000 + {number})\ntime.sleep(0.015)\n"
        (tmp_path / f"part_{number}.py").write_text(text)
    (tmp_path / "library.py").write_text("".join(f"import part_{n}\n" for n in range(100)))
    (tmp_path / "main.py").write_text("import library  # @import\n")
    options = ["--profile-only", "main.py"]
    profile = launch(tmp_path, SYSTEM_PYTHON, tmp_path / "main.py", options=options)
    assert profile.sum("import", "held_mb") > 40
    check_no_finding(profile)


# By the clock, since growth that slows with the host is taken for a cache that fills.
STEADY_GROWTH = """
import time
kept, start = [], time.monotonic()
while len(kept) < 130:
    batch = [bytes(size) for size in range(1000, 2000)]
    del batch
    kept.append(bytearray(40_000))
    time.sleep(max(start + 0.015 * len(kept) - time.monotonic(), 0))
"""


def test_no_leaks_is_not_proven_while_memory_grows(tmp_path):
    (tmp_path / "grows.py").write_text(STEADY_GROWTH)
    profile = launch(tmp_path, SYSTEM_PYTHON, tmp_path / "grows.py", options=["--overhead", "0"])
    with measured():
        assert profile.ours["growth"]["velocity_mb_s"] > 0
    result = run("diff", profile.path, "--budget", "no leaks")
    assert result.returncode == 0, result.stderr
    assert "is not proven: memory grows" in " ".join(result.stdout.split())
