"""What the page says of a service or a test suite: operations, stalls, packages and endings."""

import pytest
from made_profiles import make
from reading import (
    CELL,
    choose,
    chosen,
    column,
    figures_of,
    go_to,
    panel,
    prompt_for,
    seconds,
    settings,
    stack_at,
)
from stack_profiles import HOSTILE, HOSTILE_SHOWN

PACKAGES = "/venv/lib/python3.11/site-packages"
SOURCE = """\
def report():
    rows = build()  # cpu=2 mb=30
def login():
    time.sleep(0.1)  # cpu=0.01 sleep=6
def shared():
    lookup()  # cpu=1
"""


def tie(profile, kind, stacks_by_name):
    ours = profile["scalene_bpf"]
    operations = ours.setdefault("operations", [])
    for name, stacks in stacks_by_name.items():
        for stack in stacks:
            stack["operation"] = len(operations)
        operations.append({"kind": kind, "name": name, **figures_of(stacks)})


def service():
    """/report runs on a second thread, and /catalog only in libraries. Both share a line."""
    profile = make(SOURCE)
    ours = profile["scalene_bpf"]
    for stack in ours["stacks"]:
        stack.pop("idle_sec", None)

    def outside(*places, **figures):
        made = [{"file": file, "function": name, "line": 7} for file, name in places]
        ours["frames"] += [frame for frame in made if frame not in ours["frames"]]
        frames = [ours["frames"].index(frame) for frame in made]
        ours["stacks"].append({"thread": 0, "frames": frames, **figures})
        return ours["stacks"][-1]

    server = (f"{PACKAGES}/uvicorn/server.py", "serve")
    encode = (f"{PACKAGES}/fastapi/encoders.py", "encode")
    catalog = [
        outside(server, encode, python_sec=3),
        outside(server, encode, ("/usr/lib/python3.11/dataclasses.py", "fields"), python_sec=1),
        outside(server, (f"{PACKAGES}/starlette/responses.py", "render"), native_sec=0.5),
    ]
    untied = outside(server, python_sec=0.25, wait_sec=50)
    report, login, shared = (stack_at(profile, line) for line in (2, 4, 6))
    shared["python_sec"], report["thread"] = 0.25, 1
    ours["stacks"].append({**shared, "thread": 1, "python_sec": 0.75})
    reports = [report, ours["stacks"][-1]]
    tie(profile, "http", {"GET /login": [login, shared], "GET /report": reports})
    tie(profile, "http", {"GET /catalog": catalog})
    ours["totals"] = {**figures_of(ours["stacks"]), "idle_sec": 6}
    ours["outside"] = figures_of([*catalog, untied])
    ours["threads"] = [
        {"tid": 5 + n, "process": 0, "name": name}
        | figures_of(stack for stack in ours["stacks"] if stack["thread"] == n)
        for n, name in enumerate(["loop", "worker"])
    ]
    stall = {"file": "/work/app.py", "line": 4, "function": "login", "frames": login["frames"]}
    stall.update(count=58, total_sec=6, longest_sec=0.25, blocked_sec=6, cause="blocked")
    unplaced = {"file": "", "line": 0, "function": "", "frames": [], "count": 1}
    unplaced.update(total_sec=0.3, longest_sec=0.3, computed_sec=0.3, cause="computed")
    parts = dict.fromkeys(["blocked_sec", "computed_sec", "collected_sec", "gil_sec"], 0)
    ours["stalls"] = [parts | stall, parts | unplaced]
    return profile


def times(browser, heading, title=None):
    return [seconds(text) if text else 0 for text in column(browser, heading, title)]


def test_an_endpoint_leads_to_its_own_figures_and_the_address_holds_it(page):
    browser = page(service())
    assert column(browser, "Name", "Endpoints") == ["GET /catalog", "GET /report", "GET /login"]
    assert times(browser, "CPU", "Endpoints") == [4.5, 2.75, 0.26]
    assert seconds(browser.one("p", "tied to none").text) == 0.25

    browser.one("td a", "GET /report").click()
    browser.one(".notice", "Only GET /report")
    assert settings(browser)["operation"] == "http GET /report"
    browser.driver.refresh()
    assert chosen(browser, "operation") == "GET /report"
    assert times(browser, "CPU", "Hottest lines") == [2, 0.75] and not panel(browser, "Outside")
    assert seconds(browser.text(".cards strong")) == 2.75
    assert panel(browser, "Hottest lines").rect["y"] < panel(browser, "Stalls").rect["y"]
    go_to(browser, "flames")
    assert browser.all(CELL, "report (") and not browser.all(CELL, "encode (")
    go_to(browser, "timeline")
    assert column(browser, "Thread") == ["worker (6)"]
    go_to(browser, "operations")
    assert len(column(browser, "Name")) == 3 and browser.one("tr[aria-current]", "/report")
    assert column(browser, "Share")[0] == f"{4.5 / 7.76:.1%}"
    browser.one(".notice button", "Show all").click()
    assert chosen(browser, "operation") == "All endpoints" and not settings(browser)


def test_an_operation_and_a_thread_are_chosen_together(page):
    browser = page(service())
    choose(browser, "thread", "loop")
    assert column(browser, "Name", "Endpoints") == ["GET /catalog", "GET /login"]
    choose(browser, "operation", "/login")
    assert times(browser, "CPU", "Hottest lines") == [0.25, 0.01]
    choose(browser, "thread", "worker")
    assert not panel(browser, "Hottest lines") and "NaN" not in browser.text()


def test_the_slow_test_and_the_fat_test_stand_out_in_a_large_suite(page):
    lines = [f"    step()  # cpu={0.1 + n / 1000:.3f}\n" for n in range(150)]
    profile = make("def run():\n    rest()  # sleep=2\n    load()  # mb=200\n" + "".join(lines))
    names = ["test_slow", "test_fat", HOSTILE, *(f"test_plain[{n}]" for n in range(149))]
    tie(profile, "test", {n: [s] for n, s in zip(names, profile["scalene_bpf"]["stacks"])})
    browser = page(profile)
    shown = column(browser, "Name", "Tests")
    assert shown[0] == "test_slow" and "test_fat" in shown and len(shown) < 15
    browser.one("a", "All 152 tests").click()
    browser.one("input[type=search]").send_keys("ONERROR")
    assert column(browser, "Name") == [HOSTILE_SHOWN] and not browser.all("img")
    browser.one("td a").click()
    browser.one(".notice", f"Only {HOSTILE_SHOWN}")
    assert column(browser, "Place", "Hottest lines") == ["app.py:4"]


def test_what_is_outside_is_listed_by_package_and_function(page):
    browser = page(service())
    assert column(browser, "Package", "Outside") == ["fastapi", "starlette", "uvicorn"]
    assert times(browser, "CPU", "Outside") == [4, 0.5, 0.25]
    choose(browser, "operation", "/catalog")
    assert column(browser, "Package", "Outside") == ["fastapi", "starlette"]
    browser.one("td a", "encode (fastapi/encoders.py)").click()
    assert seconds(browser.one(CELL, "All").get_attribute("aria-label")) == 4
    assert browser.all(CELL, "fields (") and not browser.all(CELL, "render (")


def test_stalls_have_a_table_a_mark_on_their_line_and_a_place_in_its_prompt(page):
    browser = page(service())
    table = [column(browser, name, "Stalls") for name in ("Place", "Cause", "Times", "Longest")]
    assert list(zip(*table)) == [
        ("app.py:4", "blocked", "58", "0.25 s"),
        ("[no line]", "computing", "1", "~0.30 s"),
    ]
    panel(browser, "Stalls").find_element("css selector", "a").click()
    said = "Stalled the event loop 58 times, for up to 0.25 s (blocked)"
    assert said in browser.one("tr[aria-current]").text.replace("\xa0", " ")
    assert said in prompt_for(browser, "app.py:4")


def test_what_waits_is_never_the_hottest(page):
    idle = "def rest():\n    sleep()  # sleep=60 cpu=0.1\n"
    browser = page(make({"idle.py": idle, "busy.py": "def work():\n    spin()  # cpu=1\n"}))
    assert column(browser, "Place", "Hottest lines") == ["busy.py:2", "idle.py:2"]
    assert column(browser, "Place", "Longest waits") == ["idle.py:2"]
    for view, first in (("lines", "td a"), ("functions", "td a"), ("source", ".file")):
        go_to(browser, view)
        assert browser.text(first).startswith("busy.py")


def test_the_time_of_a_pool_is_marked_as_inferred(page):
    profile = make("def work():\n    pool.map(f, items)  # cpu=3\n    own()  # cpu=1\n")
    line, thread = (
        profile["files"]["/work/app.py"]["lines"][1],
        profile["scalene_bpf"]["threads"][0],
    )
    for figures in (line, thread, stack_at(profile, 2)):
        figures["inferred_sec"] = 2.5
    browser = page(profile)
    for heading in ("CPU", "Share", "Python"):
        assert [text[0] == "~" for text in column(browser, heading, "Hottest")] == [True, False]
    assert [seconds(mark.text) for mark in browser.all(".inferred")] == [2.5]
    assert "~2.50 s in workers, inferred" in prompt_for(browser, "app.py:2")
    go_to(browser, "timeline")
    assert not column(browser, "CPU", "Threads")[0].startswith("~")


@pytest.mark.parametrize(
    ("ending", "words", "is_bad"),
    [
        ({"status": 0, "signal": None, "oom_killed": False}, "status 0", False),
        ({"status": None, "signal": 9, "oom_killed": True}, "OOM killer", True),
    ],
    ids=["well", "badly"],
)
def test_the_header_says_how_the_program_ended(page, ending, words, is_bad):
    profile = service()
    ours = profile["scalene_bpf"]
    ours["processes"].append({"pid": 9, "command": "app.py", "role": "pool worker"})
    ours["ending"] = ours["processes"][1]["ending"] = ending
    browser = page(profile, "timeline")
    assert words in browser.text("header .ending") and bool(browser.all("header .bad")) == is_bad
    assert column(browser, "Process", "Processes")[1] == "9 pool worker: app.py"
    assert words in column(browser, "Ending", "Processes")[1]


@pytest.mark.parametrize("starter", [None, "main"], ids=["by a command", "by the program"])
def test_the_graph_of_a_service_starts_at_its_endpoints(page, starter):
    profile = service()
    ours = profile["scalene_bpf"]
    callers = [{"file": f"{PACKAGES}/uvicorn/main.py", "function": "run", "line": 1}]
    if starter:
        callers.insert(0, {"file": "/work/app.py", "function": starter, "line": 6})
    for stack in ours["stacks"]:
        stack["frames"][:0] = range(len(ours["frames"]), len(ours["frames"]) + len(callers))
    ours["frames"] += callers
    browser = page(profile, "flames?operation=http+GET+/catalog")
    rows = [cell.text.split(" (")[0] for cell in browser.all(CELL)]
    assert rows == ["All", "GET /catalog", "encode", "render", "fields"]
    whole = browser.text(".flame-choice")
    browser.one("label", "Skip the framework").click()
    assert browser.all(CELL, "run (uvicorn/main.py") and browser.text(".flame-choice") == whole


def test_the_answer_is_on_the_first_screen_of_a_narrow_window(page, narrow):
    profile = service()
    profile["scalene_bpf"]["resident"] = {"start_mb": 1, "peak_mb": 9, "end_mb": 9, "shared_mb": 0}
    browser = page(profile)
    assert len(browser.all(".cards > *")) == 4
    for selector in (".cards > *", ".filters select:not([hidden])", "header nav a"):
        assert len({each.rect["y"] for each in browser.all(selector)}) == 1, selector
    assert browser.one("td", "GET /catalog").rect["y"] < browser.run("return innerHeight") - 20
