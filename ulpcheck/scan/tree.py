"""Walks the paths of a scan, and reads a source file unless it is binary or huge."""

import errno
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from ulpcheck.errors import UsageError
from ulpcheck.model.files import decode, read_at_most
from ulpcheck.model.location import Location
from ulpcheck.model.result import Skipped
from ulpcheck.model.scan import UnreadableFile

MAX_BYTES = 4 << 20
UNIT_SUFFIXES = {".cu": "cuda", ".metal": "metal"}  # Of the files that are compiled on their own.
_HEADER_SUFFIXES = (".cuh", ".h", ".hh", ".hpp", ".hxx", ".inl", ".inc", ".cuinl")
_LOOP = "It is in a loop of links."


def skipped_file(path: Path, reason: str) -> Skipped:
    return Skipped(path.name, "", Location(path.as_posix()), UnreadableFile(reason))


def source_text(path: Path) -> str:
    """A source file's text, or a UsageError that says why it is not read."""
    limit = f"is larger than the {MAX_BYTES >> 20} MiB that a scan reads."
    text = decode(read_at_most(path, MAX_BYTES, limit))
    if "\0" in text or text.count("\ufffd") > len(text) / 4:
        raise UsageError(f"{path} is a binary file.")
    return text


def _is_source(path: Path) -> bool:
    return path.suffix.lower() in (*UNIT_SUFFIXES, *_HEADER_SUFFIXES)


def _linked_folder(link: Path) -> Skipped:
    if link.parent.resolve().is_relative_to(link.resolve()):
        return skipped_file(link, _LOOP)
    return skipped_file(link, "It is a link to a folder, which is scanned only if it is named.")


def walk(paths: Sequence[Path]) -> Iterator[Path | Skipped]:
    """Each source file once, in the order of their names. Hidden folders are left out."""
    for path in paths:
        if not os.path.lexists(path):
            raise UsageError(f"{path} does not exist. Name a source file or a folder.")
    seen: set[tuple[int, int]] = set()
    waiting = [(path, True) for path in reversed(paths)]
    while waiting:
        path, is_named = waiting.pop()
        is_wanted = is_named or _is_source(path)
        try:
            status = path.stat()
            is_folder = stat.S_ISDIR(status.st_mode)
            if is_folder and not is_named and path.name.startswith("."):
                continue
            if is_folder and not is_named and path.is_symlink():
                yield _linked_folder(path)
            elif (is_folder or is_wanted) and (status.st_dev, status.st_ino) not in seen:
                seen.add((status.st_dev, status.st_ino))
                if is_folder:
                    waiting += [(each, False) for each in sorted(path.iterdir(), reverse=True)]
                elif stat.S_ISREG(status.st_mode):
                    yield path
                else:
                    yield skipped_file(path, "It is not a regular file.")
        except OSError as error:
            if error.errno == errno.ELOOP:
                yield skipped_file(path, _LOOP)
            elif is_wanted or error.errno != errno.ENOENT:
                yield skipped_file(path, f"It cannot be read: {error.strerror}.")
