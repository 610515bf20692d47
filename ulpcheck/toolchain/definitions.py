"""Finds the line of a user's source that defines a kernel."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ulpcheck.model.location import Location

_MOST_FILES = 64
_MOST_BYTES = 1 << 22

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', re.MULTILINE)
_CALLED = re.compile(r"([A-Za-z_]\w*)\s*(?:<[^()]*>\s*)?[({]")
_PARAMETERS = r"\((?:[^(){};]|\([^(){};]*\))*\)"

# What defines a name: a function with a body, a functor, a macro, a PTX entry.
_DEFINITIONS = (
    rf"[\w>*&)]\s+[*&]?(?:\w+::)*(NAME)\s*(?:<[^<>(){{}};]*>\s*)?{_PARAMETERS}[\w\s:<>-]*\{{",
    r"\b(?:struct|class)\s+(NAME)\b[^;{()]*\{",
    r"#[ \t]*define[ \t]+(NAME)\(",
    r"\.entry\s+(NAME)\b",
)


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES)
    except OSError:
        return ""
    return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8", "replace")


def _files(files: Sequence[Path], folders: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    """The kernel's files and then those that they include, with comments and strings blanked."""
    queue = list(files)
    for number, path in enumerate(queue):
        if number == _MOST_FILES:
            return
        text = _read(path)
        yield path, _COMMENT_OR_STRING.sub(lambda m: " " + "\n" * m[0].count("\n"), text)
        for name in _INCLUDE.findall(text):
            near = (folder / name for folder in (path.parent, *folders))
            found = next((other.resolve() for other in near if other.is_file()), None)
            if found and found not in queue:
                queue.append(found)


def entry_names(entry: str) -> list[str]:
    """An entry's name without its namespaces and template arguments, if it has one."""
    return re.findall(r"(\w+)\s*(?:<.*)?$", entry)


def called_names(expr: str) -> list[str]:
    """The names that an expression calls, in order."""
    return _CALLED.findall(expr)


def find_definition(
    names: Sequence[str], files: Sequence[Path], folders: Sequence[Path]
) -> Location | None:
    """Where the files, or those that they include, define the first of the names that they do."""
    texts = list(_files(files, folders))
    for name in names:
        for pattern in _DEFINITIONS:
            for path, text in texts:
                if name in text and (found := re.search(pattern.replace("NAME", name), text)):
                    return Location(str(path), text.count("\n", 0, found.start(1)) + 1)
    return None
