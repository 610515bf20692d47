"""Removes the functions that a kernel cannot call from a module."""

import functools
import re
from collections.abc import Collection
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
def _variables(text: str) -> tuple[frozenset[str], tuple[re.Match[str], ...]]:
    """The names that tables mention, and the constants of libraries."""
    in_tables = frozenset(_NAME.findall(" ".join(_TABLE.findall(text))))
    return in_tables, tuple(_LIBRARY_CONSTANT.finditer(text))


def without_unused(text: str, roots: Collection[str]) -> str:
    """NVRTC's PTX with only the functions named in `roots` or in a table, and all that they use."""
    routines, (in_tables, constants) = _routines(text), _variables(text)
    used: set[str] = set()
    names = {*roots, *in_tables}
    while names:
        used |= names
        names = {name for each in routines if each.name in names for name in each.mentions} - used
    unused = [each.span for each in routines if each.name not in used]
    # CUB alone leaves a thousand constants that no code reads.
    variables = (match for match in constants if match[1] not in used)
    unused += [TextSpan(*match.span()) for match in variables]
    return splice(text, [(span, "") for span in unused])
