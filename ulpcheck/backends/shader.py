"""What the backends that run shaders share: a pipeline, and the runner that fills its buffers."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ulpcheck.backends.device import Device, DeviceArray
from ulpcheck.backends.runner import TILE, Step, marker
from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.model.kernel import ARGUMENTS, Kernel
from ulpcheck.model.sizes import size_of
from ulpcheck.toolchain.arguments import OUT, SCRATCH, ZEROS, ArrayArgument

Sizes = tuple[int, int, int]

# What goes in one buffer: an array, or bytes that may depend on a dispatch's n, rows and cols.
Filling = ArrayArgument | Callable[[Mapping[str, int]], bytes]

_WIDEST_VECTOR = 32  # A count such as n/32 must come out whole.


class Pipeline(Protocol):
    """One entry of a compiled shader, with its group size. Several threads may run it at once."""

    @property
    def max_groups(self) -> int:
        """The most groups of threads along one dimension of a dispatch."""

    @property
    def max_buffer_bytes(self) -> int: ...

    def run(
        self, contents: Sequence[DeviceArray], results: Mapping[int, DeviceArray], groups: Sizes
    ) -> None:
        """Fill each buffer in order, dispatch, and copy those numbered in `results` back."""


def check_group_size(size: Sizes, most: int, most_each: Sizes, noun: str, device: str) -> None:
    """Refuse a group of threads above the device's limits, which a driver may skip in silence."""
    written = " × ".join(map(str, size)) if math.prod(size[1:]) > 1 else str(size[0])
    if min(size) < 1:
        raise UsageError(f"its {noun} has no threads. Each size must be at least 1.")
    if math.prod(size) > most:
        raise UsageError(
            f"its {noun} has {written} threads, and the limit on {device} is {most}. Lower it."
        )
    for axis, own, limit in zip("xyz", size, most_each, strict=True):
        if own > limit:
            raise UsageError(
                f"its {noun} has {written} threads, and the limit along {axis} on {device} is "
                f"{limit}. Lower it."
            )


def contents_of(
    filling: Filling, arrays: Mapping[str, DeviceArray], sizes: Mapping[str, int]
) -> DeviceArray:
    """What a buffer holds before a dispatch."""
    if not isinstance(filling, ArrayArgument):
        return np.frombuffer(filling(sizes), np.uint8)
    if filling.name.startswith(SCRATCH):
        return np.zeros(sizes["n"], np.uint64)
    if filling.parts:
        return np.concatenate([arrays[name] for name in filling.parts], axis=-1).reshape(-1)
    if filling.starts_as == ZEROS:
        return np.zeros_like(arrays[OUT]).reshape(-1)
    return arrays[filling.starts_as or filling.name].reshape(-1)


def group_counts(grid: Sequence[str], sizes: Mapping[str, int]) -> Sizes:
    """The groups of threads along x, y and z that the key `grid` asks for."""
    x, y, z = [*(size_of(text, sizes) for text in grid), 1, 1][:3]
    if min(x, y, z) < 1:
        known = ", ".join(f"{name} = {size}" for name, size in sizes.items())
        raise UsageError(f"`grid` is empty at {known}. Round it up, as cdiv(rows, 4) does.")
    return x, y, z


def is_out(filling: Filling) -> bool:
    return isinstance(filling, ArrayArgument) and filling.name == OUT


def may_change(filling: Filling) -> bool:
    return isinstance(filling, ArrayArgument) and filling.name.startswith((OUT, SCRATCH))


def other_output(name: str) -> str:
    """The warning for a buffer that the shader writes besides `out`."""
    return (
        f"The shader also writes to {name}, which was not judged. If that is an output, declare a "
        "kernel for it, with `out` in that place of `args`."
    )


@dataclass(frozen=True)
class ShaderRunner:
    """Runs an elementwise shader, in as many dispatches as the device's limits call for."""

    pipeline: Pipeline
    fillings: tuple[Filling, ...]  # One for each buffer.
    dtype: Dtype  # The result's.
    per_group: int  # How many elements one group of threads handles.
    judge_device: Device | None
    warnings: tuple[str, ...] = ()
    grid: tuple[str, ...] = ()  # Empty for as many groups as `per_group` calls for.
    module: None = None

    @property
    def _unit(self) -> int:
        """A dispatch has a multiple of this many elements, so no thread is past the end."""
        return math.lcm(self.per_group, TILE if self.grid else _WIDEST_VECTOR)

    def _most_elements(self, arrays: Sequence[DeviceArray]) -> int:
        widest: int = max(array.itemsize for array in arrays)
        if any(may_change(own) and not is_out(own) for own in self.fillings):
            widest = 8  # That of scratch.
        most = min(
            self.pipeline.max_groups * self.per_group, self.pipeline.max_buffer_bytes // widest
        )
        # Whole tiles keep each element in the same lane, however an array is split.
        unit = math.lcm(self._unit, TILE)
        return most - most % (unit if unit <= most else self._unit)

    def _groups(self, count: int) -> Sizes:
        groups = group_counts(self.grid or (f"n / {self.per_group}",), {"n": count})
        if max(groups) > self.pipeline.max_groups:
            raise UsageError(
                f"`grid` asks for {max(groups):,} groups, and the limit is "
                f"{self.pipeline.max_groups:,}. Set `per_block` to what one group handles."
            )
        return groups

    def _dispatch(self, arrays: Mapping[str, DeviceArray]) -> None:
        count = len(arrays[OUT])
        padding = -count % self._unit
        padded = arrays
        if padding:
            padded = {name: np.pad(array, (0, padding), "edge") for name, array in arrays.items()}
        contents = [contents_of(own, padded, {"n": count + padding}) for own in self.fillings]
        results = {index: padded[OUT] for index, own in enumerate(self.fillings) if is_out(own)}
        self.pipeline.run(contents, results, self._groups(count + padding))
        if padding:
            arrays[OUT][:] = padded[OUT][:count]

    def tried_out(self, kernel: Kernel, names: Sequence[str]) -> "ShaderRunner":
        """Dispatch once, and add a warning if a buffer other than `out` changes.

        `names` has the name of each buffer.
        """
        count = self._unit
        if 8 * count > self.pipeline.max_buffer_bytes:
            raise UsageError(f"{count:,} elements do not fit a buffer. Lower `per_block`.")
        arrays = {OUT: np.full(count, marker(self.dtype), self.dtype.unsigned)}
        for name, dtype in kernel.arguments.items():
            low, high = kernel.domain.get(name, (2, 2))
            arrays[name] = np.repeat(dtype.round([min(max(2, low), high)]), count)
        before = [contents_of(filling, arrays, {"n": count}) for filling in self.fillings]
        after = {index: np.empty_like(array) for index, array in enumerate(before)}
        self.pipeline.run(before, after, self._groups(count))
        changed = [
            name
            for index, (name, filling) in enumerate(zip(names, self.fillings, strict=True))
            if not may_change(filling) and not np.array_equal(before[index], after[index])
        ]
        return dataclasses.replace(self, warnings=(*self.warnings, *map(other_output, changed)))

    def bind(self, args: Sequence[DeviceArray], out: DeviceArray) -> Step:
        arrays = {**dict(zip(ARGUMENTS, args, strict=False)), OUT: out}
        most = self._most_elements([*args, out])

        def step() -> None:
            # Whoever puts in the second marker is checking a result that looked like the first.
            second = int(out[0]) == marker(self.dtype, second=True)
            out.fill(marker(self.dtype, second))
            for start in range(0, len(out), most):
                self._dispatch({name: own[start : start + most] for name, own in arrays.items()})

        return step
