"""A pytest plugin that runs a test again if a figure was out of tolerance, and for nothing else.

A virtual machine can lose its CPUs at any moment. That spoils figures, but explains no crash.
"""

import os
import time
from pathlib import Path

import pytest
from tolerance import OutOfTolerance

MAX_RERUNS = 4
# Not all noise shows as stolen time: a neighbour may only share our caches.
SURE_RERUNS = 2
STOLEN_SHARE = 0.02
MAX_WAIT_SEC = 15


def stolen_seconds():
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


class Stretch:
    def __init__(self):
        self.start, self.stolen = time.monotonic(), stolen_seconds()

    def seconds(self):
        return time.monotonic() - self.start

    def was_disturbed(self):
        return stolen_seconds() - self.stolen > STOLEN_SHARE * self.seconds()


def wait_for_calm():
    waiting = Stretch()
    while waiting.seconds() < MAX_WAIT_SEC:
        stretch = Stretch()
        while stretch.seconds() < 0.5:
            pass  # nothing is stolen from an idle CPU
        if not stretch.was_disturbed():
            return


class Attempt:
    """True if it may be repeated: a figure was off, and it is early or was disturbed."""

    def begin(self, number):
        if number > 1:
            wait_for_calm()
        self.number, self.stretch, self.error = number, Stretch(), None

    def __bool__(self):
        return isinstance(self.error, OutOfTolerance) and (
            self.number <= SURE_RERUNS or self.stretch.was_disturbed()
        )


ATTEMPT = Attempt()


def pytest_itemcollected(item):
    if not item.get_closest_marker("flaky"):
        item.add_marker(pytest.mark.flaky(reruns=MAX_RERUNS, condition=ATTEMPT))


def forget_shared_captures(item):
    """Otherwise a rerun would only read the same figures from its module's fixtures."""
    for definitions in item._fixtureinfo.name2fixturedefs.values():
        if definitions[-1].scope in ("module", "class"):
            definitions[-1].finish(item._request)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    number = getattr(item, "execution_count", 1)
    if number > 1:
        forget_shared_captures(item)
    ATTEMPT.begin(number)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(call):
    if call.excinfo:  # the last one counts, so that a failed teardown is not forgiven
        ATTEMPT.error = call.excinfo.value


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.getreports("rerun"):
        reason = getattr(report.longrepr, "reprcrash", report.longrepr)
        terminalreporter.write_line(f"{report.nodeid} was rerun for {reason}")
