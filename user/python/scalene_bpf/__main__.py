"""`python -m scalene_bpf prog.py`, which profiles the script under that same interpreter."""

import os
import signal
import sys

from . import _binary

_COMMANDS = ("run", "view", "diff", "merge", "ctl", "doctor", "dump", "heap", "agent")

try:
    program = _binary.find()
except FileNotFoundError as error:
    sys.exit(f"scalene_bpf: {error}")
words = sys.argv[1:]
at = 1 if words[:1] and words[0] in _COMMANDS else 0
for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):  # a launched command would inherit that
    signal.signal(ignored_by_python, signal.SIG_DFL)
os.execv(program, [program, *words[:at], "--python", sys.executable, *words[at:]])
