"""Refuses, before any work, to write over a file that ulpcheck reads."""

import importlib.machinery
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ulpcheck.errors import UsageError

if TYPE_CHECKING:
    from ulpcheck.config.file import Config
    from ulpcheck.config.keys import Table
    from ulpcheck.model.kernel import Kernel

STANDARD_OUTPUT = "-"

# These are spared by their names. Which modules a callable imports is known only once it has run,
# and another command may read a header, a config or a baseline that this one does not.
_ROLE_BY_SUFFIX = {
    **dict.fromkeys(importlib.machinery.all_suffixes(), "is a Python module"),
    **dict.fromkeys((".cu", ".cuh", ".h", ".hpp", ".ptx"), "is source code"),
    ".toml": "is a config",
    ".baseline": "is a baseline",
}
_ROLE_BY_KEY = {
    "include": "is source code",
    "ptx": "is source code",
    "inputs": "holds your own inputs",
    "baseline": "is a baseline",
}


def identity(path: str | Path) -> Hashable:
    """A value that is equal for every link to a file and every spelling of its path."""
    place = os.path.realpath(path)
    try:
        status = os.stat(place)
    except OSError:
        return os.path.normcase(place)
    return status.st_dev, status.st_ino


def _refusal(destination: str, role: str) -> UsageError:
    return UsageError(f"{destination} {role}, and would be overwritten. Write to another file.")


def spare(destinations: Sequence[str], files: Iterable[Path], role: str) -> None:
    """Refuse a destination that is one of `files`. `role` follows its name in the error."""
    written = {identity(name): name for name in destinations if name != STANDARD_OUTPUT}
    for file in files if written else ():
        is_device = os.path.exists(file) and not os.path.isfile(file)
        if not is_device and (destination := written.get(identity(file))):
            raise _refusal(destination, role)


def spare_by_suffix(destinations: Sequence[str]) -> None:
    """Refuse an existing file whose name shows it to be code, a config or a baseline."""
    for destination in destinations:
        place = Path(os.path.realpath(destination))
        for name in (Path(destination), place) if os.path.isfile(place) else ():
            if role := _ROLE_BY_SUFFIX.get(name.suffix.lower()):
                raise _refusal(destination, role)


def _paths_in(value: object) -> Iterator[Path]:
    """The paths that a key holds, for any dtype and mode."""
    from ulpcheck.config.keys import ByCase

    if isinstance(value, Path):
        yield value
    elif isinstance(value, tuple | ByCase):
        for item in value.cases.values() if isinstance(value, ByCase) else value:
            yield from _paths_in(item)


def spare_project(destinations: Sequence[str], config: "Config", options: "Table") -> None:
    """Refuse the config, its baseline, and each file that it or an option names."""
    from ulpcheck.config.file import BASELINE_NAME

    folder = config.path.parent if config.path else Path()
    spare(destinations, [folder / BASELINE_NAME], "is the baseline")
    spare(destinations, _paths_in(config.path), "is the config")
    tables: list[Mapping[str, object]] = [options, config.shared]
    tables += [kernel.keys for kernel in config.kernels.values()]
    for key, role in _ROLE_BY_KEY.items():
        spare(destinations, (path for table in tables for path in _paths_in(table.get(key))), role)


def spare_headers(destinations: Sequence[str], kernels: "Sequence[Kernel]") -> None:
    """Refuse any file that the kernels' code includes, at any depth."""
    if not any(map(os.path.isfile, destinations)):
        return
    for kernel in kernels:
        for build in kernel.builds:
            spare(destinations, build.source.included_files(build.mode), "is source code")
