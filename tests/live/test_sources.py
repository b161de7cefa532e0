"""The text in a report is the text that ran, or has a warning."""

import codecs
import encodings
import encodings.aliases
import os
import pkgutil
import time
import zipapp

import pytest
from containers import innermost, inside, launch_command, make_root
from harness import (
    BINARY,
    ENVIRONMENT,
    MEASURES,
    NOBODY,
    SYSTEM_PYTHON,
    Profile,
    attached,
    each_python,
    launch,
    run,
    started,
)

pytestmark = MEASURES

either_method = pytest.mark.parametrize("options", [[], ["--no-bpf"]], ids=str)

SERVICE = """import time
def serve():
    time.sleep(0.01)
print(flush=True)
while True:
    serve()
"""
NEXT_SERVICE = "# the next release\n\n" + SERVICE


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def text_of(file):
    return "".join(line["line"] for line in file["lines"])


def texts(profile):
    """Of the files that have no warning."""
    files = profile.json["files"].items()
    return {path: text_of(file) for path, file in files if not file["source_warning"]}


def look_at(tmp_path, *pids):
    targets = [word for pid in pids for word in ("-p", pid)]
    result = run(*targets, "--duration", "0.3", "-o", tmp_path / "p.json")
    assert result.returncode == 0, result.stderr
    return Profile(tmp_path / "p.json")


@either_method
@pytest.mark.parametrize("forks", [False, True], ids=["itself", "a worker"])
def test_a_process_that_drops_root_and_parks_a_task(public, options, forks):
    secret = write(public / "secret.py", "password = 'hunter2'\n" * 3)
    secret.chmod(0o600)
    fair = write(public / "fair.py", "async def park():\n    await asyncio.sleep(0.5)\n")
    program = write(
        public / "main.py",
        f"""import asyncio, os, time
time.sleep(0.1)
if {forks} and os.fork():
    os._exit(os.wait()[1])
os.setgroups([]); os.setgid({NOBODY.pw_gid}); os.setuid({NOBODY.pw_uid})
async def main():
    parked = []
    for name in {[str(secret), str(fair)]}:
        exec(compile({fair.read_text()!r}, name, "exec"), globals())
        parked.append(park())
    await asyncio.gather(*parked)
asyncio.run(main())
""",
    )
    profile = launch(public, SYSTEM_PYTHON, program, options=options)
    assert "hunter2" not in profile.path.read_text()
    assert "Permission denied" in profile.json["files"][str(secret)]["source_warning"]
    assert texts(profile)[str(fair)] == fair.read_text()


def test_many_links_to_one_large_file(tmp_path):
    write(tmp_path / "large", "time.sleep(0.002)\n" + ("#" * 65535 + "\n") * 1023)
    for number in range(1000):
        (tmp_path / f"{number}.py").symlink_to("large")
    program = write(
        tmp_path / "main.py",
        "import time\nfor number in range(1000):\n"
        f"    exec(compile('time.sleep(0.002)', f'{tmp_path}/{{number}}.py', 'exec'))\n",
    )
    limited = ["prlimit", f"--data={3 << 30}", f"--fsize={1 << 30}"]
    profile = launch_command(tmp_path, [SYSTEM_PYTHON, program], profiler=[*limited, BINARY])
    files = profile.json["files"].values()
    assert 2**25 < sum(len(text_of(file)) for file in files) < 2**27 + 10_000
    assert sum("at most 128 MB" in (file["source_warning"] or "") for file in files) > 500


def test_code_far_past_the_end_of_its_file(tmp_path):
    program = write(
        tmp_path / "main.py",
        "import time\n"
        "def nap(): time.sleep(0.1)\n"
        "for line, name in [(999_999, __file__), (1_000_000, '/gone.py'), (2000, '/near.py')]:\n"
        "    nap.__code__ = nap.__code__.replace(co_firstlineno=line, co_filename=name)\n"
        "    nap()  # @caller\n",
    )
    profile = launch(tmp_path, SYSTEM_PYTHON, program)
    lengths = {path: len(file["lines"]) for path, file in profile.json["files"].items()}
    assert lengths == {str(program): 5, "/near.py": 2000}
    assert profile.sum("caller", "wait_sec") >= 0.19
    assert any("far past the end" in note for note in profile.trust["notes"])


@either_method
def test_a_relative_name_after_chdir(tmp_path, options):
    """Each task lasts long enough for a profiler that is held up to see its directory."""
    tasks = {
        str(tmp_path / "a/task.py"): "import time\ntime.sleep(0.6)\n",
        str(tmp_path / "b/task.py"): "import time\nfor _ in 'ab':\n    time.sleep(0.3)\n",
    }
    for path, text in tasks.items():
        write(tmp_path / path, text)
    write(tmp_path / "task.py", "import decoy\ndecoy.run()\n")
    program = write(
        tmp_path / "main.py",
        "import os, runpy\nfor place in ('a', '../b'):\n"
        "    os.chdir(place); runpy.run_path('task.py')\n",
    )
    where = dict(cwd=tmp_path, env={"PWD": str(tmp_path)})
    found = texts(launch(tmp_path, SYSTEM_PYTHON, program, options=options, **where))
    assert {path: text for path, text in found.items() if "task" in path} == tasks


def test_a_relative_name_is_not_taken_for_a_file_that_the_code_does_not_fit(tmp_path):
    task = write(tmp_path / "task.py", "import time\ndef nap():\n    time.sleep(0.2)\n")
    write(tmp_path / "other/task.py", "import decoy\ndef run():\n    decoy.run()\n")
    script = "import os, runpy; f = runpy.run_path('task.py'); os.chdir('other'); f['nap']()"
    where = dict(cwd=tmp_path, env={**ENVIRONMENT, "PWD": str(tmp_path)})
    profile = launch_command(tmp_path, [SYSTEM_PYTHON, "-c", script], **where)
    assert texts(profile) == {str(task): task.read_text()}


def test_a_frozen_program(tmp_path):
    """Its code objects are named as PyInstaller 6 names them, and it has no sources."""
    script = (
        "import threading\n"
        "wait = threading.Condition.wait\n"
        "wait.__code__ = wait.__code__.replace(co_filename='threading.py')\n"
        "exec(compile('\\nthreading.Event().wait(0.2)', 'shop/main.py', 'exec'))"
    )
    profile = launch_command(tmp_path, [SYSTEM_PYTHON, "-c", script], cwd=tmp_path)
    assert list(profile.json["files"]) == ["shop/main.py"]
    file = profile.json["files"]["shop/main.py"]
    assert file["lines"][1]["wait_sec"] >= 0.19 and "not available" in file["source_warning"]


def switch_link(srv):
    (srv / "new").symlink_to("2")
    (srv / "new").rename(srv / "current")


def replace_with_older(srv):
    os.utime(srv / "2/main.py", (1e9, 1e9))
    (srv / "2/main.py").rename(srv / "1/main.py")


def swap_directories(srv):
    (srv / "1").rename(srv / "0")
    (srv / "2").rename(srv / "1")


@pytest.fixture
def srv(tmp_path):
    write(tmp_path / "1/main.py", SERVICE)
    write(tmp_path / "2/main.py", NEXT_SERVICE)
    (tmp_path / "current").symlink_to("1")
    return tmp_path


@pytest.mark.parametrize(
    ("deploy", "text", "warning"),
    [
        (
            switch_link,
            NEXT_SERVICE,
            "was switched after the program started, and the text does not",
        ),
        (switch_link, SERVICE.replace("0.01", "9"), "was switched after the program started, so"),
        (replace_with_older, SERVICE.replace("0.01", "9"), "was replaced"),
        (swap_directories, NEXT_SERVICE, "does not match the code that ran"),
    ],
    ids=["link", "link, same functions", "older file", "directories"],
)
def test_an_attach_after_a_deploy(srv, deploy, text, warning):
    write(srv / "2/main.py", text)
    with started(SYSTEM_PYTHON, srv / "current/main.py") as target:
        target.stdout.readline()
        time.sleep(0.05)
        deploy(srv)
        profile = look_at(srv, target.pid)
    assert warning in profile.json["files"][str(srv / "current/main.py")]["source_warning"]


def test_a_deploy_during_a_capture(srv):
    main = srv / "current/main.py"
    with started("sh", "-c", '"$@" & read _; "$@"', "-", SYSTEM_PYTHON, main) as supervisor:
        supervisor.stdout.readline()
        with attached("-p", supervisor.pid, "-o", srv / "p.json"):
            time.sleep(0.5)
            switch_link(srv)
            time.sleep(0.05)
            supervisor.stdin.write("\n")
            supervisor.stdin.flush()
            supervisor.stdout.readline()
            time.sleep(0.5)
    assert texts(Profile(srv / "p.json")) == {str(main): SERVICE, f"{main} [2]": NEXT_SERVICE}


@pytest.mark.parametrize("second", [SERVICE.replace("0.01", "0.02"), SERVICE], ids=["two", "one"])
def test_two_containers_that_each_have_the_same_path(tmp_path, second):
    commands = []
    for name, text in [("a", SERVICE), ("b", second)]:
        root = make_root(tmp_path / name)
        write(root / "app/main.py", text)
        commands.append([*inside(root), SYSTEM_PYTHON, "/app/main.py"])
    with started(*commands[0]) as a, started(*commands[1]) as b:
        assert a.stdout.readline() and b.stdout.readline()
        profile = look_at(tmp_path, innermost(a.pid), innermost(b.pid))
    found = texts(profile)
    assert sorted(found.values()) == sorted({SERVICE, second})
    assert sorted(found) == ["/app/main.py", "/app/main.py [2]"][: len(found)]


@pytest.mark.parametrize("compressed", [False, True])
def test_a_zipapp(tmp_path, compressed):
    sources = {
        "__main__.py": "import time, shop.till\ntime.sleep(0.1)\n",
        "shop/__init__.py": "import time\ntime.sleep(0.1)\n",
        "shop/till.py": "import time\n\ntime.sleep(0.1)\n",
    }
    for name, text in sources.items():
        write(tmp_path / "app" / name, text)
    archive = tmp_path / "app.pyz"
    zipapp.create_archive(tmp_path / "app", archive, SYSTEM_PYTHON, compressed=compressed)
    profile = launch_command(tmp_path, ["./app.pyz"], cwd=tmp_path)
    assert texts(profile) == {str(archive / name): text for name, text in sources.items()}


def spelled_in(name):
    """Source in that codec with a few of its letters, or None if Python would not run it."""
    try:
        # Vendors disagree on where Big5 has Cyrillic.
        wanted = "計" if codecs.lookup(name).name in ("big5", "cp950") else "éßłжλאبก計한"
        letters = [c for c in wanted if c.encode(name, "ignore").decode(name) == c]
        text = f"# coding: {name}\nimport time; time.sleep(0.002); '{''.join(letters)}'\n"
        compile(text.encode(name), name, "exec")
    except (LookupError, SyntaxError, TypeError, ValueError):
        return None
    return text if letters and text.encode(name).startswith(b"# coding") else None


def test_every_name_of_every_codec(tmp_path):
    names = {module.name for module in pkgutil.iter_modules(encodings.__path__)}
    names |= set(encodings.aliases.aliases)
    names -= {"hz", "hzgb", "hz_gb", "hz_gb_2312", "charmap"}
    names -= {"unicode_escape", "raw_unicode_escape", "punycode", "idna"}
    sources = {name: text for name in names if (text := spelled_in(name))}
    assert "mac_roman" in sources and len(sources) > 250
    for name, text in sources.items():
        (tmp_path / f"{name}.py").write_bytes(text.encode(name))
    script = "import sys\nfor p in sys.argv[1:]: exec(compile(open(p, 'rb').read(), p, 'exec'))"
    paths = {str(tmp_path / f"{name}.py"): text for name, text in sources.items()}
    found = texts(launch_command(tmp_path, [SYSTEM_PYTHON, "-IS", "-c", script, *paths]))
    assert {path: found.get(path) for path in paths} == paths


@each_python(
    lambda python: python.version[:2] in [(3, 8), (3, 11), (3, 14)] and not python.free_threaded
)
def test_the_standard_librarys_own_text_fits_its_code(tmp_path, python):
    script = (
        "import argparse, asyncio, dataclasses, decimal, email.mime.text, http.server, json, "
        "logging.handlers, pathlib, pydoc, typing, unittest.mock, xml.dom.minidom\n"
        "for module in (asyncio, typing): pydoc.render_doc(module)"
    )
    result = run("--profile-all", "-o", tmp_path / "p.json", "--", python.path, "-c", script)
    assert result.returncode == 0, result.stderr
    files = Profile(tmp_path / "p.json").json["files"]
    warnings = {path: file["source_warning"] for path, file in files.items() if path[0] == "/"}
    assert len(warnings) > 10
    assert not {path: warning for path, warning in warnings.items() if warning}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], {"main.py", "mine.py"}),
        (["--program-path", "releases"], {"mine.py"}),
        (["--profile-exclude", "releases/"], {"main.py"}),
        (["--profile-only", "releases/"], {"mine.py"}),
    ],
    ids=str,
)
def test_scope_through_links(tmp_path, options, expected):
    for link, path in [("current", "releases/1/mine.py"), ("vendor", "site-packages/theirs.py")]:
        write(tmp_path / path, "import time\ntime.sleep(0.1)\n")
        (tmp_path / link).symlink_to(os.path.dirname(path))
    program = write(tmp_path / "main.py", "import mine, theirs\n")
    environment = {"PYTHONPATH": f"{tmp_path}/current:{tmp_path}/vendor"}
    profile = launch(
        tmp_path, SYSTEM_PYTHON, program, options=options, cwd=tmp_path, env=environment
    )
    assert set(map(os.path.basename, profile.json["files"])) == expected
