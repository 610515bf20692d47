"""Fits lines to a terminal that lacks some of their characters."""

import re

from rich.text import Text

from ulpcheck.report.terminal.columns import WIDTH

BARS = "▁▂▃▄▅▆▇█"

_SAME_WIDTH = str.maketrans(f"{BARS}·†…─┬×−–", "_.:-=+*#|+~-+x--")
_WIDER = str.maketrans({"≥": ">=", "≤": "<=", "≠": "!=", "→": "->", "±": "+-"})

_CELL_AND_GAP = re.compile(r"(\S+(?: \S+)*)( *)")


def _respelt(cell: re.Match[str]) -> str:
    """A cell grows into the gap after it, or else gives up spaces, so that columns stay in line."""
    text, gap = cell.groups()
    roomy = text.translate(_WIDER)
    room = len(text + gap) - 2 if gap else WIDTH - cell.start()
    if len(roomy) > room or (gap and text.startswith("≥")):
        roomy = re.sub(r"(?<=[≥≤≠→]) | (?=±)", "", text).translate(_WIDER)
    return f"{roomy} ".ljust(len(text + gap)) if gap else roomy


def encodable(line: Text, encoding: str) -> Text:
    if encoding.startswith("utf") or line.plain.isascii():
        return line
    text = _CELL_AND_GAP.sub(_respelt, line.plain.translate(_SAME_WIDTH))
    fitted = line.copy()
    fitted.plain = text.encode(encoding, "replace").decode(encoding)
    return fitted
