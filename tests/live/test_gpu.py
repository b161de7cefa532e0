"""GPU figures, against a stand-in for NVIDIA's library."""

import ctypes.util
import subprocess

import pytest
from harness import (
    BINARY,
    ENVIRONMENT,
    MEASURES,
    PROGRAMS,
    SYSTEM_PYTHON,
    TIMEOUT,
    Profile,
    launch,
    run,
)
from tolerance import measured

pytestmark = MEASURES
PROGRAM = PROGRAMS / "gpu_work.py"
LOADED_GPU_SEC, NEIGHBOUR_GPU_SEC = 0.8 * 1.2, 0.6 * 1.2


def stand_in(tmp_path, quirks=""):
    """The environment in which the profiler finds the stand-in."""
    library, source = tmp_path / "libnvidia-ml.so.1", PROGRAMS / "nvml_stand_in.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    log = str(tmp_path / "gpu.log")
    return {"LD_LIBRARY_PATH": str(tmp_path), "STAND_IN_LOG": log, "STAND_IN_QUIRKS": quirks}


def measure(tmp_path, *arguments, quirks="", options=()):
    environment = stand_in(tmp_path, quirks)
    return launch(tmp_path, SYSTEM_PYTHON, PROGRAM, *arguments, options=options, env=environment)


def percent(row):
    return row["n_gpu_percent"]


@pytest.mark.parametrize(
    ("arguments", "options"),
    [((), ()), (("--thread",), ()), ((), ("--no-bpf",))],
    ids=["main", "worker", "sampler"],
)
def test_load_lands_on_its_line_and_a_neighbours_does_not(
    tmp_path, record_property, arguments, options
):
    profile = measure(tmp_path, *arguments, options=options)
    (loaded,), spin = profile.lines("loaded"), profile.function("spin")
    record_property("percent", f"loaded {percent(loaded):.1f} of 80, neighbour {percent(spin):.1f}")
    with measured():
        assert percent(loaded) == pytest.approx(80, abs=5)
        assert percent(spin) < 2
        assert profile.ours["totals"]["gpu_sec"] == pytest.approx(LOADED_GPU_SEC, rel=0.05)
        # A reading that comes as one line gives way to the next can fall on either.
        assert (loaded["n_gpu_peak_memory_mb"], spin["n_gpu_peak_memory_mb"]) == (500, 100)
        assert loaded["n_gpu_avg_memory_mb"] == pytest.approx(500, rel=0.1)
        assert profile.sum("bystander", "gpu_sec") < 0.02
    assert profile.json["gpu"] and not profile.trust["gpu_device_wide"]

    text = run("view", profile.path).stdout
    assert "# @loaded" in text.split("Most GPU time")[1].splitlines()[1] and "500M" in text
    run("view", profile.path, "--metric", "gpu", "-o", tmp_path / "gpu.folded")
    stacks = [row.rsplit(" ", 1) for row in (tmp_path / "gpu.folded").read_text().splitlines()]
    heaviest = max(stacks, key=lambda stack: float(stack[1]))[0]
    assert "main" in heaviest and "train" in heaviest.split(";")[-1]


def test_the_length_of_the_drivers_samples_is_learnt(tmp_path):
    profile = measure(tmp_path, quirks="long-samples")
    with measured():
        assert profile.ours["totals"]["gpu_sec"] == pytest.approx(LOADED_GPU_SEC, rel=0.05)
        assert percent(profile.lines("loaded")[0]) > 55


def test_a_line_that_waits_through_whole_intervals_keeps_its_load(tmp_path):
    command = ["--profile-interval", "1", "-o", "%H%M%S.json", "--", SYSTEM_PYTHON, PROGRAM]
    run(*command, cwd=tmp_path, env=stand_in(tmp_path))
    intervals = [Profile(path, PROGRAM) for path in tmp_path.glob("*.json")]
    total = sum(interval.ours["totals"]["gpu_sec"] for interval in intervals)
    loaded = sum(each.sum("loaded", "gpu_sec") for each in intervals if each.json["files"])
    with measured():
        assert len(intervals) >= 3 and total > 0.6 * LOADED_GPU_SEC and loaded > 0.9 * total


def check_device_wide(profile):
    assert profile.trust["gpu_device_wide"]
    total = profile.ours["totals"]["gpu_sec"]
    with measured():
        assert total == pytest.approx(LOADED_GPU_SEC + NEIGHBOUR_GPU_SEC, rel=0.15)
        assert percent(profile.function("spin")) > 45
    text = " ".join(run("view", profile.path).stdout.split())
    assert "device-wide" in text and "*" in text.split("Most GPU time")[1][:60]


@pytest.mark.parametrize("quirks", ["no-split", "no-split no-list no-samples"])
def test_a_driver_that_cannot_tell_processes_apart_is_marked(tmp_path, quirks):
    check_device_wide(measure(tmp_path, quirks=quirks))


@pytest.mark.parametrize(("quirk", "reserve_mb"), [("", 0), ("bad-memory-v2", 600)])
def test_a_whole_devices_memory_leaves_out_the_drivers_reserve_if_it_can(
    tmp_path, quirk, reserve_mb
):
    (loaded,) = measure(tmp_path, quirks=f"no-split no-list {quirk}").lines("loaded")
    with measured():
        assert loaded["n_gpu_avg_memory_mb"] == pytest.approx(500 + reserve_mb, abs=150)


def test_the_hosts_pids_in_a_container_are_not_taken_for_idleness(tmp_path):
    device, output = tmp_path / "dev/nvidia0", tmp_path / "profile.json"
    device.parent.mkdir(exist_ok=True)
    device.write_text("mapped as the driver's devices are")
    environment = {**ENVIRONMENT, **stand_in(tmp_path, "host-pids"), "DEVICE": str(device)}
    command = ["unshare", "--pid", "--fork", "--mount-proc", BINARY, "--no-bpf", "-o", output]
    subprocess.run(
        [*command, "--", SYSTEM_PYTHON, PROGRAM], env=environment, timeout=TIMEOUT, check=True
    )
    check_device_wide(Profile(output, PROGRAM))


def test_driver_errors_leave_a_gap_and_do_not_end_the_profile(tmp_path):
    profile = measure(tmp_path, "--errors")
    with measured():
        assert percent(profile.lines("recovered")[0]) == pytest.approx(40, abs=6)
        assert profile.sum("lost", "wait_sec") == pytest.approx(0.6, abs=0.05)
        assert profile.sum("lost", "gpu_observed_sec") < 0.15
    assert any("GPU is lost" in note for note in profile.trust["notes"])


@pytest.mark.parametrize(
    ("quirks", "cause"),
    [(None, "no NVIDIA driver"), ("no-driver", "Driver Not Loaded"), ("hangs", "not answered")],
)
def test_without_a_driver_the_columns_are_absent_and_gpu_says_why(tmp_path, quirks, cause):
    if quirks is None and ctypes.util.find_library("nvidia-ml"):
        quirks, cause = "no-driver", "Driver Not Loaded"
    environment = stand_in(tmp_path, quirks) if quirks else {}
    command = ["--", SYSTEM_PYTHON, "-c", "sum(range(5_000_000))"]
    plain = run(*command, env=environment, cwd=tmp_path)
    assert plain.returncode == 0 and "GPU" not in plain.stdout + plain.stderr
    asked = run("--gpu", *command, env=environment, cwd=tmp_path)
    assert asked.returncode == 0 and cause in " ".join(asked.stdout.split())
    assert not Profile(tmp_path / "scalene-profile.json").json["gpu"]
