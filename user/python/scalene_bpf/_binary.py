"""Finds the scalene-bpf program."""

from __future__ import annotations

import csv
import json
import os
import shutil
from pathlib import Path
from urllib.parse import unquote, urlparse

_HOME = Path(__file__).resolve().parents[1]


def _from_the_wheel() -> list[str]:
    """What was installed with this package. A kernel's PATH seldom has its virtualenv."""
    found = []
    for record in _HOME.glob("scalene_bpf-*.dist-info/RECORD"):
        for row in csv.reader(record.read_text(encoding="utf-8").splitlines()):
            if row and Path(row[0]).match("bin/scalene-bpf"):
                # "pip install --target" moves it to the first, after writing the record.
                found += [_HOME / "bin/scalene-bpf", (_HOME / row[0]).resolve()]
    return list(map(str, found))


def _checkouts() -> list[Path]:
    """Where this package is, or where pip says that it came from, may be inside a checkout."""
    records = _HOME.glob("scalene_bpf-*.dist-info/direct_url.json")
    urls = [urlparse(json.loads(record.read_text())["url"]) for record in records]
    sources = [_HOME, *(Path(unquote(url.path)) for url in urls if url.scheme == "file")]
    roots = [path.parents[1] if path.match("user/python") else path for path in sources]
    return [root for root in roots if (root / "meson.build").is_file()]


def find() -> str:
    named = os.environ.get("SCALENE_BPF_BINARY")
    built = [str(root / "build" / "scalene-bpf") for root in _checkouts()]
    for candidate in [named] if named else [*_from_the_wheel(), "scalene-bpf", *built]:
        if found := shutil.which(candidate):
            return found
    raise FileNotFoundError(
        f"cannot find {named or 'scalene-bpf'}; put it on PATH, or its path in SCALENE_BPF_BINARY"
    )
