"""What diff decides, on profiles with known figures. None of this needs privileges."""

import json
import random

import pytest
from harness import run
from made_profiles import Verdict, compare, make, save, side

PARSE = """def parse():
    words = text.split()  # cpu=0.1
    return [word.lower() for word in words]  # cpu=0.2
"""
REST = """def score():
    return sum(weights)  # cpu=0.3
def render():
    return json.dumps(page)  # native=0.2
def load():
    return read(everything)  # cpu=0.2 mb=100
def main():
    parse()
    score()
    render()
    load()
main()
"""
APP = PARSE + REST
SLOWER = APP.replace("word in words]  # cpu=0.2", "word in sorted(words)]  # cpu=0.275")
ONE_RUN = {"moods": [1]}
APART = {"start": 1000}


def trust(**fields):
    return {"change": lambda profile: profile["scalene_bpf"]["trust"].update(fields)}


PARTIAL = trust(
    coverage={"allocations": 0.1, "copies": 0.1}, lower_bounds=["n_malloc_mb", "copy_mb"]
)


def test_the_same_code_lists_nothing(tmp_path):
    verdict = compare(tmp_path, APP, APP)
    assert (verdict.status, verdict.json["changes"], verdict.warnings) == (0, [], "")


def test_a_slower_function_is_named_with_its_line(tmp_path):
    verdict = compare(tmp_path, APP, SLOWER)
    assert (verdict.status, verdict.failures) == (1, {("parse", "cpu")})
    change = verdict.change("parse", "cpu")
    assert change["change"] == pytest.approx(0.25, abs=0.03)
    assert (change["details"][0]["line"], round(change["details"][0]["base"], 1)) == (3, 0.2)
    assert change["kinds"]["python"]["new"] == pytest.approx(0.375, abs=0.01)


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--threshold", "30%"], 0),
        (["--threshold", "cpu=30"], 0),
        (["--threshold", "peak=30%"], 1),
        (["--floor", "100ms"], 0),
        (["--floor", "100MB"], 1),
        (["--budget", "parse: cpu <= +30%", "--threshold", "10%"], 0),
        (["--budget", "score: cpu <= +30%"], 1),
        (["--ignore", "render,pars*"], 0),
        (["--ignore", "app.py:score"], 1),
        (["--report-only"], 0),
    ],
)
def test_thresholds_and_floors(tmp_path, options, status):
    assert compare(tmp_path, APP, SLOWER, *options).status == status


def test_ignored_code_does_not_fail_through_the_total(tmp_path):
    worse = APP.replace("cpu=0.2 mb=100", "cpu=2 mb=500 copied=50")
    assert (None, "peak") in compare(tmp_path, APP, worse).failures
    assert compare(tmp_path, APP, worse, "--ignore", "load").status == 0


@pytest.mark.parametrize("moods", [(1,) * 5, (1, 1.3, 0.9, 1.2, 1)])
def test_one_function_getting_faster_fails_no_other(tmp_path, moods):
    faster = APP.replace("(weights)  # cpu=0.3", "(weights)  # cpu=0.1")
    verdict = compare(tmp_path, APP, faster, before={"moods": moods}, after={"moods": moods})
    assert verdict.status == 0 and ("score", "cpu") in verdict.listed("improved")


def test_a_moody_machine_neither_hides_a_change_nor_makes_one(tmp_path):
    moods = {"before": {"moods": (1, 1.4, 0.9, 1, 1.3)}, "after": {"moods": (1.5, 1, 1.4, 1.4, 1)}}
    assert compare(tmp_path, APP, APP, **moods).status == 0
    assert compare(tmp_path, APP, SLOWER, **moods).failures == {("parse", "cpu")}


def test_a_slow_spell_between_the_sides_is_put_down_to_the_machine(tmp_path):
    spell = {"moods": (1.3,) * 5}
    verdict = compare(tmp_path, APP, APP, after={**spell, **APART})
    assert verdict.status == 0 and "put down to the machine" in verdict.warnings
    assert compare(tmp_path, APP, SLOWER, after={**spell, **APART}).culprits == {"parse"}
    # It cannot be the machine if the sides took turns, nor need it be if the caller was edited.
    assert compare(tmp_path, APP, APP, after=spell).status == 1
    busier = APP.replace("\nmain()", "\nfor job in jobs: main()")
    assert compare(tmp_path, APP, busier, after={**spell, **APART}).status == 1


def test_one_run_a_side_fails_only_for_much(tmp_path):
    verdict = compare(tmp_path, APP, SLOWER, before=ONE_RUN, after=ONE_RUN)
    assert verdict.status == 0 and "machine noise is unknown" in verdict.warnings
    doubled = APP.replace("(weights)  # cpu=0.3", "(weights)  # cpu=0.6")
    assert compare(tmp_path, APP, doubled, before=ONE_RUN, after=ONE_RUN).culprits == {"score"}


def test_a_doubtful_rise_is_listed_beside_a_failure(tmp_path):
    new = APP.replace("cpu=0.3", "cpu=0.4").replace("mb=100", "mb=200")
    verdict = compare(tmp_path, APP, new, before=ONE_RUN, after=ONE_RUN)
    assert verdict.culprits == {"load"} and ("score", "cpu") in verdict.listed("unsure")


def test_many_noisy_rows_do_not_add_up_to_a_failure(tmp_path):
    dice = random.Random(6)
    source = "".join(f"def f{n}():\n    work({n})  # cpu=0.1\n" for n in range(100))
    paths = [
        save(tmp_path / f"{n}.json", make(source, scale=lambda: dice.lognormvariate(0, 0.2)))
        for n in range(40)
    ]
    statuses = [
        Verdict(*paths[n : n + 4], "--vs", *paths[n + 4 : n + 8]).status for n in range(0, 40, 8)
    ]
    assert statuses == [0] * 5


EXTRACTED = APP.replace("return [word", "return lowered()\ndef lowered():\n    return [word")
HARMLESS = {
    "comments": "# A note.\n\n" + APP.replace("    words =", "    # Another.\n    words ="),
    "reordered": REST + PARSE,
    "renamed": APP.replace("parse", "read_words"),
    "moved to another file": {"app.py": REST, "text/parsing.py": PARSE},
    "another script name": {"main.py": APP},
    "extracted": EXTRACTED,
    "removed": REST,
    "rewritten": "def scan():\n    return regex.findall(text)  # native=0.3\n" + REST,
    "a small addition": APP + "def log():\n    print()  # cpu=0.005 mb=0.5\n",
    "from Python to C": APP.replace("(weights)  # cpu=0.3", "(array)  # native=0.3"),
}


@pytest.mark.parametrize("edit", HARMLESS)
def test_harmless_edits_in_another_checkout_pass(tmp_path, edit):
    assert compare(tmp_path, APP, HARMLESS[edit], after={"root": "/builds/7/repo"}).status == 0


def test_inlining_passes(tmp_path):
    assert compare(tmp_path, EXTRACTED, APP).status == 0


@pytest.mark.parametrize(
    ("new", "failure"),
    [
        (SLOWER.replace("parse", "read_words"), ("read_words", "cpu")),
        (APP + "def audit():\n    check()  # cpu=0.05\n", ("audit", "cpu")),
        (EXTRACTED.replace("words]  # cpu=0.2", "words]  # cpu=0.3"), ("lowered", "cpu")),
        (APP + "table = build()  # cpu=0.05\n", ("<module>", "cpu")),
        (APP + "table = build()  # mb=10\n", ("<module>", "peak")),
        (APP.replace("native=0.2", "native=0.3"), ("render", "cpu")),
        (APP.replace("    render()", "    render()\n    sleep()  # sleep=0.3"), ("main", "wall")),
        (APP.replace("mb=100", "mb=110"), ("load", "peak")),
        (APP.replace("mb=100", "mb=110"), (None, "allocated")),
        (APP.replace("mb=100", "mb=100 copied=40"), ("load", "copied")),
        (APP.replace("cpu=0.3", "cpu=0.3 mb=1 leak=1"), ("score", "leaks")),
    ],
    ids=range(11),
)
def test_regressions_of_each_kind(tmp_path, new, failure):
    verdict = compare(tmp_path, APP, new, after={"root": "/elsewhere"})
    assert failure in verdict.failures and len(verdict.culprits) == 1


def test_a_kind_of_time_fails_only_with_a_threshold_of_its_own(tmp_path):
    new = HARMLESS["from Python to C"]
    assert ("score", "native") in compare(tmp_path, APP, new).listed("changed")
    assert compare(tmp_path, APP, new, "--threshold", "native=10%").culprits == {"score"}


def test_an_old_leak_is_not_new(tmp_path):
    leaky = APP.replace("cpu=0.3", "cpu=0.3 mb=5 leak=1")
    assert compare(tmp_path, leaky, "# Moved down.\n" + leaky).status == 0
    assert compare(tmp_path, leaky.replace(" leak=1", ""), leaky).status == 0
    assert compare(tmp_path, leaky, leaky, "--budget", "no leaks").status == 1
    assert compare(tmp_path, leaky, leaky, "--budget", "no leaks", "--ignore=score").status == 0


def test_methods_are_told_apart_without_qualified_names(tmp_path):
    classes = "".join(
        f"class {name}:\n    def run(self):\n        self.{name}()  # cpu={cpu}\n"
        for name, cpu in (("Reader", 0.1), ("Writer", 2))
    )
    for before in ({"qualified": False}, {}):
        slower = classes.replace("0.1", "0.15")
        verdict = compare(tmp_path, classes, slower, before=before, after={"qualified": False})
        assert verdict.culprits == {"Reader.run"}


def test_files_with_one_name_are_told_apart(tmp_path):
    def files(*costs):
        names = ("util.py", "a/util.py", "b/util.py")
        return {n: f"def work():\n    go()  # cpu={cpu}\n" for n, cpu in zip(names, costs)}

    verdict = compare(tmp_path, files(0.1, 2, 0.5), files(0.1, 2, 0.7), after={"root": "/new"})
    assert verdict.change("work", "cpu")["file"] == "/new/b/util.py"


def test_waiting_for_a_busy_cpu_is_no_regression(tmp_path):
    crowded = APP.replace("cpu=0.3", "cpu=0.3 queued=0.6")
    assert compare(tmp_path, APP, crowded, after=APART).status == 0


def test_estimates_that_move_between_functions_pass(tmp_path):
    base = APP.replace("cpu=0.3", "cpu=0.3 mb=30 guessed=30")
    moved = APP.replace("native=0.2", "native=0.2 mb=30 guessed=30")
    assert compare(tmp_path, base, moved).status == 0
    assert compare(tmp_path, APP, moved).culprits == {"render"}


def test_other_probe_coverage_passes_but_growth_does_not(tmp_path):
    def more_seen(profile):
        profile["scalene_bpf"]["totals"].update(n_malloc_mb=900, copy_mb=900)

    verdict = compare(tmp_path, APP, APP, before=PARTIAL, after={"change": more_seen})
    assert verdict.status == 0 and "lower bound" in verdict.warnings
    holes = APP.replace("mb=100", "mb=115 guessed=40")
    assert compare(tmp_path, APP, holes, after=PARTIAL).status == 0
    fatter = APP.replace("mb=100", "mb=110")
    assert compare(tmp_path, APP, fatter, before=PARTIAL, after=PARTIAL).culprits == {"load"}


def test_the_aftermath_of_traps_is_no_regression(tmp_path):
    assert compare(tmp_path, APP, APP.replace("cpu=0.3", "cpu=0.6 trap=4")).status == 0
    assert compare(tmp_path, APP, APP.replace("cpu=0.3", "cpu=0.6 trap=0.2")).culprits == {"score"}


def without_memory(profile):
    profile["memory"] = False


def without_bpf(profile):
    profile["memory"] = False
    profile["scalene_bpf"]["trust"]["from_user_space"] = True


@pytest.mark.parametrize("change", [without_memory, without_bpf])
def test_memory_that_was_measured_otherwise_is_not_compared(tmp_path, change):
    fatter = APP.replace("mb=100", "mb=200")
    verdict = compare(tmp_path, APP, fatter, before={"change": change})
    assert verdict.status == 0 and "Memory is not compared" in verdict.warnings


def test_without_bpf_the_resident_peak_is_gated(tmp_path):
    both = {"before": {"change": without_bpf}, "after": {"change": without_bpf}}
    verdict = compare(tmp_path, APP, APP.replace("mb=100", "mb=120"), **both)
    assert verdict.failures == {(None, "peak")}
    assert compare(tmp_path, APP, APP, "--budget", "peak <= 200MB", **both).status == 0
    for budget in ("no leaks", "load: peak <= 200MB"):
        assert compare(tmp_path, APP, APP, "--budget", budget, "--report-only", **both).status == 2


def test_attached_captures_are_compared_as_rates(tmp_path):
    def attached(profile):
        profile["scalene_bpf"]["mode"] = "attach"

    options = {"before": {"change": attached}, "after": {"change": attached, "moods": (2,) * 5}}
    verdict = compare(tmp_path, APP, APP, **options)
    assert verdict.status == 0 and "rates" in verdict.warnings
    assert compare(tmp_path, APP, APP, "--compare", "amounts", **options).status == 1


def test_another_environment_is_a_warning(tmp_path):
    def elsewhere(profile):
        profile["scalene_bpf"]["environment"].update(python="CPython 3.13.1", cpu="Other")

    verdict = compare(tmp_path, APP, APP, after={"change": elsewhere})
    assert verdict.status == 0 and "3.13.1" in verdict.warnings and "Other" in verdict.warnings


def spoiled(**fields):
    profile = make(APP)
    profile["scalene_bpf"]["trust"].update(fields)
    return json.dumps(profile)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("", "truncated"),
        (spoiled()[:2000], "truncated"),
        (spoiled(samples=0), "empty"),
        (json.dumps({**make(APP), "files": {}}), "empty"),
        (spoiled(lost={"cpu_samples": 200}), "lost 17%"),
        (spoiled(lost={"memory_events": 5000}), "lost"),
        (spoiled().replace('"format": 1', '"format": 1, "runs": []'), "damaged"),
        (spoiled().replace('"format": 1', '"format": 1, "runs": [{"samples": "x"}]'), "damaged"),
    ],
    ids=range(8),
)
def test_a_bad_profile_never_passes(tmp_path, text, phrase):
    good, bad = save(tmp_path / "good.json", make(APP)), tmp_path / "bad.json"
    bad.write_text(text)
    for arguments in ([good, bad], [bad, good, "--report-only"], [bad, "--budget", "cpu < 9s"]):
        result = run("diff", *arguments)
        assert (result.returncode, result.stdout) == (2, "")
        assert "bad.json" in result.stderr and phrase in result.stderr


@pytest.mark.parametrize(
    ("budget", "outcome"),
    [
        ("peak <= 103MB", "met"),
        ("peak < 103MB", "exceeded"),
        ("peak <= 0.1 GB", "exceeded"),
        ("cpu <= 2s", "met"),
        ("wall <= 900ms", "exceeded"),
        ("no leaks", "met"),
        ("load: peak <= 99MB", "exceeded"),
        ("app.py:*: cpu <= 350ms", "met"),
        ("main: cpu <= 1ms", "met"),
        ("main: inclusive <= 900ms", "exceeded"),
        ("misspelt: cpu <= 1s", "unproven"),
    ],
)
def test_budgets_need_no_base(tmp_path, budget, outcome):
    verdict = Verdict("--vs", *side(tmp_path, "new", APP), "--budget", budget)
    assert [row["outcome"] for row in verdict.json["budgets"]] == [outcome]
    assert verdict.status == (outcome == "exceeded")
    assert bool(verdict.warnings) == (outcome == "unproven")


def test_an_unmeasured_budget_is_reported_once(tmp_path):
    (path,) = side(tmp_path, "new", APP, change=without_bpf, **ONE_RUN)
    result = run("diff", path, "--budget", "no leaks")
    assert result.returncode == 2
    assert (result.stdout + result.stderr).count("did not measure leaks") == 1


def test_a_lower_bound_proves_no_budget(tmp_path):
    (path,) = side(tmp_path, "new", APP, **ONE_RUN, **PARTIAL)
    assert "not proven" in Verdict(path, "--budget", "allocated <= 1GB").warnings
    assert Verdict(path, "--budget", "allocated <= 50MB").status == 1
    (path,) = side(tmp_path, "short", APP, moods=[0.1])
    assert "too short" in Verdict(path, "--budget", "no leaks").warnings


def test_a_budget_file_and_flags_that_overrule_it(tmp_path):
    file = tmp_path / "budgets"
    file.write_bytes(
        b"\xef\xbb\xbfReport-Only = yes\r\nThreshold = 30 %\r\n[load]\r\npeak<=1 gb\r\n"
    )
    verdict = compare(tmp_path, APP, SLOWER, "--threshold=10%", "--budget-file", file)
    assert (verdict.status, verdict.culprits) == (0, {"parse"})
    assert verdict.json["budgets"][0]["limit"] == 1024


@pytest.mark.parametrize(
    ("arguments", "status", "phrase"),
    [
        ("diff", 2, "BASE NEW"),
        ("diff a.json", 2, "no base"),
        ("diff a.json a.json a.json", 2, "--vs"),
        ("diff a.json --vs", 2, "after it"),
        ("diff a.json --vs a.json --vs a.json", 2, "once"),
        ("diff a.json b.json", 2, "b.json: No such file"),
        ("diff a.json a.json -o a.json", 2, "overwrite"),
        ("diff a.json a.json -o a.pdf", 2, ".md"),
        ("diff a.json a.json -o missing/a.md", 2, "cannot write"),
        ("diff a.json a.json --format pdf", 2, "markdown"),
        ("diff a.json a.json --threshold 0.1", 2, "percent sign"),
        ("diff a.json --budget peak<=200", 2, "unit of size"),
        ("diff a.json --budget a.json", 2, "--budget-file"),
        ("diff a.json --budget-file a.json", 2, "a.json, line 1"),
        ("diff a.json --budget-file none", 2, "No such file"),
        ("diff a.json a.json --budget-file /dev/null", 2, "is empty"),
        ("diff a.json a.json --budget-file /dev/zero", 2, "1 MB"),
        ("merge a.json", 2, "-o FILE"),
        ("merge a.json b.json -o c.json", 1, "b.json"),
        ("--repeat 0 -- true", 125, "1 to 1000"),
        ("--repeat 2 -p 1", 2, "--repeat"),
        ("--repeat 2 --off -- true", 125, "--off"),
        ("--repeat 2 --live -- true", 125, "--live"),
        ("--repeat 2 --profile-interval 1 -- true", 125, "--profile-interval"),
    ],
)
def test_mistakes(tmp_path, arguments, status, phrase):
    save(tmp_path / "a.json", make(APP))
    result = run(*arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout) == (status, "")
    assert phrase in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a.json"]
