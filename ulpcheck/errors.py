"""The errors that users see. Each says what happened and what to do, and carries its exit code."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator


class UlpcheckError(Exception):
    """Base of every error that ulpcheck raises on purpose."""

    exit_code = 2


class UsageError(UlpcheckError):
    """Bad usage, config, source or input file."""


class BackendError(UlpcheckError):
    """The backend cannot run here, or failed."""

    exit_code = 3


class ReaderLeft(Exception):
    """The reader of standard output has stopped early, as `head` does, so the work is over."""


@contextlib.contextmanager
def within(place: str) -> Iterator[None]:
    """Put `place` before the message of any UsageError."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from None


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "2,048 rows"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def suggest(word: str, known: Iterable[str]) -> str:
    """The sentence that follows "there is no such name": the nearest one, or else the choices."""
    names = sorted(known)
    if close := difflib.get_close_matches(word.lower(), names, n=1):
        return f'Did you mean "{close[0]}"?'
    return f"Choose from: {', '.join(names[:30])}{', ...' if len(names) > 30 else '.'}"
