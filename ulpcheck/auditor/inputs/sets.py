"""Sets of inputs, each numbered from 0. generate.cu makes the same inputs on a device."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ulpcheck.auditor.judge.digest import mix
from ulpcheck.floats.dtypes import Array, Dtype
from ulpcheck.model.kernel import Kernel

MOST_INPUTS = 1 << 32  # In one part, so that a device can hold an input's number in 32 bits.

GOLDEN = 0x9E3779B97F4A7C15


@dataclass(frozen=True)
class Span:
    """Every combination of consecutive ordinals. The last argument changes fastest."""

    starts: tuple[int, ...]
    sizes: tuple[int, ...]

    @property
    def count(self) -> int:
        return math.prod(self.sizes)

    def ordinals(self, numbers: Array) -> list[Array]:
        if len(self.starts) == 1:  # Division is slow.
            return [np.uint64(self.starts[0]) + numbers]
        return [
            np.uint64(start)
            + numbers // np.uint64(math.prod(self.sizes[i + 1 :])) % np.uint64(size)
            for i, (start, size) in enumerate(zip(self.starts, self.sizes, strict=True))
        ]


@dataclass(frozen=True)
class Boxes:
    """2^shift random inputs in each box. A box is a range of ordinals for each argument.

    x is spread evenly and in order, so a box no wider than its share is tried in full.
    """

    starts: Array  # uint64 [argument, box]
    sizes: Array
    shift: int
    seed: int

    @property
    def count(self) -> int:
        return int(self.starts.shape[1]) << self.shift

    def salt(self, argument: int) -> np.uint64:
        return np.uint64(noise(self.seed, argument + 1)[argument])

    def ordinals(self, numbers: Array) -> list[Array]:
        shift, mask = np.uint64(self.shift), np.uint64((1 << self.shift) - 1)
        box, k = numbers >> shift, numbers & mask
        found = []
        for argument, (starts, sizes) in enumerate(zip(self.starts, self.sizes, strict=True)):
            random = mix(self.salt(argument) + numbers * np.uint64(GOLDEN))
            size = sizes[box]
            if argument:
                found.append(starts[box] + below(size, random))
                continue
            step, spare = size >> shift, size & mask
            offset = k * step + np.minimum(k, spare) + below(step + (k < spare), random)
            found.append(starts[box] + np.minimum(offset, size - np.uint64(1)))
        return found


@dataclass(frozen=True)
class Points:
    """Inputs given one by one."""

    args: tuple[Array, ...]  # Bits.

    @property
    def count(self) -> int:
        return len(self.args[0])


# Each has a `count`, and `inputs_at` gives the inputs that have some numbers.
InputSet = Span | Boxes | Points


def noise(seed: int, count: int) -> Array:
    """Random 64-bit words. NumPy's own may change between releases, and a baseline's may not."""
    start = mix(np.array([seed % (1 << 64)], np.uint64))
    return mix(start + np.arange(1, count + 1, dtype=np.uint64) * np.uint64(GOLDEN))


def below(limit: Array | np.uint64, random: Array) -> Array:
    """A number below each limit: the top half of `random * limit`, to within 2."""
    half, low = np.uint64(32), np.uint64(0xFFFFFFFF)
    top, limit_top = random >> half, limit >> half
    return np.asarray(
        top * limit_top + (top * (limit & low) >> half) + ((random & low) * limit_top >> half)
    )


def bits_at(kernel: Kernel, ordinals: Iterable[Array]) -> list[Array]:
    """Each argument's bits, from its ordinals."""
    return [d.from_ordinal(o) for d, o in zip(kernel.arguments.values(), ordinals, strict=True)]


def inputs_at(kernel: Kernel, part: InputSet, numbers: Array) -> list[Array]:
    """The argument bits of the inputs with these numbers."""
    if isinstance(part, Points):
        return [bits[numbers] for bits in part.args]
    return bits_at(kernel, part.ordinals(numbers.astype(np.uint64)))


def ordinal_range(dtype: Dtype, low: float, high: float) -> tuple[int, int]:
    """The first and last ordinals from `low` to `high`. Either zero stands for both."""
    ends = dtype.round([-0.0 if low == 0 else low, 0.0 if high == 0 else high])
    first, last = map(int, dtype.ordinal(ends))
    rounded = dtype.widen(ends)
    return first + bool(rounded[0] < low), last - bool(rounded[1] > high)


def domain(kernel: Kernel) -> Span:
    """All of a kernel's inputs, however many."""
    ends = [
        ordinal_range(dtype, *kernel.domain[name])
        if name in kernel.domain
        else (0, 2**dtype.bits - 1)
        for name, dtype in kernel.arguments.items()
    ]
    return Span(tuple(low for low, _ in ends), tuple(max(high - low + 1, 0) for low, high in ends))


def points_in_domain(kernel: Kernel, args: Sequence[Array]) -> Points:
    """Those of these inputs that are in the kernel's range, each once and in order."""
    whole, dtypes = domain(kernel), kernel.arguments.values()
    ordinals = np.stack([d.ordinal(bits) for d, bits in zip(dtypes, args, strict=True)])
    starts = np.array(whole.starts, np.uint64)[:, None]
    widths = np.array([size - 1 for size in whole.sizes], np.uint64)[:, None]
    ordinals = ordinals[:, (ordinals - starts <= widths).all(axis=0)]
    ordinals = ordinals[:, np.lexsort(ordinals[::-1])]
    new = np.ones(ordinals.shape[1], bool)
    new[1:] = (ordinals[:, 1:] != ordinals[:, :-1]).any(axis=0)
    return Points(tuple(bits_at(kernel, ordinals[:, new])))
