"""Where reports go: files that are not ours, large ones, and outputs that stall."""

import contextlib
import fcntl
import json
import os
import pty
import re
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest
from harness import (
    BINARY,
    ENVIRONMENT,
    SYSTEM_PYTHON,
    TIMEOUT,
    Profile,
    run,
    started,
    wait_until,
)

pytestmark = pytest.mark.usefixtures("bpf")

BUSY = "print(flush=True)\nwhile True: sum(range(999))"


def test_a_programs_own_file_is_kept_and_the_warning_comes_first(tmp_path):
    (tmp_path / "tool.py").write_text("import sys\nprint('ran', file=sys.stderr)\n")
    for backup in ("result.txt.bak", "result.txt.bak2"):
        (tmp_path / "result.txt").write_text(backup)
        result = run("--python", SYSTEM_PYTHON, "tool.py", "-o", "result.txt", cwd=tmp_path)
        warning, ran, kept, _ = result.stderr.splitlines()
        assert "result.txt" in warning and "---" in warning and ran == "ran"
        assert kept.endswith(backup) and "tool.py" in (tmp_path / "result.txt").read_text()
    assert all(path.read_text() == path.name for path in tmp_path.glob("*.bak*"))


def test_a_file_that_the_program_writes_meanwhile_is_kept(tmp_path):
    program = "open('result.json', 'w').write('[42]')"
    run("-o", "result.json", "--", SYSTEM_PYTHON, "-c", program, cwd=tmp_path)
    assert (tmp_path / "result.json.bak").read_text() == "[42]"
    assert Profile(tmp_path / "result.json").ours["mode"] == "launch"


@pytest.mark.parametrize("mode", ["", "--no-bpf", "--off", "--repeat 2"])
def test_our_own_reports_and_empty_files_need_no_backup(tmp_path, mode):
    endings = re.findall(r" (\.[\w.]+),", run("view", "-o", "nameless").stderr)
    names = sorted(f"p{ending}" for ending in endings)
    assert "p.json" in names
    for name in names:
        (tmp_path / name).touch()
    options = [*mode.split(), *(f"-o{name}" for name in names)]
    for _ in range(2):
        result = run(*options, "--", SYSTEM_PYTHON, "-c", "sum(range(10**6))", cwd=tmp_path)
        assert result.returncode == 0 and "backup" not in result.stderr
        assert sorted(os.listdir(tmp_path)) == names


@pytest.mark.parametrize(("lines", "is_large"), [(100, False), (60_000, True)])
def test_a_large_json_points_to_the_compact_form(tmp_path, lines, is_large):
    (tmp_path / "long.py").write_text(f"#{'x' * 200}\n" * lines + "sum(range(10**6))\n")
    result = run("-o", "p.json", "--", SYSTEM_PYTHON, "long.py", cwd=tmp_path)
    assert ((tmp_path / "p.json").stat().st_size > 50 << 20) == is_large
    assert result.stderr.count("-o FILE.sbpf") == is_large


def is_writing_in(directory, parent):
    with contextlib.suppress(OSError):
        for child in Path(f"/proc/{parent}/task/{parent}/children").read_text().split():
            for link in Path(f"/proc/{child}/fd").iterdir():
                if Path(os.readlink(link)).parent == directory and link.stat().st_size:
                    return True
    return False


def test_a_kill_in_the_middle_of_saving_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "long.py").write_text(f"#{'x' * 200}\n" * 60_000 + "sum(range(10**6))\n")
    output = tmp_path / "reports" / "p.json"
    output.parent.mkdir()
    output.touch()
    with started(BINARY, "-o", output, "--", SYSTEM_PYTHON, "long.py", cwd=tmp_path) as profiler:
        while not is_writing_in(output.parent, profiler.pid):
            assert profiler.poll() is None
    assert os.listdir(output.parent) == ["p.json"] and not output.read_text()


def test_a_report_is_saved_where_no_proc_is_mounted(tmp_path):
    run("-o", "p.sbpf", "--", SYSTEM_PYTHON, "-c", "sum(range(10**6))", cwd=tmp_path)
    script = f"mount -t tmpfs none /proc && {BINARY} view p.sbpf -o p.json"
    subprocess.run(["unshare", "--mount", "sh", "-c", script], cwd=tmp_path, check=True)
    assert elapsed(tmp_path / "p.json") and sorted(os.listdir(tmp_path)) == ["p.json", "p.sbpf"]


@contextlib.contextmanager
def full_pipe():
    reader, writer = os.pipe()
    os.write(writer, b"\n" * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ))
    with open(reader) as lines, open(writer, "w") as stream:
        yield lines, stream


@contextlib.contextmanager
def paused_terminal():
    master, slave = pty.openpty()
    termios.tcflow(slave, termios.TCOOFF)
    with open(master) as lines, open(slave, "w") as stream:
        yield lines, stream


def elapsed(path):
    return json.loads(path.read_text())["elapsed_time_sec"] if path.exists() else 0


@pytest.mark.parametrize("stall", [full_pipe, paused_terminal])
@pytest.mark.parametrize("launching", [False, True], ids=["attach", "launch"])
def test_a_stalled_stream_stops_neither_the_capture_nor_ctrl_c(tmp_path, stall, launching):
    """The foreign file makes a launch speak; on a terminal the status line does too."""
    output = tmp_path / "p.json"
    (tmp_path / "p.txt").write_text("not a report")
    options = ["--profile-interval", "0.2", "-o", "-", "-o", output, "-o", tmp_path / "p.txt"]
    nap = [SYSTEM_PYTHON, "-c", "import signal; signal.signal(2, signal.SIG_DFL); signal.pause()"]
    with stall() as (_, stream), started(*nap) as target:
        options += ["--", *nap] if launching else ["-p", target.pid]
        streams = dict(stdout=stream, stderr=stream, env={**ENVIRONMENT, "TERM": "xterm"})
        with started(BINARY, *options, cwd=tmp_path, **streams) as profiler:
            wait_until(lambda: elapsed(output) > 1.5)
            assert run("ctl", "--save", "-p", profiler.pid).returncode == 0
            os.killpg(profiler.pid, signal.SIGINT)
            assert profiler.wait(30) == (130 if launching else 1)


def test_a_slow_reader_loses_nothing(tmp_path):
    command = [BINARY, "--", SYSTEM_PYTHON, "-c", "sum(range(10**6))"]
    with full_pipe() as (lines, stream), started(
        *command, cwd=tmp_path, stdout=stream, stderr=stream
    ) as profiler:
        stream.close()
        wait_until((tmp_path / "scalene-profile.json").exists)
        time.sleep(4)
        printed = lines.read()
        assert profiler.wait(TIMEOUT) == 0
    assert "CPython" in printed and printed.splitlines()[-1].startswith("scalene-bpf: wrote")


def test_ctrl_c_with_an_output_on_a_hung_mount_saves_the_profile_elsewhere(tmp_path):
    """Writes to a frozen file system wait in the kernel, where not even SIGKILL ends them."""
    image, disk = tmp_path / "image", tmp_path / "disk"
    disk.mkdir()
    image.write_bytes(bytes(4 << 20))
    subprocess.run(["/usr/sbin/mkfs.ext4", "-q", image], check=True, capture_output=True)
    script = f"mount -o loop {image} {disk} && echo mounted && exec cat"
    with started("unshare", "--mount", "sh", "-c", script) as holder, started(
        SYSTEM_PYTHON, "-c", BUSY
    ) as target:
        if not holder.stdout.readline():
            pytest.skip(f"cannot mount a loop device: {holder.stderr.read()}")
        target.stdout.readline()
        inside = Path(f"/proc/{holder.pid}/root{disk}")
        options = ["--profile-interval", "0.2", "-o", inside / "p.json", "-p", target.pid]
        environment = {**ENVIRONMENT, "TMPDIR": str(tmp_path)}
        with started(BINARY, *options, env=environment) as profiler, frozen_later(inside) as freeze:
            wait_until((inside / "p.json").exists)
            freeze()
            time.sleep(1)
            assert run("ctl", "--on", "-p", target.pid).returncode == 0
            profiler.send_signal(signal.SIGINT)
            _, errors = profiler.communicate(timeout=30)
    assert profiler.returncode == 1 and "stalled" in errors
    assert elapsed(Path(re.search(r"saved to (\S+) instead", errors)[1])) > 1


@contextlib.contextmanager
def frozen_later(directory):
    freeze, thaw = 0xC0045877, 0xC0045878
    descriptor = os.open(directory, os.O_RDONLY)
    assert os.fstat(descriptor).st_dev != directory.parent.stat().st_dev
    try:
        yield lambda: fcntl.ioctl(descriptor, freeze)
    finally:
        with contextlib.suppress(OSError):
            fcntl.ioctl(descriptor, thaw)
        os.close(descriptor)
