"""How the program ended: its status, its signal, or the OOM killer."""

import json
import os
import signal
from pathlib import Path

import pytest
from harness import BINARY, MEASURES, ROOT, SYSTEM_PYTHON, TIMEOUT, Profile, run, started

pytestmark = MEASURES
each_method = pytest.mark.parametrize("options", [[], ["--no-bpf"]], ids=["bpf", "no-bpf"])
# Without BPF only polls find a wrapper's child, so it must outlast a hold-up of the profiler.
START = "import os, sys, time; time.sleep(0.5); "


def launched(tmp_path, options, code, prefix=()):
    output = tmp_path / "profile.json"
    result = run(*options, "-o", output, "--", *prefix, SYSTEM_PYTHON, "-Ic", START + code)
    return result.returncode, Profile(output).ours, " ".join(run("view", output).stdout.split())


@each_method
def test_a_launch_gives_the_commands_status_and_each_processs_own(tmp_path, options):
    shell = ["sh", "-c", '"$@"; exit 7', "-"]
    status, ours, report = launched(tmp_path, options, "sys.exit(3)", shell)
    assert ours["ending"]["status"] == status == 7 and "exited with status 7" in report
    assert ours["processes"][0]["ending"]["status"] == 3
    assert ours["processes"][0]["role"] == "main"


@each_method
def test_a_kill_is_not_taken_for_the_oom_killers(tmp_path, options):
    _, ours, report = launched(tmp_path, options, "os.kill(os.getpid(), 9)")
    ending = ours["ending"]
    assert (ending["status"], ending["signal"], ending["oom_killed"]) == (None, 9, False)
    assert "was killed by SIGKILL" in report and "OOM" not in report


@each_method
def test_an_attach_gives_the_signal_or_nothing_while_it_runs(tmp_path, options):
    output = tmp_path / "profile.json"
    with started(SYSTEM_PYTHON, "-Ic", "print(flush=True); input()") as target:
        target.stdout.readline()
        assert run(*options, "--duration", "0.1s", "-o", output, "-p", target.pid).returncode == 0
        assert "ending" not in Profile(output).ours
        with started(BINARY, *options, "-o", output, "-p", target.pid) as profiler:
            assert "profiling process" in profiler.stderr.readline()
            target.terminate()
            assert profiler.wait(TIMEOUT) == 0
    assert Profile(output).ours["ending"]["signal"] == signal.SIGTERM


@pytest.fixture
def small_cgroup():
    """A command's prefix that moves it to a new memory cgroup of 64 MB, below our own."""
    entries = [line.split(":") for line in Path("/proc/self/cgroup").read_text().splitlines()]
    own = {controllers: path for _, controllers, path in entries}
    if "memory" in own:
        parent, limit = Path("/sys/fs/cgroup/memory" + own["memory"]), "memory.limit_in_bytes"
    else:
        parent, limit = Path("/sys/fs/cgroup" + own.get("", "/none")), "memory.max"
    group = parent / f"scalene-bpf-test-{os.getpid()}"
    try:
        group.mkdir()
    except OSError as error:
        pytest.skip(f"cannot make a memory cgroup: {error}")
    try:
        if not (group / limit).exists():
            pytest.skip("our cgroup does not pass the memory controller on")
        (group / limit).write_text(str(64 << 20))
        for no_swap in (group / "memory.swap.max", group / "memory.swappiness"):
            if no_swap.exists():
                no_swap.write_text("0")
        yield ["sh", "-c", f'echo $$ > {group}/cgroup.procs && exec "$@"', "-"]
    finally:
        group.rmdir()


@each_method
def test_the_oom_killer_is_named(tmp_path, small_cgroup, options):
    code = "kept = [b'x' * (1 << 20) for _ in range(256)]"
    status, ours, report = launched(tmp_path, options, code, small_cgroup)
    assert status == 128 + ours["ending"]["signal"] == 128 + signal.SIGKILL
    assert ours["ending"]["oom_killed"]
    assert ours["ending"].get("oom_inferred", False) == bool(options)
    assert "• The program was killed" in report and "the OOM killer" in report


def test_a_worker_that_crashes_is_a_finding(tmp_path):
    code = (
        "import multiprocessing as m, resource as r; r.setrlimit(r.RLIMIT_CORE, (0, 0)); "
        "p = m.Process(target=lambda: (time.sleep(1), os.abort()), name='indexer'); "
        "p.start(); p.join()"
    )
    status, ours, report = launched(tmp_path, [], code)
    assert ours["ending"]["status"] == status == 0
    assert f"Process {ours['processes'][1]['pid']} (indexer) was killed by SIGABRT" in report


@pytest.mark.parametrize(
    "change, field",
    [
        ({"ending": {"signal": 1000}}, "signal"),
        ({"ending": 3}, "ending"),
        ({"stalls": [{"file": "a.py", "function": "f", "line": -1}]}, "line"),
        ({"stalls": "many"}, "stalls"),
    ],
)
def test_a_damaged_field_is_named(tmp_path, change, field):
    profile = json.loads((ROOT / "tests/fixtures/format-2.json").read_text())
    profile["scalene_bpf"].update(change)
    (tmp_path / "bad.json").write_text(json.dumps(profile))
    result = run("view", tmp_path / "bad.json")
    assert result.returncode != 0 and f'"{field}" field' in result.stderr
