"""What the services and suites here do, and their own account of it."""

import collections
import contextlib
import json
import time
import types

cpu = collections.Counter()
kept = []


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))


@contextlib.contextmanager
def counted(name):
    start = time.thread_time()
    try:
        yield
    finally:
        cpu[name] += time.thread_time() - start


def work(name, seconds):
    with counted(name):
        spin(seconds)


@types.coroutine
def stepped(name, coroutine):
    """Counts a coroutine's own steps, and not what other tasks do between them."""
    resume, value = coroutine.send, None
    while True:
        try:
            with counted(name):
                awaited = resume(value)
        except StopIteration as end:
            return end.value
        try:
            resume, value = coroutine.send, (yield awaited)
        except BaseException as error:
            resume, value = coroutine.throw, error


def report():
    print(json.dumps(cpu), flush=True)
