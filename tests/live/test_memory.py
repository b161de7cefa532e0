"""Bytes per line, against the sizes that each program asks for."""

import pytest
from harness import CPU, MEASURES, SYSTEM_PYTHON, attach, each_python, each_python_and, launch
from tolerance import measured

pytestmark = MEASURES

with_gil = each_python(lambda python: not python.free_threaded)


def check(profile, mark, field, megabytes, tolerance, record):
    found = profile.sum(mark, field)
    record(f"{mark} {field}", f"{found / megabytes:.3f} of the truth")
    with measured():
        assert found == pytest.approx(megabytes, rel=tolerance), (mark, field)


def check_big_blocks(profile, record):
    blocks = {str(size): size for size in (1, 3, 20, 100, 512)}
    native = dict(calloc=30, aligned=40, posix_memalign=50)
    for mark, size in {**blocks, **native, "anonymous": 60}.items():
        for field in ("n_malloc_mb", "n_peak_mb", "held_mb"):
            check(profile, mark, field, size, 0.05, record)
    with measured():
        assert all(profile.sum(mark, "n_python_fraction") > 0.95 for mark in blocks)
        assert all(profile.sum(mark, "n_python_fraction") < 0.05 for mark in native)

    check(profile, "realloc", "n_malloc_mb", 180, 0.05, record)
    check(profile, "realloc", "held_mb", 200, 0.05, record)
    check(profile, "100", "resident_mb", 100, 0.05, record)
    with measured():
        assert profile.sum("512", "resident_mb") < 2
        assert profile.sum("file", "n_malloc_mb") + profile.sum("reservation", "n_malloc_mb") < 1.1


@with_gil
def test_big_blocks(tmp_path, python, record_property):
    profile = launch(tmp_path, python, "big_blocks.py")
    check_big_blocks(profile, record_property)
    check(profile, "five_times", "n_peak_mb", 10, 0.05, record_property)
    check(profile, "five_times", "n_malloc_mb", 50, 0.05, record_property)
    with measured():
        assert profile.sum("five_times", "held_mb") + profile.sum("malloc", "held_mb") < 0.1
        assert 0 < profile.sum("512", "n_avg_mb") < profile.sum("512", "n_peak_mb")
    assert profile.trust["coverage"] == {"allocations": 1, "copies": 1}
    assert not profile.trust["lower_bounds"]
    peak = profile.json["max_footprint_mb"]
    with measured():
        assert peak == pytest.approx(1016, rel=0.02)
    assert max(mb for _, mb in profile.json["samples"]) == peak


def test_big_blocks_are_seen_with_no_probes_at_all(tmp_path, record_property):
    # A fixed threshold keeps glibc from serving later blocks out of its heap.
    environment = {"MALLOC_MMAP_THRESHOLD_": "131072"}
    options = ["--overhead", "0"]
    profile = launch(tmp_path, SYSTEM_PYTHON, "big_blocks.py", options=options, env=environment)
    check_big_blocks(profile, record_property)
    assert profile.trust["coverage"] == {"allocations": 0, "copies": 0}
    assert {"n_malloc_mb", "copy_mb"} <= set(profile.trust["lower_bounds"])
    assert profile.ours["totals"]["overhead_sec"] == 0


@each_python_and(
    "start, where",
    [(start, where) for where in ("--main", "--thread") for start in (launch, attach)],
    lambda python: not python.free_threaded,
)
def test_small_objects_and_reused_heap(tmp_path, python, start, where, record_property):
    profile = start(tmp_path, python, "small_blocks.py", where)
    for field in ("n_malloc_mb", "n_peak_mb", "held_mb"):
        check(profile, "objects", field, profile.truth["objects"], 0.1, record_property)
        check(profile, "reused", field, 100, 0.1, record_property)
    with measured():
        assert profile.sum("first", "held_mb") < 1.2  # it may have opened an arena


@pytest.mark.parametrize("where", ["--main", "--thread"])
def test_heap_growth_stands_in_for_probes_as_an_estimate(tmp_path, where, record_property):
    profile = launch(tmp_path, SYSTEM_PYTHON, "touched.py", where, options=["--overhead", "0"])
    check(profile, "mid", "n_malloc_mb", 100, 0.1, record_property)
    check(profile, "mid", "estimated_malloc_mb", 100, 0.1, record_property)
    with measured():
        assert profile.sum("mid", "n_python_fraction") > 0.95


@each_python(lambda python: python.free_threaded)
@pytest.mark.parametrize("start", [launch, attach])
@pytest.mark.parametrize("where", ["--main", "--thread"])
def test_touched_memory_when_free_threaded(tmp_path, python, start, where, record_property):
    profile = start(tmp_path, python, "touched.py", where)
    for mark, size in profile.truth.items():
        check(profile, mark, "held_mb", size, 0.1, record_property)
    assert ("n_peak_mb" in profile.trust["estimates"]) == (start is attach)


@each_python()
def test_copies(tmp_path, python, record_property):
    profile = launch(tmp_path, python, "copies.py")
    check(profile, "memcpy", "copy_mb", 1200, 0.05, record_property)
    check(profile, "memmove", "copy_mb", 100, 0.05, record_property)
    with measured():
        assert profile.sum("memcpy", "copy_sec") == pytest.approx(profile.truth["memcpy"], rel=0.15)
    assert profile.sum("tiny", "copy_mb") == 0
    assert 64 < profile.trust["copy_threshold_bytes"] <= 65536


@pytest.mark.parametrize(
    "hidden",
    ["-AVX512F,-AVX512VL", "-ERMS", "-AVX512VL,-AVX_Fast_Unaligned_Load", "-AVX512VL,-ERMS"],
)
def test_copies_with_other_variants_of_memcpy(tmp_path, hidden, record_property):
    environment = {"GLIBC_TUNABLES": f"glibc.cpu.hwcaps={hidden}"}
    profile = launch(tmp_path, SYSTEM_PYTHON, "copies.py", env=environment)
    check(profile, "memcpy", "copy_mb", 1200, 0.05, record_property)
    check(profile, "memmove", "copy_mb", 100, 0.05, record_property)


def test_the_governor_detaches_and_says_so(tmp_path):
    profile = launch(tmp_path, SYSTEM_PYTHON, "churn.py", options=["--no-preload"])
    with measured():
        assert 0 < profile.trust["coverage"]["allocations"] < 0.5
    assert "n_malloc_mb" in profile.trust["lower_bounds"]
    with measured():
        assert profile.sum("churn", "overhead_sec") > 0.05
        assert profile.sum("churn", *CPU) == pytest.approx(profile.truth["churn"], rel=0.1)
        assert profile.sum("large", "held_mb") == pytest.approx(64, rel=0.05)


def test_exact_never_detaches(tmp_path):
    profile = launch(tmp_path, SYSTEM_PYTHON, "churn.py", options=["--exact"])
    assert profile.trust["coverage"]["allocations"] == 1
    asked = profile.truth["rounds"] * 1033 / 2**20
    with measured():
        assert profile.trust["lost"]["memory_events"] == 0  # the ring holds about 0.1 s of them
        assert profile.sum("churn", "n_malloc_mb") == pytest.approx(asked, rel=0.01)
        assert profile.sum("churn", "n_peak_mb") < 1.1
    # Traps take nearly all of the time here, and must not pass for the program's own.
    with measured():
        assert profile.sum("churn", "overhead_sec") > 0.7 * profile.sum("churn", *CPU)


@pytest.mark.parametrize("options", [[], ["--no-preload"]], ids=["library", "probes"])
def test_memory_after_the_first_thread_has_exited(tmp_path, options):
    program = tmp_path / "headless.py"
    program.write_text(
        "import ctypes, os, threading, time\ndef work():\n    time.sleep(0.5)\n"
        "    kept = bytes(40 << 20)  # @kept\n    os._exit(0)\n"
        "threading.Thread(target=work).start()\nctypes.CDLL(None).pthread_exit(0)\n"
    )
    profile = launch(tmp_path, SYSTEM_PYTHON, program, options=options)
    with measured():
        assert profile.sum("kept", "held_mb") == pytest.approx(40, rel=0.05)
    assert ("n_malloc_mb" in profile.trust["lower_bounds"]) == bool(options)


@each_python(lambda python: python.version[1] in (8, 11, 14))
@pytest.mark.parametrize("way", [[], ["--overhead", "0"]], ids=["library", "kernel"])
def test_mappings_in_rapid_turns_keep_their_lines(tmp_path, python, way):
    """Far more of them than have their stacks read, some through deep and identical callees."""
    program = tmp_path / "turns.py"
    program.write_text(
        "import mmap\ndef deep(n, size): return deep(n - 1, size) if n else mmap.mmap(-1, size)\n"
        "for turn in range(20_000):\n"
        "    for _ in range(3): mmap.mmap(-1, 1 << 18)  # @often\n"
        "    mmap.mmap(-1, 1 << 17)  # @seldom\n"
        "    deep(10, 2 << 20)  # @deep\n"
        "    deep(10, 4 << 20)  # @deeper\n"
    )
    options = [*way, "--profile-exclude", "turns.py:deep"]
    profile = launch(tmp_path, python, program, options=options)
    assert any("mapped too often" in note for note in profile.trust["notes"]) == bool(way)
    for mark, megabytes in dict(often=15_000, seldom=2_500, deep=40_000, deeper=80_000).items():
        with measured():
            assert profile.sum(mark, "n_malloc_mb") == pytest.approx(megabytes, rel=0.01)


@each_python(lambda python: python.version[:2] == (3, 14) and not python.free_threaded)
def test_an_attach_says_that_it_cannot_see_into_a_pool(tmp_path, python):
    program = tmp_path / "pooled.py"
    program.write_text("input('ready\\n')\nblock = bytearray(100 << 20)\n")
    interpreter = tmp_path / "python"
    interpreter.write_text(f'#!/bin/sh\nPYTHONMALLOC=mimalloc exec {python.path} "$@"\n')
    interpreter.chmod(0o755)
    assert "has a pool" in " ".join(attach(tmp_path, interpreter, program).trust["notes"])
    assert "has a pool" not in " ".join(attach(tmp_path, python, program).trust["notes"])
