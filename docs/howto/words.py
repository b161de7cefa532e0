"""A script with one slow line. Its argument is the number of times that it sorts."""

from __future__ import annotations

import sys


def load(n: int) -> list[str]:
    return [f"word{i * 7919 % 5000}" for i in range(n)]


def unique(words: list[str]) -> list[str]:
    seen: list[str] = []
    for word in words:
        if word not in seen:
            seen.append(word)
    return seen


def rank(words: list[str], rounds: int) -> None:
    for _ in range(rounds):
        sorted(words)


words = load(30_000)
unique(words)
rank(words, int(sys.argv[1]) if len(sys.argv) > 1 else 40)
