"""Writes a row kernel's inputs for another runtime, and audits the results that it recorded."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from pathlib import Path

from ulpcheck.auditor.checks.rules import broken_rules
from ulpcheck.auditor.rows.examples import row_examples
from ulpcheck.auditor.rows.making import RowMaker
from ulpcheck.auditor.rows.running import add_up, judge_batch
from ulpcheck.auditor.rows.sample import fixed_rows, plan_rows
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.auditor.verdict import build_result
from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import Array
from ulpcheck.frontends.recorded.rows import open_given_rows, open_results, write_given_rows
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.recipe import Recipe
from ulpcheck.model.result import Plan, Result
from ulpcheck.model.tally import Tally

_USUAL_COLS = 1001


def export_rows(kernel: Kernel, destination: str, format: str, scheduler: Scheduler) -> str:
    """Writes an audit's rows to a file, and returns a sentence that says what it wrote."""
    layout = kernel.rows
    assert layout
    if len(layout.cols) > 1 and not layout.any_length:
        raise UsageError(
            f"A file holds rows of one length. Choose one, such as --cols {layout.cols[-1]}."
        )
    cols = _USUAL_COLS if layout.any_length else layout.cols[0]
    maker = RowMaker(dataclasses.replace(kernel, rows=dataclasses.replace(layout, cols=(cols,))))
    samples = plan_rows(maker).samples

    def recipes() -> Iterator[Recipe]:
        own = (recipe for recipe in maker.own_rows() if recipe.cols == cols)
        return itertools.chain(fixed_rows(maker, samples, kernel.coverage.seed), own)

    def batches() -> Iterator[list[Array]]:
        for group in maker.groups(recipes()):
            yield list(maker.make(group).args)
            scheduler.advance(len(group))

    count = sum(1 for _ in recipes())  # A .npy file starts with its length.
    scheduler.expect(count)
    format = write_given_rows(kernel, destination, format, (count, cols), batches())
    columns = ", ".join(f"{name} in {dtype.name}" for name, dtype in kernel.arguments.items())
    return f"Wrote {count:,} rows of length {cols:,}, of {columns}, to {destination}, as {format}."


def audit_recorded_rows(
    kernel: Kernel, inputs: Path, outputs: Path, format: str, scheduler: Scheduler
) -> Result:
    """Audits a recording, for a kernel that has one mode."""
    if inputs.resolve() == outputs.resolve():
        raise UsageError("A row kernel's recording is two files. Give --inputs and --outputs.")
    given = open_given_rows(kernel, inputs, format, is_recording=True)
    results, maker = open_results(given, outputs, format), RowMaker(kernel, [given])
    scheduler.expect(given.count)

    def tallies() -> Iterator[Tally]:
        for group in maker.groups(maker.own_rows()):
            got = results([recipe.seed for recipe in group])
            yield judge_batch(kernel, maker.make(group), {0: got})[0].tally()
            scheduler.advance(len(group))

    (build,), tally = kernel.builds, add_up(tallies())
    assert tally
    return build_result(
        kernel,
        build,
        tally,
        plan=Plan("recorded"),
        warnings=["Every recorded row was judged, whatever `range` says."] if kernel.domain else [],
        broken_rules=broken_rules(build, None),
        confirm=functools.partial(row_examples, maker, build),
    )
