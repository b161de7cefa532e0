"""Interpreters that are built or run in unusual ways, and what runs beside their threads."""

import glob
import subprocess
import sysconfig
from pathlib import Path

import pytest
from harness import (
    CPU,
    MEASURES,
    PROGRAMS,
    SYSTEM_PYTHON,
    Profile,
    each_python,
    launch,
    run,
    started,
)
from tolerance import measured

pytestmark = MEASURES


def check_column(profile, mark, column, record, share=0.9):
    seconds = profile.sum(mark, *CPU)
    found = profile.sum(mark, column) / seconds
    record(mark, f"{seconds / profile.truth[mark]:.3f} of the truth, {found:.1%} in {column}")
    with measured():
        assert seconds == pytest.approx(profile.truth[mark], rel=0.15), mark
        assert found >= share, mark


def has_note(profile, words):
    return any(words in note for note in profile.trust["notes"])


def shared_library(tmp_path, source, *flags):
    library = tmp_path / "library.so"
    subprocess.run(["cc", "-O1", "-shared", "-fPIC", "-o", library, source, *flags], check=True)
    return library


def has_jit(python):
    query = "import sysconfig; print(sysconfig.get_config_var('PY_CORE_CFLAGS'))"
    if python.version < (3, 13) or python.free_threaded:
        return False
    return "-D_Py_JIT" in subprocess.check_output([python.path, "-c", query], text=True)


@each_python(has_jit)
@pytest.mark.parametrize("setting", ["1", "yes", "default", "0"])
def test_the_jits_code_is_python_and_other_generated_code_is_not(
    tmp_path, python, setting, record_property
):
    environment = {"PYTHON_JIT": setting}
    if setting == "default":  # as in a build where it is, nothing that we can see asks for it
        source = tmp_path / "on.c"
        source.write_text(
            "#include <stdlib.h>\n"
            '__attribute__((constructor)) void on(void) { setenv("PYTHON_JIT", "1", 1); }\n'
        )
        environment = {"LD_PRELOAD": str(shared_library(tmp_path, source))}
    profile = launch(tmp_path, python, "pure_loop.py", "--generated", env=environment)
    assert has_note(profile, "JIT is on") == (setting != "0")
    check_column(profile, "pure", "python_sec", record_property, share=0.95)
    if python.version >= (3, 14):  # 3.13 does not say which code is the JIT's
        assert profile.truth["jit"] == (setting != "0")
        check_column(profile, "generated", "native_sec", record_property)


@each_python(lambda python: python.version >= (3, 12))
def test_perf_trampolines_are_python(tmp_path, python, record_property):
    profile = launch(
        tmp_path, python, "pure_loop.py", "--generated", env={"PYTHONPERFSUPPORT": "1"}
    )
    for process in profile.ours["processes"]:
        Path(f"/tmp/perf-{process['pid']}.map").unlink()
    assert not has_note(profile, "JIT")
    check_column(profile, "pure", "python_sec", record_property)
    leaves = [leaf for line in profile.lines("pure") for leaf in line.get("native_leaves", [])]
    assert not [leaf for leaf in leaves if leaf["module"].startswith("[anon")]
    check_column(profile, "generated", "native_sec", record_property)


def test_an_interpreter_that_bolt_has_given_a_second_code_segment(tmp_path, record_property):
    bolts = glob.glob("/usr/bin/llvm-bolt-[0-9]*")
    if not bolts:
        pytest.skip("needs Debian's bolt-19")
    parts = Path(sysconfig.get_config_var("LIBPL"))
    archive = parts / sysconfig.get_config_var("LIBRARY")
    plain, python = tmp_path / "plain", tmp_path / "python"
    link = ["cc", "-no-pie", "-fno-lto", "-Wl,--emit-relocs,-E", "-o", plain, parts / "python.o"]
    subprocess.run([*link, archive, "-lexpat", "-lz", "-lm"], check=True)
    # As in CPython's own build, the loop stays where it was.
    skip = "--skip-funcs=_PyEval_EvalFrameDefault.*"
    subprocess.run([max(bolts), plain, "-o", python, skip], check=True, capture_output=True)
    assert subprocess.check_output(["readelf", "-lW", python], text=True).count(" R E ") == 2

    profile = launch(tmp_path, python, "pure_loop.py")
    check_column(profile, "pure", "python_sec", record_property)
    profile = launch(tmp_path, python, "mixed_copies.py")
    with measured():
        assert profile.sum("large", "python_malloc_mb") == pytest.approx(400, rel=0.05)


@each_python(lambda python: python.version >= (3, 12))
@pytest.mark.parametrize("events", ["--lines", "--opcodes"])
def test_a_traced_call_is_native(tmp_path, python, events, record_property):
    profile = launch(tmp_path, python, "traced_calls.py", events)
    for mark in ("one_line", "first_of_line"):
        check_column(profile, mark, "native_sec", record_property)


@each_python()
@pytest.mark.parametrize("where", ["--main", "--thread"])
def test_a_subinterpreter_has_its_own_lines(tmp_path, python, where, record_property):
    if where == "--thread" and python.version < (3, 10):
        pytest.skip("before 3.10 nothing says which thread runs a state that another one made")
    profile = launch(tmp_path, python, "subinterpreter.py", where)
    check_column(profile, "hot", "python_sec", record_property)
    with measured():
        assert profile.sum("sleep", "wait_sec") == pytest.approx(profile.truth["sleep"], rel=0.1)
        if not python.free_threaded:
            # Until 3.12 the library cannot tell that this thread runs what another one made.
            taker = "entry" if where == "--thread" and python.version < (3, 12) else "big"
            assert profile.sum(taker, "n_peak_mb") == pytest.approx(profile.truth["big"], rel=0.05)
        if where == "--thread":
            assert profile.sum("join", "wait_sec") > profile.truth["hot"] + profile.truth["sleep"]


@pytest.mark.parametrize("loader", ["CDLL", "PyDLL"])  # the second keeps the GIL
def test_an_openmp_worker_that_shares_its_callers_core(tmp_path, loader, record_property):
    library = shared_library(tmp_path, PROGRAMS / "openmp.c", "-fopenmp", "-lm")
    profile = launch(tmp_path, SYSTEM_PYTHON, "openmp.py", library, loader)
    check_column(profile, "both", "native_sec", record_property)


def attach_to_idle_loop(tmp_path, package, *options):
    pytest.importorskip(package)
    program, output = PROGRAMS / "idle_loop.py", tmp_path / "profile.json"
    with started(SYSTEM_PYTHON, program, package) as target:
        assert target.stdout.readline() == "ready\n", target.stderr.read()
        result = run(*options, "--duration", "1.5", "-o", output, "-p", target.pid)
    assert result.returncode == 0, result.stderr
    return Profile(output, program)


@pytest.mark.parametrize("options", [(), ("--no-bpf",)], ids=["bpf", "sampler"])
def test_an_idle_uvloop_has_its_awaits(tmp_path, options):
    profile = attach_to_idle_loop(tmp_path, "uvloop", *options)
    elapsed = profile.json["elapsed_time_sec"]
    with measured():
        assert profile.sum("parked", "await_sec") == pytest.approx(3 * elapsed, rel=0.15)


def test_trios_tasks_are_said_to_be_unseen(tmp_path):
    assert has_note(attach_to_idle_loop(tmp_path, "trio"), "imported trio")


@pytest.mark.parametrize("root", ["/", "~/.cache/scalene-bpf/debian-13"], ids=["own", "2.41"])
@pytest.mark.parametrize("hidden", ["", "-AVX512F,-AVX512VL"])
def test_copies_where_glibc_first_sets_huge_ones_apart(tmp_path, root, hidden):
    """As it does on AMD from 2.40."""
    libraries = Path(root).expanduser() / "usr/lib/x86_64-linux-gnu"
    loader = libraries / "ld-linux-x86-64.so.2"
    if not loader.exists():
        pytest.skip(f"needs {loader}")
    tunables = f"glibc.cpu.x86_rep_movsb_threshold=0x1000000:glibc.cpu.hwcaps={hidden}"
    program, output = PROGRAMS / "mixed_copies.py", tmp_path / "profile.json"
    command = [loader, "--library-path", libraries, SYSTEM_PYTHON, program]
    result = run("-o", output, "--", *command, env={"GLIBC_TUNABLES": tunables})
    assert result.returncode == 0, result.stderr
    with measured():
        assert Profile(output, program).sum("large", "copy_mb") == pytest.approx(400, rel=0.05)
