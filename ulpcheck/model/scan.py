"""What a scan finds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ulpcheck.errors import UsageError
from ulpcheck.model.harm import harm
from ulpcheck.model.location import Location
from ulpcheck.model.origin import ErrorOrigin
from ulpcheck.model.result import Example, Report, Result

# The least harm of a serious finding: an error of 3% in an everyday result, or a wrong class at
# an input of up to about 30,000.
SERIOUS_HARM = 0.03


class NeedsReference(UsageError):
    """A row kernel, which has no formula to be audited against."""


class UnreadableFile(UsageError):
    """A whole file or folder that a scan goes without."""


@dataclass(frozen=True)
class Finding:
    """The gravest failure of one function, in any dtype and mode."""

    result: Result
    example: Example
    origin: ErrorOrigin | None  # None if the step at fault could not be found.
    only_in_mode: bool  # Another mode was audited, and does far better.

    @property
    def harm(self) -> float:
        return harm(self.example)

    @property
    def is_serious(self) -> bool:
        return self.harm >= SERIOUS_HARM


@dataclass(frozen=True)
class AuditedFunction:
    name: str
    location: Location
    results: tuple[Result, ...]
    tables: tuple[Mapping[str, Any], ...]  # For each dtype, the keys that declare it in a config.
    finding: Finding | None = None
    # Its serious error is born on the same line as that of a function which ranks above it.
    is_repeat: bool = False


@dataclass(frozen=True)
class Scan:
    functions: tuple[AuditedFunction, ...]  # The worst first.
    report: Report  # Their results in the same order, and all that was skipped.
