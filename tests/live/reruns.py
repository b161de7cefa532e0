"""When a test that measures may run again. A virtual machine can lose its CPUs at any moment."""

import os
import time
from pathlib import Path

import pytest

MAX_RERUNS = 3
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
    """True if it may be repeated: the first, or one in which the host took the CPUs away."""

    def begin(self, number):
        if number > 1:
            wait_for_calm()
        self.number, self.stretch = number, Stretch()

    def __bool__(self):
        return self.number == 1 or self.stretch.was_disturbed()


ATTEMPT = Attempt()
MAY_RERUN = pytest.mark.flaky(reruns=MAX_RERUNS, condition=ATTEMPT)
