"""Tells malformed PTX from valid PTX that ulpcheck does not understand, by asking the assembler."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ulpcheck.errors import BackendError, UsageError
from ulpcheck.toolchain.link import to_cubin

_TARGET = re.compile(r"^\s*\.target\s+(sm_(?:9\d|\d{3})[a-z]?)\b", re.MULTILINE)
_VERSION = re.compile(r"^\s*\.version\s+(\d+\.\d+)", re.MULTILINE)
_LINE = re.compile(r"PTX line (\d+):")


@contextmanager
def blaming_only_invalid(text: str, advice: str) -> Iterator[None]:
    """Turn a complaint about a line of `text` into a refusal, unless the assembler objects too."""
    try:
        yield
    except UsageError as error:
        place = _LINE.match(str(error))
        if not place or _is_invalid(text):
            raise
        statement = " ".join(text.split("\n")[int(place[1]) - 1].split())
        raise BackendError(
            f"ulpcheck does not support the form of PTX line {place[1]}, {statement[:120]!a}. "
            + advice
        ) from error


def _is_invalid(text: str) -> bool:
    # PTX for an older target assembles for sm_90 too.
    target, version = _TARGET.search(text), _VERSION.search(text)
    if _assembles(text, target[1] if target else "sm_90"):
        return False
    # PTX that is newer than the assembler may have forms that neither of us knows.
    is_newer = version and not _knows(version[1]) and _knows("8.0")
    return not is_newer


def _knows(version: str) -> bool:
    if int(version.partition(".")[0]) < 8:
        return True
    return _assembles(f".version {version}\n.target sm_90\n.address_size 64\n", "sm_90")


def _assembles(text: str, arch: str) -> bool:
    source = text.lstrip("\ufeff").encode(errors="replace") + b"\0"
    try:
        to_cubin("PTX", [source], [f"-arch={arch}", "-no-cache"], "could not assemble it")
    except BackendError:
        return False
    return True
