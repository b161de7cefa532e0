"""reruns.py and sanitizers.py, each in a pytest of its own under our conftest.py."""

import subprocess
import sys

import pytest
from harness import ENVIRONMENT, ROOT

TEST = """
import pytest
from tolerance import measured

@pytest.fixture
def teardown():
    yield
    assert {teardown}

def test_it(teardown):
    with open("attempts", "a") as attempts:
        first = attempts.tell() == 0
        attempts.write("x")
    {body}
"""


def run_pytest(directory, source):
    (directory / "test_it.py").write_text(source)
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "conftest"],
        cwd=directory,
        env={**ENVIRONMENT, "PYTHONPATH": str(ROOT / "tests")},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(
    "body, teardown, attempts, status",
    [
        ("with measured(): assert not first", True, 2, 0),
        ("assert not first", True, 1, 1),
        ("with measured(): {False: 1}[first]", True, 1, 1),
        ("with measured(): assert not first", False, 1, 1),
    ],
    ids=["a figure", "a plain assertion", "a missing key", "a figure and a failed teardown"],
)
def test_only_a_figure_out_of_tolerance_is_rerun(tmp_path, body, teardown, attempts, status):
    result = run_pytest(tmp_path, TEST.format(body=body, teardown=teardown))
    seen = len((tmp_path / "attempts").read_text()), result.returncode
    assert seen == (attempts, status), result.stdout
    assert ("was rerun for" in result.stdout) == (attempts > 1)


@pytest.mark.parametrize(
    "statement, report",
    [
        ("free(malloc(1));", None),
        ("char *gone = malloc(1); free(gone); return *gone;", "heap-use-after-free"),
        ("return count + 2147483647;", "add_overflow"),
        ("while (count++ < 9) malloc(1);", "detected memory leaks"),
    ],
    ids=["nothing", "ASan", "UBSan", "a leak"],
)
def test_a_sanitizer_report_fails_a_test_that_ignores_it(tmp_path, statement, report):
    source = f"#include <stdlib.h>\nint main(int count, char **words) {{ {statement} }}"
    compiler = ["cc", "-w", "-fsanitize=address,undefined", "-xc", "-"]
    subprocess.run(compiler, input=source, text=True, cwd=tmp_path, check=True)
    result = run_pytest(tmp_path, "import os\ndef test_it(): os.system('./a.out 2>/dev/null')")
    assert result.returncode == bool(report), result.stdout
    assert (report or "1 passed") in result.stdout
