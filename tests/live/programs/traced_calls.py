"""C calls under a tracer, as coverage and pdb set one."""

import sys

from measuring import repeats, timed


def tracer(frame, *_):
    frame.f_trace_opcodes = "--opcodes" in sys.argv
    return tracer


def work(n):
    with timed("one_line"):
        sum(range(n))  # @one_line
    with timed("first_of_line"):
        sum(  # @first_of_line
            range(n),
        )


n = 100_000 * repeats(lambda: sum(range(100_000)), 0.3)
sys._getframe().f_trace_opcodes = "--opcodes" in sys.argv  # 3.12 wants it before settrace()
sys.settrace(tracer)
work(n)
sys.settrace(None)
