"""Confirms the results that a report will show, and describes their rows."""

from collections.abc import Sequence

import numpy as np

from ulpcheck.auditor.judge.rows import confirm_result
from ulpcheck.auditor.rows.making import Batch, RowMaker
from ulpcheck.auditor.rows.patterns import condition
from ulpcheck.auditor.rows.tallying import largest_entries
from ulpcheck.model.kernel import Build
from ulpcheck.model.recipe import GIVEN, RowWitness
from ulpcheck.model.result import Example
from ulpcheck.model.rows import OUT, PER_ROW, ShownRow
from ulpcheck.model.tally import Witness

_SHOWN_ENTRIES = 8


def _shown_row(maker: RowMaker, batch: Batch, column: int) -> ShownRow:
    kernel, (recipe,) = maker.kernel, batch.recipes
    name, file = str(recipe), ""
    if recipe.pattern == GIVEN:
        file = maker.given[recipe.detail].source
        name = f"{file}:{recipe.seed}" if file else ""
        text = f"the row is number {recipe.seed} of {file}" if file else "the row is as given"
    else:
        text = condition(recipe)
    return ShownRow(
        name=name,
        family=kernel.regimes[batch.regime[0]].name,
        size=float(largest_entries(kernel, batch.args[0])[0]),
        cols=recipe.cols,
        column=None if maker.layout.shapes[OUT] == PER_ROW else column,
        condition=text,
        start=tuple(kernel.x_dtype.widen(batch.args[0][0, :_SHOWN_ENTRIES]).tolist()),
    )


def _example(maker: RowMaker, build: Build, witness: Witness) -> Example:
    kernel, own = maker.kernel, RowWitness.of(witness)
    batch, column, dtype = maker.make([own.recipe]), own.column, kernel.dtype
    # A witness keeps one result. Of the others, a verdict on it needs only whether one was NaN.
    others = dtype.nan_bits if own.has_nan else own.got
    got = np.full((1, maker.layout.width(OUT, batch.cols)), others, dtype.unsigned)
    got[0, column] = own.got
    regime = int(batch.regime[0])
    verdicts, exact = confirm_result(kernel, build, batch.args, regime, batch.cols, got, column)
    events = [name for name, flags in verdicts.events.items() if flags[column]]
    if verdicts.doubtful[column]:
        events.append("undecided")
    pairs = zip(kernel.arguments.values(), batch.args, strict=True)
    return Example(
        tuple(float(each.widen(bits[0, column % bits.shape[1]])) for each, bits in pairs),
        float(dtype.widen(own.got)),
        exact,
        {
            m: errors[column].item()
            for m, errors in verdicts.errors.items()
            if verdicts.numeric[column]
        },
        not (verdicts.failing[column] or verdicts.doubtful[column]),
        kernel.regimes[regime].name,
        tuple(events),
        witness=witness,
        row=_shown_row(maker, batch, column),
    )


def row_examples(maker: RowMaker, build: Build, witnesses: Sequence[Witness]) -> list[Example]:
    """An example for each witness. Its arguments are those in the result's own column."""
    return [_example(maker, build, witness) for witness in witnesses]
