"""Written for Scalene: `profile` is a builtin there."""
# ruff: noqa: F821

import asyncio
import functools
import multiprocessing
import sys

from assortment.sibling import spin
from measuring import run, timed


def wrapping(function):
    return functools.wraps(function)(lambda: function())


def hiding(function):
    return lambda: function()


@profile
def plain():
    with timed("plain"):
        spin(0.2)


@profile
@wrapping
def wrapped():
    spin(0.03)


@profile
@hiding
def hidden():
    spin(0.03)


@profile
def generator():
    yield spin(0.03)


@profile
async def coroutine():
    spin(0.03)


@profile
def in_child():
    spin(0.1)


class Job:
    @profile
    def method(self):
        spin(0.03)

    @profile
    @staticmethod
    def static():
        spin(0.03)


def unmarked():
    spin(0.1)


def main():
    for work in (unmarked, plain, wrapped, hidden, Job().method, Job.static):
        work()
    list(generator())
    asyncio.run(coroutine())
    if "--spawn" in sys.argv:
        child = multiprocessing.get_context("spawn").Process(target=in_child)
        child.start()
        child.join()
        sys.exit(child.exitcode)


if __name__ == "__main__":
    run(main)
