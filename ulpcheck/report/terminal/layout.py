"""Lays out tables and paragraphs as lines of one fixed width, whatever the terminal's is."""

from collections.abc import Iterable

import rich.table
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.text import Text

from ulpcheck.report.tables import Table, Verdict

WIDTH = 100
BLANK = Text()
BARS = "▁▂▃▄▅▆▇█"

# The reports' own symbols, for a terminal that is not UTF-8.
ASCII_SYMBOLS = str.maketrans(f"{BARS}·†…─┬×−–", "_.:-=+*#|+~-+x--") | str.maketrans(
    {"≥": ">=", "≤": "<=", "≠": "!=", "→": "->", "±": "+-"}
)

_STYLES = {"pass": "green", "known": "yellow", "fail": "bold red"}
_GAP = 2
_CONSOLE = Console(width=WIDTH, height=25, legacy_windows=False)  # It measures, and never prints.


def fits(rows: Table) -> bool:
    """Whether a table can be shown with no cell wrapped."""
    columns = rows[0] if rows else ()
    widths = [max(cell_len(c.title), *(cell_len(str(row[c])) for row in rows)) for c in columns]
    return sum(widths) + _GAP * (len(widths) - 1) <= WIDTH


def table(rows: Table) -> list[Text]:
    """A table's lines, or none if it has no rows. Text that is too wide wraps; numbers do not."""
    if not rows:
        return []
    grid = rich.table.Table(box=None, padding=(0, _GAP, 0, 0), pad_edge=False)
    for column in rows[0]:
        justify: JustifyMethod = "right" if column.numeric else "left"
        grid.add_column(
            Text(column.title), justify=justify, no_wrap=column.numeric, overflow="fold"
        )
    for row in rows:
        # Rich would read a plain string as markup.
        cells = row.values()
        grid.add_row(
            *(Text(c.text, _STYLES[c.status]) if isinstance(c, Verdict) else Text(c) for c in cells)
        )
    lines = [
        Text.assemble(*((piece.text, piece.style or "") for piece in line))
        for line in _CONSOLE.render_lines(grid, pad=False)
    ]
    for line in lines:
        line.rstrip()
    return lines


def wrap(text: str, width: int) -> list[str]:
    if cell_len(text) <= width:
        return [text]
    return [line.plain.rstrip() for line in Text(text).wrap(_CONSOLE, width)]


def paragraph(text: str, style: str = "") -> list[Text]:
    """A paragraph's lines, or none if it is empty."""
    return [Text(line, style) for line in wrap(" ".join(text.split()), WIDTH) if line]


def paragraphs(texts: Iterable[str], style: str = "") -> list[Text]:
    return [line for text in texts for line in paragraph(text, style)]
