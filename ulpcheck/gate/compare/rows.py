"""Finds the figures of a row kernel that grew.

Any change to the order of a sum moves every error by chance, and the ULP error of a result that
cancels has no bound. So a regime is compared as a whole, and only a clear growth counts.
"""

import dataclasses
from collections.abc import Iterator

from ulpcheck.gate.baseline.entry import KNOWN
from ulpcheck.gate.changes import FigureChange, Quantity
from ulpcheck.gate.compare import growth
from ulpcheck.gate.measure.measurement import Measurement
from ulpcheck.model.tally import WRONG_CLASSES, Tally, merge

RATIO = 3.0  # By which a regime's largest error may grow.
_LEAST = {"noise": 1.0, "ulp": 1.0}  # A smaller error counts as this.
_STEADY_ULP = 64.0  # A larger error in ULP comes from cancellation, and varies by chance.


def is_beyond_chance(fallen: FigureChange) -> bool:
    """Whether a figure fell by enough to be called an improvement."""
    if fallen.figure in KNOWN:
        return True
    is_clear = fallen.ratio < 1 / RATIO and fallen.after <= _STEADY_ULP
    return fallen.figure in _LEAST and is_clear


def _counts(measurement: Measurement) -> Iterator[FigureChange]:
    """More failing rows or wrong classes in the record's own sample."""
    for index in sorted(measurement.new_bits):
        recorded = measurement.record.regimes.get(index)
        for change in growth.grown(measurement.on_record.swept, index, recorded, same_inputs=True):
            if change.figure in KNOWN and change.quantity is Quantity.FIGURE:
                yield change


def _new_wrong_class(measurement: Measurement, index: int, regime: Tally) -> Iterator[FigureChange]:
    if (index, "wrong_class") in measurement.entry.known:
        return
    for kind in WRONG_CLASSES:
        if witness := regime.best_witness(kind):
            fine = measurement.exact(witness).passed
            yield FigureChange(index, "wrong_class", 0, 1, None, fine, witness, Quantity.FOUND)


def _largest_errors(measurement: Measurement, index: int, regime: Tally) -> Iterator[FigureChange]:
    for metric, least in _LEAST.items():
        before, witness = measurement.largest_before(index, metric), regime.best_witness(metric)
        limit = RATIO * max(before, least)
        if metric == "ulp" and before > _STEADY_ULP:
            continue
        if witness and regime.maximum(metric).max() > limit:
            example = measurement.exact(witness)
            if (after := example.errors.get(metric, 0)) > limit:
                yield FigureChange(index, metric, before, after, None, example.passed, witness)


def row_growth(measurement: Measurement) -> Iterator[FigureChange]:
    """Every figure that grew. None names binades, since a regime is compared as a whole."""
    on_record, fullest = measurement.on_record, measurement.fullest
    everything = merge([fullest.swept, fullest.found, on_record.swept, on_record.found])
    found = [*_counts(measurement), *growth.unknown(everything, measurement.entry, by_binade=False)]
    if measurement.typical_before and measurement.typical_after:
        found += growth.typical_growth(measurement.typical_before, measurement.typical_after)
    if measurement.changed:
        for index, regime in everything.by_regime().items():
            found += _new_wrong_class(measurement, index, regime)
        # A larger sample finds larger errors in the same code, so only the record's own counts.
        for index, regime in merge([on_record.swept, on_record.found]).by_regime().items():
            found += _largest_errors(measurement, index, regime)
    return (dataclasses.replace(change, binades=None) for change in found)
