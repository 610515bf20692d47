"""Runs a shader that is a row kernel."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ulpcheck.backends.runner import Step
from ulpcheck.backends.shader import (
    Filling,
    Pipeline,
    contents_of,
    group_counts,
    is_out,
    may_change,
    other_output,
)
from ulpcheck.errors import UsageError, within
from ulpcheck.floats.dtypes import Array
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.rows import OUT, SHARED
from ulpcheck.model.sizes import row_sizes

# A grid such as rows/4 may not cover a number of rows that is no multiple of this.
_ROWS_MULTIPLE = 8


@dataclass(frozen=True)
class ShaderRowRunner:
    """Dispatches a shader on whole rows, in as many parts as the device's limits call for."""

    kernel: Kernel
    pipeline_for: Callable[[Mapping[str, int]], Pipeline]  # Takes rows, cols and n.
    fillings: tuple[Filling, ...]  # One for each buffer.
    names: tuple[str, ...]  # The buffers' own.
    grid: tuple[str, ...]  # Empty for one group of threads for each row.
    notes: tuple[str, ...] = ()
    judge_device: None = None
    module: None = None
    _overwritten: set[str] = field(default_factory=set, compare=False, init=False)

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*self.notes, *map(other_output, sorted(self._overwritten)))

    def _taken(self, arrays: Mapping[str, Array], rows: Array) -> dict[str, Array]:
        """Copies of the arrays with only the rows of these numbers."""
        assert self.kernel.rows
        shapes = self.kernel.rows.shapes
        return {name: own if shapes[name] == SHARED else own[rows] for name, own in arrays.items()}

    def _results(self, arrays: Mapping[str, Array]) -> Array:
        count, cols = arrays["x"].shape
        rows = count + (-count % _ROWS_MULTIPLE if self.grid else 0)
        padded = self._taken(arrays, np.minimum(np.arange(rows), count - 1))
        sizes = row_sizes(rows, cols)
        pipeline, groups = self.pipeline_for(sizes), group_counts(self.grid or ("rows",), sizes)
        before = [contents_of(filling, padded, sizes) for filling in self.fillings]
        largest = max(array.nbytes for array in before)
        if max(groups) > pipeline.max_groups or largest > pipeline.max_buffer_bytes:
            if count == 1:
                raise UsageError(
                    f"a row of {cols:,} does not fit one dispatch, whose limits are "
                    f"{pipeline.max_groups:,} groups and {pipeline.max_buffer_bytes:,} bytes in a "
                    "buffer. Check `grid` and `cols`."
                )
            halves = np.array_split(np.arange(count), 2)
            return np.concatenate([self._results(self._taken(arrays, half)) for half in halves])
        after = {index: np.empty_like(array) for index, array in enumerate(before)}
        pipeline.run(before, after, groups)
        for index, filling in enumerate(self.fillings):
            if not may_change(filling) and not np.array_equal(before[index], after[index]):
                self._overwritten.add(self.names[index])
        (got,) = (after[index] for index, filling in enumerate(self.fillings) if is_out(filling))
        if got.size != padded[OUT].size:
            raise UsageError("in place, out needs the shape of the argument that it starts as.")
        return np.asarray(got).reshape(padded[OUT].shape)[:count]

    def bind(self, args: Sequence[Array], out: Array) -> Step:
        def step() -> None:
            arrays = {**dict(zip(self.kernel.arguments, args, strict=True)), OUT: out}
            with within(f'Kernel "{self.kernel.name}"'):
                out[...] = self._results(arrays)

        return step
