"""Drives programs/obedient.py."""

import contextlib

from harness import PROGRAMS, SYSTEM_PYTHON, Profile, started

PROGRAM = PROGRAMS / "obedient.py"
WORK = 20_000_000  # a few tenths of a second


@contextlib.contextmanager
def obedient(*wrapper, program=PROGRAM, **options):
    with started(*wrapper, SYSTEM_PYTHON, program, **options) as process:
        assert process.stdout.readline() == "ready\n", process.stderr.read()
        yield process


def tell(process, name, amount=WORK):
    """Returns the CPU time that the program says it took."""
    print(name, amount, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def saved(path):
    return Profile(path, PROGRAM)
