"""What diff decides about sampled and resident memory, on profiles with known figures."""

import math
import random
import re

import pytest
from harness import ROOT
from made_profiles import Verdict, compare, make, save, side

# "keeps" and "drops" are true megabytes of small blocks. sampled() turns them into estimates.
APP = """def remember():
    CACHE[key] = row  # cpu=0.3 keeps=100
def render():
    return [dict(row) for row in rows]  # cpu=0.3 drops=2000
def log():
    lines.append(text)  # cpu=0.2 keeps=1
def load():
    table = bytes(size)  # mb=100 alive=100
    return check(table)  # cpu=0.2 drops=500
remember(), render(), log(), load()
"""
ONE_RUN = {"moods": [1]}


def sampled(source, seed, sample_mb=0.25):
    dice = random.Random(seed)

    def estimate(match):
        samples, left = 0, float(match[2]) / sample_mb
        while (left := left - dice.expovariate(1)) > 0:
            samples += 1
        mb, error = samples * sample_mb, math.sqrt(samples) * sample_mb
        if match[1] == "keeps":
            return f"mb={mb} alive={mb} error={error}"
        return f"churn={mb} churn_error={error}"

    return lambda: re.sub(r"(keeps|drops)=([\d.]+)", estimate, source)


def launched(bpf=True, source="preload", resident=200, growth=0, **options):
    def change(profile):
        ours = profile["scalene_bpf"]
        ours["trust"].update(from_user_space=not bpf, allocation_source=source)
        ours["resident"] = dict(start_mb=1, peak_mb=resident, end_mb=1, shared_mb=0)
        ours["growth"]["velocity_mb_s"] = growth

    return {"change": change, **options}


def judge(directory, base, new, *arguments, seed=0, rates=(0.25, 0.25), **options):
    sides = sampled(base, f"base {seed}", rates[0]), sampled(new, f"new {seed}", rates[1])
    both = launched(**options)
    return compare(directory, *sides, *arguments, before=both, after=both)


@pytest.mark.parametrize("rates", [(2, 2), (16, 0.25), (0.25, 16)], ids=str)
def test_the_luck_of_sampling_fails_nothing(tmp_path, rates):
    small = APP.replace("keeps=100", "keeps=10")
    for seed in range(25):
        verdict = judge(tmp_path, small, small, seed=seed, rates=rates, **ONE_RUN)
        assert (verdict.failures, seed) == (set(), seed)


@pytest.mark.parametrize("bpf", [True, False])
@pytest.mark.parametrize(
    ("edit", "failure"),
    [
        (("drops=2000", "drops=2400"), ("render", "allocated")),
        (("keeps=100", "keeps=140"), ("remember", "peak")),
        (("mb=100 alive=100", "mb=111 alive=111"), ("load", "peak")),
    ],
    ids=["volume", "kept", "exact beside churn"],
)
def test_a_rise_beyond_its_error_is_named(tmp_path, bpf, edit, failure):
    verdict = judge(tmp_path, APP, APP.replace(*edit), bpf=bpf)
    assert failure in verdict.failures and verdict.culprits == {failure[0]}
    assert ("copied" in verdict.json["totals"]) == bpf and not verdict.warnings


def test_a_peak_that_is_higher_for_thinner_samples_passes(tmp_path):
    def scratch(peak, sample_mb):
        error = math.sqrt(5000 * sample_mb)
        figures = f"mb={peak} alive={peak} churn={5000 - peak} churn_error={error}"
        return f"def work():\n    step()  # cpu=1 {figures}\n"

    both = {"before": launched(moods=[1] * 20), "after": launched(moods=[1] * 20)}
    assert compare(tmp_path, scratch(12, 0.06), scratch(24, 1), **both).status == 0
    assert compare(tmp_path, scratch(12, 1), scratch(24, 1), **both).culprits == {"work"}


def test_sampled_work_that_is_extracted_passes(tmp_path):
    base = "def work():\n    step()  # cpu=1\n    build()  # drops=30\nwork()\n"
    new = base.replace("    build()", "    part()\ndef part():\n    build()")
    for seed in range(15):
        assert (
            judge(tmp_path, base, new, seed=seed, rates=(0.5, 0.5), **ONE_RUN).status,
            seed,
        ) == (0, seed)


def test_resident_memory_is_gated_for_the_whole_run(tmp_path):
    app = sampled(APP, 0)()
    grown = {"before": launched(), "after": launched(resident=240)}
    assert compare(tmp_path, app, app, **grown).failures == {(None, "resident")}
    for options in (["--threshold", "resident=25%"], ["--compare", "rates"]):
        assert compare(tmp_path, app, app, *options, **grown).status == 0
    fatter = app.replace("mb=100 alive=100", "mb=140 alive=140")
    assert compare(tmp_path, app, fatter, "--ignore", "load", **grown).status == 0

    paths = side(tmp_path, "new", app, **launched())
    budgets = ["resident <= 200MB", "resident < 200MB", "load: resident <= 1GB"]
    assert [Verdict("--vs", *paths, "--budget", rule).status for rule in budgets] == [0, 1, 2]


@pytest.mark.parametrize(
    ("base", "compared"),
    [
        (launched(source="probes"), {"resident", "copied"}),
        (launched(source="mappings"), {"resident", "copied"}),
        (launched(bpf=False), {"peak", "held", "allocated", "leaks"}),
    ],
    ids=["probes", "mappings", "no BPF"],
)
def test_only_what_was_measured_alike_is_compared(tmp_path, base, compared):
    app = sampled(APP, 0)()
    verdict = compare(tmp_path, app, app, before=base, after=launched())
    sizes = {"peak", "resident", "held", "allocated", "copied", "leaks"}
    assert sizes & set(verdict.json["totals"]) == compared
    assert "compared" in verdict.warnings


@pytest.mark.parametrize("bpf", [True, False])
def test_the_librarys_own_time_fails_nothing_against_a_base_without_it(tmp_path, bpf):
    app = "def work():\n    step()  # cpu=1\ndef rest():\n    step()  # cpu=1\n"
    plain = launched(bpf=bpf, source="mappings")

    def verdict(seconds, before):
        slower = app.replace("cpu=1", f"cpu={seconds}", 1)
        return compare(tmp_path, app, slower, before=before, after=launched(bpf=bpf))

    assert verdict(1.35, plain).status == 0
    assert "include the preloaded library's" in verdict(1.35, plain).warnings
    assert verdict(1.7, plain).status == verdict(1.35, launched(bpf=bpf)).status == 1


@pytest.mark.parametrize("name", ["launch", "repeat", "no-bpf"])
@pytest.mark.parametrize("bpf", [True, False])
def test_a_released_base_fails_nothing_for_seeing_less(tmp_path, name, bpf):
    base = ROOT / f"tests/fixtures/format-1/{name}.json"
    new = side(
        tmp_path, "new", sampled(APP.replace("keeps=100", "keeps=100 leak=9"), 0), **launched(bpf)
    )
    times_off = ["--budget", "cpu = off", "--budget", "wall = off"]
    verdict = Verdict(base, "--vs", *new, *times_off)
    assert verdict.status == 0 and "only some runs sampled small blocks" in verdict.warnings
    assert Verdict(base, "--budget", "resident <= 1GB").status == 2


@pytest.mark.parametrize(
    ("budget", "outcome"),
    [
        ("allocated <= 90MB", "exceeded"),
        ("allocated <= 98MB", "unproven"),
        ("allocated <= 108MB", "unproven"),
        ("allocated <= 115MB", "met"),
        ("work: peak <= 90MB", "unproven"),
        ("work: peak <= 80MB", "exceeded"),
        ("rare: allocated <= 0", "exceeded"),
        ("copied <= 1GB", "unmeasured"),
    ],
)
def test_a_budget_allows_for_the_error(tmp_path, budget, outcome):
    source = (
        "def work():\n    step()  # cpu=1 mb=100 error=4\ndef rare():\n    step()  # mb=1 error=1\n"
    )
    (path,) = side(tmp_path, "new", source, **launched(bpf=False, **ONE_RUN))
    verdict = Verdict(path, "--budget", budget)
    assert [row["outcome"] for row in verdict.json["budgets"]] == [outcome]
    assert ("sampling error" in verdict.warnings) == (outcome == "unproven")


def test_growth_and_rare_leaks_never_pass_in_silence(tmp_path):
    app = sampled(APP, 0)()
    calm = side(tmp_path, "calm", app, **launched())
    (leaky,) = side(
        tmp_path, "leaky", app.replace("cpu=0.2 mb", "cpu=0.2 leak=1 mb"), **launched(**ONE_RUN)
    )
    growing = side(tmp_path, "growing", app, **launched(growth=5, start=50))

    def doubt(*arguments):
        verdict = Verdict("--budget", "no leaks", "--vs", *arguments)
        assert verdict.status == 0
        return verdict.warnings

    assert not doubt(*calm) and not doubt(*calm, leaky, "--ignore", "log")
    assert "some of the runs exceed it" in doubt(*calm, leaky)
    assert "memory grows" in doubt(*calm, growing[0])
    assert "memory grows" in doubt(leaky, growing[0], "--ignore", "log")
    assert "in the new runs only" in Verdict(*calm, "--vs", *growing).warnings
    assert "in the new runs only" not in Verdict(*growing, "--vs", *growing).warnings


def test_lost_samples_are_weighed_against_samples_and_not_blocks(tmp_path):
    def status(**lost):
        profile = make("def work():\n    step()  # cpu=1 churn=1000 churn_error=20\n")
        profile["scalene_bpf"]["totals"]["n_mallocs"] = 10_000_000
        profile["scalene_bpf"]["trust"]["lost"].update(lost)
        return Verdict(save(tmp_path / "p.json", profile), "--budget", "cpu < 9s").status

    assert status(sampled_blocks=1000) == 2
    assert status(sampled_blocks=100) == status(sampled_blocks_untracked=1000) == 0
