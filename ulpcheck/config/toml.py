"""Parses a user's TOML, and refuses at once what would be slow or too deep to parse."""

import itertools
import re
import tomllib
from typing import Any

from ulpcheck.errors import UsageError

MAX_KEY_PARTS = 32  # tomllib's time and memory grow with the square of this.
MAX_BRACKETS = 32
MAX_DEPTH = 16  # Of ulpcheck's own tables. The deepest that has a meaning is 7.
MAX_DIGITS = 1000  # Python refuses to print a much longer integer.

_TOO_DEEP = "its tables or lists are nested too deeply."

# A string that is never closed matches too, so that no text is scanned twice.
_STRING_OR_COMMENT = re.compile(
    r'"""(?:\\.?|[^\\])*?(?:"{3,5}|\Z)'
    r"|'''.*?(?:'{3,5}|\Z)"
    r'|"(?:\\.|[^"\\\n])*"?'
    r"|'[^'\n]*'?"
    r"|#[^\n]*",
    re.DOTALL,
)


def parse_toml(text: str) -> dict[str, Any]:
    """Like `tomllib.loads`, but text past one of the limits is a UsageError."""
    syntax = _STRING_OR_COMMENT.sub("", text)
    if any(piece.count(".") >= MAX_KEY_PARTS for piece in re.split(r"[=,\n]", syntax)):
        raise UsageError(f"a dotted key has more than {MAX_KEY_PARTS} parts.")
    if any(len(word) > MAX_DIGITS for word in re.findall(r"\w+", syntax)):
        raise UsageError(f"a key or a number is longer than {MAX_DIGITS:,} characters.")
    steps = (1 if bracket in "[{" else -1 for bracket in re.findall(r"[][{}]", syntax))
    if max(itertools.accumulate(steps), default=0) > MAX_BRACKETS:
        raise UsageError(_TOO_DEEP)
    return tomllib.loads(text)


def check_depth(value: object, room: int = MAX_DEPTH) -> None:
    """Refuse tables and lists that are nested more than `room` deep."""
    if isinstance(value, dict | list):
        if not room:
            raise UsageError(_TOO_DEEP)
        for item in value.values() if isinstance(value, dict) else value:
            check_depth(item, room - 1)
