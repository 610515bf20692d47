"""What `check` makes of a report."""

from dataclasses import dataclass, field
from typing import Literal

from ulpcheck.model.location import Location
from ulpcheck.model.result import Example

Level = Literal["failure", "note", "improvement"]


@dataclass(frozen=True)
class Finding:
    """Something to tell the maintainer. Empty names mean that it is about the whole check."""

    level: Level
    text: str  # Plain sentences.
    kernel: str = ""
    dtype: str = ""
    mode: str = ""
    regime: str = ""
    command: str = ""  # A shell command that reproduces it, proves it or locks it in.
    location: Location | None = None  # The kernel's table in the config.
    uncompared: bool = False  # It may be a regression, but the baseline is too old to tell.
    example: Example | None = field(default=None, compare=False, repr=False)  # It shows a fault.


@dataclass(frozen=True)
class Gate:
    """A result passes the gate unless a failure names it, even if it is known to break a budget."""

    findings: tuple[Finding, ...]

    @property
    def passed(self) -> bool:
        return not any(finding.level == "failure" for finding in self.findings)
