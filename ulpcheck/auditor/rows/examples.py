"""Confirms the results that a report will show, and describes their rows."""

from collections.abc import Sequence

from ulpcheck.auditor.judge.row_facts import RowFacts, describe_rows
from ulpcheck.auditor.judge.rows import confirm_result
from ulpcheck.auditor.rows.making import Batch, RowMaker
from ulpcheck.auditor.rows.patterns import condition
from ulpcheck.auditor.rows.tallying import largest_entries
from ulpcheck.model.kernel import Build
from ulpcheck.model.recipe import GIVEN, Recipe, RowWitness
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


def _example(
    maker: RowMaker, build: Build, batch: Batch, facts: RowFacts, witness: Witness
) -> Example:
    kernel, own = maker.kernel, RowWitness.of(witness)
    column, dtype, regime = own.column, kernel.dtype, int(batch.regime[0])
    verdicts, exact = confirm_result(kernel, build, facts, own)
    events = [name for name, flags in verdicts.events.items() if flags[0]]
    if verdicts.doubtful[0]:
        events.append("undecided")
    pairs = zip(kernel.arguments.values(), batch.args, strict=True)
    return Example(
        tuple(float(each.widen(bits[0, column % bits.shape[1]])) for each, bits in pairs),
        float(dtype.widen(own.got)),
        exact,
        {m: errors[0].item() for m, errors in verdicts.errors.items() if verdicts.numeric[0]},
        not (verdicts.failing[0] or verdicts.doubtful[0]),
        kernel.regimes[regime].name,
        tuple(events),
        witness=witness,
        row=_shown_row(maker, batch, column),
    )


def row_examples(maker: RowMaker, build: Build, witnesses: Sequence[Witness]) -> list[Example]:
    """An example for each witness. Its arguments are those in the result's own column."""
    by_row: dict[Recipe, list[Witness]] = {}
    for witness in witnesses:
        by_row.setdefault(RowWitness.of(witness).recipe, []).append(witness)
    found: dict[Witness, Example] = {}
    for recipe, own in by_row.items():
        batch = maker.make([recipe])
        facts = describe_rows(maker.kernel, batch.args, batch.regime, batch.cols)
        found |= {witness: _example(maker, build, batch, facts, witness) for witness in own}
    return [found[witness] for witness in witnesses]
