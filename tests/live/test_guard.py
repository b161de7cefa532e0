"""Whatever holds the profiler up, the target is back at full speed within a second."""

import contextlib
import fcntl
import os
import pty
import signal
import termios
import time
from pathlib import Path

import pytest
from harness import (
    BINARY,
    PROGRAMS,
    SYSTEM_PYTHON,
    TIMEOUT,
    Profile,
    attached,
    libc_code,
    started,
    wait_until,
)
from tolerance import measured

pytestmark = pytest.mark.usefixtures("bpf")

DORMANT = PROGRAMS / "dormant.py"


class Dormant:
    def __init__(self, process):
        self.process, self.pid = process, process.pid
        self.bare_speed = float(process.stdout.readline())
        self.bare_code = libc_code(self.pid)

    def is_probed(self):
        return libc_code(self.pid) != self.bare_code

    def check_recovery(self, record):
        """Returns how fast it ran at first, as a share of its bare speed."""
        self.process.stdin.write("\n")
        self.process.stdin.flush()
        at_first, later = (
            float(n) / self.bare_speed for n in self.process.stdout.readline().split()
        )
        record("speed", f"{at_first:.2f} at first, {later:.2f} after a second")
        with measured():
            assert later > 0.9
        return at_first


@pytest.fixture
def target():
    with started(SYSTEM_PYTHON, DORMANT) as process:
        yield Dormant(process)


def guard_of(profiler):
    """The one that maps the same page of shared memory as this profiler."""

    def shared(pid):
        with contextlib.suppress(OSError):
            lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
            return {line.split()[4] for line in lines if "/dev/zero" in line}
        return set()

    ours = shared(profiler.pid)
    for name in Path("/proc").glob("[0-9]*/comm"):
        with contextlib.suppress(OSError):
            if name.read_text() == "probe-guard\n" and shared(name.parent.name) & ours:
                return int(name.parent.name)
    raise AssertionError("it has no guard")


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("options", [[], ["--exact"]], ids=["governed", "exact"])
def test_a_stopped_profiler(tmp_path, target, send, options, record_property):
    with attached("-p", target.pid, "-o", tmp_path / "p.json", *options) as profiler:
        assert target.is_probed()
        send(profiler.pid, signal.SIGSTOP)
        at_first = target.check_recovery(record_property)
        assert not target.is_probed()
        with measured():
            assert at_first < 0.5
        send(profiler.pid, signal.SIGCONT)
        wait_until(target.is_probed)
    assert not target.is_probed()
    trust = Profile(tmp_path / "p.json").trust
    assert any("stopped or held up" in note for note in trust["notes"])
    assert trust["coverage"]["allocations"] < 0.9
    assert "n_malloc_mb" in trust["lower_bounds"]


@pytest.mark.parametrize("options", [[], ["--live"]], ids=["status line", "live"])
def test_a_paused_terminal(tmp_path, target, options, record_property):
    keyboard, terminal = pty.openpty()
    streams = dict(stdin=terminal, stdout=terminal, stderr=terminal)
    command = [BINARY, "-p", target.pid, "-o", tmp_path / "p.json", *options]
    with started(
        *command, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0), **streams
    ) as profiler:
        wait_until(target.is_probed)
        termios.tcflow(terminal, termios.TCOOFF)
        time.sleep(2.2)  # by then it has had progress to show
        target.check_recovery(record_property)
        assert profiler.poll() is None
    os.close(keyboard)
    os.close(terminal)


def test_a_full_pipe(tmp_path, target, record_property):
    unread, pipe = os.pipe()
    os.write(pipe, bytes(fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ)))
    command = [BINARY, "-p", target.pid, "-o", tmp_path / "p.json"]
    with started(*command, stdout=pipe, stderr=pipe) as profiler:
        wait_until(target.is_probed)
        target.check_recovery(record_property)
        assert profiler.poll() is None
    os.close(unread)
    os.close(pipe)


def test_a_launch_whose_profiler_is_stopped(tmp_path, record_property):
    command = [SYSTEM_PYTHON, DORMANT]
    with started(*command) as bare:
        bare_speed = float(bare.stdout.readline())
    with started(BINARY, "--exact", "-o", tmp_path / "p.json", "--", *command) as profiler:
        profiler.stdout.readline()
        profiler.send_signal(signal.SIGSTOP)
        profiler.stdin.write("\n")
        profiler.stdin.flush()
        at_first, later = map(float, profiler.stdout.readline().split())
        profiler.send_signal(signal.SIGCONT)
        profiler.communicate(timeout=TIMEOUT)
    assert profiler.returncode == 0
    record_property("speed", f"{at_first / bare_speed:.2f}, then {later / bare_speed:.2f}")
    with measured():
        assert at_first < 0.5 * bare_speed and later > 0.9 * bare_speed


def test_the_guard_goes_with_a_killed_profiler(tmp_path, target):
    with started(BINARY, "-p", target.pid, cwd=tmp_path) as profiler:
        profiler.stderr.readline()
        status = Path(f"/proc/{guard_of(profiler)}/status")
        profiler.kill()

    def is_gone():
        with contextlib.suppress(OSError):
            return "zombie" in status.read_text()
        return True

    wait_until(is_gone)
    assert not target.is_probed()


def test_a_killed_guard_leaves_no_probe_and_the_capture_goes_on(tmp_path, target):
    with attached("-p", target.pid, "-o", tmp_path / "p.json") as profiler:
        os.kill(guard_of(profiler), signal.SIGKILL)
        wait_until(lambda: not target.is_probed())
        time.sleep(0.5)
    profile = Profile(tmp_path / "p.json", DORMANT)
    assert any("guards them was killed" in note for note in profile.trust["notes"])
    assert profile.sum("asleep", "wait_sec") >= 0.5
