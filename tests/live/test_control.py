"""Steering a capture while it runs: ctl, intervals and --live."""

import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    AS_NOBODY,
    BINARY,
    CPU,
    MEASURES,
    SYSTEM_PYTHON,
    Profile,
    Terminal,
    attached,
    libc_code,
    run,
    started,
    wait_until,
)
from obeying import PROGRAM, obedient, saved, tell
from tolerance import measured

pytestmark = MEASURES
both_methods = pytest.mark.parametrize("method", [[], ["--no-bpf"]], ids=["bpf", "sampler"])


def ctl(request, pid, **options):
    result = run("ctl", request, "--pid", pid, **options)
    assert (result.returncode, result.stderr) == (0, "")


def connect(pid):
    client = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    client.connect(f"\0scalene-bpf/{os.stat('/proc/self/ns/pid').st_ino}/{pid}")
    return client


def hooks(pid):
    """What a profiler has attached: the names of tracepoints, and the kinds of the rest."""
    links = json.loads(subprocess.check_output(["/usr/sbin/bpftool", "-j", "link", "list"]))
    text = subprocess.run(
        ["grep", "-rhs", "^link_id:", f"/proc/{pid}/fdinfo"], capture_output=True
    ).stdout
    ours = [link for link in links if str(link["id"]).encode() in text.split()]
    events = subprocess.run(
        ["find", f"/proc/{pid}/fd", "-lname", "*perf_event*"], capture_output=True
    ).stdout
    return {link.get("tp_name", link["type"]) for link in ours} | (
        {"perf_event"} if events else set()
    )


@both_methods
def test_only_the_time_switched_on_counts(tmp_path, method):
    with obedient() as target:
        tell(target, "rest")
        with attached(*method, "--off", "-p", target.pid, "-o", tmp_path / "p.json") as profiler:
            tell(target, "first")
            truth, least, most = 0, 0, 0
            for pid in (target.pid, profiler.pid):
                before = time.monotonic()
                ctl("--on", pid)
                ctl("--on", pid)
                on = time.monotonic()
                truth += tell(target, "second")
                least += time.monotonic() - on
                ctl("--off", pid)
                most += time.monotonic() - before
                tell(target, "third")
    profile = saved(tmp_path / "p.json")
    assert profile.sum("first", *CPU) == profile.sum("third", *CPU) == 0
    with measured():
        assert profile.sum("second", *CPU) == pytest.approx(truth, rel=0.1)
        assert least <= profile.json["elapsed_time_sec"] <= most
        assert profile.sum("rest", "wait_sec") == pytest.approx(
            profile.json["elapsed_time_sec"], rel=0.1
        )
    assert any("off for part" in note for note in profile.trust["notes"])


def test_while_off_only_forks_and_execs_are_watched(tmp_path):
    following = {"sched_process_fork", "sched_process_exec", "sched_process_exit", "iter"}
    with obedient() as target:
        clean = libc_code(target.pid)
        with attached("--off", "-p", target.pid, "-o", tmp_path / "p.json") as profiler:
            for _ in range(2):
                wait_until(lambda: hooks(profiler.pid) == following)
                wait_until(lambda: libc_code(target.pid) == clean)
                ctl("--on", target.pid)
                assert hooks(profiler.pid) >= {"sched_switch", "sys_exit", "perf_event"}
                assert libc_code(target.pid) != clean
                ctl("--off", target.pid)


def test_memory_that_comes_or_goes_while_off_is_on_no_line(tmp_path):
    with obedient() as target, attached("-p", target.pid, "-o", tmp_path / "p.json"):
        tell(target, "keep", 64)
        ctl("--off", target.pid)
        tell(target, "drop")
        ctl("--on", target.pid)
        tell(target, "keep", 40)
        ctl("--off", target.pid)
        tell(target, "keep", 100)
        ctl("--on", target.pid)
    profile = saved(tmp_path / "p.json")
    with measured():
        assert profile.sum("keep", "n_malloc_mb") == pytest.approx(104, rel=0.01)
        assert profile.sum("keep", "held_mb") == pytest.approx(40, rel=0.01)
    assert "held_mb" in profile.trust["estimates"]


def test_a_capture_that_was_never_on_says_so(tmp_path):
    result = run("--off", "--", SYSTEM_PYTHON, "-c", "sum(range(10**6))", cwd=tmp_path)
    assert result.returncode == 0 and "off the whole time" in result.stdout


@both_methods
def test_saving_changes_nothing_that_comes_later(tmp_path, method):
    output = tmp_path / "p.json"
    with obedient() as target, attached(*method, "-p", target.pid, "-o", output):
        tell(target, "rest")
        tell(target, "keep", 50)
        truth = 0
        for _ in range(3):
            truth += tell(target, "first")
            ctl("--save", target.pid)
            early = saved(output)
            with measured():
                assert early.sum("first", *CPU) == pytest.approx(truth, rel=0.1)
                assert early.sum("rest", "wait_sec") == pytest.approx(
                    early.json["elapsed_time_sec"], rel=0.1, abs=0.05
                )
                assert early.sum("keep", "held_mb") == pytest.approx(0 if method else 50, rel=0.01)
    final = saved(output)
    with measured():
        assert final.sum("first", *CPU) == pytest.approx(early.sum("first", *CPU), abs=0.01)
    assert final.sum("keep", "held_mb") == early.sum("keep", "held_mb")
    with measured():
        assert final.sum("rest", "wait_sec") == pytest.approx(
            final.json["elapsed_time_sec"], rel=0.05, abs=0.05
        )


def test_a_leak_beside_churn_is_named_while_it_runs_and_at_the_end(tmp_path):
    output, program = tmp_path / "profile.json", Path(PROGRAM).with_name("leak_in_churn.py")
    named = set()
    with started(
        BINARY, "--profile-interval", 1, "-o", output, "--", SYSTEM_PYTHON, program, 7, "one_by_one"
    ) as job:
        while job.poll() is None:
            time.sleep(0.2)
            if output.exists():
                profile = Profile(output, program)
                leaks = profile.json["files"][str(program)]["leaks"]
                named |= {(profile.json["elapsed_time_sec"], int(line)) for line in leaks}
    profile = Profile(output, program)
    assert {line for _, line in named} <= {line["lineno"] for line in profile.lines("leak")}
    with measured():
        assert len(named) >= 2


@both_methods
def test_a_pattern_gives_each_interval_alone(tmp_path, method):
    outputs = ["-o", tmp_path / "%Y/p-%H%M.json", "-o", tmp_path / "whole.json"]

    def intervals():
        return [saved(path) for path in sorted(tmp_path.glob("*/p-*.json"))]

    with obedient() as target:
        tell(target, "rest")
        with attached(*method, "--profile-interval", "300ms", *outputs, "-p", target.pid):
            tell(target, "keep", 30)
            first = tell(target, "first", 50_000_000)
            ended = time.monotonic()
            wait_until(lambda: any(part.json["start_time_perf"] > ended for part in intervals()))
            second = tell(target, "second")
    parts = intervals()
    busy = [part for part in parts if str(PROGRAM) in part.json["files"]]
    with measured():
        assert len(parts) >= 4
    for profiles in (busy, [saved(tmp_path / "whole.json")]):
        with measured():
            assert sum(p.sum("first", *CPU) for p in profiles) == pytest.approx(first, rel=0.1)
            assert sum(p.sum("second", *CPU) for p in profiles) == pytest.approx(second, rel=0.1)
            assert sum(p.sum("keep", "n_malloc_mb") for p in profiles) == pytest.approx(
                0 if method else 30, rel=0.01
            )
    assert not any(part.sum("first", *CPU) and part.sum("second", *CPU) for part in busy)
    for part, following in zip(parts, parts[1:]):
        elapsed = part.json["elapsed_time_sec"]
        with measured():
            assert part.sum("rest", "wait_sec") == pytest.approx(elapsed, abs=0.05)
        assert following.json["start_time_perf"] == pytest.approx(
            part.json["start_time_perf"] + elapsed, abs=1e-5
        )


def test_a_percent_sign_is_a_pattern_only_with_an_interval(tmp_path):
    assert run("-o", "100%d.json", "--", SYSTEM_PYTHON, "-c", "", cwd=tmp_path).returncode == 0
    assert os.listdir(tmp_path) == ["100%d.json"]
    result = run("--profile-interval", 1, "-o", "/proc/%H/p.json", "--", "echo", "ran")
    assert (result.returncode, result.stdout) == (
        125,
        "",
    ) and "cannot write /proc/" in result.stderr


def test_a_full_disk_leaves_the_previous_profile_whole(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        f'mount -t tmpfs -o size=1m none {disk} && exec "$@"',
        "-",
    ]
    with obedient() as target, started(
        *mount, BINARY, "--profile-interval", "0.1", "-o", disk / "p.json", "-p", target.pid
    ) as profiler:
        profiler.stderr.readline()
        inside = Path(f"/proc/{profiler.pid}/root{disk}")
        first = tell(target, "first")
        ctl("--save", target.pid)
        wait_until(
            lambda: (
                subprocess.run(
                    ["dd", "if=/dev/zero", f"of={inside}/filler", "oflag=append", "conv=notrunc"],
                    capture_output=True,
                )
                and run("ctl", "--save", "-p", target.pid).returncode == 1
            )
        )
        tell(target, "second")
        assert "No space left" in profiler.stderr.readline()
        previous = saved(inside / "p.json")
        assert previous.sum("first", *CPU) > 0 and previous.sum("second", *CPU) == 0
        (inside / "filler").unlink()
        wait_until(lambda: saved(inside / "p.json").sum("second", *CPU) > 0)
        wait_until(lambda: os.listdir(inside) == ["p.json"])
    with measured():
        assert previous.sum("first", *CPU) == pytest.approx(first, rel=0.1)


def test_who_may_control_it(public):
    binary, program = shutil.copy(BINARY, public), shutil.copy(PROGRAM, public)
    with obedient(program=program, **AS_NOBODY) as target, attached(
        "-p", target.pid, cwd=public
    ) as profiler:
        silent = [connect(target.pid) for _ in range(200)]
        for pid in (target.pid, profiler.pid):
            ctl("--off", pid, executable=binary, **AS_NOBODY)
            stranger = run("ctl", "--on", "-p", pid, executable=binary, user=4321, group=4321)
            assert stranger.returncode == 1 and "permission denied" in stranger.stderr
        assert "sched_switch" not in hooks(profiler.pid)
        for junk in (b"", b"\xff" * 9000, b"report x.exe", b"only nothing"):
            with connect(target.pid) as client:
                client.send(junk)
                assert client.recv(9999).startswith(b"error ")
        for client in silent:
            client.close()


def test_ctl_refuses_a_socket_that_another_user_made(public):
    answer_all = (
        "import os, socket, sys\ns = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)\n"
        "s.bind(f\"\\0scalene-bpf/{os.stat('/proc/self/ns/pid').st_ino}/{sys.argv[1]}\")\n"
        "s.listen(); print(flush=True)\nwhile c := s.accept()[0]: c.recv(99) and c.send(b'ok')\n"
    )
    with started("sleep", 99) as target, started(
        SYSTEM_PYTHON, "-c", answer_all, target.pid, **AS_NOBODY
    ) as stranger:
        stranger.stdout.readline()
        result = run("ctl", "--on", "-p", target.pid)
    assert result.returncode == 1 and "another user" in result.stderr

    command = [shutil.copy(BINARY, public), "--", SYSTEM_PYTHON, "-c", "input('\\n')"]
    with started(*command, cwd=public, **AS_NOBODY) as own_profiler:
        own_profiler.stdout.readline()
        ctl("--off", own_profiler.pid)


def test_a_report_for_a_worker_holds_only_what_it_could_read(public):
    secret = public / "secret.py"
    secret.write_text("import time\ntime.sleep(0.2)  # hunter2\n")
    secret.chmod(0o600)
    program = public / "program.py"
    program.write_text(
        "import os, secret, socket\n"
        "name = f\"\\0scalene-bpf/{os.stat('/proc/self/ns/pid').st_ino}/{os.getpid()}\"\n"
        "def ask():\n    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as s:\n"
        "        s.connect(name); s.send(b'report .txt')\n"
        "        report = open(socket.recv_fds(s, 99, 1)[1][0]).read()\n"
        "    print('secret' + '.py' in report, 'hunter' + '2' in report, flush=True)\n"
        f"ask()\nos.wait() if os.fork() else (os.setuid({AS_NOBODY['user']}), ask())\n"
    )
    assert (
        run("-o", public / "p.json", "--", SYSTEM_PYTHON, program).stdout
        == "True True\nTrue False\n"
    )


def test_ctl_inside_a_container_finds_the_profiler_outside(tmp_path):
    container = ["unshare", "--pid", "--net", "--fork", "--mount-proc"]
    with obedient(*container) as outer, attached(
        "--off", "-p", outer.pid, cwd=tmp_path
    ) as profiler:
        inner = subprocess.check_output(["pgrep", "-P", str(outer.pid)], text=True).strip()
        subprocess.run(
            ["nsenter", "-t", inner, "-p", "-n", "-m", BINARY, "ctl", "--on", "-p", "1"], check=True
        )
        assert "sched_switch" in hooks(profiler.pid)


@pytest.mark.parametrize(
    ("arguments", "status", "phrase"),
    [
        ("ctl --on", 2, "--pid PID"),
        ("ctl -p 1", 2, "--on|--off|--save"),
        ("ctl --on --off -p 1", 2, "not both"),
        ("ctl --on -p 2147483647", 1, "no such process"),
        (f"ctl --on -p {os.getpid()}", 1, "neither a profiler"),
        ("--profile-interval 0 -p 1", 2, "0.1 seconds"),
        ("--live -- echo ran", 125, "needs a terminal"),
    ],
    ids=range(7),
)
def test_mistakes(tmp_path, arguments, status, phrase):
    result = run(*arguments.split(), cwd=tmp_path, start_new_session=True)
    assert (result.returncode, result.stdout) == (status, "") and phrase in result.stderr


BUSY = (
    "import threading, time\ndef nap(): time.sleep(999)\n"
    "threading.Thread(target=nap, daemon=True).start()\nprint('from the program', flush=True)\n"
    "while True: sum(range(999))  #\x1b[2J\n"
)


@both_methods
@pytest.mark.parametrize("ending", ["q", "C-c"])
def test_live_sorts_and_restores_the_terminal(tmp_path, method, ending):
    (tmp_path / "busy.py").write_text(BUSY)
    with Terminal(tmp_path) as terminal, started(SYSTEM_PYTHON, tmp_path / "busy.py") as target:
        command = f"{BINARY} {' '.join(method)} --live -o p.json -p {target.pid}"
        terminal.type(
            f"trap : INT; modes=$(stty -g); {command}; [ $modes = $(stty -g) ] && echo same$?",
            "Enter",
        )
        terminal.screen_with(r"▼CPU.*\nbusy.py:5 +\d+%.*sum\(range\(999\)\)  #␛\[2J")
        terminal.type("w")
        terminal.screen_with(r"▼wait.*\nbusy.py:2 +(99|100|101)%")
        terminal.tmux("resize-window", "-x", 50, "-y", 12)
        assert "native" not in terminal.screen_with(r"line +CPU +▼wait\n")
        terminal.type(ending)
        assert "▼" not in terminal.screen_with("same0")
        assert terminal.tmux("display", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"
        assert target.poll() is None
    with measured():
        assert Profile(tmp_path / "p.json").trust["samples"] > 100


def test_live_leaves_a_launched_program_its_output(tmp_path):
    (tmp_path / "busy.py").write_text(BUSY)
    with Terminal(tmp_path, height=30) as terminal:
        terminal.type(f"{BINARY} --live -o p.json -- {SYSTEM_PYTHON} busy.py", "Enter")
        assert "from the program" in terminal.screen_with(r"▼CPU.*\nbusy.py:5 +\d+%")
        terminal.type("C-c")
        screen = terminal.screen_with("wrote p.json")
        assert "KeyboardInterrupt" in screen and "▼" not in screen
        assert terminal.tmux("display", "-p", "#{scroll_region_lower}") == "29\n"
