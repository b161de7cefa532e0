"""Each format of diff, read back by a parser of that format."""

import html.parser
import json
import re
import subprocess
from xml.etree import ElementTree

import pytest
from browser import Chromium
from harness import run
from made_profiles import side

NASTY = '</script><b>&"|`*[x](y) @team\\|,:%\x1b[2J\uffff'
BASE = "def parse():\n    return split(text)  # cpu=0.2\nparse()\n"
NEW = "def parse():\n    return split('<i>|``</i>')  # cpu=0.4\nparse()\n"


def name_nastily(profile):
    profile.update(json.loads(json.dumps(profile).replace('"parse"', json.dumps(NASTY))))


@pytest.fixture
def diff(tmp_path):
    options = {"root": str(tmp_path), "change": name_nastily}
    base = side(tmp_path, "base", {"src/a,b.py": BASE}, **options)
    new = side(tmp_path, "new", {"src/a,b.py": NEW}, start=50, **options)

    def diff(*arguments, status=1, **more):
        result = run("diff", *base, "--vs", *new, *arguments, cwd=tmp_path, **more)
        assert result.returncode == status, result.stderr
        assert "\x1b" not in result.stdout
        return result.stdout

    return diff


def test_text(diff):
    text = diff()
    assert text.startswith("FAIL: 3 regressions\n5 base runs, 5 new runs.")
    assert re.search(r"@team.* \(src/a,b.py:1\): cpu \d+ms → \d+ms \(\+\d+%\)", text)
    assert "src/a,b.py:2  return split('<i>|``</i>')" in text
    assert diff("--report-only", status=0).startswith("REPORT ONLY")


def test_files_take_their_format_from_their_ending(diff, tmp_path):
    names = {"text": "txt", "json": "json", "markdown": "md", "junit": "xml", "html": "html"}
    assert diff(*(f"--outfile=out.{ending}" for ending in names.values())) == ""
    for name, ending in names.items():
        assert (tmp_path / f"out.{ending}").read_text() == diff("--format", name)


def test_junit(diff):
    def outcomes(text):
        (suite,) = ElementTree.fromstring(text)
        tags = [case[0].tag for case in suite]
        assert int(suite.get("tests")) == len(tags)
        assert int(suite.get("failures")) == tags.count("failure")
        return suite, tags

    suite, tags = outcomes(diff("--format=junit", "--budget", "peak <= 1GB"))
    assert tags == ["system-out", "failure", "failure", "failure", "system-out"]
    assert suite[1].get("classname") == "src/a,b.py" and suite[1].get("name").startswith(NASTY[:20])
    assert "failure" not in outcomes(diff("--format=junit", "--report-only", status=0))[1]
    assert outcomes(diff("--format=junit", "missing.json", status=2))[1] == ["error"]


def test_github_annotations(diff, tmp_path):
    lines = diff("--format=github", env={"GITHUB_WORKSPACE": str(tmp_path.parent)}).splitlines()
    commands = [re.fullmatch(r"::(error|warning|notice) ([^:]*)::(.*)", line) for line in lines]
    assert [command[1] for command in commands] == ["error"] * 3 + ["notice"]
    properties = dict(pair.split("=", 1) for pair in commands[0][2].split(","))
    assert (properties["file"], properties["line"]) == (f"{tmp_path.name}/src/a%2Cb.py", "2")
    assert "%0A" in commands[0][3] and ",:%25" in commands[0][3]


@pytest.mark.parametrize(("options", "level"), [([], "error"), (["--report-only"], "warning")])
def test_github_gets_the_worst_of_many_annotations_and_a_count(tmp_path, options, level):
    """GitHub shows the first ten of a level. In the other formats, sizes come after all times."""

    def source(factor, mb):
        functions = {f"f{n}": f"cpu={factor * n / 100}" for n in range(10, 25)}
        functions["load"] = f"cpu=0.1 mb={mb}"
        return "".join(
            f"def {f}():\n    {f}_work  # {how}\n{f}()\n" for f, how in functions.items()
        )

    base = side(tmp_path, "base", source(1, 10))
    new = side(tmp_path, "new", source(2, 90), start=50)
    arguments = ["diff", *base, "--vs", *new, "--budget", "peak <= 50MB", *options]
    result = run(*arguments, "--format=github", "-o", tmp_path / "all.json")
    verdict = json.loads((tmp_path / "all.json").read_text())
    failures = sum(row["outcome"] == "regressed" for row in verdict["changes"]) + 1
    found = re.findall(f"^::{level} .*?title=(.*?)::(.*)", result.stdout, re.M)
    titles = [title.replace("%3A", "") for title, _ in found]
    assert set(titles[:3]) == {"load peak", "load allocated", "whole run peak"}
    assert set(titles[3:9]) == {f"f{n} cpu" for n in range(19, 25)}
    assert found[9][1].startswith(f"{failures - 9} more {level}s")
    assert len(found) == failures + 1


class Rendered(html.parser.HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_markdown_keeps_the_targets_text_as_text(diff):
    markdown = diff("--format=markdown", "--budget", "<b>@x</b>*: cpu <= 1s")
    command = ["cmark-gfm", "--unsafe", "-e", "table", "-e", "autolink"]
    page = Rendered(subprocess.check_output(command, input=markdown, text=True))
    assert not {"b", "i", "a", "em", "script"} & set(page.tags)
    assert page.tags.count("td") == 4 * 4
    assert NASTY[:25] in page.text and "return split('<i>|``</i>')" in page.text


def test_the_page_colours_what_grew_and_what_shrank(tmp_path):
    def source(name, first, second):
        return (
            f"def {name}():\n    a()  # cpu={first}\ndef tidy():\n    b()  # cpu={second}\n"
            f"def load():\n    c()  # cpu=0.3 mb=9\n{name}()\ntidy()\nload()\n"
        )

    base = side(tmp_path, "base", source("old_name", 0.2, 0.4))
    new = side(tmp_path, "new", source("parse", 0.4, 0.2), start=50, change=name_nastily, root="/b")
    page = tmp_path / "diff.html"
    assert run("diff", *base, "--vs", *new, "-o", page).returncode == 1

    def look(name):
        cell = browser.one(".flame-cells button", name)
        red, _, blue = re.findall(r"\d+", cell.value_of_css_property("background-color"))[:3]
        return int(red) - int(blue), cell.size["width"]

    with Chromium() as browser:
        browser.open(page)
        assert browser.text("h1") == "FAIL: 1 regression"
        assert NASTY[:25] in browser.text(".item") and not browser.all("b")
        grown, shrunk, same = map(look, ("@team", "tidy", "load"))
        assert grown[0] > 50 and shrunk[0] < -50 and same[0] == 0
        assert grown[1] / shrunk[1] == pytest.approx(2, rel=0.1)
        browser.one("option", "base").click()
        assert look("@team")[1] / look("tidy")[1] == pytest.approx(0.5, rel=0.1)
        browser.one("option", "allocated").click()
        assert not browser.all(".flame-cells button", "tidy")
        assert browser.complaints() == []
