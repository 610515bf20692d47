"""Rows that look for particular faults which the sample and the climb would miss.

A maximum that skips one entry is wrong only when that entry is the largest, so it takes a row for
each place to find. A 16-bit result hides a sum that skips one, likewise. Those rows are too many
for the reference, but not for the kernel.

The sample also leaves out the long rows on which a sound float32 sum drifts. They are tried here,
and count only where the error is more than any drift.

A kernel with no `cols` gets a few rows at more lengths, for which it may take a vectorised path.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ulpcheck.auditor.rows.making import RowMaker
from ulpcheck.auditor.rows.patterns import MOST_DWARFED
from ulpcheck.auditor.rows.running import RowSweeper
from ulpcheck.floats.dtypes import Array
from ulpcheck.model.recipe import Recipe
from ulpcheck.model.rows import SHARED
from ulpcheck.model.tally import Tally

# Elements of rows with a walking outlier, in each mode. They cover every place in a row of 4,096
# if the kernel has `cols`, and otherwise every place in the default lengths below that.
_WALKED, _WALKED_AT_ANY_LENGTH = 18 << 20, 2 << 20
_LAUNCH = 1 << 18  # Elements of them in one launch.
_OUTLIER_SIZE = 10  # Its exponential overflows even float64.
_LONGEST_DRIFTING = 1 << 16  # In a longer row, drift could excuse almost anything.
_LEAST_DRIFT = 1024  # In noise.
# Multiples of 32, 8, 2 and 4 that are no multiple of twice as much, and so fill no whole block.
_ALIGNED_LENGTHS = (992, 1000, 1002, 1004)


def _places(cols: int, count: int) -> Array:
    """Up to `count` columns: those near an end, and those at the edges of the largest tiles."""
    column = np.arange(cols)
    from_end = np.minimum(column, column[::-1])
    tile = np.maximum(column & -column, (column + 1) & -(column + 1))
    return np.sort(np.argsort(np.minimum(from_end, cols // tile), kind="stable")[:count])


def _walks(maker: RowMaker) -> Iterator[tuple[int, Array]]:
    """Each length, with the places for its outlier. Shorter rows leave their share to longer."""
    lengths = maker.layout.cols
    room = _WALKED_AT_ANY_LENGTH if maker.layout.any_length else _WALKED
    for done, cols in enumerate(lengths):
        count = maker.kernel.coverage.search or room // (len(lengths) - done) // cols
        chosen = _places(cols, count)
        room -= len(chosen) * cols
        if len(chosen):
            yield cols, chosen


@np.errstate(all="ignore")
def _odd_ones(sweeper: RowSweeper, mode: int, first: Recipe, columns: Array) -> list[Recipe]:
    """Of the rows with the outlier in these columns, the two whose results stand out most.

    Each row is the first one rotated, and the other arguments are made constant. So the sizes of a
    sound kernel's results usually have the same total in every row.
    """
    kernel, cols = sweeper.kernel, first.cols
    x, *others = sweeper.maker.make([first]).args
    rotations = sliding_window_view(np.tile(x[0], 2), cols)
    shared = [sweeper.maker.layout.shapes[name] == SHARED for name in kernel.arguments][1:]
    totals = []
    for part in np.array_split(columns, min(-(-len(columns) * cols // _LAUNCH), len(columns))):
        args = [rotations[cols - part]]
        for bits, is_shared in zip(others, shared, strict=True):
            args.append(np.full((1 if is_shared else len(part), bits.shape[1]), bits[0, 0]))
        got, _ = sweeper.run(mode, args)
        totals.append(np.abs(kernel.dtype.widen(got)).sum(axis=1))
    total = np.concatenate(totals)
    total[np.isnan(total)] = np.inf
    return [replace(first, detail=int(columns[at])) for at in (total.argmax(), total.argmin())]


def _walking_outliers(sweeper: RowSweeper, mode: int) -> Iterator[Tally]:
    maker, seed = sweeper.maker, sweeper.kernel.coverage.seed
    for cols, columns in _walks(maker):
        first = maker.fitted(Recipe("outlier-at", cols, _OUTLIER_SIZE, seed=seed))
        assert first
        odd = dict.fromkeys(_odd_ones(sweeper, mode, first, columns))
        yield from (figures.tally() for (figures,) in sweeper.figures(odd, [mode]))


def _drifting_rows(maker: RowMaker, cols: int) -> Iterator[Recipe]:
    precision, seed = maker.kernel.x_dtype.precision, maker.kernel.coverage.seed
    if not maker.kernel.x_dtype.is_float:
        return
    usual = min(maker.sizes, key=abs)
    large = min(maker.sizes, key=lambda size: abs(size - _OUTLIER_SIZE))
    for number, size in enumerate((usual, large)):
        yield Recipe("offset-but-one", cols, size, precision - 1, seed + number)
        if cols > MOST_DWARFED:
            yield Recipe("offset-above", cols, size, precision - number, seed + number)
            yield Recipe("outlier-first", cols, size, 12 + 8 * number, seed + number)
    for size in maker.sizes[::4]:
        recipe = Recipe("ordinary", cols, size, seed=seed + size % 2)
        if maker.without_drift(recipe) != recipe:
            yield recipe


def _beyond_drift(sweeper: RowSweeper, mode: int) -> Iterator[Tally]:
    maker = sweeper.maker
    lengths = (cols for cols in maker.layout.cols if 64 <= cols <= _LONGEST_DRIFTING)
    recipes = (recipe for cols in lengths for recipe in _drifting_rows(maker, cols))
    for (figures,) in sweeper.figures(recipes, [mode]):
        # n additions that all round the same way are off by n/2 noise.
        drift = max(figures.recipes[0].cols, _LEAST_DRIFT)
        for row in np.flatnonzero(figures.failing_noise() > drift):
            yield figures.rows.select(np.array([row]))


def _at_aligned_lengths(sweeper: RowSweeper, mode: int) -> Iterator[Tally]:
    maker, seed = sweeper.maker, sweeper.kernel.coverage.seed
    recipes = (
        maker.fitted(Recipe(pattern, cols, size, detail, seed))
        for cols in filter(maker.layout.takes, _ALIGNED_LENGTHS)
        for pattern, size, detail in (("positive", 0, 0), ("outlier-at", _OUTLIER_SIZE, cols - 1))
    )
    yield from (figures.tally() for (figures,) in sweeper.figures(filter(None, recipes), [mode]))


def probe(sweeper: RowSweeper, mode: int) -> Iterator[Tally]:
    """The tallies of those rows that count. They are a part of the search."""
    if sweeper.kernel.coverage.search != 0:
        yield from _walking_outliers(sweeper, mode)
        yield from _beyond_drift(sweeper, mode)
        if sweeper.maker.layout.any_length:
            yield from _at_aligned_lengths(sweeper, mode)
