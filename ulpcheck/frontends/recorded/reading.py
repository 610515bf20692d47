"""What is wanted from a file, whatever its format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ulpcheck.errors import UsageError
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
    path: Path
    columns: Mapping[str, Dtype]
    format: str = ""
    # A recording must give each value's very bits. A list of hard cases is rounded to the dtype.
    is_recording: bool = False
    optional: Mapping[str, Dtype] = field(default_factory=dict)  # These come first, if at all.
    warnings: list[str] = field(default_factory=list)  # Filled in as the file is read.

    @property
    def dtypes(self) -> dict[str, Dtype]:
        return {**self.optional, **self.columns}

    def error(self, cause: str, line: int = 0) -> UsageError:
        return UsageError(f"{self.path}{f', line {line}' if line else ''}: {cause}")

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
        wanted_names = ", ".join(self.columns)
        raise self.error(
            f"it has {len(filled)} column{'s' * (len(filled) != 1)}, and the kernel needs "
            f"{len(self.columns)} ({wanted_names}). "
            + (
                f"Call them {wanted_names} in a header row, or remove the others."
                if len(filled) > len(self.columns)
                else "Give the inputs and the outputs together, or each in a file of its own."
                if GOT in self.columns
                else "Give a column for each argument."
            )
        )
