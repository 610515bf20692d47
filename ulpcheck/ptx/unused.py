"""Removes the functions that a kernel cannot call from a module."""

import functools
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ulpcheck.ptx.edit import splice
from ulpcheck.ptx.outline import TextSpan

_HEAD = re.compile(
    r"^(?:\.\w+[ \t]+)?\.(?:entry|func)\s+(?:\([^)]*\)\s*)?(?P<name>[\w$]+)[^;{]*", re.MULTILINE
)
_BRACKET = re.compile(r'//.*|"[^"\n]*"|[{};]')
_TABLE = re.compile(r"^(?:\.\w+ )?\.(?:global|const)\b.*=(.*)", re.MULTILINE)
_LIBRARY_CONSTANT = re.compile(
    r"^\.global [^=\n]* (_ZN?(?:St|4cuda|3cub|6thrust|18cooperative)\w+)[^\n]*;\n", re.MULTILINE
)
_VARIABLE = re.compile(
    r"^(?:\.\w+ )?\.(?:global|const) [^=\n]* ([\w$]+)(?:\[\d*\])?(?: = .*)?;\n", re.MULTILINE
)
_INLINED_NAME = re.compile(r"^(\$L__info_string\d+):\n(?:\.b8 .*\n)+", re.MULTILINE)
_EXPORT_NOTE = re.compile(r"^[ \t]*// \.(?:globl|weak)\s+([\w$]+)\n", re.MULTILINE)
_NAME = re.compile(r"[A-Za-z_$][\w$]*")


class _Routine(NamedTuple):
    name: str
    span: TextSpan  # Of a definition, or of a declaration.
    mentions: frozenset[str]


@functools.lru_cache(maxsize=4)  # A module of many kernels is taken apart once for each.
def _routines(text: str) -> tuple[_Routine, ...]:
    found = []
    for head in _HEAD.finditer(text):
        depth = 0
        for mark in _BRACKET.finditer(text, head.end()):
            depth += {"{": 1, "}": -1}.get(mark[0], 0)
            if not depth and mark[0] in ("}", ";"):
                mentions = frozenset(_NAME.findall(text, head.end(), mark.end()))
                found.append(_Routine(head["name"], TextSpan(head.start(), mark.end()), mentions))
                break
    return tuple(found)


@functools.lru_cache(maxsize=4)
def _in_tables(text: str) -> frozenset[str]:
    return frozenset(_NAME.findall(" ".join(_TABLE.findall(text))))


@functools.lru_cache(maxsize=12)
def _named(text: str, pattern: re.Pattern[str]) -> tuple[tuple[str, TextSpan], ...]:
    return tuple((match[1], TextSpan(*match.span())) for match in pattern.finditer(text))


def _without(text: str, roots: Collection[str], patterns: Sequence[re.Pattern[str]]) -> str:
    """Remove the unused functions, and what the patterns find of any unused name."""
    routines = _routines(text)
    used: set[str] = set()
    names = {*roots, *_in_tables(text)}
    while names:
        used |= names
        names = {name for each in routines if each.name in names for name in each.mentions} - used
    unused = [each.span for each in routines if each.name not in used]
    for pattern in patterns:
        unused += [span for name, span in _named(text, pattern) if name not in used]
    return splice(text, [(span, "") for span in unused])


def without_unused(text: str, roots: Collection[str]) -> str:
    """NVRTC's PTX with only the functions named in `roots` or in a table, and all that they use."""
    # CUB alone leaves a thousand constants that no code reads.
    return _without(text, roots, [_LIBRARY_CONSTANT])


def share_of(text: str, roots: Collection[str]) -> str:
    """One kernel's part of a module of many. It is as small as if the others were not there.

    Unused variables go too. A baseline's code hash covers those, so it must not be made from this.
    """
    kept = _without(text, roots, [_VARIABLE, _INLINED_NAME, _EXPORT_NOTE])
    return re.sub(r"\n{3,}", "\n\n", kept)
