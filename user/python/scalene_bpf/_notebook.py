"""IPython's %scrun and %%scalene."""

from __future__ import annotations

import ast
import contextlib
import html
import importlib
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from . import _attach, _binary, _cells, profiling

_WORD = re.compile(r"""\s*((?:[^\s'"]|'[^']*'|"[^"]*")+)\s*""")
_FRAME = (
    '<iframe title="scalene-bpf report" sandbox="allow-scripts" allow="clipboard-write" '
    'style="width:100%;height:720px;border:0" srcdoc="{}"></iframe>'
)


def _split_options(binary: str, line: str) -> tuple[list[str], str]:
    """Returns the options at the start of the line, and the code after them, untouched."""
    options: list[str] = []
    if not line.lstrip().startswith("-"):
        return options, line.strip()
    usage = subprocess.run([binary, "--help"], capture_output=True, text=True).stdout
    rows = re.findall(r"^ +(?:(-\w), )?(--[\w-]+)( \S)?", usage, re.MULTILINE)
    takes_value = {name: bool(value) for *names, value in rows for name in names if name}
    needs_value = False
    while match := _WORD.match(line):
        word = match.group(1)
        if word in ("--", "---"):
            return options, line[match.end() :]
        if not (needs_value or word.startswith("--") or word in takes_value):
            break
        options += shlex.split(word)
        needs_value = not needs_value and takes_value.get(word, False)
        line = line[match.end() :]
    return options, line.strip()


def _compile(shell: Any, source: str, path: str) -> list[Any]:
    """The statements, and then any last expression, whose value the notebook shows."""
    tree = shell.transform_ast(shell.compile.ast_parse(source, filename=path))
    last = []
    if tree.body and isinstance(tree.body[-1], ast.Expr) and not source.rstrip().endswith(";"):
        last.append(shell.compile(ast.Expression(tree.body.pop().value), path, "eval"))
    return [shell.compile(tree, path, "exec"), *last]


def _show(shell: Any, notes: list[str], text: Path, page: Path) -> None:
    sys.stderr.writelines(note for note in notes if not note.startswith("scalene-bpf: wrote"))
    if text.exists():
        forms = {"text/plain": text.read_text(encoding="utf-8")}
        if page.exists():
            forms["text/html"] = _FRAME.format(html.escape(page.read_text(encoding="utf-8")))
        shell.display_pub.publish(data=forms, metadata={})


def _run(shell: Any, binary: str, options: list[str], code: str) -> object:
    source, value = shell.transform_cell(code), None
    with tempfile.TemporaryDirectory(prefix="scalene-bpf-cell-") as directory:
        path = os.path.join(directory, f"cell_{shell.execution_count}.py")
        text, page = Path(directory, "report.txt"), Path(directory, "report.html")
        _cells.remember(path, source)
        parts = _compile(shell, source, path)
        ours = ["-o", str(text)] + ([] if "--cli" in options else ["-o", str(page)])
        if caller := _cells.running():  # whose one line is IPython's call of this magic
            ours += ["--profile-exclude", f"{caller}:<module>"]
        notes: list[str] = []
        try:
            with contextlib.ExitStack() as cleanup:
                cleanup.enter_context(_cells.on_disk())
                notes = cleanup.enter_context(_attach.attached(binary, ours + options))
                if "--off" not in options:  # with it, the code calls start() and stop() itself
                    cleanup.enter_context(profiling())
                for part in parts:
                    value = eval(part, shell.user_global_ns, shell.user_ns)
        finally:  # a cell that fails or is interrupted still has a profile
            _show(shell, notes, text, page)
    return value


def register(shell: Any) -> None:
    usage_error = importlib.import_module("IPython.core.error").UsageError
    no_var_expand = importlib.import_module("IPython.core.magic").no_var_expand

    def scalene(line: str, cell: str = "") -> object:
        """Profiles the time and memory of each line, and shows the report.

        %scrun [options] STATEMENT, or %%scalene [options] at the top of a cell. The options are
        those of scalene-bpf: --cli gives the text report, and -o FILE also saves one.
        """
        try:
            binary = _binary.find()
        except FileNotFoundError as error:
            raise usage_error(str(error)) from None
        options, statement = _split_options(binary, line)
        code = "\n".join(part for part in (statement, cell) if part)
        if not code.strip():
            raise usage_error("nothing to profile; try %scrun work(), or %%scalene above code")
        try:
            return _run(shell, binary, options, code)
        except _attach.ProfilerError as error:
            raise usage_error(str(error)) from None

    for name in ("scalene", "scrun"):
        shell.register_magic_function(no_var_expand(scalene), "line_cell", name)
