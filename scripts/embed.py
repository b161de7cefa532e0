#!/usr/bin/env python3
"""Writes files as a C table of struct embedded_file.

Usage: embed.py OUTPUT.c SYMBOL DIRECTORY FILE...
"""

import os
import sys
from pathlib import Path


def c_string(data: bytes) -> str:
    """Three octal digits never run into the next character, as a hexadecimal escape would."""
    plain = set(range(32, 127)) - set(b'"\\?')
    lines = data.splitlines(keepends=True) or [b""]
    return "\n".join(
        '"' + "".join(chr(byte) if byte in plain else f"\\{byte:03o}" for byte in line) + '"'
        for line in lines
    )


def main(output: str, symbol: str, directory: str, *files: str) -> None:
    rows = []
    for file in files:
        name, data = os.path.relpath(file, directory), Path(file).read_bytes()
        rows.append(f"{{ {c_string(name.encode())},\n{c_string(data)},\n{len(data)} }},\n")
    table = f"const struct embedded_file {symbol}[] = {{\n{''.join(rows)}{{ 0 }} }};\n"
    Path(output).write_text('#include "util/embedded.h"\n\n' + table)


if __name__ == "__main__":
    main(*sys.argv[1:])
