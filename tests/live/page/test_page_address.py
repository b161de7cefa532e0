"""The frame of the page: what its address holds, its keys, and what it must withstand."""

import re

from harness import SYSTEM_PYTHON, run
from made_profiles import make
from reading import CELL, VIEWS, choose, chosen, column, go_to, settings, two_workers
from selenium.webdriver import Keys
from stack_profiles import FIXTURE, HOSTILE_SHOWN, edited_fixture, hostile_profile

# All that a reader would miss.
STATE = """
    const all = (selector) => [...document.querySelectorAll(selector)];
    const focused = document.activeElement;
    all(".tooltip").forEach((tip) => tip.remove());
    return {
        theme: getComputedStyle(document.body).backgroundColor,
        text: document.querySelector("main").innerText,
        controls: all("input, select").map((each) => [each.value, each.checked]),
        pressed: all("[aria-pressed=true], .match, .ancestor").map((each) => each.textContent),
        scroll: all("main, .scroller").map((each) => Math.round(each.scrollTop)),
        focus: [focused.tagName, focused.getAttribute("aria-label") ?? focused.textContent],
    };"""


def scrolled(browser):
    return max(browser.run(STATE)["scroll"])


def check_it_is_kept(browser, *names):
    """By a reload, and by the address alone, which must hold those settings."""
    # The page writes its address a moment after the last change, by a timer that is ahead of this.
    browser.driver.execute_async_script(
        "requestAnimationFrame(() => setTimeout(arguments[0], 150))"
    )
    assert set(names) <= set(settings(browser))
    before, address = browser.run(STATE), browser.driver.current_url
    browser.driver.refresh()
    assert browser.run(STATE) == before
    browser.visit("about:blank")
    browser.visit(address)
    assert browser.run(STATE) == before
    return before


def test_the_figures_are_the_chosen_threads_after_leaving_and_coming_back(page):
    browser = page(two_workers(), "functions")
    assert sorted(column(browser, "Function")) == ["main", "serve"]
    choose(browser, "thread", "second")
    browser.visit("about:blank")
    browser.driver.back()
    assert chosen(browser, "thread") == "second (200)"
    assert column(browser, "Function") == ["serve"]


def test_a_table_is_kept_by_a_reload_and_by_back_from_the_source(page):
    browser = page(two_workers(), "lines")
    choose(browser, "process", "first.py")
    browser.one("#theme").click()
    browser.one("input[type=search]").send_keys("Step")
    browser.one("th button", "Code").click()
    browser.one("button", "Show more").click()
    link = browser.one("td a", "app.py:127")
    browser.run("arguments[0].focus()", link)
    before = check_it_is_kept(browser, "process", "theme", "search", "scroll", "focus")
    assert max(before["scroll"]) > 1000 and before["focus"] == ["A", "app.py:127"]

    browser.press(Keys.ENTER)
    assert "step120" in browser.one("tr[aria-current]").text
    assert "first.py" in chosen(browser, "process")
    browser.driver.back()
    browser.one("th button", "Place")
    assert browser.run(STATE) == before


def test_a_graph_is_kept_by_a_reload_by_back_and_by_its_tab(page):
    browser = page(two_workers(), "flames")
    browser.one(".segments button", "Allocated").click()
    browser.one("label", "Innermost first").click()
    browser.one("input[type=search]").send_keys("App.py:3")
    browser.one(CELL, "serve (app.py:3)").click()
    before = check_it_is_kept(browser, "metric", "first", "search", "zoom")
    assert before["pressed"] == ["Allocated", "All", "serve (app.py:3)"]

    browser.press("s")
    assert "keep()" in browser.one("tr[aria-current]").text
    browser.driver.back()
    browser.one(CELL)
    assert browser.run(STATE) == before
    go_to(browser, "lines")
    go_to(browser, "flames")
    assert browser.run(STATE)["pressed"] == before["pressed"]


def test_the_source_is_kept_with_what_was_unfolded_and_opened(page):
    source = "def work():\n" + "    pass\n" * 400 + "    spin()  # cpu=1\n"
    browser = page(make(source), "source")
    browser.one(".gap").click()
    browser.one("label", "All columns").click()
    browser.one("tr[data-line='402'] .number").click()
    before = check_it_is_kept(browser, "unfold", "columns", "open", "scroll")
    assert "Flame graph of the stacks" in before["text"] and before["focus"] == ["BUTTON", "402"]


def test_back_keeps_the_theme_and_a_link_has_the_newest_one(page):
    browser = page(two_workers(), "lines?theme=light")
    go_to(browser, "functions")
    browser.one("#theme").click()
    assert "theme=dark" in browser.one("td a").get_attribute("href")
    browser.driver.back()
    browser.one("th button", "Code")
    assert browser.text("#theme") == "Light theme"


def test_an_address_that_makes_no_sense_shows_the_whole_run(page):
    nonsense = (
        "thread=99&process=-1&operation=%ff&file=7&line=x&metric=no&zoom=9.0*0&at=x&focus=999"
    )
    browser = page(two_workers(), f"nowhere?{nonsense}")
    for view in VIEWS:
        browser.visit(f"{browser.url}#{view}?{nonsense}&scroll=a.1e9&table-order=-&lanes=-")
        browser.one(f"header a[href*='#{view}'][aria-current=page]")
        assert chosen(browser, "thread") == "All threads" and not browser.all(".notice")
        assert browser.text("main") and not re.search("NaN|undefined", browser.text())


def test_the_scrolling_keys_work_on_opening_and_after_a_choice(page, narrow):
    for view in ("summary", "source", "lines"):
        browser = page(two_workers(), view)
        browser.press(Keys.PAGE_DOWN)
        assert scrolled(browser) > 200, view
    go_to(browser, "source")
    browser.press(Keys.END)
    assert scrolled(browser) > 2000
    choose(browser, "process", "first.py")
    browser.run("arguments[0].focus()", browser.one("#process"))
    browser.press(Keys.PAGE_DOWN)
    assert scrolled(browser) > 200 and "first.py" in chosen(browser, "process")


def test_a_digit_after_choosing_a_process_chooses_a_view(page):
    browser = page(two_workers())
    browser.run("arguments[0].focus()", browser.one("#process"))
    browser.press(Keys.DOWN, Keys.DOWN)
    assert chosen(browser, "process").startswith("200 ")
    browser.press("3")  # as the other process's id begins
    browser.one("header a[aria-current=page]", "Lines")
    assert chosen(browser, "process").startswith("200 ") and len(column(browser, "Place")) == 4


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


def test_the_page_holds_no_secret_and_may_make_no_request(bpf, browser, tmp_path):
    secret, path = {"OPENAI_API_KEY": "sk-kept-to-itself"}, tmp_path / "page.html"
    run("-o", path, "--", SYSTEM_PYTHON, "-c", "pass", env=secret)
    assert "sk-kept" not in path.read_text()
    browser.open(path)
    fetch = "fetch('data:,').then(() => 'fetched', () => 'refused').then(arguments[0])"
    assert browser.driver.execute_async_script(fetch) == "refused"
    # The console hears of it from another process.
    policy = re.compile("Content.Security.Policy")
    browser.until(lambda: policy.search(str(browser.complaints())), "no policy refused it")


def test_both_themes(page):
    browser = page(FIXTURE)

    def is_dark():
        colour = browser.one("body").value_of_css_property("background-color")
        return int(re.search(r"\d+", colour)[0]) < 128

    before = is_dark()
    browser.one("#theme").click()
    assert is_dark() != before


def test_every_view_of_an_empty_profile(page, tmp_path):
    def edit(profile):
        profile.update(files={}, samples=[], memory=False, elapsed_time_sec=0)
        profile["scalene_bpf"].update(totals={}, outside={}, stacks=[], threads=[], processes=[])

    browser = page(edited_fixture(tmp_path, edit))
    for view in VIEWS:
        go_to(browser, view)
        assert browser.text("main") and not re.search("NaN|undefined", browser.text())
