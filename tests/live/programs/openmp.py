"""An OpenMP caller that is in libm, and shares its core with the worker."""

import ctypes
import os
import sys
import time

from measuring import timed

both = getattr(ctypes, sys.argv[2])(sys.argv[1]).both
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
with timed("both", time.process_time):
    both(20_000_000)  # @both
