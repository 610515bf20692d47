"""Climbs from a sample toward the worst inputs, with a fixed amount of work.

It is a best-first search over boxes of inputs. Each round splits the boxes with the largest errors
and samples the pieces. A box that has been tried in full retires, and the next best takes its turn.
"""

from dataclasses import dataclass, fields

import numpy as np

from ulpcheck.auditor.inputs.sample import random_boxes
from ulpcheck.auditor.inputs.sets import (
    MOST_INPUTS,
    Boxes,
    Points,
    bits_at,
    domain,
    noise,
    points_in_domain,
)
from ulpcheck.auditor.judge.on_host import regimes_at
from ulpcheck.auditor.judge.tallying import argument_columns
from ulpcheck.auditor.sweep.dispatch import Sweeper
from ulpcheck.floats.dtypes import Array
from ulpcheck.model.budget import METRICS, Budget
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.tally import WITNESSES, Tally, from_key

HALVINGS = 4  # A box splits into 2^HALVINGS pieces.
MOST_BOXES = 1 << 13  # In one round.
LEAST_SHIFT = 8
KEPT = 64  # Witnesses that are kept for each regime, and failing ones for each round.


@dataclass(frozen=True)
class _Pool:
    """Boxes, as [argument, box] ordinals, each with the worst input seen in it."""

    starts: Array
    sizes: Array
    worst: Array
    score: Array
    regime: Array
    spent: Array  # It was split, or tried in full.

    def take(self, boxes: Array) -> "_Pool":
        return _Pool(*(getattr(self, field.name)[..., boxes] for field in fields(self)))

    def plus(self, other: "_Pool") -> "_Pool":
        pairs = ((getattr(self, field.name), getattr(other, field.name)) for field in fields(self))
        return _Pool(*(np.concatenate(pair, axis=-1) for pair in pairs))


def _metric(budget: Budget) -> int:
    """What to climb on: ULP error, unless the budget bounds only something else."""
    bounded = {bound.metric for bound in budget.bounds}
    return METRICS.index("ulp" if bounded & {"ulp", "distance"} else min(bounded))


def _scores(metrics: Array, ranks: Array) -> Array:
    keys = np.maximum(ranks[np.arange(len(ranks)), metrics], 1) - np.uint64(1)
    return np.where(metrics == METRICS.index("abs"), from_key("abs", keys), from_key("ulp", keys))


def _roots(kernel: Kernel, tally: Tally, metrics: Array) -> _Pool:
    """For each cell, the box of the binades that its worst input is in."""
    tally = tally.select(tally.rank("ulp") > 0)
    regime = tally.regime
    args = argument_columns(kernel, tally.inputs[np.arange(len(regime)), metrics[regime]])
    whole, sides = domain(kernel), []
    for dtype, bits, first, size in zip(
        kernel.arguments.values(), args, whole.starts, whole.sizes, strict=True
    ):
        within = np.uint64((1 << (dtype.precision - 1 if dtype.is_float else dtype.bits - 8)) - 1)
        worst = dtype.ordinal(bits)
        start = np.maximum(worst & ~within, np.uint64(first))
        end = np.minimum(worst | within, np.uint64(first + size - 1))
        sides.append((start, end - start + np.uint64(1), worst))
    starts, sizes, worst = (np.stack(side) for side in zip(*sides, strict=True))
    spent = (sizes == 1).all(axis=0)
    return _Pool(starts, sizes, worst, _scores(metrics[regime], tally.ranks), regime, spent)


def _places(pool: _Pool) -> Array:
    """Each box's place by score among those of its regime, from 0."""
    order = np.lexsort((-pool.score, pool.regime))
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order)) - np.searchsorted(pool.regime[order], pool.regime[order])
    return places


def _choose(pool: _Pool, metrics: Array, count: int) -> Array:
    """The boxes to split. Every regime gets some, and those with the largest errors most."""
    best = np.zeros(len(metrics))
    np.maximum.at(best, pool.regime, pool.score)
    by_ulp = metrics == METRICS.index("ulp")
    nearness = np.where(by_ulp, best / max(best[by_ulp].max(initial=0), 1e-300), 0.9)
    share = 1 + 31 * np.minimum(nearness, 1) ** 16
    (open_,) = np.nonzero(~pool.spent & (pool.score > 0))
    turn = (_places(pool.take(open_)) + 1) / share[pool.regime[open_]]
    return open_[np.argsort(turn, kind="stable")[:count]]


def _split(parents: _Pool) -> _Pool:
    """Halves each box along its widest side, HALVINGS times. Only one piece keeps its score."""
    starts, sizes, parent = parents.starts, parents.sizes, np.arange(len(parents.score))
    for _ in range(HALVINGS):
        widest = sizes.argmax(axis=0) == np.arange(len(sizes))[:, None]
        half = np.where(widest, sizes >> np.uint64(1), 0).astype(np.uint64)
        starts = np.concatenate([starts, starts + half], axis=1)
        sizes = np.concatenate([np.where(widest, half, sizes), sizes - half], axis=1)
        kept = sizes.all(axis=0)
        starts, sizes, parent = starts[:, kept], sizes[:, kept], np.tile(parent, 2)[kept]
    own = parents.take(parent)
    holds = (own.worst - starts < sizes).all(axis=0)
    return _Pool(starts, sizes, own.worst, np.where(holds, own.score, 0), own.regime, own.spent)


def _sample(
    sweeper: Sweeper, mode: int, boxes: Boxes, metrics: Array, known: _Pool | None
) -> tuple[_Pool, Array]:
    """The boxes with their scores, and some of the failing inputs among them."""
    kernel = sweeper.kernel
    ranks, numbers = sweeper.probe(boxes, mode)
    each = np.arange(len(ranks))
    numbers = np.where(ranks > 0, numbers, (each << boxes.shift)[:, None].astype(np.uint64))
    by_ulp = np.stack(boxes.ordinals(numbers[:, 0]))
    regime = regimes_at(kernel, bits_at(kernel, by_ulp))
    score = _scores(metrics[regime], ranks)
    worst = np.stack(boxes.ordinals(numbers[each, metrics[regime]]))
    if known is not None:
        keeps = known.score > score
        score, regime = np.maximum(score, known.score), np.where(keeps, known.regime, regime)
        worst = np.where(keeps, known.worst, worst)
    # Only x is enumerated, so the other sides need some room to be covered by chance.
    room = 1 << boxes.shift if len(boxes.sizes) == 1 else max(1 << boxes.shift >> 1, 1)
    spent = boxes.sizes.astype(np.float64).prod(axis=0) <= room
    column = WITNESSES.index("failing")
    failing = np.argsort(~ranks[:, column], kind="stable")[
        : min(KEPT, np.count_nonzero(ranks[:, column]))
    ]
    pool = _Pool(boxes.starts, boxes.sizes, worst, score, regime, spent)
    return pool, np.stack(boxes.ordinals(numbers[failing, column]))


def search(sweeper: Sweeper, mode: int, known: Tally, effort: int) -> Points:
    """The worst inputs that about `effort` tries find, starting from the witnesses in `known`."""
    kernel = sweeper.kernel
    metrics = np.array([_metric(budget) for budget in kernel.builds[mode].budgets])
    depth = sum(max(dtype.precision, 24) for dtype in kernel.arguments.values()) // HALVINGS
    rounds = max(min(2 * depth, effort >> 19), 6, -(-2 * effort // MOST_INPUTS))
    each = max(effort // (rounds + 1), 1)
    shift = max((each // MOST_BOXES).bit_length(), LEAST_SHIFT)
    parents = max(each >> shift >> HALVINGS, 1)
    seeds = noise(~kernel.coverage.seed, rounds + 1).tolist()

    pool = _roots(kernel, known, metrics)
    failing = []
    for number, seed in enumerate(seeds):
        if number == 0 and each > 1 << 22:
            # With work to spare, look more widely than the sample did before narrowing in.
            boxes, pieces = random_boxes(kernel, each, seed), None
        else:
            chosen = _choose(pool, metrics, parents)
            if not len(chosen):
                break
            pieces = _split(pool.take(chosen))
            pool.spent[chosen] = True
            boxes = Boxes(pieces.starts, pieces.sizes, shift, seed)
        sampled, examples = _sample(sweeper, mode, boxes, metrics, pieces)
        failing.append(examples)
        pool = pool.plus(sampled)
        # A box this far down its regime's order will never have its turn.
        pool = pool.take(_places(pool) < KEPT + parents * rounds)
    best = pool.worst[:, (_places(pool) < KEPT) & (pool.score > 0)]
    return points_in_domain(kernel, bits_at(kernel, np.concatenate([best, *failing], axis=1)))
