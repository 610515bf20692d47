"""Finds the inputs at which a comparison changes its outcome, and their neighbours."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ulpcheck.auditor.inputs.sample import combinations, narrow_pairs, with_neighbours
from ulpcheck.auditor.inputs.sets import Points, bits_at, domain, noise, points_in_domain
from ulpcheck.auditor.singled_out import values
from ulpcheck.floats.dtypes import Array
from ulpcheck.model.kernel import Kernel

_LINES = 12  # Along each of several arguments.
_GRID = 96
_MOST_FLIPS = 192  # Of one outcome. A periodic condition has no end of them.
_COMPANIONS = 24  # How many inputs share one threshold, in a kernel of several arguments.


@dataclass(frozen=True)
class Comparisons:
    """What some code compares."""

    # Takes the arguments' bits. Gives the two sides of each comparison that can be evaluated.
    sides: Callable[[Sequence[Array]], list[tuple[Array, Array]]]
    constants: Sequence[float]  # They are tried as they stand, with either sign, in every argument.


def _outcomes(kernel: Kernel, comparisons: Comparisons, ordinals: Array) -> Array:
    """[outcome, input]. With both < and <=, the flips enclose the inputs where sides are equal."""
    with np.errstate(all="ignore"):
        sides = comparisons.sides(bits_at(kernel, ordinals))
        rows = [test(*pair) for pair in sides for test in (np.less, np.less_equal)]
    return np.array(rows, bool).reshape(len(rows), ordinals.shape[1])


def _segments(kernel: Kernel, others: Mapping[str, Array]) -> tuple[Array, Array]:
    """Lines across the range, along one argument each.

    Returns their points as [argument, point] ordinals, and where a point has a next on its line.
    """
    whole, dtypes = domain(kernel), kernel.arguments.values()
    lines = _LINES if len(dtypes) > 1 else 1
    points, continues = [], []
    for axis, (name, dtype) in enumerate(kernel.arguments.items()):
        ends = values.finite_range(kernel, name)
        inner = np.append(values.scattered(dtype, ends, _GRID, axis), [*ends, 0])
        limits = np.array([whole.starts[axis], whole.starts[axis] + whole.sizes[axis] - 1], "u8")
        grid = np.union1d(dtype.ordinal(dtype.round(values.inside(dtype, ends, inner))), limits)
        bases = values.completed(others, {name: np.zeros(lines, dtype.unsigned)}, axis)
        own = np.stack([d.ordinal(bits) for d, bits in zip(dtypes, bases, strict=True)])
        own = np.repeat(own, len(grid), axis=1)
        own[axis] = np.tile(grid, lines)
        points.append(own)
        continues.append(own[axis] != grid[-1])
    return np.concatenate(points, axis=1), np.flatnonzero(np.concatenate(continues))


def _some(flipping: Array) -> tuple[Array, Array]:
    """The outcomes and the segments of the flips in [outcome, segment], thinned where many."""
    share = _MOST_FLIPS / np.maximum(flipping.sum(axis=1), 1)
    chance = noise(0, flipping.shape[1]) / 2.0**64
    outcome, segment = np.nonzero(flipping & (chance <= share[:, None]))
    return outcome, segment


def _flips(kernel: Kernel, comparisons: Comparisons, others: Mapping[str, Array]) -> Array:
    """Adjacent inputs at which an outcome differs, as [side, argument, flip] ordinals."""

    def label(rows: Array) -> Array:
        outcomes = _outcomes(kernel, comparisons, rows[:-1])
        return np.asarray(outcomes[rows[-1], np.arange(rows.shape[1])])

    def narrowed(one: Array, other: Array, outcome: Array) -> Array:
        # The outcome's number rides along as a last row, which is the same at both ends.
        one, other = (np.vstack([end, outcome.astype(np.uint64)]) for end in (one, other))
        return np.stack(narrow_pairs(one, other, label))[:, :-1]

    points, starts = _segments(kernel, others)
    outcomes = _outcomes(kernel, comparisons, points)
    before, after = outcomes[:, starts], outcomes[:, starts + 1]
    outcome, segment = _some(before != after)
    low, high = points[:, starts[segment]], points[:, starts[segment] + 1]
    found = narrowed(low, high, outcome)
    # |x - y| < c may hold only deep inside a segment: round the place where x - y changes sign.
    middle = _outcomes(kernel, comparisons, found[1])
    outcome, flip = _some((middle != before[:, segment]) & (middle != after[:, segment]))
    ends = np.hstack([low[:, flip], high[:, flip]])
    inner = narrowed(np.tile(found[1][:, flip], 2), ends, np.tile(outcome, 2))
    return np.concatenate([found, inner], axis=2)


def _marks(kernel: Kernel, name: str, moved: Array, constants: Sequence[float]) -> Array:
    """The bits of one argument's own thresholds. `moved` are the flips along that argument."""
    dtype, axis = kernel.arguments[name], list(kernel.arguments).index(name)
    # A threshold of this argument alone is at the same place on every line.
    places, lines = np.unique(np.unique(np.hstack(list(moved)), axis=1)[axis], return_counts=True)
    sizes = np.array([size for size in constants if not np.isnan(size)])
    stated = with_neighbours(dtype, dtype.round(np.append(sizes, -sizes)))
    marks = np.union1d(places[lines > 1], dtype.ordinal(stated))
    whole = domain(kernel)
    return dtype.from_ordinal(marks[marks - np.uint64(whole.starts[axis]) < whole.sizes[axis]])


def _at_once(marks: Mapping[str, Array]) -> Iterator[dict[str, Array]]:
    """Each argument's thresholds many times over, and then those of several together."""
    yield from ({name: np.repeat(bits, _COMPANIONS)} for name, bits in marks.items())
    names = [name for name, bits in marks.items() if len(bits)]
    for size in range(2, len(names) + 1):
        for group in itertools.combinations(names, size):
            columns = combinations([marks[name] for name in group], size)
            yield dict(zip(group, columns, strict=True))


def threshold_inputs(kernel: Kernel, comparisons: Comparisons) -> Points:
    """The inputs in the kernel's range at and beside the comparisons' thresholds."""
    others = values.varied(kernel)
    flips = _flips(kernel, comparisons, others)
    groups, marks = [], {}
    for axis, name in enumerate(kernel.arguments):
        moved = flips[:, :, flips[0, axis] != flips[1, axis]]
        marks[name] = _marks(kernel, name, moved, comparisons.constants)
        # The code may round otherwise than the model of it does, and so flip a step or two away.
        around = np.repeat(moved[0], 7, axis=1)
        around[axis] += np.tile(np.arange(-3, 4).astype(np.uint64), moved.shape[2])
        groups.append(bits_at(kernel, around))
    groups += [values.completed(others, given, seed) for seed, given in enumerate(_at_once(marks))]
    return points_in_domain(kernel, [np.concatenate(bits) for bits in zip(*groups, strict=True)])
