"""Figures land on the right file, function and line, however the code got there."""

import os

import pytest
from harness import MEASURES, SYSTEM_PYTHON, Profile, each_python, launch, run
from tolerance import measured

pytestmark = MEASURES

NAP = 0.06


def waiting_lines(profile, path, at_least):
    lines = profile.json["files"][str(path)]["lines"]
    return [line["lineno"] for line in lines if line["wait_sec"] >= at_least]


@each_python()
def test_tricky_code(tmp_path, python):
    directory = tmp_path / "プロジェクト 🐍"
    directory.mkdir()
    for number in range(30):
        (directory / f"made_{number:02}.py").write_text("\n" * (number % 3) + "time.sleep(0.01)\n")
    (directory / "same.py").write_text("\n" * 11)
    filler = "".join(f"x{n % 300} = {n}\n" for n in range(49_998))
    (directory / "long_module.py").write_text(f"import time\n{filler}time.sleep({NAP})\n")
    (directory / "данные.py").write_text(f"import time\ntime.sleep({NAP})\n")

    profile = launch(tmp_path, python, "tricky_code.py", directory)

    for mark in ("generator", "deep", "latin", "han", "astral", "init", "lambda", "exec"):
        with measured():
            assert profile.sum(mark, "wait_sec") > 0.9 * NAP, mark
    with measured():
        assert profile.sum("under_library", "wait_sec") > 0.9 * NAP
    for name in ("generator", "recurse", "größe", "計算", "𠮷", "__init__", "folded"):
        with measured():
            assert profile.function(name)["wait_sec"] > 0.9 * NAP, name
    for number in range(30):
        path = directory / f"made_{number:02}.py"
        with measured():
            assert waiting_lines(profile, path, 0.009) == [number % 3 + 1]
    with measured():
        assert waiting_lines(profile, directory / "same.py", 0.009) == list(range(2, 12))
        assert waiting_lines(profile, directory / "long_module.py", 0.9 * NAP) == [50_000]
        assert waiting_lines(profile, directory / "данные.py", 0.9 * NAP) == [2]

    frames = profile.ours["frames"]
    stacks = [[frames[at]["function"] for at in s["frames"]] for s in profile.ours["stacks"]]
    deepest = max(stacks, key=lambda stack: stack.count("recurse"))
    assert deepest == ["<module>", "<lambda>", *["recurse"] * 1001]
    assert "__init__" not in {os.path.basename(frame["file"]) for frame in frames}


@each_python()
def test_new_code_at_an_old_address_when_stacks_are_rationed(tmp_path, python):
    made = tmp_path / "made.py"
    made.write_text("\n" * 21)
    profile = launch(tmp_path, python, "spent_budget.py", made)
    with measured():
        assert any("switched too often" in note for note in profile.trust["notes"])
        # A sleep never blocks if its CPU is taken away until past its deadline.
        assert waiting_lines(profile, made, 1e-6) == list(range(2, 22))


def test_a_stack_past_the_limit_is_counted(tmp_path):
    program = tmp_path / "deep.py"
    program.write_text(
        "import sys, time\nsys.setrecursionlimit(9000)\n"
        "def down(n):\n    if n: return down(n - 1)\n    time.sleep(0.1)  # @leaf\ndown(5000)\n"
    )
    profile = launch(tmp_path, SYSTEM_PYTHON, program)
    with measured():
        assert profile.sum("leaf", "wait_sec") > 0.09
    assert profile.trust["lost"]["stacks_truncated"] > 0


@each_python(lambda python: python.version < (3, 9) or python.path == SYSTEM_PYTHON)
def test_a_relative_path_survives_chdir(tmp_path, python):
    program = tmp_path / "moves.py"
    program.write_text("import os, time\nos.chdir('/')\ntime.sleep(0.1)  # @nap\n")
    assert run("-o", "p.json", "--", python.path, "moves.py", cwd=tmp_path).returncode == 0
    (line,) = Profile(tmp_path / "p.json", program).lines("nap")
    with measured():
        assert line["wait_sec"] > 0.09
    assert line["line"].startswith("time.sleep")


def test_legacy_encodings_in_source_and_path(tmp_path):
    program = tmp_path / os.fsdecode(b"caf\xe9.py")
    program.write_bytes(b"# coding: latin-1\r\nimport time\r\ntime.sleep(0.1)  # \xe9t\xe9\r\n")
    (file,) = launch(tmp_path, SYSTEM_PYTHON, program).json["files"].values()
    assert file["lines"][2]["line"] == "time.sleep(0.1)  # été\n"
    with measured():
        assert file["lines"][2]["wait_sec"] > 0.09


def test_code_that_keeps_being_compiled_stays_on_its_lines(tmp_path):
    """More code objects than the profiler keeps at once."""
    program = tmp_path / "compiles.py"
    program.write_text(
        "import time\nfor n in range(70_000):\n"
        "    exec(compile('bytes(600)', f'<made {n}>', 'exec'))\n"
        "kept = bytes(8 << 20)  # @after\n"
    )
    profile = launch(tmp_path, SYSTEM_PYTHON, program, options=["--exact"])
    with measured():
        assert profile.sum("after", "held_mb") == pytest.approx(8, rel=0.01)
        assert profile.trust["lost"]["stacks_unreadable"] < 20


class TestScope:
    @pytest.fixture
    def project(self, tmp_path):
        files = {
            "app/main.py": "import sys, time\nsys.path[1:1] = sys.argv[1:]\n"
            "import helper, library\ntime.sleep(0.1)\nhelper.first()\nhelper.second()\n"
            "library.call()\n",
            "other/helper.py": "import time\n"
            "def first(): time.sleep(0.1)\ndef second(): time.sleep(0.1)\n",
            "app/venv/site-packages/library.py": "import time\ndef call(): time.sleep(0.1)\n",
        }
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return tmp_path

    @pytest.mark.parametrize(
        ("options", "expected"),
        [
            ("", "main:4 helper:2 helper:3 main:7"),
            ("--profile-all", "main:4 helper:2 helper:3 library:2"),
            ("--program-path app", "main:4 main:5 main:6 main:7"),
            ("--profile-only helper.py", "helper:2 helper:3"),
            ("--profile-only helper.py:second,main.py", "main:4 main:5 helper:3 main:7"),
            ("--profile-exclude other/", "main:4 main:5 main:6 main:7"),
            ("--profile-exclude helper.py:first", "main:4 main:5 helper:3 main:7"),
            ("--profile-only nothing.py", ""),
        ],
    )
    def test_flags(self, project, options, expected):
        paths = (project / "other", project / "app/venv/site-packages")
        program = project / "app/main.py"
        profile = launch(
            project, SYSTEM_PYTHON, program, *paths, options=options.split(), cwd=project
        )
        found = {
            f"{os.path.basename(path)[:-3]}:{line}"
            for path in profile.json["files"]
            for line in waiting_lines(profile, path, 0.09)
        }
        assert not profile.trust["scope_widened"]
        with measured():  # any line may wait as long for a CPU or a disk
            assert found == set(expected.split())
            assert profile.ours["outside"]["wait_sec"] > 0.09 * (4 - len(found)) - 1e-9

    def test_it_widens_when_nearly_everything_is_outside(self, tmp_path):
        command = [SYSTEM_PYTHON, "-m", "timeit", "-n", "3000", "sum(range(3000))"]
        result = run("--", *command, cwd=tmp_path)
        profile = Profile(tmp_path / "scalene-profile.json")
        assert profile.trust["scope_widened"]
        assert "widened" in result.stdout
        assert next(iter(profile.json["files"])).endswith("/timeit.py")
