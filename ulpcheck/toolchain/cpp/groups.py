"""What an #if group tests, and what its branches hold, whether they were taken or not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ulpcheck.toolchain.cpp.tokens import Token, is_name, spelling

Lines = Sequence[Sequence[Token]]

UNNAMED = "operator"  # Stands among the declared names for what acts without being named.

_AFTER_A_NAME = ("(", "=", ";", "{", "[", "<", ":")


@dataclass(frozen=True)
class Include:
    """The name of a header that is not one of the user's files, and where it is written."""

    header: str
    file: str
    line: int
    is_quoted: bool = False


@dataclass(frozen=True)
class Group:
    """An #if with all its branches, up to its #endif."""

    file: str
    lines: range
    after: int  # How many headers had been missed by then.
    tested: frozenset[str]  # The names in its conditions, as written.
    unknown: frozenset[str]  # The macros that it tests and the user's files do not define.
    sought: tuple[Include, ...]  # The headers that a __has_include in it did not find.
    defined: frozenset[str]  # The macros that any of its branches defines.
    declared: frozenset[str]  # Roughly, the names that any of its branches declares.
    included: frozenset[str]  # The headers that any of its branches includes, as written.


def is_guard(lines: Lines) -> bool:
    """Whether a group's lines begin as an include guard does."""
    first, second = ([token.text for token in line] for line in lines[:2])
    return first[1] == "ifndef" and second == ["#", "define", *first[2:]]


def defined_in(lines: Lines) -> Iterator[str]:
    for line in lines:
        if line[0].text == "#" and len(line) > 2 and line[1].text in ("define", "undef"):
            yield line[2].text


def included_in(lines: Lines) -> Iterator[str]:
    for line in lines:
        if line[0].text == "#" and len(line) > 2 and line[1].text == "include":
            yield spelling(line[2:]).strip('<>"')


def declared_in(lines: Lines) -> Iterator[str]:
    """The names outside functions and classes that are followed by what follows a declared name."""
    words = [token.text for line in lines if line[0].text != "#" for token in line]
    depth, start = 0, 0  # A namespace's braces do not count. `start` is the statement's.
    for at, (word, after) in enumerate(zip(words, [*words[1:], ""], strict=False)):
        if word == "{":
            head = words[start:at]
            depth += bool(depth) or not ("namespace" in head or head == ["extern", '"C"'])
        elif word == "}":
            depth = max(depth - 1, 0)
        elif depth:
            continue
        elif word == "operator" or (word, after) == ("using", "namespace"):
            yield UNNAMED
        elif word == "template" or words[at - 1] == "namespace":
            continue
        elif after in _AFTER_A_NAME and is_name(word):
            yield word
        if word in (";", "{", "}"):
            start = at + 1
