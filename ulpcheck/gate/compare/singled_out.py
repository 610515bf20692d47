"""Compares the inputs that a kernel singles out.

Related arguments and round numbers are the same for any code, so an entry keeps their figures,
in one line for each regime. Thresholds move with the code, and count as the search's finds do.

An older entry never tried any of them. A fault at one may then be older than the change, and
nothing in the entry can tell. It fails only in a regime where the change is known to alter results.
Elsewhere it is reported as not compared.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np

from ulpcheck.gate.baseline.entry import MAXIMA, NATURAL, Entry, Record
from ulpcheck.gate.baseline.make_entry import digests
from ulpcheck.gate.changes import Change, FigureChange, NextStep, Quantity, UntriedFault
from ulpcheck.gate.compare import growth
from ulpcheck.gate.measure.measurement import Measurement
from ulpcheck.model.result import EXHAUSTIVE, Result
from ulpcheck.model.tally import Tally, merge


def _natural_record(entry: Entry, result: Result) -> Record | None:
    """The entry's record of the result's natural inputs, if it has one of the very same."""
    record, singled_out = entry.records.get(NATURAL), result.singled_out
    return record if record and singled_out and record.plan == singled_out.plan else None


def untried(entry: Entry, result: Result) -> Tally:
    """The tally of the result's singled-out inputs if the entry never tried them, else nothing."""
    if not result.singled_out or EXHAUSTIVE in entry.records or _natural_record(entry, result):
        return result.found.emptied()
    return result.singled_out.everything


def comparable_finds(measurement: Measurement, result: Result) -> Tally:
    """What a result found beside its sample, less the inputs that cannot be held against it."""
    new = untried(measurement.entry, result)
    if not len(new.cells):
        return result.found
    assert result.other_finds
    in_changed_regimes = new.select(np.isin(new.regime, list(measurement.new_bits)))
    return merge([result.other_finds, in_changed_regimes])


def untried_faults(measurement: Measurement) -> Iterator[Change]:
    """A note on each regime that fails at one of the inputs that `comparable_finds` leaves out."""
    entry = measurement.entry
    for index, part in untried(entry, measurement.fullest).by_regime().items():
        if index in measurement.new_bits:
            continue
        unseen = ~np.isin(part.binade, list(entry.known.get((index, "failing"), ())))
        if measurement.new_code:
            # Even a binade that is known to fail may now fail in a worse way.
            known_wrong = np.isin(part.binade, list(entry.known.get((index, "wrong_class"), ())))
            unseen |= (part.count("wrong_class") > 0) & ~known_wrong
            limit = growth.SEARCH_MARGIN * measurement.largest_before(index, "ulp")
            unseen |= part.maximum("ulp") > limit
        if witness := part.select(unseen).best_witness("failing"):
            fault = UntriedFault(measurement.exact(witness), measurement.new_code)
            name = measurement.name(index)
            yield Change("note", fault, measurement.result, name, NextStep.EVALUATE)


def natural_growth(measurement: Measurement) -> Iterator[FigureChange]:
    """The figures that grew on the related arguments and round numbers."""
    result = measurement.fullest
    record = _natural_record(measurement.entry, result)
    if not (record and result.singled_out):
        return
    tally = result.singled_out.natural
    for index, digest in digests(tally).items():
        recorded = record.regimes.get(index)
        if recorded and recorded.digest == digest:
            continue
        for change in growth.grown(tally, index, recorded, same_inputs=True):
            # Among so few inputs, a share or a maximum moves by chance when all the bits change.
            by_chance = change.figure in MAXIMA and index in measurement.new_bits
            if change.quantity is Quantity.FIGURE and not by_chance:
                yield dataclasses.replace(change, binades=None)
