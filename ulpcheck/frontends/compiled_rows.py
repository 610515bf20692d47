"""Runs a compiled row kernel, on a GPU or on the emulator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ulpcheck.backends.device import Device, DeviceArray, Function, Launch, Struct
from ulpcheck.backends.runner import Step
from ulpcheck.errors import BackendError, UsageError, counted, within
from ulpcheck.floats.dtypes import Array
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.rows import OUT, SHARED
from ulpcheck.model.sizes import row_sizes, size_of
from ulpcheck.toolchain.arguments import (
    SCRATCH,
    ZEROS,
    Argument,
    ArrayArgument,
    SizeArgument,
    StructArgument,
    arrays_among,
)
from ulpcheck.toolchain.nvrtc import Module

_ALIGNMENT = 256  # As cudaMalloc's.
_LEAST_GUARD = 1 << 16
# With every bit set a float is a NaN, so that a read outside an array spoils the result.
_GUARD_BYTE = 0xFF
_SCRATCH_BYTES = 8  # For each element of x.
# A grid such as rows/4 may not cover a number of rows that is no multiple of this.
_ROWS_MULTIPLE = 8
_ADVICE = (
    "Check `args`, `shape`, `grid` and `block`, and list in `cols` only lengths that it takes."
)


@dataclass(frozen=True)
class _Memory:
    """All of a launch's arrays in one allocation, each between two guards."""

    contents: Array  # Bytes.
    spans: Mapping[ArrayArgument, slice]
    guard: int


def _allocate(arrays: Mapping[ArrayArgument, Array], cols: int) -> _Memory:
    def aligned(size: int) -> int:
        return -(-size // _ALIGNMENT) * _ALIGNMENT

    guard = aligned(max(_LEAST_GUARD, 8 * cols))
    spans, end = {}, guard
    for item, array in arrays.items():
        spans[item] = slice(end, end + array.nbytes)
        end += aligned(array.nbytes) + 2 * guard
    contents = np.full(end - guard, _GUARD_BYTE, np.uint8)
    for item, array in arrays.items():
        contents[spans[item]] = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return _Memory(contents, spans, guard)


@dataclass(frozen=True)
class CompiledRowRunner:
    """Launches one entry of a module on whole rows, which it takes in host memory."""

    kernel: Kernel
    device: Device
    module: Module
    function: Function
    words: tuple[str, ...]  # `args`, as given or inferred.
    arguments: tuple[Argument, ...]
    grid: tuple[str, ...]  # Empty for one block for each row.
    block: tuple[str, ...]
    shared: str
    notes: tuple[str, ...] = ()
    judge_device: None = None
    _overwritten: set[str] = field(default_factory=set, compare=False, init=False)

    @property
    def warnings(self) -> tuple[str, ...]:
        others = (
            f"The kernel also writes to {name}, which was not judged. If that is an output, "
            "declare a kernel for it, with `out` in that place of `args`."
            for name in sorted(self._overwritten)
        )
        return (*self.notes, *others, *self.function.warnings)

    def _arrays(self, args: Sequence[Array], out: Array) -> dict[ArrayArgument, Array]:
        """What each array holds before the launch."""
        given = {**dict(zip(self.kernel.arguments, args, strict=True)), OUT: out}
        found = {}
        for item in arrays_among(self.arguments):
            if item.name.startswith(SCRATCH):
                found[item] = np.zeros(max(args[0].size * _SCRATCH_BYTES, _LEAST_GUARD), np.uint8)
            elif item.parts:
                found[item] = np.concatenate([given[name] for name in item.parts], axis=-1)
            elif item.starts_as == ZEROS:
                found[item] = np.zeros_like(out)
            else:
                found[item] = given[item.starts_as or item.name]
        return found

    def _launch(self, memory: _Memory, on_device: DeviceArray, rows: int, cols: int) -> Launch:
        sizes = row_sizes(rows, cols)

        def value(argument: Argument) -> DeviceArray | np.generic | Struct:
            if isinstance(argument, ArrayArgument):
                span = memory.spans[argument]
                return on_device[span.start : span.stop + memory.guard]
            if isinstance(argument, StructArgument):
                starts = {at: memory.spans[item].start for at, item in argument.pointers.items()}
                data = argument.value(sizes)
                return Struct(data.tobytes(), on_device, starts) if starts else data
            return argument.value(sizes) if isinstance(argument, SizeArgument) else argument

        return Launch(
            self.function,
            tuple(size_of(text, sizes) for text in self.grid or ("rows",)),
            tuple(size_of(text, sizes) for text in self.block),
            tuple(map(value, self.arguments)),
            size_of(self.shared or "0", sizes),
            may_race=True,
        )

    def resident_launch(self, args: Sequence[Array], out: Array) -> Launch:
        """A launch on copies of these arrays that stay on the device, for timing."""
        rows, cols = args[0].shape
        memory = _allocate(self._arrays(args, out), cols)
        return self._launch(memory, self.device.upload(memory.contents), rows, cols)

    def _check_writes(self, memory: _Memory, after: Array, place: str) -> None:
        """Refuse a write outside an array, and note one to an argument."""
        for item, span in memory.spans.items():
            sides = (
                after[span.start - memory.guard : span.start],
                after[span.stop : span.stop + memory.guard],
            )
            name = SCRATCH if item.name.startswith(SCRATCH) else item.name
            if any(side.min() != _GUARD_BYTE for side in sides):
                raise UsageError(f"it writes outside the array {name}, {place}. {_ADVICE}")
            may_change = name in (OUT, SCRATCH) or not item.is_private
            if not may_change and not np.array_equal(after[span], memory.contents[span]):
                self._overwritten.add(name)

    def _run(self, args: Sequence[Array], out: Array) -> Array:
        rows, cols = args[0].shape
        memory = _allocate(self._arrays(args, out), cols)
        place = f"with {counted(rows, 'row')} of {cols:,}"
        with within(f'Kernel "{self.kernel.name}"'):
            try:
                on_device = self.device.upload(memory.contents)
                self.device.run([self._launch(memory, on_device, rows, cols)])
                after = self.device.download(on_device)
            except BackendError as error:
                raise BackendError(
                    f'Kernel "{self.kernel.name}" failed {place}. {error} {_ADVICE}'
                ) from None
            self._check_writes(memory, after, place)
        (span,) = (span for item, span in memory.spans.items() if item.name == OUT)
        return after[span].view(out.dtype).reshape(out.shape)

    def bind(self, args: Sequence[Array], out: Array) -> Step:
        assert self.kernel.rows
        shapes = self.kernel.rows.shapes
        spare = -len(out) % _ROWS_MULTIPLE if self.grid else 0

        def padded(name: str, array: Array) -> Array:
            if shapes[name] == SHARED or not spare:
                return array
            return np.concatenate([array, np.repeat(array[-1:], spare, axis=0)])

        def step() -> None:
            whole = list(map(padded, self.kernel.arguments, args))
            out[...] = self._run(whole, padded(OUT, out))[: len(out)]

        return step
