"""Containers, replaced files, embedded interpreters, other allocators, greenlets and musl."""

import os
import shutil
import subprocess
import sysconfig
import time
from pathlib import Path

import pytest
from containers import NAMESPACES, attach_to, innermost, inside, launch_command, make_root
from harness import BINARY, CPU, MEASURES, PROGRAMS, SYSTEM_PYTHON, Profile, started, wait_until
from tolerance import measured

pytestmark = MEASURES

ERRAND = PROGRAMS / "errand.py"
LIBRARIES = Path(sysconfig.get_config_var("LIBDIR"))
LIBPYTHON = LIBRARIES / sysconfig.get_config_var("INSTSONAME")
MUSL_PYTHON = Path.home() / ".cache/scalene-bpf/musl/bin/python3"
BLOCKS_MB = 20_000 * 1000 / 2**20

either_way = pytest.mark.parametrize("capture", [launch_command, attach_to])


def needs(path, remedy):
    if not Path(path).exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{path} is missing: {remedy}")
    return path


def marked(profile, path, mark, *fields):
    """Finds the lines by the text in the profile, which shows that the right file was read."""
    lines = profile.json["files"][str(path)]["lines"]
    found = [line for line in lines if line["line"].endswith(f"# @{mark}\n")]
    assert found, profile.json["files"][str(path)].get("source_warning")
    return sum(line[field] for line in found for field in fields)


def check_errand(profile, path=ERRAND, memory_error=0.02):
    truth = profile.truth
    with measured():
        assert marked(profile, path, "python", *CPU) == pytest.approx(truth["python"], rel=0.15)
        assert marked(profile, path, "python", "native_sec") < 0.1 * truth["python"]
        assert marked(profile, path, "sleep", "wait_sec") == pytest.approx(truth["sleep"], rel=0.1)
        assert marked(profile, path, "big", "held_mb") == pytest.approx(40, rel=memory_error)
        assert marked(profile, path, "blocks", "held_mb") == pytest.approx(
            BLOCKS_MB, rel=memory_error
        )


def notes(profile):
    return " ".join(profile.trust["notes"])


@either_way
@pytest.mark.parametrize(("how", "overlay"), [("pivot_root", True), ("chroot", False)])
def test_a_container_with_sources_of_its_own(tmp_path, capture, how, overlay):
    root = make_root(tmp_path, "errand.py")
    profile = capture(tmp_path, [*inside(root, how, overlay), SYSTEM_PYTHON, "/app/errand.py"])
    check_errand(profile, "/app/errand.py")
    assert [process["pid"] > 1 for process in profile.ours["processes"]] == [True]


def test_a_program_that_changes_its_own_root(tmp_path):
    root = make_root(tmp_path, "errand.py")
    script = "import atexit, contextlib, json, os, sys, threading, time; time.sleep(0.05); "
    script += f"os.chroot('{root}'); sys.path[:] = ['/app']; import errand"
    check_errand(launch_command(tmp_path, [SYSTEM_PYTHON, "-c", script]), "/app/errand.py")


def test_the_profiler_as_the_first_process_of_a_pid_namespace(tmp_path):
    profile = launch_command(tmp_path, [SYSTEM_PYTHON, ERRAND], profiler=[*NAMESPACES, BINARY])
    check_errand(profile)
    assert [process["pid"] < 50 for process in profile.ours["processes"]] == [True]


def test_the_profiler_beside_its_target_in_a_pid_namespace(tmp_path):
    """The target is number 1 there, and so is a process in each other namespace."""
    output = tmp_path / "profile.json"
    idle = [*NAMESPACES, SYSTEM_PYTHON, "-c", "input('\\n')"]
    busy = [*NAMESPACES, SYSTEM_PYTHON, ERRAND, "--wait", "--linger"]
    with started(*idle) as namesake, started(*busy) as target:
        namesake.stdout.readline()
        target.stdout.readline()
        enter = ["nsenter", "--pid", "--mount", "--target", innermost(target.pid)]
        with started(*enter, BINARY, "-o", output, "--duration", "1.5", "-p", 1) as profiler:
            assert "profiling process 1" in profiler.stderr.readline()
            # The end of process 1 would kill the profiler too, so it waits after its work.
            target.stdin.write("\n")
            target.stdin.flush()
            assert profiler.wait() == 0
        printed, _ = target.communicate("\n")
    profile = Profile(output, None, printed)
    check_errand(profile)
    assert [process["pid"] for process in profile.ours["processes"]] == [1]


def test_the_proc_of_another_namespace_is_refused(tmp_path):
    command = ["unshare", "--pid", "--fork", BINARY, "--", SYSTEM_PYTHON, "-c", "print(1)"]
    with started(*command, cwd=tmp_path) as profiler:
        printed, errors = profiler.communicate()
    assert (profiler.returncode, printed) == (125, "")
    assert "mount -t proc" in errors


def build_host(directory, *flags):
    subprocess.run(["cc", "-o", directory / "server", PROGRAMS / "host.c", *flags], check=True)
    return directory / "server"


def replace(path):
    """As a package upgrade does, but with another program, whose offsets would do harm."""
    os.rename(shutil.copy("/bin/ls", f"{path}.new"), path)


@pytest.mark.parametrize("change", [os.unlink, replace])
@pytest.mark.parametrize("which", ["python", "libpython and libc"])
def test_files_that_changed_on_disk(tmp_path, which, change):
    if which == "python":
        files = [shutil.copy(SYSTEM_PYTHON, tmp_path)]
        program = files[0]
    else:
        files = [shutil.copy(path, tmp_path) for path in (LIBPYTHON, LIBRARIES / "libc.so.6")]
        program = build_host(tmp_path, LIBPYTHON, f"-Wl,--disable-new-dtags,-rpath,{tmp_path}")

    def meanwhile(pid):
        for path in files:
            change(path)
            assert f"{path} (deleted)" in Path(f"/proc/{pid}/maps").read_text()

    check_errand(attach_to(tmp_path, [program, ERRAND], meanwhile))


def test_a_deleted_libpython_without_the_rights_to_open_it(tmp_path):
    library = shutil.copy(LIBPYTHON, tmp_path)
    program = build_host(tmp_path, library, f"-Wl,-rpath,{tmp_path}")
    with started(program, "-c", "input('\\n')") as target:
        target.stdout.readline()
        os.unlink(library)
        lesser = ["setpriv", "--bounding-set=-sys_admin,-checkpoint_restore", BINARY]
        with started(*lesser, "-p", target.pid, cwd=tmp_path) as profiler:
            assert f"no permission to open {library}" in profiler.stderr.read()
            assert profiler.wait() == 1


@either_way
@pytest.mark.parametrize("flag", [LIBPYTHON, f'-DLIBRARY="{LIBPYTHON}"'], ids=["linked", "dlopen"])
def test_python_embedded_in_another_program(tmp_path, capture, flag):
    # A launch finds a library that comes late by polling, so the work must not start at once.
    script = f"import sys, time; sys.path[0] = '{PROGRAMS}'; time.sleep(0.2); import errand"
    check_errand(capture(tmp_path, [build_host(tmp_path, flag), "-c", script]))


@either_way
def test_an_embedded_interpreter_in_a_library_of_another_name(tmp_path, capture):
    plugin = shutil.copy(LIBPYTHON, tmp_path / "plugin.so")
    script = f"import sys, time; sys.path[0] = '{PROGRAMS}'; time.sleep(0.2); import errand"
    check_errand(capture(tmp_path, [build_host(tmp_path, f'-DLIBRARY="{plugin}"'), "-c", script]))


@either_way
@pytest.mark.parametrize("library", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_a_preloaded_allocator(tmp_path, capture, library):
    preload = needs(LIBRARIES / library, "install libjemalloc2 and libtcmalloc-minimal4")
    profile = capture(tmp_path, ["env", f"LD_PRELOAD={preload}", SYSTEM_PYTHON, ERRAND])
    by_pages = capture is attach_to
    check_errand(profile, memory_error=0.25 if by_pages else 0.02)
    assert ("replaces the C library's malloc" in notes(profile)) == by_pages
    assert ("held_mb" in profile.trust["estimates"]) == by_pages


@either_way
def test_greenlets(tmp_path, capture):
    program = PROGRAMS / "greenlets.py"
    profile = capture(tmp_path, [SYSTEM_PYTHON, program])
    for name in ("light", "heavy"):
        with measured():
            assert marked(profile, program, name, *CPU) == pytest.approx(
                profile.truth[name], rel=0.2
            )
    with measured():
        assert marked(profile, program, "blocking", "wait_sec") == pytest.approx(
            profile.truth["blocking"], rel=0.1
        )
        assert marked(profile, program, "parked", "wait_sec") < 0.1
        assert profile.trust["lost"]["stacks_unreadable"] < 5
    assert "greenlets" in notes(profile)


@either_way
def test_musl(tmp_path, capture):
    python = needs(MUSL_PYTHON, "run scripts/build-musl-python")
    profile = capture(tmp_path, [python, ERRAND, "--thread"])
    check_errand(profile, memory_error=0.15)  # its malloc maps room for several blocks at a time
    with measured():
        assert marked(profile, ERRAND, "big", "n_python_fraction") > 0.9
    assert "not glibc" in notes(profile)


def test_descriptors_level_off_while_new_programs_keep_starting(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(
        "import os, shutil, subprocess, sys\n"
        "while True:\n"
        "    print(flush=True); input(); running = []\n"
        "    for n in range(50):\n"
        "        running.append(subprocess.Popen([shutil.copy('/bin/sleep', f'./{n}'), '0.1']))\n"
        "        os.unlink(str(n))\n"
        "    for name in ('./a', './b', './c'):\n"
        "        code = 'import time; time.sleep(0.05)'\n"
        "        subprocess.run([shutil.copy(sys.executable, name), '-IS', '-c', code])\n"
        "        os.unlink(name)\n"
        "    for child in running: child.wait()\n"
    )

    def start_programs():
        print(file=profiler.stdin, flush=True)
        assert profiler.stdout.readline() == "\n"

    def descriptors():
        return len(os.listdir(f"/proc/{profiler.pid}/fd"))

    with started(BINARY, "--cpu-only", "--", SYSTEM_PYTHON, program, cwd=tmp_path) as profiler:
        profiler.stdout.readline()
        start_programs()
        time.sleep(0.5)  # for it to let go of the programs that have ended
        level = descriptors()
        for _ in range(3):
            start_programs()
        wait_until(lambda: descriptors() <= level + 15)
        assert profiler.poll() is None
