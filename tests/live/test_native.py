"""C functions under Python lines, and the threads' timelines."""

import os
import re
from pathlib import Path

import pytest
from harness import CPU, MEASURES, SYSTEM_PYTHON, each_python, launch, run
from tolerance import measured

pytestmark = MEASURES


def c_stacks(profile, mark):
    """The seconds and the C frames of each stack through that line."""
    frames, (line,) = profile.ours["frames"], profile.lines(mark)
    for stack in profile.ours["stacks"]:
        chain = [frames[index] for index in stack["frames"]]
        python = [frame for frame in chain if not frame.get("native")]
        assert chain[: len(python)] == python
        if {"file": str(profile.program), "line": line["lineno"]} in [
            {key: frame[key] for key in ("file", "line")} for frame in python
        ]:
            yield stack.get("native_sec", 0), chain[len(python) :]


def share_with(profile, mark, wanted):
    seconds = sum(s for s, chain in c_stacks(profile, mark) if any(map(wanted, chain)))
    return seconds / profile.sum(mark, "native_sec")


def test_stripped_libraries_are_unwound_to_the_python_line(tmp_path, record_property):
    profile = launch(tmp_path, SYSTEM_PYTHON, "c_calls.py", options=["--native"])
    # No time goes to deflate itself, or to the interpreter: only unwinding reaches those.
    deflate = share_with(profile, "zlib", lambda frame: frame["function"] == "deflate")
    numpy = share_with(profile, "numpy", lambda frame: "_multiarray_umath" in frame["file"])
    called = share_with(
        profile, "numpy", lambda frame: frame["file"] == os.path.realpath(SYSTEM_PYTHON)
    )
    record_property("shares", f"deflate {deflate:.3f}, numpy {numpy:.3f}, its caller {called:.3f}")
    with measured():
        assert min(deflate, numpy, called) > 0.9
    assert share_with(profile, "zlib", lambda frame: "numpy" in frame["file"]) == 0
    with measured():
        assert (
            share_with(profile, "zlib", lambda frame: re.match(r"libz.*\+0x", frame["function"]))
            > 0.5
        )
        assert profile.sum("zlib", *CPU) == pytest.approx(profile.truth["squeeze"], rel=0.1)


@each_python(lambda python: python.has_numpy)
def test_lines_have_their_leaves_by_default(tmp_path, python):
    profile = launch(tmp_path, python, "c_calls.py", options=["--cpu-only"])
    assert not any(frame.get("native") for frame in profile.ours["frames"])
    for mark, library in (("zlib", "libz"), ("numpy", "_multiarray_umath")):
        (line,) = profile.lines(mark)
        leaves = line["native_leaves"]
        assert Path(leaves[0]["module"]).name.startswith(library)
        with measured():
            assert 0.5 < sum(leaf["seconds"] for leaf in leaves) / line["native_sec"] < 1.001
    assert "Native code" in run("view", profile.path).stdout


@pytest.mark.parametrize("options", [[], ["--no-bpf"]])
def test_a_timeline_shows_what_happened_when(tmp_path, options):
    program = tmp_path / "phases.py"
    program.write_text(
        "import time\nuntil = time.monotonic() + 0.6\n"
        "while time.monotonic() < until: sum(range(100_000))\ntime.sleep(0.6)  # @nap\n"
    )
    profile = launch(tmp_path, SYSTEM_PYTHON, program, options=options)
    (thread,) = profile.ours["threads"]
    slices, length = thread["slices"], profile.ours["slice_sec"]
    with measured():
        assert sum(s[1] for s in slices) == pytest.approx(thread["native_sec"], rel=0.01)
        assert sum(s[3] for s in slices) == pytest.approx(thread["wait_sec"], rel=0.02)
    asleep = slices[-int(0.5 / length) : -int(0.2 / length)]
    with measured():
        assert sum(s[3] for s in asleep) == pytest.approx(len(asleep) * length, rel=0.02)
        # The window is counted from the end, so an exit that is held up reaches into it.
        assert len({s[6] for s in asleep}) == 1
    stack = asleep[0][6]
    assert profile.ours["frames"][profile.ours["stacks"][stack]["frames"][-1]]["line"] == 4
