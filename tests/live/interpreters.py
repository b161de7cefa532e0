"""Finds the interpreters on this machine. Run it to list the supported ones, oldest first."""

import glob
import json
import os
import subprocess
from dataclasses import dataclass
from functools import lru_cache

PATTERNS = [
    "/usr/bin/python3",
    os.path.join(os.environ.get("PYENV_ROOT", "~/.pyenv"), "versions/*/bin/python"),
    "~/.cache/scalene-bpf/pythons/*/bin/python",
]

QUERY = """
import json, sys, sysconfig
try:
    import numpy
except ImportError:
    numpy = None
print(json.dumps([sys.version_info[:3], bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
                  numpy is not None, sys.prefix != getattr(sys, "base_prefix", sys.prefix)]))
"""


@dataclass(frozen=True)
class Interpreter:
    path: str
    version: tuple
    free_threaded: bool
    has_numpy: bool
    is_venv: bool

    def __str__(self):
        return ".".join(map(str, self.version)) + "t" * self.free_threaded

    def test_id(self):
        return str(self) + "-venv" * self.is_venv


@lru_cache(maxsize=None)
def installed():
    """SCALENE_BPF_PYTHONS, a list of paths or patterns like PATH, replaces the usual places."""
    chosen = os.environ.get("SCALENE_BPF_PYTHONS")
    found = []
    for pattern in chosen.split(":") if chosen else PATTERNS:
        for path in sorted(glob.glob(os.path.expanduser(pattern))):
            version, *traits = json.loads(subprocess.check_output([path, "-c", QUERY]))
            found.append(Interpreter(path, tuple(version), *traits))
    return sorted(found, key=lambda python: (python.version, python.free_threaded))


def supported():
    return [python for python in installed() if (3, 8) <= python.version[:2] <= (3, 15)]


if __name__ == "__main__":
    print(":".join(python.path for python in supported()))
