"""Lays out rows of text in columns."""

import re
from collections.abc import Sequence

from rich.cells import cell_len, chop_cells
from rich.text import Text

WIDTH = 100

Cell = str | Text

_GAP = 2
_NARROWEST = 8
_LONGEST_NUMBER = 25

# A line may break at any space but those inside a comparison or after a sign such as "≥".
_WORD = re.compile(r"(?:[≥≤] )?\S+(?: [<>≤≥=≠] \S+)*")


def wrap(text: str, width: int) -> list[str]:
    if cell_len(text) <= width:
        return [text]
    phrases = _WORD.findall(text)
    words = [w for p in phrases for w in ([p] if cell_len(p) <= width else p.split())]
    lines: list[str] = []
    for piece in (piece for word in words for piece in chop_cells(word, width)):
        if lines and cell_len(lines[-1]) + 1 + cell_len(piece) <= width:
            lines[-1] += f" {piece}"
        else:
            lines.append(piece)
    return lines or [""]


def _plain(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell.plain


def _natural(header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> list[int]:
    return [max(cell_len(_plain(row[i])) for row in (header, *rows)) for i in range(len(header))]


def _excess(widths: Sequence[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1) - WIDTH


def fits(header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> bool:
    """Whether no cell would wrap."""
    return _excess(_natural(header, rows)) <= 0


def _widths(
    header: Sequence[str], rows: Sequence[Sequence[Cell]], right: Sequence[int]
) -> list[int]:
    """The widest columns of text give way. Words are split only if nothing else is enough."""
    widths = _natural(header, rows)
    soft = [i for i in range(len(header)) if i not in right]
    longest_word = {
        i: max((cell_len(w) for row in (header, *rows) for w in _plain(row[i]).split()), default=0)
        for i in soft
    }
    for longest_kept in (_LONGEST_NUMBER, 0):
        floors = {i: max(min(longest_word[i], longest_kept), _NARROWEST) for i in soft}
        widths = [min(width, WIDTH) for width in widths]
        while _excess(widths) > 0 and (loose := [i for i in soft if widths[i] > floors[i]]):
            widths[max(loose, key=widths.__getitem__)] -= 1
    return widths


def table(
    header: Sequence[str], rows: Sequence[Sequence[Cell]], right: Sequence[int] = ()
) -> list[Text]:
    """Lines of at most WIDTH columns. Text that is too wide wraps; numbers, at `right`, do not."""
    widths = _widths(header, rows, right)
    lines = []
    for row in ([Text(name, "bold") for name in header], *rows):
        pieces = [wrap(_plain(cell), width) for cell, width in zip(row, widths, strict=True)]
        for depth in range(max(map(len, pieces))):
            line = Text()
            for i, (cell, own) in enumerate(zip(row, pieces, strict=True)):
                piece = own[depth] if depth < len(own) else ""
                space = " " * (widths[i] - cell_len(piece))
                line.append(space * (i in right))
                line.append(piece, "" if isinstance(cell, str) else cell.style)
                line.append(space * (i not in right) + " " * _GAP)
            line.rstrip()
            lines.append(line)
    return lines


def paragraph(text: str, style: str = "") -> list[Text]:
    return [Text(line, style) for line in wrap(" ".join(text.split()), WIDTH) if line]
