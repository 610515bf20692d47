"""The words for a row kernel's rows."""

from ulpcheck.model.kernel import Kernel
from ulpcheck.model.rows import ShownRow
from ulpcheck.report.wording.text import printable


def tried_noun(kernel: Kernel) -> str:
    """What a kernel's counts are of."""
    return "row" if kernel.rows else "input"


def row_phrase(row: ShownRow) -> str:
    """Such as "entry 3 of a row of 33 in which the first 16 entries are -inf,"."""
    whole = f"a row of {row.cols:,}, where {printable(row.condition)},"
    return whole if row.column is None else f"entry {row.column:,} of {whole}"
