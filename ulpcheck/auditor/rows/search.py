"""Climbs from the fixed sample toward worse rows, with a fixed amount of work.

Each round takes every regime's hardest rows so far, and tries their neighbours: the same row at
another size, with another detail, at another length, or with other random numbers.
"""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ulpcheck.auditor.inputs.sets import noise
from ulpcheck.auditor.rows.making import RowMaker
from ulpcheck.auditor.rows.patterns import PATTERNS, Detail
from ulpcheck.auditor.rows.running import RowSweeper
from ulpcheck.auditor.rows.tallying import RowFigures
from ulpcheck.model.recipe import GIVEN, Recipe
from ulpcheck.model.tally import Tally

ROUNDS = 4
ELEMENTS = 1 << 17  # What a search tries by default, in each mode.
_MOST_ROWS = 512  # Likewise.
_KEPT = 2  # Rows in each regime.


class Hardest:
    """The rows that have come nearest to breaking each regime's budget."""

    def __init__(self) -> None:
        self._rows: dict[int, list[tuple[float, Recipe]]] = {}

    def add(self, figures: RowFigures) -> None:
        regimes = figures.rows.regime
        for regime in np.unique(regimes).tolist():
            rows = np.flatnonzero(regimes == regime)
            best = rows[np.argsort(-figures.strain[rows], kind="stable")[:_KEPT]].tolist()
            new = [(float(figures.strain[row]), figures.recipes[row]) for row in best]
            every = dict.fromkeys([*self._rows.get(regime, ()), *new])
            self._rows[regime] = sorted(every, key=lambda pair: -pair[0])[:_KEPT]

    def parents(self) -> list[Recipe]:
        """The rows to climb from, the hardest first. A regime that fails needs no more."""
        rows = [row for own in self._rows.values() if math.isfinite(own[0][0]) for row in own]
        ordered = sorted(rows, key=lambda pair: -pair[0])
        return [recipe for strain, recipe in ordered if strain > 0 and recipe.pattern != GIVEN]


def _neighbour(maker: RowMaker, parent: Recipe, word: int) -> Recipe | None:
    """A row like `parent`, as a random word chooses. Its lowest bits choose what changes."""
    step = (1, -1, 2, -2, 3, -3, 6, -6)[word >> 8 & 7]
    seed, lengths = word >> 44, maker.layout.cols
    moves = [
        {"seed": seed},
        {"size": parent.size + step},
        {"size": parent.size + step, "seed": seed},
    ]
    if PATTERNS[parent.pattern].detail is Detail.RATIO:
        moves.append({"detail": parent.detail + step})
    elif PATTERNS[parent.pattern].detail is not Detail.NONE:
        moves.append({"detail": int(parent.detail * 1.5**step) + step})
    if len(lengths) > 1:
        moves.append({"cols": lengths[(word >> 16) % len(lengths)]})
    fields: dict[str, Any] = dataclasses.asdict(parent) | moves[(word & 255) % len(moves)]
    return maker.fitted(Recipe(**fields))


def _round(maker: RowMaker, parents: list[Recipe], number: int, tried: set[Recipe]) -> list[Recipe]:
    """The rows of one round. The first parents get the most."""
    coverage = maker.kernel.coverage
    rows = -(-(coverage.search or _MOST_ROWS) // ROUNDS)
    room = math.inf if coverage.search else ELEMENTS // ROUNDS
    found = []
    for word in noise(coverage.seed * ROUNDS + number, rows).tolist():
        place = (word >> 24 & 1023) / 1024
        child = _neighbour(maker, parents[int(place * place * len(parents))], word)
        if child and child not in tried and room > 0:
            tried.add(child)
            found.append(child)
            room -= child.cols
    return found


def climb(sweeper: RowSweeper, mode: int, hardest: Hardest) -> Iterator[Tally]:
    """The tallies of the rows that the search tries. `search` is how many it may."""
    tried = set(hardest.parents())
    for number in range(ROUNDS if sweeper.kernel.coverage.search != 0 else 0):
        if not (parents := hardest.parents()):
            return
        for (figures,) in sweeper.figures(_round(sweeper.maker, parents, number, tried), [mode]):
            hardest.add(figures)
            yield figures.tally()
