"""A notebook's cells exist only in linecache, and the profiler reads source from files."""

from __future__ import annotations

import contextlib
import linecache
import os
import stat
import traceback
from collections.abc import Iterator


def remember(path: str, source: str) -> None:
    """With no time of modification, linecache never drops the entry."""
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)


def _is_private(directory: str) -> bool:
    status = os.lstat(directory)
    return (
        stat.S_ISDIR(status.st_mode)
        and status.st_uid == os.geteuid()
        and not status.st_mode & stat.S_IWOTH
    )


def _write(path: str, lines: list[str], cleanup: contextlib.ExitStack) -> None:
    directory = os.path.dirname(path)
    if not os.path.lexists(directory):
        os.mkdir(directory, 0o700)
        cleanup.callback(_remove, directory)
    if _is_private(directory):
        with open(path, "x", encoding="utf-8", errors="replace") as file:
            cleanup.callback(_remove, path)
            file.writelines(lines)
        os.utime(path, (0, 0))  # or it would seem to have been edited since the kernel started


def _remove(path: str) -> None:
    with contextlib.suppress(OSError):
        (os.rmdir if os.path.isdir(path) else os.unlink)(path)


@contextlib.contextmanager
def on_disk() -> Iterator[None]:
    """For a while, each cell is a file of the name that its code objects carry."""
    with contextlib.ExitStack() as cleanup:
        for path, entry in list(linecache.cache.items()):
            if _is_cell(path) and isinstance(entry, tuple) and len(entry) == 4:
                with contextlib.suppress(OSError):
                    _write(path, entry[2], cleanup)
        yield


def running() -> str | None:
    """The file name of the cell whose top level has called us."""
    for frame, _ in traceback.walk_stack(None):
        if frame.f_code.co_name == "<module>" and _is_cell(frame.f_code.co_filename):
            return frame.f_code.co_filename
    return None


def _is_cell(path: str) -> bool:
    directory = os.path.basename(os.path.dirname(path))
    return directory.startswith(("ipykernel_", "xpython_", "scalene-bpf-cell-"))
