"""Starting and ending: exit statuses, signals, users, and what the target is spared."""

import json
import os
import re
import shutil
import signal
import subprocess
import time

import interpreters
import pytest
from harness import (
    AS_NOBODY,
    BINARY,
    ENVIRONMENT,
    NOBODY,
    SYSTEM_PYTHON,
    TIMEOUT,
    Profile,
    launch,
    libc_code,
    run,
    started,
    wait_until,
)
from tolerance import measured

pytestmark = pytest.mark.usefixtures("bpf")

SUDO = {"SUDO_UID": str(NOBODY.pw_uid), "SUDO_GID": str(NOBODY.pw_gid), "SUDO_USER": "nobody"}
WORK = "import os, signal, sys, time\ntime.sleep(0.2)  # @nap\n"
FOREVER = WORK + "print('ready', flush=True)\nwhile True: bytes(1000)  # @loop\n"


def write(directory, text):
    (directory / "program.py").write_text(text)
    return directory / "program.py"


def saved(directory):
    return Profile(directory / "scalene-profile.json", directory / "program.py")


def check_nap(profile, seconds=0.2):
    waited = profile.sum("nap", "wait_sec")
    assert waited > 0
    with measured():
        assert waited >= seconds - 0.01


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("", 0),
        ("sys.exit(7)", 7),
        ("raise ValueError", 1),
        ("os._exit(3)", 3),
        ("os.kill(os.getpid(), signal.SIGKILL)", 128 + signal.SIGKILL),
        ("import ctypes; ctypes.string_at(0)", 128 + signal.SIGSEGV),
        ("os.execv('/bin/false', ['false'])", 1),
    ],
)
def test_however_the_program_ends_there_is_a_profile(tmp_path, ending, status):
    program = write(tmp_path, WORK + "kept = bytes(30 << 20)  # @kept\n" + ending)
    result = run("--", SYSTEM_PYTHON, program, cwd=tmp_path)
    assert result.returncode == status
    assert "time.sleep(0.2)" in result.stdout
    assert saved(tmp_path).sum("kept", "held_mb") == pytest.approx(30, rel=0.01)
    check_nap(saved(tmp_path))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_reaches_a_launched_program(tmp_path, number):
    with started(BINARY, "--", SYSTEM_PYTHON, write(tmp_path, FOREVER), cwd=tmp_path) as profiler:
        profiler.stdout.readline()
        profiler.send_signal(number)
        assert profiler.wait(TIMEOUT) == 128 + number
    check_nap(saved(tmp_path))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_attached_program_outlives_the_profiler_with_no_probe_left(tmp_path, number):
    with started(SYSTEM_PYTHON, write(tmp_path, FOREVER)) as target:
        target.stdout.readline()
        before = libc_code(target.pid)
        with started(BINARY, "--exact", "-p", target.pid, cwd=tmp_path) as profiler:
            profiler.stderr.readline()
            assert libc_code(target.pid) != before
            time.sleep(0.3)
            profiler.send_signal(number)
            assert profiler.wait(TIMEOUT) == (-number if number == signal.SIGKILL else 0)
        if number == signal.SIGKILL:  # the guard holds the probes, and closes them only now
            wait_until(lambda: libc_code(target.pid) == before, seconds=1)
        assert libc_code(target.pid) == before
        assert target.poll() is None
    if number != signal.SIGKILL:
        assert saved(tmp_path).sum("loop", "n_malloc_mb") > 1


def test_duration_ends_the_capture_but_not_the_program(tmp_path):
    program = write(tmp_path, "import time\ntime.sleep(1.5)  # @nap\nraise SystemExit(4)\n")
    assert run("--duration", "500ms", "--", SYSTEM_PYTHON, program, cwd=tmp_path).returncode == 4
    assert 0.5 <= saved(tmp_path).json["elapsed_time_sec"] < 1.4

    with started(SYSTEM_PYTHON, write(tmp_path, "input('\\n')  # @nap\n")) as target:
        target.stdout.readline()
        assert run("-p", target.pid, "--duration", "0.5", cwd=tmp_path).returncode == 0
        assert target.poll() is None
    profile = saved(tmp_path)
    elapsed = profile.json["elapsed_time_sec"]
    with measured():
        assert profile.sum("nap", "wait_sec") == pytest.approx(elapsed, rel=0.1)
        assert profile.sum("nap", "n_sys_percent") > 95


def test_the_program_sees_nothing_of_the_profiler(tmp_path):
    program = write(
        tmp_path,
        "import os, resource, sys\nprint(sorted(os.environ.items()), sys.stdin.read(), sys.argv)\n"
        "print(os.listdir('/proc/self/fd'), resource.getrlimit(resource.RLIMIT_NOFILE))\n"
        "keys = ('SigBlk', 'SigIgn', 'TracerPid', 'Threads')\n"
        "print(os.nice(0), [line for line in open('/proc/self/status') if line.startswith(keys)])\n"
        "print(sorted({line.split()[-1] for line in open('/proc/self/maps') if '/' in line}))\n",
    )
    command = [SYSTEM_PYTHON, str(program), "-p", "--", "x y"]
    bare = subprocess.check_output(command, input="typed", text=True, env=ENVIRONMENT)
    output = ["-o", tmp_path / "p.json"]
    assert run("--no-preload", *output, "--", *command, input="typed").stdout == bare
    # Only its list of mappings shows the library, and the ring, whose name ends in "(deleted)".
    seen = run(*output, "--", *command, input="typed").stdout
    assert re.subn(r"'(\(deleted\)|[^']*/libscalene-bpf\.so)', ", "", seen) == (bare, 2)


@pytest.mark.parametrize("script", ['exec "$@"', 'sleep 0.1; "$@"; true'])
def test_a_wrapper_may_start_python(tmp_path, script):
    program = write(tmp_path, "first = bytearray(100_000)  # @first\n" + WORK)
    assert run("--", "sh", "-c", script, "-", SYSTEM_PYTHON, program, cwd=tmp_path).returncode == 0
    profile = saved(tmp_path)
    assert len(profile.ours["processes"]) == 1
    with measured():  # a profiler that is held up finds the interpreter late
        assert profile.sum("nap", "wait_sec") >= 0.19
        assert profile.sum("first", "held_mb") > 0.09


def test_the_briefest_program_is_never_missed(tmp_path):
    command = [SYSTEM_PYTHON, "-IS", write(tmp_path, "kept = bytearray(100_000)  # @kept\n")]
    for _ in range(10):
        assert run("--", *command, cwd=tmp_path).returncode == 0
        assert saved(tmp_path).sum("kept", "held_mb") > 0.09


def test_a_seccomp_filter_does_not_kill_the_program(tmp_path):
    """The filter kills on the system call that return probes make on newer kernels."""
    program = write(
        tmp_path,
        "import ctypes, struct\nlibc = ctypes.CDLL(None)\n"
        "rules = struct.pack('HBBI' * 4, 32,0,0,0, 21,0,1,335, 6,0,0,1 << 31, 6,0,0,0x7FFF0000)\n"
        "rules = ctypes.create_string_buffer(rules)\n"
        "assert libc.prctl(22, 2, struct.pack('HP', 4, ctypes.addressof(rules))) == 0\n"
        "kept = bytes(40 << 20)  # @kept\n",
    )
    assert launch(tmp_path, SYSTEM_PYTHON, program).sum("kept", "held_mb") > 39


def test_under_sudo_the_program_and_the_files_are_the_users(public):
    program = write(
        public,
        "import json, os\n"
        "print(json.dumps([os.getresuid(), os.getresgid(), os.getgroups(), os.environ['HOME']]))\n",
    )
    result = run("-o", "p.json", "-o", "p.txt", "--", SYSTEM_PYTHON, program, cwd=public, env=SUDO)
    groups = os.getgrouplist("nobody", NOBODY.pw_gid)
    assert json.loads(result.stdout) == [
        [NOBODY.pw_uid] * 3,
        [NOBODY.pw_gid] * 3,
        groups,
        NOBODY.pw_dir,
    ]
    for name in ("p.json", "p.txt"):
        status = (public / name).stat()
        assert (status.st_uid, status.st_gid) == (NOBODY.pw_uid, NOBODY.pw_gid)

    result = run("--as-root", "-o", "r.json", "--", SYSTEM_PYTHON, program, cwd=public, env=SUDO)
    assert json.loads(result.stdout)[0] == [0, 0, 0]


def test_under_sudo_only_the_users_own_places_are_writable(public):
    (public / "closed").mkdir(mode=0o755)
    result = run("-o", public / "closed/p.json", "--", SYSTEM_PYTHON, "-c", "print(1)", env=SUDO)
    assert (result.returncode, result.stdout) == (125, "")
    assert "Permission denied" in result.stderr


@pytest.mark.parametrize("becomes_nobody", ["by sudo", "by itself"])
def test_a_code_object_cannot_make_us_read_a_secret(public, becomes_nobody):
    secret = public / "secret.py"
    secret.write_text("password = 'hunter2'\n")
    secret.chmod(0o640)
    os.mkfifo(public / "fifo.py")
    names = [str(secret), str(public / "fifo.py"), "/proc/self/environ", "/dev/zero"]
    program = write(
        public,
        f"import os, time\nos.setgid({NOBODY.pw_gid})\nos.setuid({NOBODY.pw_uid})\n"
        f"for name in {names}: exec(compile('time.sleep(0.05)', name, 'exec'))\n",
    )
    profile = launch(
        public, SYSTEM_PYTHON, program, env=SUDO if becomes_nobody == "by sudo" else {}
    )
    for name in names:
        file = profile.json["files"][name]
        assert [line["line"] for line in file["lines"]] == ["\n"]
        assert "not available" in file["source_warning"]


def test_missing_and_edited_sources_are_flagged(tmp_path):
    for name in ("gone", "edited"):
        (tmp_path / f"{name}.py").write_text("import time\ndef nap(): time.sleep(0.05)\n")
    program = write(
        tmp_path, "import gone, edited\nprint(flush=True)\nwhile 1: gone.nap(); edited.nap()"
    )
    with started(SYSTEM_PYTHON, program) as target:
        target.stdout.readline()
        time.sleep(0.05)
        (tmp_path / "gone.py").unlink()
        (tmp_path / "edited.py").write_text("# a new first line\n")
        report = run("-p", target.pid, "--duration", "0.4", cwd=tmp_path).stdout
    assert "source not available: No such file" in report
    assert "modified after the program started" in report
    nap = saved(tmp_path).json["files"][str(tmp_path / "gone.py")]["lines"][1]
    with measured():
        assert nap["wait_sec"] > 0.1


def test_a_profile_that_cannot_be_saved_as_asked_is_not_lost(tmp_path):
    (tmp_path / "out").mkdir()
    program = write(tmp_path, WORK + "os.rmdir('out')\n")
    environment = {"TMPDIR": str(tmp_path)}
    result = run("-o", "out/p.json", "--", SYSTEM_PYTHON, program, cwd=tmp_path, env=environment)
    assert result.returncode == 125
    (rescued,) = tmp_path.glob("scalene-profile-*.json")
    assert str(rescued) in result.stderr
    check_nap(Profile(rescued, program))


def test_a_full_ring_buffer_is_counted_and_shown(tmp_path):
    # The guard takes the probes off after half a second. Deep stacks fill the ring well before.
    program = write(
        tmp_path,
        "def down(n):\n    if n: return down(n - 1)\n    for _ in range(200_000): bytes(int(1e3))\n"
        "print(flush=True)\ninput()\ndown(30)\nprint(flush=True)\n",
    )
    with started(BINARY, "--no-preload", "--", SYSTEM_PYTHON, program, cwd=tmp_path) as profiler:
        profiler.stdout.readline()
        profiler.send_signal(signal.SIGSTOP)
        profiler.stdin.write("\n")
        profiler.stdin.flush()
        profiler.stdout.readline()
        profiler.send_signal(signal.SIGCONT)
        report, _ = profiler.communicate(timeout=TIMEOUT)
    trust = saved(tmp_path).trust
    assert f"{trust['lost']['memory_events']} memory events" in " ".join(report.split())
    assert "n_malloc_mb" in trust["lower_bounds"]


def test_a_full_table_of_processes_is_counted_and_shown(tmp_path):
    # A stopped profiler forgets no process, and each spawn takes two entries: a fork and an exec.
    spawns, entries = 4300, 8192
    program = write(
        tmp_path,
        "import os, time\nprint(flush=True)\ninput()\n"
        f"for _ in range({spawns}):\n"
        "    assert os.waitpid(os.posix_spawn('/bin/true', ['true'], {}), 0)[1] == 0\n"
        "print(flush=True)\ninput()\ntime.sleep(0.3)  # @nap\n",
    )
    command = (BINARY, "--cpu-only", "--", SYSTEM_PYTHON, program)
    with started(*command, cwd=tmp_path) as profiler:
        for ending in (signal.SIGSTOP, signal.SIGCONT):
            profiler.stdout.readline()
            profiler.send_signal(ending)
            profiler.stdin.write("\n")
            profiler.stdin.flush()
        report, _ = profiler.communicate(timeout=TIMEOUT)
    assert profiler.returncode == 0
    lost = saved(tmp_path).trust["lost"]["process_events"]
    assert lost >= spawns - entries // 2
    assert f"{lost} process events" in " ".join(report.split())
    check_nap(saved(tmp_path), 0.3)


def test_the_git_commit_is_recorded(tmp_path):
    git = ["git", "-C", str(tmp_path), "-c", "user.name=x", "-c", "user.email=x@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "x"], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    for _ in ("loose", "packed"):
        profile = launch(tmp_path, SYSTEM_PYTHON, write(tmp_path, ""), cwd=tmp_path)
        assert profile.ours["environment"]["git_commit"] == commit
        subprocess.run([*git, "pack-refs", "--all"], check=True)


class TestRefusals:
    def check(self, result, status, *phrases):
        assert result.returncode == status
        (message,) = result.stderr.splitlines()
        assert all(phrase in message for phrase in phrases), message

    def test_a_command_that_cannot_run(self, tmp_path):
        self.check(run("--", "no-such-program", cwd=tmp_path), 127, "no-such-program", "PATH")
        self.check(run("--", write(tmp_path, ""), cwd=tmp_path), 126, "interpreter")
        self.check(run("--", "true", cwd=tmp_path), 125, "no Python")
        self.check(run("--", "sh", "-c", "exit 9", cwd=tmp_path), 9, "no Python")
        assert os.listdir(tmp_path) == ["program.py"]

    def test_a_process_that_is_not_python(self, tmp_path):
        with started("sleep", "60") as target:
            self.check(run("-p", target.pid, cwd=tmp_path), 1, "sleep", "not Python")

    @pytest.mark.parametrize(
        "python", [p for p in interpreters.installed() if p.version < (3, 8)], ids=str
    )
    def test_an_old_interpreter_by_name(self, tmp_path, python):
        nap = [python.path, "-c", "import time; time.sleep(0.8)"]
        self.check(run("--", *nap, cwd=tmp_path), 125, f"CPython {python}", "not supported")
        waiter = "import os; os.write(1, b'\\n'); os.read(0, 1)"
        with started(python.path, "-c", waiter) as target:
            target.stdout.readline()
            self.check(run("-p", target.pid, cwd=tmp_path), 1, f"CPython {python}", "not supported")

    def test_a_future_interpreter_by_name(self, tmp_path):
        """A copy of a real one, with only the number in Py_Version changed."""
        query = "import ctypes as c; print(c.addressof(c.c_int.in_dll(c.pythonapi, 'Py_Version')))"
        query += "; print(next(open('/proc/self/maps')).split('-')[0])"
        address, base = subprocess.check_output([SYSTEM_PYTHON, "-c", query], text=True).split()
        future = shutil.copy(SYSTEM_PYTHON, tmp_path / "python")
        with open(future, "r+b") as file:
            file.seek(int(address) - int(base, 16) + 2)
            file.write(bytes([42]))
        result = run("--", future, "-c", "import time; time.sleep(0.2)", cwd=tmp_path)
        self.check(result, 125, "CPython 3.42", "not supported")

    def test_without_privileges(self, public):
        binary = shutil.copy(BINARY, public)
        user = dict(AS_NOBODY, cwd=public)
        for owner in ({}, user):
            with started(SYSTEM_PYTHON, "-c", "input('\\n')", **owner) as target:
                target.stdout.readline()
                self.check(
                    run("-p", target.pid, executable=binary, **user), 1, "permission", "sudo"
                )

    def test_without_btf(self, tmp_path):
        hide = 'mount -t tmpfs none /sys/kernel/btf && exec "$@"'
        command = ["unshare", "--mount", "sh", "-c", hide, "-", BINARY, "--require-bpf"]
        command += ["--", SYSTEM_PYTHON, "-V"]
        result = subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, env=ENVIRONMENT
        )
        self.check(result, 125, "BTF", "CONFIG_DEBUG_INFO_BTF")
        assert result.stdout == ""
