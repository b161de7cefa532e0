"""The flame graphs and the timeline, and the ways from them to the source."""

import re

import pytest
from made_profiles import make
from reading import CELL, place, seconds, stack_at, two_workers
from selenium.webdriver import Keys
from stack_profiles import edited_fixture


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
    browser.pointer().double_click(browser.one(CELL, "hasty (")).perform()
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
    pointer = browser.pointer()
    pointer.move_to_element_with_offset(
        main, int((share - 0.5) * main.rect["width"]), 0
    ).click().perform()
    assert re.search(r"Waiting 100%.*mostly in take .* from patient", browser.text(".readout"))
    browser.press(Keys.RIGHT, "s")
    assert "# @lock" in browser.one("tr[aria-current]").text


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


def test_innermost_first_shows_the_caller_of_a_native_frame(page):
    profile = make("def work():\n    pack(small)  # native=1\n    pack(large)  # native=3\n")
    frames = profile["scalene_bpf"]["frames"]
    frames.append({"file": "/usr/lib/python3.11/gzip.py", "function": "compress", "line": 9})
    frames.append(
        {"file": "libz.so", "function": "deflate", "line": 0, "native": True, "offset": 8}
    )
    for line in (2, 3):
        stack_at(profile, line)["frames"] += [len(frames) - 2, len(frames) - 1]
    browser = page(profile, "flames")
    browser.one("label", "Innermost first").click()
    for name in ("deflate", "compress"):
        browser.one(CELL, name).click()
        browser.one("button:enabled", "Show source").click()
        assert "pack(large)" in browser.one("tr[aria-current]").text
        browser.driver.back()


def test_a_function_leads_to_its_heaviest_line_in_the_chosen_graph(page):
    source = "def work():\n    a()  # cpu=1 mb=1\n    b()  # cpu=5 mb=2\n    c()  # cpu=2 mb=9\n"
    browser = page(make(source), "flames")
    browser.one("label", "By line").click()
    for graph, heaviest in (("CPU", "b()"), ("Held", "c()")):
        browser.one(".segments button", graph).click()
        browser.pointer().double_click(browser.one(CELL, "work (app.py)")).perform()
        assert heaviest in browser.one("tr[aria-current]").text
        browser.driver.back()


def test_the_graph_of_a_line_opens_on_what_the_line_costs(page):
    source = (
        "def work():\n"
        "    leaks()  # cpu=3 mb=5 leak=1\n"
        "    computes()  # cpu=5 mb=5 sleep=0.01\n"
        "    sleeps()  # cpu=0.01 sleep=2\n"
        "    loads()  # cpu=0.1 mb=500\n"
    )
    browser = page(make(source), "source")
    for line, graph in enumerate(["Held", "CPU", "Waiting", "Held"], 2):
        browser.one(f"tr[data-line='{line}'] .number").click()
        browser.all(".details a")[-1].click()
        assert browser.one(".segments [aria-pressed=true]").text == graph
        browser.driver.back()
        browser.one(".details")


def test_a_leak_has_its_graph_under_a_filter_too(page):
    browser = page(two_workers(), "flames?file=0&line=3&thread=1")
    assert browser.text(".segments [aria-pressed=true]") == "Held"
