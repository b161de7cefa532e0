"""action.yml's step, run as GitHub's runner would run it, on a small git repository."""

import json
import os
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest
import yaml
from compilers import LINGER
from harness import BINARY, ENVIRONMENT, MEASURES, ROOT, with_sudo_policy
from starvation import AWAIT_PROFILER
from tolerance import measured

pytestmark = MEASURES
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
(STEP,) = ACTION["runs"]["steps"]

# Both sizes have two digits, so that only its time tells Python that the file has changed.
LIBRARY = "def load():\n    return len(b'x' * ({} << 20))\n"
BENCH = AWAIT_PROFILER + LINGER + "import shop\nfor _ in range(4):\n    shop.load()\n"
# This tier is starved of CPU at times.
BUDGET = "wall = off\ncpu = off\n"


def git(directory, *arguments):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "safe.directory=*"]
    command = ["git", *identity, "-C", directory, *arguments]
    return subprocess.check_output(command, text=True, stderr=subprocess.STDOUT).strip()


def commit(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(text)
    git(directory, "add", ".")
    git(directory, "commit", "-m", "A change")
    return git(directory, "rev-parse", "HEAD")


class Runner:
    def __init__(self, directory):
        self.directory, self.origin = directory, directory / "origin"
        self.workspace = directory / "work space"
        git(directory, "init", "-b", "main", self.origin)
        files = {"src/shop.py": LIBRARY.format(20), "bench.py": BENCH, "perf.budget": BUDGET}
        self.first = commit(self.origin, {**files, ".gitignore": "__pycache__\n"})

    def check_out(self, branch="main"):
        """One commit deep, as actions/checkout does."""
        git(
            self.directory, "clone", "--depth=1", "-b", branch, self.origin.as_uri(), self.workspace
        )

    def run(self, event="push", event_base="", prefix=(), action=ROOT, **given):
        inputs = {name: about.get("default", "") for name, about in ACTION["inputs"].items()}
        inputs.update({"command": "python3 bench.py", "budget-file": "perf.budget", "runs": "3"})
        inputs.update({name.replace("_", "-"): str(value) for name, value in given.items()})
        assert set(inputs) == set(ACTION["inputs"])

        def expand(text):
            name = re.fullmatch(r"\$\{\{ inputs\.(\S+) \}\}", text)
            return inputs[name[1]] if name else event_base

        before = git(self.workspace, "status", "--branch", "--porcelain=2")
        output, summary = self.directory / "output", self.directory / "summary"
        settings = {
            **ENVIRONMENT,
            **{name: expand(value) for name, value in STEP["env"].items()},
            "PATH": "/usr/bin:/bin",
            "HOME": self.directory,
            "PYTHONPATH": self.workspace / "src",  # as an editable install has it
            "PYTHONDONTWRITEBYTECODE": "",
            "GITHUB_ACTION_PATH": action,
            "GITHUB_EVENT_NAME": event,
            "GITHUB_SHA": git(self.workspace, "rev-parse", "HEAD"),
            "GITHUB_WORKSPACE": self.workspace,
            "GITHUB_OUTPUT": output,
            "GITHUB_STEP_SUMMARY": summary,
            "RUNNER_TEMP": self.directory,
        }
        result = subprocess.run(
            [*prefix, "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEP["run"]],
            cwd=self.workspace / expand(STEP["working-directory"]),
            env=settings,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1200,
        )
        assert git(self.workspace, "status", "--branch", "--porcelain=2") == before, result.stdout
        outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
        assert set(outputs) == set(ACTION["outputs"]), result.stdout
        return SimpleNamespace(
            status=result.returncode,
            log=result.stdout,
            summary=summary.read_text() if summary.exists() else "",
            **outputs,
        )


@pytest.fixture
def runner(public):
    return Runner(public)


def test_inputs_reach_the_shell_only_through_the_environment():
    assert "${{" not in STEP["run"]


def test_a_regression_fails_and_names_its_line(runner):
    commit(runner.origin, {"src/shop.py": LIBRARY.format(60)})
    commit(runner.origin, {"README": "A push may have several commits."})
    runner.check_out()
    gate = runner.run(event_base=runner.first)
    assert (gate.status, gate.result) == (1, "regression"), gate.log
    assert re.search(r"^::error file=src/shop.py,line=2,.*load", gate.log, re.M), gate.log
    assert "FAIL" in gate.summary and "load" in gate.summary
    verdict = json.loads((runner.directory / gate.reports / "diff.json").read_text())
    assert verdict["interleaved"] and verdict["runs"] == {"base": 3, "new": 3}
    assert {"diff.html", "diff.md", "diff.xml"} < set(os.listdir(gate.reports))


def test_a_pull_request_is_not_blamed_for_its_branchs_regression(runner):
    """The event's base is older than the tip that GitHub merged it into. The runner has sudo."""
    git(runner.origin, "checkout", "-b", "change")
    commit(runner.origin, {"bench.py": "# A comment.\n" + BENCH})
    git(runner.origin, "checkout", "main")
    commit(runner.origin, {"src/shop.py": LIBRARY.format(60)})
    git(runner.origin, "checkout", "-b", "merged")
    git(runner.origin, "merge", "--no-edit", "change")
    runner.check_out("merged")
    git(runner.workspace, "checkout", "--detach")
    action = runner.directory / "action"
    shutil.copytree(ROOT / "scripts", action / "scripts")
    binary = shutil.copy(BINARY, action)
    subprocess.run(["chown", "-R", "nobody", *runner.directory.iterdir()], check=True)
    gate = runner.run(
        "pull_request",
        runner.first,
        with_sudo_policy(runner.directory, "NOPASSWD: ALL"),
        action,
        binary=binary,
        command='test "$(id -un)" = nobody && python3 bench.py',
        profile_options="--require-bpf",
    )
    assert gate.result in ("pass", "regression"), gate.log
    with measured():
        assert (gate.status, gate.result) == (0, "pass"), gate.log
    assert "PASS" in gate.summary and "::error" not in gate.log


def test_setup_a_named_base_and_quoted_options(runner):
    git(runner.origin, "checkout", "-b", "change")
    commit(runner.origin, {"src/shop.py": LIBRARY.format(60)})
    runner.check_out("change")
    shutil.chown(runner.workspace, "nobody")  # as in a container job
    gate = runner.run(
        base="main",
        runs=1,
        binary=BINARY,
        working_directory="src",
        budget_file="../perf.budget",
        setup="mkdir -p ../../installed && cp shop.py ../bench.py ../../installed",
        command="python3 ../../installed/bench.py",
        diff_options="--budget 'peak <= 30MB'\r\n--ignore '$(touch ../../ran)' --report-only",
    )
    assert (gate.status, gate.result) == (0, "regression"), gate.log
    assert "peak <= 30MB" in gate.log and "load" in gate.summary
    assert not (runner.directory / "ran").exists()


def test_it_warns_of_an_installed_copy(runner):
    record = "src/shop-1.dist-info"
    origin = json.dumps({"url": runner.workspace.as_uri(), "dir_info": {}})
    commit(runner.origin, {f"{record}/METADATA": "Name: shop", f"{record}/direct_url.json": origin})
    runner.check_out()
    assert re.search("::warning .*installed copy of shop;", runner.run(binary="false").log)


@pytest.mark.parametrize(
    "inputs, message",
    [
        ({"command": "python3 added.py"}, "status 2 on the base commit"),
        ({"setup": "test -e added.py"}, "setup command failed on the base commit"),
        ({"command": ""}, '"command" is empty'),
        ({"runs": "3; true"}, "from 1 to 1000"),
        ({"base": "--upload-pack=false"}, "cannot find or fetch the base"),
        ({"budget_file": "none"}, "budget file none is not in"),
        ({"diff_options": "--budget 'cpu"}, "quote is not closed"),
        ({"diff_options": "--thresh0ld", "runs": 1}, "comparison did not run"),
        ({"binary": "/nowhere"}, "cannot run /nowhere"),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_it_says_why_it_cannot_compare(runner, inputs, message):
    commit(runner.origin, {"added.py": AWAIT_PROFILER + LINGER})
    runner.check_out()
    gate = runner.run(event_base="0" * 40, **{"binary": BINARY, **inputs})
    assert (gate.status, gate.result) == (2, "cannot compare"), gate.log
    assert re.search(f"^::error .*{message}", gate.log, re.M), gate.log
