"""Writes the inputs that an audit would try, for another runtime to run."""

import itertools
from collections.abc import Iterator

import numpy as np

from ulpcheck.auditor.inputs.plan import plan_inputs
from ulpcheck.auditor.inputs.sets import inputs_at
from ulpcheck.auditor.inputs.user_cases import own_inputs
from ulpcheck.auditor.rows.recorded import export_rows
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.floats.dtypes import Array
from ulpcheck.frontends.recorded.files import format_to_write, write_rows
from ulpcheck.model.kernel import Kernel

_CHUNK = 1 << 16


def export_inputs(kernel: Kernel, destination: str, format: str, scheduler: Scheduler) -> str:
    """Writes an audit's inputs to a file, and returns a sentence that says what it wrote."""
    kernel.require_reference()
    if kernel.rows:
        return export_rows(kernel, destination, format, scheduler)
    format = format_to_write(destination, format)
    parts, plan = plan_inputs(kernel, compiled_judge=True, on_gpu=False)
    # They are read twice, since a .npy file starts with its length.
    added = 0 if plan.exhaustive else sum(points.count for points in own_inputs(kernel))
    count = sum(part.count for part in parts) + added
    scheduler.expect(count)

    def chunks() -> Iterator[list[Array]]:
        for part in itertools.chain(parts, own_inputs(kernel) if added else ()):
            for start in range(0, part.count, _CHUNK):
                numbers = np.arange(start, min(start + _CHUNK, part.count))
                yield inputs_at(kernel, part, numbers)
                scheduler.advance(len(numbers))

    write_rows(destination, format, kernel.arguments, count, chunks())
    columns = ", ".join(f"{name} in {dtype.name}" for name, dtype in kernel.arguments.items())
    which = "every input" if plan.exhaustive else "a sample"
    summary = f"Wrote {count:,} rows of {columns} ({which}) to {destination}, as {format}."
    has_nans = any(d.is_float and n not in kernel.domain for n, d in kernel.arguments.items())
    if plan.exhaustive and has_nans and format in ("decimal", "hex"):
        summary += " All NaNs are alike in this format; for an exhaustive result use --format bits."
    return summary
