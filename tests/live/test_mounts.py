"""Sources and libraries on a mount that is remote, slow or hung."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from fuse_mount import Mount
from harness import (
    BINARY,
    MEASURES,
    PROGRAMS,
    SYSTEM_PYTHON,
    Profile,
    attached,
    launch,
    run,
    started,
    wait_until,
)
from test_guard import DORMANT, Dormant
from tolerance import measured

pytestmark = MEASURES

NAP = "import time\ndef nap(): time.sleep(0.01)\n"
SPIN = "void spin_here(void) { for (volatile int i = 0; i < 1000000; i++); }\n"
MODULES = [f"remote{number}" for number in range(40)]
MAIN = f"""import ctypes, sys
sys.path.insert(0, sys.argv[1])
modules = [__import__(name) for name in {MODULES}]
import nearby
spin = ctypes.CDLL(sys.argv[1] + "/libspin.so").spin_here
spin()
print(flush=True)
while True:
    for module in modules:
        module.nap()
        spin()  # @spin
    nearby.nap()
"""


@pytest.fixture
def mount(tmp_path):
    served = tmp_path / "served"
    served.mkdir()
    for name in MODULES:
        (served / f"{name}.py").write_text(NAP)
    build = ["cc", "-shared", "-xc", "-", "-o", served / "libspin.so"]
    subprocess.run(build, input=SPIN, text=True, check=True)
    (tmp_path / "main.py").write_text(MAIN)
    (tmp_path / "nearby.py").write_text(NAP)
    (tmp_path / "link").symlink_to("mount")
    with Mount(served, tmp_path / "mount") as mounted:
        yield mounted


def text_of(file):
    return "".join(line["line"] for line in file["lines"])


def leaves(profile):
    (line,) = profile.lines("spin")
    return {leaf["function"] for leaf in line["native_leaves"]}


@pytest.mark.parametrize(("way", "options"), [("mount", []), ("link", []), ("mount", ["--no-bpf"])])
def test_a_hung_mount_stops_neither_the_capture_nor_ctrl_c(tmp_path, mount, way, options):
    program, output = tmp_path / "main.py", tmp_path / "p.json"
    with started(SYSTEM_PYTHON, program, tmp_path / way) as target:
        target.stdout.readline()
        mount.hangs = True
        try:
            with attached("-p", target.pid, "-o", output, *options) as profiler:
                time.sleep(2.5)
                profiler.send_signal(signal.SIGINT)
                profiler.communicate(timeout=20)  # which also shows that its pipes are closed
            assert 1 <= len(mount.held) < 8
        finally:
            mount.close()
    profile = Profile(output, program)
    files = profile.json["files"]
    assert text_of(files[str(tmp_path / "nearby.py")]) == NAP
    remote = [files[str(tmp_path / way / f"{name}.py")] for name in MODULES]
    assert all("mount did not answer" in file["source_warning"] for file in remote)
    assert any(f"mount that holds {tmp_path}" in note for note in profile.trust["notes"])
    if not options:
        assert "libspin.so" in leaves(profile)
        with measured():
            assert sum(file["lines"][1]["wait_sec"] for file in remote) > 1


def test_a_target_that_allocates_during_the_hang(tmp_path, mount, record_property):
    program = shutil.copy(DORMANT, tmp_path / "served")
    with started(SYSTEM_PYTHON, mount.path / DORMANT.name) as process:
        target = Dormant(process)
        mount.hangs = True
        with started(BINARY, "-p", target.pid, "-o", tmp_path / "p.json") as profiler:
            try:
                wait_until(lambda: mount.held and target.is_probed())
                target.check_recovery(record_property)
                profiler.send_signal(signal.SIGINT)
                assert profiler.wait(20) == 0
            finally:
                mount.close()
    profile = Profile(tmp_path / "p.json")
    file = profile.json["files"][str(mount.path / DORMANT.name)]
    assert "mount did not answer" in file["source_warning"]
    with open(program) as source:
        churn = next(number for number, line in enumerate(source) if "@churn" in line)
    assert file["lines"][churn]["n_malloc_mb"] > 0


def test_a_slow_mount_is_read_as_it_answers(tmp_path, mount):
    program, output = tmp_path / "main.py", tmp_path / "p.json"
    with started(SYSTEM_PYTHON, program, mount.path) as target:
        target.stdout.readline()
        mount.delay = 0.003
        with attached("-p", target.pid, "-o", output):
            time.sleep(3)
            mount.delay = 0
    profile = Profile(output, program)
    assert all(text_of(profile.json["files"][f"{mount.path}/{n}.py"]) == NAP for n in MODULES)
    assert "spin_here" in leaves(profile)
    assert not any("did not answer" in note for note in profile.trust["notes"])


def test_an_interpreter_on_a_remote_mount(tmp_path, mount):
    shutil.copy(SYSTEM_PYTHON, tmp_path / "served")
    python = mount.path / "python3"
    profile = launch(tmp_path, python, PROGRAMS / "collector.py", env={"PYTHONHOME": "/usr"})
    assert profile.trust["gc_source"] == "usdt"  # so the probes went in the file, not in our copy

    # Through env, since Popen keeps the GIL, which the mount needs, until the exec is done.
    with started("env", python, "-c", "input('\\n')") as target:
        target.stdout.readline()
        mount.hangs = True
        try:
            result = run("-p", target.pid, cwd=tmp_path)
        finally:
            mount.close()
    assert result.returncode == 1
    assert f"cannot read {python}, since its mount does not answer" in result.stderr


def test_a_large_remote_library_is_copied_without_its_bulk(tmp_path, mount):
    source = SPIN + 'asm(".section .bulk, \\"a\\", @progbits; .zero 200000000; .text");'
    build = ["cc", "-shared", "-xc", "-", "-o", tmp_path / "served/libspin.so"]
    subprocess.run(build, input=source, text=True, check=True)
    program, output = tmp_path / "main.py", tmp_path / "p.json"
    with started(SYSTEM_PYTHON, program, mount.path) as target:
        target.stdout.readline()
        with attached("-p", target.pid, "-o", output) as profiler:

            def copies():
                with contextlib.suppress(FileNotFoundError):
                    fds = Path(f"/proc/{profiler.pid}/fd").iterdir()
                    found = [fd.stat() for fd in fds if "memfd:copy" in os.readlink(fd)]
                    return [copy for copy in found if copy.st_size > 2e8]

            (copy,) = wait_until(copies)
            time.sleep(0.5)
    assert copy.st_blocks * 512 < 1e7
    assert "spin_here" in leaves(Profile(output, program))
