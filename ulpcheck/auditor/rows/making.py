"""Makes a kernel's arguments from recipes."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ulpcheck.auditor.rows.patterns import PATTERNS, Draw, details, family_of, spread_out
from ulpcheck.floats.dtypes import Array, Dtype
from ulpcheck.formula.expression import Expression
from ulpcheck.frontends.recorded.rows import GivenRows, open_given_rows
from ulpcheck.model.kernel import Kernel, Range
from ulpcheck.model.recipe import GIVEN, Recipe
from ulpcheck.model.rows import FAMILIES, PER_ROW, SHARED
from ulpcheck.reference import numpy_ops

LARGEST_SIZE = 20
BATCH = 1 << 16  # Elements that are made, run and judged together.
_MOST_ROWS = 1024  # In a batch.


@dataclass(frozen=True)
class Batch:
    """Rows of one length, which one launch can take."""

    recipes: Sequence[Recipe]
    args: Sequence[Array]  # Bits, as [rows, cols], [1, cols] or [rows, 1].
    regime: Array

    @property
    def cols(self) -> int:
        return self.recipes[0].cols


def sizes(dtype: Dtype, ends: Range | None) -> range:
    """The sizes of row that an argument's dtype and range allow."""
    least, most = max(dtype.least_exponent + 3, -LARGEST_SIZE), dtype.max_exponent - 2
    if not dtype.is_float:
        least, most = 2, dtype.bits - 3
    most = min(most, LARGEST_SIZE)
    if ends:
        nearest, furthest = max(ends[0], -ends[1], 0), max(map(abs, ends))
        if nearest and math.isfinite(nearest):
            least = max(least, math.frexp(nearest)[1] - 1)
            most = max(most, least)
        if math.isfinite(furthest):
            most = min(most, math.frexp(furthest)[1] - 1)
    return range(min(least, most), most + 1)


@np.errstate(all="ignore")
def _into_range(values: Array, ends: Range | None) -> Array:
    """Move the finite values that lie outside: to the other sign if that fits, or else fold."""
    if not ends:
        return values
    low, high = ends
    if low < high and math.isfinite(high - low):
        folded = low + (values - low) % (high - low)
    else:
        folded = np.where(values < low, 2 * low - values, 2 * high - values)
    moved = np.where((low <= -values) & (-values <= high), -values, np.clip(folded, low, high))
    return np.where(np.isfinite(values) & ((values < low) | (values > high)), moved, values)


def _values(recipes: Sequence[Recipe], stream: int) -> Array:
    found = np.empty((len(recipes), recipes[0].cols))
    for pattern in {recipe.pattern for recipe in recipes}:
        rows = [row for row, recipe in enumerate(recipes) if recipe.pattern == pattern]
        own = [recipes[row] for row in rows]
        scale = np.array([[recipe.size] for recipe in own])
        with np.errstate(all="ignore"):
            found[rows] = np.ldexp(PATTERNS[pattern].values(Draw(own, stream)), scale)
    return found


def _nearest(value: int, allowed: range) -> int:
    return min(max(value, allowed[0]), allowed[-1])


def _sums_exponentials(expression: Expression | None) -> bool:
    if expression is None:
        return False
    sums = (expression.part(at) for at, step in enumerate(expression.steps) if step.op == "row_sum")
    return any(step.op == "exp" for part in sums for step in part.steps)


class RowMaker:
    """Makes the rows of one kernel. `given` are the user's own, by default those of `inputs`."""

    def __init__(self, kernel: Kernel, given: Sequence[GivenRows] | None = None) -> None:
        assert kernel.rows
        self.kernel, self.layout = kernel, kernel.rows
        self._given = given
        self.sizes = sizes(kernel.x_dtype, kernel.domain.get("x"))
        self.patterns = [name for name, own in PATTERNS.items() if self._holds(own.needs)]
        reference = self.layout.reference
        self._spreads_out = _sums_exponentials(reference.expression if reference else None)

    @functools.cached_property
    def given(self) -> Sequence[GivenRows]:
        if self._given is not None:
            return self._given
        return [open_given_rows(self.kernel, path) for path in self.kernel.coverage.inputs]

    def _holds(self, value: float | None) -> bool:
        """Whether x can be this value."""
        dtype, ends = self.kernel.x_dtype, self.kernel.domain.get("x")
        if value is None:
            return True
        if math.isnan(value):
            return dtype.has_nan and not ends
        in_range = not ends or ends[0] <= value <= ends[1]
        return in_range and (dtype.has_infinity or math.isfinite(value))

    def details(self, pattern: str, cols: int) -> range:
        return details(pattern, cols, self.kernel.x_dtype)

    def can_make(self, recipe: Recipe) -> bool:
        """Whether a row of an earlier audit is still one of this kernel's."""
        if recipe.pattern == GIVEN:
            if recipe.detail >= len(self.given):
                return False
            rows = self.given[recipe.detail]
            return recipe.seed < rows.count and recipe.cols == rows.cols
        has_length = self.layout.any_length or recipe.cols in self.layout.cols
        return has_length and recipe.pattern in self.patterns and recipe.size in self.sizes

    def fitted(self, recipe: Recipe) -> Recipe | None:
        """The recipe with its size and detail within their limits. None if no detail fits."""
        if not (allowed := self.details(recipe.pattern, recipe.cols)):
            return None
        size, detail = _nearest(recipe.size, self.sizes), _nearest(recipe.detail, allowed)
        return self.without_drift(dataclasses.replace(recipe, size=size, detail=detail))

    def without_drift(self, recipe: Recipe) -> Recipe:
        """The recipe, or one near it if a float32 sum of its exponentials would drift."""
        return spread_out(recipe, self.sizes[-1]) if self._spreads_out else recipe

    def _argument(self, stream: int, name: str, recipes: Sequence[Recipe]) -> Array:
        """The values of an argument other than x. They are always finite."""
        dtype, shape, cols = self.kernel.arguments[name], self.layout.shapes[name], recipes[0].cols
        allowed = sizes(dtype, self.kernel.domain.get(name))
        usual = _nearest(0 if dtype.is_float else 4, allowed)
        if shape == SHARED:  # The same for every row, so that any rows can share a launch.
            return _values([Recipe("ordinary", cols, usual)], stream)
        if shape == PER_ROW:
            uniform = Draw([Recipe("positive", 1, seed=r.seed) for r in recipes], stream).uniform
            # A float is likely to be a scale, and an integer an index.
            return np.ldexp(0.5 + uniform, usual) if dtype.is_float else np.ceil(uniform * cols) - 1

        def companion(recipe: Recipe) -> Recipe:
            if recipe.seed % 2 or PATTERNS[recipe.pattern].needs not in (None, 0):
                return Recipe("ordinary", cols, usual, seed=recipe.seed)
            return dataclasses.replace(recipe, size=_nearest(recipe.size, allowed))

        return _values([companion(recipe) for recipe in recipes], stream)

    def _regimes(self, args: Sequence[Array], families: Iterable[str]) -> Array:
        """Each row's regime: the first of the user's that holds all of it, or else its family."""
        kernel = self.kernel
        first_family = len(kernel.regimes) - len(FAMILIES)
        numbers = {name: first_family + index for index, name in enumerate(FAMILIES)}
        regime = np.array([numbers[family] for family in families])
        for index in reversed(range(first_family)):
            pairs = zip(kernel.arguments.items(), args, strict=True)
            values = {name: dtype.widen(bits) for (name, dtype), bits in pairs}
            holds = numpy_ops.run(kernel.regimes[index].where, values)
            regime[np.broadcast_to(holds, args[0].shape).all(axis=1)] = index
        return regime

    def make(self, recipes: Sequence[Recipe]) -> Batch:
        """The batch of one of the groups that `groups` gives."""
        kernel = self.kernel
        if recipes[0].pattern == GIVEN:
            args = self.given[recipes[0].detail].take([recipe.seed for recipe in recipes])
            families = family_of(kernel.x_dtype.widen(args[0])).tolist()
        else:
            args, families = [], [PATTERNS[recipe.pattern].family for recipe in recipes]
            for stream, (name, dtype) in enumerate(kernel.arguments.items()):
                values = self._argument(stream, name, recipes) if stream else _values(recipes, 0)
                args.append(dtype.round(_into_range(values, kernel.domain.get(name))))
        return Batch(recipes, args, self._regimes(args, families))

    def groups(self, recipes: Iterable[Recipe]) -> Iterator[list[Recipe]]:
        """The recipes in groups that one launch can take, and that are not too large."""
        waiting: dict[object, list[Recipe]] = {}
        for recipe in recipes:
            key: object = recipe.cols
            if recipe.pattern == GIVEN:
                key = recipe.detail, self.given[recipe.detail].launch_of(recipe.seed)
            group = waiting.setdefault(key, [])
            group.append(recipe)
            if len(group) >= min(BATCH // recipe.cols, _MOST_ROWS):
                yield waiting.pop(key)
        yield from waiting.values()

    def own_rows(self) -> Iterator[Recipe]:
        """The recipes of all of the user's own rows."""
        for number, rows in enumerate(self.given):
            yield from (Recipe(GIVEN, rows.cols, 0, number, row) for row in range(rows.count))
