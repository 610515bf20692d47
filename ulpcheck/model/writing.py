"""Writes to files and standard streams.

A file is written whole or not at all, since a part of one could pass for the whole.
"""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TextIO

from ulpcheck.errors import ReaderLeft, UsageError

STANDARD_OUTPUT = "-"  # As the name of a file to write.


@contextlib.contextmanager
def replacing(target: Path, draft_name: str = "") -> Iterator[IO[bytes]]:
    """Yield a draft that takes the place and the mode of `target` if the block ends normally.

    A writer that holds a lock may name the draft, and so clear away what a killed writer left.
    """
    draft = target.with_name(draft_name or f".ulpcheck-{os.urandom(6).hex()}.part")
    draft.unlink(missing_ok=True)
    try:
        with draft.open("xb") as file:
            # Before any data, so that a private file's contents are never open to others.
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield file
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def create(path: Path, data: bytes, advice: str) -> None:
    """Write a file that must be new, or else give the advice. A part of it is not left behind."""
    try:
        path.touch(exist_ok=False)
        try:
            path.write_bytes(data)
        except OSError:
            path.unlink()
            raise
    except FileExistsError:
        raise UsageError(f"{path} already exists, and was left as it is. {advice}") from None
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from None


def writing(destination: str) -> contextlib.AbstractContextManager[IO[bytes]]:
    """Open a path that a user gave. A link stays a link, and a device or a pipe is written to."""
    is_stream = destination.startswith(("/dev/std", "/dev/fd/"))
    if is_stream or (os.path.exists(destination) and not os.path.isfile(destination)):
        return open(destination, "ab")
    return replacing(Path(os.path.realpath(destination)))


@contextlib.contextmanager
def flushing(stream: TextIO) -> Iterator[None]:
    """Flush what the block writes. A failure is a UsageError, or ReaderLeft for a closed pipe."""
    try:
        yield
        stream.flush()
    except OSError as error:
        # What is still buffered would fail again as Python exits, and change the exit code.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if isinstance(error, BrokenPipeError):  # A reader such as `head` may stop early.
            raise ReaderLeft from None
        raise UsageError(f"The output cannot be written: {error.strerror}.") from None
