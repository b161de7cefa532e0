"""Operations in diff, budgets, merge and the text, on profiles with known figures."""

import json
import re
from collections import Counter

import pytest
from harness import run
from made_profiles import Verdict, add, compare, make, save, side

SUITE = """def test_parse():
    parse(text)  # cpu=0.3
def test_score():
    score(words)  # cpu=0.3 mb=20
def test_render():
    render(page)  # cpu=0.2
def test_connect():
    sleep(1)  # sleep=0.2
def database():
    create_tables()  # cpu=0.2 mb=50
"""
SLOWER = SUITE.replace("parse(text)  # cpu=0.3", "parse(text)  # cpu=0.39")
PARSE = "tests/app.py::test_parse"


def tying(fixture_to="test_score", kind="test", prefix="tests/app.py::"):
    """Gives each stack to the test that it is in."""

    def change(profile):
        ours, sums = profile["scalene_bpf"], {}
        for stack in ours["stacks"]:
            function = ours["frames"][stack["frames"][0]]["function"]
            name = prefix + (fixture_to if function == "database" else function)
            figures = {key: stack[key] for key in stack if key not in ("thread", "frames")}
            add(sums.setdefault(name, Counter()), figures)
            stack["operation"] = list(sums).index(name)
        ours["operations"] = [{"kind": kind, "name": name, **sums[name]} for name in sums]

    return {"change": change}


def tied(**options):
    profile = make(SUITE)
    tying(**options)["change"](profile)
    return profile


def compare_tests(directory, base, new, *arguments):
    return compare(directory, base, new, *arguments, before=tying(), after=tying())


def test_the_same_suite_lists_nothing(tmp_path):
    verdict = compare_tests(tmp_path, SUITE, SUITE)
    assert (verdict.status, verdict.json["changes"], verdict.warnings) == (0, [], "")


def test_a_slower_test_comes_first_with_its_function(tmp_path):
    verdict = compare_tests(tmp_path, SUITE, SLOWER)
    assert verdict.failures == {(PARSE, "cpu"), ("test_parse", "cpu")}
    change = verdict.json["changes"][0]
    assert (change["operation"], change["function"], change["file"]) == ("test", PARSE, None)
    assert change["change"] == pytest.approx(0.3, abs=0.03)
    assert [(row["text"], row["line"]) for row in change["details"]] == [("test_parse", 1)]


@pytest.mark.parametrize("form", ["text", "markdown", "junit", "github", "html"])
def test_runs_keep_their_operations_for_every_format(tmp_path, form):
    for name, source, start in ("base", SUITE, 0), ("new", SLOWER, 50):
        runs = side(tmp_path, name, source, start=start, **tying())
        for path in runs:  # as --repeat saves them, and then merge keeps them apart
            profile = json.loads(path.read_text())
            ours = profile["scalene_bpf"]
            amounts = {row["name"]: {"cpu": row.get("python_sec", 0)} for row in ours["operations"]}
            ours["runs"] = [
                {
                    **dict.fromkeys(["lost_share", "allocation_coverage", "status"], 0),
                    **{key: profile[key] for key in ("start_time_absolute", "elapsed_time_sec")},
                    **dict(sampling_period_sec=0.001, samples=1000, memory="none", lower_bounds={}),
                    **dict(totals={"cpu": 1}, files={"/work/app.py": {"main": {"cpu": 1}}}),
                    "operations": {"test": amounts},
                }
            ]
            save(path, profile)
        assert run("merge", *runs, "-o", tmp_path / f"{name}.sbpf").returncode == 0
    result = run("diff", "--format", form, tmp_path / "base.sbpf", tmp_path / "new.sbpf")
    assert result.returncode == 1
    assert PARSE in result.stdout.replace("\\", "").replace("%3A", ":")


def test_a_test_that_sleeps_longer_fails(tmp_path):
    verdict = compare_tests(tmp_path, SUITE, SUITE.replace("sleep=0.2", "sleep=0.3"))
    assert ("tests/app.py::test_connect", "wall") in verdict.failures


def test_a_fixture_that_falls_to_another_test_is_no_change(tmp_path):
    verdict = compare(tmp_path, SUITE, SUITE, before=tying(), after=tying("test_render"))
    assert (verdict.status, verdict.json["changes"]) == (0, [])


def test_a_new_test_is_listed_but_does_not_fail(tmp_path):
    verdict = compare_tests(tmp_path, SUITE, SUITE + "def test_more():\n    more()  # cpu=0.05\n")
    change = verdict.change("tests/app.py::test_more", "cpu")
    assert (change["outcome"], change["history"]) == ("changed", "added")


def test_a_base_without_operations_is_said_to_be(tmp_path):
    verdict = compare(tmp_path, SUITE, SUITE, after=tying())
    assert (verdict.status, verdict.json["changes"]) == (0, [])
    assert "Only the new runs have endpoints, tasks or tests" in verdict.warnings


@pytest.mark.parametrize(
    ("option", "rule", "culprits"),
    [
        ("--ignore", "test *parse", {"test_parse"}),
        ("--ignore", "test_parse", set()),
        ("--budget", "test *: cpu <= +50%", {"test_parse"}),
    ],
)
def test_rules_reach_operations(tmp_path, option, rule, culprits):
    assert compare_tests(tmp_path, SUITE, SLOWER, option, rule).culprits == culprits


@pytest.mark.parametrize(
    ("kind", "prefix", "pattern", "is_exceeded"),
    [
        ("test", "tests/app.py::", "tests/app.py::test_score", True),
        ("test", "tests/app.py::", "test test_score", True),
        ("test", "tests/app.py::", "test tests/*", True),
        ("test", "tests/app.py::", "test test_parse", False),
        ("test", "tests/app.py::", "*", False),
        ("test", "tests/app.py::", "task *", False),
        ("task", "shop.jobs.", "task jobs.test_score", True),
        ("http", "GET /<int:id>/", "GET /<int:id>/test_score", True),
        ("http", "GET /api/", "http /api/*", True),
        ("http", "GET /api/", "POST /api/*", False),
    ],
)
def test_budgets_name_operations(tmp_path, kind, prefix, pattern, is_exceeded):
    """Only test_score with its fixture is over the limit, and no function is."""
    saved = save(tmp_path / "p.json", tied(kind=kind, prefix=prefix))
    verdict = Verdict(saved, "--budget", f"{pattern}: cpu <= 400ms")
    exceeded = [row for row in verdict.json["budgets"] if row["outcome"] == "exceeded"]
    expected = [(kind, prefix + "test_score", 0.5)] * is_exceeded
    assert [(row["operation"], row["function"], row["new"]) for row in exceeded] == expected
    assert verdict.status == is_exceeded


def test_merge_adds_operations_up_by_name(tmp_path):
    paths = [save(tmp_path / f"{to}.json", tied(fixture_to=to)) for to in ("test_score", "other")]
    assert run("merge", *paths, "-o", tmp_path / "sum.json").returncode == 0
    ours = json.loads((tmp_path / "sum.json").read_text())["scalene_bpf"]
    for index, operation in enumerate(ours["operations"]):
        stacks = [stack for stack in ours["stacks"] if stack["operation"] == index]
        seconds = sum(stack.get("python_sec", 0) for stack in stacks)
        assert operation.get("python_sec", 0) == pytest.approx(seconds)
    score = next(row for row in ours["operations"] if row["name"].endswith("test_score"))
    assert (score["python_sec"], score["n_malloc_mb"], score["n_peak_mb"]) == (0.8, 90, 70)


@pytest.mark.parametrize(
    ("field", "value"),
    [("operation", 4), ("operation", -1), ("operation", 2**32 - 1), ("kind", "")],
)
def test_a_damaged_operation_is_refused(tmp_path, field, value):
    profile = tied()
    profile["scalene_bpf"]["stacks" if field == "operation" else "operations"][0][field] = value
    result = run("view", save(tmp_path / "p.json", profile))
    assert result.returncode != 0 and f'a "{field}" field is missing or invalid' in result.stderr


@pytest.mark.parametrize("width", [40, 80, 200])
def test_the_table_fits_and_keeps_names_as_text(tmp_path, width):
    saved = save(tmp_path / "p.json", tied(prefix="long/" * 30 + "\x1b[2J::"))
    text = run("view", saved, env={"COLUMNS": str(width)}).stdout
    table = re.search(r"\nSlowest tests.*\n((?:  .*\n)+)", text)[1].splitlines()
    assert re.search(r"::test_score +0.50s", table[0]) and len(table) == 4
    assert "\x1b" not in text and max(map(len, table)) <= width
