"""Packs a tally's cells into lines, so that neighbouring binades with similar errors share one."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context

from ulpcheck.floats.dtypes import Dtype
from ulpcheck.floats.error import HUGE
from ulpcheck.gate.baseline.entry import COUNTED, MAXIMA, Binades, FigureLine, LineCount
from ulpcheck.model.tally import Tally

# A line holds its largest figures, so a binade can grow unseen by as much as it lies below them.
# In a long run one path through the code meets every binade, and a change to it shows in the
# binade that set the figure too. Only there is the wider ratio allowed. An exhaustive record is a
# proof, so there binades share a line only if each would have the same figures on its own.
CLOSE, WIDE, LONG_RUN = 1.01, 1.1, 12

_UPWARD = Context(prec=4, rounding=ROUND_CEILING)


@dataclass(frozen=True)
class BinadeFigures:
    """One row of a tally: a binade of x in one regime."""

    inputs: int
    rounded: bool  # No number is off its correctly rounded value.
    maxima: Mapping[str, float]
    counts: Mapping[str, int]
    row: int  # In the tally.

    def percent(self, name: str) -> float:
        return 100 * self.counts[name] / self.inputs


def figures_of(tally: Tally) -> dict[int, dict[int, BinadeFigures]]:
    """A tally's figures, by regime and binade."""
    maxima = {name: tally.maximum(name).tolist() for name in (*MAXIMA, "distance")}
    counts = {name: tally.count(name).tolist() for name in (*COUNTED, "inputs")}
    found: dict[int, dict[int, BinadeFigures]] = {}
    cells = zip(tally.regime.tolist(), tally.binade.tolist(), strict=True)
    for row, (regime, binade) in enumerate(cells):
        found.setdefault(regime, {})[binade] = BinadeFigures(
            max(counts["inputs"][row], 1),
            not maxima["distance"][row],
            {name: maxima[name][row] for name in MAXIMA},
            {name: counts[name][row] for name in COUNTED},
            row,
        )
    return found


def round_up(value: float) -> float:
    return min(float(_UPWARD.create_decimal(repr(value))), HUGE)


class _Spread:
    """The least and the most of each figure, over the cells of a run."""

    def __init__(self) -> None:
        self.least: dict[str, float] = {}
        self.most: dict[str, float] = {}
        self.fewest = math.inf

    def add(self, cell: BinadeFigures) -> None:
        figures = {name: 0.0 if cell.rounded else cell.maxima[name] for name in MAXIMA}
        for name, value in (figures | {name: cell.percent(name) for name in COUNTED}).items():
            self.least[name] = min(self.least.get(name, value), value)
            self.most[name] = max(self.most.get(name, value), value)
        self.fewest = min(self.fewest, cell.inputs)

    def within(self, ratio: float, *names: str) -> bool:
        return all(self.most[name] <= self.least[name] * ratio for name in names)

    def is_same(self) -> bool:
        same_errors = all(round_up(self.least[n]) == round_up(self.most[n]) for n in MAXIMA)
        return same_errors and self.within(1, *COUNTED)

    def is_close(self) -> bool:
        return self.within(CLOSE, *MAXIMA, *COUNTED)

    def is_similar(self) -> bool:
        def by_chance(name: str) -> bool:
            # The root of a count of rare events has a standard deviation of one half.
            low, high = (math.sqrt(s[name] * self.fewest / 100) for s in (self.least, self.most))
            return low > 0 and high - low <= 2.5

        # Absolute error follows the result's size, except where no digit is right.
        errors = self.within(WIDE, "ulp", "rel") or (
            self.within(WIDE, "abs") and self.least["rel"] >= 1
        )
        return errors and all(self.within(WIDE, name) or by_chance(name) for name in COUNTED)


def _runs(
    groups: Sequence[Sequence[BinadeFigures] | None],
    alike: Callable[[_Spread], bool],
    shortest: int,
) -> Iterator[tuple[int, int]]:
    """The starts and stops of stretches of groups that are alike. None ends a stretch."""
    start = 0
    while start < len(groups):
        spread, stop = _Spread(), start
        while stop < len(groups) and (group := groups[stop]):
            for cell in group:
                spread.add(cell)
            if not alike(spread):
                break
            stop += 1
        if stop - start >= shortest:
            yield start, stop
            start = stop
        else:
            start += 1


def _line(binades: Binades, cells: Sequence[BinadeFigures]) -> FigureLine:
    maxima = {name: round_up(max(cell.maxima[name] for cell in cells)) for name in MAXIMA}
    if not maxima["noise"]:
        del maxima["noise"]
    counts = {
        name: LineCount(total, round_up(max(cell.percent(name) for cell in cells)))
        for name in COUNTED
        if (total := sum(cell.counts[name] for cell in cells))
    }
    return FigureLine(binades, {} if cells[0].rounded else maxima, counts)


def one_line(cells: Mapping[int, BinadeFigures], dtype: Dtype) -> FigureLine:
    """One regime's figures as a whole."""
    binades = Binades(0, dtype.binades // 2 - 1, "+-")
    return _line(binades, sorted(cells.values(), key=lambda cell: cell.rounded))


def pack(
    cells: Mapping[int, BinadeFigures], dtype: Dtype, exhaustive: bool = False
) -> tuple[FigureLine, ...]:
    """One regime's lines. Each cell is in exactly one, which may also span empty binades."""
    half = dtype.binades // 2
    sizes = sorted({binade % half for binade in cells})
    taken: set[int] = set()
    lines = []
    sampled = ((_Spread.is_similar, LONG_RUN), (_Spread.is_close, 1))
    for alike, shortest in ((_Spread.is_same, 1),) if exhaustive else sampled:
        for signs in ("+-", "+", "-"):
            members = [Binades(size, size, signs).members(dtype) for size in sizes]
            groups = [
                [cells[b] for b in own if b in cells] if taken.isdisjoint(own) else None
                for own in members
            ]
            for start, stop in _runs(groups, alike, shortest):
                held = [b for own in members[start:stop] for b in own if b in cells]
                present = "".join(sorted({Binades.single(b, dtype).signs for b in held}))
                binades = Binades(sizes[start], sizes[stop - 1], present)
                taken.update(held)
                lines.append(_line(binades, [cells[binade] for binade in held]))
    return tuple(sorted(lines, key=lambda line: line.binades))


def stretches(binades: Iterable[int], dtype: Dtype) -> list[Binades]:
    """Exactly these binades, in few pieces."""
    half, pieces = dtype.binades // 2, dict[tuple[int, int], str]()
    for sign, start in (("+", 0), ("-", half)):
        sizes = {binade - start for binade in binades if start <= binade < start + half}
        firsts = sorted(size for size in sizes if size - 1 not in sizes)
        lasts = sorted(size for size in sizes if size + 1 not in sizes)
        for ends in zip(firsts, lasts, strict=True):
            pieces[ends] = pieces.get(ends, "") + sign
    return sorted(Binades(*ends, signs) for ends, signs in pieces.items())
