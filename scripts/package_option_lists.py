#!/usr/bin/env python3
"""Fills the man page and the shell completions with the rows of the option tables.

It reads the C source, since a cross build cannot run the binary for its --help.
Usage: package_option_lists.py OUTPUT TEMPLATE VERSION SOURCE...
"""

from __future__ import annotations

import re
import shlex
import sys
from pathlib import Path
from typing import Iterator, NamedTuple

ROW = re.compile(r'\{ "([\w-]+)",\s+(?:NULL|"([^"]*)"),\s+([^,]+),\s+((?:"[^"]*"\s*)+),([^}]*)\}')
VALUE_KINDS = {"FILE": "file", "PATH": "file", "DIR": "directory", "PID": "pid"}


class Option(NamedTuple):
    name: str
    letter: str
    value: str
    help: str
    commands: list[str]
    group: str

    @property
    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]

    @property
    def kind(self) -> str:
        return VALUE_KINDS.get(self.value, "text") if self.value else "flag"


class Tables:
    def __init__(self, source: str) -> None:
        for name, body in re.findall(r"^#define (FOR_\w+|DEFAULT_\w+) (.*)", source, re.M) * 2:
            source = re.sub(rf"\b{name}\b", body, source)  # twice, as one may use another
        self.commands = dict(re.findall(r'\[ACTION_(\w+)\] = "(\w+)"', source))
        self.usages = re.findall(r'\{ FOR\((\w+)\), "([^"]*)", "([^"]*)" \}', source)
        self.options = [
            self.option(title, *row)
            for title, table in re.findall(r'\{ "([^"]+)", (\w+_option_table) \}', source)
            for row in ROW.findall(source.split(f"{table}[] = {{")[1].split("\n};")[0])
        ]

    def option(self, group: str, name: str, value: str, mask: str, text: str, rest: str) -> Option:
        commands = [
            word for action, word in self.commands.items() if f"({action})" in mask or "~0" in mask
        ]
        letter = "".join(re.findall(r"\.letter = '(.)'", rest))
        return Option(name, letter, value, "".join(text.split('"')[1::2]), commands, group)

    def purposes(self) -> Iterator[tuple[str, str]]:
        for action, word in self.commands.items():
            yield word, next(purpose for user, _, purpose in self.usages if user == action)


def roff(text: str) -> str:
    return text.replace("-", r"\-").replace("'", r"\(aq")


def man_synopsis(tables: Tables) -> Iterator[str]:
    for _, usage, purpose in tables.usages:
        yield f".TP\n\\fBscalene\\-bpf\\fR {roff(usage)}\n{roff(purpose)}"


def man_options(tables: Tables) -> Iterator[str]:
    for group in dict.fromkeys(option.group for option in tables.options):
        yield f".SS {group}"
        for option in tables.options:
            if option.group == group:
                value = f" \\fI{option.value}\\fR" if option.value else ""
                yield f".TP\n\\fB{roff(', '.join(option.spellings))}\\fR{value}"
                yield roff(option.help)


def shell_commands(tables: Tables) -> Iterator[str]:
    return (shlex.quote(f"{word}:{purpose}") for word, purpose in tables.purposes())


def shell_options(tables: Tables) -> Iterator[str]:
    """The completions all read these rows: commands, spelling, kind of value and help."""
    for option in tables.options:
        for spelling in option.spellings:
            yield shlex.quote(f"{','.join(option.commands)} {spelling} {option.kind} {option.help}")


def main(output: str, template: str, version: str, *sources: str) -> None:
    tables = Tables("".join(Path(source).read_text() for source in sources))
    lists = {
        "VERSION": version,
        "MAN_SYNOPSIS": "\n".join(man_synopsis(tables)),
        "MAN_OPTIONS": "\n".join(man_options(tables)),
        "COMMANDS": " \\\n\t\t".join(shell_commands(tables)),
        "OPTIONS": " \\\n\t\t".join(shell_options(tables)),
    }
    text = re.sub(r"@([A-Z_]+)@", lambda match: lists[match[1]], Path(template).read_text())
    Path(output).write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
