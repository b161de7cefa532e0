"""What the tiers that pytest runs share."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent / "live"))
import reruns
import sanitizers


def pytest_configure(config):
    config.pluginmanager.register(reruns)
    config.pluginmanager.register(sanitizers)


def pytest_terminal_summary(terminalreporter):
    """With SCALENE_BPF_FIGURES=1, lists what each test measured."""
    if os.environ.get("SCALENE_BPF_FIGURES"):
        for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
            for name, value in report.user_properties:
                terminalreporter.write_line(f"{report.nodeid.split('::')[1]} {name}: {value}")


@pytest.fixture(scope="session")
def bpf():
    """Skips without the rights to load BPF, except in CI, where that must not go unnoticed."""
    if os.geteuid() == 0 and Path("/sys/kernel/btf/vmlinux").exists():
        return
    reason = "needs root and a kernel with BTF: run scripts/test with sudo"
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture
def public():
    """A directory that every user can reach and write."""
    # A profiler whose program was killed may still be saving there.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        os.chmod(directory, 0o777)
        yield Path(directory)
