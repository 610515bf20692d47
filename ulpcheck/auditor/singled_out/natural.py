"""The inputs that people try first: round numbers, and arguments that are related to each other.

They depend only on the dtypes and ranges, so an edit to a kernel is compared on the same ones.
"""

import itertools
import math
from collections.abc import Iterator, Mapping

import numpy as np

from ulpcheck.auditor.inputs.sample import with_neighbours
from ulpcheck.auditor.inputs.sets import Points, points_in_domain
from ulpcheck.auditor.singled_out import values
from ulpcheck.floats.dtypes import Array
from ulpcheck.model.kernel import Kernel

_ROUND = 512
_EQUAL, _IN_RATIO = 256, 16
_RATIOS = [
    (p, sign * q)
    for p, q in itertools.product(range(1, 11), repeat=2)
    for sign in (1, -1)
    if math.gcd(p, q) == 1 and (min(p, q) == 1 or max(p, q) <= 5)
]
_FACTOR_BITS = 4  # Of the largest factor in a ratio.


def _in_ratio(kernel: Kernel, factors: Mapping[str, int], count: int) -> dict[str, Array]:
    """The bits of arguments that are these multiples of one value, wherever their ranges allow."""
    ranges = [sorted(end / n for end in values.finite_range(kernel, a)) for a, n in factors.items()]
    ends = max(low for low, _ in ranges), min(high for _, high in ranges)
    narrowest = min((kernel.arguments[name] for name in factors), key=lambda d: d.precision)
    seed = sum(31**place * factor for place, factor in enumerate(factors.values()))
    free = values.scattered(narrowest, ends, count, seed)
    # With bits to spare, the products are exact.
    short = values.shortened(free, (narrowest.precision or narrowest.bits) - _FACTOR_BITS)
    whole = values.whole_numbers(narrowest, ends, count, seed)
    units = np.concatenate([free[::2], short[1::2], whole, ends])
    units = values.inside(narrowest, ends, units)
    with np.errstate(over="ignore"):
        return {name: kernel.arguments[name].round(units * n) for name, n in factors.items()}


def _related(kernel: Kernel) -> Iterator[dict[str, Array]]:
    """Equal, opposite and in small whole ratios, and one step away from each of those."""
    names = list(kernel.arguments)
    for one, other in itertools.combinations(names, 2):
        finer = max(other, one, key=lambda name: kernel.arguments[name].precision)
        for p, q in _RATIOS:
            count = (_EQUAL if p == abs(q) else _IN_RATIO) // (len(names) - 1)
            exact = _in_ratio(kernel, {one: p, other: q}, count)
            yield exact
            near = {name: np.repeat(bits[::3], 3) for name, bits in exact.items()}
            yield near | {finer: with_neighbours(kernel.arguments[finer], exact[finer][::3])}
    for size in range(3, len(names) + 1):
        for group in itertools.combinations(names, size):
            yield _in_ratio(kernel, dict.fromkeys(group, 1), _IN_RATIO)


def _round(kernel: Kernel) -> Iterator[dict[str, Array]]:
    """Round numbers in each argument alone, and then in all at once."""
    count = _ROUND // len(kernel.arguments)
    rounded: dict[str, Array] = {}
    whole: dict[str, Array] = {}
    for seed, (name, dtype) in enumerate(kernel.arguments.items()):
        ends = values.finite_range(kernel, name)
        own = np.unique(values.round_numbers(dtype, ends, count, seed))
        yield {name: dtype.round(own)}
        small = own[(own == np.rint(own)) & (np.abs(own) <= np.abs(own).min(initial=2**53) + 64)]
        for chosen, choices in ((rounded, own), (whole, small)):
            if len(choices):
                chosen[name] = dtype.round(values.pick(choices, 4 * _ROUND, seed))
    yield from (chosen for chosen in (rounded, whole) if len(chosen) > 1)


def natural_inputs(kernel: Kernel) -> Points:
    """Round numbers and related arguments, with varied values in the other arguments."""
    others = values.varied(kernel)
    partial = itertools.chain(_round(kernel), _related(kernel))
    groups = [values.completed(others, given, seed) for seed, given in enumerate(partial)]
    return points_in_domain(kernel, [np.concatenate(bits) for bits in zip(*groups, strict=True)])
