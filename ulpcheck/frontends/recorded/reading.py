"""What is wanted from a file, whatever its format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ulpcheck.errors import UsageError, counted
from ulpcheck.floats.dtypes import Array, Dtype

GOT = "got"  # The column of outputs.

# Some rows of a file: bit patterns, by column.
Rows = dict[str, Array]

# What a column may be called, best first.
_NAMES = {
    "x": ("x", "input", "inputs", "in", "arg", "argument"),
    "y": ("y",),
    "z": ("z",),
    "w": ("w",),
    GOT: (GOT, "actual", "output", "outputs", "out", "result", "results", "f(x)", "y"),
}


@dataclass(frozen=True)
class Reading:
    """A file, and the columns to read from it."""

    path: Path
    columns: Mapping[str, Dtype]
    format: str = ""
    # A recording must give each value's very bits. A list of hard cases is rounded to the dtype.
    is_recording: bool = False
    optional: Mapping[str, Dtype] = field(default_factory=dict)  # These come first, if at all.

    @property
    def dtypes(self) -> dict[str, Dtype]:
        return {**self.optional, **self.columns}

    def error(self, cause: str, line: int = 0) -> UsageError:
        place = f"{self.path}, line {line}" if line else self.path
        return UsageError(f"{place}: {cause}")

    def named(self, header: Sequence[str]) -> dict[str, int]:
        """The columns that a header names."""
        words = [word.strip().lower() for word in header]
        found: dict[str, int] = {}
        for column in self.dtypes:
            free = (name for name in _NAMES[column] if name in words and name not in found)
            if name := next(free, None):
                if words.count(name) > 1:
                    raise self.error(f'two columns are called "{name}". Rename one.')
                found[column] = words.index(name)
        return found

    def place(self, filled: Sequence[int], header: Sequence[str] = ()) -> dict[str, int]:
        """Where each column is: by its name, or else by its order among those that are `filled`."""
        named = self.named(header)
        spare = [index for index in filled if index not in named.values()]
        for wanted in (self.dtypes, self.columns):
            missing = [column for column in wanted if column not in named]
            # Beside a named output, an unnamed column is as likely a row number as an input.
            guess = len(missing) == len(spare) and not named.keys() >= self.columns.keys()
            if guess or not missing:
                places = named | dict(zip(missing, spare, strict=False))
                return {column: places[column] for column in wanted}
        names = ", ".join(self.columns)
        if len(filled) > len(self.columns):
            fix = f"Call them {names} in a header row, or remove the others."
        elif GOT in self.columns:
            fix = "Give the inputs and the outputs together, or each in a file of its own."
        else:
            fix = "Give a column for each argument."
        raise self.error(
            f"it has {counted(len(filled), 'column')}, and the kernel needs "
            f"{len(self.columns)} ({names}). {fix}"
        )
