"""Finds the ranges of x that may be called within budget.

All positions here are ordinals, which number a dtype's values in order.
"""

import functools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ulpcheck.auditor.inputs.sets import domain
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.model.kernel import Kernel, Range
from ulpcheck.model.tally import WITNESSES, Tally

Stretch = tuple[int, int]  # The first and last ordinals.
Cell = tuple[int, int]  # A regime and a binade.

# Among sampled failures, a gap this many times their mean spacing almost never comes by chance.
MARGIN = 20
# If 1% of a range fails, 300 inputs show it 19 times in 20.
ENOUGH_INPUTS = 300


def _size(stretch: Stretch) -> int:
    return max(stretch[1] - stretch[0] + 1, 0)


def _overlap(one: Stretch, other: Stretch) -> Stretch:
    return max(one[0], other[0]), min(one[1], other[1])


def _numbers(kernel: Kernel) -> Stretch:
    """The kernel's range, without the NaNs."""
    dtype, whole = kernel.x_dtype, domain(kernel)
    lowest, highest = map(int, dtype.ordinal(dtype.round([-math.inf, math.inf])))
    return _overlap((lowest, highest), (whole.starts[0], whole.starts[0] + whole.sizes[0] - 1))


@functools.lru_cache(maxsize=16)
def _binades(dtype: Dtype, whole: Stretch) -> Sequence[Stretch]:
    """The part of each binade that lies in `whole`. It may be empty."""
    size = 1 << dtype.precision - 1
    inside = dtype.ordinal(np.arange(dtype.binades, dtype=np.uint64) * np.uint64(size)).tolist()
    starts = [ordinal - ordinal % size for ordinal in inside]
    return [_overlap((start, start + size - 1), whole) for start in starts]


def _cells(tally: Tally) -> list[Cell]:
    return list(zip(tally.regime.tolist(), tally.binade.tolist(), strict=True))


def _failing_stretches(tally: Tally) -> dict[Cell, Stretch]:
    """For each cell with a failure, from its first failing input to its last."""
    failing = tally.select(tally.count("failing") > 0)
    firsts, lasts = (
        tally.axis.ordinal(failing.inputs[:, WITNESSES.index(name), 0]).tolist()
        for name in ("first_failing", "last_failing")
    )
    return dict(zip(_cells(failing), zip(firsts, lasts, strict=True), strict=True))


def _per_cell(tally: Tally, name: str) -> Counter[Cell]:
    return Counter(dict(zip(_cells(tally), tally.count(name).tolist(), strict=True)))


def _with_margin(stretch: Stretch, failures: int, binade: Stretch) -> Stretch:
    """Where inputs that were not tried may fail too, given how many sampled ones fail here."""
    if failures < 2:
        return binade
    # It may reach into the next binade, where failures that thin out are too rare to be seen.
    margin = min(MARGIN * _size(stretch) // (failures - 1), _size(binade))
    return stretch[0] - margin, stretch[1] + margin


def _without(whole: Stretch, removed: Iterable[Stretch]) -> Iterator[Stretch]:
    start, stop = whole
    for first, last in sorted(filter(_size, removed)):
        if _size(kept := (start, min(first - 1, stop))):
            yield kept
        start = max(start, last + 1)
    if start <= stop:
        yield start, stop


def _inputs_in(stretch: Stretch, binades: Sequence[Stretch], tried: Counter[int]) -> float:
    """About how many inputs were tried in a stretch, as each binade's are spread evenly."""
    return sum(
        count * shared / _size(binades[binade])
        for binade, count in tried.items()
        if (shared := _size(_overlap(stretch, binades[binade])))
    )


def within_budget(
    kernel: Kernel, swept: Tally, everything: Tally, exhaustive: bool
) -> tuple[Range, ...] | None:
    """The ranges with no failing input, or None unless the kernel takes one float at a time.

    `swept` is the sweep or the fixed sample, and `everything` takes in the search too. After a
    sample, a range keeps clear of the failures and must itself hold enough inputs.
    """
    dtype = kernel.x_dtype
    if kernel.rows or len(kernel.arguments) > 1 or not dtype.is_float:
        return None
    whole = _numbers(kernel)
    binades = _binades(dtype, whole)
    tried: Counter[int] = Counter()
    for (_, binade), count in _per_cell(swept, "inputs").items():
        tried[binade] += count

    stretches, failures = _failing_stretches(everything), _per_cell(swept, "failing")
    removed = list(stretches.values())
    # In a regime that fails, a binade with inputs that nobody judged is not known to be any better.
    failing_regimes = {regime for regime, _ in stretches}
    removed += [
        binades[binade]
        for (regime, binade), doubts in _per_cell(everything, "doubtful").items()
        if doubts and regime in failing_regimes
    ]
    if not exhaustive:
        # Recorded outputs may leave out whole binades.
        removed += [own for binade, own in enumerate(binades) if not tried[binade]]
        for (regime, binade), stretch in stretches.items():
            if tried[binade] < _size(binades[binade]):
                removed.append(_with_margin(stretch, failures[regime, binade], binades[binade]))

    kept = list(_without(whole, removed))
    if stretches and not exhaustive:
        kept = [s for s in kept if _inputs_in(s, binades, tried) >= min(ENOUGH_INPUTS, _size(s))]
    values = dtype.widen(dtype.from_ordinal(np.array(kept, np.uint64).reshape(-1, 2)))
    return tuple((low, high) for low, high in values.tolist())
