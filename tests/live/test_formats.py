"""Folded stacks, pprof, speedscope, Scalene's arrays, --callers and --open."""

import ast
import json
import os
import re
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import jsonschema
import pytest
from browser import Chromium
from harness import ROOT, SYSTEM_PYTHON, launch, run
from stack_profiles import (
    FIXTURE,
    HOSTILE,
    HOSTILE_SHOWN,
    convert,
    edited_fixture,
    hostile_profile,
    lock_profile,
)
from tolerance import measured

SCALENE = Path.home() / ".cache/scalene-bpf/scalene"
SPEEDSCOPE_SCHEMA = ROOT / "node_modules/speedscope/dist/release/file-format-schema.json"
CPU = ("python_sec", "native_sec", "kernel_sec")
NOBODY = 65534


def installed(path):
    if not path.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {path}: .ci/run installs it")
    return path


@pytest.fixture
def profile(bpf, request):
    if getattr(request.node, "execution_count", 1) > 1:
        lock_profile.cache_clear()  # or a rerun would read the same figures
    return lock_profile()


def total(profile, *fields):
    return sum(profile.ours["totals"][field] for field in fields)


def folded(profile, tmp_path, *options):
    lines = convert(profile, tmp_path / "p.folded", *options).read_text().splitlines()
    pairs = [re.fullmatch(r"(.+) ([1-9]\d*)", line).groups() for line in lines]
    return [(stack.split(";"), int(weight)) for stack, weight in pairs]


def pprof(path, *options):
    command = ["go", "tool", "pprof", *options, path]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_two_callers_of_a_lock_have_their_own_waits(profile, tmp_path, record_property):
    stacks = folded(profile, tmp_path, "--metric", "wait")
    lock = f"take ({profile.program}:{profile.lines('lock')[0]['lineno']})"
    for caller in ("patient", "hasty"):
        waited = sum(n for frames, n in stacks if lock in frames and frames[1].startswith(caller))
        record_property(caller, f"{waited / 1e6:.4f} s of {profile.truth[caller]:.4f}")
        with measured():
            assert waited / 1e6 == pytest.approx(profile.truth[caller], rel=0.05)


@pytest.mark.parametrize(
    ("metric", "fields", "scale"),
    [
        (None, CPU, 1e6),
        ("wall", (*CPU, "wait_sec"), 1e6),
        ("native_sec", ["native_sec"], 1e6),
        ("allocated", ["n_malloc_mb"], 2**20),
        ("held", ["held_mb"], 2**20),
    ],
)
def test_folded_weights_add_up_to_the_totals(profile, tmp_path, metric, fields, scale):
    stacks = folded(profile, tmp_path, *(["--metric", metric] if metric else []))
    assert sum(n for _, n in stacks) / scale == pytest.approx(total(profile, *fields), rel=1e-3)


def test_unattributed_memory_is_in_every_export(tmp_path):
    saved = tmp_path / "p.json"
    written = json.loads((ROOT / "tests/fixtures/format-2.json").read_text())
    written["scalene_bpf"]["unattributed"] = {"held_mb": 7, "n_peak_mb": 7}
    saved.write_text(json.dumps(written))
    stacks = folded(saved, tmp_path, "--metric", "held")
    assert (["[unattributed]"], 7 << 20) in stacks
    report = pprof(convert(saved, tmp_path / "p.pb.gz"), "-top", "-inuse_space", "-unit=B")
    assert re.search(r"7340032B .*\[unattributed\]", report)
    scope = json.loads(
        convert(saved, tmp_path / "p.speedscope.json", "--metric", "held").read_text()
    )
    ((frame,),) = scope["profiles"][-1]["samples"]
    assert scope["shared"]["frames"][frame]["name"] == "[unattributed]"
    assert scope["profiles"][-1]["weights"] == [7 << 20]


def test_awaits_are_a_kind_of_stack(bpf, tmp_path):
    profile = launch(tmp_path, SYSTEM_PYTHON, "awaits.py", 2)
    stacks = folded(profile, tmp_path, "--metric", "await")
    # By its line, since a task that resumes as it is read may be found on another.
    awaiting = rf"outer \(.*;fetch \([^;]*:{profile.lines('fetch')[0]['lineno']}\)"
    fetching = sum(n for frames, n in stacks if re.search(awaiting, ";".join(frames)))
    assert fetching / 1e6 == pytest.approx(profile.sum("fetch", "await_sec"), rel=1e-3)
    assert fetching > 0


@pytest.mark.parametrize("name", ["p.folded", "p.pb.gz", "p.speedscope.json"])
def test_an_empty_weight_is_said_to_be(tmp_path, name):
    result = run("view", FIXTURE, "--metric", "gpu", "-o", tmp_path / name)
    assert result.returncode == 0 and "empty" in result.stderr


def test_pprof_reads_the_totals_and_labels(profile, tmp_path, record_property):
    path = convert(profile, tmp_path / "p.pb.gz")
    for kind, unit, expected in [
        ("cpu", "ns", 1e9 * total(profile, *CPU)),
        ("wall", "ns", 1e9 * total(profile, *CPU, "wait_sec")),
        ("alloc_space", "B", 2**20 * total(profile, "n_malloc_mb")),
        ("inuse_space", "B", 2**20 * total(profile, "held_mb")),
    ]:
        report = pprof(path, "-top", f"-sample_index={kind}", f"-unit={unit}")
        found = float(re.search(rf"of ([\d.]+){unit} total", report)[1])
        record_property(kind, f"{found:.0f} of {expected:.0f} {unit}")
        assert found == pytest.approx(expected, rel=1e-4)
    assert re.search(r"  <module>$", pprof(path, "-top", "-cum"), re.MULTILINE)

    tags = pprof(path, "-tags", "-sample_index=wall")
    assert {"process", "pid", "thread", "tid"} <= set(
        re.findall(r"^ *(\w+): Total", tags, re.MULTILINE)
    )
    assert all(f": {thread['tid']}\n" in tags for thread in profile.ours["threads"])


@pytest.mark.parametrize(("metric", "kind"), [("held", "inuse_space"), ("gil", "gil")])
def test_the_metric_is_pprofs_default(tmp_path, metric, kind):
    assert f"Type: {kind}\n" in pprof(
        convert(FIXTURE, tmp_path / "p.pb.gz", "--metric", metric), "-top"
    )


@pytest.mark.parametrize(
    ("metric", "fields", "scale"),
    [("cpu", CPU, 1), ("held", ["held_mb"], 2**20), ("await", ["await_sec"], 1)],
)
def test_speedscope_fits_its_schema(profile, tmp_path, metric, fields, scale):
    written = json.loads(
        convert(profile, tmp_path / "p.speedscope.json", "--metric", metric).read_text()
    )
    jsonschema.validate(written, json.loads(installed(SPEEDSCOPE_SCHEMA).read_text()))
    threads, frames = written["profiles"], written["shared"]["frames"]
    assert written["activeProfileIndex"] < len(threads)
    for thread in threads:
        assert len(thread["samples"]) == len(thread["weights"])
        assert all(sample and max(sample) < len(frames) for sample in thread["samples"])
    weight = sum(sum(thread["weights"]) for thread in threads)
    assert weight / scale == pytest.approx(total(profile, *fields), rel=1e-3)


def test_scalenes_schema_accepts_the_json(profile):
    check = (
        "import sys; from scalene.scalene_json import ScaleneJSONSchema as Schema\n"
        "for path in sys.argv[1:]: Schema.model_validate_json(open(path).read())"
    )
    python = installed(SCALENE / "bin/python")
    subprocess.run([python, "-c", check, profile.path, hostile_profile().path], check=True)


def test_scalenes_page_draws_the_json(profile, tmp_path):
    """Its template, less what that would fetch from the web."""
    (gui,) = installed(SCALENE).glob("lib/python3.??/site-packages/scalene/scalene-gui")
    page = (gui / "index.html.template").read_text()
    page = re.sub(r'<script[^>]* src="http[^>]*></script>|<(link|img)[^>]*"http[^>]*>', "", page)
    parts = {"profile": profile.path, "gui_js": gui / "scalene-gui-bundle.js"}
    page = re.sub(r"{{ (\w+) }}", lambda m: parts[m[1]].read_text() if m[1] in parts else "", page)
    (tmp_path / "scalene.html").write_text(page)
    with Chromium() as browser:
        browser.open(tmp_path / "scalene.html")
        assert browser.one("#profile tr", "zlib.compress(kept[-1])")
        assert browser.one("#profile .vega-embed")


def test_scalenes_arrays_repeat_our_figures(profile):
    written, (line,) = profile.json, profile.lines("count")
    assert sum(weights[3] for _, weights in written["stacks"]) == pytest.approx(1, abs=1e-3)
    allocated = sum(mb for _, mb in written["memory_stacks"])
    assert allocated == pytest.approx(total(profile, "n_malloc_mb"), rel=1e-3)

    combined = written["combined_stacks"]
    keys = {"kind", "display_name", "filename_or_module", "line", "ip", "offset"}
    assert all(set(frame) == keys for frames, _ in combined for frame in frames)
    assert any(frames[-1]["kind"] == "native" for frames, _ in combined)
    period = profile.ours["environment"]["sampling_period_sec"]
    seconds = period * sum(hits for _, hits in combined)
    with measured():
        assert seconds == pytest.approx(total(profile, *CPU, "idle_sec"), rel=0.05)

    timeline = written["combined_stacks_timeline"]
    assert timeline == sorted(timeline, key=lambda run: run["t_sec"])

    def times_under(name):
        under = [{frame["display_name"] for frame in frames} for frames, _ in combined]
        return [run["t_sec"] for run in timeline if name in under[run["stack_index"]]]

    assert max(times_under("patient")) < min(times_under("hasty")) < min(times_under("count"))
    stamps = [stamp - written["start_time_perf"] for stamp in line["cpu_samples_list"]]
    assert stamps and max(times_under("hasty")) < min(stamps) <= written["elapsed_time_sec"]
    assert set(line["cpu_samples_list"]) <= set(profile.function("count")["cpu_samples_list"])


def test_a_copy_of_a_profile_is_the_same(profile, tmp_path):
    assert any("slices" in thread for thread in profile.ours["threads"])
    assert profile.lines("pack")[0]["native_leaves"]
    assert json.loads(convert(profile, tmp_path / "copy.json").read_text()) == profile.json


@pytest.mark.parametrize("values", [[0] * 6 + [10**6], [0] * 6, [-1] + [0] * 6, "x"])
def test_a_damaged_timeline_is_refused(tmp_path, values):
    def edit(profile):
        profile["scalene_bpf"]["threads"][0].update(first_slice=0, slices=[values])

    result = run("view", edited_fixture(tmp_path, edit))
    assert result.returncode == 1 and 'a "slices" field' in result.stderr


def expected_bounds(source):
    loops, functions, definitions, outermost = {}, {}, {}, {}
    for node in ast.walk(ast.parse(source)):  # breadth first, so the inner ones come later
        is_loop = isinstance(node, (ast.For, ast.AsyncFor, ast.While))
        is_function = isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
        if is_loop or is_function or isinstance(node, ast.ClassDef):
            span = (node.lineno, node.end_lineno)
            for line in range(span[0], span[1] + 1):
                (loops if is_loop else definitions)[line] = span
                if is_loop:
                    outermost.setdefault(line, span)
                if is_function:
                    functions[line] = span
    regions = {**definitions, **functions, **loops}
    return lambda n: (
        *regions.get(n, (n, n)),
        *outermost.get(n, (n, n)),
        *definitions.get(n, (0, 0)),
    )


def test_bounds_agree_with_pythons_parser(tmp_path):
    library = Path(sysconfig.get_path("stdlib"))
    names = ("argparse.py", "tokenize.py", "doctest.py", "asyncio/tasks.py", "textwrap.py")
    sources = {name: (library / name).read_text() for name in names}

    def edit(profile):
        profile["combined_stacks"] = []
        for name, source in sources.items():
            lines = [
                {"lineno": n, "line": f"{text}\n"} for n, text in enumerate(source.split("\n"), 1)
            ]
            profile["files"][name] = {"leaks": {}, "functions": [], "lines": lines}

    copy = json.loads(convert(edited_fixture(tmp_path, edit), tmp_path / "p.json").read_text())
    kinds = ("region_line", "outermost_loop", "function_line")
    for name, source in sources.items():
        expected = expected_bounds(source)
        for line in copy["files"][name]["lines"]:
            found = tuple(line[f"{end}_{kind}"] for kind in kinds for end in ("start", "end"))
            assert found == expected(line["lineno"]), (name, line["lineno"])


@pytest.mark.parametrize(("seconds", "is_found"), [(0.5, False), (1.5, True)])
def test_findings_count_each_process_and_only_waits_in_scope(tmp_path, seconds, is_found):
    def edit(profile):
        ours = profile["scalene_bpf"]
        ours["processes"] *= 2
        ours["threads"].append({**ours["threads"][0], "process": 1})
        ours["imports"] = [{"module": "big", "total_sec": seconds, "self_sec": seconds}]
        ours["totals"]["gil_wait_sec"], ours["outside"]["gil_wait_sec"] = seconds, 0.49
        next(iter(profile["files"].values()))["lines"][15]["gil_wait_sec"] = seconds - 0.49

    report = run("view", edited_fixture(tmp_path, edit)).stdout
    assert ("Importing big" in report, "GIL contention" in report) == (is_found, is_found)
    assert ("over 2 processes" in report and "waited 1.01s" in report) == is_found


def test_callers_of_a_line(profile):
    place = f"lock_callers.py:{profile.lines('lock')[0]['lineno']}"
    result = run("view", profile.path, "--callers", place, "--metric", "wait")
    heading, first, second, _ = result.stdout.split("\n\n")
    assert heading.startswith(f"2 stacks lead to {place}")
    for text, caller in ((first, "patient"), (second, "hasty")):
        assert re.findall(r"^ +(\S+) \(", text, re.MULTILINE) == ["take", caller, "<module>"]
        waited = float(re.search(r"wait ([\d.]+)s", text)[1])
        with measured():
            assert waited == pytest.approx(profile.truth[caller], rel=0.06)


@pytest.mark.parametrize(
    ("arguments", "status", "phrase"),
    [
        ("--callers example.py", 2, "app.py:12"),
        ("--callers example.py:0", 2, "app.py:12"),
        ("--callers ample.py:16", 1, "check the file's name"),
        ("--callers example.py:900", 1, "nearest that has one is line 23"),
        ("--callers example.py:16 -o p.html", 2, "prints text"),
        ("--metric n_peak_mb", 2, "adds up"),
        ("--open -o p.txt", 2, "needs a page"),
    ],
)
def test_mistakes_are_named(tmp_path, arguments, status, phrase):
    result = run("view", FIXTURE, *arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout, os.listdir(tmp_path)) == (status, "", [])
    assert phrase in result.stderr


def test_hostile_names_stay_text(bpf, tmp_path):
    profile = hostile_profile()
    shown = f"{HOSTILE_SHOWN}␊next"
    stacks = folded(profile, tmp_path)
    frames, _ = max(stacks, key=lambda stack: stack[1])
    assert len(frames) == 2 and frames[1].startswith(shown.replace(";", ":"))

    speedscope = convert(profile, tmp_path / "p.speedscope.json").read_text()
    assert f"{HOSTILE}\nnext" in [
        frame["name"] for frame in json.loads(speedscope)["shared"]["frames"]
    ]
    assert "<" not in speedscope + profile.path.read_text()

    raw = pprof(convert(profile, tmp_path / "p.pb.gz"), "-raw")
    callers = run("view", profile.path, "--callers", f"{profile.program}:3").stdout
    assert shown in raw and shown in callers
    page = convert(profile, tmp_path / "p.html").read_text()
    assert "\x1b" not in raw + callers + speedscope + page + str(stacks)


@pytest.fixture
def opener():
    """A directory that anyone may use, with a stand-in for a browser that logs who ran it."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        directory.chmod(0o777)
        (directory / "p.json").write_text(FIXTURE.read_text())
        (directory / "xdg-open").write_text('#!/bin/sh\necho "$(id -u) $*" >opened\n')
        (directory / "xdg-open").chmod(0o755)
        yield directory


def test_open_writes_the_page_and_starts_the_opener(opener):
    page = opener / "scalene-profile.html"
    search = {"PATH": f"{opener}:{os.environ['PATH']}", "BROWSER": ""}
    result = run("view", "p.json", "--open", cwd=opener, env=search)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert (opener / "opened").read_text() == f"{os.getuid()} {page}\n" and page.exists()

    run(
        "view",
        "p.json",
        "--open",
        "-o",
        "a b.html",
        cwd=opener,
        env={"BROWSER": "./xdg-open %s -x"},
    )
    assert (opener / "opened").read_text() == f"{os.getuid()} {opener}/a b.html -x\n"


@pytest.mark.parametrize("browser", ["false", "./missing"])
def test_an_opener_that_fails_leaves_the_page(opener, browser):
    result = run("view", "p.json", "--open", cwd=opener, env={"BROWSER": browser})
    assert (
        result.returncode == 1 and f"open {opener}/scalene-profile.html yourself" in result.stderr
    )
    assert (opener / "scalene-profile.html").exists()


@pytest.mark.parametrize("options", [[], ["--as-root"]])
def test_under_sudo_the_browser_is_the_users(bpf, opener, options):
    sudo = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY), "BROWSER": "./xdg-open"}
    assert run("view", "p.json", "--open", *options, cwd=opener, env=sudo).returncode == 0
    assert (opener / "opened").read_text().startswith(f"{NOBODY} ")
