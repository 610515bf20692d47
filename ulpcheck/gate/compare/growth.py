"""Finds the figures that moved between a baseline's lines and a tally."""

import math
from collections.abc import Iterator, Mapping, Sequence

from ulpcheck.floats.dtypes import Dtype
from ulpcheck.floats.error import screen_margin
from ulpcheck.gate.baseline.entry import (
    COUNTED,
    FIGURES,
    KNOWN,
    Binades,
    Entry,
    FigureLine,
    LineCount,
    RegimeRecord,
    TypicalErrors,
)
from ulpcheck.gate.baseline.runs import BinadeFigures, figures_of, round_up
from ulpcheck.gate.baseline.typical import Survey, ulp_of
from ulpcheck.gate.changes import FigureChange, Quantity
from ulpcheck.model.tally import WRONG_CLASSES, Tally, Witness

# Where the sample's bits are the same, a search that only took another path must not fail a check.
SEARCH_MARGIN = 2.0

_NO_COUNT = LineCount(0, 0.0)
_IGNORED_LEVEL = 0.05  # A level is log2(1 + ULP error), so this is a growth of 3.5%.


def most_telling(changes: Sequence[FigureChange]) -> list[FigureChange]:
    """The largest change of each figure, with those that break the budget first."""

    def order(change: FigureChange) -> tuple[bool, int, bool, float, float]:
        size = max(change.ratio, 1 / max(change.ratio, 1e-300))
        indirect = change.quantity is not Quantity.FIGURE
        return change.in_budget, FIGURES[change.figure].priority, indirect, -size, -change.after

    best: dict[str, FigureChange] = {}
    for change in sorted(changes, key=order):
        best.setdefault(change.figure, change)
    return list(best.values())


def _witness(tally: Tally, cell: BinadeFigures, figure: str) -> Witness:
    names = WRONG_CLASSES if figure == "wrong_class" else (figure,)
    name = max(names, key=lambda name: tally.rank(name)[cell.row])
    return tally.witness(name, cell.row)


def _by_line(
    recorded: RegimeRecord | None, cells: Mapping[int, BinadeFigures], axis: Dtype
) -> Iterator[tuple[FigureLine, dict[int, BinadeFigures]]]:
    """Each line with today's figures in its binades. A binade with no line gets a perfect one."""
    left = dict(cells)
    for line in recorded.lines if recorded else ():
        members = line.binades.members(axis)
        yield line, {binade: left.pop(binade) for binade in members if binade in left}
    for binade, cell in left.items():
        yield FigureLine(Binades.single(binade, axis), {}, {}), {binade: cell}


def _larger_errors(line: FigureLine, cell: BinadeFigures, fewer_wrong: bool) -> list[str]:
    """The metrics whose maximum in a binade is above its line's."""
    # A wrong class that becomes a number brings an error where there was none, and is no worse.
    wrong = line.counts.get("wrong_class", _NO_COUNT)
    mended = wrong.peak >= 100 or cell.counts["failing"] <= cell.counts["wrong_class"]
    if cell.rounded or (wrong.total and fewer_wrong and mended):
        return []
    if not line.maxima:
        return ["ulp"]
    margin = screen_margin(cell.maxima["ulp"])
    return [name for name, most in line.maxima.items() if cell.maxima[name] > most * margin]


def grown(
    tally: Tally, regime: int, recorded: RegimeRecord | None, *, same_inputs: bool
) -> Iterator[FigureChange]:
    """The figures of one regime that are above the record's.

    With other inputs than the record's, which must then be exhaustive, counts are left out.
    """
    own = tally.in_regime(regime)
    for line, held in _by_line(recorded, figures_of(own).get(regime, {}), own.axis):
        totals = {name: sum(cell.counts[name] for cell in held.values()) for name in COUNTED}
        before = {name: line.counts.get(name, _NO_COUNT) for name in COUNTED}
        fewer_wrong = not same_inputs or totals["wrong_class"] < before["wrong_class"].total
        for binade, cell in held.items():
            where, fine = Binades.single(binade, own.axis), not cell.counts["failing"]
            for name in _larger_errors(line, cell, fewer_wrong):
                most, witness = line.maxima.get(name), _witness(own, cell, name)
                yield FigureChange(regime, name, most, cell.maxima[name], where, fine, witness)
        if not (same_inputs and held):
            continue
        for name, was in before.items():
            binade, cell = max(held.items(), key=lambda item: item[1].percent(name))
            fine = not any(each.counts["failing"] for each in held.values() if each.counts[name])
            total, peak = totals[name], round_up(cell.percent(name))
            if total > was.total:
                witness = _witness(own, cell, name)
                yield FigureChange(regime, name, was.total, total, line.binades, fine, witness)
            elif peak > was.peak:
                witness, where = _witness(own, cell, name), Binades.single(binade, own.axis)
                yield FigureChange(
                    regime, name, was.peak, peak, where, fine, witness, Quantity.SHARE
                )


def shrunk(tally: Tally, regime: int, recorded: RegimeRecord) -> Iterator[FigureChange]:
    """The figures of one regime that are below those of a record of the same inputs."""
    cells = figures_of(tally).get(regime, {})
    for name in COUNTED:
        was = sum(line.counts.get(name, _NO_COUNT).total for line in recorded.lines)
        if (now := sum(cell.counts[name] for cell in cells.values())) < was:
            yield FigureChange(regime, name, was, now)
    for line, held in _by_line(recorded, cells, tally.axis):
        if not held:
            continue
        for name, before in line.maxima.items():
            after = max(cell.maxima[name] for cell in held.values())
            if name == "noise" and not after:  # The budget no longer has it measured.
                continue
            if round_up(after) * screen_margin(line.maxima["ulp"]) < before:
                yield FigureChange(regime, name, before, after, line.binades)


def unknown(tally: Tally, entry: Entry, by_binade: bool) -> Iterator[FigureChange]:
    """Failures and wrong classes where the baseline knows of none, however they were found.

    Without `by_binade`, only failures in a regime that had none.
    """
    tally = tally.select(tally.count("failing") + tally.count("wrong_class") > 0)
    for regime, cells in figures_of(tally).items():
        for name in KNOWN if by_binade else ("failing",):
            known = entry.known.get((regime, name), frozenset())
            for binade, cell in cells.items():
                is_known = binade in known if by_binade else bool(known)
                if (count := cell.counts[name]) and not is_known:
                    where, fine = Binades.single(binade, tally.axis), not cell.counts["failing"]
                    witness = _witness(tally, cell, name)
                    yield FigureChange(regime, name, 0, count, where, fine, witness, Quantity.FOUND)


def typical_growth(recorded: TypicalErrors, today: Survey) -> Iterator[FigureChange]:
    """The pools whose typical error grew. Both sides must have the same plan."""
    for pool in today.pools:
        lines = recorded.lines.get(pool.regime, ())
        figures = [line.ulp for line in lines if line.binades.overlaps(pool.binades)]
        if figures and pool.level > math.log2(1 + max(figures)) + _IGNORED_LEVEL + pool.chance:
            before, after = max(figures), ulp_of(pool.level)
            yield FigureChange(
                pool.regime, "typical", before, after, pool.binades, pool.in_budget, pool.witness
            )
