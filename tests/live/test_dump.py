"""`scalene-bpf dump`: threads, locks, deadlocks, tasks and values. None of it needs BPF."""

import contextlib
import json
import os
import shutil
import signal
import tempfile
from pathlib import Path

import containers
import pytest
from harness import (
    AS_NOBODY,
    BINARY,
    PROGRAMS,
    SYSTEM_PYTHON,
    each_python,
    run,
    started,
    wait_until,
)

DEADLOCKS = [
    ["audit", "transfer"],
    ["by_acquire", "by_condition"],
    ["joined", "joiner"],
    ["reenter"],
]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root to set the target up")


def dump(pid, *options):
    result = run("dump", "-p", pid, "--json", *options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["processes"]


def at_rest(pid, *options):
    """A dump from when every thread has come to its last wait."""
    previous = None

    def unchanged():
        nonlocal previous
        (process,) = dump(pid, *options)
        before, previous = previous, process
        return process == before and all(t["still"] and not t["gil"] for t in process["threads"])

    wait_until(unchanged)
    return previous


def by_name(things):
    return {thing["name"]: thing for thing in things}


def functions(thing):
    return [frame["function"].split(".")[-1] for frame in thing["frames"]]


def deadlocks(process):
    names = {thread["tid"]: thread["name"] for thread in process["threads"]}
    return sorted(sorted(names[tid] for tid in cycle) for cycle in process["deadlocks"])


@contextlib.contextmanager
def ready(*command, **options):
    with started(*command, **options) as target:
        assert target.stdout.readline() == "ready\n", target.stderr.read()
        yield target


@each_python()
def test_threads_locks_and_deadlocks(python):
    with ready(python.path, PROGRAMS / "stuck.py") as target:
        process = at_rest(target.pid)
        print(file=target.stdin, flush=True)
        truth = json.loads(target.stdout.readline())
    threads = by_name(process["threads"])
    assert set(threads) == {"MainThread", *truth["threads"]}
    for name, (tid, stack) in truth["threads"].items():
        found = [
            [f["function"].split(".")[-1], f["file"], f["line"]] for f in threads[name]["frames"]
        ]
        assert (threads[name]["tid"], found, threads[name]["daemon"]) == (tid, stack, True)
    main = threads["MainThread"]
    assert (main["state"], main["syscall"], main["daemon"]) == ("sleeping", "read", False)

    assert deadlocks(process) == DEADLOCKS

    def awaited(name):
        return threads[name]["waits_for"]["lock"]

    for waiter, lock, name, holder, taken_in in [
        ("transfer", "ledger", "ledger", "audit", "audit"),
        ("audit", "accounts", "accounts", "transfer", "transfer"),
        ("late", "accounts", "accounts", "transfer", "transfer"),
        ("by_condition", "guard", "Store.guard", "by_acquire", None),
    ]:
        assert awaited(waiter) == {
            "address": truth["locks"][lock],
            "type": "RLock" if lock == "guard" else "Lock",
            "name": name,
            "holder": threads[holder]["tid"],
            "taken_in": taken_in,
            "abandoned": False,
        }
        assert threads[holder]["holds"] == [awaited(waiter)]
    assert awaited("by_acquire")["name"] == "Store.changed"
    for waiter in ("after-hand", "after-left", "after-condition", "after-orphan"):
        assert awaited(waiter)["holder"] is None, waiter
        assert awaited(waiter)["abandoned"] == (waiter == "after-orphan")
    assert threads["consumer"]["waits_for"] == {"kind": "condition", "timeout": False}
    assert threads["consumer"]["holds"] == []

    # Each of these is in a cycle of waits that has a way out.
    assert threads["timed"]["waits_for"]["timeout"]
    assert awaited("timed")["holder"] == threads["timed-other"]["tid"]
    joining = {"kind": "join", "timeout": True, "thread": threads["timed-joined"]["tid"]}
    assert threads["timed-joiner"]["waits_for"] == joining
    assert len(process["notes"]) == 4
    for name in ("rescuer", "timer", "took-over", "signalled"):
        assert any(f"hread {threads[name]['tid']} " in note for note in process["notes"]), name


@each_python()
def test_a_healthy_pool_has_no_deadlock(python):
    with ready(python.path, PROGRAMS / "stuck.py", "pool") as target:
        looks = [dump(target.pid)[0] for _ in range(10)]
    assert [process["deadlocks"] for process in looks] == [[]] * len(looks)
    assert {len(process["threads"]) for process in looks} == {9}
    assert any(thread["waits_for"] for process in looks for thread in process["threads"])


@each_python()
def test_tasks_and_locals(python):
    with started(python.path, PROGRAMS / "stuck_tasks.py") as target:
        addresses, values = (json.loads(target.stdout.readline()) for _ in range(2))
        process = at_rest(target.pid, "--locals")
        plain = [run("dump", "-p", target.pid, *more).stdout for more in ([], ["--json"])]
        text = run("dump", "-p", target.pid, "--locals").stdout
    assert ("in-python" in addresses) == (python.version < (3, 14))
    tasks = by_name(process["tasks"])
    assert {name: task["address"] for name, task in tasks.items()} == addresses
    assert process["unread_tasks"] == 0
    sleeper = "sleeper\x1b[2J"
    (unnamed,) = (name for name in addresses if name.startswith("Task-") and name != "Task-1")
    for name, state, stack, awaited in [
        ("Task-1", "running", ["main"], None),
        (sleeper, "waiting", ["sleep", "inner", "outer"], []),
        ("in-python", "waiting", ["sleep", "inner", "outer"], []),
        ("follower", "waiting", ["follow"], [sleeper]),
        ("gatherer", "waiting", ["follow"], [sleeper, unnamed]),
        ("spinner", "ready", ["__sleep0", "sleep", "spin"], None),
        ("unstarted", "new", ["inner"], None),
    ]:
        if name in addresses:
            task = tasks[name]
            assert (task["state"], functions(task)) == (state, stack)
            expected = awaited and [addresses[other] for other in awaited]
            assert (task["awaits"] and task["awaits"]["tasks"]) == expected
    assert tasks[sleeper]["frames"][0]["locals"]["delay"] == "1000"

    (thread,) = process["threads"]
    frames = dict(zip(functions(thread), thread["frames"]))
    found = {**frames["values"]["locals"], **frames["block"]["locals"]}
    assert {name: found[name] for name in values} == values
    assert found["shared"] == "'in a cell'"
    assert found["long_text"] == repr(("hunter2" * 9)[:60]) + "..."
    assert found["many"] == "[0, 1, 2, 3, 4, 5, ... 1000 in all]"
    assert (found["loop"], found["members"]) == ("[[[... 1 in all]]]", "<set of 2>")
    assert "deleted" not in found
    assert "hunter2" in text and "\x1b" not in text and "\u202e" not in text
    assert all("sleeper" in output and "hunter2" not in output for output in plain)


HOG = """
import ctypes, threading, time
def wanting():
    while True:
        time.sleep(0.001)
threading.Thread(target=wanting, name="wanting").start()
print("ready", flush=True)
ctypes.PyDLL(None).sleep(1000)
"""


@each_python()
def test_the_gil_and_c_frames(python):
    def roles():
        threads.update(by_name(dump(target.pid, "--native")[0]["threads"]))
        if threads["MainThread"]["syscall"] == "clock_nanosleep" and threads["MainThread"]["still"]:
            return threads["MainThread"]["gil"], threads["wanting"]["gil"]

    threads = {}
    with ready(python.path, "-c", HOG) as target:
        wait_until(
            lambda: roles() == ((None, None) if python.free_threaded else ("holds", "wants"))
        )
    names = [frame["function"] for frame in threads["MainThread"]["native_frames"]]
    assert "nanosleep" in names[0] and any(name.strip("_") == "sleep" for name in names)


def test_a_running_thread_has_no_c_frames_and_says_so():
    script = "import threading\nwith threading.Lock():\n print('ready', flush=True)\n while 1: pass"
    with ready(SYSTEM_PYTHON, "-c", script) as target:
        wait_until(lambda: dump(target.pid)[0]["threads"][0]["frames"][0]["line"] == 4)
        text = run("dump", "-p", target.pid, "--native").stdout
    assert "running, holds the GIL\n  holds Lock (0x" in text
    assert "no C frames" in text and "<module> (<string>:4)" in text


def test_text_and_an_undisturbed_target():
    def switches():
        files = Path(f"/proc/{target.pid}/task").glob("*/status")
        return {f: [n for n in f.read_text().splitlines() if "switches" in n] for f in files}

    with ready(SYSTEM_PYTHON, PROGRAMS / "stuck.py") as target:
        threads = by_name(at_rest(target.pid)["threads"])
        before = switches()
        text = run("dump", "-p", target.pid, "--locals", "--native").stdout
        assert switches() == before
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: {t["state"] for t in dump(target.pid)[0]["threads"]} == {"stopped"})
        assert deadlocks(dump(target.pid)[0]) == DEADLOCKS
    assert text.count("\nDeadlock:\n") == len(DEADLOCKS)
    transfer, audit = threads["transfer"], threads["audit"]
    ledger = f"Lock ledger ({audit['holds'][0]['address']})"
    held = f'held by thread {audit["tid"]} "audit"'
    assert f'  thread {transfer["tid"]} "transfer" waits for {ledger}, {held}\n' in text
    assert f"  holds {ledger}, taken in audit\n" in text


FAMILY = """
import os, subprocess, time
subprocess.Popen(["sleep", "1000"])
if os.fork() == 0:
    print("ready", flush=True)
time.sleep(1000)
"""


def test_children_and_wrappers():
    with ready("sh", "-c", '"$0" -c "$1"; true', SYSTEM_PYTHON, FAMILY) as shell:
        parent, child = dump(shell.pid)
        assert (parent["parent"], child["parent"]) == (shell.pid, parent["pid"])
        assert functions(child["threads"][0]) == ["<module>"]
        assert len(dump(parent["pid"], "--no-children")) == 1
        assert len(dump(child["pid"], "-p", parent["pid"])) == 2
        refused = run("dump", "-p", shell.pid, "--no-children")
    assert refused.returncode == 1 and "is not Python" in refused.stderr


def test_a_deep_stack_is_marked():
    script = """
import sys
sys.setrecursionlimit(9000)
def down(n): down(n - 1) if n else (print("ready", flush=True), input())
down(5000)"""
    with ready(SYSTEM_PYTHON, "-c", script) as target:
        (thread,) = at_rest(target.pid)["threads"]
    assert functions(thread) == ["down"] * 2048 and not thread["frames_complete"]


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ([], 2, "dump needs a process"),
        (["1234"], 2, "a process goes after -p"),
        (["-p", 2**31 - 1], 1, "has exited"),
        (["-p", 2**31 - 1, "--duration", 1], 2, "does not apply to dump"),
    ],
)
def test_mistakes(arguments, status, message):
    result = run("dump", *arguments)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


@needs_root
def test_in_a_container(tmp_path):
    root = containers.make_root(tmp_path, "stuck.py")
    with ready(*containers.inside(root), SYSTEM_PYTHON, "/app/stuck.py") as target:
        assert deadlocks(at_rest(target.pid)) == DEADLOCKS


@needs_root
def test_without_root():
    # Where Yama lets a user read only descendants, the target has to allow more.
    allow = "import ctypes; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1))"
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        binary, program = (shutil.copy(path, directory) for path in (BINARY, PROGRAMS / "stuck.py"))
        script = f"{allow}; __file__ = {program!r}; exec(open(__file__).read())"

        def as_nobody(pid):
            with started(binary, "dump", "--json", "-p", pid, cwd="/", **AS_NOBODY) as dumper:
                return json.loads(dumper.communicate()[0]), dumper.returncode

        with ready(SYSTEM_PYTHON, "-c", script, cwd="/", **AS_NOBODY) as target:
            at_rest(target.pid)
            found, status = as_nobody(target.pid)
        assert (deadlocks(found["processes"][0]), status) == (DEADLOCKS, 0)
        with ready(SYSTEM_PYTHON, program) as target:
            found, status = as_nobody(target.pid)
        assert status == 1 and "no permission" in found["errors"][0]["message"]
