"""Where a kernel's code is, and all that can be asked of it without building it."""

import dataclasses
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from ulpcheck.floats.dtypes import Dtype
from ulpcheck.model.key import Key
from ulpcheck.model.location import Location


@dataclass(frozen=True)
class Mode:
    """One way to build a kernel, such as with fast math."""

    name: str
    flags: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()  # NAME or NAME=VALUE
    env: tuple[tuple[str, str], ...] = ()
    tuning: int = 0  # Which config an autotuned kernel takes, from 1. With 0 it takes each in turn.

    def in_tuning(self, number: int) -> "Mode":
        """This mode for one config. The first keeps the name, and the second is NAME.2."""
        name = f"{self.name}.{number}" if number > 1 else self.name
        return dataclasses.replace(self, name=name, tuning=number)


def split_tuning(name: str) -> tuple[str, int]:
    """The mode's name and the config's number in a name such as precise.2. It is 0 if none."""
    parts = re.fullmatch(r"(.+)\.([2-9]|[1-9]\d{1,3})", name)
    return (parts[1], int(parts[2])) if parts else (name, 0)


@dataclass(frozen=True, kw_only=True)
class Source(ABC):
    """A kernel's code, for one dtype and mode.

    Each kind of source is a frozen subclass in frontends/, with a field for each of its `KEYS`.
    """

    TITLE: ClassVar[str]  # What a message calls this kind.
    KEYS: ClassVar[Mapping[str, Key]] = {}
    CHOSEN_BY: ClassVar[str | None]  # The key that makes a kernel one of this kind.
    # Where several kinds are chosen by one key, the key `language` tells them apart. By default
    # it follows the suffix of an included file.
    LANGUAGE: ClassVar[str] = ""
    SUFFIXES: ClassVar[tuple[str, ...]] = ()

    has_code: ClassVar[bool] = True  # ulpcheck can run it.
    takes_flags: ClassVar[bool] = False  # ulpcheck compiles it, with the mode's flags.
    takes_env: ClassVar[bool] = False  # It runs with the mode's environment variables.
    takes_rows: ClassVar[bool] = False  # It can be a row kernel.
    # It indexes the arrays itself, so it may skip an element or treat some unlike the others.
    has_lanes: ClassVar[bool] = True
    # The dtypes whose subnormals its language always flushes, so that a budget allows it unasked.
    flushed_dtypes: ClassVar[tuple[str, ...]] = ()

    directory: Path = Path()  # The config's folder, in which relative names are looked for.
    unused: tuple[tuple[str, Any], ...] = ()  # The keys given for it that only other kinds read.

    def given(self, key: str, default: Any = None) -> Any:
        """The value of a source key, whether or not this kind reads it."""
        return getattr(self, key) if key in self.KEYS else dict(self.unused).get(key, default)

    @classmethod
    def narrowed(cls, code: object, directory: Path) -> "type[Source]":
        """The kind for this value of `CHOSEN_BY`, where only the code itself can tell."""
        return cls

    @classmethod
    def default_modes(cls, cases: Sequence[str]) -> Sequence[str]:
        """The modes to audit if none is named. `cases` are those that have code of their own."""
        return cases or ["precise"]

    @property
    def expression(self) -> str:
        """The text that computes one result, if the code is given so."""
        return ""

    def argument_text(self) -> str:
        """Text that names those of x, y, z and w that the code takes. Empty if it does not say."""
        return ""

    def default_reference(
        self, name: str, dtype: Dtype, arguments: Mapping[str, Dtype], mode: Mode
    ) -> str | None:
        """The `ref` that the code itself implies, for the kernel of this name and these dtypes."""
        return None

    @abstractmethod
    def fingerprint(self) -> str:
        """A short hash of the code as written. A baseline holds it, to say what was edited."""

    def for_variants(self) -> "Source":
        """The same code, quicker to compile with many sets of flags. Its hash may differ."""
        return self

    def definition(self) -> Location | None:
        """The file and line that define the kernel, if they can be found."""
        return None

    def included_files(self, mode: Mode) -> Sequence[Path]:
        """The files that the code reads without a key naming them. No report may overwrite one."""
        return ()


# The table of front ends, as config/ is handed it.
FrontEnds = Sequence[type[Source]]
