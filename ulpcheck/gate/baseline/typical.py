"""Typical errors, which can grow while every largest error stays as it was.

A sweep keeps only extremes, so these come from a small sample of their own, called the survey.
The typical error of some inputs is the geometric mean of 1 + their ULP errors, less 1. Unlike a
plain mean, it does not let a few huge errors hide a change in all the others.
"""

import hashlib
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ulpcheck.floats.dtypes import Array
from ulpcheck.gate.baseline.entry import Binades, TypicalErrors, TypicalLine
from ulpcheck.model.result import InputErrors
from ulpcheck.model.tally import Witness, cell_numbers

# In a sample, neighbouring binades are pooled until they hold this many inputs.
_POOL, _SMALLEST_POOL = 256, 32
# Neighbouring pools share a line if their levels are this close.
_SHARED_IF_COMPLETE, _SHARED_IF_SAMPLED = 0.02, 0.1
_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Pool:
    """The inputs of one regime in some consecutive binades."""

    regime: int
    binades: Binades
    level: float  # The mean of log2(1 + ULP error).
    chance: float  # How far the mean could move if equally accurate code erred at other inputs.
    in_budget: bool
    witness: Witness  # An input with about the typical error.


@dataclass(frozen=True)
class Survey:
    """The typical errors of one kernel in one mode."""

    samples: int
    plan: str  # A hash of the inputs.
    complete: bool  # They are all of the kernel's inputs.
    pools: Sequence[Pool]


def ulp_of(level: float) -> float:
    return float(f"{2**level - 1:.3g}")


def _pooled(cells: Array, half: int, least: int) -> Iterator[Array]:
    """The indices of each pool's inputs. No pool crosses a regime or a sign."""
    order = np.argsort(cells, kind="stable")
    distinct, starts = np.unique(cells[order], return_index=True)
    sides, start = (distinct // half).tolist(), 0
    for at, stop in enumerate([*starts[1:].tolist(), len(cells)]):
        if stop - start >= least or stop == len(cells) or sides[at + 1] != sides[at]:
            yield order[start:stop]
            start = stop


def pool_errors(errors: InputErrors) -> Survey:
    """Average the errors of single inputs over each binade, or over several if they are sparse."""
    levels, half = np.log2(1 + errors.ulp), errors.axis.binades // 2
    cells = cell_numbers(errors.axis, errors.regime, errors.binade)
    pools = []
    for held in _pooled(cells, half, 1 if errors.complete else _POOL):
        if not errors.complete and len(held) < _SMALLEST_POOL:
            continue
        own, first, last = levels[held], int(errors.binade[held[0]]), int(errors.binade[held[-1]])
        mean, chance = float(own.mean()), float(own.std()) * math.sqrt(2 / len(held))
        nearest = held[np.where(own >= min(mean, own.max()), own, np.inf).argmin()]
        pool = Pool(
            int(errors.regime[held[0]]),
            Binades(first % half, last % half, "+-"[first // half]),
            mean,
            0 if errors.complete else _STANDARD_ERRORS * chance,
            not errors.failing[held].any(),
            Witness(tuple(errors.inputs[nearest].tolist()), int(errors.got[nearest])),
        )
        pools.append(pool)
    plan = hashlib.sha256(errors.inputs.tobytes()).hexdigest()[:12]
    return Survey(errors.samples, plan, errors.complete, pools)


def _runs(pools: Sequence[Pool], spread: float) -> Iterator[list[Pool]]:
    """Stretches of neighbouring pools whose levels are within `spread`."""
    run: list[Pool] = []
    low = high = pools[0].level
    for pool in pools:
        low, high = min(low, pool.level), max(high, pool.level)
        if high - low > spread:
            yield run
            run, low, high = [], pool.level, pool.level
        run.append(pool)
    yield run


def to_record(survey: Survey) -> TypicalErrors:
    """What a baseline keeps. Similar neighbours share a line, which holds their largest figure."""
    spread = _SHARED_IF_COMPLETE if survey.complete else _SHARED_IF_SAMPLED
    lines: dict[int, tuple[TypicalLine, ...]] = {}
    sides = itertools.groupby(survey.pools, lambda pool: (pool.regime, pool.binades.signs))
    for (regime, sign), pools in sides:
        for run in _runs(list(pools), spread):
            binades = Binades(run[0].binades.first, run[-1].binades.last, sign)
            line = TypicalLine(binades, ulp_of(max(pool.level for pool in run)))
            lines[regime] = (*lines.get(regime, ()), line)
    return TypicalErrors(survey.samples, survey.plan, lines)
