"""Reads the page as a user does, and makes the profiles that its tests share."""

import re
from collections import Counter
from urllib.parse import parse_qsl

from made_profiles import add, make
from selenium.webdriver.support.select import Select

VIEWS = ["summary", "source", "lines", "functions", "flames", "timeline"]
CELL = ".flame-cells button"


def go_to(browser, view):
    browser.one(f"header a[href*='#{view}']").click()
    browser.one(f"header a[href*='#{view}'][aria-current=page]")


def panel(browser, title):
    """The one whose heading starts so, or None."""
    script = "return [...document.querySelectorAll('h2')].find(e => e.textContent.startsWith(arguments[0]))?.closest('.panel')"  # noqa: E501
    return browser.run(script, title)


def column(browser, heading, title=None):
    """The texts under a heading, in the view's first table or in that of a panel."""
    script = """
        const table = (arguments[0] ?? document).querySelector("table");
        return [...table.rows].map((row) => [...row.cells].map((cell) => cell.innerText));"""
    within = title and panel(browser, title)
    assert within or not title, f"no panel is called {title!r}"
    headings, *rows = browser.run(script, within)
    index = headings.index(heading)
    return [row[index].replace("\xa0", " ").strip() for row in rows if len(row) > index]


def choose(browser, name, text):
    """Picks the option that holds the text, in the header's list of that name."""
    value = browser.one(f"#{name} option", text).get_attribute("value")
    Select(browser.one(f"#{name}")).select_by_value(value)


def chosen(browser, name):
    return browser.one(f"#{name} option:checked").get_attribute("textContent")


def settings(browser):
    return dict(parse_qsl(browser.driver.current_url.partition("?")[2]))


def prompt_for(browser, subject):
    browser.run("document.querySelector('.toast')?.remove()")
    browser.one(".prompt", f"for {subject}").click()
    browser.one(".toast")
    return browser.clipboard()


def seconds(text):
    number, unit = re.search(r"([\d.]+)\s(ms|s)\b", text).groups()
    return float(number) / (1000 if unit == "ms" else 1)


def place(profile, mark):
    return f"lock_callers.py:{profile.lines(mark)[0]['lineno']}"


def stack_at(profile, line):
    """Of a made profile with one file."""
    ours = profile["scalene_bpf"]
    return next(s for s in ours["stacks"] if ours["frames"][s["frames"][-1]]["line"] == line)


def figures_of(stacks):
    figures = Counter()
    for stack in stacks:
        add(figures, {k: v for k, v in stack.items() if k.endswith(("_sec", "_mb"))})
    return figures


def two_workers():
    """Two processes, of one thread each. The lines of `serve` are the second's."""
    profile = make(
        "def serve():\n"
        "    churn()  # cpu=2 churn=9000 mb=1\n"
        "    keep()  # cpu=0.1 mb=80 leak=8\n"
        "    scratch()  # cpu=0.2 churn=300\n"
        "    both()  # mb=50 leak=2\n"
        "def main():\n"
        + "".join(f"    step{n}()  # cpu={0.05 + n / 1000:.3f}\n" for n in range(150))
    )
    ours = profile["scalene_bpf"]
    profile["files"]["/work/app.py"]["lines"][3]["n_peak_mb"] = 300
    for line in range(2, 6):
        stack_at(profile, line)["thread"] = 1
    both = stack_at(profile, 5)
    both.update(held_mb=20, n_malloc_mb=20)
    ours["stacks"].append({**both, "thread": 0, "held_mb": 30, "n_malloc_mb": 30})
    ours.update(processes=[], threads=[])
    for index, name in enumerate(["first", "second"]):
        figures = figures_of(stack for stack in ours["stacks"] if stack["thread"] == index)
        pid = 300 - 100 * index
        ours["processes"].append({"pid": pid, "command": f"python3 {name}.py", **figures})
        ours["threads"].append({"tid": pid, "process": index, "name": name, **figures})
    return profile
