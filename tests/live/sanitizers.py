"""A pytest plugin that fails a test in which any process made a sanitizer report.

Reports go to files, since a test may ignore the status and stderr of what it starts.
"""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

REPORTS = Path(tempfile.mkdtemp(prefix="sanitizers-"))


def pytest_configure():
    REPORTS.chmod(0o1777)  # some tests run as nobody
    # gcc's UBSan writes only to stderr when beside ASan. So it aborts, and ASan reports that.
    os.environ["ASAN_OPTIONS"] = f"log_path={REPORTS}/report:handle_abort=1"
    os.environ["UBSAN_OPTIONS"] = f"log_path={REPORTS}/report:halt_on_error=1:abort_on_error=1"


def pytest_unconfigure():
    shutil.rmtree(REPORTS)


@pytest.fixture(autouse=True)
def no_sanitizer_report():
    yield
    texts = []
    for report in REPORTS.iterdir():
        texts.append(report.read_text(errors="replace"))
        report.unlink()
    if texts:
        pytest.fail("\n".join(texts), pytrace=False)
