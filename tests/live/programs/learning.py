"""scikit-learn's pools of threads and of processes, whose frames are all a library's."""

import contextlib
import os
import time
from pathlib import Path

import numpy as np
from measuring import timed
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score


def family_cpu():
    """Of this process and its children, which joblib keeps alive."""
    children = set()
    for task in Path("/proc/self/task").iterdir():
        # A pool's threads are still ending when its call returns.
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            children.update((task / "children").read_text().split())
    stats = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in children]
    ticks = sum(int(stat[11]) + int(stat[12]) for stat in stats)
    return time.process_time() + ticks / os.sysconf("SC_CLK_TCK")


x = np.random.rand(10_000, 30)
y = x[:, 0] + x[:, 1] > 1
with timed("threads", family_cpu):
    RandomForestClassifier(24, n_jobs=2).fit(x, y)  # @threads
with timed("processes", family_cpu):
    cross_val_score(RandomForestClassifier(4), x, y, cv=4, n_jobs=2)  # @processes
