"""A text column's cells to and from bits: decimals, hex floats and bit patterns."""

import contextlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np

from ulpcheck.floats.dtypes import Array, Dtype
from ulpcheck.floats.text import hex_float, parse_number
from ulpcheck.frontends.recorded.digits import Digits, Doubt, enough_digits
from ulpcheck.frontends.recorded.reading import GOT, Reading

_NAN = re.compile(r"([+-]?)(?:[sq]?nan[sq]?(?:\(\w*\))?|1\.#(?:ind|[sq]nan)0*)")
_INFINITY = re.compile(r"([+-]?)(?:∞|1\.#inf0*)")
_PATTERN = re.compile(r"0x([0-9a-f]+)u?l{0,2}")
_BARE_PATTERN = re.compile(r"[0-9a-f]{4}|[0-9a-f]{8}|[0-9a-f]{16}|[0-9a-f]*\d[0-9a-f]*")
_HEX_WIDTHS = (4, 8, 16)


def _tidy(cell: str) -> str:
    return cell.strip().lower().replace("−", "-")


def _value(word: str) -> float:
    if special := _NAN.fullmatch(word) or _INFINITY.fullmatch(word):
        return float(special[1] + ("nan" if special.re is _NAN else "inf"))
    return parse_number(word.replace(",", "."))


def is_number(cell: str) -> bool:
    word = _tidy(cell)
    with contextlib.suppress(ValueError):
        _value(word)
        return True
    return bool(_PATTERN.fullmatch(word) or _BARE_PATTERN.fullmatch(word))


def _round(dtype: Dtype, values: Array, cells: Sequence[str]) -> Array:
    """Round to the dtype as strtof would: once, even where float64 has put a decimal on a tie."""
    bits = dtype.round(values)
    if dtype.bits == 64 or not dtype.is_float:
        return bits
    with np.errstate(all="ignore"):
        step = np.maximum(np.frexp(values)[1] - dtype.precision, dtype.least_exponent)
        ties = np.flatnonzero(np.abs(values - dtype.widen(bits)) == np.ldexp(0.5, step))
    for row in ties.tolist():
        with contextlib.suppress(ArithmeticError):  # It is no decimal, and so is exact.
            written, value = Decimal(cells[row].replace(",", ".")), float(values[row])
            if side := int(written.compare(Decimal(value))):
                bits[row] = dtype.round(math.nextafter(value, side * math.inf))
    return bits


@dataclass
class ColumnReader:
    """Reads one column, block by block."""

    reading: Reading
    name: str
    hex_is_float: bool = False  # So 0x10 is sixteen, and not a bit pattern.
    _all_patterns: bool | None = None
    _marks: set[str] = field(default_factory=set)  # The decimal points and commas so far.
    _doubts: dict[bool, str] = field(default_factory=dict)  # By whether they are certain.

    def __post_init__(self) -> None:
        self._dtype = self.reading.dtypes[self.name]
        self._digits = Digits(self._dtype, self.name != GOT)

    def read(self, cells: list[str], lines: Sequence[int]) -> Array:
        """The bit patterns of a block's cells. `lines` are their line numbers, for errors."""
        text = "".join(cells).lower()
        if self._all_patterns is None:
            self._all_patterns = self._is_bare_hex(cells, lines)
        self._marks |= {mark for mark in ".," if mark in text}
        if len(self._marks) > 1:
            raise self.reading.error(
                f"column {self.name} has both points and commas in its numbers. Write them with "
                "a decimal point, and nothing between thousands.",
                next((n for n, cell in zip(lines, cells, strict=True) if "," in cell), 0),
            )
        prefixes = text.count("0x")
        plain_hex = prefixes == len(cells) and not re.search("[-+.p]", text)
        if self._all_patterns or (plain_hex and not self.hex_is_float):
            return self._patterns(cells, lines)
        # A block in one notation needs no look at each cell.
        with contextlib.suppress(ValueError, OverflowError):
            if not prefixes:
                return self._numbers(np.array(list(map(float, cells))), cells, lines)
            if prefixes == text.count("p") == len(cells):
                return self._numbers(np.array(list(map(float.fromhex, cells))), cells, lines)
        return self._mixed(list(map(_tidy, cells)), lines)

    @property
    def warning(self) -> str | None:
        """The gravest doubt about the digits of the cells that have been read, if any."""
        if self._digits.is_ample:
            return self._doubts.get(True)
        return self._doubts.get(True) or self._doubts.get(False)

    def _is_bare_hex(self, cells: list[str], lines: Sequence[int]) -> bool:
        """Whether the column holds bit patterns without 0x, such as 3fc00000."""
        chosen, words = self.reading.format, list(map(_tidy, cells))
        if chosen == "bits":  # It may be meant for another column, or for the other file.
            return not re.search("[-+.,pn]", "".join(words))
        if chosen == "decimal" or not self._dtype.is_float:
            return False
        width = len(words[0])
        pattern = re.compile(f"[0-9a-f]{{{width}}}")
        if width not in _HEX_WIDTHS or not all(map(pattern.fullmatch, words)):
            return False
        if not all(re.fullmatch(r"\d+(e\d+)?", word) for word in words):
            return True
        if width * 4 != self._dtype.bits:
            return False
        fix = "Pass --format bits or --format decimal."
        raise self.reading.error(
            f"{words[0]} could be a decimal or a bit pattern. "
            + (fix if self.reading.is_recording else "Write it with a point, or with 0x."),
            lines[0],
        )

    def _patterns(self, cells: Sequence[str], lines: Sequence[int]) -> Array:
        dtype = self._dtype
        try:
            bits = np.array([int(cell, 16) for cell in cells], dtype.unsigned)
        except (ValueError, OverflowError):
            bits = np.array(list(map(self._pattern, cells, lines)), dtype.unsigned)
        words = (_tidy(cell).removeprefix("0x") for cell in cells[:64])
        (width, *others) = set(map(len, words))
        # Unpadded subnormals look like this too, but not all over their range.
        narrow = width in _HEX_WIDTHS and width * 4 < dtype.bits and not others
        if narrow and dtype.is_float and self.reading.is_recording and not bits.max() >> 4 * width:
            raise self.reading.error(
                f"its bit patterns have {width} hex digits, and those of {dtype.name} have "
                f"{dtype.bits // 4}. Name their dtype with --dtype, or pad them with zeros.",
                lines[0],
            )
        return bits

    def _pattern(self, cell: str, line: int) -> int:
        match = _PATTERN.fullmatch("0x" + _tidy(cell).removeprefix("0x"))
        if not match or int(match[1], 16) >> self._dtype.bits:
            raise self.reading.error(
                f"{_quoted(cell)} is not a bit pattern of {self._dtype.name}, which has "
                f"{self._dtype.bits // 4} hex digits. Is the dtype right?",
                line,
            )
        return int(match[1], 16)

    def _mixed(self, words: list[str], lines: Sequence[int]) -> Array:
        values, patterns = np.zeros(len(words)), {}
        for row, (word, line) in enumerate(zip(words, lines, strict=True)):
            if not self.hex_is_float and _PATTERN.fullmatch(word):
                patterns[row] = self._pattern(word, line)
                continue
            try:
                values[row] = _value(word)
            except ValueError:
                cause = (
                    f"{_quoted(word)} is not a number such as -1.5, 0x1.8p+0, 0x3fc00000 or inf."
                    if word
                    else f"{self.name} is missing."
                )
                raise self.reading.error(cause, line) from None
            if self.reading.is_recording and "0x" in word and "." in word and "p" not in word:
                raise self.reading.error(f"{_quoted(word)} has lost its exponent.", line)
        bits = self._numbers(values, [word.replace(",", ".") for word in words], lines)
        bits[list(patterns)] = list(patterns.values())
        return bits

    def _numbers(self, values: Array, cells: Sequence[str], lines: Sequence[int]) -> Array:
        dtype, reading = self._dtype, self.reading
        bits = _round(dtype, values, cells)
        if dtype.is_float and not reading.is_recording:
            return bits
        # Only a float's decimal may stand for a value near it.
        if not dtype.is_float or "x" in "".join(cells).lower():
            inexact = (dtype.widen(bits) != values) & ~(np.isnan(values) & dtype.is_float)
            for row in np.flatnonzero(inexact).tolist():
                if not dtype.is_float or "x" in cells[row].lower():
                    cause = (
                        f"{_quoted(cells[row])} is not a value of {dtype.name}. Check the dtype."
                    )
                    raise reading.error(cause, lines[row])
        if dtype.is_float:
            self._note(self._digits.doubt(cells, bits), lines)
        return bits

    def _note(self, doubt: Doubt | None, lines: Sequence[int]) -> None:
        if doubt is None:
            return
        # An input may well have been typed, and then rounded by the runtime as it is here.
        if doubt.is_certain and self.name == GOT:
            raise self.reading.error(doubt.cause, lines[doubt.row])
        taken = f"It was taken as the nearest {self._dtype.name}, so the errors may be wrong."
        cause = self.reading.error(doubt.cause, lines[doubt.row])
        self._doubts.setdefault(doubt.is_certain, f"{cause} {taken}")


def _quoted(cell: str) -> str:
    word = cell.strip()
    return f'"{word[:40]}..."' if len(word) > 40 else f'"{word}"'


def write_cells(bits: Array, dtype: Dtype, notation: str) -> list[str]:
    """Text that reads back as the same values, in C too. Only `bits` keeps a NaN's payload."""
    if notation == "bits":
        return list(map(f"0x%0{dtype.bits // 4}x".__mod__, bits.tolist()))
    values = dtype.widen(bits).tolist()
    if not dtype.is_float:
        return list(map("%d".__mod__, values))
    if notation == "hex":
        return list(map(hex_float, values))
    return list(map(f"%.{enough_digits(dtype) - 1}e".__mod__, values))
