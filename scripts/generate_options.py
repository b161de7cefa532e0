#!/usr/bin/env python3
"""Fills a template from user/cli/options/options.table, which describes its own columns.

The templates are the parser's rows in C, the man page and the shell completions.
Usage: generate_options.py OUTPUT TEMPLATE VERSION TABLE
"""

from __future__ import annotations

import json
import re
import shlex
import sys
from pathlib import Path
from typing import Iterator, NamedTuple

VALUE_KINDS = {"FILE": "file", "PATH": "file", "DIR": "directory", "PID": "pid"}


class Usage(NamedTuple):
    action: str
    command: str
    words: str
    purpose: str


class Option(NamedTuple):
    group: str
    letter: str
    name: str
    value: str
    actions: list[str]
    effect: str
    trait: str
    help: str

    @property
    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]

    @property
    def kind(self) -> str:
        return VALUE_KINDS.get(self.value, "text") if self.value else "flag"

    @property
    def is_member(self) -> bool:
        return not self.effect.endswith("()")

    @property
    def setter(self) -> str:
        return "set_" + self.effect.replace(".", "_") if self.is_member else self.effect[:-2]

    def is_for(self, usage: Usage) -> bool:
        return usage.action in self.actions or "all" in self.actions


def read_option(group: str, cells: list[str]) -> Option:
    spelling, actions, effect, trait, text = cells
    parts = re.fullmatch(r"(?:-(\w) )?--([\w-]+)(?: (\S+))?", spelling)
    if not parts:
        raise ValueError(f'"{spelling}" is not spelled like "-p --pid PID"')
    if trait not in ("", "scalene", "typed"):
        raise ValueError(f'there is no trait "{trait}"')
    letter, name, value = parts.groups("")
    each_action = actions.replace("record", "launch attach").split()
    return Option(group, letter, name, value, each_action, effect, trait, text)


class Table:
    def __init__(self, path: Path) -> None:
        self.usages: list[Usage] = []
        self.options: list[Option] = []
        group = ""
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if line.startswith("["):
                group = line.strip("[]")
            elif line and not line.startswith("#"):
                cells = [cell.strip().replace(r"\|", "|") for cell in line.split(" | ")]
                try:
                    self.add_row(group, cells)
                except ValueError as error:
                    sys.exit(f"{path}:{number}: {error}")

    def add_row(self, group: str, cells: list[str]) -> None:
        if group == "Usage":
            action, command, words, purpose = cells
            self.usages.append(Usage(action, command, words, purpose))
        else:
            self.options.append(read_option(group, cells))

    @property
    def commands(self) -> list[Usage]:
        """The first usage of each action that a word selects."""
        first: dict[str, Usage] = {}
        for usage in self.usages:
            first.setdefault(usage.action, usage)
        return [usage for usage in first.values() if usage.command]


def c_string(text: str) -> str:
    return json.dumps(text) if text else "NULL"


def c_flag_setters(table: Table) -> Iterator[str]:
    members = {option.setter: option.effect for option in table.options if option.is_member}
    for setter, member in members.items():
        yield f"static const char *{setter}(struct options *options, const char *value)"
        yield f"{{\n\toptions->{member} = true;\n\treturn NULL;\n}}"


def c_options(table: Table) -> Iterator[str]:
    for option in table.options:
        masks = ("FOR_ALL" if name == "all" else f"FOR({name.upper()})" for name in option.actions)
        fields = {
            "name": c_string(option.name),
            "value_name": c_string(option.value),
            "group": c_string(option.group),
            "help": c_string(option.help),
            "set": option.setter,
            "commands": " | ".join(masks),
            "letter": f"'{option.letter}'" if option.letter else "0",
            "is_scalenes": json.dumps(option.trait != ""),
            "is_config_key": json.dumps(option.trait != "typed"),
        }
        yield "\t{ " + ", ".join(f".{name} = {value}" for name, value in fields.items()) + " },"


def c_usages(table: Table) -> Iterator[str]:
    for action, _, words, purpose in table.usages:
        yield f"\t{{ ACTION_{action.upper()}, {c_string(words)}, {c_string(purpose)} }},"


def c_command_names(table: Table) -> Iterator[str]:
    for usage in table.commands:
        yield f"\t[ACTION_{usage.action.upper()}] = {c_string(usage.command)},"


def roff(text: str) -> str:
    return text.replace("-", r"\-").replace("'", r"\(aq")


def man_synopsis(table: Table) -> Iterator[str]:
    for usage in table.usages:
        yield f".TP\n\\fBscalene\\-bpf\\fR {roff(usage.words)}\n{roff(usage.purpose)}"


def man_options(table: Table) -> Iterator[str]:
    for group in dict.fromkeys(option.group for option in table.options):
        yield f".SS {group}"
        for option in table.options:
            if option.group == group:
                value = f" \\fI{option.value}\\fR" if option.value else ""
                yield f".TP\n\\fB{roff(', '.join(option.spellings))}\\fR{value}"
                yield roff(option.help)


def shell_commands(table: Table) -> Iterator[str]:
    return (shlex.quote(f"{usage.command}:{usage.purpose}") for usage in table.commands)


def shell_options(table: Table) -> Iterator[str]:
    """The completions all read these rows: commands, spelling, kind of value and help."""
    for option in table.options:
        commands = ",".join(usage.command for usage in table.commands if option.is_for(usage))
        for spelling in option.spellings:
            yield shlex.quote(f"{commands} {spelling} {option.kind} {option.help}")


def main(output: str, template: str, version: str, table_path: str) -> None:
    table = Table(Path(table_path))
    lists = {
        "VERSION": version,
        "C_FLAG_SETTERS": "\n".join(c_flag_setters(table)),
        "C_OPTIONS": "\n".join(c_options(table)),
        "C_USAGES": "\n".join(c_usages(table)),
        "C_COMMAND_NAMES": "\n".join(c_command_names(table)),
        "MAN_SYNOPSIS": "\n".join(man_synopsis(table)),
        "MAN_OPTIONS": "\n".join(man_options(table)),
        "COMMANDS": " \\\n\t\t".join(shell_commands(table)),
        "OPTIONS": " \\\n\t\t".join(shell_options(table)),
    }
    text = re.sub(r"@([A-Z_]+)@", lambda match: lists[match[1]], Path(template).read_text())
    Path(output).write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
