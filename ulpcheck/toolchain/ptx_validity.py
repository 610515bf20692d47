"""Tells malformed PTX from valid PTX that ulpcheck does not understand, by asking the assembler."""

from collections.abc import Iterator
from contextlib import contextmanager

from ulpcheck.errors import BackendError
from ulpcheck.ptx import outline
from ulpcheck.ptx.reader import read
from ulpcheck.ptx.refusals import MalformedPtx
from ulpcheck.ptx.syntax import Program
from ulpcheck.toolchain.link import to_cubin

_OLDEST_TARGET = 90  # PTX for an older target assembles for this one too.
_OLDEST_VERSION = (8, 0)  # Every assembler that ulpcheck supports knows it.


def read_ptx(text: str) -> Program:
    """Parse PTX. Raises UsageError if it is malformed, or BackendError if it is only unfamiliar."""
    with blaming_only_invalid(text, "Write that line another way."):
        return read(text)


@contextmanager
def blaming_only_invalid(text: str, advice: str) -> Iterator[None]:
    """Turn a complaint about a line of `text` into a refusal, unless the assembler objects too."""
    try:
        yield
    except MalformedPtx as error:
        if _is_invalid(text):
            raise
        statement = " ".join(text.split("\n")[error.line - 1].split())
        raise BackendError(
            f"ulpcheck does not support the form of PTX line {error.line}, {statement[:120]!a}. "
            + advice
        ) from error


def _is_invalid(text: str) -> bool:
    if _assembles(text, _target(text)):
        return False
    # PTX that is newer than the assembler may have forms that neither of us knows.
    version = outline.version(text) or _OLDEST_VERSION
    is_newer = version > _OLDEST_VERSION and not _knows(version) and _knows(_OLDEST_VERSION)
    return not is_newer


def _target(text: str) -> str:
    for word in outline.target_words(text):
        generation = word.removeprefix("sm_").rstrip("af")
        if generation.isdecimal() and int(generation) >= _OLDEST_TARGET:
            return word
    return f"sm_{_OLDEST_TARGET}"


def _knows(version: tuple[int, int]) -> bool:
    major, minor = version
    return _assembles(f".version {major}.{minor}\n.target sm_90\n.address_size 64\n", "sm_90")


def _assembles(text: str, arch: str) -> bool:
    source = text.lstrip("\ufeff").encode(errors="replace") + b"\0"
    try:
        to_cubin("PTX", [source], [f"-arch={arch}", "-no-cache"], "could not assemble it")
    except BackendError:
        return False
    return True
