"""Makes up profiles with known figures, so that the gate's decisions can be tested without noise.

A line of source gives its figures in a comment: `total += i  # cpu=0.2 mb=10`. The names are cpu,
native, sleep, queued, mb, guessed (the estimated part of mb), copied, trap and leak; and for
sampled blocks, error (of mb), churn (freed at once), churn_error and alive (at the peak).
"""

import ast
import json
import math
import random
import re
from collections import Counter

from harness import ROOT, run

FIXTURE = ROOT / "tests/fixtures/format-1.json"
FIELDS = {
    "cpu": ["python_sec"],
    "native": ["native_sec"],
    "sleep": ["wait_sec", "idle_sec"],
    "queued": ["wait_sec", "idle_sec"],
    "mb": ["n_malloc_mb", "n_peak_mb", "held_mb"],
    "guessed": ["estimated_malloc_mb"],
    "error": ["malloc_error_mb", "held_error_mb"],
    "churn": ["n_malloc_mb"],
    "churn_error": ["malloc_error_mb"],
    "alive": ["at_peak_mb"],
    "copied": ["copy_mb"],
    "trap": ["overhead_sec"],
    "leak": [],
}
OUTSIDE = {"native_sec": 0.01, "n_peak_mb": 3, "n_malloc_mb": 3, "held_mb": 3}


def add(total, figures):
    for field, value in figures.items():
        total[field] = math.hypot(total[field], value) if "error" in field else total[field] + value


def definitions(node, prefix=""):
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef):
            yield prefix + child.name, child
        elif isinstance(child, ast.ClassDef):
            yield from definitions(child, f"{prefix}{child.name}.")


def describe_file(path, source, scale, qualified):
    """Returns the file's JSON, and for each line with figures, its frames and those figures."""
    text = source.splitlines(keepends=True)
    functions = dict(definitions(ast.parse(source)))

    def owner(line):
        inside = (name for name, node in functions.items() if node.lineno < line <= node.end_lineno)
        return next(inside, None)

    def shown(name):
        return name if qualified else name.split(".")[-1]

    def frames(line):
        name = owner(line)
        own = [{"file": path, "function": shown(name or "<module>"), "line": line}]
        call = name and f"(?<!def )\\b{name.split('.')[-1]}\\("
        calls = [n for n, code in enumerate(text, 1) if call and re.search(call, code)]
        return frames(calls[0]) + own if calls else own

    lines, sums, stacks, leaks = [], {}, [], {}
    for number, code in enumerate(text, 1):
        figures = Counter()
        for name, value in re.findall(r"(\w+)=([\d.]+)", code.partition("#")[2]):
            for field in FIELDS[name]:
                add(figures, {field: float(value) * (scale() if field.endswith("sec") else 1)})
            if name == "leak":
                leak = {"likelihood": 0.9, "velocity_mb_s": float(value), "evidence": "blocks"}
                leaks[number] = {**leak, "frames": []}
        lines.append({"lineno": number, "line": code, **figures})
        if figures:
            add(sums.setdefault(owner(number), Counter()), figures)
            stacks.append((frames(number), figures))
    rows = [
        {"lineno": functions[name].lineno, "line": shown(name), **figures}
        for name, figures in sums.items()
        if name
    ]
    return {"lines": lines, "functions": rows, "leaks": leaks}, stacks


def make(sources, root="/work", start=0, scale=lambda: 1, qualified=True):
    profile = json.loads(FIXTURE.read_text())
    ours = profile["scalene_bpf"]
    totals = Counter(OUTSIDE)
    ours.update(frames=[], stacks=[], outside=OUTSIDE, totals=totals)
    profile["files"] = {}
    for name, source in ({"app.py": sources} if isinstance(sources, str) else sources).items():
        path = f"{root}/{name}"
        profile["files"][path], stacks = describe_file(path, source, scale, qualified)
        for frames, figures in stacks:
            first = len(ours["frames"])
            ours["frames"] += frames
            indexes = list(range(first, len(ours["frames"])))
            ours["stacks"].append({"thread": 0, "frames": indexes, **figures})
            add(totals, figures)
    profile["program"] = next(iter(profile["files"]))
    profile["start_time_absolute"] += start
    cpu = totals["python_sec"] + totals["native_sec"]
    profile["elapsed_time_sec"] = cpu + totals["idle_sec"]
    ours["trust"]["samples"] = round(1000 * cpu)
    return profile


def sampled_profile(change=None, **trust):
    """Of a launch with an exact line, a sampled one, and one that is both."""
    profile = make(
        "def work():\n"
        "    table()  # cpu=1 mb=100\n"
        "    rows()  # mb=40 error=3\n"
        "    both()  # mb=20 churn=780 churn_error=4\n"
    )
    for line in profile["files"]["/work/app.py"]["lines"]:
        line["line"] = line["line"].partition("  #")[0].rstrip() + "\n"
    profile["scalene_bpf"]["trust"].update({"allocation_source": "preload", **trust})
    if change:
        change(profile)
    return profile


def save(path, profile):
    path.write_text(json.dumps(profile))
    return path


def side(directory, name, sources, moods=(1,) * 5, start=0, change=None, **options):
    """One run for each mood: the factor by which the machine slows it. Lines vary by 1% more.

    `sources` may be a function that makes each run's afresh.
    """
    dice = random.Random(name)
    paths = []
    for turn, mood in enumerate(moods):

        def scale(mood=mood):
            return mood * dice.gauss(1, 0.01)

        text = sources() if callable(sources) else sources
        profile = make(text, start=start + 100 * turn, scale=scale, **options)
        if change:
            change(profile)
        paths.append(save(directory / f"{name}{turn}.json", profile))
    return paths


class Verdict:
    def __init__(self, *arguments, **options):
        result = run("diff", "--format", "json", *arguments, **options)
        assert result.stdout, result.stderr
        self.status, self.json = result.returncode, json.loads(result.stdout)
        self.warnings = " ".join(self.json["warnings"])
        self.failures = self.listed("regressed")
        self.culprits = {function for function, _ in self.failures if function}

    def listed(self, outcome):
        changes = self.json["changes"]
        return {(row["function"], row["metric"]) for row in changes if row["outcome"] == outcome}

    def change(self, function, metric):
        changes = self.json["changes"]
        (row,) = (row for row in changes if (row["function"], row["metric"]) == (function, metric))
        return row


def compare(directory, base, new, *arguments, before=(), after=()):
    """`before` and `after` are the options of side()."""
    base_paths = side(directory, "base", base, **dict(before))
    new_paths = side(directory, "new", new, **{"start": 50, **dict(after)})
    return Verdict(*arguments, *base_paths, "--vs", *new_paths)
