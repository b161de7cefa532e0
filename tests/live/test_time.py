"""Seconds per line, against each program's own clocks."""

import pytest
from harness import CPU, MEASURES, SYSTEM_PYTHON, attach, each_python, each_python_and, launch
from tolerance import measured

pytestmark = MEASURES

COLUMNS = {
    "python": "python_sec",
    "native": "native_sec",
    "short_calls": "native_sec",
    "syscalls": "kernel_sec",
    "sleep": "wait_sec",
}


def check_line(profile, mark, column, record):
    fields = (*CPU, "wait_sec") if column == "wait_sec" else CPU
    seconds = profile.sum(mark, *fields)
    share = profile.sum(mark, column) / seconds
    record(mark, f"{seconds / profile.truth[mark]:.3f} of the truth, {share:.1%} in {column}")
    with measured():
        assert seconds == pytest.approx(profile.truth[mark], rel=0.1), mark
        assert share >= 0.9, mark


@each_python_and("where", [["--main"], ["--thread"]], every_build=True)
def test_each_kind_of_time_is_in_its_column(tmp_path, python, where, record_property):
    profile = launch(tmp_path, python, "time_kinds.py", where)
    for mark, column in COLUMNS.items():
        check_line(profile, mark, column, record_property)
    assert profile.function("add_up")["python_sec"] >= profile.sum("python", "python_sec") - 1e-5
    assert str(python).rstrip("t") in profile.ours["environment"]["python"]


def test_the_preloaded_librarys_part_of_the_time_is_given(tmp_path):
    profile = launch(tmp_path, SYSTEM_PYTHON, "time_kinds.py")
    with measured():
        assert 0 < profile.sum("python", "preload_sec") < 0.2 * profile.sum("python", "python_sec")


@each_python(lambda python: python.has_numpy)
def test_matrix_product_is_native(tmp_path, python, record_property):
    check_line(launch(tmp_path, python, "matrix.py"), "matmul", "native_sec", record_property)


@each_python()
@pytest.mark.parametrize("start", [launch, attach])
def test_sleeping_threads_wait_and_take_no_share(tmp_path, python, start):
    profile = start(tmp_path, python, "sleepers.py")
    with measured():
        assert profile.sum("busy", *CPU) == pytest.approx(profile.truth["busy"], rel=0.1)
    # While another process has the busy thread's CPU, all five threads share the idle time.
    idle_percent = 100 * (1 - profile.truth["busy"] / profile.truth["wall"])
    for mark, threads in (("sleeper", 3), ("blocked", 1)):
        with measured():
            assert profile.sum(mark, *CPU) < 0.005
            assert profile.sum(mark, "n_sys_percent") < 5 + idle_percent * threads / 5
        waited = profile.sum(mark, "wait_sec") / threads
        with measured():
            assert profile.truth["wall"] <= waited <= profile.json["elapsed_time_sec"] + 0.01


def test_a_long_wait_after_rapid_switching_keeps_its_line(tmp_path):
    profile = launch(tmp_path, SYSTEM_PYTHON, "handoff.py", options=["--cpu-only"])
    with measured():
        assert profile.sum("slow", "wait_sec") == pytest.approx(profile.truth["slow"], rel=0.05)
    # If the CPUs' clocks ticked in step, one thread would lose most of its samples.
    with measured():
        assert profile.sum("fast", *CPU) == pytest.approx(profile.truth["fast_cpu"], rel=0.25)
        assert 0.1 < profile.sum("fast", "wait_sec") / profile.truth["fast"] < 1


def test_lines_and_outside_add_up_to_the_whole(tmp_path):
    profile = launch(tmp_path, SYSTEM_PYTHON, "time_kinds.py", "--thread")
    lines = [line for file in profile.json["files"].values() for line in file["lines"]]
    totals, outside = profile.ours["totals"], profile.ours["outside"]
    for field in (*CPU, "wait_sec", "idle_sec", "n_malloc_mb", "held_mb"):
        unattributed = profile.ours.get("unattributed", {}).get(field, 0)
        whole = pytest.approx(totals[field] - unattributed, abs=0.002)
        assert sum(line[field] for line in lines) + outside[field] == whole
        assert sum(stack.get(field, 0) for stack in profile.ours["stacks"]) == whole
        assert sum(thread[field] for thread in profile.ours["threads"]) == whole
    # The main thread waits in join() throughout, so the sleep gets half of the idle time.
    with measured():
        assert totals["idle_sec"] >= 0.95 * profile.truth["sleep"]
        assert profile.sum("sleep", "idle_sec") == pytest.approx(
            profile.truth["sleep"] / 2, rel=0.1
        )


@pytest.mark.parametrize("options", [[], ["--cpu-sampling-rate", "0.001"]], ids=["slows", "given"])
def test_the_clock_slows_unless_its_rate_is_given(tmp_path, options):
    profile = launch(tmp_path, SYSTEM_PYTHON, "late_work.py", options=options)
    environment = profile.ours["environment"]
    assert ("first_period_sec" in environment) == (not options)
    assert (environment["sampling_period_sec"] > 0.0011) == (not options)
    cpu = sum(profile.ours["totals"][field] for field in CPU)
    with measured():
        sampled_sec = profile.trust["samples"] * environment["sampling_period_sec"]
        assert sampled_sec == pytest.approx(cpu, rel=0.02)
        for mark in ("early", "late"):
            assert profile.sum(mark, *CPU) == pytest.approx(profile.truth[mark], rel=0.05)


def test_sampling_rate_and_cpu_only(tmp_path):
    options = ["--cpu-only", "--cpu-sampling-rate", "0.005"]
    profile = launch(tmp_path, SYSTEM_PYTHON, "time_kinds.py", options=options)
    cpu = sum(profile.ours["totals"][field] for field in CPU)
    with measured():
        assert profile.trust["samples"] == pytest.approx(cpu / 0.005, rel=0.05)
        assert profile.sum("native", *CPU) == pytest.approx(profile.truth["native"], rel=0.1)
    assert not profile.json["memory"]
    assert profile.ours["totals"]["n_malloc_mb"] == profile.ours["totals"]["copy_mb"] == 0


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_child_processes_are_profiled(tmp_path, method):
    profile = launch(tmp_path, SYSTEM_PYTHON, "family.py", method)
    with measured():
        assert profile.sum("work", *CPU) == pytest.approx(profile.truth["work"], rel=0.1)
    # One worker after the other: twice the volume, but never both at once.
    with measured():
        assert profile.sum("kept", "n_malloc_mb") == pytest.approx(80, rel=0.05)
        assert profile.sum("kept", "n_peak_mb") == pytest.approx(40, rel=0.05)


def test_a_thousand_threads_blocked_at_attach(tmp_path):
    program = tmp_path / "crowd.py"
    program.write_text(
        "import threading, time\ndef rest(): time.sleep(1000)  # @rest\n"
        "for _ in range(1000): threading.Thread(target=rest, daemon=True).start()\n"
        "time.sleep(0.2)\ninput('ready\\n')\ntime.sleep(1)\n"
    )
    profile = attach(tmp_path, SYSTEM_PYTHON, program)
    elapsed = profile.json["elapsed_time_sec"]
    with measured():
        assert profile.sum("rest", "wait_sec") == pytest.approx(1000 * elapsed, rel=0.1)
