"""Scalene's spellings, each of its flags, and its YAML file."""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from harness import (
    BINARY,
    ENVIRONMENT,
    MEASURES,
    NOBODY,
    PROGRAMS,
    ROOT,
    SYSTEM_PYTHON,
    Profile,
    run,
    with_sudo_policy,
)
from test_cli import FIXTURES, only_message
from test_gpu import stand_in
from tolerance import measured

PROGRAM = PROGRAMS / "assortment/assorted.py"
SIBLING = PROGRAMS / "assortment/sibling.py"
PROFILE, PAGE = "scalene-profile.json", "scalene-profile.html"


class Run:
    """One command line, run in its own directory, where PROG stands for the program."""

    def __init__(self, directory, words, env=None):
        self.directory = directory
        browser = directory / "bin/xdg-open"
        browser.parent.mkdir(exist_ok=True)
        browser.write_text(f'#!/bin/sh\necho "$1" > {directory}/opened\n')
        browser.chmod(0o755)
        environment = {
            "PATH": f"{browser.parent}:/usr/bin:/bin",
            "VIRTUAL_ENV": "",
            "DISPLAY": ":0",
        }
        environment.update(COLUMNS="200", BROWSER=str(browser), **env or {})
        arguments = [PROGRAM if word == "PROG" else word for word in shlex.split(words)]
        result = run(*arguments, cwd=directory, env=environment)
        assert result.returncode == 0, result.stderr
        self.out, lines = result.stdout, result.stderr.splitlines()
        self.notes = [line for line in lines if line.startswith("scalene-bpf: ")]
        self.seen = next((json.loads(line) for line in lines if line.startswith("{")), None)

    @property
    def profile(self):
        return Profile(self.directory / PROFILE, PROGRAM)

    @property
    def files(self):
        return {os.path.basename(path) for path in self.profile.json["files"]}

    @property
    def measures(self):
        memory = self.profile.json["memory"]
        assert self.profile.sum("big", "n_malloc_mb") == pytest.approx(64 * memory, abs=1)
        return {name for name in ("memory", "gpu") if self.profile.json[name]}

    @property
    def callers(self):
        run("view", "-o", "stacks.folded", cwd=self.directory)
        stacks = self.text("stacks.folded")
        (self.directory / "stacks.folded").unlink()
        assert "hot" in stacks
        return bool(re.search(r"main[^;]*;hot", stacks))

    @property
    def listed(self):
        return set(re.findall(r"│.*# @(\w+)", self.out))

    @property
    def opened(self):
        deadline = time.monotonic() + 0.5
        while not (self.directory / "opened").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        return (self.directory / "opened").exists()

    def text(self, name):
        return (self.directory / name).read_text()

    def wrote(self, *names):
        return set(os.listdir(self.directory)) - {"bin", "opened", "given.json"} == set(names)

    def noted(self, flag):
        return sum(f"{flag} has no effect" in note for note in self.notes) == 1


def is_page(text):
    return text.lower().startswith("<!doctype html") and "@hot" in text


SELECTORS = {
    "": {"memory", "gpu"},
    "--cpu": set(),
    "--cpu-only": set(),
    "--memory": {"memory"},
    "--gpu": {"gpu"},
    "--cpu-only --memory --gpu": {"memory", "gpu"},
    "--no-gpu": {"memory"},
    "--no-memory": {"gpu"},
}

RECORDING = {
    "PROG": lambda r: (
        r.wrote(PROFILE)
        and r.files == {"assorted.py", "sibling.py"}
        and r.profile.sum("sleep", "wait_sec") > 0.04
        and r.profile.trust["samples"] > 200
        and "PYTORCH_JIT" not in r.seen["environment"]
    ),
    "run PROG --- a --cpu-only -- ---": lambda r: (
        r.seen["argv"] == ["a", "--cpu-only", "--", "---"] and r.profile.json["memory"]
    ),
    "PROG a --cpu-only --duration 9 -p": lambda r: (
        r.seen["argv"] == ["a", "--duration", "9", "-p"] and not r.profile.json["memory"]
    ),
    "--cpu --- PROG --memory": lambda r: r.seen["argv"] == ["--memory"],
    "--cpu-sampling-rate 0.01 PROG": lambda r: 20 < r.profile.trust["samples"] < 120,
    "--use-virtual-time PROG": lambda r: (
        r.profile.sum("sleep", "wait_sec") == 0 and r.profile.sum("hot", "native_sec") > 0.1
    ),
    "--memory-leak-detector PROG": lambda r: r.noted("--memory-leak-detector"),
    "--no-stacks --stacks PROG": lambda r: r.callers,
    "--no-stacks PROG": lambda r: not r.callers and "hot" in r.listed,
    "--no-async --async PROG await": lambda r: r.profile.sum("await", "await_sec") > 0.05,
    "--no-async PROG await": lambda r: r.profile.sum("await", "await_sec") == 0,
    "--profile-interval 0.1 PROG": lambda r: PROFILE in r.seen["files"],
    "--on PROG": lambda r: "hot" in r.listed,
    "--off PROG": lambda r: not r.files,
    "--use-legacy-tracer --use-python-callback --ipython --viewer PROG": lambda r: all(
        map(r.noted, ["--use-legacy-tracer", "--use-python-callback", "--ipython", "--viewer"])
    ),
    "--disable-jit PROG": lambda r: (
        {"PYTORCH_JIT": "0", "JAX_DISABLE_JIT": "1"}.items() <= r.seen["environment"].items()
    ),
    f"--program-path {SIBLING} PROG": lambda r: r.files == {"sibling.py"},
    "--profile-all PROG": lambda r: "fractions.py" in r.files,
    "--profile-system-libraries PROG": lambda r: "fractions.py" in r.files,
    "--profile-only sibling,fractions PROG": lambda r: r.files == {"sibling.py"},
    "--profile-only assorted.py:hot PROG": lambda r: r.listed <= {"hot", "quiet"} and r.listed,
    "--profile-only assortment --profile-exclude sibling PROG": lambda r: (
        r.files == {"assorted.py"}
    ),
    "--cpu-percent-threshold 20 --malloc-threshold 100 PROG": lambda r: (
        r.listed == {"hot", "sibling", "many"}
    ),
    "--web PROG": lambda r: r.wrote(PROFILE, PAGE) and r.opened and is_page(r.text(PAGE)),
    "--no-browser PROG": lambda r: r.wrote(PROFILE, PAGE) and not r.opened,
    "--web --cli PROG": lambda r: r.wrote(PROFILE) and "hot" in r.listed,
    "--json PROG": lambda r: str(PROGRAM) in json.loads(r.out)["files"],
    "--json --outfile p.txt PROG": lambda r: r.wrote("p.json") and not r.out,
    "--cli --html PROG": lambda r: is_page(r.out),
    "--html --outfile p.html PROG": lambda r: r.wrote("p.html") and is_page(r.text("p.html")),
    "--cli --outfile p.log PROG": lambda r: "@hot" in r.text("p.txt") and "p.txt" in r.notes[0],
    "run -o p PROG": lambda r: r.wrote("p.json"),
    "--viewer": lambda r: r.noted("--viewer") and r.wrote(),
    "--version": lambda r: re.fullmatch(r"scalene-bpf [\d.]+\n", r.out),
    "-h": lambda r: all(
        f"scalene-bpf {name}" in r.out for name in ("view", "diff", "ctl", "[run]")
    ),
    "run --help-advanced": lambda r: "--use-virtual-time" in r.out and "--save" not in r.out,
}
# The rows above that depend on a time or a number of samples.
TIMED = {
    "PROG",
    "--profile-interval 0.1 PROG",
    "--cpu-sampling-rate 0.01 PROG",
    "--use-virtual-time PROG",
    "--no-async --async PROG await",
    "--cpu-percent-threshold 20 --malloc-threshold 100 PROG",
}

VIEWING = {
    "--cli": lambda r: {"hot", "quiet", "big", "many", "small"} <= r.listed and r.wrote(),
    "--html": lambda r: is_page(r.text(PAGE)) and not r.out and not r.opened,
    "--standalone": lambda r: is_page(r.text(PAGE)) and not r.opened,
    "--web": lambda r: r.opened,
    "--json": lambda r: str(PROGRAM) in json.loads(r.out)["files"],
    **dict.fromkeys(
        ["-r", "--cli --reduced", "--reduced-profile"],
        lambda r: {"hot", "big", "sleep"} <= r.listed and "def hot" not in r.out,
    ),
    "--cpu-percent-threshold 101": lambda r: (
        r.listed == {"hot", "sibling", "big", "many"} and "Hottest" not in r.out
    ),
    "--malloc-threshold 100": lambda r: (
        re.findall(r"@big|@many", r.out.split("Most memory")[1])[0] == "@many"
    ),
    "--allocation-sampling-window 100000": lambda r: re.search(r"29\dK.*@small", r.out),
    "--allocation-sampling-window 30000000": lambda r: (
        re.search(r"64\.0M.*@big", r.out) and not re.search(r"\dM.*@many", r.out)
    ),
    "--column-width 60": lambda r: max(map(len, r.out.splitlines())) == 60,
}


@pytest.fixture(scope="module")
def saved():
    return {}


@pytest.mark.parametrize("flags", SELECTORS)
@pytest.mark.usefixtures("bpf")
def test_selectors(tmp_path, flags):
    assert Run(tmp_path, f"{flags} PROG", stand_in(tmp_path)).measures == SELECTORS[flags]


@pytest.mark.parametrize("words", [pytest.param(words, marks=MEASURES) for words in RECORDING])
def test_recording(tmp_path, words):
    result = Run(tmp_path, words)
    with measured() if words in TIMED else contextlib.nullcontext():
        assert RECORDING[words](result), result.out[:6000]


@pytest.mark.parametrize("flags", [pytest.param(flags, marks=MEASURES) for flags in VIEWING])
def test_viewing(tmp_path, saved, flags):
    if not saved:
        saved["text"] = Run(tmp_path, "-o given.json PROG").text("given.json")
    (tmp_path / "given.json").write_text(saved["text"])
    result = Run(tmp_path, f"view given.json {flags}")
    assert VIEWING[flags](result), result.out[:6000]


def test_the_tables_hold_every_flag_that_the_manual_gives_as_scalenes():
    manual = (ROOT / "docs/scalene.md").read_text()
    rows = "".join(row.split("|")[1] for row in re.findall(r"^\| `-.*", manual, re.MULTILINE))
    tested = set(" ".join([*SELECTORS, *RECORDING, *VIEWING]).split())
    assert set(re.findall(r"--[a-z][a-z-]+", rows)) - tested == {"--config", "--python"}, (
        "tested below"
    )


@pytest.mark.usefixtures("bpf")
def test_the_interpreter_is_the_virtualenvs_or_else_python3(tmp_path):
    subprocess.run([SYSTEM_PYTHON, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    active = {"VIRTUAL_ENV": str(tmp_path / "env"), "PYTHONPATH": str(PROGRAM.parent)}
    module = Run(tmp_path, "-m assorted --cpu --- x", active)
    assert (module.seen["python"], module.seen["argv"]) == (f"{tmp_path}/env/bin/python", ["x"])
    assert "hot" in module.listed
    assert Run(tmp_path, "PROG").seen["python"] == SYSTEM_PYTHON
    assert Run(tmp_path, f"--python {SYSTEM_PYTHON} PROG", active).seen["python"] == SYSTEM_PYTHON


@pytest.mark.usefixtures("bpf")
def test_the_virtualenv_is_found_although_sudo_drops_it():
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        subprocess.run([SYSTEM_PYTHON, "-m", "venv", "--without-pip", home / "env"], check=True)
        (home / "job.py").write_text("import sys; print(sys.prefix)")
        os.chown(home, NOBODY.pw_uid, NOBODY.pw_gid)
        command = [
            *with_sudo_policy(home, "NOPASSWD: ALL"),
            "sudo",
            shutil.copy(BINARY, home),
            "-o",
            "p.json",
            "job.py",
        ]
        environment = {**ENVIRONMENT, "VIRTUAL_ENV": f"{home}/env"}
        printed = subprocess.check_output(
            command, cwd=home, env=environment, text=True, stdin=subprocess.DEVNULL
        )
        assert printed.strip() == f"{home}/env"


CONFIG = """\
# Scalene ignores most of these.
output: from-file.json
profile_only: [assorted.py, sibling]
profile-exclude: sibling
cpu-sampling-rate: 0.01
memory: true
stacks: false
async: no
off: false
duration:
colour: blue
"""


@pytest.mark.usefixtures("bpf")
def test_a_config_file_sets_any_option_and_the_command_line_wins(tmp_path):
    (tmp_path / "c.yaml").write_text(CONFIG)
    alone = Run(tmp_path, "run -c c.yaml PROG await")
    assert 'c.yaml:11: unknown key "colour"' in alone.notes[0]
    (tmp_path / "from-file.json").rename(tmp_path / PROFILE)
    assert (alone.files, alone.callers, alone.measures) == ({"assorted.py"}, False, {"memory"})
    with measured():
        assert alone.profile.trust["samples"] < 120 and alone.profile.sum("await", "await_sec") == 0

    flags = f"--stacks --cpu-only --profile-exclude nothing -o {PROFILE} --cpu-sampling-rate 0.001"
    overruled = Run(tmp_path, f"{flags} --config c.yaml PROG")
    assert overruled.wrote("c.yaml", PROFILE) and overruled.files == {"assorted.py", "sibling.py"}
    assert overruled.callers and not overruled.measures
    with measured():
        assert overruled.profile.trust["samples"] > 200


@pytest.mark.parametrize(
    "text",
    [
        b"column-width: 50\ncpu-only: true\noutfile: profile.json",
        b"column-width: 50\noutfile: profile.sbpf",
        b"\xef\xbb\xbf# narrow\r\nColumn_Width :  '50'  # here\r\n\r\n",
        b"---\n--column-width: 50\n...\n",
        b'{"column-width": 50}',
        "column-width: 50\n".encode("utf-16"),
    ],
)
def test_a_config_file_as_people_save_it(tmp_path, text):
    (tmp_path / "c.yaml").write_bytes(text)
    result = run("view", FIXTURES[0], "-c", "c.yaml", cwd=tmp_path)
    assert not result.stderr and max(map(len, result.stdout.splitlines())) == 50


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        (None, "No such file"),
        ("gpu: true\nmemory true\ncpu: true\n", "c.yaml:2: not valid YAML"),
        ("cpu-only:true", "c.yaml:1: expected one mapping"),
        ("- cpu-only", "c.yaml:1: expected one mapping"),
        ("\ngpu: maybe", 'c.yaml:2: gpu expects true or false, not "maybe"'),
        ("cpu-sampling-rate: 0,01", "c.yaml:1: cpu-sampling-rate expects"),
        ("gpu: true\ngpu: false", "c.yaml:2: gpu is given twice"),
        ("run:\n  gpu: true", "nothing nests"),
        ("outfile: " + "[" * 100_000, "c.yaml:1"),
        ("#" * 2_000_000, "larger than 1 MB"),
        ("on: true\noff: true", "not both"),
    ],
    ids=range(11),
)
def test_a_bad_config_file_is_refused_with_its_line(tmp_path, text, phrase):
    if text:
        (tmp_path / "c.yaml").write_text(text)
    assert phrase in only_message(run("-c", "c.yaml", PROGRAM, cwd=tmp_path), 125)


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("missing.py", "cannot run missing.py"),
        ("run", "nothing to profile"),
        ("-m", "needs a module"),
        ("--frobnicate PROG", "unknown option"),
        ("--on --off PROG", "not both"),
        ("--pid 1 PROG", "not both"),
        ("--outfile . PROG", "--outfile"),
        ("--cpu-percent-threshold x PROG", "a percentage"),
        ("--malloc-threshold -1 PROG", "a number of allocations"),
        ("--column-width 0 PROG", "from 40"),
    ],
)
def test_mistakes_in_scalenes_spelling(tmp_path, words, phrase):
    arguments = words.replace("PROG", str(PROGRAM)).split()
    assert phrase in only_message(run(*arguments, cwd=tmp_path), 125)


@pytest.mark.parametrize("name", ["saved.json", "saved.sbpf"])
def test_a_profile_is_not_run_as_a_script(tmp_path, name):
    assert run("view", FIXTURES[0], "-o", name, cwd=tmp_path).returncode == 0
    assert "not a Python script" in only_message(run(name, cwd=tmp_path), 2)
