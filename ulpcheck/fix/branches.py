"""Puts candidates together into a program, with a branch wherever another one takes over."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ulpcheck.fix.machine import Machine, cost, loss
from ulpcheck.fix.search import Candidate
from ulpcheck.floats.dtypes import Array
from ulpcheck.formula.terms import Term, apply, variable

MOST_PIECES = 5
_UNFLUSHED_COST = 60.0  # Keeping subnormals takes inline PTX, which nobody likes to read.


@dataclass(frozen=True)
class Program:
    """The first piece whose threshold is above `key` gives the result, or else the last piece."""

    pieces: tuple[Candidate, ...]
    key: Term | None = None
    thresholds: tuple[float, ...] = ()

    @property
    def cost(self) -> float:
        return sum(cost(piece.term) + 2 for piece in self.pieces)

    @property
    def parts(self) -> list[Term]:
        """Every step of the pieces and the key, each once."""
        terms = [piece.term for piece in self.pieces] + ([self.key] if self.key else [])
        return list(dict.fromkeys(part for term in terms for part in term.parts))


def _key_values(machine: Machine, key: Term) -> Array:
    return machine.flushed(machine.value(key, {})).astype(float)


def piece_at(machine: Machine, program: Program) -> Array:
    """The number of the piece that each of the probe's inputs goes to."""
    if program.key is None:
        return np.zeros(len(machine.probe.hi), int)
    return np.searchsorted(program.thresholds, _key_values(machine, program.key), side="right")


def errors_of(machine: Machine, program: Program) -> Array:
    """The program's error at each of the probe's inputs, in budgets."""
    errors = [machine.errors(piece.term) for piece in program.pieces]
    return np.asarray(np.choose(piece_at(machine, program), errors))


@dataclass(frozen=True)
class Taste:
    """What a program's length and its margin count for, against one failing input."""

    piece: float
    cost: float
    edge: float  # An input at the very edge of its budget.


def keys_for(formula: Term) -> list[Term]:
    """What a branch may test: an argument, a function's operand, their sizes, or the largest."""
    arguments = [part for part in formula.parts if part.name] or [variable("x")]
    operands = []
    if len(arguments) > 1:
        calls = (part for part in formula.parts if len(part.operands) == 1 and cost(part) > 6)
        operands = [call.operands[0] for call in calls if call.varies]
        operands.append(apply("add", arguments[0], apply("negative", arguments[1])))
    plain = list(dict.fromkeys([*arguments, *operands]))[:7]
    largest = functools.reduce(functools.partial(apply, "fmax"), map(_size, arguments))
    return list(dict.fromkeys([*map(_size, plain), *plain, largest]))


def _size(term: Term) -> Term:
    return term if term.op == "abs" else apply("abs", term)


class Assembler:
    """Holds each candidate's loss at each input, and finds the best program for a taste."""

    def __init__(self, machine: Machine, candidates: Sequence[Candidate], keys: Sequence[Term]):
        self.smallest = machine.dtype.smallest_normal
        plain = dataclasses.replace(machine, unflushed=())
        rows = [(each, cost(each.term), plain.errors(each.term)) for each in candidates]
        if machine.flushes and machine.unflushed is None:
            for each, price, errors in list(rows):
                kept = machine.errors(each.term)
                if (kept > 1).sum() < (errors > 1).sum():
                    rows.append((each, price + _UNFLUSHED_COST, kept))
        self.candidates, costs, every = zip(*rows, strict=True)
        self.costs = np.array(costs)
        self.failing, self.near = loss(np.array(every), machine.probe)
        self.keys = {key: _key_values(machine, key) for key in keys}

    def best(self, taste: Taste) -> Program:
        options = [
            (score + (taste.cost * cost(key) if program.key else 0), program)
            for key in self.keys
            for score, program in self._programs(key, taste)
        ]
        return min(options, key=lambda option: option[0])[1]

    def _programs(self, key: Term, taste: Taste) -> Iterator[tuple[float, Program]]:
        """The best program with one piece, with two, and so on, by dynamic programming."""
        order = np.argsort(self.keys[key], kind="stable")  # NaN comes last, as it does in C.
        values = self.keys[key][order]
        losses = self.failing[:, order] + taste.edge * self.near[:, order]
        # totals[c, i] is the loss of candidate c over the first i inputs.
        totals = np.pad(np.cumsum(losses, axis=1), ((0, 0), (1, 0)))
        prices = (taste.piece + taste.cost * self.costs)[:, None]
        can_cut = np.concatenate([[False], values[1:] > values[:-1], [False]])
        can_cut[1:-1] &= (np.abs(values[1:]) >= self.smallest) | (values[1:] == 0)
        # In layers[k], the lowest loss of k + 1 pieces that end with candidate c at input i.
        layers = [totals + prices]
        for _ in range(MOST_PIECES - 1):
            before = np.where(can_cut, layers[-1].min(axis=0), np.inf)
            layers.append(totals + prices + np.minimum.accumulate(before - totals, axis=1))
        for count in range(1, MOST_PIECES + 1):
            score = float(layers[count - 1][:, -1].min())
            if math.isinf(score):
                return
            rows, cuts, end = [], [], len(values)
            for layer in reversed(range(count)):
                rows.append(int(layers[layer][:, end].argmin()))
                if layer:
                    before = np.where(can_cut, layers[layer - 1].min(axis=0), np.inf)
                    end = int((before - totals[rows[-1]])[: end + 1].argmin())
                    cuts.append(end)
            rows, cuts = rows[::-1], cuts[::-1]
            thresholds = self._thresholds(values, totals, rows, cuts, taste)
            pieces = tuple(self.candidates[row] for row in rows)
            yield score, Program(pieces, key if cuts else None, thresholds)

    def _thresholds(
        self, values: Array, totals: Array, rows: list[int], cuts: list[int], taste: Taste
    ) -> tuple[float, ...]:
        """A round number for each cut, well inside the span where the cut is about as good."""
        found = []
        first = 1
        for index, cut in enumerate(cuts):
            last = cuts[index + 1] - 1 if index + 1 < len(cuts) else int(np.isfinite(values).sum())
            change = totals[rows[index]] - totals[rows[index + 1]]
            good = change <= change[cut] + min(taste.edge, 0.9)
            low = high = cut
            while low > first and good[low - 1]:
                low -= 1
            while high < min(last, len(values) - 1) and good[high + 1]:
                high += 1
            margin = (high - low) // 5
            found.append(self._roundest(values[low + margin - 1], values[high - margin]))
            first = int(np.searchsorted(values, found[-1])) + 1
        return tuple(found)

    def _roundest(self, low: float, high: float) -> float:
        """The number with the fewest digits that is above `low` and at most `high`."""
        for simple in (0.0, 1.0, -1.0):
            if low < simple <= high:
                return simple
        if math.isinf(high):
            return high
        if math.isinf(low):
            return high
        sign = 1 if high > 0 else -1
        ends = [math.log10(max(abs(end), self.smallest)) for end in (low, high)]
        middle = sign * 10 ** (sum(ends) / 2)
        choices = [sign * 10.0 ** round(sum(ends) / 2)]
        choices += [float(f"{middle:.{digits}e}") for digits in range(7)]
        inside = (each for each in choices if low < each <= high and abs(each) >= self.smallest)
        return next(inside, high)
