"""--program-path may go through a link, whether or not the program imports through it."""

import json
import os
from pathlib import Path

import pytest
from containers import innermost, inside, make_root
from harness import SYSTEM_PYTHON, run, started

MAIN = """import sys, time
sys.path.insert(0, sys.argv[1])
import helper
print("ready", flush=True)
end = time.monotonic() + float(sys.argv[2])
while time.monotonic() < end:
    helper.work()
"""


def deploy(root):
    """/srv/current is a link to the release, which holds all the code that is busy."""
    release = root / "srv/releases/1"
    release.mkdir(parents=True)
    (release / "helper.py").write_text("def work():\n    return sum(range(10_000))\n")
    (root / "srv/main.py").write_text(MAIN)
    return root / "srv/current"


def files_in_scope(profile):
    return [Path(path).name for path in json.loads(profile.read_text())["files"]]


@pytest.mark.usefixtures("bpf")
@pytest.mark.parametrize(
    ("given", "imported"),
    [("current", "current"), ("current", "releases/1"), ("current/../1", "releases/1")],
)
def test_a_launch(tmp_path, given, imported):
    deploy(tmp_path).symlink_to("releases/1")
    srv = tmp_path / "srv"
    command = [SYSTEM_PYTHON, "main.py", srv / imported, 0.2]
    result = run("--program-path", given, "-o", "out.json", "--", *command, cwd=srv)
    assert result.returncode == 0, result.stderr
    assert files_in_scope(srv / "out.json") == ["helper.py"]


@pytest.mark.usefixtures("bpf")
def test_a_linked_file_under_the_path_as_it_was_typed(tmp_path):
    """As in Bazel's runfiles: neither the file's name nor its target is under the real path."""
    current = deploy(tmp_path)
    current.symlink_to("releases/1")
    (current / "helper.py").rename(tmp_path / "stored.py")
    (current / "helper.py").symlink_to(tmp_path / "stored.py")
    command = [SYSTEM_PYTHON, "main.py", current, 0.2]
    result = run("--program-path", current, "-o", "out.json", "--", *command, cwd=current.parent)
    assert result.returncode == 0, result.stderr
    assert files_in_scope(current.parent / "out.json") == ["helper.py"]


@pytest.mark.parametrize("path", ["missing", "dangling"])
def test_a_missing_path_is_refused_before_the_launch(tmp_path, path):
    (tmp_path / "dangling").symlink_to("gone")
    result = run("--program-path", path, "--", "touch", "ran", cwd=tmp_path)
    assert result.returncode == 125 and f"--program-path {tmp_path / path}" in result.stderr
    assert os.listdir(tmp_path) == ["dangling"]


@pytest.mark.usefixtures("bpf")
@pytest.mark.parametrize("how", ["pivot_root", "chroot"])
@pytest.mark.parametrize("imported", ["/srv/current", "/srv/releases/1"])
def test_an_attach_finds_the_path_in_the_root_of_the_process(tmp_path, how, imported):
    root = make_root(tmp_path)
    deploy(root).symlink_to("/srv/releases/1")
    output = tmp_path / "out.json"
    with started(*inside(root, how), SYSTEM_PYTHON, "/srv/main.py", imported, 60) as target:
        assert target.stdout.readline() == "ready\n", target.stderr.read()
        options = ["--duration", "0.3", "-o", output, "--program-path"]
        python = innermost(target.pid)

        only_ours = run("-p", python, *options, tmp_path)
        assert only_ours.returncode == 2 and "root of the process" in only_ours.stderr
        for pid in (python, target.pid):
            result = run("-p", pid, *options, "/srv/current")
            assert result.returncode == 0, result.stderr
            assert files_in_scope(output) == ["helper.py"]
