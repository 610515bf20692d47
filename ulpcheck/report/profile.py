"""A result's error by the size of x, on the axis that the strip and the plot share."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ulpcheck.floats.dtypes import Array
from ulpcheck.model.result import Result
from ulpcheck.model.tally import merge

# Within this many binades of the axis's centre the scale is nearly logarithmic. Further out it is
# squeezed, or the few binades in which most kernels work would be lost among hundreds.
_KNEE = 8

_POWERS_OF_TEN = (0, -30, 30, -3, 3, -10, 10, -300, 300, -100, 100, -6, 6, -20, 20, -1, 1, -2, 2)
_FEW_BINADES = 8  # Up to this many, the ticks are powers of two.


@dataclass(frozen=True)
class Profile:
    """One row for each regime and binade of x that was tried."""

    regime: Array  # An index into the kernel's regimes.
    negative: Array
    exponent: Array  # floor(log2 |x|); -inf for zero and the subnormals, inf for inf and NaN.
    error: Array  # The largest, in ULP or a row kernel's in noise. -1 where no result has one.
    failing: Array
    wrong_class: Array
    reach: float  # log2 of the largest |x| in the kernel's range.


def profile(result: Result) -> Profile:
    tally, dtype = merge([result.swept, result.found]), result.swept.axis
    tally = tally.select(tally.count("inputs") > tally.count("doubtful"))
    negative, field = np.divmod(tally.binade, dtype.binades // 2)
    field_of_one = dtype.bias if dtype.is_float else 1  # An integer's field is its bit length.
    exponent = field - float(field_of_one)
    exponent[field == 0] = -np.inf
    exponent[field == dtype.infinite_binade] = np.inf
    metric = "noise" if result.definition.rows else "ulp"
    error = np.where(tally.rank(metric) > 0, tally.maximum(metric), -1)
    failing, wrong = (tally.count(name) > 0 for name in ("failing", "wrong_class"))
    furthest = max(map(abs, result.definition.domain.get("x", (math.inf,))))
    return Profile(
        tally.regime, negative > 0, exponent, error, failing, wrong, math.log2(furthest or 1)
    )


@dataclass(frozen=True)
class Axis:
    """Columns for |x|: zero and the subnormals, then the normal binades, then inf and NaN."""

    columns: int
    low: int  # The normal binades span 2^low to 2^high.
    high: int
    zeros: int  # How many columns each end takes.
    infinities: int

    @property
    def normals(self) -> int:
        return self.columns - self.zeros - self.infinities

    def place(self, exponent: Array | float) -> Array:
        """Where 2^exponent lies, in columns."""
        centre = min(max(0, self.low), self.high)
        start, stop, at = (
            np.arcsinh((e - centre) / _KNEE) for e in (self.low, self.high, exponent)
        )
        return np.asarray(self.zeros + self.normals * (at - start) / (stop - start or 1))

    def cover(self, exponent: Array) -> Array:
        """[row, column]: whether a binade shows in a column. Each shows in at least one."""
        inner = np.clip(exponent, self.low, self.high)
        first = np.minimum(np.rint(self.place(inner)), self.zeros + self.normals - 1)
        stop = np.maximum(np.rint(self.place(np.minimum(inner + 1, self.high))), first + 1)
        ends = [exponent == -np.inf, exponent == np.inf]
        first = np.select(ends, [0, self.columns - self.infinities], first)
        stop = np.select(ends, [self.zeros, self.columns], stop)
        column = np.arange(self.columns)
        return np.asarray((first[:, None] <= column) & (column < stop[:, None]))

    def ticks(self) -> Iterator[tuple[float, str]]:
        """Places and their labels, with those that matter most first."""
        if self.zeros:
            yield self.zeros / 2, "0"
        if self.infinities:
            yield self.columns - self.infinities / 2, "inf"
        if not self.normals:
            return
        if self.high - self.low <= _FEW_BINADES:
            for exponent in dict.fromkeys((self.low, self.high, *range(self.low, self.high))):
                label = f"{2.0**exponent:g}" if -5 < exponent < 17 else f"2^{exponent}"
                yield float(self.place(exponent)), label
            return
        tens = range(math.ceil(self.low / math.log2(10)), math.floor(self.high / math.log2(10)) + 1)
        rest = sorted(tens, key=lambda power: (power % 10 != 0, power % 5 != 0, abs(power)))
        usual = [power for power in _POWERS_OF_TEN if power in tens]
        for power in dict.fromkeys(usual if len(usual) > 6 else [*usual, *rest]):
            label = f"{10.0**power:g}" if -2 <= power <= 2 else f"1e{power}"
            yield float(self.place(power * math.log2(10))), label


def axis_for(profiles: Sequence[Profile], columns: int, end: int) -> Axis:
    """An axis that holds all these profiles, with `end` columns for each end that has inputs."""
    exponents = np.concatenate([own.exponent for own in profiles])
    normal = exponents[np.isfinite(exponents)]
    zeros, infinities = (int((exponents == side).any()) for side in (-np.inf, np.inf))
    if not len(normal):
        end = columns // max(zeros + infinities, 1)
        return Axis(end * (zeros + infinities), 0, 0, end * zeros, end * infinities)
    low, high = int(normal.min()), int(normal.max())
    # A range that ends at a power of two has only that one value in its last binade.
    if high == low or high != profiles[0].reach:
        high += 1
    return Axis(columns, low, high, end * zeros, end * infinities)


def touched(cover: Array, rows: Array) -> Array:
    """Whether each column shows any of these rows."""
    return np.asarray(cover[rows].any(axis=0))


def largest(cover: Array, values: Array) -> Array:
    """Each column's largest value, or -1."""
    return np.asarray(np.where(cover, values[:, None], -1).max(axis=0, initial=-1))
