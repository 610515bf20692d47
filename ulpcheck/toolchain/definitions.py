"""Finds the line of a user's source that defines a kernel."""

import re
from collections.abc import Sequence
from pathlib import Path

from ulpcheck.errors import UsageError
from ulpcheck.model.location import Location
from ulpcheck.toolchain.declarations import Kind, declarations, only_code
from ulpcheck.toolchain.includes import gather, include_lines, read_text

_CALLED = re.compile(r"([A-Za-z_]\w*)\s*(?:<[^()]*>\s*)?[({]")


def entry_names(entry: str) -> list[str]:
    """An entry's name without its namespaces and template arguments, if it has one."""
    return re.findall(r"(\w+)\s*(?:<.*)?$", entry)


def called_names(expr: str) -> list[str]:
    """The names that an expression calls, in order."""
    return _CALLED.findall(expr)


def _line_of(name: str, text: str) -> int | None:
    """The line that defines the name as a PTX entry, a function, a functor or a macro."""
    code = only_code(text).decode()
    if entry := re.search(rf"\.entry\s+{name}\b", code):
        return code.count("\n", 0, entry.end()) + 1
    for kind in (Kind.FUNCTION, Kind.CLASS, Kind.MACRO):
        for found in declarations(text):
            if (found.kind, found.name) == (kind, name):
                return found.line
    return None


def find_definition(
    names: Sequence[str], files: Sequence[Path], folders: Sequence[Path]
) -> Location | None:
    """Where the files, or those that they include, define the first of the names that they do."""
    try:
        included = gather(include_lines(files), folders, Path(), ()).files
        texts = {path: read_text(path) for path in included}
    except UsageError:  # Compiling has reported it.
        return None
    for name in names:
        for path, text in texts.items():
            if name in text and (line := _line_of(name, text)):
                return Location(str(path), line)
    return None
