"""Reads a text table, as programs print it and as editors and spreadsheets save it."""

import bisect
import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO

from ulpcheck.errors import counted
from ulpcheck.floats.dtypes import find_dtype
from ulpcheck.frontends.recorded.numbers import ColumnReader, is_number
from ulpcheck.frontends.recorded.reading import Reading, Rows

LONGEST_LINE = 4096
MOST_TITLE_LINES = 32

_BLOCK = 1 << 19
_SEPARATORS = (";", ",", "\t", "|", " ")
# Not every #: a spreadsheet writes #N/A or #NUM!, and Microsoft's C library used to print 1.#INF.
_ERROR_CELL = r"N/A|[A-Z][A-Z/0]+[!?]"
_COMMENT = re.compile(rf"(?<!\d\.)#(?!{_ERROR_CELL}).*|(?<!\S)//.*|^[^\S\n]*(```|~~~|sep=).*")
# A whole cell in quotes. A quote that is not closed at the end of a cell is plain text.
_QUOTED = rf'(?:^|(?<=[,;\t|])) ?"(?P<cell>(?:[^"]|""){{0,{LONGEST_LINE}}}+)"(?= *(?:[,;\t|]|$))'
_QUOTED_OR_COMMENT = re.compile(f"{_QUOTED}|{_COMMENT.pattern}", re.MULTILINE)
# Stands for a line break inside quotes. Reading has already turned the file's own into newlines.
_INNER_BREAK = "\r"
_EMPTY = re.compile(r"""[\s;,|"]*|[\s|:]*---[\s|:-]*""")
_INVISIBLE = re.compile("\x1b\\[[\\d;]*m|[\ufeff\u200b\x1a]")
_NOT_PLAIN = re.compile(r"[^\w \t\n.,;+-]", re.ASCII)
_ERRNO = re.compile(r"(?<=[\s,;])E[A-Z]{2,}$")  # CORE-MATH may end a line with ERANGE or EDOM.
_STARTS_AS_NUMBER = re.compile(r"\s*[-+−]?\.?\d")


@dataclass(frozen=True)
class _Block:
    """Some lines of the file, with their numbers."""

    numbers: Sequence[int]
    lines: list[str]
    is_ended: bool = True  # False for a last line with no newline, which is a block of its own.

    def __iter__(self) -> Iterator[tuple[int, str]]:
        return zip(self.numbers, self.lines, strict=True)


def _blocks(reading: Reading, file: IO[str]) -> Iterator[_Block]:
    """The file's rows, some at a time. A row goes on past a line break inside quotes."""
    number, rest, more = 1, "", True
    while more:
        more = bool(latest := file.read(_BLOCK))
        text, held = rest + latest, ""
        if '"' in text:
            text = _QUOTED_OR_COMMENT.sub(lambda match: match[0].replace("\n", _INNER_BREAK), text)
            if more:  # The last rows wait for the next block, in which a cell may be closed.
                cut = text.rfind("\n", 0, max(len(text) - 2 * LONGEST_LINE, 0)) + 1
                cut = max(cut, text.rfind("\n", 0, text.find('"', cut)) + 1)
                text, held = text[:cut], text[cut:]
        *lines, rest = text.split("\n")
        rest += held
        numbers: Sequence[int] = range(number, number + len(lines) + 1)
        if _INNER_BREAK in text:
            heights = (1 + line.count(_INNER_BREAK) for line in lines)
            numbers = list(itertools.accumulate(heights, initial=number))
        seen = [*lines, *rest.split("\n")]
        if max(map(len, seen)) > LONGEST_LINE:
            at = next(i for i, line in enumerate(seen) if len(line) > LONGEST_LINE)
            raise reading.error(
                f"it is over {LONGEST_LINE:,} characters, the limit. Give each input its own line.",
                numbers[min(at, len(lines))] + max(at - len(lines), 0),
            )
        if lines:
            yield _Block(numbers[:-1], lines)
        number = numbers[-1]
    if rest:
        yield _Block([number], [rest], is_ended=False)


def _uncommented(match: re.Match[str]) -> str:
    """What is left of a comment, or of a quoted cell, where a comment ends with the cell."""
    return "" if match["cell"] is None else f'"{_COMMENT.sub("", match["cell"])}"'


def _content(line: str) -> str:
    """The line without comments and invisible characters. Empty if it holds no cell."""
    text = _QUOTED_OR_COMMENT.sub(_uncommented, _INVISIBLE.sub("", line))
    return "" if _EMPTY.fullmatch(text) else text


def _cells(line: str, separator: str) -> list[str]:
    line = line.replace(_INNER_BREAK, " ")
    if separator == " ":
        return [cell.strip('"') for cell in line.split()]
    if '"' in line:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split(separator)


def _split(line: str, separator: str) -> list[str]:
    """The line's cells, without the empty ones at its end."""
    cells = _cells(line, separator)
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _splits(line: str) -> Iterator[tuple[str, list[str]]]:
    return ((mark, _split(line, mark)) for mark in _SEPARATORS if mark in line or mark == " ")


@dataclass(frozen=True)
class _Layout:
    first_line: int
    separator: str
    width: int
    places: dict[str, int]
    dtype_at: int | None  # The column that gives each row's dtype, as in NumPy's validation sets.


def _filled(cells: Sequence[str]) -> list[int]:
    return [index for index, cell in enumerate(cells) if cell.strip()]


def _header(reading: Reading, number: int, line: str) -> _Layout | None:
    """The layout, if this line names every column that is needed."""
    # numpy.savetxt writes its header as a comment.
    commented = _INVISIBLE.sub("", line).lstrip().startswith("#")
    for separator, cells in _splits(_content(line.replace("#", "", 1) if commented else line)):
        named = reading.named(cells)
        prose = separator == " " and (commented or ":" in line) and len(named) < len(cells)
        if named.keys() >= reading.columns.keys() and not prose:
            words = [cell.strip().lower() for cell in cells]
            dtype_at = words.index("dtype") if "dtype" in words else None
            places = reading.place(_filled(cells), cells)
            return _Layout(number + 1, separator, len(cells), places, dtype_at)
    return None


def _first_row(reading: Reading, number: int, line: str, titles: _Block) -> _Layout | None:
    """The layout, if this line holds only numbers. `titles` are the lines above it."""
    for separator, cells in _splits(_content(line)):
        filled = _filled(cells)
        dtype_at = filled.pop(0) if len(filled) > 1 and find_dtype(cells[filled[0]]) else None
        if not filled or not all(is_number(cells[index]) for index in filled):
            continue
        header: Sequence[str] = ()
        for above, title in titles:
            words = _split(title, separator)
            alike = len(words) == len(cells)
            if _STARTS_AS_NUMBER.match(title) or (alike and any(map(is_number, words))):
                number = min(number, above)  # It is a damaged row, which must not pass as a title.
            header = words if alike else ()
        if dtype_at is not None and len(filled) == 3 and "y" not in reading.dtypes:
            header = ("dtype", "input", "output", "tolerance")
        return _Layout(number, separator, len(cells), reading.place(filled, header), dtype_at)
    return None


def _layout(reading: Reading, blocks: Iterator[_Block]) -> tuple[_Layout | None, list[_Block]]:
    """Read as far as the first row. Returns the layout, if there is a row, and the blocks read."""
    taken: list[_Block] = []
    numbers: list[int] = []
    titles: list[str] = []
    named = None
    for block in blocks:
        taken = [*taken, block] if titles else [block]
        for number, line in block:
            content = _content(line)
            if named and content and any(map(is_number, _split(content, named.separator))):
                return named, taken
            if (
                layout := None
                if named
                else _first_row(reading, number, line, _Block(numbers, titles))
            ):
                return layout, taken
            if header := _header(reading, number, line):
                named = header
            elif named and content:
                return named, taken
            elif content:
                numbers.append(number)
                titles.append(content)
            if len(titles) > MOST_TITLE_LINES:
                break
        if len(titles) > MOST_TITLE_LINES:
            break
    if titles and not named:
        raise reading.error(
            f"no row of numbers was found from here on. Give one row for each input, with "
            f"{', '.join(reading.columns)}; name those in a header if there are other columns.",
            numbers[0],
        )
    return None, taken


def _plain_cells(layout: _Layout, lines: list[str]) -> list[list[str]] | None:
    """The columns, if every line is a whole row with nothing to tidy. It is the quick way."""
    text, separator, width = "\n".join(lines), layout.separator, layout.width
    if layout.dtype_at is not None or _NOT_PLAIN.search(text):
        return None
    if separator == " ":
        cells, counts = text.split(), set(map(len, map(str.split, lines)))
    else:
        cells = text.replace("\n", separator).split(separator)
        counts = {count + 1 for count in set(map(str.count, lines, itertools.repeat(separator)))}
    if counts != {width} or not all(map(str.strip, cells)):
        return None
    return [cells[at::width] for at in layout.places.values()]


def _refuse_empty_cell(reading: Reading, layout: _Layout, line: str, number: int) -> None:
    """Refuse an empty cell: it may be a NaN or a lost value, so a guess could pass a fault."""
    if content := _content(line):
        cells = _cells(content, layout.separator)
    elif line.strip() == '""' and reading.is_recording:  # So pandas writes a NaN in one column.
        cells = [""]
    else:
        return
    if len(cells) < layout.width:
        return
    for name, at in layout.places.items():
        if not cells[at].strip():
            raise reading.error(
                f"{name} is missing: its cell is empty. If that stands for NaN, write nan there; "
                'in pandas, save with to_csv(..., na_rep="nan").',
                number,
            )


def _tidied_cells(
    reading: Reading, layout: _Layout, block: _Block
) -> tuple[list[int], list[list[str]]]:
    numbers, rows, first = [], [], next(iter(reading.dtypes.values()))
    for number, line in block:
        cells = _split(_content(line), layout.separator)
        whole = len(cells) == layout.width and all(map(str.strip, cells))
        # A last line with no end is more likely cut short. Rows of other dtypes may hold anything.
        if not whole and block.is_ended and layout.dtype_at is None:
            _refuse_empty_cell(reading, layout, line, number)
        if not cells:
            continue
        # Spaces cannot mark an empty cell, so there a short row may lack any of its cells.
        least = layout.width if layout.separator == " " else max(layout.places.values()) + 1
        if not least <= len(cells) <= layout.width:
            has, due = counted(len(cells), "value"), counted(layout.width, "column")
            question = " Is the file truncated?" if len(cells) < least else ""
            raise reading.error(f"it has {has}, and the table has {due}.{question}", number)
        if layout.dtype_at is not None:
            word = cells[layout.dtype_at] if layout.dtype_at < len(cells) else ""
            if not (dtype := find_dtype(word)) and "float" not in word and "long" not in word:
                raise reading.error(f'"{word[:40]}" is not a dtype such as np.float32.', number)
            if dtype != first:
                continue
        numbers.append(number)
        rows.append([cells[at] for at in layout.places.values()])
    return numbers, [list(column) for column in zip(*rows, strict=True)]


def _table_cells(
    reading: Reading, blocks: Iterator[_Block]
) -> Iterator[tuple[Sequence[int], dict[str, list[str]]]]:
    layout, taken = _layout(reading, blocks)
    if layout is None:
        return
    widths: set[int] = set()
    for block in itertools.chain(taken, blocks):
        skipped = bisect.bisect_left(block.numbers, layout.first_line)
        numbers, lines = block.numbers[skipped:], block.lines[skipped:]
        if not (columns := _plain_cells(layout, lines)):
            numbers, columns = _tidied_cells(
                reading, layout, _Block(numbers, lines, block.is_ended)
            )
        if not block.is_ended and reading.is_recording and len(widths) == 1 and numbers:
            _check_end(reading, lines[0], min(widths), numbers[0])
        widths = set(map(len, lines[-64:]))
        if numbers:
            yield numbers, dict(zip(layout.places, columns, strict=True))


def _check_end(reading: Reading, line: str, usual: int, number: int) -> None:
    """Refuse a short last line with no newline: a bit pattern that was cut still reads as one."""
    if (
        len(line) < usual
        and re.search(r"0x[0-9a-f]*$|^[0-9a-f\s,]+$", line, re.IGNORECASE)
        and usual >= 4
    ):
        raise reading.error(
            "it is shorter than the rest. If the file is not truncated, end it with a newline.",
            number,
        )


def _worst_case_cells(
    reading: Reading, blocks: Iterator[_Block]
) -> Iterator[tuple[Sequence[int], dict[str, list[str]]]]:
    """The cells of a CORE-MATH list. Like its own reader, this ignores all after the arguments."""
    count = len(reading.columns)
    for block in blocks:
        numbers, rows = [], []
        for number, line in block:
            if content := _ERRNO.sub("", _content(line).strip().rstrip(",;")).rstrip(" \t,;"):
                words = re.split(r"[\s,;]+", content)
                if len(words) < count or content.count(",") >= count:
                    wanted = ", ".join(reading.columns)
                    raise reading.error(f"it has {len(words)} arguments, not {wanted}.", number)
                numbers.append(number)
                rows.append(words[:count])
        if numbers:
            columns = map(list, zip(*rows, strict=True))
            yield numbers, dict(zip(reading.columns, columns, strict=True))


class TextTable:
    """An open text file of rows. It can be iterated once."""

    def __init__(self, reading: Reading, file: IO[bytes], encoding: str) -> None:
        self._reading, self._file, self._encoding = reading, file, encoding
        self._is_worst_cases = reading.path.suffix.lower() == ".wc"
        self._columns = {
            name: ColumnReader(reading, name, self._is_worst_cases) for name in reading.dtypes
        }

    def __iter__(self) -> Iterator[Rows]:
        find = _worst_case_cells if self._is_worst_cases else _table_cells
        with io.TextIOWrapper(self._file, self._encoding, errors="replace") as text:
            for numbers, cells in find(self._reading, _blocks(self._reading, text)):
                yield {name: self._columns[name].read(own, numbers) for name, own in cells.items()}

    def warnings(self) -> list[str]:
        """The doubts about the rows that have been read."""
        return [column.warning for column in self._columns.values() if column.warning]
