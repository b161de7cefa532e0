"""Damages what the profiler reads of it, in ways that the interpreter itself does not look at."""

import contextlib
import ctypes
import gc
import sys
import time

from measuring import run, timed

word = ctypes.c_uint64.from_address


def interpreter_frame(frame):
    return word(id(frame) + 24).value if sys.version_info >= (3, 11) else id(frame)


def field_holding(address, value):
    return next(word(at) for at in range(address, address + 200, 8) if word(at).value == value)


@contextlib.contextmanager
def changed(field, value):
    original, field.value = field.value, value
    yield
    field.value = original


def work():
    end = time.thread_time() + 0.1
    while time.thread_time() < end:  # @work
        sum(range(10_000))  # @work
    time.sleep(0.01)


def victim(choose):
    """Its own frame is on the stack, but is not the one that runs."""
    here, caller = interpreter_frame(sys._getframe()), interpreter_frame(sys._getframe(1))
    with changed(*choose(here, field_holding(here, caller))), timed("work"):
        work()


def with_damaged_code(field_of, value):
    scope = {}
    exec(compile("def relay(work): work()", f"made up {value}", "exec"), scope)
    with changed(field_of(scope["relay"].__code__), value), timed("work"):
        scope["relay"](work)


def line_table(code):
    return code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab


def main():
    gc.disable()
    junk = ctypes.create_string_buffer(b"\xff" * 4096)
    victim(lambda here, previous: (previous, here))
    victim(lambda here, previous: (previous, 0xDEAD0000))
    victim(lambda here, previous: (previous, 0xFFFFFFFF81000000))
    victim(lambda here, previous: (previous, ctypes.addressof(junk)))
    with_damaged_code(lambda code: word(id(code.co_filename) + 16), 1 << 62)
    with_damaged_code(lambda code: word(id(line_table(code)) + 16), (1 << 64) - 1)
    with_damaged_code(lambda code: field_holding(id(code), id(line_table(code))), 8)


run(main)
