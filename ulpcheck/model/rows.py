"""What sets a row kernel apart: its row lengths, its shapes, and the rows that a report shows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ulpcheck.errors import UsageError
from ulpcheck.reference.definition import Reference
from ulpcheck.reference.rows import result_width

OUT = "out"  # The result's name, beside those of the arguments.

MAX_COLS = 1 << 20
# Shorter than a warp, just over one, a whole number of blocks, and neither.
DEFAULT_COLS = (7, 33, 256, 1001, 4096)

WHOLE, SHARED, PER_ROW = "rows,cols", "cols", "rows"
SHAPES = (WHOLE, SHARED, PER_ROW)

# A row kernel's default regimes, in order, and what their rows are like.
FAMILIES = {
    "ordinary": "bell-shaped around 0",
    "positive": "all above 0",
    "offset": "a mean far from 0",
    "outlier": "one entry far larger",
    "constant": "all entries equal",
    "zero": "all entries 0",
    "ascending": "in rising order",
    "cancelling": "they add up to 0",
    "masked": "some entries are -inf",
    "NaN": "one entry is NaN",
}


@dataclass(frozen=True)
class RowLayout:
    """The arrays of a row kernel."""

    cols: tuple[int, ...]  # The row lengths to try, in ascending order.
    shapes: Mapping[str, str]  # One of SHAPES for each argument, and for OUT.
    any_length: bool  # No length was given, so the kernel is taken to work for all.
    reference: Reference | None = field(default=None, compare=False)

    def dimensions(self, name: str, rows: int, cols: int) -> tuple[int, ...]:
        """The shape of one array, as a kernel gets it."""
        width = self.width(name, cols)
        return {WHOLE: (rows, width), SHARED: (width,), PER_ROW: (rows,)}[self.shapes[name]]

    def takes(self, cols: int) -> bool:
        """Whether the reference has a meaning for rows of this length."""
        try:
            return self.width(OUT, cols) > 0
        except UsageError:
            return False

    def width(self, name: str, cols: int) -> int:
        """How many of an array's elements belong to one row."""
        if name == OUT and self.reference:  # It may give a result for only a part of the row.
            widths = {own: self.width(own, cols) for own in self.reference.arguments}
            return result_width(self.reference, widths, cols)
        return 1 if self.shapes[name] == PER_ROW else cols


@dataclass(frozen=True)
class ShownRow:
    """The row behind an example. The example's own figures are of one result in it."""

    name: str  # What `ulpcheck eval` takes to run it again. Empty for one that was typed in.
    family: str
    size: float  # The largest finite |x| in it.
    cols: int
    column: int | None  # That of the result. None if the row has only one.
    condition: str  # Such as "the first 16 entries are -inf".
    start: tuple[float, ...]  # Its first few values of x.
