"""The builds whose BPF programs come from different clangs."""

import functools
import subprocess

from harness import BINARY, PROGRAMS, ROOT

CLANGS = ["oldest", "default", "newest"]

# Between them, these load each set of programs and take each way through them.
VARIANTS = ["--native", "--exact", "--cpu-only"]
BRIEF_WORK = PROGRAMS / "brief_work.py"
# For the start of a program that could otherwise be over before a starved profiler has seen it.
LINGER = BRIEF_WORK.read_text()


@functools.lru_cache(maxsize=None)
def built_with(clang):
    if clang == "default":
        return BINARY
    return subprocess.check_output([ROOT / "scripts/build-with-clang", clang], text=True).strip()


def check_variant(profile, variant):
    assert not profile.trust["from_user_space"] and profile.trust["samples"]
    (file,) = profile.json["files"].values()  # so stacks were walked
    assert any(line["native_sec"] for line in file["lines"] if "sum(" in line["line"])
    assert profile.json["memory"] == (variant != "--cpu-only")
