"""Refuses, before any work, a file that cannot be written or that ulpcheck reads."""

import importlib.machinery
import os
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

from ulpcheck.config.cases import every_value
from ulpcheck.config.file import Config
from ulpcheck.config.settings import Settings
from ulpcheck.errors import UsageError
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.writing import STANDARD_OUTPUT

# These are refused by their names. Which modules a callable imports is known only once it has run,
# and another command may read a header, a config or a baseline that this one does not.
_ROLE_BY_SUFFIX = {
    **dict.fromkeys(importlib.machinery.all_suffixes(), "is a Python module"),
    **dict.fromkeys((".cu", ".cuh", ".h", ".hpp", ".metal", ".ptx"), "is source code"),
    ".toml": "is a config",
    ".baseline": "is a baseline",
}


def _identity(path: str | Path) -> Hashable:
    """A value that is equal for every link to a file and every spelling of its path."""
    place = os.path.realpath(path)
    try:
        status = os.stat(place)
    except OSError:
        return os.path.normcase(place)
    return status.st_dev, status.st_ino


def _refusal(destination: str, role: str) -> UsageError:
    return UsageError(f"{destination} {role}, and would be overwritten. Write to another file.")


def check_destinations(destinations: Sequence[str]) -> None:
    """Refuse a place that a report cannot go to, before any work is lost to a mistyped folder."""
    refuse_by_suffix(destinations)
    places = [_identity(destination) for destination in destinations]
    for destination, place in zip(destinations, places, strict=True):
        if places.count(place) > 1 and place != _identity(os.devnull):
            raise UsageError(f'Two reports cannot both go to "{destination}". Give each its own.')
        folder = os.path.dirname(destination) or "."
        misplaced = os.path.isdir(destination) or not os.path.isdir(folder)
        if destination != STANDARD_OUTPUT and misplaced:
            raise UsageError(
                f"{destination} cannot be written. Name a file in a folder that exists."
            )


def refuse(destinations: Sequence[str], files: Iterable[object], role: str) -> None:
    """Refuse a destination that is a path among `files`. `role` follows its name in the error."""
    written = {_identity(name): name for name in destinations if name != STANDARD_OUTPUT}
    if not written:
        return
    for file in (each for each in files if isinstance(each, Path)):
        is_device = os.path.exists(file) and not os.path.isfile(file)
        if not is_device and (destination := written.get(_identity(file))):
            raise _refusal(destination, role)


def refuse_by_suffix(destinations: Sequence[str]) -> None:
    """Refuse an existing file whose name shows it to be code, a config or a baseline."""
    for destination in filter(os.path.isfile, destinations):
        for name in (destination, os.path.realpath(destination)):
            if role := _ROLE_BY_SUFFIX.get(Path(name).suffix.lower()):
                raise _refusal(destination, role)


def refuse_project_files(destinations: Sequence[str], config: Config, options: Settings) -> None:
    """Refuse the config, its baseline, and each file that it or an option names."""
    refuse(destinations, [config.default_baseline], "is the baseline")
    refuse(destinations, [config.path], "is the config")
    refuse(destinations, [config.baseline], "is a baseline")
    for settings in (options, config.shared, *(k.settings for k in config.kernels.values())):
        refuse(destinations, every_value(tuple(settings.source.values())), "is source code")
        refuse(destinations, settings.inputs or (), "holds your own inputs")


def refuse_included_files(destinations: Sequence[str], kernels: Sequence[Kernel]) -> None:
    """Refuse any file that the kernels' code includes, at any depth."""
    if not any(map(os.path.isfile, destinations)):
        return
    for kernel in kernels:
        for build in kernel.builds:
            refuse(destinations, build.source.included_files(build.mode), "is source code")
