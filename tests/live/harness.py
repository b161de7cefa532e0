"""Runs the real binary on the programs in programs/, which measure themselves.

A program marks lines with "# @name" and prints its own figures as one line of JSON.
"""

import contextlib
import json
import os
import pwd
import re
import signal
import subprocess
import time
from pathlib import Path

import interpreters
import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(__file__).resolve().parent / "programs"
BINARY = os.environ.get("SCALENE_BPF_BINARY", str(ROOT / "build" / "scalene-bpf"))
LIBRARY = Path(BINARY).parent / "user/preload/libscalene-bpf.so"
SYSTEM_PYTHON = "/usr/bin/python3"
PYPI = Path.home() / ".cache/scalene-bpf/pythons/pypi/bin/python"  # has requirements.txt
TIMEOUT = 120
CPU = ("python_sec", "native_sec", "kernel_sec", "overhead_sec")

NOBODY = pwd.getpwnam("nobody")
AS_NOBODY = dict(user=NOBODY.pw_uid, group=NOBODY.pw_gid, extra_groups=[])

# Under sudo the profiler would otherwise run each program as the invoking user.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("SUDO_")}
ENVIRONMENT.update(OPENBLAS_NUM_THREADS="1", PYTHONDONTWRITEBYTECODE="1")
ENVIRONMENT.pop("COLUMNS", None)


MEASURES = [pytest.mark.usefixtures("bpf")]

# Background jobs and nohup ignore these, and the programs that we start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


def each_python(wanted=lambda python: True, every_build=False):
    """One build of each version, for time's sake. A test that needs numpy gets each numpy."""
    found = [python for python in interpreters.supported() if wanted(python)]
    if not every_build and not all(python.has_numpy for python in found):
        by_version = {}
        for python in found:
            by_version.setdefault((python.version[:2], python.free_threaded), python)
        found = list(by_version.values())
    return pytest.mark.parametrize("python", found, ids=[python.test_id() for python in found])


def each_python_and(names, ways, wanted=lambda python: True, every_build=False):
    """Each way on the system's interpreter. The others take the ways in turn, for time's sake."""
    pythons = each_python(wanted, every_build).args[1]
    cases = [
        pytest.param(python, *way, id="-".join([python.test_id(), *map(name_of, way)]))
        for turn, python in enumerate(pythons)
        for way in (ways if python.path == SYSTEM_PYTHON else [ways[turn % len(ways)]])
    ]
    return pytest.mark.parametrize(f"python, {names}", cases)


def name_of(value):
    return getattr(value, "__name__", value)


def run(*arguments, env=None, **options):
    return subprocess.run(
        [BINARY, *map(str, arguments)],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=TIMEOUT,
        env={**ENVIRONMENT, **(env or {})},
        **options,
    )


@contextlib.contextmanager
def started(*command, **options):
    """A process with pipes on its streams. At the end it is killed, with all that it started."""
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    options = {"env": ENVIRONMENT, "start_new_session": True, **pipes, **options}
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def attached(*arguments, **options):
    """A profiler that has attached, and is interrupted at the end if it still runs."""
    with started(BINARY, *arguments, **options) as profiler:
        greeting = profiler.stderr.readline()
        assert "profiling process" in greeting, greeting
        yield profiler
        profiler.send_signal(signal.SIGINT)
        assert profiler.wait(TIMEOUT) == 0, profiler.stderr.read()


def with_sudo_policy(directory, policy):
    """A prefix that runs a command as nobody. The policy exists only in its mount namespace."""
    rules = directory / "sudoers"
    rules.write_text(f"Defaults use_pty, secure_path=/usr/bin\nnobody ALL = {policy}\n")
    rules.chmod(0o440)
    script = f'mount --bind {rules} /etc/sudoers && exec "$@"'
    ids = [f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups"]
    return ["unshare", "--mount", "sh", "-c", script, "-", "setpriv", *ids]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def libc_code(pid):
    """A digest of the process's copy of libc's code, which a probe's breakpoint changes."""
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        if "r-xp" in line and "/libc.so" in line:
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
                return hash(os.pread(memory.fileno(), end - start, start))
    raise AssertionError("no libc")


class Terminal:
    """A shell in a tmux server of its own."""

    def __init__(self, directory, width=100, height=50):
        self.socket = directory / "tmux"
        self.tmux("new-session", "-d", "-x", width, "-y", height, "-c", directory, "sh")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-S", self.socket, *arguments]
        return subprocess.check_output(list(map(str, command)), text=True, env=ENVIRONMENT)

    def type(self, *keys):
        self.tmux("send-keys", *keys)

    def screen_with(self, pattern):
        for _ in range(400):
            if re.search(pattern, screen := self.tmux("capture-pane", "-p")):
                return screen
            time.sleep(0.05)
        raise AssertionError(screen)


class Profile:
    def __init__(self, path, program=None, output=""):
        self.path = path
        self.json = json.loads(Path(path).read_text())
        self.ours = self.json["scalene_bpf"]
        self.trust = self.ours["trust"]
        self.program = program
        self.truth = json.loads(output.splitlines()[-1]) if output.strip() else {}

    def lines(self, mark, path=None):
        path = Path(path or self.program)
        source = path.read_bytes().splitlines()
        numbers = [n for n, text in enumerate(source) if re.search(f"# @{mark}$".encode(), text)]
        assert numbers, f"no line is marked @{mark}"
        lines = self.json["files"][str(path)]["lines"]
        return [lines[number] for number in numbers]

    def sum(self, mark, *fields, path=None):
        return sum(line[field] for line in self.lines(mark, path) for field in fields)

    def function(self, name):
        (found,) = (
            function
            for file in self.json["files"].values()
            for function in file["functions"]
            if function["line"].split(".")[-1] == name
        )
        return found


def launch(tmp_path, python, program, *arguments, options=(), **more):
    program, output = PROGRAMS / program, tmp_path / "profile.json"
    python = getattr(python, "path", python)
    result = run(*options, "-o", output, "--", python, program, *arguments, **more)
    assert result.returncode == 0, result.stderr
    profile = Profile(output, program, result.stdout)
    assert profile.trust["from_user_space"] == ("--no-bpf" in options), result.stderr
    return profile


def attach(tmp_path, python, program, *arguments, options=()):
    """The program gets "--wait": it says when it is ready, and goes on when we tell it to."""
    program, output = PROGRAMS / program, tmp_path / "profile.json"
    with started(getattr(python, "path", python), program, *arguments, "--wait") as target:
        assert target.stdout.readline() == "ready\n", target.stderr.read()
        with started(BINARY, *options, "-o", output, "-p", target.pid) as profiler:
            greeting = profiler.stderr.readline()
            assert "profiling process" in greeting, greeting
            printed, errors = target.communicate("\n", timeout=TIMEOUT)
            assert target.returncode == 0, errors
            assert profiler.wait(TIMEOUT) == 0, profiler.stderr.read()
    return Profile(output, program, printed)
