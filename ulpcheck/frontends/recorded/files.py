"""Chooses a file's format, and streams its rows in or out."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np

from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import DTYPES, Array, Dtype, find_dtype
from ulpcheck.frontends.recorded import binary
from ulpcheck.frontends.recorded.numbers import write_cells
from ulpcheck.frontends.recorded.reading import Reading, Rows
from ulpcheck.frontends.recorded.table import TextTable
from ulpcheck.model.files import decode, encoding_of
from ulpcheck.model.writing import flushing, writing

NOTATIONS = ("decimal", "hex", "bits")

# A text format here is the one that is written; any notation is read.
_BY_SUFFIX = {
    ".npy": "npy",
    **dict.fromkeys((".bin", ".raw", *(f".{name}" for name in DTYPES)), "raw"),
    **dict.fromkeys((".txt", ".csv", ".tsv"), "decimal"),
    ".wc": "hex",
}
_SEPARATORS = {".csv": ",", ".wc": ",", ".tsv": "\t"}
_PACKED = {b"PK\x03\x04": "a zip archive (.npz, .pt or .xlsx)", b"\x1f\x8b\x08": "compressed"}


@dataclass(frozen=True)
class Opened:
    count: int | None  # Only binary files say in advance how many rows they have.
    most: int  # An upper bound on the count.
    rows: Iterator[Rows]
    warnings: Callable[[], list[str]] = list  # Call it after the rows have been read.


def _open(reading: Reading, file: IO[bytes]) -> Opened:
    start = file.read(4096)
    file.seek(0)
    suffix = reading.path.suffix.lower()
    named = _BY_SUFFIX.get(suffix) or reading.format
    if start.startswith(binary.NPY_MAGIC):
        count, rows = binary.read_npy(reading, file)
        return Opened(count, count, rows)
    if not start:
        raise reading.error("it is empty.")
    said_to_be_text = suffix in _BY_SUFFIX and reading.format in NOTATIONS and _is_text(start)
    if named == "raw" and not said_to_be_text:
        if _is_text(start) and reading.format != "raw":
            raise reading.error("it holds text, but is named as raw binary. Rename it to .txt.")
        count, rows = binary.read_raw(reading, file)
        return Opened(count, count, rows)
    for magic, what in _PACKED.items():
        if start.startswith(magic):
            raise reading.error(f"it is {what}. Save the array itself, as .npy, .bin or text.")
    if named == "npy":
        raise reading.error("it has no .npy header. If it is raw binary, rename it to .bin.")
    if _is_binary(start):
        fix = "rename it to .bin"
        if suffix not in _BY_SUFFIX and reading.is_recording:
            fix += " or pass --format raw"
        raise reading.error(f"it is neither text nor .npy. If it is raw binary, {fix}.")
    table = TextTable(reading, file, encoding_of(start))
    return Opened(None, os.fstat(file.fileno()).st_size, iter(table), table.warnings)


def _is_binary(start: bytes) -> bool:
    """Whether over 1% of it is control characters, or it is one line with hardly any ASCII."""
    text = decode(start)
    controls = len(re.findall("[\x00-\x08\x0e-\x19]", text))
    plain = len(re.findall("[ -~]", text))
    return controls > len(text) // 100 + 1 or ("\n" not in text and plain < len(text) / 10)


def _is_text(start: bytes) -> bool:
    """Whether it is lines of printable ASCII, which no real run of floats is."""
    return (
        b"\n" in start
        and all(32 <= byte < 127 or byte in b"\t\r\n" for byte in start)
        and len(start) > 8
    )


@contextlib.contextmanager
def open_rows(reading: Reading) -> Iterator[Opened]:
    """Open a file in any format. A failure to read it, now or later, is a UsageError."""

    def guarded(rows: Iterator[Rows]) -> Iterator[Rows]:
        with _reporting(f"{reading.path} cannot be read"):
            yield from rows

    with contextlib.ExitStack() as stack:
        with _reporting(f"{reading.path} cannot be read"):
            if reading.path.exists() and not reading.path.is_file():
                raise reading.error("it is not a regular file. Save the values to one.")
            opened = _open(reading, stack.enter_context(reading.path.open("rb")))
        yield replace(opened, rows=guarded(opened.rows))


@contextlib.contextmanager
def _reporting(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"{what}: {error.strerror}.") from None


def stated_dtype(paths: Iterable[Path]) -> Dtype | None:
    """The float dtype of these files, if all are .npy files of the same one."""
    names = set()
    for path in paths:
        if not os.path.isfile(path):
            return None
        try:
            stored = np.load(path, mmap_mode="r").dtype
        except Exception:  # It fails in many ways, and reading the rows will say which.
            return None
        names |= {each.name for each in [stored[name] for name in stored.names or ()] or [stored]}
    dtype = find_dtype(names.pop()) if len(names) == 1 else None
    return dtype if dtype and dtype.is_float else None


def format_to_write(destination: str, chosen: str = "") -> str:
    named = "decimal" if destination == "-" else _BY_SUFFIX.get(Path(destination).suffix.lower())
    if not (chosen or named):
        raise UsageError(
            f"The name {destination} does not say which format to write. End it in .npy, .bin, "
            ".txt or .csv, or pass --format."
        )
    both_are_text = {chosen, named} <= {*NOTATIONS}
    if chosen and named and destination != "-" and chosen != named and not both_are_text:
        raise UsageError(f"{destination} is not a name for --format {chosen}. Change one of them.")
    return chosen or str(named)


@contextlib.contextmanager
def created(destination: str) -> Iterator[IO[bytes]]:
    """Open the file to write, or standard output for -."""
    with _reporting(f"{destination} cannot be written"):
        if destination == "-":
            with flushing(sys.stdout):
                yield sys.stdout.buffer
        else:
            with writing(destination) as file:
                yield file


def write_rows(
    destination: str,
    format: str,
    dtypes: Mapping[str, Dtype],
    count: int,
    chunks: Iterable[Sequence[Array]],
) -> None:
    """Write `count` rows, which come as chunks of bits for each column. - is standard output."""
    separator = _SEPARATORS.get(Path(destination).suffix.lower(), " ")
    with created(destination) as file:
        if format == "npy":
            binary.write_npy_header(dtypes, count, file)
        for chunk in chunks:
            if format not in NOTATIONS:
                file.write(binary.records(dtypes, chunk))
                continue
            pairs = zip(chunk, dtypes.values(), strict=True)
            rows = zip(*(write_cells(bits, dtype, format) for bits, dtype in pairs), strict=True)
            file.write("".join([separator.join(row) + "\n" for row in rows]).encode())
