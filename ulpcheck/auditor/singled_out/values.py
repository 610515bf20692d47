"""Chooses values in an argument's range: spread over it, whole, or with few significant bits.

Values are float64, which holds every dtype exactly. No seed of the user's reaches them, so that a
baseline always meets the same ones.
"""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from ulpcheck.auditor.inputs.sample import BUSY
from ulpcheck.auditor.inputs.sets import below, noise
from ulpcheck.floats.dtypes import F64, Array, Dtype
from ulpcheck.model.kernel import Kernel, Range

ANY_SIZE = (0.0, math.inf)

# A tie has one bit more than its format: two kinds of fp8, bf16, f16 and tf32, and f32.
_TIE_WIDTHS = (4, 5, 9, 12, 25)


def finite_range(kernel: Kernel, name: str) -> Range:
    """The ends of an argument's range, without the infinities."""
    largest = kernel.arguments[name].largest
    low, high = kernel.domain.get(name, (-largest, largest))
    return max(low, -largest), min(high, largest)


def _sides(dtype: Dtype, ends: Range, sizes: Range) -> Iterator[tuple[int, float, float]]:
    """For each sign that a range has at these magnitudes: the sign, the least and the most."""
    least = 2.0**dtype.least_exponent if dtype.is_float else 1.0
    for sign, (low, high) in ((1, ends), (-1, (-ends[1], -ends[0]))):
        low, high = max(low, sizes[0], least), min(high, sizes[1])
        if low <= high:
            yield sign, low, high


def _joined(parts: list[Array]) -> Array:
    return np.concatenate([np.zeros(0), *parts])


def spread(dtype: Dtype, ends: Range, count: int, seed: int, sizes: Range = ANY_SIZE) -> Array:
    """About `count` values, alike for each binade, or none if the range has no such magnitude."""
    sides, found = list(_sides(dtype, ends, sizes)), []
    for sign, low, high in sides:
        first, last = F64.round([low, high])
        random = noise(2 * seed + (sign < 0), -(-count // len(sides)))
        found.append(sign * F64.widen(first + below(last - first + np.uint64(1), random)))
    return _joined(found)


def scattered(dtype: Dtype, ends: Range, count: int, seed: int) -> Array:
    """About `count` values over a range, and as many again where kernels do most of their work."""
    return _joined([spread(dtype, ends, count, seed, sizes) for sizes in (ANY_SIZE, BUSY)])


def whole_numbers(dtype: Dtype, ends: Range, count: int, seed: int) -> Array:
    """About `count` whole numbers, from among those that are not whole by their size alone."""
    return np.rint(spread(dtype, ends, count, seed, (1, 2.0 ** (dtype.precision or dtype.bits))))


def shortened(values: Array, width: int, tie: bool = False) -> Array:
    """The values cut to `width` significant bits. With `tie`, the last of those is set."""
    cut = np.uint64(F64.precision - width)
    return F64.widen((F64.round(values) >> cut | np.uint64(tie and width > 1)) << cut)


def _roundest(dtype: Dtype, ends: Range, count: int, sizes: Range) -> Array:
    """Every value with at most so many bits, for the most bits that keep each sign to `count`."""
    found = []
    for sign, low, high in _sides(dtype, ends, sizes):
        first, last = F64.round([low, high]).tolist()
        cut = ((last - first) // count).bit_length()
        steps = np.arange(first >> cut, (last >> cut) + 1, dtype=np.uint64)
        found.append(sign * F64.widen(steps << np.uint64(cut)))
    return _joined(found)


def round_numbers(dtype: Dtype, ends: Range, count: int, seed: int) -> Array:
    """Up to about 30 times `count` whole numbers, halves, quarters and values with few bits."""
    found = [_roundest(dtype, ends, 4 * count, sizes) for sizes in (ANY_SIZE, BUSY)]
    for sign, low, _ in _sides(dtype, ends, ANY_SIZE):
        found.append(sign * (math.floor(low) + np.arange(2.0 * count)))
        found.append(sign * (math.floor(low) + np.arange(2.0 * count) / 4))
    whole = whole_numbers(dtype, ends, count // 2, seed)
    found += [whole + fraction for fraction in (0, 0.25, 0.5, 0.75)]
    for width in range(1, dtype.precision or dtype.bits):
        share = count // 2 if width in _TIE_WIDTHS else count // 32
        found.append(shortened(scattered(dtype, ends, share, seed + width), width, tie=True))
    return inside(dtype, ends, _joined(found))


def inside(dtype: Dtype, ends: Range, values: Array) -> Array:
    """The values, rounded to the dtype, that lie in the range."""
    values = dtype.widen(dtype.round(values))
    return np.asarray(values[(values >= ends[0]) & (values <= ends[1])])


def pick(values: Array, count: int, seed: int) -> Array:
    """`count` of the values, at random."""
    return np.asarray(values[below(np.uint64(len(values)), noise(seed, count))])


def varied(kernel: Kernel) -> dict[str, Array]:
    """For each argument, bits for it to take while another is held at a value of interest."""
    found = {}
    for seed, (name, dtype) in enumerate(kernel.arguments.items()):
        ends = finite_range(kernel, name)
        values = [scattered(dtype, ends, 512, seed), whole_numbers(dtype, ends, 128, seed)]
        limits = dtype.round(kernel.domain.get(name, ends))
        found[name] = np.append(dtype.round(inside(dtype, ends, _joined(values))), limits)
    return found


def completed(others: Mapping[str, Array], given: Mapping[str, Array], seed: int) -> list[Array]:
    """Whole inputs: the `given` bits of some arguments, and a choice of `others` for the rest."""
    count = len(next(iter(given.values())))
    return [
        given[name] if name in given else pick(bits, count, 4 * seed + index)
        for index, (name, bits) in enumerate(others.items())
    ]
