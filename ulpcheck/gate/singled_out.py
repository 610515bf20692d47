"""Records and compares the inputs that a kernel singles out.

Related arguments and round numbers are the same for any code, so an entry keeps their figures,
in one line for each regime. Thresholds move with the code, and count as the search's finds do.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np

from ulpcheck.gate import growth
from ulpcheck.gate.context import finding
from ulpcheck.gate.entry import MAXIMA, NATURAL, Entry, Measured, Record
from ulpcheck.gate.growth import Change
from ulpcheck.gate.messages import example_sentence
from ulpcheck.model.gate import Finding
from ulpcheck.model.phrases import eval_command
from ulpcheck.model.result import Result
from ulpcheck.model.tally import Tally

_NEVER_TRIED = (
    "The baseline never tried this kernel's thresholds, related arguments and round numbers, so "
    "a fault at one of them may be older than this change. To tell, record the baseline again "
    "before the change."
)


def record_of(entry: Entry, result: Result) -> Record | None:
    """The entry's record of the result's natural inputs, if it has one of the very same."""
    record, singled_out = entry.records.get(NATURAL), result.singled_out
    return record if record and singled_out and record.plan == singled_out.plan else None


def are_new(entry: Entry, result: Result) -> bool:
    """Whether the result tried singled-out inputs of which the entry knows nothing."""
    return bool(result.singled_out) and not record_of(entry, result)


def caution(entry: Entry, result: Result, change: Change) -> str:
    """A sentence for a change that was seen at an input of which the entry knows nothing."""
    if not (result.singled_out and are_new(entry, result)):
        return ""
    seen_there = change.witness and result.singled_out.everything.holds(change.witness)
    return _NEVER_TRIED if seen_there else ""


def without_them(tally: Tally, result: Result) -> Tally:
    """A tally that takes in the result's singled-out inputs, less their counts."""
    assert result.singled_out
    return tally.minus(result.singled_out.everything)


def natural_growth(entry: Entry, result: Result, new_bits: frozenset[int]) -> Iterator[Change]:
    """The figures that grew on the natural inputs. `new_bits` are the sample's changed regimes."""
    record = record_of(entry, result)
    if not (record and result.singled_out):
        return
    for index, part in result.singled_out.natural.by_regime().items():
        measured = record.regimes.get(index, Measured("", ()))
        if measured.digest == f"{part.total('digest'):016x}":
            continue
        for change in growth.grown(result, part, index, measured, same_inputs=True):
            # Among so few inputs, a share or a maximum moves by chance when all the bits change.
            if not change.unit and not (change.figure in MAXIMA and index in new_bits):
                yield dataclasses.replace(change, binades=None)


def old_faults(entry: Entry, result: Result) -> Iterator[Finding]:
    """For unchanged code: a note on each regime that fails where the entry never looked."""
    assert result.singled_out
    for index, part in result.singled_out.everything.by_regime().items():
        known = list(entry.known.get((index, "failing"), ()))
        unseen = part.select(~np.isin(part.binade, known))
        if witness := unseen.best_witness("failing"):
            example = growth.example_of(result, witness)
            text = (
                "The code is unchanged, but it breaks its budget at an input that the baseline "
                f"never tried. {example_sentence(example, result.definition)}"
            )
            command = eval_command(result.definition, result.mode, example.args)
            yield finding("note", result, text, result.definition.regimes[index].name, command)
