"""The words for a row kernel's rows."""

from ulpcheck.model.kernel import Kernel
from ulpcheck.model.rows import ShownRow
from ulpcheck.report.wording.text import printable

NAME_LEGEND = (
    "A row is named PATTERN:LENGTH:log2 SIZE:DETAIL:SEED. `ulpcheck eval` runs it again, and with "
    "--save row.npy writes it."
)


def tried_noun(kernel: Kernel) -> str:
    """What a kernel's counts are of."""
    return "row" if kernel.rows else "input"


def row_condition(row: ShownRow) -> str:
    """Such as "when the first 16 entries are -inf, in a row of 33"."""
    return f"when {printable(row.condition)}, in a row of {row.cols:,}"


def row_phrase(row: ShownRow) -> str:
    """Such as "entry 3 of a row of 33 (the first 16 entries are -inf)"."""
    whole = f"a row of {row.cols:,} ({printable(row.condition)})"
    return whole if row.column is None else f"entry {row.column:,} of {whole}"
