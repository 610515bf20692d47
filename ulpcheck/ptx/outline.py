"""Finds the header, entries and line information in the text of a PTX module.

It needs only tokens, so it also works on PTX with instructions that the reader does not know.
"""

import functools
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ulpcheck.ptx.tokens import scan, scan_for

LINKAGE = (".visible", ".weak", ".common")  # Each shows a name to other modules.


class TextSpan(NamedTuple):
    """The characters `text[start:end]`."""

    start: int
    end: int


def _line_around(text: str, offset: int) -> TextSpan:
    end = text.find("\n", offset)
    return TextSpan(text.rfind("\n", 0, offset) + 1, len(text) if end < 0 else end)


def target_words(text: str) -> list[str]:
    """What follows `.target`, such as sm_90a and debug. Empty if there is no such line."""
    for token in scan(text):
        if token[0] == ".target":
            rest = text[token.end() : _line_around(text, token.end()).end]
            return [word[0] for word in scan(rest) if word[0] != ","]
    return []


def version(text: str) -> tuple[int, int] | None:
    """The major and minor number after the `.version` that PTX begins with."""
    words = (token[0] for token in scan(text))
    if next(words, "") != ".version":
        return None
    major, _, minor = next(words, "").partition(".")
    return (int(major), int(minor)) if major.isdecimal() and minor.isdecimal() else None


def version_span(text: str) -> TextSpan:
    """Where `.version` and its number are, with the blanks before them."""
    directive, number = next(pairwise(scan(text)))
    return TextSpan(len(text[: directive.start()].rstrip(" \t")), number.end())


@functools.lru_cache(maxsize=8)  # Several steps of one audit ask about the same module.
def entries(text: str) -> tuple[tuple[str, TextSpan], ...]:
    """The name and extent of each `.entry` that is not `.extern`, forward declarations included."""
    found = []
    name, start, depth = "", 0, 0
    for before, token in pairwise(scan_for(text, ".version", ".entry", ".extern", *LINKAGE)):
        if token[0] == ".entry" and before[0] != ".extern":
            name = next(scan(text, token.end()))[0]
            start = before.start() if before[0] in LINKAGE else token.start()
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if name and not depth and token[0] in ("}", ";"):
            found.append((name, TextSpan(start, token.end())))
            name = ""
    return tuple(found)


def line_info(text: str) -> Iterator[TextSpan]:
    """Each `.loc` and `.file` that has a line to itself, and each debug section."""
    section = None
    for before, token in pairwise(scan(text)):
        if token[0] in (".loc", ".file"):
            line = _line_around(text, token.start())
            if before.end() <= line.start and ";" not in text[line.start : line.end]:
                yield line
        elif before[0] == ".section" and token[0].startswith(".debug_"):
            section = len(text[: before.start()].rstrip(" \t"))
        elif token[0] == "}" and section is not None:
            yield TextSpan(section, token.end())
            section = None
