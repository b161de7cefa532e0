"""Prints line tables with the interpreter's own reading of them.

Each line is: minor version, first line, the table in base64, then INDEX:LINE for each instruction.
"""

import argparse
import base64
import dis
import inspect
import sys
import types

# Steps too large for one table entry, in both directions and in both lines and bytecode.
STRETCHED = "x = [\n" + "\n" * 700 + "a," * 400 + "]\n" + "\n" * 50_000 + "while x:\n y = 1\n"


def lines_of(code):
    if sys.version_info >= (3, 10):  # noqa: UP036
        ranges = code.co_lines()
    else:
        starts = list(dis.findlinestarts(code))
        ends = [start for start, _ in starts[1:]] + [len(code.co_code)]
        ranges = [(start, end, line) for (start, line), end in zip(starts, ends)]
    return [
        f"{at // 2}:{line}" for start, end, line in ranges if line for at in range(start, end, 2)
    ]


def dump(code):
    table = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
    print(
        sys.version_info[1], code.co_firstlineno, base64.b64encode(table).decode(), *lines_of(code)
    )
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            dump(constant)


for source in (inspect.getsource(argparse), inspect.getsource(inspect), STRETCHED):
    dump(compile(source, "source", "exec"))
