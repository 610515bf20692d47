"""Standard output and standard error, which may be closed, full, or read by a CI runner."""

import contextlib
import io
import os
import re
import sys
from typing import TextIO

from ulpcheck.errors import ReaderLeft, UsageError
from ulpcheck.model.writing import flushing

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]")
# GitHub's runner obeys a line that begins with "::" after any indent, and "##[" anywhere.
_INDENT_OF_COMMAND = re.compile(r"^([^\S\n]*)(?=::)", re.MULTILINE)


def prepare_streams() -> None:
    """Open the null device for each closed standard stream, and let any character be printed."""
    # The lowest free descriptor is taken first. Left free, it would go to the next file opened,
    # which would then receive whatever a compiler or a kernel prints.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, open(os.devnull, "w", errors="replace"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")


def send(stream: TextIO, data: str | bytes) -> None:
    """Write and flush. A failure is a UsageError, unless the reader has merely left."""
    with contextlib.suppress(ReaderLeft), flushing(stream):
        if isinstance(data, str):
            stream.write(data)
        else:
            stream.buffer.write(data)


def send_if_possible(stream: TextIO, text: str) -> None:
    """Write text whose loss must not change the exit code."""
    with contextlib.suppress(UsageError):
        send(stream, text)


def without_leading_colons(text: str) -> str:
    """Text in which each line that began with "::" has a bar before it."""
    # The bar takes the place of a space, so that a compiler's caret still points at its column.
    return _INDENT_OF_COMMAND.sub(lambda indent: "|" + indent[1][1:], text)


def tell(message: str) -> None:
    """Print a message on standard error, with nothing that a terminal or a CI runner would obey."""
    text = _CONTROLS.sub("?", message).replace("##[", "## [")
    send_if_possible(sys.stderr, f"{without_leading_colons(text)}\n")
