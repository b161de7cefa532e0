"""What the text report leads with, and what it leaves out, on profiles with known stacks."""

import re
from collections import Counter

import pytest
from harness import run
from made_profiles import make, save

SITE = "/venv/lib/python3.12/site-packages"
LIBRARY = "/venv/lib/python3.12"


def with_stacks(directory, stacks, source="def main():\n    work()  # cpu=0.001\n"):
    """Adds stacks, each "FILE:FUNCTION ..." from the outermost, that are outside the scope."""
    profile = make(source)
    ours = profile["scalene_bpf"]
    ours["outside"] = Counter(ours["outside"])
    for names, figures in stacks.items():
        first = len(ours["frames"])
        for name in names.split():
            file, function = name.split(":")
            path = f"{LIBRARY}{file}" if file.startswith("/") else f"{SITE}/{file}"
            ours["frames"].append({"file": path, "function": function, "line": 1})
        frames = list(range(first, len(ours["frames"])))
        ours["stacks"].append({"thread": 0, "frames": frames, **figures})
        ours["totals"].update(figures)
        ours["outside"].update(figures)
    return save(directory / "p.json", profile)


def cpu(seconds):
    return {"python_sec": seconds}


def report(path, *options):
    result = run("view", path, *options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def table(text, title):
    return text.split(f"\n{title}")[1].split("\n\n")[0].splitlines()[1:]


def tree(text, title="Call tree"):
    """Each row's depth, function and seconds."""
    rows = (re.match(r" *\d+% +([\d.]+)[sM]  ([ ┆├└…]*)(.*?)  ", row) for row in table(text, title))
    return [(len(row[2]) // 2, row[3], float(row[1])) for row in rows]


def test_time_is_inclusive_and_recursion_is_folded(tmp_path):
    start = "tool/cli.py:main tool/cli.py:run"
    walk = "tool/ast.py:walk tool/ast.py:visit " * 20
    stacks = {
        f"{start} tool/io.py:parse /json/decoder.py:decode": cpu(2),
        f"{start} tool/check.py:check {walk}": cpu(3),
        f"{start} tool/check.py:check {walk} tool/ast.py:walk tool/rules.py:rule": cpu(4),
        f"{start} tool/check.py:check {walk} tool/ast.py:<listcomp>": cpu(0.5),
        f"{start} tool/io.py:trifle": cpu(0.1),
    }
    text = report(with_stacks(tmp_path, stacks))
    assert tree(text) == [
        (0, "run", 9.6),
        (1, "check", 7.5),
        (2, "visit ↻", 7.5),
        (3, "rule", 4),
        (1, "parse", 2),
        (2, "decode", 2),
    ]
    assert "\nCPU in  check 78%, parse 21%\n" in text
    assert table(text, "Call tree")[3].endswith("  tool/rules.py")


def test_a_wide_tree_keeps_its_phases_within_a_screen(tmp_path):
    stacks = {
        f"t.py:main t.py:phase{phase} t.py:step{step} t.py:part{part}": cpu(0.1 * (1 + step))
        for phase in range(6)
        for step in range(3)
        for part in range(3)
    }
    path = with_stacks(tmp_path, stacks)
    rows = tree(report(path))
    assert len(rows) <= 16
    assert {name for depth, name, _ in rows if depth == 1} == {f"phase{n}" for n in range(6)}
    assert len(tree(report(path, "--full"))) > 40


def test_one_long_chain_and_a_very_deep_stack(tmp_path):
    stacks = {" ".join(f"t.py:f{n}" for n in range(3000)): cpu(1), "t.py:f0 t.py:other": cpu(1)}
    assert [name for _, name, _ in tree(report(with_stacks(tmp_path, stacks)))] == [
        "f0",
        "f1",
        "f2999",
        "other",
    ]


def test_wrappers_and_dispatchers_do_not_name_a_branch(tmp_path):
    stacks = {
        "t/a.py:main hooks/h.py:call t/a.py:collect t/a.py:read": cpu(1),
        "t/a.py:main t/b.py:check.<locals>.wrapper t/b.py:fit t/b.py:solve": cpu(2),
    }
    rows = tree(report(with_stacks(tmp_path, stacks)))
    assert [name for depth, name, _ in rows if depth == 1] == ["fit", "collect"]


def test_the_metric_weighs_the_tree(tmp_path):
    stacks = {"t.py:main t.py:slow": cpu(5), "t.py:main t.py:fat": {"n_malloc_mb": 70}}
    text = report(with_stacks(tmp_path, stacks), "--metric", "allocated")
    assert tree(text) == [(0, "fat", 70)]


def test_outside_is_broken_down(tmp_path):
    loop = "server/main.py:serve /asyncio/base_events.py:run_forever"
    stacks = {
        f"{loop} web/encoders.py:encode": cpu(3),
        f"{loop} web/encoders.py:encode web/encoders.py:<dictcomp> /enum.py:value": cpu(2),
        f"{loop} web/routing.py:match": cpu(1),
        f"{loop} /selectors.py:select": {**cpu(1), "wait_sec": 90, "idle_sec": 90},
    }
    text = report(with_stacks(tmp_path, stacks, "def main():\n    work()  # cpu=3\n"))
    assert re.search("Outside 70% of the CPU time .*: web 60%, asyncio 10%\n", text)
    assert [row.split() for row in table(text, "Outside the scope")] == [
        ["web", "60%", "6.00s"],
        ["encode", "50%", "5.00s", "web/encoders.py"],
        ["match", "10%", "1.00s", "web/routing.py"],
        ["asyncio", "10%", "1.00s"],
        ["run_forever", "10%", "1.00s", "asyncio/base_events.py"],
    ]


@pytest.mark.parametrize(
    ("asleep", "first"), [(100, "Longest waits"), (0.5, "Hottest lines")], ids=["idle", "busy"]
)
def test_an_idle_line_is_never_hottest(tmp_path, asleep, first):
    source = (
        f"def idle():\n    get()  # sleep={asleep} cpu=0.002\ndef work():\n    go()  # cpu=0.6\n"
    )
    text = report(save(tmp_path / "p.json", make(source)))
    assert [row.split()[0] for row in table(text, "Hottest lines")] == ["app.py:4"]
    assert [row.split()[0] for row in table(text, "Longest waits")] == ["app.py:2"]
    assert re.search("Longest waits|Hottest lines", text)[0] == first


def test_tables_that_would_repeat_others_are_left_out(tmp_path):
    source = "def work():\n    go()  # cpu=1 mb=50 alive=50\nwork()\n"
    path = save(tmp_path / "p.json", make(source))
    repeats = ["Hottest functions", "Alive at the peak"]
    text, full = report(path), report(path, "--full")
    assert "Hottest lines" in text and "Most memory" in text
    assert [title for title in [*repeats, "Call tree", "Outside the"] if title in text] == []
    assert [title for title in repeats if title not in full] == []


def test_a_long_listing_keeps_its_heaviest_lines(tmp_path):
    sources = {f"m{n}.py": f"def f():\n    light{n}()  # cpu=0.1\n" for n in range(60)}
    sources["hot.py"] = "def f():\n    heavy()  # cpu=3\n" + "\n" * 9 + "fat()  # mb=80\n"
    path = save(tmp_path / "p.json", make(sources))
    text = report(path)
    assert re.findall(r"│ *(\w+)\(\)  #", text) == ["heavy", "fat"]
    assert "60 lesser lines are left out" in text and len(text.splitlines()) < 50
    for option in "--full", "--reduced":
        assert len(re.findall(r"│ *\w+\(\)  #", report(path, option))) == 62
