"""Makes a baseline's entry from results."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ulpcheck.gate.baseline.criteria import criteria_of, how_built
from ulpcheck.gate.baseline.entry import (
    KNOWN,
    NATURAL,
    SAMPLE,
    Entry,
    Key,
    Record,
    RegimeRecord,
    StoredWitness,
)
from ulpcheck.gate.baseline.runs import figures_of, one_line, pack
from ulpcheck.model.kernel import Coverage
from ulpcheck.model.result import EXHAUSTIVE, Environment, Example, RegimeResult, Result
from ulpcheck.model.tally import WRONG_CLASSES, Tally, Witness, merge

_MOST_UNJUDGED = 8

Judge = Callable[[Sequence[Witness]], list[Example]]  # Gives each its exact error.


def key_of(result: Result) -> Key:
    return result.kernel, result.dtype, result.mode


def kind_of(result: Result) -> str:
    return EXHAUSTIVE if result.plan.exhaustive else SAMPLE


def digest_text(digest: int) -> str:
    return f"{digest:016x}"


def digests(tally: Tally) -> dict[int, str]:
    """Each regime's checksum of its results."""
    return {index: digest_text(part.total("digest")) for index, part in tally.by_regime().items()}


def recorded_digests(record: Record) -> dict[int, str]:
    return {index: measured.digest for index, measured in record.regimes.items()}


def sample_settings(coverage: Coverage, samples: int) -> dict[str, int]:
    # The size is spelt out, so that the same sample can be drawn if the default changes.
    search = {} if coverage.search is None else {"search": coverage.search}
    return {"seed": coverage.seed, "samples": samples, **search}


def settings_of(result: Result) -> dict[str, int]:
    if result.plan.exhaustive:
        return {}
    return sample_settings(result.definition.coverage, result.plan.samples)


def _record(result: Result, device: str) -> Record:
    dtype, sums = result.swept.axis, digests(result.swept)
    regimes = {}
    for index, cells in figures_of(result.swept).items():
        # A binade holds too few rows for its figures to mean much.
        is_row = result.definition.rows
        lines = (one_line(cells, dtype),) if is_row else pack(cells, dtype, result.plan.exhaustive)
        regimes[index] = RegimeRecord(sums[index], lines)
    return Record(result.plan.name, settings_of(result), device, regimes)


def _natural_record(result: Result, device: str) -> Record | None:
    if not result.singled_out:
        return None
    tally, dtype = result.singled_out.natural, result.swept.axis
    cells = figures_of(tally)
    regimes = {
        index: RegimeRecord(digest, (one_line(cells[index], dtype),))
        for index, digest in digests(tally).items()
    }
    return Record(result.singled_out.plan, {}, device, regimes)


def unjudged_witnesses(tally: Tally) -> list[Witness]:
    """A few inputs that are not judged, each with its result, spread over the tally's binades."""
    every = tally.witnesses("not_judged")
    picks = np.linspace(0, len(every) - 1, min(len(every), _MOST_UNJUDGED)).round().astype(int)
    return [every[pick] for pick in picks]


def _worst(tally: Tally, judge: Judge) -> tuple[StoredWitness, ...]:
    names = ["ulp", "failing", *WRONG_CLASSES, "flushes", "noise"]
    if tally.maximum("distance").any():
        names.append("abs")
    best = dict.fromkeys(witness for name in names if (witness := tally.best_witness(name)))
    witnesses = [*best, *unjudged_witnesses(tally)]
    pairs = zip(witnesses, judge(witnesses), strict=True)
    return tuple(StoredWitness(witness, example.errors.get("ulp")) for witness, example in pairs)


def _binades_of_failing_examples(result: Result, regime: RegimeResult) -> frozenset[int]:
    tally = merge([result.swept, result.found])
    failing = (example.witness for example in regime.examples.values() if not example.passed)
    return frozenset(
        b for witness in failing for b in tally.binade[tally.rows_with(witness)].tolist()
    )


def make_entry(
    results: Sequence[Result], environment: Environment, declared: bool, judge: Judge
) -> Entry:
    """The entry for one kernel in one mode, from one result for each kind of coverage."""
    first = results[0]
    parts = merge([tally for r in results for tally in (r.swept, r.found)]).by_regime()
    known = {
        (index, name): frozenset(held.tolist())
        for index, part in parts.items()
        for name in KNOWN
        if len(held := part.binade[part.count(name) > 0])
    }
    # The arbiter has the last word on an example, whatever the tally counted.
    names = [regime.name for regime in first.definition.regimes]
    for result in results:
        for regime in result.regimes:
            if not regime.passed:
                key = (names.index(regime.name), "failing")
                known.setdefault(key, _binades_of_failing_examples(result, regime))
    records = {kind_of(result): _record(result, environment.device) for result in results}
    for result in results:
        if natural := _natural_record(result, environment.device):
            records[NATURAL] = natural
    return Entry(
        key_of(first),
        declared,
        criteria_of(first.definition, first.build),
        how_built(first, environment),
        records,
        known,
        {index: own for index, part in parts.items() if (own := _worst(part, judge))},
    )


def same_code(old: Entry, built: Mapping[str, str]) -> bool:
    """Whether the code's hash is the entry's. With no hash, all of the build must be the same."""
    if "code" in built:
        return old.built.get("code") == built["code"]
    return old.built == built


def carry_over(old: Entry, new: Entry) -> Entry:
    """`new`, with all that is still true of `old`. Both have the same code and criteria.

    An exhaustive record outlives an update on a sample. And since the last digits of a maximum may
    differ between machines, figures are rewritten only if the bits behind them changed.
    """
    records = dict(old.records)
    for kind, record in new.records.items():
        before = records.get(kind)
        if not before or before.plan != record.plan:
            records[kind] = record
        elif recorded_digests(before) != recorded_digests(record):
            return new
        else:
            records[kind] = dataclasses.replace(before, settings=record.settings)
    known = {
        key: old.known.get(key, frozenset()) | new.known.get(key, frozenset())
        for key in {*old.known, *new.known}
    }

    def largest(witnesses: Sequence[StoredWitness]) -> float:
        return max((witness.ulp or 0 for witness in witnesses), default=-1)

    worst = dict(old.worst)
    for index, witnesses in new.worst.items():
        more_known = any(known.get((index, n)) != old.known.get((index, n)) for n in KNOWN)
        if (
            more_known
            or old.settings is None  # Such an entry lacks the inputs that are not judged.
            or new.records.keys() - old.records.keys()
            or largest(witnesses) > largest(worst.get(index, ())) * 1.001
        ):
            # Only an exhaustive sweep may have found the old ones, so a migration keeps them.
            kept = worst.get(index, ()) if old.settings is None else ()
            worst[index] = tuple({w.witness: w for w in (*kept, *witnesses)}.values())
    typical = new.typical
    if old.typical and typical and old.typical.plan == typical.plan:
        typical = old.typical
    return dataclasses.replace(new, records=records, known=known, worst=worst, typical=typical)
