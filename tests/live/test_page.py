"""The HTML page, clicked through in Chromium. No test may cause a console message or a request."""

import re

import pytest
from browser import Browser
from harness import SYSTEM_PYTHON, launch, run
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select
from stack_profiles import (
    FIXTURE,
    HOSTILE_SHOWN,
    convert,
    edited_fixture,
    hostile_profile,
    lock_profile,
)

VIEWS = ["summary", "source", "lines", "functions", "flames", "timeline"]
CELL = ".flame-cells button"


@pytest.fixture(scope="module")
def chromium():
    with Browser() as browser:
        yield browser


@pytest.fixture
def page(chromium, tmp_path):
    """Opens a profile's page at a view."""

    def show(profile, view="", *options):
        chromium.open(convert(profile, tmp_path / "page.html", *options), view)
        return chromium

    yield show
    assert chromium.complaints() == []


@pytest.fixture
def profile(bpf):
    return lock_profile()


def go_to(browser, view):
    browser.one(f"header a[href$='#{view}']").click()
    browser.one(f"header a[href$='#{view}'][aria-current=page]")


def column(browser, heading):
    headings = [cell.text for cell in browser.all("thead tr > *")]
    return [cell.text for cell in browser.all(f"tbody td:nth-child({headings.index(heading) + 1})")]


def seconds(text):
    number, unit = re.search(r"([\d.]+)\s(ms|s)\b", text).groups()
    return float(number) / (1000 if unit == "ms" else 1)


def place(profile, mark):
    return f"lock_callers.py:{profile.lines(mark)[0]['lineno']}"


def test_two_callers_of_a_lock_have_their_own_waits(page, profile, record_property):
    browser = page(profile, "flames")
    browser.one(".segments button", "Waiting").click()
    cells = sorted(
        browser.all(CELL, f"take ({place(profile, 'lock')})"), key=lambda cell: -cell.rect["width"]
    )
    assert len(cells) == 2
    for cell, caller in zip(cells, ("patient", "hasty")):
        shown = seconds(cell.get_attribute("aria-label"))
        record_property(caller, f"{shown} s of {profile.truth[caller]:.4f}")
        assert shown == pytest.approx(profile.truth[caller], rel=0.06)
        assert browser.one(CELL, f"{caller} (").rect["x"] == pytest.approx(cell.rect["x"], abs=2)
    proportion = profile.truth["patient"] / profile.truth["hasty"]
    assert cells[0].rect["width"] / cells[1].rect["width"] == pytest.approx(proportion, rel=0.06)


def test_tables_sort_and_filter(page, profile):
    browser = page(profile, "functions")
    browser.one("th button", "Allocated").click()
    assert column(browser, "Function")[0] == "pack"
    browser.one("th button", "Allocated").click()
    assert column(browser, "Function")[-1] == "pack"
    browser.one("th button", "Function").click()
    assert column(browser, "Function") == sorted(column(browser, "Function"))

    go_to(browser, "lines")
    browser.one("th button", "Wait").click()
    waits = [seconds(text) for text in column(browser, "Wait") if text]
    assert len(waits) > 2 and waits == sorted(waits, reverse=True)
    browser.one("input[type=search]").send_keys("ZLIB.comp")
    assert column(browser, "Place") == [place(profile, "pack")]
    browser.one("td a").click()
    assert "zlib.compress" in browser.one("tr[aria-current]").text


def test_zoom_search_and_the_jump_to_source(page, profile):
    browser = page(profile, "flames", "--metric", "wait")
    whole = browser.one(CELL, "All").rect["width"]
    browser.one("input[type=search]").send_keys("TAKE (")
    assert {cell.get_attribute("aria-label")[:6] for cell in browser.all(".match")} == {"take ("}
    waited = profile.truth["patient"] + profile.truth["hasty"]
    assert seconds(browser.text(".flame-matches")) == pytest.approx(waited, rel=0.06)
    browser.one("label", "Only matching").click()
    assert browser.all(CELL, "patient (") and not browser.all(CELL, "hold (")
    browser.one("label", "Only matching").click()

    assert browser.one(CELL, "patient (").rect["width"] < whole / 2
    browser.one(CELL, "patient (").click()
    assert browser.one(CELL, "patient (").rect["width"] == whole
    assert not browser.all(CELL, "hasty (")
    browser.one("button", "Show source").click()
    assert "# @patient" in browser.one("tr[aria-current]").text

    browser.driver.back()
    browser.one("button:enabled", "Reset zoom").click()
    ActionChains(browser.driver).double_click(browser.one(CELL, "hasty (")).perform()
    browser.one("tr[aria-current] button").click()
    browser.one(".details a").click()
    browser.one(".notice", "Only the stacks through")
    assert browser.all(CELL, "hasty (") and not browser.all(CELL, "patient (")


def test_the_keyboard_is_enough(page, profile):
    browser = page(profile, "", "--metric", "held")
    browser.press("5")
    browser.one(CELL)
    for _ in range(30):
        if not (browser.focused().get_attribute("aria-label") or "").startswith("All,"):
            browser.press(Keys.TAB)
    browser.press(Keys.DOWN * 4, Keys.ENTER)
    assert browser.focused().text == f"pack ({place(profile, 'kept')})"
    assert browser.all(f"{CELL}.ancestor")
    browser.press(Keys.ESCAPE)
    assert not browser.all(f"{CELL}.ancestor")
    browser.press(Keys.DOWN * 4, "s")
    assert "# @kept" in browser.one("tr[aria-current]").text
    browser.press(Keys.ENTER)
    assert re.search(r"Held\s+~?40\.0 MB", browser.text(".details"))
    browser.press("3")
    browser.one("th button", "Place")
    browser.press("/", "1234 is in no line")
    assert browser.text("tbody") == "Nothing to show."


def test_native_frames_and_leaves(page, profile):
    browser = page(profile, "flames")
    browser.one(CELL, "deflate (libz").click()
    browser.press("s")
    line = browser.one("tr[aria-current]").text
    assert (
        "zlib.compress" in line and profile.lines("pack")[0]["native_leaves"][0]["function"] in line
    )


def test_the_prompt_holds_the_code_and_its_figures(page, profile):
    browser = page(profile, "functions")
    browser.one(".prompt", "for count").click()
    browser.one(".toast")
    prompt, function = browser.clipboard(), profile.function("count")
    assert "def count():" in prompt and "total += number % 7" in prompt and "def pack" not in prompt
    cpu = sum(function[field] for field in ("python_sec", "native_sec", "kernel_sec"))
    assert seconds(re.search(r"- count: .*(CPU .*)", prompt)[1]) == pytest.approx(cpu, abs=0.006)


def test_a_thread_filter_keeps_only_what_can_be_split(page, profile):
    browser = page(profile, "lines")
    assert browser.all("th", "Peak")
    packer = max(profile.ours["threads"], key=lambda thread: thread["n_malloc_mb"])
    Select(browser.one("#thread")).select_by_value(str(profile.ours["threads"].index(packer)))
    places = column(browser, "Place")
    assert place(profile, "pack") in places and place(profile, "count") not in places
    assert column(browser, "Allocated")[places.index(place(profile, "kept"))].endswith("40.0 MB")
    assert not browser.all("th", "Peak") and "cannot be split" in browser.text(".notice")
    go_to(browser, "functions")
    assert column(browser, "Function") == ["pack"]
    go_to(browser, "flames")
    assert browser.all(CELL, "pack (") and not browser.all(CELL, "count (")
    go_to(browser, "timeline")
    assert len(browser.all(".states")) == 1


def test_a_process_filter(bpf, page, tmp_path):
    profile = launch(tmp_path, SYSTEM_PYTHON, "family.py", "fork")
    browser = page(profile, "functions")
    row = column(browser, "Function").index("work")
    assert column(browser, "Allocated")[row].endswith("80.0 MB")
    Select(browser.one("#process")).select_by_value("1")
    assert column(browser, "Function") == ["work"]
    assert column(browser, "Allocated")[0].endswith("40.0 MB")
    assert len(browser.all("#thread option")) == 2


def test_the_timeline_says_what_a_thread_was_doing(page, profile):
    browser = page(profile, "timeline")
    assert len(browser.all(".states")) == len(profile.ours["threads"]) and browser.all(".footprint")
    main = browser.one(".track:has(.states)")
    waiting = next(
        run
        for run in profile.json["combined_stacks_timeline"]
        if "take" in str(profile.json["combined_stacks"][run["stack_index"]])
    )
    share = (waiting["t_sec"] + 0.3) / profile.json["elapsed_time_sec"]
    pointer = ActionChains(browser.driver)
    pointer.move_to_element_with_offset(
        main, int((share - 0.5) * main.rect["width"]), 0
    ).click().perform()
    assert re.search(r"Waiting 100%.*mostly in take .* from patient", browser.text(".readout"))
    browser.press(Keys.RIGHT, "s")
    assert "# @lock" in browser.one("tr[aria-current]").text


def test_hostile_names_stay_text(bpf, page):
    browser = page(hostile_profile())
    assert HOSTILE_SHOWN in browser.driver.title
    for view in VIEWS:
        go_to(browser, view)
        assert HOSTILE_SHOWN in browser.one("main").get_attribute("textContent"), view
        assert not browser.all("img") and len(browser.all("script")) == 2
    go_to(browser, "lines")
    browser.one(".prompt").click()
    browser.one(".toast")
    assert HOSTILE_SHOWN in browser.clipboard()


def test_the_page_holds_no_secret_and_may_make_no_request(bpf, chromium, tmp_path):
    secret, path = {"OPENAI_API_KEY": "sk-kept-to-itself"}, tmp_path / "page.html"
    run("-o", path, "--", SYSTEM_PYTHON, "-c", "pass", env=secret)
    assert "sk-kept" not in path.read_text()
    chromium.open(path)
    fetch = "fetch('data:,').then(() => 'fetched', () => 'refused').then(arguments[0])"
    assert chromium.driver.execute_async_script(fetch) == "refused"
    assert "Content Security Policy" in str(chromium.complaints())


def test_both_themes(page):
    browser = page(FIXTURE)

    def is_dark():
        colour = browser.one("body").value_of_css_property("background-color")
        return int(re.search(r"\d+", colour)[0]) < 128

    before = is_dark()
    browser.one("#theme").click()
    assert is_dark() != before


def test_estimates_losses_and_the_gpu_are_shown(page, tmp_path):
    def edit(profile):
        ours = profile["scalene_bpf"]
        ours["trust"].update(lower_bounds=["n_malloc_mb"], notes=["A note."], gpu_device_wide=True)
        ours["trust"]["lost"]["cpu_samples"] = 7
        profile["gpu"] = True
        (file,) = profile["files"].values()
        for figures in (ours["totals"], ours["stacks"][-1], file["lines"][15]):
            figures.update(gpu_sec=0.4, gpu_observed_sec=0.5, n_gpu_peak_memory_mb=300)

    browser = page(edited_fixture(tmp_path, edit))
    assert "A note." in browser.text() and "7 cpu samples" in browser.text()
    go_to(browser, "lines")
    for heading, mark in (("Allocated", "≥"), ("Peak", "~"), ("GPU", "*"), ("GPU peak", "*")):
        assert {text[0] for text in column(browser, heading) if text} == {mark}
    assert "*80.0%" in column(browser, "GPU")
    go_to(browser, "flames")
    browser.one(".segments button", "GPU").click()
    assert seconds(browser.text(".flame-choice")) == 0.4


def test_every_view_of_an_empty_profile(page, tmp_path):
    def edit(profile):
        profile.update(files={}, samples=[], memory=False, elapsed_time_sec=0)
        profile["scalene_bpf"].update(totals={}, outside={}, stacks=[], threads=[], processes=[])

    browser = page(edited_fixture(tmp_path, edit))
    for view in VIEWS:
        go_to(browser, view)
        assert browser.text("main") and not re.search("NaN|undefined", browser.text())


def test_a_long_file_is_folded_and_narrow_frames_are_bundled(page, tmp_path):
    def edit(profile):
        ((path, file),) = profile["files"].items()
        ours, start = profile["scalene_bpf"], len(file["lines"]) + 1
        file["lines"] += [{"lineno": n, "line": f"step({n})\n"} for n in range(start, 3001)]
        ours["frames"] = [{"file": path, "function": f"f{n}", "line": n} for n in range(1, 3001)]
        ours["stacks"] = [{"thread": 0, "frames": [n], "python_sec": 1} for n in range(3000)]

    browser = page(edited_fixture(tmp_path, edit), "flames")
    assert len(browser.all(CELL)) < 50
    browser.all(".bundle")[-2].click()
    browser.all(f"{CELL}:not(.bundle)")[-1].click()
    line = re.match(r"f(\d+) ", browser.text(".flame-choice"))[1]
    browser.one("button", "Show source").click()
    assert f"step({line})" in browser.one("tr[aria-current]").text
    assert len(browser.all("tr[data-line]")) < 50
    browser.one(".gap", ",").click()
    assert browser.all("tr[data-line='500']")
