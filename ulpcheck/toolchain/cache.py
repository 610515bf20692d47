"""A disk cache that any number of runs can share. A damaged entry is a miss, never a result."""

import contextlib
import hashlib
import os
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path

import platformdirs

from ulpcheck.model.writing import replacing

MAX_BYTES = 512 << 20

_CHECKSUM_BYTES = 32
_BLOCK_BYTES = 4096  # The least that a file takes on most disks.
_ABANDONED_AFTER = 24 * 3600  # Seconds after which a draft's writer is taken to have been killed.
# Only files with such names are ever deleted, since the folder may hold others.
_ENTRY = re.compile(r"[0-9a-f]{40}")
_DRAFT = re.compile(r"\.ulpcheck-[0-9a-f]+\.part")

_COUNTING = threading.Lock()
_ALLOWANCE: dict[Path, int] = {}  # The bytes that this process may add before it measures again.


def directory() -> Path:
    if chosen := os.environ.get("ULPCHECK_CACHE_DIR"):
        return Path(chosen)
    return platformdirs.user_cache_path("ulpcheck", appauthor=False)


def key(*parts: object) -> str:
    """A name for whatever `parts` determine. Each part must have a stable `repr`."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:40]


def _checksum(name: str, payload: bytes) -> bytes:
    # The name is included, so that a whole entry stored under another's name is a miss too.
    return hashlib.sha256(name.encode() + payload).digest()


def read(name: str) -> bytes | None:
    """An entry's payload, or None if it is missing or damaged."""
    path = directory() / name
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # Marks it as used. Many file systems do not record reads.
    payload = entry[_CHECKSUM_BYTES:]
    return payload if entry[:_CHECKSUM_BYTES] == _checksum(name, payload) else None


def _evict(folder: Path, most_bytes: int) -> None:
    """Delete abandoned drafts, and the least recently used entries that are over `most_bytes`.

    It takes no lock: a run whose entry is deleted has either opened it already, or has a miss.
    """
    entries = []
    for name in os.listdir(folder):
        with contextlib.suppress(OSError):  # Another run may have deleted it.
            status = os.lstat(path := os.path.join(folder, name))
            if _ENTRY.fullmatch(name):
                entries.append((status.st_mtime, max(status.st_size, _BLOCK_BYTES), path))
            elif _DRAFT.fullmatch(name) and time.time() - status.st_mtime > _ABANDONED_AFTER:
                os.unlink(path)
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > most_bytes:
            with contextlib.suppress(OSError):
                os.unlink(path)


def _keep_to_limit(folder: Path, added: int) -> None:
    """Measure the cache at a process's first new entry, and after each eighth of the limit."""
    with _COUNTING:
        _ALLOWANCE[folder] = _ALLOWANCE.get(folder, 0) - max(added, _BLOCK_BYTES)
        if _ALLOWANCE[folder] < 0:
            _ALLOWANCE[folder] = MAX_BYTES // 8
            _evict(folder, MAX_BYTES - _ALLOWANCE[folder])


def write(name: str, payload: bytes) -> None:
    """Store an entry if the disk allows. A full or read-only cache only costs time."""
    folder, entry = directory(), _checksum(name, payload) + payload
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        is_new = not (folder / name).exists()
        with replacing(folder / name) as file:
            file.write(entry)
        if is_new:  # So a warm run never lists the folder.
            _keep_to_limit(folder, len(entry))


def cached(name: str, make: Callable[[], bytes]) -> bytes:
    """The stored payload, or else what `make` returns, which is then stored."""
    payload = read(name)
    if payload is None:
        payload = make()
        write(name, payload)
    return payload
