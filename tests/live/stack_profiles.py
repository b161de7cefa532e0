"""The recordings that the tests of the formats and of the page share. Each is made once."""

import functools
import json
import tempfile
from pathlib import Path

from harness import ROOT, SYSTEM_PYTHON, launch, run

FIXTURE = ROOT / "tests/fixtures/format-1.json"
HOSTILE = "</script><img src=x onerror=alert(1)><!--\"';\\\x1b[31m\u202e"
# The same, as every report but the JSON ones shows it.
HOSTILE_SHOWN = HOSTILE.replace("\x1b", "␛").replace("\u202e", "\ufffd")
HOSTILE_PROGRAM = f"""\
import ctypes, time
def spin():
    while time.thread_time() < 0.4: pass  # {HOSTILE}
name = {HOSTILE!r}
names = {{field: name + "\\nnext" for field in ("co_name", "co_qualname") if hasattr(spin.__code__, field)}}
spin.__code__ = spin.__code__.replace(**names)
ctypes.CDLL(None).prctl(15, b"</script>\\x1b[1m")
spin()
"""  # noqa: E501

directory = tempfile.TemporaryDirectory()


def new_directory(name):
    path = Path(directory.name, name)
    path.mkdir(parents=True, exist_ok=True)
    return path


@functools.cache
def lock_profile():
    return launch(new_directory("lock"), SYSTEM_PYTHON, "lock_callers.py", options=["--native"])


@functools.cache
def hostile_profile():
    """Its path, arguments, source, function and thread all have names that ask for trouble."""
    program = new_directory("</script>\x1b[1m") / "a\"b';c.py"
    program.write_text(HOSTILE_PROGRAM)
    return launch(new_directory("hostile"), SYSTEM_PYTHON, program, HOSTILE)


def convert(profile, output, *options):
    result = run("view", getattr(profile, "path", profile), "-o", output, *options)
    assert result.returncode == 0, result.stderr
    return output


def edited_fixture(tmp_path, edit):
    profile = json.loads(FIXTURE.read_text())
    edit(profile)
    (tmp_path / "edited.json").write_text(json.dumps(profile))
    return tmp_path / "edited.json"
