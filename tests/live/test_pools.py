"""Workers whose frames are all a library's; their names and roles; and compiled Python."""

import re
import subprocess

import pytest
from harness import CPU, MEASURES, PYPI, SYSTEM_PYTHON, Profile, attach, launch, run
from tolerance import measured

pytestmark = MEASURES


def check_calls(profile):
    for call in ("threads", "processes"):
        with measured():
            assert profile.sum(call, *CPU) == pytest.approx(profile.truth[call], rel=0.15)
            assert profile.sum(call, "inferred_sec") > 0.7 * profile.truth[call]


@pytest.mark.parametrize(
    "capture, options", [(attach, []), (launch, ["--no-bpf"])], ids=["attach", "no-bpf"]
)
def test_the_standard_pools_go_to_the_line_that_waits(tmp_path, capture, options):
    profile = capture(tmp_path, SYSTEM_PYTHON, "library_workers.py", options=options)
    check_calls(profile)
    roles = [process["role"] for process in profile.ours["processes"]]
    names = {thread["name"] for thread in profile.ours["threads"]}
    with measured():  # roles come from sampled stacks, and names from polls
        assert roles == ["main", "pool worker", "pool worker"]
        assert {"MainThread", "squeezer_0", "a name of more than 15 bytes"} <= names
    report = run("view", profile.path).stdout
    assert "pool worker" in report and "inferred" in report


@pytest.mark.skipif(not PYPI.exists(), reason="needs scikit-learn")
def test_scikit_learns_pools_go_to_the_line_that_waits(tmp_path):
    profile = launch(tmp_path, PYPI, "learning.py", options=["--cpu-only"])
    check_calls(profile)
    assert {"main", "pool worker"} <= {process["role"] for process in profile.ours["processes"]}
    leaves = profile.lines("threads")[0]["native_leaves"]
    assert any(re.fullmatch(r"sklearn\.[\w.]+", leaf["function"]) for leaf in leaves), leaves


@pytest.mark.skipif(not PYPI.exists(), reason="needs mypy")
def test_a_program_compiled_with_mypyc_shows_its_functions(tmp_path):
    (tmp_path / "empty.py").touch()
    output, mypy = tmp_path / "profile.json", [PYPI, "-m", "mypy", "empty.py"]
    assert run("--native", "--cpu-only", "-o", output, "--", *mypy, cwd=tmp_path).returncode == 0
    ours = Profile(output).ours
    compiled = {frame["function"] for frame in ours["frames"] if frame.get("compiled")}
    assert "mypy.main.main" in compiled
    assert any(name.startswith("semanal.SemanticAnalyzer.") for name in compiled)
    report = run("view", output, env={"COLUMNS": "200"}).stdout
    rows = report.partition("\nCompiled functions")[2].partition("\n\n")[0].splitlines()[1:]
    shown = compiled | {"…" + name[-59:] for name in compiled if len(name) > 60}
    assert rows and all(row.split()[0] in shown for row in rows), report


def test_without_native_a_note_points_to_it(tmp_path):
    library, output = tmp_path / "app.so", tmp_path / "profile.json"
    source = "#include <time.h>\nvoid CPyDef_app___spin(void) { while (clock() < 3e5) "
    source += "for (volatile int i = 0; i < 99999; i++); }"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", library], input=source.encode(), check=True)
    code = f"import ctypes; ctypes.CDLL('{library}').CPyDef_app___spin()"
    assert run("--cpu-only", "-o", output, "--", SYSTEM_PYTHON, "-Ic", code).returncode == 0
    report = " ".join(run("view", output).stdout.split())
    assert "--native shows its calls" in report and "app.spin" in report
