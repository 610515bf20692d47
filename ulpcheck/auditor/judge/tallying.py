"""Reduces verdicts to a tally, and has the arbiter settle what the screen left in doubt."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ulpcheck.auditor.judge import digest
from ulpcheck.auditor.judge.on_host import Facts, Verdicts, describe, judge, screen
from ulpcheck.floats.dtypes import Array
from ulpcheck.model.budget import METRICS
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.tally import COUNTS, EVENTS, WITNESSES, WRONG_CLASSES, Tally, merge, to_key
from ulpcheck.reference.arbiter import PRECISIONS, arbitrate

# Each regime has two queues of doubts, so that a few suspects are never lost among the rest. The
# arbiter judges all of a queue up to the first number, and past it a sample.
QUEUES = 2
MOST_DOUBTS, DOUBT_SAMPLE = 8192, 2048

WRONG_CLASS_RANK = 0xF0000001  # Among failing inputs, it outranks any error.


@dataclass(frozen=True)
class Screened:
    """A tally whose doubtful inputs still wait for the arbiter."""

    tally: Tally
    doubts: Array  # uint64 [input, the arguments, the result, and QUEUES * regime + suspect]


def columns(kernel: Kernel, rows: Array) -> tuple[list[Array], Array]:
    """The argument bits and result bits in rows of witnesses or doubts."""
    dtypes = (*kernel.arguments.values(), kernel.dtype)
    *args, got = (rows[:, i].astype(dtype.unsigned) for i, dtype in enumerate(dtypes))
    return args, got


def as_rows(*parts: Array) -> Array:
    return np.stack([part.astype(np.uint64) for part in parts], axis=1)


def place_ranks(kernel: Kernel, x: Array) -> tuple[Array, Array]:
    """The ranks of these bits as first_failing and as last_failing."""
    ordinal = kernel.first.ordinal(x)
    return np.maximum(~ordinal, 1), np.maximum(ordinal, 1)


def contest(kernel: Kernel, x: Array, verdicts: Verdicts, row: Array) -> tuple[Array, Array]:
    """For each row that the inputs fall in, its witnesses' ranks and indices: [row, WITNESSES]."""
    failing = verdicts.failing
    by_error = {m: to_key(m, verdicts.errors[m].astype(np.float64)) + np.uint64(1) for m in METRICS}
    wrong = np.logical_or.reduce([verdicts.events[kind] for kind in WRONG_CLASSES])
    first, last = place_ranks(kernel, x)
    ones = np.ones(len(x), np.uint64)
    contests = {
        **{metric: (verdicts.numeric, by_error[metric]) for metric in METRICS},
        "failing": (
            failing,
            np.where(wrong, WRONG_CLASS_RANK, np.where(verdicts.doubtful, 1, by_error["ulp"])),
        ),
        "first_failing": (failing, first),
        "last_failing": (failing, last),
        **{event: (verdicts.events[event], ones) for event in EVENTS},
    }
    ranks = np.zeros((len(WITNESSES), row.max() + 1), np.uint64)
    winners = np.full(ranks.shape, len(x) - 1)
    for best, winner, name in zip(ranks, winners, WITNESSES, strict=True):
        entrants = np.flatnonzero(contests[name][0])
        rank, where = contests[name][1][entrants].astype(np.uint64), row[entrants]
        np.maximum.at(best, where, rank)
        tied = rank == best[where]
        np.minimum.at(winner, where[tied], entrants[tied])
    return ranks.T.copy(), winners.T


def reduce(
    kernel: Kernel, args: Sequence[Array], got: Array, verdicts: Verdicts, final: bool = False
) -> Tally:
    """With `final`, a doubt is undecided."""
    cells, row = np.unique(
        verdicts.regime * kernel.first.binades + kernel.first.binade(args[0]), return_inverse=True
    )
    undecided = verdicts.doubtful & final
    failing = verdicts.failing | undecided
    counts = np.zeros((len(COUNTS), len(cells)), np.uint64)
    counts[COUNTS.index("inputs")] = np.bincount(row)
    keys = digest.input_keys(list(kernel.arguments.values()), args)
    np.add.at(counts[COUNTS.index("digest")], row, digest.terms(keys, kernel.dtype, got))
    flags = {"failing": failing, "undecided": undecided, "doubtful": verdicts.doubtful & ~undecided}
    flags["suspect"] = verdicts.suspect
    for name, flag in (flags | dict(verdicts.events)).items():
        counts[COUNTS.index(name)] = np.bincount(row[flag], minlength=len(cells))

    ranks, winners = contest(kernel, args[0], dataclasses.replace(verdicts, failing=failing), row)
    bits = np.stack([part[winners].astype(np.uint64) for part in (*args, got)], axis=2)
    return Tally(cells, counts.T.copy(), ranks, bits * (ranks > 0)[:, :, None])


def screen_outputs(
    kernel: Kernel, build: Build, args: Sequence[Array], got: Array, facts: Facts | None = None
) -> Screened:
    """Judge bits that are in host memory. `facts` may be shared by the modes."""
    facts = facts or describe(kernel, args, screen(kernel))
    verdicts = judge(kernel.dtype, build.budgets, facts, got)
    queue = QUEUES * verdicts.regime + verdicts.suspect
    doubts = as_rows(*(part[verdicts.doubtful] for part in (*args, got, queue)))
    return Screened(reduce(kernel, args, got, verdicts), doubts)


def queue_lengths(kernel: Kernel, cells: Array, counts: Array) -> Array:
    """How many doubts each queue has in all, from a tally's cells and counts."""
    doubtful, suspect = (
        np.bincount(cells // kernel.first.binades, counts[:, COUNTS.index(n)], len(kernel.regimes))
        for n in ("doubtful", "suspect")
    )
    return np.stack([doubtful - suspect, suspect], axis=1).ravel()


def _thin(kernel: Kernel, doubts: Array, queue: int, most: int) -> Array:
    """A choice among one queue's doubts that does not depend on their order."""
    own = doubts[doubts[:, -1] == queue]
    keys = digest.input_keys(list(kernel.arguments.values()), columns(kernel, own)[0])
    return np.asarray(own[np.argsort(digest.mix(~keys), kind="stable")[:most]])


def join(kernel: Kernel, parts: Sequence[Screened]) -> Screened:
    """All the parts as one, in bounded memory."""
    doubts = np.concatenate([part.doubts for part in parts])
    kept = [_thin(kernel, doubts, queue, MOST_DOUBTS) for queue in np.unique(doubts[:, -1])]
    return Screened(merge([part.tally for part in parts]), np.concatenate(kept) if kept else doubts)


def arbitrated(kernel: Kernel, build: Build, rows: Array) -> Iterator[tuple[Array, Verdicts, bool]]:
    """At each precision: the rows still in doubt, their verdicts, and whether it is the last."""
    assert kernel.reference is not None
    pending = np.arange(len(rows))
    for precision in PRECISIONS:
        if not len(pending):
            return
        args, got = columns(kernel, rows[pending])
        evaluator = functools.partial(arbitrate, kernel.reference, precision=precision)
        verdicts = judge(kernel.dtype, build.budgets, describe(kernel, args, evaluator), got)
        yield pending, verdicts, precision == PRECISIONS[-1]
        pending = pending[verdicts.doubtful]


def _without(kernel: Kernel, doubts: Array) -> Tally:
    """The tally that takes these doubts out again. Counts wrap round, so it can be merged."""
    args, got = columns(kernel, doubts)
    nothing = np.zeros(len(got), bool)
    events, errors = dict.fromkeys(EVENTS, nothing), dict.fromkeys(METRICS, nothing)
    regime = doubts[:, -1].astype(np.int64) // QUEUES
    verdicts = Verdicts(regime, errors, nothing, events, nothing, ~nothing, nothing)
    tally = reduce(kernel, args, got, verdicts)
    return Tally(tally.cells, -tally.counts, tally.ranks, tally.bits)


def settle(kernel: Kernel, build: Build, screened: Screened) -> Tally:
    """The tally, with its doubts replaced by the arbiter's verdicts as far as the limits allow."""
    tally, doubts = screened.tally, screened.doubts
    if not len(doubts):
        return tally
    lengths = queue_lengths(kernel, tally.cells, tally.counts)
    most = np.where(lengths <= MOST_DOUBTS, MOST_DOUBTS, DOUBT_SAMPLE).tolist()
    doubts = np.concatenate([_thin(kernel, doubts, q, most[q]) for q in np.unique(doubts[:, -1])])
    parts = [tally, _without(kernel, doubts)]
    for pending, verdicts, final in arbitrated(kernel, build, doubts):
        parts.append(reduce(kernel, *columns(kernel, doubts[pending]), verdicts, final))
        if not final and verdicts.doubtful.any():
            again = doubts[pending[verdicts.doubtful]]
            again[:, -1] = QUEUES * verdicts.regime[verdicts.doubtful]
            parts.append(_without(kernel, again))
    merged = merge(parts)
    merged.counts[:, COUNTS.index("suspect")] = 0
    return merged.select(merged.count("inputs") > 0)
