"""Attaches the profiler to this very process, with the best rights that can be had."""

from __future__ import annotations

import contextlib
import ctypes
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator

_PR_SET_PTRACER = 0x59616D61
_GREETING = "scalene-bpf: profiling process"
_NAME_TAKEN = "scalene-bpf: another profiler answers"
_USAGE_STATUS = 2
_WITHOUT_BPF = (
    "scalene-bpf: without BPF there is no memory by line, only time; to get it, run the kernel "
    "as root or let sudo run scalene-bpf with no password\n"
)


class ProfilerError(Exception):
    pass


def _ways(binary: str, options: list[str]) -> Iterator[list[str]]:
    if {"--sudo", "--no-bpf"} & set(options):
        yield []
        return
    yield ["--require-bpf"]
    if os.geteuid() != 0 and shutil.which("sudo"):
        trial = ["sudo", "-n", binary, "--version"]
        if subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0:
            yield ["--sudo"]
    if "--require-bpf" not in options:
        yield ["--no-bpf"]


def _allow_reading_by(pid: int) -> None:
    """Under Yama a child may not read its parent, unless that names it or one of its ancestors."""
    ctypes.CDLL(None).prctl(_PR_SET_PTRACER, *map(ctypes.c_ulong, (pid, 0, 0, 0)))


def _finish(profiler: subprocess.Popen[str]) -> str:
    try:
        profiler.send_signal(signal.SIGINT)
    except PermissionError:  # some releases of sudo do not let their user signal them
        subprocess.run(["sudo", "-n", "kill", "-INT", str(profiler.pid)], check=True)
    return profiler.communicate()[1]


def _read_greeting(profiler: subprocess.Popen[str], notes: list[str]) -> bool:
    for line in profiler.stderr or ():
        if line.startswith(_GREETING):
            return True
        if line.startswith(_NAME_TAKEN):  # start() and stop() would switch that one
            raise ProfilerError("another profiler is attached to this kernel; end it first")
        notes.append(line)
    return False


@contextlib.contextmanager
def attached(binary: str, options: list[str]) -> Iterator[list[str]]:
    """The capture begins switched off. Yields the profiler's remarks, whole at the end."""
    notes: list[str] = []
    for way in _ways(binary, options):
        notes = [_WITHOUT_BPF] if way == ["--no-bpf"] else []
        with contextlib.ExitStack() as cleanup:
            if "--no-bpf" in way + options:
                _allow_reading_by(os.getpid())
                cleanup.callback(_allow_reading_by, 0)
            profiler = subprocess.Popen(
                [binary, "-p", str(os.getpid()), "--off", *way, *options],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                start_new_session=True,  # "interrupt the kernel" signals its whole group
            )
            try:
                if _read_greeting(profiler, notes):
                    yield notes
                    return
                profiler.wait()
            finally:
                notes += _finish(profiler).splitlines(keepends=True)
        if profiler.returncode == _USAGE_STATUS:
            break
    raise ProfilerError("".join(note for note in notes if note != _WITHOUT_BPF).strip())
