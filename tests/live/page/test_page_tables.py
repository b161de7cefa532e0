"""The summary, the tables, the source and the prompts."""

import re

import pytest
from harness import SYSTEM_PYTHON, launch
from made_profiles import make, sampled_profile, save
from reading import CELL, choose, column, go_to, place, prompt_for, seconds, two_workers
from selenium.webdriver.support.select import Select
from stack_profiles import edited_fixture


def test_tables_sort_and_filter(page, profile):
    browser = page(profile, "functions")
    browser.one("th button", "Peak").click()
    assert column(browser, "Function")[0] == "pack"
    browser.one("th button", "Peak").click()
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


def test_the_prompt_holds_the_code_and_its_figures(page, profile):
    browser = page(profile, "functions")
    prompt, function = prompt_for(browser, "count"), profile.function("count")
    assert "def count():" in prompt and "total += number % 7" in prompt and "def pack" not in prompt
    cpu = sum(function[field] for field in ("python_sec", "native_sec", "kernel_sec"))
    assert seconds(re.search(r"- count: .*(CPU .*)", prompt)[1]) == pytest.approx(cpu, abs=0.006)


def test_a_thread_filter_keeps_only_what_can_be_split(page, profile):
    browser = page(profile, "lines")
    assert browser.all(".remarks .native")
    packer = max(profile.ours["threads"], key=lambda thread: thread["n_peak_mb"])
    Select(browser.one("#thread")).select_by_value(str(profile.ours["threads"].index(packer)))
    places = column(browser, "Place")
    assert place(profile, "pack") in places and place(profile, "count") not in places
    assert column(browser, "Allocated")[places.index(place(profile, "kept"))].endswith("40.0 MB")
    assert column(browser, "Peak")[places.index(place(profile, "kept"))].endswith("40.0 MB")
    assert not browser.all(".remarks .native") and browser.one(".notice", "cannot be split")
    go_to(browser, "functions")
    assert column(browser, "Function") == ["pack"]
    go_to(browser, "flames")
    assert browser.all(CELL, "pack (") and not browser.all(CELL, "count (")
    go_to(browser, "timeline")
    assert len(browser.all(".states")) == 1


def test_a_process_filter(bpf, page, tmp_path):
    profile = launch(tmp_path, SYSTEM_PYTHON, "family.py", "fork", options=["--no-preload"])
    browser = page(profile, "functions")
    row = column(browser, "Function").index("work")
    assert column(browser, "Allocated")[row].endswith("80.0 MB")
    Select(browser.one("#process")).select_by_value("1")
    assert column(browser, "Function") == ["work"]
    assert column(browser, "Allocated")[0].endswith("40.0 MB")
    assert len(browser.all("#thread option")) == 2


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
    browser.one(".notice button", "Hide notes").click()
    assert not browser.all(".notice")
    go_to(browser, "summary")
    assert browser.all(".notice", "A note.")


def test_sampled_sizes_carry_their_error(page, tmp_path):
    def second_thread(profile):
        ours = profile["scalene_bpf"]
        ours["threads"].append({"tid": 7, "process": 0, "name": "twin"})
        ours["stacks"] += [{**ours["stacks"][1], "thread": 1}] * 4

    path = save(tmp_path / "p.json", sampled_profile(second_thread, from_user_space=True))
    browser = page(path)
    card = " ".join(browser.one(".panel", "at the peak").text.split())
    assert "~943 MB ±0.5%" in card and "Copied" not in card and "resident" not in card
    go_to(browser, "lines")
    assert sorted(column(browser, "Held")) == ["100 MB", "20.0 MB", "~40.0 MB"]
    assert "±8%" in browser.one("td span", "~40.0").get_attribute("title")
    Select(browser.one("#thread")).select_by_value("1")
    assert "±4%" in browser.one("td span", "~160").get_attribute("title")


def costly_in_every_way():
    long_line = "    rows = [" + ", ".join(f"item_{n}" for n in range(30)) + "]"
    figures = "cpu=1 native=1 sleep=1 mb=100 churn=900 copied=500 alive=50"
    profile = make({"app.py": f"def work():\n{long_line}  # {figures}\n", "b.py": "f()  # cpu=1\n"})
    line = profile["files"]["/work/app.py"]["lines"][1]
    line.update(await_sec=2, untouched_mb=30, n_avg_mb=50, gc_sec=0.5, gil_wait_sec=0.5)
    line.update(gpu_sec=1, gpu_observed_sec=2, n_gpu_peak_memory_mb=300)
    return profile


# Of the code in a row: how many characters of it are in sight on one row, and whether all are.
CODE_IN_SIGHT = """
    const code = arguments[0].querySelector("code");
    const edge = code.closest(".scroller").getBoundingClientRect().right;
    const range = document.createRange();
    range.selectNodeContents(code);
    const boxes = [...range.getClientRects()];
    const pitch = code.querySelector(".token-comment").getClientRects()[0].height * 0.5;
    const start = code.getBoundingClientRect().left;
    const end = Math.max(...boxes.map((box) => box.right));
    return [(Math.min(end, edge) - start) / pitch, end <= edge];"""
COVERED_FIGURES = """
    return [...document.querySelectorAll("td.figure > span:first-child")].filter((figure) => {
        const { right, top, width, height } = figure.getBoundingClientRect();
        const edge = figure.closest(".scroller").getBoundingClientRect().right;
        const seen = document.elementFromPoint(right - 2, top + height / 2);
        return width > 0 && right < edge && seen !== figure;
    }).map((figure) => figure.textContent);"""


def test_the_code_can_be_read_in_a_narrow_window(page, narrow):
    browser = page(costly_in_every_way(), "source")
    usual = len(browser.all("th"))
    for _ in range(2):
        characters, is_whole = browser.run(CODE_IN_SIGHT, browser.one("tr[data-line='2']"))
        assert characters >= 60 and is_whole
        assert {"Peak", "Wait"} <= {heading.text for heading in browser.all("th")}
        browser.one("label", "All columns").click()
    browser.resize(1800)
    browser.until(lambda: len(browser.all("th")) > usual, "a wider window has no more columns")


def test_nothing_covers_a_figure_in_a_narrow_window(page, narrow):
    browser = page(costly_in_every_way(), "lines")
    scroller = browser.one(".scroller")
    assert scroller.get_property("scrollWidth") > scroller.get_property("clientWidth") + 200
    for _ in range(3):
        assert browser.run(COVERED_FIGURES) == []
        browser.run("arguments[0].scrollBy(30, 0)", scroller)


def test_the_prompt_for_a_long_function_has_its_hot_end_and_says_that_it_is_cut(page):
    quiet = "".join(f"    step({n})\n" for n in range(182))
    source = f"def long():\n{quiet}    for item in items:\n        hot(item)  # cpu=5\n"
    browser = page(make(source + "def short():\n    hot()  # cpu=1\n"), "functions")
    prompt = prompt_for(browser, "long")
    assert "def long():" in prompt and "for item in items:" in prompt and "hot(item)" in prompt
    assert "- Line 185: " in prompt and "150 of its 185 lines" in prompt
    quoted = {int(number) for number in re.findall(r"^ *(\d+)  ", prompt, re.M)}
    first, last = map(int, re.search(r"lines (\d+) to (\d+) are left out", prompt).groups())
    assert set(range(1, 186)) - quoted == set(range(first, last + 1))
    assert not re.search("is cut|left out", prompt_for(browser, "short"))


def test_a_prompt_has_the_lines_that_cost_memory_or_wait(page):
    busy = "".join(f"    step({n})  # cpu=1\n" for n in range(200))
    others = "    load()  # mb=500\n    keep()  # mb=2 leak=1\n    rest()  # sleep=0.5\n"
    browser = page(make(f"def work():\n{busy}{others}"), "functions")
    prompt = prompt_for(browser, "work")
    assert re.search(r"- Line 202: .*Peak ~?500 MB", prompt) and "load()" in prompt
    assert re.search(r"- Line 203: .*\n  Likely leak", prompt) and "- Line 204: " in prompt


def test_most_memory_under_a_filter_ranks_by_the_peak_and_keeps_the_leaks(page):
    browser = page(two_workers())
    choose(browser, "thread", "second")
    code, peaks = (column(browser, heading, "Most memory") for heading in ("Code", "Peak"))
    assert [text.split("(")[0] for text in code] == ["scratch", "keep", "both"]
    assert [peak.replace("~", "") for peak in peaks] == ["300 MB", "80.0 MB", "≥20.0 MB"]
    assert "Likely leak: keeps 8.00 MB/s (" in code[1] and "leak:" not in code[0]
    assert "Likely leak: keeps 2.00 MB/s in the whole run" in code[2]


def test_files_of_one_name_are_told_apart(page):
    names = ["a/util/helpers.py", "b/util/helpers.py", "util/helpers.py", "other.py"]
    sources = {name: f"def f():\n    g()  # cpu={9 - n} mb=9\n" for n, name in enumerate(names)}
    sources[names[1]] = sources[names[1]].replace("mb=9", "mb=9 leak=1")
    shown = [*names[:2], "/work/util/helpers.py", "other.py"]
    browser = page(make(sources))
    assert column(browser, "Place", "Hottest lines") == [f"{name}:2" for name in shown]
    browser.one(".findings a", f"{names[1]}:2").click()
    assert browser.text(".source h2") == f"/work/{names[1]}"
    assert [name.text.replace("\n", "") for name in browser.all(".file")] == shown
    go_to(browser, "flames")
    assert [cell.text for cell in browser.all(CELL, "f (")] == [f"f ({name}:2)" for name in shown]


def test_a_file_opens_at_its_costliest_line(page):
    source = "def work():\n    a()  # cpu=1\n" + "    pass\n" * 200 + "    b()  # cpu=5\n"
    browser = page(make(source + "    pass\n" * 50), "source")
    assert 100 < browser.one("tr[data-line='203']").rect["y"] < browser.run("return innerHeight")


def test_a_name_that_is_too_long_keeps_its_end_in_sight(page):
    deep = "/".join(["a_long_directory"] * 4)
    names = ["main.py", f"{deep}/one.py", f"{deep}/two.py"]
    browser = page(make(dict.fromkeys(names, "f()  # cpu=1\n")), "lines")
    end_in_sight = """
        const [shown, texts] = [arguments[0], document.createTreeWalker(arguments[0], 4)];
        while (texts.nextNode());
        const range = document.createRange();
        range.selectNodeContents(texts.currentNode);
        return range.getBoundingClientRect().right <= shown.getBoundingClientRect().right + 1;"""
    for view, selector in (("lines", "td a"), ("source", ".file")):
        go_to(browser, view)
        name = browser.one(selector, "two.py")
        assert deep in name.text and browser.run(end_in_sight, name)
