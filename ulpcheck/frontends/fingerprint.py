"""The hash of a kernel's source that a baseline holds."""

import hashlib
from pathlib import Path

from ulpcheck.model.source import Source
from ulpcheck.reference.stale_modules import contents


def _contents(path: Path) -> bytes:
    """A file's bytes. They are empty for a header found elsewhere, or an installed module."""
    return (contents(path) or b"").replace(b"\r\n", b"\n")


def source_hash(source: Source, *files: Path) -> str:
    """The hash of a CUDA, PTX or Python source and its own files.

    Baselines hold it, so the parts and their order are fixed, keys that go unused included.
    """
    parts = (
        *(source.given(key, "") for key in ("expr", "code", "entry")),
        source.given("args", ()),
        str(source.given("python", "")),
        *map(_contents, (*source.given("include", ()), *files)),
    )
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
