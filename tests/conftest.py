"""What the live and kernel tiers share."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent / "live"))
from reruns import ATTEMPT


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    ATTEMPT.begin(getattr(item, "execution_count", 1))


def pytest_terminal_summary(terminalreporter):
    """Say why each rerun was needed. With SCALENE_BPF_FIGURES=1, list what each test measured."""
    for report in terminalreporter.getreports("rerun"):
        reason = getattr(report.longrepr, "reprcrash", report.longrepr)
        terminalreporter.write_line(f"{report.nodeid} was rerun for {reason}")
    if os.environ.get("SCALENE_BPF_FIGURES"):
        for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
            for name, value in report.user_properties:
                terminalreporter.write_line(f"{report.nodeid.split('::')[1]} {name}: {value}")


@pytest.fixture
def bpf():
    """Skips without the rights to load BPF, except in CI, where that must not go unnoticed."""
    if os.geteuid() == 0 and Path("/sys/kernel/btf/vmlinux").exists():
        return
    reason = "needs root and a kernel with BTF: run scripts/test with sudo"
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture
def public():
    """A directory that every user can reach and write."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        yield Path(directory)
