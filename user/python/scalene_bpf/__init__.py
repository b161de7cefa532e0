"""Controls scalene-bpf from inside the program that it profiles.

With no profiler present every call does nothing, so they can stay in production code. None of
them raises because of the profiler: a failure is one line on stderr and a result of False.
"""

from __future__ import annotations

import os
import sys

from . import _control, _functions

TYPE_CHECKING = False  # importing typing would show in the program's own profile
if TYPE_CHECKING:
    from typing import Any, TypeVar

    Decorated = TypeVar("Decorated")

__all__ = ["enable_profiling", "profile", "profiling", "save", "start", "stop"]

# "FILE:FUNCTION" for each @profile. A profiler that attaches later reads it from our memory.
_profiled: tuple[str, ...] = ()
_open_regions: list[None] = []


def start(timeout: float = 5.0) -> bool:
    """Switches the capture on, and waits until it is. Returns whether a profiler did so."""
    return _control.ask("on", timeout)


def stop(timeout: float = 5.0) -> bool:
    """Switches the capture off, and waits until it is. Returns whether a profiler did so."""
    return _control.ask("off", timeout)


def save(path: str | os.PathLike[str], timeout: float = 60.0) -> bool:
    """Writes the report so far, in the format that the ending names. Returns whether it did.

    This process writes the file, so it does so with its own rights and inside its own root.
    """
    destination = os.fspath(path)
    return _control.ask("report " + os.path.basename(destination), timeout, destination)


class profiling:
    """A context manager that calls start() and stop(). Regions may nest, or overlap in threads."""

    def __init__(self, timeout: float = 5.0) -> None:
        self._timeout = timeout

    def __enter__(self) -> bool:
        _open_regions.append(None)
        return start(self._timeout)

    def __exit__(self, *exception: object) -> None:
        _open_regions.pop()
        if not _open_regions:
            stop(self._timeout)
            if _open_regions:  # another thread entered meanwhile, and we may have undone its start
                start(self._timeout)


enable_profiling = profiling  # Scalene's name


def profile(function: Decorated) -> Decorated:
    """Limits the report to the functions so marked. It returns the function itself."""
    global _profiled
    for name in _functions.names(function, sys._getframe(1).f_code):
        if name not in _profiled:
            _profiled += (name,)
            _control.ask("only " + name, 5.0)
    return function


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext scalene_bpf` calls."""
    from . import _notebook

    _notebook.register(shell)
