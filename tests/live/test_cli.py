"""Bad command lines and bad files. None of this needs privileges."""

import json
import os
import re

import pytest
from harness import ROOT, SYSTEM_PYTHON, run

FIXTURES = sorted((ROOT / "tests/fixtures").glob("format-*.json"))


def only_message(result, status):
    assert (result.returncode, result.stdout) == (status, "")
    (message,) = result.stderr.splitlines()
    return message


@pytest.mark.parametrize(
    "option",
    [
        *(
            f"--duration={value}"
            for value in ("", "abc", "0", "-1", "5x", "nan", "inf", "1e99", "0x9")
        ),
        *(f"--overhead={value}" for value in ("lots", "-1", "101", "3%%")),
        *(f"--cpu-sampling-rate={value}" for value in ("0", "1000", "1e-9", "fast")),
        *(f"--pid={value}" for value in ("0", "-5", "1.5", "12abc", "99999999999")),
        "--outfile=profile.xyz",
        "--profile-only=,",
        "--exact=yes",
        "--frobnicate",
    ],
)
def test_a_junk_option_is_named(tmp_path, option):
    name = option.split("=")[0]
    assert name in only_message(run(option, "-p", "1", cwd=tmp_path), 2)
    assert name in only_message(run(option, "--", SYSTEM_PYTHON, "-V", cwd=tmp_path), 125)


@pytest.mark.parametrize(
    ("arguments", "status", "phrase"),
    [
        ("", 2, "nothing to profile"),
        ("--", 125, "no command"),
        ("-p", 2, "needs a value"),
        ("-p 1 -- python3", 125, "not both"),
        ("python3 prog.py", 2, "after --"),
        ("--small-objects -p 1", 2, "PYTHONMALLOC"),
        ("view --exact", 2, "not to view"),
        ("view a.json b.json", 2, "one profile"),
        ("view", 1, "scalene-profile.json: No such file"),
        ("view .", 1, "Is a directory"),
        ("-p 2147483647", 1, "no such process"),
        ("-o missing/p.json -- echo ran", 125, "missing/p.json"),
        ("-o /proc/p.json -- echo ran", 125, "cannot write /proc/p.json"),
    ],
)
def test_other_mistakes(tmp_path, arguments, status, phrase):
    assert phrase in only_message(run(*arguments.split(), cwd=tmp_path), status)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("", "truncated"),
        (FIXTURES[0].read_text()[:3000], "truncated"),
        ("\x1b[2Jhello", "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("[1, 2]", "not a scalene-bpf profile"),
        ('{"files": {}, "program": "from Scalene"}', "not a scalene-bpf profile"),
        ('{"scalene_bpf": {"format": 999}}', "upgrade"),
        ('{"scalene_bpf": {"format": 1}}', "damaged"),
    ],
    ids=range(8),
)
def test_a_bad_profile(tmp_path, text, phrase):
    (tmp_path / "bad.json").write_text(text)
    message = only_message(run("view", "bad.json", cwd=tmp_path), 1)
    assert "bad.json" in message and phrase in message and "\x1b" not in message


def is_within(old, new):
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)
def test_every_format_version_opens_whole(tmp_path, fixture):
    result = run("view", fixture, "-o", "copy.json", "-o", "-", cwd=tmp_path)
    assert "zlib.compress(padded)" in result.stdout
    old, new = json.loads(fixture.read_text()), json.loads((tmp_path / "copy.json").read_text())
    del old["scalene_bpf"]["format"]
    assert is_within(old, new)


def test_the_manual_lists_the_same_options_as_the_help():
    result = run("--help")
    assert result.returncode == 0
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    table = re.findall(r"^\| `-.*", manual, re.MULTILINE)
    documented = {name for row in table for name in re.findall(r"--[a-z-]+", row.split("|")[1])}
    assert documented == set(re.findall(r"--[a-z][a-z-]+", result.stdout))
