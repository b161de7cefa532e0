"""An interpreter that only waits, for tests that need a real one to look at."""

import sys

print("ready", flush=True)
sys.stdin.read()
