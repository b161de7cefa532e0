"""`scalene-bpf heap`. The truth is tracemalloc's, the program's or the kernel's. None needs BPF."""

import contextlib
import ctypes.util
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import containers
import pytest
from browser import Chromium
from harness import (
    AS_NOBODY,
    BINARY,
    ENVIRONMENT,
    PROGRAMS,
    SYSTEM_PYTHON,
    TIMEOUT,
    attached,
    each_python,
    run,
    started,
    wait_until,
)
from pytest import approx

SCALE = 10_000
CASES = PROGRAMS / "heap_cases.py"
MUSL_PYTHON = Path("~/.cache/scalene-bpf/musl/bin/python3").expanduser()
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root to set the target up")
# One for each of CPython's allocators, and for the older size of pools.
each_allocator = each_python(
    lambda python: (
        not python.is_venv
        and (python.version[:2], python.free_threaded) in [((3, 8), False), ((3, 14), True)]
        or python.path == SYSTEM_PYTHON
    )
)


class Heap:
    def __init__(self, text):
        self.ours = json.loads(text)["scalene_bpf"]
        self.json = self.ours["heap"]
        self.holders = {holder["path"]: holder for holder in self.json["holders"]}
        self.types = {row["name"]: row for row in self.json["types"]}
        self.parts = {name: part["mb"] for name, part in self.json["parts"].items()}
        self.mb = self.json["resident"]["mb"]

    def held(self, path):
        return self.holders.get(path, {"mb": 0})["mb"]


def look(pid, *options):
    result = run("heap", "-p", pid, "--json", *options)
    assert result.returncode == 0, result.stderr
    return Heap(result.stdout)


def kernel_mb(pid, field, file="status"):
    text = Path(f"/proc/{pid}/{file}").read_text()
    return int(re.search(rf"^{field}:\s+(\d+)", text, re.M)[1]) / 1024


def wait_for_rest(*pids):
    """A process says that it is ready a moment before it comes to rest."""
    wait_until(lambda: all("State:\tS" in Path(f"/proc/{pid}/status").read_text() for pid in pids))


@contextlib.contextmanager
def case(name, *arguments, python=SYSTEM_PYTHON, prefix=(), **options):
    with started(*prefix, getattr(python, "path", python), CASES, name, *arguments, **options) as p:
        assert p.stdout.readline() == "ready\n", p.stderr.read()
        yield p


def check_planted(python, tolerance=0.1, **variables):
    command = [python, PROGRAMS / "holders.py", str(SCALE)]
    env = {**ENVIRONMENT, **variables}
    traced = subprocess.check_output([*command, "traced"], input=b"\n", env=env, timeout=TIMEOUT)
    with started(*command, "plain", env=env) as target:
        assert target.stdout.readline(), target.stderr.read()
        heap = look(target.pid)
        assert heap.mb == approx(kernel_mb(target.pid, "RssAnon"), abs=0.1)
    truth = json.loads(traced)
    assert {path: heap.held(path) for path in truth} == approx(truth, rel=tolerance)
    assert heap.types["__main__.Order"]["count"] == heap.types["__main__.Point"]["count"] == SCALE
    assert heap.holders["__main__.QUEUE"]["count"] == approx(SCALE, rel=0.01)
    assert heap.holders["__main__.is_known.<closure>.seen"]["type"] == "set"
    assert sum(heap.parts.values()) == approx(heap.mb, abs=0.001)
    objects = sum(row["mb"] for row in heap.types.values())
    assert objects == approx(heap.parts["objects"] + heap.parts["garbage"], abs=0.01)
    return heap


@each_python()
def test_planted_holders_have_tracemallocs_sizes(python):
    heap = check_planted(python.path)
    assert heap.parts["unexplained"] < 0.1 * heap.mb
    assert heap.parts["garbage"] < 0.5
    assert heap.json["unread"] == 0 and heap.json["changed"] < 20


@pytest.mark.parametrize("allocator", ["malloc", "debug", "jemalloc", "tcmalloc_minimal", "musl"])
def test_other_allocators(allocator):
    if allocator in ("malloc", "debug"):
        # The block of an instance's values counts whole, with the debugging hooks' padding.
        tolerance = 0.2 if allocator == "debug" else 0.1
        heap = check_planted(SYSTEM_PYTHON, tolerance, PYTHONMALLOC=allocator)
        assert heap.parts["unexplained"] < 0.1 * heap.mb
    elif allocator == "musl" and MUSL_PYTHON.exists():
        check_planted(MUSL_PYTHON)
    elif allocator != "musl" and (library := ctypes.util.find_library(allocator)):
        check_planted(SYSTEM_PYTHON, LD_PRELOAD=library)
    else:
        pytest.skip(f"{allocator} is not installed")


def test_two_million_instances_are_counted():
    with case("instances", 2_000_000) as target:
        heap = look(target.pid)
    assert heap.types["__main__.Item"]["count"] == 2_000_000
    assert heap.holders["__main__.ITEMS"]["count"] == 2_000_001
    assert "complex" not in heap.types


@each_allocator
def test_the_rest_of_memory_is_told_apart_and_none_is_made_resident(python):
    with case("parts", python=python) as target:
        fields = ["RssAnon", "RssFile", "VmPTE"]
        wait_for_rest(target.pid)
        before = [kernel_mb(target.pid, field) for field in fields]
        heap = look(target.pid)
        assert [kernel_mb(target.pid, field) for field in fields] == before
    assert heap.mb == approx(before[0], abs=0.1)
    assert heap.parts["garbage"] == approx(20, rel=0.05)
    assert heap.parts["unexplained"] == approx(20, rel=0.05)
    assert heap.parts["free_malloc"] == approx(20, rel=0.15)
    # mimalloc keeps the large blocks that were freed, too.
    assert 17 < heap.parts["free_python"] < (90 if python.free_threaded else 23)
    (blocks,) = (row for row in heap.json["c_blocks"] if row["bytes"] == 30016)
    assert blocks["count"] == 20 * 2**20 // 30000


@each_allocator
def test_only_real_references_hold(python):
    with case("sharing", python=python) as target:
        heap = look(target.pid)
    assert heap.held("__main__.OWNER") == approx(10, rel=0.05)
    for path in ("WEAK", "EMPTIED", "BY_ID", "IN_ORDER"):
        assert heap.held(f"__main__.{path}") < 0.3, path
    (shared,) = (each for each in heap.holders.values() if each.get("shared") and each["mb"] > 5)
    assert {shared["path"][:-3], shared["also"]} == {"__main__.BY_ID", "__main__.IN_ORDER"}
    assert (shared["type"], shared["mb"]) == ("__main__.Item", approx(10, rel=0.05))
    assert heap.held("__main__.NEAR") < 0.1
    assert heap.holders["__main__.NEAR.data"]["also"] == "__main__.FAR[0]"
    assert heap.holders["__main__.CHAIN"]["count"] >= 100_001
    assert sum("CHAIN" in path for path in heap.holders) <= 3
    assert heap.held("<C code>.<__main__.Item>") == approx(10, rel=0.05)
    # mimalloc clears the block, and so has it in RAM.
    assert heap.held("__main__.UNTOUCHED") < 5 or python.free_threaded


def test_pages_that_forks_share_count_once():
    with case("forks") as target:
        children = Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text().split()
        family = [target.pid, *children]
        wait_for_rest(*family)
        before = sum(kernel_mb(pid, "Pss_Anon", "smaps_rollup") for pid in family)
        heap = look(target.pid)
        after = sum(kernel_mb(pid, "Pss_Anon", "smaps_rollup") for pid in family)
        alone = look(children[0])
        assert alone.mb == approx(kernel_mb(children[0], "RssAnon"), abs=0.1)
        assert look(target.pid, "--no-children").json["processes"] == 1
    assert heap.json["processes"] == 4
    assert after == approx(before, abs=0.1) and heap.mb == approx(before, rel=0.01)
    for each in (heap, alone):
        assert each.held("__main__.SHARED") == approx(40, rel=0.03)
        assert each.holders["__main__.SHARED"]["count"] == approx(40_000, rel=0.03)
    assert heap.held("__main__.OWN") == approx(30, rel=0.03)


@pytest.fixture(scope="module")
def growth(tmp_path_factory):
    """A profile of two looks, between which LOG grew by 8 MB."""
    path = tmp_path_factory.mktemp("growth") / "heap.sbpf"
    with case("grows") as target:
        command = [BINARY, "heap", "-p", target.pid, "--duration", "5m", "-o", path, "-o", "-"]
        with started(*command) as looker:
            assert "looking again" in looker.stderr.readline()
            print(file=target.stdin, flush=True)
            target.stdout.readline()
            looker.send_signal(signal.SIGINT)
            report, errors = looker.communicate(timeout=TIMEOUT)
            assert looker.returncode == 0, errors
    return path, report


def test_what_grew_is_named(growth):
    path, report = growth
    heap = Heap(run("view", path, "--json").stdout)
    assert heap.holders["__main__.LOG"]["growth_mb"] == approx(8, rel=0.05)
    assert heap.holders["__main__.STEADY"]["growth_mb"] == 0
    assert heap.types["__main__.Item"]["growth_count"] == 1024
    assert "__main__.LOG (dict) is what grows" in report
    assert "__main__.STEADY (list) holds most of the memory" in report
    assert run("view", path).stdout == report


def test_the_page_has_a_graph_of_holders(growth, tmp_path):
    assert run("view", growth[0], "-o", tmp_path / "page.html").returncode == 0
    cells = ".flame-cells button"
    with Chromium() as browser:
        browser.open(tmp_path / "page.html")
        assert [tab.text for tab in browser.all("header nav a")] == ["Heap"]
        steady, log = (browser.one(cells, name).rect["width"] for name in (".STEADY", ".LOG"))
        assert steady / log == approx(30 / 8, rel=0.1)
        browser.one(cells, ".LOG").click()
        assert "__main__.LOG · dict" in browser.text(".flame-choice")
        assert not browser.all(cells, ".STEADY")
        browser.one(".segments button", "Growth").click()
        assert browser.one(cells, ".LOG").rect["width"] > 0.8 * browser.one(cells).rect["width"]
        assert "1,024" in browser.one("tr", "__main__.Item").text
        assert browser.complaints() == []


def test_a_heap_is_no_run_to_compare_or_merge(growth, tmp_path):
    path = growth[0]
    for command in (["diff", path, path], ["merge", path, "-o", tmp_path / "sum.json"]):
        result = run(*command)
        assert result.returncode != 0 and "heap -p PID --duration" in result.stderr


@each_allocator
def test_a_heap_that_churns_is_read_and_shows_no_growth(python):
    with case("churns", python=python) as target:
        result = run("heap", "-p", target.pid, "--duration", "300ms", "--json")
        assert target.poll() is None
    heap = Heap(result.stdout)
    assert heap.holders["__main__.STEADY"]["count"] >= 200_001
    assert abs(heap.holders["__main__.STEADY"]["growth_mb"]) < 0.2
    assert heap.parts["unexplained"] < 0.2 * heap.mb and heap.json["changed"] > 0


def attach(tmp_path, target, *options, meanwhile):
    path = tmp_path / "profile.json"
    with attached(
        "-p", target.pid, "-o", path, "-o", tmp_path / "report.txt", *options
    ) as profiler:
        meanwhile(profiler)
    report = " ".join((tmp_path / "report.txt").read_text().split())
    return json.loads(path.read_text()), report


def is_looking(profiler):
    names = []
    for path in Path(f"/proc/{profiler.pid}/task").glob("*/comm"):
        with contextlib.suppress(OSError):
            names.append(path.read_text())
    return "heap\n" in names


@pytest.mark.usefixtures("bpf")
def test_an_attach_names_the_holder_that_grows_and_no_innocent_line(tmp_path):
    def meanwhile(profiler):
        wait_until(lambda: is_looking(profiler))
        first = kernel_mb(target.pid, "RssAnon")
        time.sleep(2)
        wait_until(lambda: kernel_mb(target.pid, "RssAnon") > first + 16)

    with case("leaks") as target:
        profile, report = attach(tmp_path, target, meanwhile=meanwhile)
    assert "__main__.CACHE (dict) is what grows" in report
    assert "__main__.CACHE (dict) holds most of the memory" in report
    assert "Likely leak" not in report and "Candidates" not in report
    assert not any(file["leaks"] for file in profile["files"].values())
    assert profile["scalene_bpf"]["heap"]["growth_sec"] > 1


@pytest.mark.usefixtures("bpf")
@pytest.mark.parametrize("name, options", [("leaks", ["--no-heap"]), ("churns", [])])
def test_an_attach_leaves_the_heap_alone_if_asked_or_if_it_is_steady(tmp_path, name, options):
    with case(name) as target:
        profile, _ = attach(tmp_path, target, *options, meanwhile=lambda _: time.sleep(2))
    assert "heap" not in profile["scalene_bpf"]


def test_only_names_are_saved_and_they_stay_text(tmp_path):
    outputs = [tmp_path / name for name in ("heap.json", "heap.txt", "heap.html")]
    with case("hostile") as target:
        result = run("heap", "-p", target.pid, *(f"-o{path}" for path in outputs))
    assert result.returncode == 0, result.stderr
    for path in outputs:
        assert not re.search("secret|\x1b", path.read_text()), path
    assert "</script><b>" not in outputs[2].read_text()
    heap = Heap(outputs[0].read_text())
    assert heap.holders["__main__.ODD"]["type"] == "__main__.\x1b[2J</script><b>x"
    assert heap.held("__main__.ODD.data[#0]") == approx(12, rel=0.01)
    assert heap.held("__main__.ODD.listed.a") == approx(5, rel=0.01)


def test_a_process_that_ends_leaves_the_first_look():
    with case("instances", 1000) as target:
        command = [BINARY, "heap", "-p", target.pid, "--duration", "5m", "--json"]
        with started(*command) as looker:
            assert "looking again" in looker.stderr.readline()
            target.communicate("\n")
            heap = Heap(looker.communicate(timeout=TIMEOUT)[0])
    assert heap.json["growth_sec"] == 0 and "first look" in heap.ours["trust"]["notes"][0]


@needs_root
def test_in_a_container(tmp_path):
    root = containers.make_root(tmp_path, CASES.name)
    command = [*containers.inside(root), SYSTEM_PYTHON, f"/app/{CASES.name}", "instances", 5000]
    with started(*command) as target:
        assert target.stdout.readline() == "ready\n", target.stderr.read()
        assert look(target.pid).holders["__main__.ITEMS"]["count"] == 5001


@needs_root
def test_without_root():
    # Where Yama lets a user read only descendants, the target has to allow more.
    allow = "import ctypes; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1))\n"
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        binary = shutil.copy(BINARY, directory)

        def as_nobody(pid):
            with started(binary, "heap", "--json", "-p", pid, cwd="/", **AS_NOBODY) as looker:
                return *looker.communicate(), looker.returncode

        command = [SYSTEM_PYTHON, "-c", allow + CASES.read_text(), "instances", 5000]
        with started(*command, cwd="/", **AS_NOBODY) as target:
            assert target.stdout.readline() == "ready\n", target.stderr.read()
            assert Heap(as_nobody(target.pid)[0]).holders["__main__.ITEMS"]["count"] == 5001
        with case("instances", 1) as target:
            _, errors, status = as_nobody(target.pid)
        assert status == 1 and "no permission" in errors


def test_mistakes_are_explained(tmp_path):
    with started("sleep", 100) as sleeper:
        for arguments, status, words in [
            ([], 2, "heap needs a process"),
            ([123], 2, "goes after -p"),
            (["-p", sleeper.pid, "-o", "x.folded"], 2, "has no stacks"),
            (["-p", sleeper.pid], 1, "is not Python"),
        ]:
            result = run("heap", *arguments, cwd=tmp_path)
            assert result.returncode == status and words in result.stderr
    assert not list(tmp_path.iterdir())
