"""Finds the smallest row that shows a regime's failure: short, plain, and of a size near 1."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ulpcheck.auditor.judge.tallying import WRONG_CLASS_RANK
from ulpcheck.auditor.rows.making import RowMaker
from ulpcheck.auditor.rows.patterns import PATTERNS, Detail
from ulpcheck.auditor.rows.running import RowSweeper
from ulpcheck.model.recipe import GIVEN, Recipe, RowWitness
from ulpcheck.model.tally import WITNESSES, WRONG_CLASSES, Tally, from_key

# Tried too where the kernel has no `cols`. One that has may work for no other length.
_SHORT_LENGTHS = (4, 16, 64, 128, 512)
_ELEMENTS = 1 << 13  # What one step may try.
_FEWEST, _MOST = 3, 24  # Rows in one step.
_MILDER = 16  # A smaller row must keep the error within this factor of the worst.


def _kind(row: Tally) -> str:
    """How a tally's first row fails: by a wrong class, or if this is empty by a number."""
    failing = row.witness("failing", 0)
    kinds = (k for k in WRONG_CLASSES if row.rank(k)[0] and row.witness(k, 0) == failing)
    return next(kinds, "")


def _noise(row: Tally) -> float:
    rank = row.rank("failing")[:1]
    return 0.0 if rank[0] == WRONG_CLASS_RANK else float(from_key("noise", rank - np.uint64(1))[0])


def _spread(values: Sequence[int], cols: int) -> list[int]:
    """As many of the values as one step may try, with both ends among them."""
    count = min(max(_ELEMENTS // cols, _FEWEST), _MOST, len(values))
    return [values[at] for at in np.linspace(0, len(values) - 1, count).round().astype(int)]


class _Shrinker:
    """Holds the smallest failing row so far, as a tally of that row alone."""

    def __init__(self, sweeper: RowSweeper, mode: int, worst: Tally) -> None:
        self._sweeper, self._mode, self.best = sweeper, mode, worst
        self._kind, self._least_noise = _kind(worst), _noise(worst) / _MILDER

    @property
    def recipe(self) -> Recipe:
        return RowWitness.of(self.best.witness("failing", 0)).recipe

    def take_first(self, candidates: Iterable[Recipe | None]) -> bool:
        """Keep the first of the rows that fails in the same way, if any does."""
        recipes = dict.fromkeys(recipe for recipe in candidates if recipe)
        for (figures,) in self._sweeper.figures(recipes, [self._mode]):
            same = (figures.rows.regime == self.best.regime[0]) & (figures.rows.rank("failing") > 0)
            for index in np.flatnonzero(same):
                row = figures.rows.select(np.array([index]))
                if _kind(row) == self._kind and _noise(row) >= self._least_noise:
                    self.best = row
                    return True
        return False

    def take_least(self, field: str, values: Sequence[int]) -> None:
        """Give a field the earliest of these values with which the row still fails."""
        while values:
            recipe, tried = self.recipe, _spread(values, self.recipe.cols)
            found = self.take_first(dataclasses.replace(recipe, **{field: v}) for v in tried)  # type: ignore[arg-type]
            at = tried.index(getattr(self.recipe, field)) if found else 0
            if not at:
                return
            values = values[values.index(tried[at - 1]) + 1 : values.index(tried[at])]


def _at_length(maker: RowMaker, recipe: Recipe, cols: int) -> Iterator[Recipe | None]:
    details = [recipe.detail]
    if PATTERNS[recipe.pattern].detail in (Detail.COUNT, Detail.POSITION):
        details += [recipe.detail * cols // recipe.cols, cols]
    for seed in _spread(range(recipe.seed, recipe.seed + 6), cols):
        for detail in details:
            yield maker.fitted(dataclasses.replace(recipe, cols=cols, detail=detail, seed=seed))


def shrink(sweeper: RowSweeper, mode: int, regime: Tally) -> Tally | None:
    """The tally of the smallest row found that fails as a regime's worst does.

    Its failing witness outranks any other, so that a report shows it.
    """
    ranks, maker = regime.rank("failing"), sweeper.maker
    if not ranks.any():
        return None
    shrinker = _Shrinker(sweeper, mode, regime.select(np.array([ranks.argmax()])))
    worst = shrinker.recipe
    if worst.pattern == GIVEN:
        return None
    # The worst row again, since its cell's other witnesses may be of other rows.
    if not shrinker.take_first([worst]):
        sweeper.fails_in_company.setdefault(mode, worst)
        return None
    if PATTERNS[worst.pattern].detail is Detail.COUNT:  # Leading entries are the plainest mask.
        leading = dataclasses.replace(worst, pattern="masked-first")
        shrinker.take_first([leading, dataclasses.replace(leading, detail=worst.cols - 1)])
        worst = shrinker.recipe
    lengths = {*maker.layout.cols, *(_SHORT_LENGTHS if maker.layout.any_length else ())}
    for cols in sorted(length for length in lengths if length < worst.cols):
        if maker.layout.takes(cols) and shrinker.take_first(_at_length(maker, worst, cols)):
            break
    nearer = [size for size in sorted(maker.sizes, key=abs) if abs(size) < abs(worst.size)]
    shrinker.take_least("size", [size for size in nearer if size * worst.size >= 0])
    recipe = shrinker.recipe
    shrinker.take_least(
        "detail", range(maker.details(recipe.pattern, recipe.cols)[0], recipe.detail)
    )
    best = shrinker.best
    boosted = best.ranks.copy()
    boosted[:, WITNESSES.index("failing")] = WRONG_CLASS_RANK + 1
    return dataclasses.replace(best, ranks=boosted)
