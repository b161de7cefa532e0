"""The scope of programs in site-packages, and view with another scope."""

import json
import re
import shutil
import signal
import socket
import textwrap
import urllib.request
from pathlib import Path

import pytest
from harness import (
    BINARY,
    CPU,
    ENVIRONMENT,
    MEASURES,
    SYSTEM_PYTHON,
    TIMEOUT,
    Profile,
    run,
    started,
)
from tolerance import measured

pytestmark = MEASURES

PYPI = Path.home() / ".cache/scalene-bpf/pythons/pypi/bin"
needs_pypi = pytest.mark.skipif(not PYPI.exists(), reason="needs tests/live/requirements.txt")

FILES = {
    "site-packages/tool/__init__.py": "",
    "site-packages/tool/__main__.py": "from tool.cli import main\nmain()\n",
    "site-packages/tool/cli.py": """\
import json, time, helper
def main():
    table = bytearray(30 << 20)  # @own
    spent = helper.spin(0.3)  # @call
    kept = helper.load()  # @load
    print(json.dumps({"spent": spent}))
def app(environ, start_response):
    helper.spin(0.1)  # @serve
    start_response("200 OK", [])
    return [b"done"]
""",
    "site-packages/helper.py": """\
import time
def spin(seconds):
    start = time.thread_time()
    while time.thread_time() - start < seconds: sum(range(5000))  # @spin
    return time.thread_time() - start
def load():
    return bytearray(20 << 20)  # @bytes
""",
    "bin/tool": "#!/usr/bin/python3\nimport sys\nfrom tool.cli import main\n"
    "if __name__ == '__main__':\n    sys.exit(main())\n",
    "mine.py": "import tool.cli\ntool.cli.main()  # @mine\n",
    "starter.py": "import subprocess, sys\nsubprocess.run([sys.executable, '-m', 'tool'])\n",
    "local.py": """\
DATA = [{"id": i, "tags": ["a", "b"]} for i in range(20_000)]
from fastapi import FastAPI
app = FastAPI()
@app.get("/")
async def index():
    return DATA
""",
}


class Site:
    def __init__(self, root):
        self.root = root
        for name, text in FILES.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        self.cli, self.helper = root / "site-packages/tool/cli.py", root / "site-packages/helper.py"
        self.env = {"PYTHONPATH": str(root / "site-packages")}

    def record(self, name, *command, options=()):
        path = self.root / f"{name}.json"
        result = run(*options, "-o", path, "--", *command, env=self.env, cwd=self.root)
        assert result.returncode == 0, result.stderr
        return Profile(path, self.cli, result.stdout)

    def view(self, profile, *options):
        path = self.root / "viewed.json"
        result = run("view", profile.path, "-o", path, *options, cwd=self.root)
        assert result.returncode == 0, result.stderr
        return Profile(path, self.cli)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="module")
def recordings():
    return {}


@pytest.fixture
def tool(site, recordings):
    if not recordings:
        recordings["tool"] = site.record("tool", SYSTEM_PYTHON, "bin/tool")
    return recordings["tool"]


def names(profile):
    return {Path(path).name for path in profile.json["files"]}


def check_tool(profile):
    assert names(profile) <= {"cli.py", "__main__.py", "__init__.py"}
    assert not profile.trust["scope_widened"]
    assert profile.sum("load", "n_peak_mb") == pytest.approx(20, abs=1)
    with measured():
        assert profile.sum("call", *CPU) == pytest.approx(profile.truth["spent"], rel=0.15)


def test_a_console_script_has_its_package_as_the_scope(tool):
    check_tool(tool)
    text = run("view", tool.path).stdout
    assert "Scope   tool, as installed" in text and "  tool/cli.py:4 " in text


def test_so_does_a_module(site):
    check_tool(site.record("module", SYSTEM_PYTHON, "-m", "tool"))


@pytest.mark.parametrize("method", ["--require-bpf", "--no-bpf"])
def test_so_does_an_attach(site, method):
    (site.root / "site-packages/tool/forever.py").write_text(
        "import helper\nprint(flush=True)\nwhile True: helper.spin(1)\n"
    )
    path = site.root / "attach.json"
    with started(SYSTEM_PYTHON, "-m", "tool.forever", env={**ENVIRONMENT, **site.env}) as target:
        target.stdout.readline()
        result = run(method, "-p", target.pid, "--duration", 0.3, "-o", path)
    assert result.returncode == 0, result.stderr
    assert names(Profile(path)) == {"forever.py"}


def test_a_script_that_calls_it_keeps_its_own_lines(site):
    assert names(site.record("mine", SYSTEM_PYTHON, "mine.py")) == {"mine.py"}


def test_a_module_that_a_script_starts_is_not_the_program(site):
    assert names(site.record("starter", SYSTEM_PYTHON, "starter.py")) == {"starter.py"}


def test_profile_only_reaches_a_package_when_recording_and_in_view(site, tool):
    options = ["--profile-only", "helper"]
    recorded = site.record("only", SYSTEM_PYTHON, "mine.py", options=options)
    viewed = site.view(tool, *options)
    for profile, truth in (recorded, recorded.truth), (viewed, tool.truth):
        assert names(profile) == {"helper.py"}
        assert profile.sum("bytes", "n_peak_mb", path=site.helper) == pytest.approx(20, abs=1)
        assert profile.function("spin")["lineno"] == 2
        assert "@spin" in profile.lines("spin", site.helper)[0]["line"]
        with measured():
            spent = profile.sum("spin", *CPU, path=site.helper)
            assert spent == pytest.approx(truth["spent"], rel=0.15)
    assert "n_peak_mb" in viewed.trust["lower_bounds"]
    assert "could not be redone: peaks" in " ".join(viewed.trust["notes"])
    assert "after the capture" in viewed.json["files"][str(site.helper)]["source_warning"]


@pytest.mark.parametrize(
    "options",
    [
        "--profile-all",
        "--profile-exclude cli.py",
        "--program-path site-packages",
        "--profile-only x",
    ],
)
def test_totals_still_add_up(site, tool, options):
    viewed = site.view(tool, *options.split())
    lines = [line for file in viewed.json["files"].values() for line in file["lines"]]
    for field in "python_sec", "native_sec", "wait_sec", "n_malloc_mb":
        parts = sum(line[field] for line in lines) + viewed.ours["outside"][field]
        assert parts == pytest.approx(tool.ours["totals"][field], abs=0.001)


def test_a_line_that_does_not_change_keeps_every_figure(site, tool):
    assert site.view(tool, "--profile-all").lines("own") == tool.lines("own")
    same = run("view", tool.path, "--profile-exclude", "nothing").stdout
    assert same == run("view", tool.path).stdout


def test_a_config_file_does_not_change_the_scope_in_view(site, tool):
    (site.root / "options.yaml").write_text("profile-only: helper\n")
    assert names(site.view(tool, "-c", "options.yaml")) == names(tool)


def test_a_source_that_is_gone_or_has_changed_is_not_shown(site, tool, tmp_path):
    moved = tmp_path / "site-packages/helper.py"
    path = tmp_path / "moved.json"
    path.write_text(tool.path.read_text().replace(str(site.helper), str(moved)))
    for why in "cannot be read here", "does not match":
        text = " ".join(run("view", path, "--profile-only", "helper").stdout.split())
        assert "helper.py:4" in text and why in text and "other" not in text.split("Hottest")[1]
        moved.parent.mkdir(exist_ok=True)
        moved.write_text("other = 1\n" * 10)


def serve(site, name, command):
    """`command` takes the descriptor of a listening socket."""
    path = site.root / f"{name}.json"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = command.format(fd=listener.fileno()).split()
        options = dict(env={**ENVIRONMENT, **site.env}, cwd=site.root, pass_fds=[listener.fileno()])
        with started(BINARY, "-o", path, "--", PYPI / words[0], *words[1:], **options) as server:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for _ in range(3):
                opener.open(f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=TIMEOUT).read()
            server.send_signal(signal.SIGTERM)
            server.communicate(timeout=TIMEOUT)
    return Profile(path, site.cli)


@needs_pypi
def test_gunicorn_has_an_installed_application_as_the_scope(site):
    profile = serve(site, "gunicorn", "gunicorn -b fd://{fd} tool.cli:app")
    assert "cli.py" in names(profile) <= {"cli.py", "__init__.py"}
    with measured():
        assert profile.sum("serve", *CPU) == pytest.approx(0.3, rel=0.15)


@needs_pypi
def test_uvicorn_leaves_the_scope_to_the_users_code(site):
    profile = serve(site, "uvicorn", "uvicorn --fd {fd} local:app")
    assert names(profile) == {"local.py"}
    outside = run("view", profile.path).stdout.split("Outside the scope")[1].splitlines()
    with measured():
        assert outside[1].split()[0] == "fastapi"
        assert re.fullmatch(r" +jsonable_encoder .* fastapi/encoders.py", outside[2])


@needs_pypi
def test_the_first_screen_on_pylint_names_its_phases(tmp_path):
    for module in textwrap, json.decoder, shutil:
        shutil.copy(module.__file__, tmp_path / f"my_{Path(module.__file__).name}")
    command = [PYPI / "pylint", "--persistent=n", "--exit-zero", *tmp_path.glob("*.py")]
    result = run("-o", "report.txt", "--", *command, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    text = (tmp_path / "report.txt").read_text()
    screen = "\n".join(text.splitlines()[:24])
    assert "Scope   pylint" in screen and "leak" not in screen
    with measured():
        assert text.count("\n") < 110  # a busy host adds notes, findings and rows
        assert "mostly after the program's last line" in text
        for phase in "PyLinter._get_asts", "PyLinter._lint_files":
            assert re.search(rf"CPU in .*{phase} \d+%", screen), screen
            assert re.search(rf"\d+% .*{phase} +pylint/lint/pylinter.py", text), text
