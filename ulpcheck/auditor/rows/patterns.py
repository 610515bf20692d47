"""The patterns that make up each family of rows.

A baseline names rows by their recipes, so a recipe must give the same row on every machine and in
every release. Only integer hashing and exactly rounded arithmetic are used.
"""

import enum
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ulpcheck.auditor.inputs.sets import GOLDEN
from ulpcheck.auditor.judge.digest import mix
from ulpcheck.floats.dtypes import Array, Dtype
from ulpcheck.model.recipe import Recipe

# A float32 sum that makes the same rounding error n times is off by up to n/2 noise, which is no
# fault of a kernel's. Long rows keep clear of the two ways in which that happens.
# Equal terms: past this length a constant or an offset has so few bits that their sum is exact.
_LONGEST_WITH_ALL_BITS = 64
_FEW_BITS = 6
# So are the exponentials of entries that differ by less than 2 to this power.
_LEAST_SPREAD = -9
# Terms near half an ULP of the total: no more than this many follow an outlier that dwarfs them.
MOST_DWARFED = 256
_MILD_RATIO = 7
_MILD_OUTLIER = 1.375  # Times no power of two is it near 16.6, where e^-x is half an ULP of 1.


class Detail(enum.Enum):
    """What a recipe's `detail` is."""

    NONE = enum.auto()
    RATIO = enum.auto()  # log2 of how much smaller the rest of the row is.
    COUNT = enum.auto()
    POSITION = enum.auto()


class Draw:
    """The random numbers of some rows of one length. Each array is [row, column] or [row, 1]."""

    def __init__(self, recipes: Sequence[Recipe], stream: int) -> None:
        self.cols = recipes[0].cols
        self.column = np.arange(self.cols)[None, :]
        self.detail = np.array([[recipe.detail] for recipe in recipes])
        seeds = np.array([[recipe.seed] for recipe in recipes], np.uint64)
        self._key = mix(mix(seeds + np.uint64(1)) + np.uint64(stream))

    @functools.cached_property
    def _words(self) -> Array:
        return mix(self._key + (self.column + 1).astype(np.uint64) * np.uint64(GOLDEN))

    @property
    def uniform(self) -> Array:
        """Above 0, and up to 1."""
        return np.asarray(((self._words >> np.uint64(11)) + np.uint64(1)) * 2.0**-53)

    @property
    def bell(self) -> Array:
        """Nearly normal, as the sum of four uniform numbers is: mean 0 and deviation 1."""
        three = sum((self._words >> np.uint64(at)) & np.uint64(2047) for at in (0, 11, 22))
        return np.asarray(((three + 1.5) / 2048 + self.uniform - 2) * math.sqrt(3))

    @property
    def centre(self) -> Array:
        """One number for each row, from 1 to 2."""
        bits = 53 if self.cols <= _LONGEST_WITH_ALL_BITS else _FEW_BITS
        return np.asarray(1 + (self._key >> np.uint64(65 - bits)) * 2.0 ** (1 - bits))

    @property
    def sign(self) -> Array:
        return np.where(self._key & np.uint64(1), -1.0, 1.0)

    @property
    def position(self) -> Array:
        """One column for each row, near the end of a long one."""
        from_end = (self._key >> np.uint64(1)) % np.uint64(min(self.cols, MOST_DWARFED))
        return np.asarray(self.cols - 1 - from_end.astype(np.int64))

    @property
    def small(self) -> Array:
        return np.asarray(np.ldexp(self.bell, -self.detail))


def _outlier(draw: Draw, position: Array | int) -> Array:
    return np.where(draw.column == position, draw.sign * draw.centre, draw.small)


def _outlier_first(draw: Draw) -> Array:
    size = draw.centre if draw.cols <= MOST_DWARFED else _MILD_OUTLIER
    return np.where(draw.column == 0, draw.sign * size, draw.small)


def _outlier_at(draw: Draw) -> Array:
    """One row, rotated by the detail. It starts with its largest entry, and then its smallest."""
    first = np.select([draw.column == 0, draw.column == 1], [_MILD_OUTLIER, -0.125], draw.bell / 64)
    return np.take_along_axis(first, (draw.column - draw.detail) % draw.cols, axis=1)


def _but_one(draw: Draw) -> Array:
    return np.asarray(draw.centre - np.ldexp(1.0, -draw.detail) * (draw.column == draw.cols - 1))


def _cancelling(draw: Draw) -> Array:
    """The second half is the first one negated. An odd entry between them is 0."""
    half = draw.bell[:, : draw.cols // 2]
    return np.concatenate([half, np.zeros((len(half), draw.cols % 2)), -half], axis=1)


def _scattered(draw: Draw) -> Array:
    order = np.argsort(mix(draw.uniform.view(np.uint64)), axis=1, kind="stable")
    return np.where(order < draw.detail, -np.inf, draw.bell)


@dataclass(frozen=True)
class Pattern:
    family: str
    values: Callable[[Draw], Array]  # Of size 1: the finite ones are below 4.
    # Follows "when". It may name {size}, {ratio}, {entries} and {position}.
    condition: str
    detail: Detail = Detail.NONE
    needs: float | None = None  # A value that the dtype and the range must hold.
    weight: int = 2  # Its share of the fixed sample.
    is_sampled: bool = True  # The others are for probes.py.


_OFFSET = "the mean is about {sign}{{size}}, which is {{ratio}} times the spread"
_OUTLIER = "{which} entry is about ±{{size}}, which is {{ratio}} times the rest"

PATTERNS = {
    "ordinary": Pattern("ordinary", lambda d: d.bell, "the entries are about ±{size}", weight=4),
    "positive": Pattern("positive", lambda d: 2 * d.uniform, "the entries are about {size}"),
    "offset-above": Pattern(
        "offset", lambda d: d.centre + d.small, _OFFSET.format(sign=""), Detail.RATIO, weight=3
    ),
    "offset-below": Pattern(
        "offset", lambda d: d.small - d.centre, _OFFSET.format(sign="-"), Detail.RATIO, weight=3
    ),
    "outlier-first": Pattern(
        "outlier", _outlier_first, _OUTLIER.format(which="the first"), Detail.RATIO
    ),
    "outlier-last": Pattern(
        "outlier",
        lambda d: _outlier(d, d.cols - 1),
        _OUTLIER.format(which="the last"),
        Detail.RATIO,
    ),
    "outlier-anywhere": Pattern(
        "outlier", lambda d: _outlier(d, d.position), _OUTLIER.format(which="one"), Detail.RATIO
    ),
    "outlier-inf": Pattern(
        "outlier",
        lambda d: np.where(d.column == d.detail, np.inf, d.bell),
        "entry {position} is +inf",
        Detail.POSITION,
        needs=math.inf,
        weight=0,
    ),
    "constant": Pattern(
        "constant",
        lambda d: np.repeat(d.sign * d.centre, d.cols, axis=1),
        "all entries are equal, and about ±{size}",
    ),
    "zero": Pattern(
        "zero", lambda d: np.zeros((len(d.detail), d.cols)), "all entries are 0", needs=0, weight=0
    ),
    "ascending": Pattern(
        "ascending", lambda d: np.sort(2 * d.uniform), "the entries rise from 0 to twice {size}"
    ),
    "cancelling": Pattern("cancelling", _cancelling, "entries of about ±{size} add up to 0"),
    "masked-first": Pattern(
        "masked",
        lambda d: np.where(d.column < d.detail, -np.inf, d.bell),
        "the first {entries} -inf",
        Detail.COUNT,
        needs=-math.inf,
    ),
    "masked-last": Pattern(
        "masked",
        lambda d: np.where(d.column >= d.cols - d.detail, -np.inf, d.bell),
        "the last {entries} -inf",
        Detail.COUNT,
        needs=-math.inf,
        weight=1,
    ),
    "masked-scattered": Pattern(
        "masked", _scattered, "some {entries} -inf", Detail.COUNT, needs=-math.inf, weight=1
    ),
    "masked-all": Pattern(
        "masked",
        lambda d: np.full((len(d.detail), d.cols), -np.inf),
        "all entries are -inf",
        needs=-math.inf,
        weight=0,
    ),
    "nan": Pattern(
        "NaN",
        lambda d: np.where(d.column == d.detail, np.nan, d.bell),
        "entry {position} is NaN",
        Detail.POSITION,
        needs=math.nan,
        weight=1,
    ),
    "outlier-at": Pattern(
        "outlier",
        _outlier_at,
        "entry {position} is about {size}, and far above the rest",
        Detail.POSITION,
        is_sampled=False,
    ),
    "offset-but-one": Pattern(
        "offset",
        _but_one,
        "all entries are about {size} and equal, but the last is less by one part in {ratio}",
        Detail.RATIO,
        is_sampled=False,
    ),
}


def details(pattern: str, cols: int, dtype: Dtype) -> range:
    """The values that a recipe's `detail` may take."""
    is_long = cols > MOST_DWARFED
    if PATTERNS[pattern].family == "outlier":
        ratio = _MILD_RATIO if is_long and pattern == "outlier-first" else max(dtype.precision, 20)
    else:
        # Near the dtype's precision an offset row holds only two or three values, which repeat.
        ratio = max(dtype.precision - 3 if is_long else dtype.precision, 4)
    return {
        Detail.NONE: range(1),
        Detail.RATIO: range(1, ratio + 1),
        Detail.COUNT: range(1, cols),
        Detail.POSITION: range(cols),
    }[PATTERNS[pattern].detail]


def spread_out(recipe: Recipe, largest_size: int) -> Recipe:
    """The recipe, changed if it is a long row whose exponentials would be nearly equal."""
    pattern = PATTERNS[recipe.pattern]
    if recipe.cols <= MOST_DWARFED or pattern.family in ("constant", "zero"):
        return recipe
    size = min(max(recipe.size, 2 * _LEAST_SPREAD - recipe.size), largest_size)
    if pattern.detail is not Detail.RATIO:
        return replace(recipe, size=size)
    return replace(recipe, size=size, detail=max(min(recipe.detail, size - _LEAST_SPREAD), 1))


def _power(exponent: int) -> str:
    return str(1 << exponent) if 0 <= exponent <= 13 else f"2^{exponent}"


def condition(recipe: Recipe) -> str:
    """What is special about a row, such as "the first 16 entries are -inf"."""
    pattern = PATTERNS[recipe.pattern]
    text = pattern.condition.format(
        size=_power(recipe.size),
        ratio=_power(recipe.detail),
        entries="entry is" if recipe.detail == 1 else f"{recipe.detail:,} entries are",
        position=recipe.detail,
    )
    if recipe.size and pattern.detail is not Detail.NONE and "{size}" not in pattern.condition:
        return f"{text}, and the rest are about ±{_power(recipe.size)}"
    return text


@np.errstate(all="ignore")
def family_of(x: Array) -> Array:
    """The name of the family that each of the user's own rows is most like."""
    ordered = np.sort(np.abs(x), axis=1)
    largest = ordered[:, -1]
    unit = x / largest[:, None]
    tests = {
        "NaN": np.isnan(x).any(axis=1),
        "masked": np.isneginf(x).any(axis=1) & ~np.isposinf(x).any(axis=1),
        "zero": largest == 0,
        "constant": (x == x[:, :1]).all(axis=1) & np.isfinite(largest),
        "outlier": np.isinf(largest) | (largest > 8 * ordered[:, -min(2, x.shape[1])]),
        "cancelling": np.abs(unit.sum(axis=1)) < 2.0**-20,
        "ascending": (x[:, 1:] >= x[:, :-1]).all(axis=1),
        "offset": np.abs(unit.mean(axis=1)) > 2 * unit.std(axis=1),
        "positive": (x > 0).all(axis=1),
    }
    return np.select(list(tests.values()), list(tests), "ordinary")
