"""Finds the scalene-bpf program, which this package does not contain."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path
from urllib.parse import unquote, urlparse


def _checkouts() -> list[Path]:
    """Where this package is, or where pip says that it came from, may be inside a checkout."""
    home = Path(__file__).resolve().parents[1]
    records = home.glob("scalene_bpf-*.dist-info/direct_url.json")
    urls = [urlparse(json.loads(record.read_text())["url"]) for record in records]
    sources = [home, *(Path(unquote(url.path)) for url in urls if url.scheme == "file")]
    roots = [path.parents[1] if path.match("user/python") else path for path in sources]
    return [root for root in roots if (root / "meson.build").is_file()]


def find() -> str:
    named = os.environ.get("SCALENE_BPF_BINARY")
    built = [str(root / "build" / "scalene-bpf") for root in _checkouts()]
    for candidate in [named] if named else ["scalene-bpf", *built]:
        if found := shutil.which(candidate):
            return found
    raise FileNotFoundError(
        f"cannot find {named or 'scalene-bpf'}; put it on PATH, or its path in SCALENE_BPF_BINARY"
    )
