"""An attach to a service whose allocator has otel_memory probes."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from containers import attach_to
from harness import (
    BINARY,
    ENVIRONMENT,
    LIBRARY,
    MEASURES,
    PROGRAMS,
    SYSTEM_PYTHON,
    attached,
    each_python,
    launch,
    started,
    wait_until,
)
from test_preload import check_sampled
from tolerance import measured

pytestmark = MEASURES


def attach_with(directory, library, python, *arguments, options=()):
    program = PROGRAMS / "sampled.py"
    environment = {**ENVIRONMENT, "LD_PRELOAD": str(library)}
    command = [python, program, *arguments]
    profile = attach_to(directory, command, profiler=[BINARY, *options], env=environment)
    profile.program = program
    return profile


@each_python(lambda python: python.path == SYSTEM_PYTHON or python.version[1] in (8, 14))
def test_our_library_gives_a_launchs_figures(tmp_path, python):
    profile = attach_with(tmp_path, LIBRARY, python.path, "thread")
    check_sampled(profile)
    assert profile.sum("objects", "python_malloc_mb") == profile.sum("objects", "n_malloc_mb")


def test_no_preload_leaves_its_probes_alone(tmp_path):
    profile = attach_with(tmp_path, LIBRARY, SYSTEM_PYTHON, "main", options=["--no-preload"])
    assert profile.trust["allocation_source"] != "preload"


@pytest.mark.parametrize("samples", [1, 0])
def test_another_allocator(tmp_path, samples):
    library = tmp_path / "libjemalloc-stand-in.so"
    source = PROGRAMS / "sampling_allocator.c"
    command = ["cc", "-shared", "-fPIC", f"-DSAMPLES={samples}", source, "-o", library]
    subprocess.run(command, check=True)
    profile = attach_with(tmp_path, library, SYSTEM_PYTHON, "main")
    assert (profile.trust["allocation_source"] == "preload") == bool(samples)
    if samples:
        with measured():
            assert profile.sum("blocks", "held_mb") == pytest.approx(
                profile.truth["blocks"], rel=0.05
            )
            assert profile.sum("objects", "held_mb") == pytest.approx(
                profile.truth["objects"], rel=0.2
            )


def ask(service):
    print(file=service.stdin, flush=True)
    return service.stdout.readline()


def test_small_objects_are_watched_only_during_the_attach(tmp_path):
    environment = {**ENVIRONMENT, "LD_PRELOAD": str(LIBRARY)}
    with started(SYSTEM_PYTHON, PROGRAMS / "prepared.py", env=environment) as service:
        plain = ask(service)
        assert f"LD_PRELOAD={LIBRARY}" in Path(f"/proc/{service.pid}/environ").read_text()
        with attached("-o", tmp_path / "p.json", "-p", service.pid):
            assert ask(service) != plain
        assert ask(service) == plain


@pytest.mark.parametrize(
    "options, is_swept",
    [([], False), (["--no-bpf"], False), ([], True)],
    ids=["bpf", "no-bpf", "swept"],
)
def test_small_objects_are_no_longer_watched_once_a_launch_is_killed(tmp_path, options, is_swept):
    command = [SYSTEM_PYTHON, PROGRAMS / "prepared.py"]
    with started(*command) as bare:
        plain = ask(bare)  # Debian's interpreter is always at the same address
    with started(BINARY, *options, "-o", tmp_path / "p.json", "--", *command) as profiler:
        assert ask(profiler) != plain
        os.kill(profiler.pid, signal.SIGKILL)
        if is_swept:  # the next launch removes the directory that the killed one has left
            profiler.wait()
            launch(tmp_path, SYSTEM_PYTHON, "figures.py", "forks_in_turn")
        wait_until(lambda: ask(profiler) == plain)
