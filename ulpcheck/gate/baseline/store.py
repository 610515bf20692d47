"""The baseline on disk. A reader sees the old file or the new one, whatever stops a writer."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from ulpcheck.errors import UsageError
from ulpcheck.gate.baseline.entry import Baseline
from ulpcheck.gate.baseline.text import baseline_text, parse_baseline
from ulpcheck.model.files import decode, read_at_most
from ulpcheck.model.writing import replacing

MAX_BYTES = 64 << 20


def _read_bytes(path: Path) -> bytes | None:
    if not os.path.lexists(path):
        return None
    if not os.path.isfile(path):
        raise UsageError(f"The baseline {path} is not a regular file. Check the path.")
    return read_at_most(
        path, MAX_BYTES, "is over 64 MiB, the limit for a baseline. Check the path."
    )


def read_baseline(path: Path) -> Baseline | None:
    """The entries in a baseline's file, or None if there is no such file."""
    data = _read_bytes(path)
    if data is None:
        return None
    return parse_baseline(decode(data), str(path))


@contextlib.contextmanager
def _holding(folder: Path) -> Iterator[None]:
    """Lets one writer into a folder at a time, and makes its renames last.

    The lock is on the folder itself, since a killed run would leave a lock file in the repository.
    """
    if sys.platform == "win32":
        yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        # Some network file systems can neither lock nor sync a folder.
        with contextlib.suppress(OSError):
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
        with contextlib.suppress(OSError):
            os.fsync(handle)
    finally:
        os.close(handle)


def update_baseline(path: Path, change: Callable[[Baseline], Baseline]) -> bool:
    """Apply `change` to the file as it is now, since another run may have written it meanwhile.

    Returns whether that changed anything.
    """
    target = Path(os.path.realpath(path))
    try:
        with _holding(target.parent):
            old = read_baseline(path)
            text = baseline_text(change(old or {}))
            if old is not None and text == baseline_text(old):
                return False
            if len(data := text.encode()) > MAX_BYTES:
                raise UsageError(f"{path} would be over 64 MiB. Split the config in two folders.")
            with replacing(target, draft_name=f".{target.name}.part") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}. It is unchanged.") from None
    return True
