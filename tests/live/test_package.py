"""The scalene_bpf package, and the hook that gives it to a launched program."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from harness import (
    BINARY,
    CPU,
    ENVIRONMENT,
    MEASURES,
    PROGRAMS,
    PYPI,
    ROOT,
    SYSTEM_PYTHON,
    TIMEOUT,
    Profile,
    attach,
    each_python,
    launch,
    run,
    started,
)
from tolerance import measured

pytestmark = MEASURES
PACKAGE = ROOT / "user/python"
MARKED = {"plain", "wrapped", "hidden", "generator", "coroutine", "method", "static"}
ONLY_REGIONS = ("--off", "--profile-exclude", "sibling.py,measuring.py")
NOBODY = 65534
SHOW_ENVIRONMENT = "\nimport os, json; print(json.dumps(dict(os.environ)))\n"


@pytest.fixture
def installed(monkeypatch):
    monkeypatch.setitem(ENVIRONMENT, "PYTHONPATH", str(PACKAGE))


def python(*arguments, path=SYSTEM_PYTHON, **options):
    options = {"env": ENVIRONMENT, "timeout": TIMEOUT, **options}
    return subprocess.run([path, *arguments], capture_output=True, text=True, **options)


def functions_of(profile):
    files = profile.json["files"].values()
    return {function["line"].split(".")[-1] for file in files for function in file["functions"]}


def check_only_marked(profile, marked):
    assert functions_of(profile) == marked and list(profile.json["files"]) == [str(profile.program)]
    plain = sum(profile.function("plain")[field] for field in CPU)
    with measured():
        assert plain == pytest.approx(profile.truth["plain"], rel=0.1)


@each_python()
def test_bare_profile_reports_only_the_marked_functions(tmp_path, python):
    check_only_marked(launch(tmp_path, python, "decorated.py"), MARKED)


def test_bare_profile_works_in_a_spawned_child(tmp_path):
    profile = launch(tmp_path, SYSTEM_PYTHON, "decorated.py", "--spawn")
    assert functions_of(profile) == MARKED | {"in_child"}


def test_profile_holds_for_a_profiler_that_attaches_later(tmp_path, monkeypatch):
    monkeypatch.setitem(ENVIRONMENT, "PYTHONPATH", f"{PACKAGE}:{PROGRAMS}")
    program = tmp_path / "service.py"
    program.write_text(
        "from scalene_bpf import profile\n" + (PROGRAMS / "decorated.py").read_text()
    )
    check_only_marked(attach(tmp_path, SYSTEM_PYTHON, program), MARKED)


def test_profile_only_does_the_same_with_no_edit(tmp_path):
    options = ("--profile-only", "assorted.py:hot")
    program = tmp_path / "assorted.py"
    source = (PROGRAMS / "assortment/assorted.py").read_text()
    program.write_text(source.replace("\nmain()", "\nprint('ready', flush=True); input(); main()"))
    shutil.copy(PROGRAMS / "assortment/sibling.py", tmp_path)
    assert functions_of(attach(tmp_path, SYSTEM_PYTHON, program, options=options)) == {"hot"}


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize("how", [launch, attach])
def test_only_the_regions_are_reported(tmp_path, record_property, how):
    saved = tmp_path / "so-far.json"
    profile = how(tmp_path, SYSTEM_PYTHON, "regions.py", saved, options=ONLY_REGIONS)
    assert all(profile.truth[call] for call in ("started", "stopped", "saved"))
    strays = sum(profile.sum(mark, *CPU) for mark in ("before", "between", "after"))
    errors = [profile.sum(mark, *CPU) - profile.truth[mark] for mark in ("region", "nested")]
    record_property(
        "ms", f"outside {1000 * strays:.1f}, off by {[round(1000 * e, 1) for e in errors]}"
    )
    with measured():
        assert strays < 0.003 and max(map(abs, errors)) < 0.015
    assert profile.sum("before", "n_malloc_mb") == 0
    with measured():
        assert profile.sum("allocated", "n_malloc_mb") == pytest.approx(50, abs=1)
    assert list(profile.json["files"]) == [str(profile.program)]

    so_far = Profile(saved, profile.program)
    assert so_far.sum("region", *CPU) == pytest.approx(profile.sum("region", *CPU))
    assert so_far.sum("nested", *CPU) == 0


@pytest.mark.parametrize(
    "source",
    [
        "from scalene import scalene_profiler\n"
        "scalene_profiler.start()\n{}\nscalene_profiler.stop()",
        "from scalene.scalene_profiler import enable_profiling\nwith enable_profiling():\n  {}",
    ],
    ids=["start", "with"],
)
def test_scalenes_own_calls_run_unchanged(tmp_path, source):
    work, program = "sum(range(10_000_000))  # @", tmp_path / "job.py"
    program.write_text(f"{work}outside\n{source.format(work + 'inside')}\n{work}outside\n")
    profile = launch(tmp_path, SYSTEM_PYTHON, program, options=["--off"])
    with measured():
        assert profile.sum("inside", *CPU) > 0.02 and profile.sum("outside", *CPU) < 0.003


def test_save_has_the_programs_rights_and_a_failure_does_not_end_it():
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "roots").mkdir(0o755)
        os.chown(directory, NOBODY, NOBODY)
        names = ["mine.txt", "roots/not-mine.txt", "odd.xyz"]
        source = f"import scalene_bpf; print([scalene_bpf.save(name) for name in {names}])"
        sudo = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
        result = run(
            "-o", "p.json", "--", SYSTEM_PYTHON, "-c", source, cwd=directory, env=sudo, umask=0o077
        )
        assert (result.returncode, result.stdout) == (0, "[True, False, False]\n"), result.stderr
        assert "not-mine.txt: Permission denied" in result.stderr and "odd.xyz" in result.stderr
        assert (directory / "mine.txt").stat().st_uid == NOBODY
        assert {path.name for path in directory.rglob("*")} == {"mine.txt", "roots", "p.json"}


def test_save_writes_either_form_of_the_profile(tmp_path):
    source = "import scalene_bpf as s; s.stop(); s.save('a.json'); s.save('a.sbpf')"
    run("-o", "p.json", "--", SYSTEM_PYTHON, "-c", source, cwd=tmp_path)
    whole, compact = (run("view", name, cwd=tmp_path).stdout for name in ("a.json", "a.sbpf"))
    assert whole == compact and "Time" in compact
    assert (tmp_path / "a.sbpf").read_bytes().startswith(b"\x1f\x8b")


@pytest.mark.usefixtures("installed")
@each_python()
def test_with_no_profiler_the_package_does_nothing(tmp_path, python):
    source = """if True:
        import scalene_bpf as s
        def f(): pass
        with s.profiling() as on:
            print(on, s.start(), s.stop(), s.save("p.json"), end=" ")
        print(s.profile(f) is f, s.profile(len) is len)
    """
    command = [python.path, "-Xdev", "-Werror", "-c", source]
    result = subprocess.run(command, env=ENVIRONMENT, cwd=tmp_path, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("False False False False True True\n", "")
    assert not os.listdir(tmp_path)


@pytest.mark.usefixtures("installed")
def test_start_gives_up_on_a_profiler_that_never_answers():
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as silent:
        silent.bind(f"\0scalene-bpf/{os.stat('/proc/self/ns/pid').st_ino}/{os.getpid()}")
        silent.listen()
        result = python("-c", "import scalene_bpf; print(scalene_bpf.start(timeout=0.2))")
    assert result.stdout == "False\n" and "timed out" in result.stderr


HELPER = "@profile\ndef f(): pass\n"


@pytest.mark.parametrize(
    ("files", "command", "is_hooked"),
    [
        ({"main.py": "profile = 1"}, "main.py", False),
        ({"main.py": '"""\n@profile\nimport scalene\n"""\n# import scalene\n'}, "main.py", False),
        ({"main.py": "def profile(f): return f\n" + HELPER}, "main.py", False),
        (
            {"main.py": "import scalene_like", "scalene_like.py": "", "x.py": HELPER},
            "main.py x.py",
            False,
        ),
        ({"main.py": ""}, "--hook main.py", True),
        ({"main.py": "if 0: import scalene"}, "--no-hook main.py", False),
        ({"main.py": "\ufeff@profile  # slow\r\ndef f(): pass\r\n"}, "main.py", True),
        (
            {"main.py": "try: profile\nexcept NameError:\n  profile = id\n" + HELPER},
            "main.py",
            True,
        ),
        ({"main.py": "import os, scalene_bpf as s"}, "main.py", True),
        (
            {"main.py": "from p import (\n a,\n)", "p/a.py": "from . import b", "p/b.py": HELPER},
            "main.py",
            True,
        ),
        ({"main.py": "import p.a", "p/a.py": HELPER}, "-m main", True),
        ({"main.py": HELPER, "go.sh": "#!/bin/sh\npython3 main.py"}, "-- sh go.sh", True),
        ({"main.py": HELPER}, "-- env python3 -u main.py", True),
    ],
    ids=range(13),
)
def test_only_a_program_that_needs_the_hook_gets_it(tmp_path, files, command, is_hooked):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text + SHOW_ENVIRONMENT * (name == "main.py"))
    given = {"PATH": "/usr/bin:/bin", "VIRTUAL_ENV": ""}
    result = run("--no-gpu", "-o", "p.json", *command.split(), cwd=tmp_path, env=given)
    assert result.returncode == 0, result.stderr
    seen = json.loads(result.stdout)
    if is_hooked:
        assert not os.path.exists(seen["PYTHONPATH"].split(":")[0])
    else:
        assert seen == json.loads(
            python("-c", SHOW_ENVIRONMENT, env={**ENVIRONMENT, **given}).stdout
        )


def test_the_hook_runs_the_sitecustomize_that_it_hides(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mark = 'mine'")
    source = "import scalene, sitecustomize; print(sitecustomize.mark, profile.__name__)"
    command = ["-o", tmp_path / "p.json", "--", SYSTEM_PYTHON, "-c", source]
    assert run(*command, env={"PYTHONPATH": str(tmp_path)}).stdout == "mine profile\n"


def test_the_next_launch_removes_the_hook_of_a_killed_profiler(tmp_path):
    source = "import os; print(os.environ['PYTHONPATH'].split(':')[0], flush=True); input()"
    command = ["--hook", "-o", tmp_path / "p.json", "--", SYSTEM_PYTHON, "-c", source]
    with started(BINARY, *command) as profiler:
        hook = Path(profiler.stdout.readline().strip())
        run(*command, input="\n")
        assert hook.exists()
        profiler.send_signal(signal.SIGKILL)
        profiler.wait()
    deadline = time.monotonic() + 10
    while hook.exists():
        assert time.monotonic() < deadline
        run(*command, input="\n")


@pytest.mark.skipif(not PYPI.exists(), reason=".ci/run installs flit_core")
def test_installed_alone_it_finds_the_checkouts_build(tmp_path):
    offline = ["--no-index", "--no-build-isolation"]
    result = python(
        "-m", "pip", "install", *offline, "--target", tmp_path / "site", PACKAGE, path=PYPI
    )
    assert result.returncode == 0, result.stderr
    version = run("--version").stdout.split()[1]
    assert (tmp_path / f"site/scalene_bpf-{version}.dist-info/licenses/LICENSE").exists()
    assert (tmp_path / "site/scalene_bpf/py.typed").exists()
    (tmp_path / "job.py").write_text("import sys; print(sys.executable)")
    environment = {**ENVIRONMENT, "PYTHONPATH": str(tmp_path / "site")}
    result = python(
        "-m", "scalene_bpf", "run", "-o", "p.json", "job.py", env=environment, cwd=tmp_path
    )
    assert result.stdout == SYSTEM_PYTHON + "\n" and (tmp_path / "p.json").exists(), result.stderr
