"""Compares one measurement with its entry in the baseline."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

from ulpcheck.gate.baseline.entry import SAMPLE, Entry
from ulpcheck.gate.baseline.make_entry import unjudged_witnesses
from ulpcheck.gate.changes import (
    BuildChanges,
    Change,
    ConfigEdits,
    Improvement,
    NextStep,
    NoGrowth,
    OtherCoverage,
    Remark,
    Topic,
    UnjudgedChange,
)
from ulpcheck.gate.compare import config_edits, growth, rows
from ulpcheck.gate.compare.budgets import broken_budgets
from ulpcheck.gate.compare.regressions import regressions
from ulpcheck.gate.compare.singled_out import untried_faults
from ulpcheck.gate.measure.measurement import Measurement
from ulpcheck.model.result import EXHAUSTIVE, Example, Result
from ulpcheck.reference.load import names_callable


def _update(entry: Entry) -> NextStep:
    """The update that keeps all of an entry's records."""
    has_both = {SAMPLE, EXHAUSTIVE} <= entry.records.keys()
    return NextStep.UPDATE_EXHAUSTIVE if has_both else NextStep.UPDATE


def incomparable(result: Result, entry: Entry, edit: Remark) -> list[Change]:
    """The changes of a kernel that must now compute something else: only its budgets apply."""
    failure = Change("failure", ConfigEdits((edit,)), result, next_step=_update(entry))
    return [failure, *broken_budgets(result)]


def _build_changes(measurement: Measurement) -> BuildChanges:
    old = {**measurement.entry.built, "device": measurement.record.device}
    new = {**measurement.built, "device": measurement.device}
    values = {name: (old.get(name), new.get(name)) for name in old | new}
    return {name: (was, now) for name, (was, now) in values.items() if was != now}


def _new_bits_with(measurement: Measurement, count: str) -> frozenset[int]:
    """The regimes whose bits changed, and in which some inputs are of this kind."""
    parts = measurement.on_record.swept.by_regime()
    return measurement.new_bits & {index for index, part in parts.items() if part.total(count)}


def _gaps_in_coverage(measurement: Measurement) -> Iterator[Change]:
    """Changes on the inputs that could not be compared, or that were compared in their place."""
    result, update = measurement.result, _update(measurement.entry)
    if not measurement.same_inputs and measurement.new_code:
        yield Change("failure", Remark(Topic.OTHER_SAMPLE_NEW_CODE), result, next_step=update)
    elif not measurement.same_inputs:
        yield Change("note", Remark(Topic.OTHER_SAMPLE_SAME_CODE), result, next_step=update)
    elif measurement.on_record is not measurement.fullest:
        yield Change("note", OtherCoverage(measurement.record), result, next_step=update)
    if doubtful := _new_bits_with(measurement, "doubtful"):
        remark = Remark(Topic.BITS_OF_DOUBTFUL, measurement.names(doubtful))
        # An exhaustive check that passes is taken as a proof.
        yield Change("failure" if result.plan.exhaustive else "note", remark, result)
    if undecided := _new_bits_with(measurement, "undecided"):
        remark = Remark(Topic.BITS_OF_UNDECIDED, measurement.names(undecided))
        yield Change("failure", remark, result, next_step=update)


def _prefer_nan(examples: Sequence[Example]) -> Example:
    return next((each for each in examples if math.isnan(each.got)), examples[0])


def _unjudged_changes(measurement: Measurement) -> Iterator[Change]:
    """A note on each regime where a result changed, or may have, at an input that is not judged."""
    unjudged = [own for own in measurement.rechecked if "not_judged" in own.after.events]
    for index, part in measurement.on_record.swept.by_regime().items():
        known = [own for own in unjudged if own.regime == index]
        count, before = part.total("not_judged"), None
        if changed := [own for own in known if own.differs]:
            example = _prefer_nan([own.after for own in changed])
            before = next(own.before for own in changed if own.after is example)
        elif measurement.result.definition.rows:
            continue  # Its unjudged rows are all alike, so those that are stored speak for them.
        elif index in measurement.new_bits and count > len(known):
            example = _prefer_nan([measurement.exact(each) for each in unjudged_witnesses(part)])
        else:
            continue
        detail = UnjudgedChange(example, before, count)
        yield Change("note", detail, measurement.result, measurement.name(index), NextStep.EVALUATE)


def _unknown_broken_budgets(measurement: Measurement, named: set[str]) -> Iterator[Change]:
    """Failures of the regimes that are neither `named` nor known to fail.

    A regime that fails only when the arbiter confirms an example is in no tally's counts.
    """
    known = {
        measurement.name(index) for index, kind in measurement.entry.known if kind == "failing"
    }
    for change in broken_budgets(measurement.result):
        if change.regime not in named | known:
            yield change


def _improvements(measurement: Measurement) -> Iterator[Change]:
    record, update = measurement.record, _update(measurement.entry)
    for index in sorted(measurement.new_bits & record.regimes.keys()):
        fallen = list(growth.shrunk(measurement.on_record.swept, index, record.regimes[index]))
        if measurement.result.definition.rows:
            fallen = [change for change in fallen if rows.is_beyond_chance(change)]
        if fallen:
            detail = Improvement(growth.most_telling(fallen)[0], record.plan == EXHAUSTIVE)
            yield Change("improvement", detail, measurement.result, measurement.name(index), update)


def _no_growth(measurement: Measurement, moved: Sequence[Change]) -> Iterator[Change]:
    """A note on changed code or bits that the figures in `moved` do not account for."""
    entry, exhaustive = measurement.entry, measurement.record.plan == EXHAUSTIVE
    named = {change.regime for change in moved}
    judged = measurement.new_bits - _new_bits_with(measurement, "doubtful")
    rest = frozenset(index for index in judged if measurement.name(index) not in named)
    no_sign_of_new_code = measurement.new_code and not (exhaustive or measurement.new_bits or moved)
    if not (rest or no_sign_of_new_code):
        return
    with_typical = measurement.typical_before.lines if measurement.typical_before else {}
    detail = NoGrowth(
        regimes=measurement.names(rest),
        without_typical=measurement.names(rest.difference(with_typical)),
        exhaustive=exhaustive,
        stores_typical=bool(entry.typical),
        stores_exhaustive=EXHAUSTIVE in entry.records,
        can_sweep=measurement.can_sweep,
        build_changes=_build_changes(measurement),
    )
    proof = NextStep.CHECK_EXHAUSTIVE if measurement.can_sweep and not exhaustive else None
    yield Change("note", detail, measurement.result, next_step=proof)


def compare(measurement: Measurement) -> list[Change]:
    """All that differs from the entry."""
    result, entry, kernel = measurement.result, measurement.entry, measurement.result.definition
    old, new = entry.criteria, measurement.criteria
    if names_callable(new.reference) and any(own.judged_otherwise for own in measurement.rechecked):
        return incomparable(result, entry, Remark(Topic.REFERENCE_VALUES, (new.reference,)))

    other_cells = config_edits.other_cells(old, new, kernel)
    loosened, tightened = config_edits.budget_edits(old, new, kernel)
    found = []
    if edits := (*other_cells, *loosened, *config_edits.dropped_rules(old, new)):
        found.append(Change("failure", ConfigEdits(edits), result, next_step=_update(entry)))
    grown = list(regressions(measurement, _build_changes(measurement)))
    found += [*grown, *_gaps_in_coverage(measurement), *_unjudged_changes(measurement)]
    untried = list(untried_faults(measurement))
    if not other_cells:
        failures = [change for change in found if change.level == "failure"]
        found += _unknown_broken_budgets(measurement, {each.regime for each in failures + untried})
    found += untried
    if any(change.level == "failure" for change in found):
        # Other cells have other figures. No update is advised, as it would record the failure too.
        better = () if other_cells else _improvements(measurement)
        return found + [dataclasses.replace(change, next_step=None) for change in better]

    if tightened:
        found.append(
            Change("note", ConfigEdits(tuple(tightened)), result, next_step=_update(entry))
        )
    improvements = list(_improvements(measurement))
    if measurement.same_inputs:
        found += _no_growth(measurement, improvements + grown)
    return found + improvements
