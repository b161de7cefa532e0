"""Finds the code behind whatever @profile was put on."""

from __future__ import annotations

import os
from types import CodeType, FunctionType

# Where wrappers, methods, properties and partials keep the function.
_LINKS = ("__wrapped__", "__func__", "func", "py_func", "fget", "fset", "fdel")
_MAX_WRAPPERS = 64


def _closed_over(function: FunctionType) -> list[object]:
    values = []
    for cell in function.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:  # not assigned yet
            continue
    return values


def _linked(wrapper: object) -> list[object]:
    values = []
    for link in _LINKS:
        try:
            values.append(object.__getattribute__(wrapper, link))  # which runs no __getattr__
        except Exception:
            continue
    return [value for value in values if value is not None]


def _codes(target: object, caller: CodeType, seen: set[int]) -> list[CodeType]:
    if id(target) in seen or len(seen) > _MAX_WRAPPERS:
        return []
    seen.add(id(target))
    linked = [code for inner in _linked(target) for code in _codes(inner, caller, seen)]
    if linked or not isinstance(target, FunctionType):
        return linked
    if target.__code__ in caller.co_consts:
        return [target.__code__]
    # A decorator without functools.wraps hides, in its closure, a function that the caller defined.
    hidden = [code for inner in _closed_over(target) for code in _codes(inner, caller, seen)]
    return [code for code in hidden if code in caller.co_consts] or [target.__code__]


def names(target: object, caller: CodeType) -> list[str]:
    """Returns "FILE:FUNCTION" as the profiler will read it. A class stands for its methods."""
    parts = list(vars(target).values()) if isinstance(target, type) else [target]
    return [
        f"{os.path.abspath(code.co_filename)}:{getattr(code, 'co_qualname', code.co_name)}"
        for part in parts
        for code in _codes(part, caller, set())
        if not code.co_filename.startswith("<")
    ]
