"""`python -m scalene_bpf prog.py`, which profiles the script under that same interpreter."""

import os
import sys

from . import _binary

try:
    program = _binary.find()
except FileNotFoundError as error:
    sys.exit(f"scalene_bpf: {error}")
words = sys.argv[1:]
at = 1 if words[:1] and words[0] in ("run", "view", "diff", "merge", "ctl", "doctor") else 0
os.execv(program, [program, *words[:at], "--python", sys.executable, *words[at:]])
