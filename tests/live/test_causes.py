"""Why a line is slow: the GIL, the collector, imports, awaits and worker threads."""

import subprocess

import pytest
from harness import CPU, MEASURES, PROGRAMS, SYSTEM_PYTHON, attach, each_python, launch, run
from tolerance import measured

pytestmark = MEASURES

WITHOUT_PROBES = ["--overhead", "0"]


def check(profile, mark, field, record):
    found = profile.sum(mark, field)
    record(f"{mark} {field}", f"{found / profile.truth[mark]:.3f} of the truth")
    with measured():
        assert found == pytest.approx(profile.truth[mark], rel=0.15), (mark, field)


def findings(profile):
    return " ".join(run("view", profile.path).stdout.split("Hottest")[0].split())


def check_contention(profile, record):
    for mark, other in (("first", "second"), ("second", "first")):
        for thread, field, error in (mark, "gil_wait_sec", 0.15), (other, "gil_blocking_sec", 0.3):
            found, most = profile.sum(mark, field), profile.truth[thread]
            record(f"{mark} {field}", f"{found / most:.3f} of the truth")
            # On a busy host some of that time was only a wait for a CPU.
            least = most - profile.truth[f"{thread}_queued"]
            with measured():
                assert (1 - error) * least <= found <= (1 + error) * most, (mark, field)
    with measured():
        assert profile.sum("join", "gil_wait_sec") < 0.1 * profile.sum("join", "wait_sec")
    assert "GIL contention" in findings(profile)


@each_python(lambda python: not python.free_threaded)
def test_gil_waits_and_holders(tmp_path, python, record_property):
    check_contention(launch(tmp_path, python, "contention.py"), record_property)


def test_gil_waits_when_attached(tmp_path, record_property):
    check_contention(attach(tmp_path, SYSTEM_PYTHON, "contention.py"), record_property)


@each_python(lambda python: python.free_threaded)
def test_no_gil_no_waits(tmp_path, python):
    assert launch(tmp_path, python, "contention.py").ours["totals"]["gil_wait_sec"] == 0


def check_collector(profile, record):
    check(profile, "collect", "gc_sec", record)
    with measured():
        assert profile.sum("collect", "gc_count") == pytest.approx(10, abs=1)
    longest = profile.sum("collect", "gc_max_pause_sec")
    with measured():
        assert longest == pytest.approx(profile.truth["longest"], rel=0.25, abs=0.003)
    assert profile.sum("other", "gc_sec") == 0
    assert "Garbage collection took" in findings(profile)


@each_python()
def test_collections_from_the_interpreters_state(tmp_path, python, record_property):
    profile = launch(tmp_path, python, "collector.py", options=WITHOUT_PROBES)
    assert profile.trust["gc_source"] == "state"
    check_collector(profile, record_property)


@pytest.fixture
def shared_python(tmp_path):
    """Debian's interpreter as a shared library, under a main program of our own."""
    main = (
        "int Py_BytesMain(int, char **); int main(int n, char **v) { return Py_BytesMain(n, v); }"
    )
    version = subprocess.check_output([SYSTEM_PYTHON, "-V"], text=True).split()[1].rsplit(".", 1)[0]
    command = ["cc", "-xc", "-", "-o", tmp_path / "embedded", f"-l:libpython{version}.so.1.0"]
    subprocess.run(command, input=main, text=True, check=True)
    return tmp_path / "embedded"


@pytest.mark.parametrize("start", [launch, attach])
@pytest.mark.parametrize("linking", ["static", "shared"])
def test_collections_from_usdt(tmp_path, start, linking, shared_python, record_property):
    python = shared_python if linking == "shared" else SYSTEM_PYTHON
    profile = start(tmp_path, python, "collector.py", "--thread")
    assert profile.trust["gc_source"] == "usdt"
    assert profile.sum("collect", "gc_count") == 10
    check_collector(profile, record_property)


@pytest.mark.parametrize(("source", "options"), [("usdt", []), ("stacks", WITHOUT_PROBES)])
def test_time_per_imported_module(tmp_path, source, options):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/__init__.py").write_text("import time\ntime.sleep(0.2)\nimport shop.models\n")
    (tmp_path / "shop/models.py").write_text("import time\ntime.sleep(0.3)\n")
    (tmp_path / "main.py").write_text("import shop\n")
    options = [*options, "--profile-only", "main.py"]
    profile = launch(tmp_path, SYSTEM_PYTHON, tmp_path / "main.py", options=options)
    assert profile.trust["import_source"] == source
    found = {
        entry["module"]: (entry["total_sec"], entry["self_sec"])
        for entry in profile.ours["imports"]
    }
    with measured():
        assert found["shop"] == pytest.approx((0.5, 0.2), rel=0.15)
        assert found["shop.models"] == pytest.approx((0.3, 0.3), rel=0.15)
    assert "Importing shop took" in findings(profile) and "main.py:1" in findings(profile)


def check_awaits(profile, record):
    check(profile, "fetch", "await_sec", record)
    check(profile, "rows", "await_sec", record)
    (fetch,), (rows,) = profile.lines("fetch"), profile.lines("rows")
    with measured():
        assert fetch["n_async_concurrency_peak"] == pytest.approx(
            profile.truth["fetchers"], rel=0.05
        )
    assert set(fetch["async_task_names"]) == {f"fetch-{n}" for n in range(20)}
    with measured():
        assert rows["n_async_concurrency_mean"] == pytest.approx(2, rel=0.1)
    assert [name[:5] for name in rows["async_task_names"]] == ["Task-"] * 2
    # A task that resumes as it is read can put its one sample on another of its lines.
    astray = profile.sum("outer", "await_sec") + profile.sum("compute", "await_sec")
    assert astray < 0.02 * fetch["await_sec"]
    with measured():
        assert profile.sum("compute", *CPU) == pytest.approx(profile.truth["compute"], rel=0.1)


@each_python()
def test_awaits(tmp_path, python, record_property):
    check_awaits(launch(tmp_path, python, "awaits.py", 20), record_property)


def test_awaits_when_attached(tmp_path, record_property):
    profile = attach(tmp_path, SYSTEM_PYTHON, "awaits.py", 20)
    check_awaits(profile, record_property)
    assert "fetch-" in run("view", profile.path).stdout.split("Longest awaits")[1].splitlines()[1]


@each_python(lambda python: python.path == SYSTEM_PYTHON or python.version >= (3, 15))
def test_ten_thousand_tasks(tmp_path, python):
    profile = launch(tmp_path, python, "awaits.py", 10_000)
    with measured():
        assert profile.sum("fetch", "await_sec") == pytest.approx(profile.truth["fetch"], rel=0.5)
        assert profile.sum("fetch", "n_async_concurrency_peak") == pytest.approx(10_000, rel=0.05)
    assert any("random choice" in note for note in profile.trust["notes"])


def test_worker_threads_are_charged_to_the_line_in_native_code(tmp_path):
    library = tmp_path / "libworkers.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, PROGRAMS / "workers.c"], check=True)
    profile = launch(tmp_path, SYSTEM_PYTHON, "workers.py", library)
    for mark, seconds in (("waits", 0.6), ("helps", 0.9)):
        with measured():
            assert profile.sum(mark, *CPU) == pytest.approx(seconds, rel=0.1)
            assert profile.sum(mark, "inferred_sec") == pytest.approx(0.6, rel=0.1)
    with measured():
        assert profile.sum("bystander", "inferred_sec") < 0.03
    assert "inferred" in run("view", profile.path).stdout


def test_a_plain_program_has_no_findings(tmp_path):
    assert "Findings" not in findings(launch(tmp_path, SYSTEM_PYTHON, "sleepers.py"))
