"""A place in a source file or a config."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Location:
    """One line of a file. `Location()` stands for a place that is not known."""

    file: str = ""  # A path, or a name such as "expr" for code that is in no file.
    line: int = 0  # Counted from 1.
    inlined_at: "Location | None" = None  # The call, if the line is in an inlined function.
    text: str = ""  # The line itself, if it has been read.
