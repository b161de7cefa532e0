"""Code whose lines are hard to find. Each case sleeps, because waits are timed exactly."""

import importlib
import sys
import time
from pathlib import Path

from measuring import timed

directory = Path(sys.argv[1])
sys.path.insert(0, str(directory))
sys.setrecursionlimit(5000)
NAP = 0.06


def generator():
    yield 1
    time.sleep(NAP)  # @generator
    yield 2


def recurse(depth):
    if depth:
        return recurse(depth - 1)
    time.sleep(NAP)  # @deep


def größe():
    time.sleep(NAP)  # @latin


def 計算():
    time.sleep(NAP)  # @han


def 𠮷():
    time.sleep(NAP)  # @astral


class Slow:
    def __init__(self):
        time.sleep(NAP)  # @init


def folded():
    return [(lambda: time.sleep(NAP))() for _ in range(1)]  # @lambda


for name, case in dict(
    generator=lambda: list(generator()),
    deep=lambda: recurse(1000),
    latin=größe,
    han=計算,
    astral=𠮷,
    init=lambda: [Slow()],
    folded=folded,
).items():
    with timed(name, time.monotonic):
        case()

exec("time.sleep(NAP)")  # @exec
library = {"time": time}
exec("def down(n): return down(n - 1) if n else time.sleep(0.06)", library)
library["down"](1000)  # @under_library

# Each is freed before the next is made, so all land on the same few addresses.
for number in range(30):
    path = directory / f"made_{number:02}.py"
    exec(compile(path.read_text(), str(path), "exec"))
for number in range(1, 11):
    exec(compile("\n" * number + "time.sleep(0.01)", str(directory / "same.py"), "exec"))

importlib.import_module("long_module")
importlib.import_module("данные")
