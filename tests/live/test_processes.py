"""Trees of processes, crowds of tasks, and being killed."""

import collections
import concurrent.futures
import json
import os
import random
import re
import signal
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest
from harness import (
    BINARY,
    CPU,
    MEASURES,
    PROGRAMS,
    SYSTEM_PYTHON,
    TIMEOUT,
    Profile,
    attach,
    attached,
    each_python,
    launch,
    libc_code,
    run,
    started,
    wait_until,
)
from obeying import obedient, saved, tell
from tolerance import measured

pytestmark = MEASURES


def cpu_by_process(profile, mark):
    ours, numbers = profile.ours, {line["lineno"] for line in profile.lines(mark)}
    marked = {
        i
        for i, frame in enumerate(ours["frames"])
        if frame["file"] == str(profile.program) and frame["line"] in numbers
    }
    seconds = collections.Counter()
    for stack in ours["stacks"]:
        if marked & set(stack["frames"]):
            pid = ours["processes"][ours["threads"][stack["thread"]]["process"]]["pid"]
            seconds[pid] += sum(stack.get(field, 0) for field in CPU)
    return seconds


def children_of(pid):
    return set(
        map(int, subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split())
    )


def test_gunicorn_under_load_with_a_worker_replaced(tmp_path, record_property):
    listener = socket.create_server(("127.0.0.1", 0))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    truth = collections.Counter()

    def load(count):
        with concurrent.futures.ThreadPoolExecutor(6) as clients:
            for reply in clients.map(lambda _: opener.open(url, timeout=30).read(), range(count)):
                pid, spent, total = reply.split()
                assert int(total) == 71998200010000
                truth[int(pid)] += float(spent)

    command = ["/usr/bin/gunicorn", "-w", 4, "-b", f"fd://{listener.fileno()}", "web_app:app"]
    with listener, started(*command, cwd=PROGRAMS, pass_fds=[listener.fileno()]) as master:
        wait_until(lambda: load(20) or len(truth) == 4)
        old = set(truth)
        truth.clear()
        with attached("-p", master.pid, "-o", tmp_path / "p.json"):
            load(200)
            with concurrent.futures.ThreadPoolExecutor(1) as meanwhile:
                loading = meanwhile.submit(load, 100)
                os.kill(min(old), signal.SIGTERM)
                loading.result()
            wait_until(lambda: load(100) or sum(truth[pid] for pid in set(truth) - old) > 0.2)
        assert len(children_of(master.pid)) == 4

    profile = Profile(tmp_path / "p.json", PROGRAMS / "web_app.py")
    found = cpu_by_process(profile, "handler")
    record_property("workers", [f"{found[pid] / spent:.2f}" for pid, spent in truth.items()])
    with measured():
        assert len(truth) == 5 and found == pytest.approx(truth, rel=0.2, abs=0.03)
        assert profile.sum("handler", *CPU) == pytest.approx(sum(truth.values()), rel=0.1)
    report = run("view", profile.path).stdout
    assert all(re.search(rf"^  {pid} .* web_app.py:\d+ .*gunicorn", report, re.M) for pid in truth)


@each_python(lambda python: python.path == SYSTEM_PYTHON or python.version[1] in (8, 14))
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_pool_workers_that_live_briefly(tmp_path, python, method, record_property):
    profile = launch(tmp_path, python, "pool.py", method)
    truth = dict(profile.truth["workers"])
    record_property("ratio", f"{profile.sum('work', *CPU) / sum(truth.values()):.3f}")
    with measured():
        assert profile.sum("work", *CPU) == pytest.approx(sum(truth.values()), rel=0.1)
        assert set(cpu_by_process(profile, "work")) >= set(truth)
    assert set(cpu_by_process(profile, "work")) <= set(truth) and len(truth) == 8


def test_threads_that_live_under_a_millisecond(tmp_path, record_property):
    profile = launch(tmp_path, SYSTEM_PYTHON, "brief_threads.py")
    record_property("ratio", f"{profile.sum('work', *CPU) / profile.truth['work']:.3f}")
    with measured():
        assert profile.truth["median"] < 0.001
        assert profile.sum("work", *CPU) == pytest.approx(profile.truth["work"], rel=0.1)


def test_sixty_four_processes(tmp_path):
    program = tmp_path / "crowd.py"
    program.write_text(
        "import json, os, time\ngate, key = os.pipe()\nback, out = os.pipe()\n"
        "for _ in range(64):\n    if not os.fork():\n        os.read(gate, 1)\n"
        "        start = time.thread_time()\n        sum(range(1_000_000))  # @work\n"
        "        os.write(out, b'%f ' % (time.thread_time() - start))\n"
        "        kept = bytes(2 << 20)  # @kept\n        os._exit(0)\n"
        "input('ready\\n')\nos.write(key, bytes(64))\nfor _ in range(64): os.wait()\n"
        "print(json.dumps(sum(map(float, os.read(back, 9999).split()))))\n"
    )
    profile = attach(tmp_path, SYSTEM_PYTHON, program)
    assert len(cpu_by_process(profile, "work")) == 64
    with measured():
        assert profile.sum("work", *CPU) == pytest.approx(profile.truth, rel=0.1)
        assert profile.sum("kept", "n_malloc_mb") == pytest.approx(128, rel=0.05)


@pytest.mark.parametrize("options", [[], ["--no-bpf"]])
def test_several_targets_until_the_last_exits(tmp_path, options):
    with obedient() as one, obedient() as two, obedient() as bystander, attached(
        *options, "-p", one.pid, "-p", two.pid, "-o", tmp_path / "p.json"
    ) as profiler:
        first = tell(one, "first")
        one.communicate()
        tell(bystander, "third")
        second = tell(two, "second")
        two.communicate()
        assert profiler.wait(TIMEOUT) == 0
    profile = saved(tmp_path / "p.json")
    with measured():
        assert cpu_by_process(profile, "first") == pytest.approx({one.pid: first}, rel=0.1)
        assert cpu_by_process(profile, "second") == pytest.approx({two.pid: second}, rel=0.1)
    assert not cpu_by_process(profile, "third")


@pytest.mark.parametrize("method", [[], ["--no-bpf"]])
@pytest.mark.parametrize("children", [[], ["--no-children"]])
def test_children_behind_a_wrapper(tmp_path, method, children):
    wrapper = ["sh", "-c", 'sleep 0; env "$@"; true', "-"]
    with obedient(BINARY, *method, *children, "-o", tmp_path / "p.json", "--", *wrapper) as target:
        first = tell(target, "first")
        tell(target, "spawn")
        target.communicate()
    profile = saved(tmp_path / "p.json")
    with measured():
        assert profile.sum("first", *CPU) == pytest.approx(first, rel=0.1)
        assert (profile.sum("third", *CPU) > first / 3) == (not children)
    assert all(SYSTEM_PYTHON in process["command"] for process in profile.ours["processes"])


@each_python(lambda python: python.path == SYSTEM_PYTHON or python.version[1] == 8)
def test_other_programs_leave_no_rows(tmp_path, python):
    program = tmp_path / "caller.py"
    program.write_text("import subprocess\nfor _ in range(20): subprocess.run(['true'])\n")
    ours = launch(tmp_path, python, program).ours
    assert len(ours["processes"]) == len(ours["threads"]) == 1
    assert ours["threads"][0]["kernel_sec"] == ours["totals"]["kernel_sec"]


@pytest.mark.parametrize("options", [[], ["--no-bpf"]])
def test_waiting_for_a_cpu_is_pointed_out(tmp_path, options):
    program, one_cpu = tmp_path / "spin.py", min(os.sched_getaffinity(0))
    program.write_text(
        f"import os\nos.sched_setaffinity(0, [{one_cpu}])\nsum(range(20_000_000))  # @spin\n"
    )
    with started(
        "taskset",
        "-c",
        one_cpu,
        "sh",
        "-c",
        "while :; do :; done",
        start_new_session=False,
        process_group=0,
    ):
        profile = launch(tmp_path, SYSTEM_PYTHON, program, options=options)
    with measured():
        assert profile.sum("spin", "idle_sec") > profile.sum("spin", *CPU) / 2
        assert any("waiting for a CPU" in note for note in profile.trust["notes"])


def test_attaching_to_a_wrapper(tmp_path):
    with obedient("sh", "-c", '"$@"; true', "-") as shell:
        refused = run("--no-children", "-p", shell.pid, cwd=tmp_path)
        assert refused.returncode == 1 and "not Python" in refused.stderr
        with attached("-p", shell.pid, "-o", tmp_path / "p.json"):
            first = tell(shell, "first")
    with measured():
        assert saved(tmp_path / "p.json").sum("first", *CPU) == pytest.approx(first, rel=0.1)


def test_a_child_that_is_left_out_keeps_no_breakpoints(tmp_path):
    program = tmp_path / "fork.py"
    program.write_text(
        "import os, time\ninput('\\n')\n"
        "if not os.fork(): print(os.getpid(), flush=True)\ntime.sleep(99)\n"
    )
    with started(SYSTEM_PYTHON, program) as target:
        target.stdout.readline()
        clean = libc_code(target.pid)
        with attached("--no-children", "--exact", "-p", target.pid, cwd=tmp_path):
            print(file=target.stdin, flush=True)
            child = int(target.stdout.readline())
            wait_until(lambda: libc_code(child) == clean != libc_code(target.pid))


def test_a_program_that_never_stops_making_things(tmp_path):
    """Past each limit the figures still add up, and what lasts still gets its row."""
    program = tmp_path / "maker.py"
    program.write_text(
        "import json, mmap, os, threading, time\n"
        "def make(n): exec(compile('mmap.mmap(-1, 4096)', f'<made {n}>', 'exec'))  # @make\n"
        "for n in range(6000):\n"
        "    t = threading.Thread(target=make, args=[n]); t.start(); t.join()\n"
        "for _ in range(600): os.wait() if os.fork() else os._exit(len(mmap.mmap(-1, 4096)))\n"
        "if not (pid := os.fork()):\n    for _ in range(23): time.sleep(0.1)\n    os._exit(0)\n"
        "print(json.dumps(os.wait()[0]))\n"
    )
    profile = launch(tmp_path, SYSTEM_PYTHON, program, options=["--overhead", "0"])
    with measured():
        assert profile.sum("make", "n_malloc_mb") >= 6000 * 4096 / 2**20
        assert 500 < profile.trust["lost"]["functions_unnamed"] < 2000
    pids = [process["pid"] for process in profile.ours["processes"]]
    assert len(pids) < 530 and {0, profile.truth} <= set(pids)
    assert len(profile.ours["threads"]) < 2700


def bpf_programs(pid=None):
    """The ids of the programs that a process holds, or of all that are loaded."""
    if pid is None:
        listing = subprocess.check_output(["/usr/sbin/bpftool", "-j", "prog", "list"])
        return {program["id"] for program in json.loads(listing)}
    found = subprocess.run(
        ["grep", "-rhs", "^prog_id:", f"/proc/{pid}/fdinfo"], capture_output=True
    )
    return {int(line.split()[1]) for line in found.stdout.splitlines()}


def test_a_hundred_rounds_of_being_killed(tmp_path, record_property):
    program = tmp_path / "steady.py"
    program.write_text(
        "import hashlib, select, sys, threading, time, zlib\n"
        "def text(): return repr([bytes(n) for n in range(0, 9000, 300)]).encode()\n"
        "def work(): return hashlib.sha1(zlib.compress(text())).hexdigest()\n"
        "print(work(), flush=True)\nseen = set()\n"
        "while not select.select([sys.stdin], [], [], 0.001)[0]:\n"
        "    t = threading.Thread(target=lambda: seen.add(work())); t.start(); t.join()\n"
        "print(*seen)\n"
    )
    moments, loaded, probed, delays = random.Random(3), set(), 0, []
    with started(SYSTEM_PYTHON, program) as target:
        digest, clean = target.stdout.readline(), libc_code(target.pid)
        for number in range(100):
            with started(BINARY, "--exact", "-p", target.pid, cwd=tmp_path) as profiler:
                if number % 2:  # the others die as they load and attach
                    profiler.stderr.readline()
                time.sleep(moments.uniform(0, 0.12))
                loaded |= bpf_programs(profiler.pid)
                probed += libc_code(target.pid) != clean
                profiler.kill()
            # The guard holds the probes, and closes them once the profiler has gone.
            gone = time.monotonic()
            wait_until(lambda: libc_code(target.pid) == clean)
            delays.append(time.monotonic() - gone)
            assert "T" not in Path(f"/proc/{target.pid}/stat").read_text().split()[2].upper()
        assert target.communicate("\n", timeout=TIMEOUT) == (digest, "")
    record_property("rounds", f"{probed} with probes on; {len(loaded)} programs")
    wait_until(lambda: not loaded & bpf_programs())
    assert os.listdir(tmp_path) == ["steady.py"]
    with measured():
        assert probed >= 50 and len(loaded) >= 500
        assert max(delays) < 1
