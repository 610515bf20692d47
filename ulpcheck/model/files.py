"""Reads a user's file, up to a limit, and turns its bytes into text."""

import json
from pathlib import Path

from ulpcheck.errors import UsageError


def read_at_most(path: Path, limit: int, too_large: str) -> bytes:
    """The file's bytes. `too_large` follows the path in the error for a file over the limit."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > limit:
        raise UsageError(f"{path} {too_large}")
    return data


def encoding_of(start: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, from a file's first bytes."""
    return json.detect_encoding(start)


def decode(data: bytes) -> str:
    """The text of a source file, a baseline or a table. A stray byte spoils only itself."""
    return data.decode(encoding_of(data), errors="replace")


def decode_config(data: bytes) -> str:
    """The text of a config, whose names and paths must survive being saved as Windows-1252."""
    from charset_normalizer import from_bytes

    # With no sample to judge by, it takes the first that decodes, and cannot guess wrongly.
    candidates = ["utf_8", "utf_16", "cp1252", "latin_1"]
    found = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=candidates, preemptive_behaviour=False
    )
    return str(found.best())
