"""The cheaper ways that each source gives way to. scripts/bench measures what they save."""

import contextlib
import os
import re
import time
from pathlib import Path

import pytest
from harness import (
    MEASURES,
    SYSTEM_PYTHON,
    TIMEOUT,
    Profile,
    attach,
    attached,
    each_python_and,
    launch,
    run,
    started,
    wait_until,
)
from tolerance import measured

pytestmark = MEASURES

SMALL_READS = "import os\nfd = os.open('/dev/zero', 0)\nwhile True: os.read(fd, 1)"
YIELDS = "import os\nos.fork()\nwhile True: os.sched_yield()"


def notes(profile):
    return " ".join(profile.trust["notes"])


def tracepoints_of(profiler):
    found = set()
    for info in Path(f"/proc/{profiler.pid}/fdinfo").iterdir():
        try:
            found.update(re.findall(r"tp_name:\s+(\w+)", info.read_text()))
        except OSError:
            continue
    return found


@pytest.mark.parametrize("start", [launch, attach])
def test_sampled_waits_are_right_and_a_long_one_is_seen(tmp_path, start, record_property):
    profile = start(tmp_path, SYSTEM_PYTHON, "storms.py", "switches")
    assert "waits were sampled" in notes(profile) and "wait_sec" in profile.trust["estimates"]
    truth = profile.truth
    for mark, apart in (("ask", truth["nap"]), ("answer", 0)):
        waited = truth[f"{mark}_wall"] - truth[f"{mark}_cpu"] - apart
        record_property(mark, profile.sum(mark, "wait_sec") / waited)
        with measured():
            assert profile.sum(mark, "wait_sec") == pytest.approx(waited, rel=0.05)
    record_property("nap", profile.sum("nap", "wait_sec") / truth["nap"])
    with measured():
        assert profile.sum("nap", "wait_sec") == pytest.approx(truth["nap"], rel=0.3)
    assert "The clock and the tracepoints cost" in run("view", profile.path).stdout


def test_exact_keeps_every_wait_timed(tmp_path):
    options = ["--exact", "--cpu-only"]
    profile = launch(tmp_path, SYSTEM_PYTHON, "storms.py", "switches", options=options)
    assert "wait_sec" not in profile.trust["estimates"]
    with measured():
        assert profile.sum("nap", "wait_sec") == pytest.approx(profile.truth["nap"], rel=0.02)


def test_large_blocks_stay_exact_when_system_calls_are_not_watched(tmp_path):
    profile = attach(tmp_path, SYSTEM_PYTHON, "storms.py", "calls")
    assert "large blocks were missed" not in notes(profile)
    for mark, allocated, held in (("kept", 60, 60), ("gone", 100, 0), ("grown", 40, 0)):
        assert profile.sum(mark, "n_malloc_mb") == pytest.approx(allocated, abs=0.5)
        assert profile.sum(mark, "held_mb") == pytest.approx(held, abs=0.5)


def test_the_clock_finds_the_line_that_faults(tmp_path, record_property):
    profile = attach(tmp_path, SYSTEM_PYTHON, "storms.py", "faults", options=["--overhead", "1"])
    assert "Page faults came too often" in notes(profile)
    record_property("touch", profile.sum("touch", "resident_mb") / profile.truth["rounds"])
    with measured():
        assert profile.sum("touch", "resident_mb") == pytest.approx(
            profile.truth["rounds"], rel=0.1
        )
        assert profile.sum("innocent", "resident_mb") < 0.05 * profile.truth["rounds"]


def test_a_neighbour_is_freed_of_the_hook_on_its_system_calls(tmp_path):
    with started(SYSTEM_PYTHON, "-c", "print(flush=True); input()") as target:
        target.stdout.readline()
        with attached("-p", target.pid, "-o", tmp_path / "p.json") as profiler:
            assert "sys_exit" in tracepoints_of(profiler)
            with started(SYSTEM_PYTHON, "-c", SMALL_READS):
                wait_until(lambda: "sys_exit" not in tracepoints_of(profiler))
            assert "sched_switch" in tracepoints_of(profiler)


def test_a_neighbours_storm_slows_the_clock_and_waits_stay_right(tmp_path):
    with started("taskset", "-c", max(os.sched_getaffinity(0)), SYSTEM_PYTHON, "-c", YIELDS):
        profile = launch(tmp_path, SYSTEM_PYTHON, "storms.py", "naps")
    assert "waits were sampled" in notes(profile)
    with measured():
        assert "first_period_sec" in profile.ours["environment"]
        assert profile.sum("short", "wait_sec") == pytest.approx(1, rel=0.12)
        assert profile.sum("long", "wait_sec") == pytest.approx(3, rel=0.05)


@each_python_and(
    "method, company",
    [("--require-bpf", "alone"), ("--no-bpf", "tracemalloc")],
    lambda python: python.version[1] in (8, 13) and not python.free_threaded,
)
def test_a_given_overhead_bounds_the_wrapper_of_small_objects(tmp_path, python, method, company):
    options = ["--overhead", "1", method]
    profile = launch(tmp_path, python, "small_churn.py", "30", company, options=options)
    truth = profile.truth
    assert truth["rested"] and truth["returned"] and truth.get("tracer_kept", True)
    assert "Small objects were made too often" in notes(profile)
    assert "n_malloc_mb" in profile.trust["lower_bounds"]
    assert profile.sum("large", "held_mb") == pytest.approx(30, abs=0.1)
    with measured():
        assert 0.5 < profile.sum("churn", "n_malloc_mb") / truth["churned"] < 1.02
        assert profile.sum("small", "held_mb") == pytest.approx(truth["small"], rel=0.05)


def test_by_default_small_objects_are_always_sampled(tmp_path):
    profile = launch(tmp_path, SYSTEM_PYTHON, "small_churn.py", "5")
    assert not profile.truth["rested"] and "n_malloc_mb" not in profile.trust["lower_bounds"]
    with measured():
        assert profile.sum("churn", "n_malloc_mb") == pytest.approx(
            profile.truth["churned"], rel=0.03
        )


def test_a_low_overhead_shortens_the_librarys_burst_and_volume_stays_right(tmp_path):
    errors = []
    for options in ([], ["--overhead", "0.2"]):
        profile = launch(tmp_path, SYSTEM_PYTHON, "storms.py", "blocks", options=options)
        made = profile.truth["made"]
        errors.append(profile.sum("made", "malloc_error_mb"))
        with measured():
            assert profile.sum("made", "n_malloc_mb") == pytest.approx(made, rel=0.03)
    with measured():
        assert errors[1] > 2.5 * errors[0]


def scheduler_counts(process):
    return [int(count) for count in Path(f"/proc/{process.pid}/schedstat").read_text().split()]


def cpu_seconds(process):
    return scheduler_counts(process)[0] / 1e9


def test_a_program_that_is_short_of_cpu_pays_no_more_than_the_ceiling(tmp_path, record_property):
    pinned = ["taskset", "-c", max(os.sched_getaffinity(0))]
    churn = "print(flush=True)\nwhile True: bytes(2000)"
    output = tmp_path / "p.json"
    with contextlib.ExitStack() as stack:
        target = stack.enter_context(started(*pinned, SYSTEM_PYTHON, "-c", churn))
        target.stdout.readline()
        for _ in range(7):
            stack.enter_context(started(*pinned, "sh", "-c", "while :; do :; done"))
        stack.enter_context(attached("--overhead", "10", "-o", output, "-p", target.pid))

        def so_far():
            assert run("ctl", "--save", "-p", target.pid).returncode == 0
            return Profile(output).ours["totals"]["overhead_sec"], cpu_seconds(target)

        time.sleep(3)  # the burst
        trapped_before, cpu_before = so_far()
        time.sleep(4)
        trapped, cpu = so_far()
    share = (trapped - trapped_before) / (cpu - cpu_before)
    record_property("share", share)
    with measured():
        assert share < 0.1


def turns_on_a_cpu(process):
    return scheduler_counts(process)[2]


def test_unused_asyncio_does_not_wake_us_and_a_late_task_is_seen(tmp_path):
    program, output = tmp_path / "late.py", tmp_path / "p.json"
    program.write_text(
        "import asyncio\n"
        "async def main():\n"
        "    await asyncio.sleep(1)  # @late\n"
        "print(flush=True); input()\n"
        "asyncio.run(main())\n"
    )
    with started(SYSTEM_PYTHON, program) as target:
        target.stdout.readline()
        with attached("-o", output, "-p", target.pid) as profiler:
            time.sleep(2.2)
            before = turns_on_a_cpu(profiler)
            time.sleep(1)
            turns = turns_on_a_cpu(profiler) - before
            target.communicate("\n", timeout=TIMEOUT)
            assert profiler.wait(TIMEOUT) == 0
    with measured():
        assert turns < 70  # tasks are read 140 times a second
        assert Profile(output, program).sum("late", "await_sec") == pytest.approx(1, rel=0.1)


def test_a_lasting_fork_is_probed_after_brief_ones(tmp_path):
    program = tmp_path / "forks.py"
    program.write_text(
        "import os, time\n"
        "block = bytearray(20 << 20)\n"
        "for life in [0.01] * 20 + [0.4]:\n"
        "    if not os.fork():\n"
        "        time.sleep(life)\n"
        "        if life > 0.1: bytes(block)  # @copy\n"
        "        os._exit(0)\n"
        "    os.wait()\n"
    )
    profile = launch(tmp_path, SYSTEM_PYTHON, program)
    with measured():
        assert profile.sum("copy", "copy_mb") == pytest.approx(20, rel=0.01)
