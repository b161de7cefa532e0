"""Endpoints, background tasks and tests, in the real frameworks."""

import collections
import contextlib
import json
import re
import subprocess

import pytest
from harness import CPU, MEASURES, PROGRAMS, PYPI, Profile, attach, each_python, launch, run
from tolerance import measured

pytestmark = MEASURES
needs_frameworks = pytest.mark.skipif(not PYPI.exists(), reason=".ci/run installs the frameworks")
SERVICES = "operations/services.py"


def operations(profile, kind):
    found = profile.ours["operations"]
    assert {operation["kind"] for operation in found} == {kind}
    assert "s3cret" not in json.dumps(found).lower()
    return {operation["name"]: operation for operation in found}


def cpu(figures):
    return sum(figures.get(field, 0) for field in CPU)


def check_cpu(profile, kind, others=(), share=0.15):
    """The framework's own work for each comes on top of what the program has counted."""
    found = operations(profile, kind)
    # The sampler reads a stack as it changes, and may once in a long while miss a route's mount.
    with measured() if profile.trust["from_user_space"] else contextlib.nullcontext():
        assert set(found) - set(others) == set(profile.truth)
    with measured():
        for name, seconds in profile.truth.items():
            assert (1 - share) * seconds - 0.01 < cpu(found[name]) < (1 + share) * seconds + 0.05, (
                name
            )
    return found


def stacks_through(profile, function):
    """Each stack with that function, and the name of its operation."""
    ours = profile.ours
    for stack in ours["stacks"]:
        if any(ours["frames"][at]["function"].split(".")[-1] == function for at in stack["frames"]):
            index = stack.get("operation")
            yield stack, None if index is None else ours["operations"][index]["name"]


def running_roots(profile):
    stacks = [stack["frames"] for stack in profile.ours["stacks"] if cpu(stack)]
    return {profile.ours["frames"][frames[0]]["function"] for frames in stacks if frames}


@needs_frameworks
@pytest.mark.parametrize("way", ["launch", "attach", "attach --no-bpf"])
def test_fastapi(tmp_path, way):
    start, *options = way.split()
    capture = launch if start == "launch" else attach
    profile = capture(tmp_path, PYPI, SERVICES, "fastapi", options=options)
    found = check_cpu(profile, "http", ["GET /upstream"], 0.4 if options else 0.15)
    encoding = {name for _, name in stacks_through(profile, "jsonable_encoder")}
    assert "GET /catalog" in encoding and (options or None not in encoding)
    # Tasks are read as the program runs, with BPF too, so a sample may miss its operation.
    awaited = collections.Counter()
    for stack, name in stacks_through(profile, "upstream"):
        awaited[name] += stack.get("await_sec", 0)
    assert set(awaited) - {None} == {"GET /upstream"}
    with measured():
        assert awaited["GET /upstream"] > 0.9 * sum(awaited.values())
        assert found["GET /upstream"]["await_sec"] > 0.4
        if options:  # a coroutine that yields as it is read is not the start of its thread
            assert len(running_roots(profile) - {"<module>", "Thread._bootstrap", "_shutdown"}) <= 2
        else:
            assert found["POST /v2/upload"]["held_mb"] == pytest.approx(20, abs=3)


@needs_frameworks
@pytest.mark.parametrize("framework", ["starlette", "django", "django_asgi", "aiohttp"])
def test_other_services(tmp_path, framework):
    check_cpu(attach(tmp_path, PYPI, SERVICES, framework), "http")


@needs_frameworks
def test_flask_in_every_report(tmp_path):
    profile = attach(tmp_path, PYPI, SERVICES, "flask")
    found = check_cpu(profile, "http", ["GET /nap", "OTHER /nap"])
    assert "OTHER /nap" in found
    for index, operation in enumerate(profile.ours["operations"]):
        stacks = [stack for stack in profile.ours["stacks"] if stack.get("operation") == index]
        assert sum(map(cpu, stacks)) == pytest.approx(cpu(operation), abs=1e-3)

    assert re.search(
        r"\nEndpoints +CPU +wait.*\n  GET /(rows|api)", run("view", profile.path).stdout
    )
    assert run("view", profile.path, "-o", tmp_path / "p.pb.gz").returncode == 0
    command = ["go", "tool", "pprof", "-tags", tmp_path / "p.pb.gz"]
    tags = subprocess.check_output(command, text=True)
    assert re.search(r"operation: Total(.+\n)+.*: GET /api/<name>\n", tags)
    assert re.search(r"operation_kind: Total.*\n.*: http\n", tags)
    with measured():
        assert found["GET /nap"]["wait_sec"] > 0.49


@needs_frameworks
def test_celery(tmp_path):
    check_cpu(launch(tmp_path, PYPI, "operations/jobs.py"), "task", ["__main__.finish"])


@needs_frameworks
@pytest.mark.parametrize("arguments", [[], ["-n", "2"]], ids=["alone", "xdist"])
def test_pytest(tmp_path, arguments):
    saved, directory = tmp_path / "profile.json", PROGRAMS / "operations"
    command = [PYPI, "-m", "pytest", "-c", "/dev/null", "-p", "no:cacheprovider", "--rootdir=."]
    result = run("-o", saved, "--", *command, *arguments, "suite.py", cwd=directory)
    assert result.returncode == 0, result.stdout
    found = operations(Profile(saved), "test")
    text = run("view", saved).stdout
    with measured():
        assert cpu(found["suite.py::test_slow"]) == pytest.approx(0.4, rel=0.15)
        assert cpu(found["suite.py::TestRows::test_with_fixture[b]"]) == pytest.approx(0.1, rel=0.2)
        assert found["suite.py::test_fat"]["n_peak_mb"] == pytest.approx(60, abs=2)
        assert re.search(r"\nSlowest tests .*\n  suite.py::test_slow ", text)
        assert re.search(r"\nTests by memory .*\n  suite.py::test_fat ", text)


def check_cases(profile, share):
    between = profile.truth.pop("between tests")
    found = check_cpu(profile, "test", share=share)
    # Whether the library or the kernel reads a name depends on who holds the GIL.
    assert None not in {name for _, name in stacks_through(profile, "test_without_the_gil")}
    with measured():
        assert cpu(profile.ours["totals"]) - sum(map(cpu, found.values())) > 0.8 * between
        assert found["__main__.Cases.test_größe_大"]["n_peak_mb"] == pytest.approx(40, abs=1)
        assert found["__main__.Cases.test_größe_大"]["wait_sec"] > 0.04
        assert found["__main__.Inheriting.test_without_the_gil"]["n_malloc_mb"] == pytest.approx(
            30, abs=1
        )


@each_python()
def test_unittest(tmp_path, python):
    check_cases(launch(tmp_path, python, "operations/cases.py"), 0.15)


def test_unittest_without_bpf_and_in_intervals(tmp_path):
    options = ["--no-bpf", "--profile-interval", "0.1"]
    profile = launch(tmp_path, "/usr/bin/python3", "operations/cases.py", options=options)
    found = operations(profile, "test")
    with measured():
        for name, operation in found.items():
            assert cpu(operation) == pytest.approx(profile.truth[name], abs=0.04)
        assert found["__main__.Cases.test_größe_大"]["n_peak_mb"] == pytest.approx(40, abs=1)
