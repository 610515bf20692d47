"""Reduces the verdicts on rows' results to figures for each row, and those to a tally.

A row kernel's tally counts rows. Its cells are the regime and the binade of a row's largest |x|.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ulpcheck.auditor.judge import digest
from ulpcheck.auditor.judge.on_host import Verdicts
from ulpcheck.auditor.judge.tallying import WRONG_CLASS_RANK
from ulpcheck.auditor.rows.making import Batch
from ulpcheck.floats.dtypes import Array
from ulpcheck.model.budget import METRICS
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.recipe import Recipe
from ulpcheck.model.tally import (
    COUNTS,
    EVENTS,
    WITNESSES,
    WRONG_CLASSES,
    Tally,
    cell_numbers,
    from_key,
    to_key,
)


@dataclass(frozen=True)
class RowFigures:
    """One mode's figures for each row of a batch."""

    recipes: Sequence[Recipe]
    rows: Tally  # One row for each of them, so its cells repeat and are not in order.
    strain: Array  # The largest share of its budget that a result uses. It is inf if a row fails.
    typical: Array  # The geometric mean of 1 + the ULP errors, less 1.

    def failing_noise(self) -> Array:
        """Each row's worst failing error in noise: inf for a wrong class, and 0 for a pass."""
        ranks = self.rows.rank("failing")
        is_number = (ranks > 0) & (ranks != WRONG_CLASS_RANK)
        errors = from_key("noise", np.where(is_number, ranks - np.uint64(1), np.uint64(0)))
        return np.where(ranks == WRONG_CLASS_RANK, np.inf, errors)

    def tally(self) -> Tally:
        """The tally of all the rows. Of witnesses that tie, the earliest is kept."""
        own = self.rows
        cells, cell = np.unique(own.cells, return_inverse=True)
        counts = np.zeros((len(cells), len(COUNTS)), np.uint64)
        np.add.at(counts, cell, own.counts)
        ranks = np.zeros((len(cells), len(WITNESSES)), np.uint64)
        np.maximum.at(ranks, cell, own.ranks)
        winners = np.full(ranks.shape, len(cell) - 1)
        row, kind = np.nonzero(own.ranks == ranks[cell])
        np.minimum.at(winners, (cell[row], kind), row)
        at = winners, np.arange(len(WITNESSES))
        return Tally(own.axis, cells, counts, ranks, own.inputs[at], own.results[at])


def largest_entries(kernel: Kernel, x: Array) -> Array:
    """Each row's largest finite |x|."""
    sizes = np.abs(kernel.x_dtype.widen(x))
    return np.asarray(np.where(np.isfinite(sizes), sizes, 0).max(axis=1))


def _digests(kernel: Kernel, batch: Batch, got: Array) -> Array:
    """What each row adds to the digest. It depends on each result's place and value of x."""
    x = batch.args[0][:, : got.shape[1]].astype(np.uint64)
    keys = digest.mix(x + (np.arange(got.shape[1], dtype=np.uint64) << np.uint64(40)))
    return np.asarray(digest.summands(keys, kernel.dtype, got).sum(axis=1, dtype=np.uint64))


def _strain(build: Build, regime: Array, errors: dict[str, Array]) -> Array:
    """For each row, the largest share of its loosest bound that any result uses."""
    strain = np.zeros(len(regime))
    for index in np.unique(regime).tolist():
        rows, budget = regime == index, build.budgets[index]
        shares = [
            errors[bound.metric][rows] / bound.limit
            for bound in budget.bounds
            if isinstance(bound.limit, float) and bound.limit
        ]
        # Without a plain number as a bound, noise still says which rows are the hardest.
        strain[rows] = np.minimum.reduce(shares or [errors["noise"][rows]]).max(axis=1)
    return strain


@np.errstate(all="ignore")
def row_figures(
    kernel: Kernel, build: Build, batch: Batch, got: Array, verdicts: Verdicts
) -> RowFigures:
    """Reduce the verdicts on `got`, which is [row, result]. A doubt that is left fails."""
    each = np.arange(len(got))
    errors = {name: own.reshape(got.shape) for name, own in verdicts.errors.items()}
    events = {name: own.reshape(got.shape) for name, own in verdicts.events.items()}
    numeric, undecided = verdicts.numeric.reshape(got.shape), verdicts.doubtful.reshape(got.shape)
    failing = verdicts.failing.reshape(got.shape) | undecided
    wrong = np.logical_or.reduce([events[kind] for kind in WRONG_CLASSES])

    ranks = np.zeros((len(got), len(WITNESSES)), np.uint64)
    columns = np.zeros(ranks.shape, np.int64)

    def keep(name: str, column: Array, rank: ArrayLike) -> None:
        columns[:, WITNESSES.index(name)], ranks[:, WITNESSES.index(name)] = column, rank

    def error_rank(metric: str, column: Array) -> Array:
        return to_key(metric, errors[metric][each, column].astype(np.float64)) + np.uint64(1)

    for metric in METRICS:
        column = np.where(numeric, errors[metric], -1.0).argmax(axis=1)
        keep(metric, column, np.where(numeric[each, column], error_rank(metric, column), 0))
    for name in EVENTS:
        keep(name, events[name].argmax(axis=1), events[name].any(axis=1))
    fails = failing.any(axis=1)
    if fails.any():
        column = np.where(failing, np.where(wrong, np.inf, errors["noise"]), -1).argmax(axis=1)
        rank = np.where(wrong[each, column], WRONG_CLASS_RANK, error_rank("noise", column))
        keep("failing", column, np.where(fails, rank, 0))

    counted = {name: events[name].any(axis=1) for name in EVENTS}
    # A row is one wrong class, of its first kind, and is not judged only if none of it is.
    seen = np.zeros(len(got), bool)
    for kind in WRONG_CLASSES:
        counted[kind], seen = counted[kind] & ~seen, counted[kind] | seen
    counted |= {
        "inputs": np.ones(len(got), bool),
        "digest": _digests(kernel, batch, got),
        "failing": fails,
        "not_judged": events["not_judged"].all(axis=1),
        "undecided": undecided.any(axis=1),
    }
    counts = np.zeros((len(got), len(COUNTS)), np.uint64)
    for name, values in counted.items():
        counts[:, COUNTS.index(name)] = values

    # The words of a RowWitness.
    words = np.array([(*recipe.words(), 0, 0) for recipe in batch.recipes], np.uint64)
    words[:, -1] = np.isnan(kernel.dtype.widen(got)).any(axis=1)
    inputs = np.repeat(words[:, None], len(WITNESSES), axis=1)
    inputs[..., -2] = columns
    results = got[each[:, None], columns].astype(np.uint64)

    axis = kernel.x_dtype
    binade = axis.binade(axis.round(largest_entries(kernel, batch.args[0])))
    cells = cell_numbers(axis, batch.regime, binade)
    ceiling = 2.0 ** (kernel.dtype.precision or kernel.dtype.bits)
    ulp = np.where(wrong, ceiling, np.minimum(errors["ulp"], ceiling)).astype(np.float32)
    return RowFigures(
        batch.recipes,
        Tally(axis, cells, counts, ranks, inputs, results),
        np.where(fails, np.inf, _strain(build, batch.regime, errors)),
        np.exp2(np.log2(1 + ulp).mean(axis=1, dtype=np.float64)) - 1,
    )
