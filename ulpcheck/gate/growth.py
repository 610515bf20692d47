"""Finds the figures that moved between a baseline and a result."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ulpcheck.auditor.judge.confirm import exact_examples
from ulpcheck.auditor.judge.on_host import DIGITS, FINE
from ulpcheck.gate.entry import COUNTED, KNOWN, MAXIMA, Binades, Count, Entry, Line, Measured
from ulpcheck.gate.runs import Cell, cells_of, round_up
from ulpcheck.model.result import Example, Result
from ulpcheck.model.tally import WRONG_CLASSES, Tally, Witness

_NO_COUNT = Count(0, 0.0)


@dataclass(frozen=True)
class Change:
    """One figure of one regime."""

    regime: int
    figure: str  # One of MAXIMA or COUNTED, or "typical".
    before: float | None  # None for an error where every number was correctly rounded.
    after: float
    binades: Binades | None = None  # None for the regime as a whole.
    in_budget: bool = False
    witness: Witness | None = None
    unit: str = ""  # "%" for a share of a binade, and "found" for a count outside the sample.

    @property
    def ratio(self) -> float:
        before = 0.5 * (self.figure == "ulp") if self.before is None else self.before
        return self.after / before if before else math.inf


def slack(ulp: float) -> float:
    """The ratio by which two screens' figures for the same bits can differ."""
    return 1 + 2 * DIGITS + 2 * FINE / max(ulp, 0.5)


def _one(binade: int, result: Result) -> Binades:
    negative, size = divmod(binade, result.swept.axis.binades // 2)
    return Binades(size, size, "+-"[negative])


def _witness(tally: Tally, cell: Cell, figure: str) -> Witness:
    names = WRONG_CLASSES if figure == "wrong_class" else (figure,)
    name = max(names, key=lambda name: tally.rank(name)[cell.row])
    return tally.witness(name, cell.row)


def example_of(result: Result, witness: Witness) -> Example:
    return exact_examples(result.definition, result.build, [witness])[0]


def _by_line(
    measured: Measured | None, cells: Mapping[int, Cell], result: Result
) -> Iterator[tuple[Line, dict[int, Cell]]]:
    """A cell that no line holds is compared with a perfect one."""
    left = dict(cells)
    for line in measured.lines if measured else ():
        members = line.binades.members(result.swept.axis)
        yield line, {binade: left.pop(binade) for binade in members if binade in left}
    for binade, cell in left.items():
        yield Line(_one(binade, result), {}, {}), {binade: cell}


def _larger_errors(line: Line, cell: Cell, fewer_wrong: bool) -> list[str]:
    # A wrong class that becomes a number brings an error where there was none, and is no worse.
    wrong = line.counts.get("wrong_class", _NO_COUNT)
    mended = wrong.peak >= 100 or cell.counts["failing"] <= cell.counts["wrong_class"]
    if cell.rounded or (wrong.total and fewer_wrong and mended):
        return []
    if not line.maxima:
        return ["ulp"]
    margin = slack(cell.maxima["ulp"])
    return [name for name in MAXIMA if cell.maxima[name] > line.maxima[name] * margin]


def grown(
    result: Result, tally: Tally, regime: int, measured: Measured | None, *, same_inputs: bool
) -> Iterator[Change]:
    """With other inputs than the record's, which must then be exhaustive, counts are left out."""
    own = tally.in_regime(regime)
    cells = cells_of(own).get(regime, {})
    for line, held in _by_line(measured, cells, result):
        totals = {name: sum(cell.counts[name] for cell in held.values()) for name in COUNTED}
        before = {name: line.counts.get(name, _NO_COUNT) for name in COUNTED}
        fewer_wrong = not same_inputs or totals["wrong_class"] < before["wrong_class"].total
        for binade, cell in held.items():
            where, fine = _one(binade, result), not cell.counts["failing"]
            for name in _larger_errors(line, cell, fewer_wrong):
                most, witness = line.maxima.get(name), _witness(own, cell, name)
                yield Change(regime, name, most, cell.maxima[name], where, fine, witness)
        for name in COUNTED if same_inputs and held else ():
            binade, cell = max(held.items(), key=lambda item: item[1].percent(name))
            fine = not any(each.counts["failing"] for each in held.values() if each.counts[name])
            was, now = before[name], Count(totals[name], round_up(cell.percent(name)))
            if now.total > was.total:
                witness = _witness(own, cell, name)
                yield Change(regime, name, was.total, now.total, line.binades, fine, witness)
            elif now.peak > was.peak:
                witness, where = _witness(own, cell, name), _one(binade, result)
                yield Change(regime, name, was.peak, now.peak, where, fine, witness, "%")


def shrunk(result: Result, regime: int, measured: Measured) -> Iterator[Change]:
    """For a record of the same inputs."""
    cells = cells_of(result.swept).get(regime, {})
    for name in COUNTED:
        was = sum(line.counts.get(name, _NO_COUNT).total for line in measured.lines)
        if (now := sum(cell.counts[name] for cell in cells.values())) < was:
            yield Change(regime, name, was, now)
    for line, held in _by_line(measured, cells, result):
        for name, before in line.maxima.items() if held else ():
            after = max(cell.maxima[name] for cell in held.values())
            if round_up(after) * slack(line.maxima["ulp"]) < before:
                yield Change(regime, name, before, after, line.binades)


def unknown(result: Result, tally: Tally, entry: Entry, by_binade: bool) -> Iterator[Change]:
    """Failures and wrong classes where the baseline knows of none, however they were found.

    Without `by_binade`, only failures in a regime that had none.
    """
    tally = tally.select(tally.count("failing") + tally.count("wrong_class") > 0)
    for regime, cells in cells_of(tally).items():
        for name in KNOWN if by_binade else ("failing",):
            known = entry.known.get((regime, name), frozenset())
            for binade, cell in cells.items():
                if cell.counts[name] and (binade not in known if by_binade else not known):
                    where, fine = _one(binade, result), not cell.counts["failing"]
                    witness = _witness(tally, cell, name)
                    yield Change(regime, name, 0, cell.counts[name], where, fine, witness, "found")
