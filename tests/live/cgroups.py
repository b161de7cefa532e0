"""Cgroups of our own, to which an agent is confined."""

import contextlib
import re
import tempfile
from pathlib import Path

import pytest
from harness import started, wait_until

MOUNT = re.search(r"^\S+ (\S+) cgroup2 rw", Path("/proc/mounts").read_text(), re.M)
needs_cgroups = pytest.mark.skipif(not MOUNT, reason="cgroup v2 is not mounted for writing")


@contextlib.contextmanager
def own_cgroup():
    root = Path(tempfile.mkdtemp(prefix="scalene-test-", dir=MOUNT[1]))
    root.chmod(0o755)
    try:
        yield root
    finally:
        (root / "cgroup.kill").write_text("1")
        wait_until(lambda: "populated 0" in (root / "cgroup.events").read_text())
        for events in sorted(root.rglob("cgroup.events"), key=lambda path: -len(path.parts)):
            events.parent.rmdir()


def started_in(cgroup, *command, **options):
    cgroup.mkdir(parents=True, exist_ok=True)
    return started(
        "sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup, *command, **options
    )
