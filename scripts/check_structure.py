#!/usr/bin/env python3
"""Checks the shape of user/: includes run one way, each C file declares what it exports in its
own header, and no files call each other in a circle.

Usage: scripts/check_structure.py BUILD_DIRECTORY
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Iterator

import graphlib

USER = Path(__file__).resolve().parents[1] / "user"

MAY_INCLUDE = {
    "util": "",
    "preload": "cpython",
    "target": "util preload",
    "cpython": "util preload target",
    "profile": "util",
    "recording": "util target profile",
    "capture": "util preload target cpython profile recording",
    "report": "util profile",
    "gate": "util profile report",
    "dump": "util target cpython profile",
    "heap": "util target cpython profile",
    "record": "util preload target profile recording capture report heap",
    "agent": "util target recording capture record",
    "cli": "util target cpython profile recording capture report gate dump heap record agent",
}


def wrong_includes() -> Iterator[str]:
    for directory, allowed in MAY_INCLUDE.items():
        for path in sorted((USER / directory).rglob("*.[ch]")):
            for other in re.findall(r'#include "(\w+)/', path.read_text()):
                if other != directory and other not in allowed.split():
                    yield f"{path.relative_to(USER)} may not include from {other}/"


def symbols(build: Path, which: str) -> dict[Path, list[str]]:
    """The global symbols that each compiled file defines, or else uses."""
    found = {}
    for unit in json.loads((build / "compile_commands.json").read_text()):
        source = (build / unit["file"]).resolve()
        # The wrappers define the C library's own names, and nothing of ours calls them.
        if USER in source.parents and source.parent.name != "wrappers":
            command = ["nm", "-gj", f"--{which}-only", str(build / unit["output"])]
            found[source.relative_to(USER)] = subprocess.check_output(command, text=True).split()
    return found


def stray_exports(defined: dict[Path, list[str]]) -> Iterator[str]:
    for source, names in defined.items():
        header = USER / source.with_suffix(".h")
        declared = set(re.findall(r"\w+", header.read_text())) if header.exists() else {"main"}
        declared.add(f"{source.stem}_source")  # capture/sources/sources.c declares these
        if strays := sorted(set(names) - declared):
            yield f"{source} must declare in {header.name}: {', '.join(strays)}"


def circles(defined: dict[Path, list[str]], used: dict[Path, list[str]]) -> Iterator[str]:
    home = {name: source for source, names in defined.items() for name in names}
    calls = {source: {home[n] for n in names if n in home} for source, names in used.items()}
    while True:
        try:
            graphlib.TopologicalSorter(calls).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            yield "a circle of calls: " + " -> ".join(map(str, circle))
            calls[circle[0]].discard(circle[1])


def main() -> int:
    build = Path(sys.argv[1])
    defined, used = symbols(build, "defined"), symbols(build, "undefined")
    faults = [*wrong_includes(), *stray_exports(defined), *circles(defined, used)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
