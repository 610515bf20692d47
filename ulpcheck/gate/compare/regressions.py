"""Gathers every figure that grew, into one regression for each regime."""

from collections.abc import Iterator

from ulpcheck.floats.error import screen_margin
from ulpcheck.gate.baseline.criteria import regime_criteria
from ulpcheck.gate.baseline.entry import RECHECKED
from ulpcheck.gate.baseline.make_entry import settings_of
from ulpcheck.gate.changes import BuildChanges, Change, FigureChange, NextStep, Quantity, Regression
from ulpcheck.gate.compare import growth, rows, singled_out
from ulpcheck.gate.compare.config_edits import same_budget
from ulpcheck.gate.measure.measurement import Measurement
from ulpcheck.model.gate import Level
from ulpcheck.model.harm import regime_harm
from ulpcheck.model.result import EXHAUSTIVE
from ulpcheck.model.tally import WRONG_CLASSES, merge


def _on_record(measurement: Measurement) -> Iterator[FigureChange]:
    """Growth on the record's own inputs, in the regimes whose bits or budgets changed."""
    if not measurement.same_inputs:
        return
    result, kernel = measurement.on_record, measurement.on_record.definition
    old = measurement.entry.criteria.regimes
    new = map(regime_criteria, kernel.regimes, result.build.budgets)
    for index, (was, now) in enumerate(zip(old, new, strict=True)):
        if index in measurement.new_bits or not same_budget(was, now, kernel):
            recorded = measurement.record.regimes.get(index)
            yield from growth.grown(result.swept, index, recorded, same_inputs=True)


def _at_worst_inputs(measurement: Measurement) -> Iterator[FigureChange]:
    """Growth at the baseline's worst inputs."""
    for own in measurement.rechecked:
        index, after, witness = own.regime, own.after, own.witness
        if not own.before.errors:
            continue
        if set(after.events).intersection(WRONG_CLASSES):
            yield FigureChange(
                index, "wrong_class", 0, 1, None, after.passed, witness, Quantity.FOUND
            )
        if not after.errors:
            continue
        for name in RECHECKED:
            most, now = measurement.largest_before(index, name), after.errors[name]
            if now > most * screen_margin(after.errors["ulp"]):
                yield FigureChange(index, name, most, now, None, after.passed, witness)


def _in_search(measurement: Measurement) -> Iterator[FigureChange]:
    """Growth in a regime's largest error, where the same search followed the same sample."""
    result = measurement.on_record
    if not measurement.same_inputs or settings_of(result) != measurement.record.settings:
        return
    for index, found in singled_out.comparable_finds(measurement, result).by_regime().items():
        # Inputs that had no error before, as a wrong class or a doubt, may have one now.
        if (index, "wrong_class") in measurement.entry.known or result.counts["doubtful"]:
            continue
        before = measurement.largest_before(index, "ulp")
        margin = screen_margin(before) if index in measurement.new_bits else growth.SEARCH_MARGIN
        limit, witness = before * margin, found.best_witness("ulp")
        if witness and found.maximum("distance").any() and found.maximum("ulp").max() > limit:
            example = measurement.exact(witness)
            if (after := example.errors.get("ulp", 0)) > limit:
                yield FigureChange(
                    index, "ulp", before or None, after, None, example.passed, witness
                )


def _all_growth(measurement: Measurement) -> Iterator[FigureChange]:
    entry, fullest, on_record = measurement.entry, measurement.fullest, measurement.on_record
    yield from _on_record(measurement)
    yield from _at_worst_inputs(measurement)
    if measurement.typical_before and measurement.typical_after:
        yield from growth.typical_growth(measurement.typical_before, measurement.typical_after)
    yield from singled_out.natural_growth(measurement)
    results = [fullest] if on_record is fullest else [fullest, on_record]
    finds = [singled_out.comparable_finds(measurement, result) for result in results]
    everything = merge([fullest.swept, *finds])
    yield from growth.unknown(everything, entry, by_binade=measurement.changed)
    if not measurement.changed:
        return
    yield from _in_search(measurement)
    # No input at all was worse than an exhaustive record, so any that is now proves growth.
    if (whole := entry.records.get(EXHAUSTIVE)) and whole is not measurement.record:
        for index in everything.by_regime():
            yield from growth.grown(everything, index, whole.regimes.get(index), same_inputs=False)


def _allows_growth(measurement: Measurement) -> bool:
    """Whether the config has allow_growth, and the baseline does not show that the key is new.

    A change must not bring its own permission. An older baseline has no settings, and its config
    keeps the meaning that it had.
    """
    recorded = measurement.entry.settings
    return measurement.result.definition.allow_growth and (not recorded or recorded.allow_growth)


def regressions(measurement: Measurement, build_changes: BuildChanges) -> Iterator[Change]:
    """One change for each regime that got worse, with the gravest failure first.

    The first also says how the build differs.
    """
    is_row = measurement.result.definition.rows
    every = list(rows.row_growth(measurement) if is_row else _all_growth(measurement))
    untried = singled_out.untried(measurement.entry, measurement.fullest)
    harms = {regime.name: regime_harm(regime) for regime in measurement.result.regimes}
    grown = sorted({change.regime for change in every})
    for index in sorted(grown, key=lambda at: -harms.get(measurement.name(at), -1.0)):
        own = [change for change in every if change.regime == index]
        figures = growth.most_telling(own)
        witness = figures[0].witness
        assert witness
        places = {c.binades for c in own if c.binades and c.figure != "typical"}
        regression = Regression(
            figures=tuple(figures),
            binades=sum(place.is_single for place in places),
            example=measurement.exact(witness),
            permitted=figures[0].in_budget and _allows_growth(measurement),
            may_be_older=bool(untried.rows_with(witness).any()),
            build_changes=build_changes,
        )
        build_changes = {}
        level: Level = "note" if regression.permitted else "failure"
        yield Change(
            level, regression, measurement.result, measurement.name(index), NextStep.EVALUATE
        )
