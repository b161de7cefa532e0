"""The text report, in files, pipes and terminals."""

import contextlib
import json
import os
import pty
import termios
import unicodedata

import pytest
from harness import BINARY, ENVIRONMENT, ROOT, SYSTEM_PYTHON, Terminal, run, started
from made_profiles import sampled_profile, save

FIXTURE = ROOT / "tests/fixtures/format-1.json"


def on_terminal(*arguments, columns=100, **environment):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, columns))
    environment = {**ENVIRONMENT, "TERM": "xterm", "NO_COLOR": "", **environment}
    shown = b""
    with started(BINARY, *arguments, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return shown.decode()


def width(line):
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in line)


def test_colour_only_on_a_terminal_that_wants_it():
    assert "\x1b[" in on_terminal("view", FIXTURE)
    assert "\x1b" not in on_terminal("view", FIXTURE, NO_COLOR="1")
    assert "\x1b" not in on_terminal("view", FIXTURE, TERM="dumb")
    assert "\x1b" not in run("view", FIXTURE).stdout


@pytest.mark.parametrize("columns", [40, 60, 80, 200])
def test_it_fits_the_terminal(tmp_path, columns):
    wide = tmp_path / "wide.json"
    wide.write_text(FIXTURE.read_text().replace("padded", "漢字" * 100))
    lines = on_terminal("view", wide, columns=columns, NO_COLOR="1").splitlines()
    assert columns - 2 <= max(map(width, lines)) <= columns
    assert any("Python native system" in line for line in lines)


def test_hot_things_come_first_and_quiet_lines_are_folded():
    report = run("view", FIXTURE).stdout
    (file,) = json.loads(FIXTURE.read_text())["files"].values()
    shares = ("n_cpu_percent_python", "n_cpu_percent_c", "n_sys_percent")
    hottest = max(file["lines"], key=lambda line: sum(line[share] for share in shares))
    assert hottest["line"].strip() in report.split("Hottest lines")[1].splitlines()[1]
    assert report.index("Hottest lines") < report.index("Hottest functions") < report.index("│")
    assert "⋮" in report and "A small program" not in report
    assert "█" in report.split("Memory")[1].splitlines()[0]


def test_lower_bounds_and_losses_are_shown(tmp_path):
    profile = json.loads(FIXTURE.read_text())
    trust = profile["scalene_bpf"]["trust"]
    trust.update(lower_bounds=["n_malloc_mb"], coverage={"allocations": 0.25, "copies": 1})
    trust["lost"]["cpu_samples"] = 123
    (tmp_path / "p.json").write_text(json.dumps(profile))
    report = " ".join(run("view", tmp_path / "p.json").stdout.split())
    assert "allocated ≥" in report and "on for 25% of the run" in report
    assert "123 cpu samples" in report


def test_text_from_the_target_stays_text(bpf, tmp_path):
    program = tmp_path / "\x1b]0;title\x07\n.py"
    program.write_text("import time\ntime.sleep(0.1)  # \x1b[2J \x9b </script> \u202e\n")
    result = run("--", SYSTEM_PYTHON, program, cwd=tmp_path)
    assert "␛[2J" in result.stdout
    assert not set("\x1b\x07\x9b\u202e") & set(result.stdout + result.stderr)
    saved = (tmp_path / "scalene-profile.json").read_text()
    assert "<" not in saved
    assert json.loads(saved)["files"][str(program)]["lines"][1]["line"] in program.read_text()


def test_view_repeats_the_first_report_without_the_source(bpf, tmp_path):
    program = tmp_path / "example.py"
    program.write_text((ROOT / "docs/example.py").read_text())
    first = run("--", SYSTEM_PYTHON, program, cwd=tmp_path).stdout
    program.unlink()
    assert "zlib.compress" in first
    assert run("view", cwd=tmp_path).stdout == first


def test_status_line_and_ctrl_c_in_a_real_terminal(bpf, tmp_path):
    (tmp_path / "spin.py").write_text("while True: sum(range(1000))\n")
    with Terminal(tmp_path) as terminal, started(SYSTEM_PYTHON, tmp_path / "spin.py") as target:
        terminal.type(f"{BINARY} -p {target.pid}; echo status=$?", "Enter")
        terminal.screen_with("Ctrl-C for the report")
        terminal.type("C-c")
        screen = terminal.screen_with("wrote scalene-profile.json")
    assert "sum(range(1000))" in screen and "Ctrl-C for the report" not in screen


def sampled_report(directory, change=None, **trust):
    path = save(directory / "p.json", sampled_profile(change, **trust))
    return run("view", path).stdout


def test_sampled_sizes_are_marked_and_exact_ones_are_not(tmp_path):
    table = sampled_report(tmp_path).split("Most memory")[1].split("\n\n")[0].splitlines()
    cells = {row.split()[0]: row.split()[1:-1] for row in table[1:]}
    assert table[0].split()[:6] == ["peak", "held", "±", "alloc", "±", "Py"]
    assert cells["app.py:2"] == ["100M", "100M", "100M", "0%"]
    assert cells["app.py:3"] == ["~40.0M", "~40.0M", "8%", "~40.0M", "8%", "0%"]
    assert cells["app.py:4"] == ["~20.0M", "20.0M", "~800M", "0.5%", "0%"]


@pytest.mark.parametrize(
    ("trust", "said", "unsaid"),
    [
        (
            {},
            ["5.00M of all that was allocated, and 3.00M of what", "copied", "Probes took"],
            ["--exact"],
        ),
        (
            {"coverage": {"allocations": 1, "copies": 0.5}},
            ["copy probes were on for 50%"],
            ["malloc probes"],
        ),
        (
            {"from_user_space": True, "coverage": {"allocations": 1, "copies": 0}},
            ["were sampled", "allocated ~"],
            ["robes", "copied", "Copies", "resident", "--exact"],
        ),
    ],
    ids=["whole", "some copies", "no BPF"],
)
def test_a_sampled_launch_says_only_what_is_true_of_it(tmp_path, trust, said, unsaid):
    report = " ".join(sampled_report(tmp_path, **trust).split())
    assert [words for words in said if words not in report] == []
    assert [words for words in unsaid if words in report] == []


@pytest.mark.parametrize("source", ["preload", "probes"])
def test_findings_give_only_advice_that_helps(tmp_path, source):
    def grow(profile):
        (file,) = profile["files"].values()
        leak = {"likelihood": 0.7, "velocity_mb_s": 2, "frames": []}
        file["leaks"] = {2: {**leak, "evidence": "pages"}, 3: {**leak, "evidence": "blocks"}}
        profile["scalene_bpf"]["growth"]["velocity_mb_s"] = 1

    coverage = {"allocations": 0.5, "copies": 1}
    report = " ".join(
        sampled_report(tmp_path, grow, allocation_source=source, coverage=coverage).split()
    )
    assert "app.py:3 keeps ~2.00MB/s" in report
    assert ("--small-objects" in report) == ("Run with --exact" in report) == (source == "probes")
