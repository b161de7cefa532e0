"""Marks the assertions that a noisy host can break. Only those earn a test its rerun."""

import contextlib


class OutOfTolerance(AssertionError):
    """A measured figure is further from the truth than its test allows."""


@contextlib.contextmanager
def measured():
    """Put only comparisons of measured figures inside: no launches, and no other checks."""
    try:
        yield
    except AssertionError as error:
        raise OutOfTolerance(*error.args).with_traceback(error.__traceback__) from None
