"""No root: the sampler that needs no BPF, and --sudo."""

import json
import os
import shlex
import shutil
import signal
import subprocess

import pytest
from harness import (
    AS_NOBODY,
    BINARY,
    CPU,
    ENVIRONMENT,
    NOBODY,
    PROGRAMS,
    ROOT,
    SYSTEM_PYTHON,
    TIMEOUT,
    Profile,
    Terminal,
    each_python,
    launch,
    run,
    started,
    with_sudo_policy,
)
from tolerance import measured

SAMPLER = ["--no-bpf"]


@pytest.fixture
def unprivileged(public):
    """Arguments for run() that give no rights, whoever runs the tests."""
    user = AS_NOBODY if os.geteuid() == 0 else {}
    return dict(executable=shutil.copy(BINARY, public), cwd=public, **user)


def test_the_readme_example_with_no_rights(public, unprivileged, record_property):
    source = (ROOT / "docs/example.py").read_text()
    for name, statement in dict(count="count(8_000_000)", pack="pack(log)").items():
        timed = f"with timed('{name}'): {statement}"
        source = source.replace(f"\n{statement}\n", f"\n{timed}\n")
    (public / "example.py").write_text(
        source.replace("\nimport time", "\nimport time; from measuring import timed", 1)
    )
    shutil.copy(PROGRAMS / "measuring.py", public)

    result = run("-o", "p.json", "--", SYSTEM_PYTHON, "example.py", **unprivileged)
    assert result.returncode == 0
    notice, _ = result.stderr.splitlines()
    assert "without BPF" in notice and "--sudo" in notice and "memory by line" not in notice
    profile = Profile(public / "p.json", output=result.stdout)
    for name, column in dict(count="python_sec", pack="native_sec").items():
        function = profile.function(name)
        seconds = sum(function[field] for field in CPU)
        record_property(name, f"{seconds / profile.truth[name]:.3f} of the truth")
        with measured():
            assert seconds == pytest.approx(profile.truth[name], rel=0.1)
            assert function[column] > 0.6 * seconds
    lines = profile.json["files"][str(public / "example.py")]["lines"]
    (nap,) = (line for line in lines if line["line"].startswith("time.sleep(0.3)"))
    with measured():
        assert nap["wait_sec"] == pytest.approx(0.3, rel=0.1) and nap["idle_sec"] > 0.25
    # The text and its copy, of 100 million bytes each, and a million strings.
    with measured():
        assert 2e8 / 2**20 + 50 < profile.json["max_footprint_mb"] < 2e8 / 2**20 + 100
    assert profile.trust["from_user_space"] and profile.json["memory"]
    for start in "log = ", "padded = ":
        (line,) = (line for line in lines if line["line"].lstrip().startswith(start))
        assert line["n_peak_mb"] == pytest.approx(1e8 / 2**20, rel=0.01)


def test_require_bpf_refuses_before_the_program_runs(public, unprivileged):
    result = run("--require-bpf", "--", SYSTEM_PYTHON, "-c", "print(1)", **unprivileged)
    assert (result.returncode, result.stdout) == (125, "")
    assert "no permission" in result.stderr


@pytest.mark.parametrize(
    ("ending", "status"), [("exit(7)", 7), ("os.abort()", 128 + signal.SIGABRT)]
)
def test_the_status_is_the_programs(public, unprivileged, ending, status):
    result = run(
        "--", SYSTEM_PYTHON, "-c", f"import os, time; time.sleep(0.2); {ending}", **unprivileged
    )
    assert result.returncode == status
    with measured():
        assert Profile(public / "scalene-profile.json").ours["totals"]["wait_sec"] > 0.18


@each_python()
def test_each_kind_of_time(tmp_path, python, record_property):
    profile = launch(tmp_path, python, "time_kinds.py", "--thread", options=SAMPLER)
    for mark, column in dict(
        python="python_sec", native="native_sec", syscalls="kernel_sec"
    ).items():
        seconds = profile.sum(mark, *CPU)
        share = profile.sum(mark, column) / seconds
        record_property(
            mark, f"{seconds / profile.truth[mark]:.3f} of the truth, {share:.1%} in {column}"
        )
        with measured():
            assert seconds == pytest.approx(profile.truth[mark], rel=0.1)
        # The kernel itself only estimates its share, by its own slow tick.
        with measured():
            assert share > (0.5 if column == "kernel_sec" else 0.9)
    with measured():
        assert profile.sum("sleep", "wait_sec") == pytest.approx(profile.truth["sleep"], rel=0.1)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_pool_workers(tmp_path, method):
    profile = launch(tmp_path, SYSTEM_PYTHON, "pool.py", method, options=SAMPLER)
    truth = dict(profile.truth["workers"])
    with measured():
        assert profile.sum("work", *CPU) == pytest.approx(sum(truth.values()), rel=0.15)
        assert set(truth) <= {process["pid"] for process in profile.ours["processes"]}


def test_time_in_threads_too_brief_to_see_is_owned_up_to(tmp_path):
    profile = launch(tmp_path, SYSTEM_PYTHON, "brief_threads.py", options=SAMPLER)
    (missing,) = (float(note.split()[1]) for note in profile.trust["notes"] if "is missing" in note)
    with measured():
        assert missing + sum(profile.ours["totals"][field] for field in CPU) > profile.truth["work"]


@pytest.mark.usefixtures("bpf")
class TestSudo:
    @pytest.fixture
    def user(self, public):
        def command(policy="NOPASSWD: ALL"):
            return [*with_sudo_policy(public, policy), str(public / "scalene-bpf"), "--sudo"]

        shutil.copy(BINARY, public)
        return command

    def test_only_the_capture_is_raised(self, public, user):
        (public / "mine").symlink_to(SYSTEM_PYTHON)
        (public / "program.py").write_text(
            "import json, os, sys\nkept = bytes(30 << 20)  # @kept\n"
            "facts = [os.getresuid(), os.getppid(), dict(os.environ), sys.stdin.read()]\n"
            "print(json.dumps(facts))\n"
            "exit(3)\n"
        )
        env = {
            **ENVIRONMENT,
            "PATH": f"{public}:/usr/bin",
            "VIRTUAL_ENV": "/venv",
            "PWD": str(public),
        }
        with started(
            *user(), "-o", "p.json", "--", "mine", "program.py", cwd=public, env=env
        ) as job:
            output, errors = job.communicate("typed", timeout=TIMEOUT)
        assert job.returncode == 3, errors
        uids, parent, seen, typed = json.loads(output)
        assert (uids, parent, typed) == ([NOBODY.pw_uid] * 3, job.pid, "typed")
        assert (
            seen["PATH"] == env["PATH"]
            and seen["VIRTUAL_ENV"] == "/venv"
            and "SUDO_UID" not in seen
        )
        assert (public / "p.json").stat().st_uid == NOBODY.pw_uid
        with measured():
            assert Profile(public / "p.json", public / "program.py").sum(
                "kept", "held_mb"
            ) == pytest.approx(30, rel=0.01)

    def test_the_program_keeps_its_terminal(self, public, user):
        (public / "ask.py").write_text(
            "print('got', input('name? '))\nimport time; time.sleep(99)\n"
        )
        command = shlex.join([*user(), "-o", "p.json", "--", SYSTEM_PYTHON, "ask.py"])
        with Terminal(public) as terminal:
            terminal.type(f"trap : INT; {command}; echo status=$?", "Enter")
            terminal.screen_with(r"name\? *\n")
            terminal.type("Ada", "Enter")
            terminal.screen_with("got Ada")
            terminal.type("C-c")
            assert "wrote p.json" in terminal.screen_with("status=130")

    def test_the_report_keeps_the_users_width(self, public, user):
        command = [*user(), "-o", "-", "--", SYSTEM_PYTHON, "-c", "sum(range(10**7))"]
        with started(*command, cwd=public, env={**ENVIRONMENT, "COLUMNS": "60"}) as job:
            assert 50 < max(map(len, job.communicate(timeout=TIMEOUT)[0].splitlines())) <= 60

    def test_repeated_runs(self, public, user):
        with started(
            *user(),
            "--repeat",
            2,
            "-o",
            "p.json",
            "--",
            SYSTEM_PYTHON,
            "-c",
            "bytes(30 << 20)",
            cwd=public,
        ) as job:
            assert job.wait(TIMEOUT) == 0, job.stderr.read()
        with measured():
            assert Profile(public / "p.json").ours["totals"]["n_malloc_mb"] > 60

    def test_attach(self, public, user):
        with started(SYSTEM_PYTHON, "-c", "input('\\n')") as target:
            target.stdout.readline()
            with started(*user(), "--duration", 0.2, "-p", target.pid, cwd=public) as job:
                assert job.wait(TIMEOUT) == 0, job.stderr.read()
        assert (public / "scalene-profile.json").stat().st_uid == NOBODY.pw_uid

    @pytest.mark.parametrize(
        ("policy", "program", "status", "phrase"),
        [
            ("NOPASSWD: /bin/true", "echo", 125, "leave out --sudo"),
            ("NOPASSWD: ALL", "/no-such-program", 127, "cannot run"),
        ],
    )
    def test_failures(self, public, user, policy, program, status, phrase):
        with started(*user(policy), "--", program, "ran", cwd=public) as job:
            output, errors = job.communicate(timeout=TIMEOUT)
        assert (job.returncode, output) == (status, "") and phrase in errors


@pytest.mark.usefixtures("bpf")
@pytest.mark.parametrize("through_script", [False, True])
def test_a_setuid_program_keeps_its_bit(public, unprivileged, through_script):
    """It belongs to a user with no rights of their own."""
    program = shutil.copy(SYSTEM_PYTHON, public / "python")
    os.chown(program, 4321, 4321)
    program.chmod(0o4755)
    script = public / "script"
    script.write_text(f"#! {program} -IS\nimport os; print(os.geteuid())\n")
    script.chmod(0o755)
    command = [script] if through_script else [program, "-IS", script]
    bare = subprocess.check_output(command, text=True, **AS_NOBODY)
    if bare != "4321\n":
        pytest.skip("setuid has no effect in the temporary directory")
    assert run("--", *command, **unprivileged).stdout == bare
