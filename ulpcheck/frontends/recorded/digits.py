"""Tells whether a column of decimals has enough digits to say which values were recorded.

One decimal cannot tell: 0.1 is the shortest form of a float32, and also what %g makes of dozens of
its neighbours. A whole column can. Shortest forms run to 8 or 9 digits most of the time.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np

from ulpcheck.floats.dtypes import Array, Dtype

_DECIMAL = re.compile(r"\s*[+-]?(\d*)\.?(\d*)(?:e([+-]?\d{1,6}))?f?\s*", re.IGNORECASE)

# A lack of digits comes from the format that printed them all, so a sample of a block shows it.
_SAMPLE = 256
_NOT_CHANCE = -9.0  # log10 of the odds that shortest forms would all be so short.
_FEWEST_TELLING = 10


def enough_digits(dtype: Dtype) -> int:
    """How many significant digits identify any value of the dtype."""
    return math.ceil(dtype.precision * math.log10(2)) + 1


@dataclass(frozen=True)
class Doubt:
    row: int
    cause: str
    is_certain: bool


@dataclass(frozen=True)
class _Written:
    row: int
    text: str
    fraction: str
    digits: int  # Significant ones, without zeros at the end.
    last_place: int  # The power of ten of the last digit that was written.
    first_place: int
    value: float  # The dtype's nearest.
    gap: float  # log10 of the distance from that to its nearer neighbour.


@dataclass
class Digits:
    """What the digits of one column have shown so far, from block to block."""

    dtype: Dtype
    is_input: bool  # Then a round number is taken at its word.
    longest: int = 0  # The largest count of significant digits.
    places: set[int] = field(default_factory=set)  # How many digits have followed the point.
    finest: float = math.inf  # The lowest power of ten that a digit has had.
    padded: bool = False  # Some have ended in a zero.

    @property
    def is_ample(self) -> bool:
        return self.longest >= enough_digits(self.dtype)

    @property
    def _has_one_length(self) -> bool:
        return len(self.places) == 1 and min(self.places) > 1

    def _sample(self, cells: Sequence[str], bits: Array) -> list[_Written]:
        dtype = self.dtype
        sizes = bits & dtype.unsigned.type(dtype.sign_bit - 1)
        # A fixed number of decimal places fails the smallest value first.
        rows = np.union1d(np.arange(0, len(cells), -(-len(cells) // _SAMPLE)), [sizes.argmin()])
        inner = np.clip(sizes[rows], 1, dtype.largest_bits)
        gaps = np.log10(dtype.widen(inner) - dtype.widen(inner - 1))
        found = []
        for row, value, gap in zip(rows, dtype.widen(bits[rows]), gaps, strict=True):
            if match := _DECIMAL.fullmatch(cells[row]):
                whole, fraction, exponent = match.groups()
                digits, last = (whole + fraction).lstrip("0"), int(exponent or 0) - len(fraction)
                if digits or not exponent:  # 0.000e+00 can only be zero.
                    text, count = cells[row].strip().rstrip("fF"), len(digits.rstrip("0"))
                    first = last + len(digits) - 1
                    found.append(_Written(row, text, fraction, count, last, first, value, gap))
        return found

    def doubt(self, cells: Sequence[str], bits: Array) -> Doubt | None:
        """The gravest doubt about these cells, which were read as `bits`."""
        dtype, enough = self.dtype, enough_digits(self.dtype)
        sample = self._sample(cells, bits)
        fix = f"Print with %.{enough}g or %a, or record the bits."
        numbers = [each for each in sample if each.digits]
        for each in numbers:
            unit = Decimal(f"1e{each.first_place - each.digits + 1}")
            in_range = each.value != 0 and math.isfinite(each.value)
            if not in_range or (
                float(each.text) != each.value
                and abs(Decimal(each.text) - Decimal(each.value)) >= unit
            ):
                cause = (
                    f"{each.text} is not a value of {dtype.name}. Name the dtype that was "
                    "recorded with --dtype; a bit pattern must be in hex."
                )
                return Doubt(each.row, cause, True)
        self.longest = max([self.longest, *(each.digits for each in numbers)])

        def too_short(each: _Written, is_certain: bool) -> Doubt:
            verb = "has" if is_certain else "may have"
            cause = f"{each.text} {verb} too few digits to say which {dtype.name} it was. {fix}"
            return Doubt(each.row, cause, is_certain)

        # %f and %e write every digit that they keep, and so show how many that is.
        was_fixed = self._has_one_length and self.padded
        self.places |= {len(each.fraction) for each in sample}
        self.padded |= any(each.fraction.endswith("0") for each in sample)
        if was_fixed or (self._has_one_length and (self.padded or self.is_ample)):
            coarse = [each for each in sample if each.last_place > each.gap]
            return too_short(coarse[0], True) if coarse else None
        # Otherwise the limit may be on the digits, as with %g, or on the places, as with round().
        self.finest = min([self.finest, *(each.last_place for each in numbers)])
        spare = {e: e.gap - max(e.first_place - self.longest + 1, self.finest) for e in numbers}
        coarse = [each for each in numbers if spare[each] < 0]
        # Round numbers such as 0.5 are common results, and no evidence either way.
        rounded = {e.value: e for e in coarse if Decimal(e.text) != Decimal(e.value)}.values()
        if len(rounded) >= _FEWEST_TELLING and sum(spare[each] for each in rounded) < _NOT_CHANCE:
            return too_short(min(rounded, key=spare.__getitem__), True)
        suspects = [*rounded, *(() if self.is_input else coarse)]
        return too_short(suspects[0], False) if suspects and not self.is_ample else None
