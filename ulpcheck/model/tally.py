"""What a sweep keeps of its inputs: counts and witnesses for each regime and binade."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ulpcheck.floats.dtypes import Array, Dtype
from ulpcheck.model.budget import METRICS

WRONG_CLASSES = ("nan_for_number", "number_for_nan", "inf_for_finite", "missed_inf")

# Each of these is counted, and has an example.
EVENTS = (*WRONG_CLASSES, "flushes", "wrong_zero_sign", "not_judged")

COUNTS = (
    "inputs",
    "digest",
    "failing",
    *EVENTS,
    "doubtful",  # The screen could not judge it, and the arbiter was not asked.
    "undecided",  # The arbiter could not either. Counted as failing too.
    "unwritten",
    "suspect",  # Doubtful, and it looks wrong even so. It is 0 once the arbiter has been asked.
)
WITNESSES = (*METRICS, "failing", "first_failing", "last_failing", *EVENTS)

# A key is an error's float32 bits below 2^100, and its top 21 bits from there up.
_WIDE = 2.0**100
_WIDE_KEY = 0x71800000
_WIDE_HIGH_WORD = 0x46300000


def _high_word(values: Array) -> Array:
    return np.ascontiguousarray(values, np.float64).view(np.uint64) >> np.uint64(32)


def to_key(metric: str, values: Array) -> Array:
    """32 bits that sort as errors do: 7 digits of one, or 6 of an absolute error."""
    if metric == "abs":
        return _high_word(values)
    narrow = np.minimum(values, _WIDE).astype(np.float32).view(np.uint32).astype(np.uint64)
    beyond = _high_word(np.maximum(values, _WIDE)) - _WIDE_HIGH_WORD
    return np.asarray(narrow + (beyond << np.uint64(1)))


def from_key(metric: str, keys: Array) -> Array:
    """The errors that these keys stand for."""
    keys = np.asarray(keys, np.uint64)
    if metric == "abs":
        return (keys << np.uint64(32)).view(np.float64)
    narrow = np.minimum(keys, _WIDE_KEY).astype(np.uint32).view(np.float32).astype(np.float64)
    high = ((np.maximum(keys, _WIDE_KEY) - _WIDE_KEY) >> np.uint64(1)) + _WIDE_HIGH_WORD
    return np.where(keys < _WIDE_KEY, narrow, (high << np.uint64(32)).view(np.float64))


@dataclass(frozen=True)
class Witness:
    """An input that shows a figure, and the result that it gave."""

    # The words from which the auditor makes the input again. Those of an elementwise kernel are the
    # bits of its arguments. A tally only carries them, and takes any number.
    input: tuple[int, ...]
    got: int  # The result's bits.


def cell_numbers(axis: Dtype, regime: Array, binade: Array) -> Array:
    """The number of the cell for each regime and binade. The CUDA judge numbers them alike."""
    return np.asarray(regime * axis.binades + binade)


@dataclass(frozen=True)
class Tally:
    """Counts and witnesses, in one row for each cell that an input fell in.

    A cell is a regime and a binade of the input's size, which for an elementwise kernel is x.

    A witness is the input with the highest rank; a rank of 0 means that there is none. A metric's
    rank is its key plus 1, and a larger x ranks higher as last_failing and lower as first_failing.
    """

    axis: Dtype  # The sizes are numbers of this dtype, so its binades are the tally's.
    cells: Array  # int64, ascending, from cell_numbers
    counts: Array  # uint64 [row, COUNTS]
    ranks: Array  # uint64 [row, WITNESSES]
    inputs: Array  # uint64 [row, WITNESSES, word]: each Witness.input
    results: Array  # uint64 [row, WITNESSES]: each Witness.got

    @property
    def regime(self) -> Array:
        """Each row's index into the kernel's regimes."""
        return np.asarray(self.cells // self.axis.binades)

    @property
    def binade(self) -> Array:
        """Each row's binade, as `axis.binade` numbers them."""
        return np.asarray(self.cells % self.axis.binades)

    def count(self, name: str) -> Array:
        """Each row's count of this kind. "wrong_class" adds up the four kinds."""
        if name == "wrong_class":
            return np.asarray(sum(map(self.count, WRONG_CLASSES)))
        return self.counts[:, COUNTS.index(name)]

    def total(self, name: str) -> int:
        return int(self.count(name).sum())

    def rank(self, name: str) -> Array:
        return self.ranks[:, WITNESSES.index(name)]

    def maximum(self, metric: str) -> Array:
        """Each cell's largest error as the screen saw it, and 0 where it has none."""
        return from_key(metric, np.maximum(self.rank(metric), 1) - np.uint64(1))

    def witness(self, name: str, row: int) -> Witness:
        """A row's witness of this kind. It means nothing where the rank is 0."""
        at = row, WITNESSES.index(name)
        return Witness(tuple(self.inputs[at].tolist()), int(self.results[at]))

    def witnesses(self, name: str) -> list[Witness]:
        """The witness of this kind from each row that has one."""
        at = np.flatnonzero(self.rank(name)), WITNESSES.index(name)
        pairs = zip(self.inputs[at].tolist(), self.results[at].tolist(), strict=True)
        return [Witness(tuple(words), got) for words, got in pairs]

    def best_witness(self, name: str) -> Witness | None:
        """The witness of this kind with the highest rank, if there is any."""
        ranks = self.rank(name)
        return self.witness(name, int(ranks.argmax())) if ranks.any() else None

    def rows_with(self, witness: Witness) -> Array:
        """Whether each row has this among its witnesses, of any kind."""
        same_input = (self.inputs == np.array(witness.input, np.uint64)).all(axis=-1)
        same = same_input & (self.results == witness.got) & (self.ranks > 0)
        return np.asarray(same.any(axis=1))

    def select(self, rows: Array | slice) -> "Tally":
        tables = (self.cells, self.counts, self.ranks, self.inputs, self.results)
        return Tally(self.axis, *(table[rows] for table in tables))

    def emptied(self) -> "Tally":
        """A tally of the same shape that holds no input."""
        return self.select(np.arange(0))

    def in_regime(self, index: int) -> "Tally":
        first, stop = np.searchsorted(self.cells, np.array([index, index + 1]) * self.axis.binades)
        return self.select(slice(first, stop))

    def by_regime(self) -> dict[int, "Tally"]:
        """The part of it in each regime that has an input, by the regime's index."""
        return {index: self.in_regime(index) for index in np.unique(self.regime).tolist()}

    def minus(self, part: "Tally") -> "Tally":
        """This tally without the counts of a part that it holds. The witnesses stay."""
        counts = self.counts.copy()
        counts[np.searchsorted(self.cells, part.cells)] -= part.counts
        return replace(self, counts=counts)


def merge(tallies: Sequence[Tally]) -> Tally:
    """The tally of all their inputs. Of two witnesses that tie, the earlier tally's is kept."""
    if len(filled := [tally for tally in tallies if len(tally.cells)]) == 1:
        return filled[0]
    cells = np.unique(np.concatenate([tally.cells for tally in tallies]))
    counts = np.zeros((len(cells), len(COUNTS)), np.uint64)
    ranks = np.zeros((len(cells), len(WITNESSES)), np.uint64)
    inputs = np.zeros((*ranks.shape, tallies[0].inputs.shape[-1]), np.uint64)
    results = np.zeros_like(ranks)
    for tally in tallies:
        rows = np.searchsorted(cells, tally.cells)
        counts[rows] += tally.counts
        wins = tally.ranks > ranks[rows]
        ranks[rows] = np.where(wins, tally.ranks, ranks[rows])
        inputs[rows] = np.where(wins[..., None], tally.inputs, inputs[rows])
        results[rows] = np.where(wins, tally.results, results[rows])
    return Tally(tallies[0].axis, cells, counts, ranks, inputs, results)
