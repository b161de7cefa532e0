"""A launch is transparent: signals and job control work as if the profiler were not there."""

import contextlib
import json
import os
import re
import select
import shlex
import shutil
import signal
from pathlib import Path

import pytest
from harness import (
    BINARY,
    PROGRAMS,
    SYSTEM_PYTHON,
    TIMEOUT,
    Profile,
    Terminal,
    started,
    wait_until,
    with_sudo_policy,
)

pytestmark = pytest.mark.usefixtures("bpf")

CATCHABLE = sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP})
SENDERS = {"group": os.killpg, "pid": os.kill}
each_sender = pytest.mark.parametrize("send", SENDERS.values(), ids=SENDERS)


@pytest.fixture
def profiler(request, public):
    """The start of a command line, for the flags in the parameter."""
    flags = getattr(request, "param", "").split()
    prefix = with_sudo_policy(public, "NOPASSWD: ALL") if "--sudo" in flags else []
    return [*prefix, shutil.copy(BINARY, public), *flags, "-o", public / "p.json", "--"]


def with_flags(*flags):
    return pytest.mark.parametrize("profiler", flags, indirect=True)


@contextlib.contextmanager
def listener(profiler, directory):
    program = shutil.copy(PROGRAMS / "signalled.py", directory)
    with started(*profiler, SYSTEM_PYTHON, program, cwd=directory) as job:
        job.program = int(job.stdout.readline())
        yield job


def arrivals(job, send, patience=0.04):
    print(patience, file=job.stdin, flush=True)
    assert job.stdout.readline() == "listening\n"
    send()
    return json.loads(job.stdout.readline())


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


@with_flags("", "--no-bpf", "--sudo", "--duration 10ms", "--repeat 1")
def test_every_signal_arrives_once_and_none_ends_us(profiler, public):
    with listener(profiler, public) as job:
        # Not one signal both ways in a row: the kernel merges the two if the profiler is held up.
        for name, send in SENDERS.items():
            for number in CATCHABLE:
                came = arrivals(job, lambda: send(job.pid, number), 0.03)  # noqa: B023
                assert came == [number], name
        job.stdin.close()
        assert job.wait(TIMEOUT) == (130 if "--repeat" in profiler else 0), job.stderr.read()
    assert Profile(public / "p.json").json["elapsed_time_sec"] > 0


@each_sender
def test_forty_times_over(profiler, public, send):
    with listener(profiler, public) as job:
        for _ in range(40):
            assert arrivals(job, lambda: send(job.pid, signal.SIGTERM)) == [signal.SIGTERM]


def test_real_time_signals_queue(profiler, public):
    def send():
        for sender in (os.kill, os.killpg, os.killpg, os.kill) * 25:
            sender(job.pid, signal.SIGRTMIN)

    with listener(profiler, public) as job:
        assert arrivals(job, send, patience=1) == [signal.SIGRTMIN] * 100


@each_sender
def test_a_program_that_left_the_group_still_gets_them(profiler, public, send):
    with listener([*profiler, "setsid"], public) as job:
        assert os.getpgid(job.program) != job.pid
        assert arrivals(job, lambda: send(job.pid, signal.SIGTERM)) == [signal.SIGTERM]
        job.stdin.close()
        assert job.wait(TIMEOUT) == 0


@with_flags("", "--sudo")
def test_a_program_that_lives_on_is_saved_and_still_profiled(profiler, public):
    program = public / "program.py"
    program.write_text(
        "import signal, time\nsignal.signal(signal.SIGHUP, lambda *_: None)\n"
        "print(flush=True)\ninput()\ntime.sleep(0.3)  # @later\n"
    )
    with started(*profiler, SYSTEM_PYTHON, program, cwd=public) as job:
        job.stdout.readline()
        job.send_signal(signal.SIGHUP)
        wait_until((public / "p.json").exists)
        job.communicate("\n", timeout=TIMEOUT)
    assert job.returncode == 0
    assert Profile(public / "p.json", program).sum("later", "wait_sec") >= 0.29


def test_stdout_alone_gets_one_profile_from_a_program_that_lives_on():
    program = "import signal; signal.signal(15, signal.SIG_IGN); print(flush=True); input()"
    with started(BINARY, "--json", "-o", "-", "--", SYSTEM_PYTHON, "-c", program) as job:
        job.stdout.readline()
        job.terminate()
        assert select.select([job.stdout], [], [], 30)[0]
        printed, _ = job.communicate("\n", timeout=TIMEOUT)
    assert job.returncode == 0 and json.loads(printed)["elapsed_time_sec"] >= 2


def test_nothing_of_ours_outlives_a_killed_profiler(profiler, public):
    with listener(profiler, public) as job:
        children = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        ours = [os.pidfd_open(int(pid)) for pid in children if int(pid) != job.program]
        job.kill()
        for descriptor in ours:
            assert select.select([descriptor], [], [], 30)[0]
            os.close(descriptor)
        assert ours and arrivals(job, lambda: os.kill(job.program, 15)) == [15]


ASKING = (
    "import os, signal, sys\n{}\nprint('pid', os.getpid(), 'under', os.getppid())\n"
    "print('got', input())\nsys.exit(5)\n"
)


@contextlib.contextmanager
def shell_job(profiler, directory, first_line="", ending=""):
    (directory / "ask.py").write_text(ASKING.format(first_line))
    with Terminal(directory) as terminal:
        terminal.type(shlex.join(map(str, [*profiler, SYSTEM_PYTHON, "ask.py"])) + ending, "Enter")
        pattern = r"pid (\d+) under (\d+)"
        yield terminal, *map(int, re.search(pattern, terminal.screen_with(pattern)).groups())


def finish_in_foreground(terminal, program):
    terminal.type("fg; echo status=$?", "Enter")
    wait_until(lambda: state(program) != "T")
    terminal.type("Ada", "Enter")
    assert "got Ada" in terminal.screen_with("status=5")


@with_flags("", "--no-bpf", "--sudo", "--duration 10ms")
def test_ctrl_z_and_fg(profiler, public):
    with shell_job(profiler, public) as (terminal, program, us):
        terminal.type("C-z")
        terminal.screen_with("Stopped")
        assert state(program) == state(us) == "T"
        finish_in_foreground(terminal, program)


def test_a_read_in_the_background_stops_the_job(profiler, public):
    with shell_job(profiler, public, ending=" &") as (terminal, program, us):
        # The shell is told only when the last thread has stopped.
        wait_until(lambda: set(map(state, [program, *os.listdir(f"/proc/{us}/task")])) == {"T"})
        terminal.type("jobs", "Enter")
        terminal.screen_with("tty input")
        finish_in_foreground(terminal, program)


def test_ctrl_z_that_the_program_ignores_does_not_stop_us(profiler, public):
    ignore = "signal.signal(signal.SIGTSTP, signal.SIG_IGN)"
    with shell_job(profiler, public, ignore) as (terminal, _, _):
        terminal.type("C-z")
        terminal.type("Ada", "Enter")
        assert "Stopped" not in terminal.screen_with("wrote ")


@pytest.mark.parametrize("continued", ["us", "the program"])
def test_a_stop_by_pid_ends_when_either_is_continued(profiler, public, continued):
    # Continued in the background, a read from the terminal would stop it again.
    with shell_job(profiler, public, "input = signal.pause") as (_, program, us):
        os.kill(us, signal.SIGTSTP)
        wait_until(lambda: state(program) == state(us) == "T")
        os.kill(us if continued == "us" else program, signal.SIGCONT)
        wait_until(lambda: "T" not in (state(program), state(us)))
        with contextlib.suppress(ProcessLookupError):
            os.kill(program, signal.SIGKILL)
