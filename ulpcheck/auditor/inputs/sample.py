"""The fixed sample: the same inputs for the same kernel, size and seed, on any backend."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from ulpcheck.auditor.inputs.sets import (
    MOST_INPUTS,
    Boxes,
    Points,
    below,
    bits_at,
    domain,
    noise,
    points_in_domain,
)
from ulpcheck.auditor.judge.on_host import regimes_at
from ulpcheck.auditor.judge.thresholds import thresholds
from ulpcheck.floats.dtypes import Array, Dtype
from ulpcheck.model.kernel import Kernel

# Most kernels do their real work on magnitudes from 2^-12 to 2^8, which get half the sample.
BUSY = (2.0**-12, 2.0**8)
_EVERYDAY = (1e-7, 0.1, 0.5, 1, 1.5, 2, 3, 7, 10, 88, 100, math.pi)
_MOST_COMBINATIONS = 1 << 13
_PROBES = 1 << 11


def with_neighbours(dtype: Dtype, bits: Array, reach: int = 1) -> Array:
    steps = np.arange(-reach, reach + 1).astype(np.uint64)
    return dtype.from_ordinal((dtype.ordinal(bits)[:, None] + steps).ravel())


def _signed(dtype: Dtype, sizes: Sequence[float] | Array) -> Array:
    return dtype.round(np.concatenate([sizes, np.negative(sizes)]))


def _powers_of_two(dtype: Dtype) -> Array:
    if not dtype.is_float:
        return _signed(dtype, np.ldexp(1.0, np.arange(dtype.bits)))
    exponents = np.arange(dtype.least_exponent, dtype.max_exponent + 1)
    return _signed(dtype, np.append(np.ldexp(1.0, exponents), np.inf))


def _special(dtype: Dtype) -> Array:
    if not dtype.is_float:
        return _signed(dtype, [0, 1, 2, 2**24 + 1, dtype.largest, dtype.largest + 1])
    least, normal = 2.0**dtype.least_exponent, dtype.smallest_normal
    return _signed(dtype, [0, least, normal - least, normal, 1, dtype.largest, np.inf, np.nan])


def _landmarks(kernel: Kernel, name: str) -> Array:
    """The values of one argument that a regime or the range names, with their neighbours."""
    dtype = kernel.arguments[name]
    named = (each for regime in kernel.regimes for each in thresholds(regime.where)[0])
    sizes = [each.size for each in named if each.variable == name]
    return with_neighbours(dtype, _signed(dtype, [*sizes, *kernel.domain.get(name, ())]))


def _strata(kernel: Kernel, index: int, cuts: Array) -> tuple[Array, Array, Array]:
    """One argument's range in pieces, none across a binade or a cut: starts, sizes and weights."""
    dtype, whole = list(kernel.arguments.values())[index], domain(kernel)
    first, last = whole.starts[index], whole.starts[index] + whole.sizes[index] - 1
    powers = dtype.ordinal(_powers_of_two(dtype))
    # A negative binade ends at its power of two, where a positive one starts.
    powers += (powers < dtype.sign_bit) & dtype.is_float
    middle = np.array([first, dtype.sign_bit], np.uint64)
    starts = np.unique(np.concatenate([powers, middle, dtype.ordinal(cuts)]))
    starts = starts[(starts >= first) & (starts <= last)]
    sizes = np.append(starts[1:] - np.uint64(1), np.uint64(last)) - starts + np.uint64(1)
    size = np.abs(dtype.widen(dtype.from_ordinal(starts + sizes // np.uint64(2))))
    busy = (size >= BUSY[0]) & (size < BUSY[1])
    weights = np.where(busy, max((~busy).sum() // max(busy.sum(), 1), 1), 1)
    return starts, sizes, weights


def _draw(weights: Array, random: Array) -> Array:
    ends = np.cumsum(weights).astype(np.uint64)
    return np.searchsorted(ends, below(ends[-1], random), side="right")


def _line_boxes(kernel: Kernel, count: int, cuts: Array) -> tuple[Array, Array, int]:
    """Boxes that tile a single argument's range, in order."""
    starts, sizes, weights = _strata(kernel, 0, cuts)
    shift = max((count // (8 * len(starts))).bit_length() - 1, 0)
    room = np.minimum(np.maximum(sizes >> np.uint64(shift), 1), count).astype(np.int64)
    # The largest scale at which no stratum has more boxes than it can fill, nor all too many.
    low, high = 0.0, float(count)
    for _ in range(60):
        scale = (low + high) / 2
        pieces = np.clip(np.ceil(weights * scale), 1, room).astype(np.int64)
        low, high = (scale, high) if pieces.sum() << shift < count else (low, scale)
    pieces = np.clip(np.ceil(weights * high), 1, room).astype(np.int64)
    stratum = np.repeat(np.arange(len(starts)), pieces)
    k = (np.arange(len(stratum)) - (np.cumsum(pieces) - pieces)[stratum]).astype(np.uint64)
    step, spare = np.divmod(sizes[stratum], pieces[stratum].astype(np.uint64))
    own_starts = starts[stratum] + k * step + np.minimum(k, spare)
    return own_starts[None], (step + (k < spare))[None], shift


def _mixed_boxes(kernel: Kernel, count: int, seed: int) -> tuple[Array, Array, int]:
    """Boxes of one stratum for each argument. Every stratum of each comes up."""
    strata = [
        _strata(kernel, i, _landmarks(kernel, name)) for i, name in enumerate(kernel.arguments)
    ]
    shift = max((count - 1).bit_length() - 15, 0)
    boxes = max(-(-count >> shift), *(4 * len(starts) for starts, _, _ in strata))
    turn = np.arange(boxes)
    chosen: list[Array] = []
    for index, (starts, _, weights) in enumerate(strata):
        random = noise(seed + index, boxes)
        picks = np.where(turn % 4 == index, turn // 4 % len(starts), _draw(weights, random))
        if index:
            # Sums cancel on arguments of like size, so a third of the boxes have them.
            dtype = list(kernel.arguments.values())[index]
            x = kernel.x_dtype.widen(kernel.x_dtype.from_ordinal(strata[0][0][chosen[0]]))
            with np.errstate(all="ignore"):
                like = x * np.array([1, -1, 1, -1, 2, 0.5, -4, -0.25])[random % 8]
            near = dtype.ordinal(dtype.round(np.nan_to_num(like)))
            nearest = np.maximum(np.searchsorted(starts, near, side="right") - 1, 0)
            picks = np.where((turn % 3 == 0) & (turn % 4 != index), nearest, picks)
        chosen.append(picks)
    order = np.lexsort(chosen[::-1])
    starts, sizes = (
        np.stack([s[i][c[order]] for s, c in zip(strata, chosen, strict=True)]) for i in (0, 1)
    )
    return starts, sizes, shift


def bisect(one: Array, other: Array, label: Callable[[Array], Array]) -> tuple[Array, Array]:
    """Narrow pairs of inputs ([argument, pair] ordinals) to neighbours of unlike label.

    Pairs whose ends have the same label are left out.
    """
    differ = label(one) != label(other)
    return narrow_pairs(one[:, differ], other[:, differ], label)


def narrow_pairs(one: Array, other: Array, label: Callable[[Array], Array]) -> tuple[Array, Array]:
    """Halve each pair until its ends are neighbours. The first end keeps its label."""
    own = label(one)
    while one.size and (apart := np.maximum(one, other) - np.minimum(one, other)).max() > 1:
        middle = np.where(apart > 1, np.minimum(one, other) + apart // np.uint64(2), one)
        same = label(middle) == own
        one, other = np.where(same, middle, one), np.where(same, other, middle)
    return one, other


def _regimes_at(kernel: Kernel, ordinals: Array) -> Array:
    return regimes_at(kernel, bits_at(kernel, ordinals))


def _boundaries(kernel: Kernel, known: Points, seed: int) -> list[Array]:
    """Inputs on each side of where the regime changes, which the reference may decide."""
    dtypes = list(kernel.arguments.values())
    ordinals = np.stack([d.ordinal(bits) for d, bits in zip(dtypes, known.args, strict=True)])
    if len(dtypes) == 1:
        one, other = ordinals[:, :-1], ordinals[:, 1:]
    else:
        picks = [below(np.uint64(known.count), noise(seed + 7 + i, _PROBES)) for i in range(2)]
        moved = np.arange(_PROBES) % len(dtypes) == np.arange(len(dtypes))[:, None]
        one = ordinals[:, picks[0]]
        other = np.where(moved, ordinals[:, picks[1]], one)
    ends = bisect(one, other, functools.partial(_regimes_at, kernel))
    return bits_at(kernel, np.concatenate(ends, axis=1))


def combinations(choices: Sequence[Array], seed: int) -> list[Array]:
    """Every combination, or a seeded choice of them where there are too many."""
    if math.prod(map(len, choices)) <= _MOST_COMBINATIONS * len(choices) * 2:
        return [grid.ravel() for grid in np.meshgrid(*choices, indexing="ij")]
    randoms = (noise(seed + 11 + i, _MOST_COMBINATIONS) for i in range(len(choices)))
    return [c[below(np.uint64(len(c)), r)] for c, r in zip(choices, randoms, strict=True)]


def _corners(kernel: Kernel, seed: int) -> Points:
    """Every combination of the ends of the arguments' ranges."""
    whole = domain(kernel)
    ends = [
        np.array([start, start + size - 1], np.uint64)
        for start, size in zip(whole.starts, whole.sizes, strict=True)
    ]
    return points_in_domain(kernel, combinations(bits_at(kernel, ends), seed))


def hard_points(kernel: Kernel, seed: int) -> Points:
    """Special values and their combinations, round numbers, and both sides of every boundary."""
    dtypes = list(kernel.arguments.values())
    special = [_special(dtype) for dtype in dtypes]
    notable = [
        np.unique(np.concatenate([own, _signed(dtype, _EVERYDAY), _landmarks(kernel, name)]))
        for own, (name, dtype) in zip(special, kernel.arguments.items(), strict=True)
    ]
    whole = [_signed(dtype, np.arange(1, 513) / 2) for dtype in dtypes]
    powers = [with_neighbours(dtype, _powers_of_two(dtype)) for dtype in dtypes]
    groups = [combinations(choices, seed) for choices in (special, notable, whole, powers)]
    known = points_in_domain(kernel, [np.concatenate(args) for args in zip(*groups, strict=True)])
    if not known.count:
        # A seeded choice of combinations can miss a narrow range altogether. Adding the corners
        # in any other case would change samples whose hashes are in baselines.
        known = _corners(kernel, seed)
    edges = _boundaries(kernel, known, seed)
    if len(dtypes) == 1:
        edges = [with_neighbours(kernel.x_dtype, edges[0], 3)]
    return points_in_domain(
        kernel, [np.concatenate(p) for p in zip(known.args, edges, strict=True)]
    )


def random_boxes(kernel: Kernel, count: int, seed: int, points: Points | None = None) -> Boxes:
    """At least `count` inputs, over every binade and every regime that `points` tell apart."""
    if len(kernel.arguments) > 1:
        return Boxes(*_mixed_boxes(kernel, count, seed), seed)
    x = points.args[0] if points else _landmarks(kernel, "x")
    regime = regimes_at(kernel, [x])
    return Boxes(*_line_boxes(kernel, count, x[1:][regime[1:] != regime[:-1]]), seed)


def fixed_sample(kernel: Kernel, count: int, seed: int) -> tuple[Points, list[Boxes]]:
    """The hard points, and at least `count` random inputs."""
    points = hard_points(kernel, seed)
    rounds = -(-count // (MOST_INPUTS // 2))
    boxes = random_boxes(kernel, -(-count // rounds), seed, points)
    return points, [dataclasses.replace(boxes, seed=s) for s in noise(seed, rounds).tolist()]
