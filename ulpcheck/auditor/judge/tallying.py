"""Reduces verdicts to a tally, and has the arbiter settle what the screen left in doubt."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ulpcheck.auditor.judge import digest
from ulpcheck.auditor.judge.on_host import Facts, Verdicts, describe, judge, screen
from ulpcheck.floats.dtypes import Array
from ulpcheck.model.budget import METRICS
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.tally import (
    COUNTS,
    EVENTS,
    WITNESSES,
    WRONG_CLASSES,
    Tally,
    Witness,
    cell_numbers,
    merge,
    to_key,
)
from ulpcheck.reference.arbiter import PRECISIONS

# Each regime has two queues of doubts, so that a few suspects are never lost among the rest. The
# arbiter judges all of a queue up to the first number, and past it a sample.
QUEUES = 2
MOST_DOUBTS, DOUBT_SAMPLE = 8192, 2048

WRONG_CLASS_RANK = 0xF0000001  # Among failing inputs, it outranks any error.


@dataclass(frozen=True)
class Doubts:
    """Inputs that the screen could not judge, with their results."""

    args: list[Array]  # Bits.
    got: Array
    queue: Array  # QUEUES * regime, plus 1 for a suspect.

    def take(self, rows: Array) -> "Doubts":
        return Doubts([bits[rows] for bits in self.args], self.got[rows], self.queue[rows])


@dataclass(frozen=True)
class Screened:
    """A tally whose doubtful inputs still wait for the arbiter."""

    tally: Tally
    doubts: Doubts


def input_words(args: Sequence[Array]) -> Array:
    """The arguments' bits as a tally holds them: uint64, with the argument as the last axis."""
    return np.stack([bits.astype(np.uint64) for bits in args], axis=-1)


def argument_columns(kernel: Kernel, words: Array) -> list[Array]:
    """Each argument's bits, from the [input, argument] words of a tally."""
    return [words[:, i].astype(dtype.unsigned) for i, dtype in enumerate(kernel.arguments.values())]


def argument_bits(kernel: Kernel, witnesses: Sequence[Witness]) -> list[Array]:
    """Each argument's bits at these witnesses."""
    words = np.array([witness.input for witness in witnesses], np.uint64)
    return argument_columns(kernel, words.reshape(-1, len(kernel.arguments)))


def witnesses_of(args: Sequence[Array], got: Array) -> list[Witness]:
    """A witness for each of these inputs and its result."""
    pairs = zip(input_words(args).tolist(), got.tolist(), strict=True)
    return [Witness(tuple(words), result) for words, result in pairs]


def place_ranks(kernel: Kernel, x: Array) -> tuple[Array, Array]:
    """The ranks of these bits as first_failing and as last_failing."""
    ordinal = kernel.x_dtype.ordinal(x)
    return np.maximum(~ordinal, 1), np.maximum(ordinal, 1)


def pick_witnesses(kernel: Kernel, x: Array, verdicts: Verdicts, row: Array) -> tuple[Array, Array]:
    """Picks the best witness of each kind for each row. `row` is the row of each input.

    Returns their ranks and their indices among the inputs, both as [row, WITNESSES].
    """
    failing = verdicts.failing
    by_error = {
        m: to_key(m, own.astype(np.float64)) + np.uint64(1) for m, own in verdicts.errors.items()
    }
    wrong = np.logical_or.reduce([verdicts.events[kind] for kind in WRONG_CLASSES])
    first, last = place_ranks(kernel, x)
    ones = np.ones(len(x), np.uint64)
    contests = {
        "noise": (np.zeros(len(x), bool), ones),  # Unless it was measured.
        **{metric: (verdicts.numeric, ranks) for metric, ranks in by_error.items()},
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
    """The tally of these verdicts. With `final`, a doubt counts as undecided, and so fails."""
    axis = kernel.x_dtype
    cell_of_input = cell_numbers(axis, verdicts.regime, axis.binade(args[0]))
    cells, row = np.unique(cell_of_input, return_inverse=True)
    undecided = verdicts.doubtful & final
    failing = verdicts.failing | undecided
    counts = np.zeros((len(COUNTS), len(cells)), np.uint64)
    counts[COUNTS.index("inputs")] = np.bincount(row)
    keys = digest.input_keys(list(kernel.arguments.values()), args)
    np.add.at(counts[COUNTS.index("digest")], row, digest.summands(keys, kernel.dtype, got))
    flags = {"failing": failing, "undecided": undecided, "doubtful": verdicts.doubtful & ~undecided}
    flags["suspect"] = verdicts.suspect
    for name, flag in (flags | dict(verdicts.events)).items():
        counts[COUNTS.index(name)] = np.bincount(row[flag], minlength=len(cells))

    ranks, winners = pick_witnesses(
        kernel, args[0], dataclasses.replace(verdicts, failing=failing), row
    )
    inputs = input_words([bits[winners] for bits in args])
    results = got[winners].astype(np.uint64)
    inputs[ranks == 0] = results[ranks == 0] = 0
    return Tally(axis, cells, counts.T.copy(), ranks, inputs, results)


def screen_outputs(
    kernel: Kernel, build: Build, args: Sequence[Array], got: Array, facts: Facts | None = None
) -> Screened:
    """Judge bits that are in host memory. `facts` may be shared by the modes."""
    facts = facts or describe(kernel, args, screen(kernel))
    verdicts = judge(kernel.dtype, build.budgets, facts, got)
    queue = QUEUES * verdicts.regime + verdicts.suspect
    doubts = Doubts(list(args), got, queue).take(np.flatnonzero(verdicts.doubtful))
    return Screened(reduce(kernel, args, got, verdicts), doubts)


def queue_lengths(kernel: Kernel, tally: Tally) -> Array:
    """How many doubts each queue has in all."""
    doubtful, suspect = (
        np.bincount(tally.regime, tally.count(name), len(kernel.regimes))
        for name in ("doubtful", "suspect")
    )
    return np.stack([doubtful - suspect, suspect], axis=1).ravel()


def _thin(kernel: Kernel, doubts: Doubts, most: Sequence[int]) -> Doubts:
    """At most `most[queue]` doubts of each queue. The choice does not depend on their order."""
    keys = digest.input_keys(list(kernel.arguments.values()), doubts.args)
    order = np.lexsort((digest.mix(~keys), doubts.queue))
    queues = doubts.queue[order]
    place_in_queue = np.arange(len(order)) - np.searchsorted(queues, queues)
    return doubts.take(order[place_in_queue < np.array(most)[queues]])


def join(kernel: Kernel, parts: Sequence[Screened]) -> Screened:
    """All the parts as one, in bounded memory."""
    doubts = Doubts(
        [np.concatenate(bits) for bits in zip(*(part.doubts.args for part in parts), strict=True)],
        np.concatenate([part.doubts.got for part in parts]),
        np.concatenate([part.doubts.queue for part in parts]),
    )
    most = [MOST_DOUBTS] * (QUEUES * len(kernel.regimes))
    return Screened(merge([part.tally for part in parts]), _thin(kernel, doubts, most))


def arbitrated(
    kernel: Kernel, build: Build, args: Sequence[Array], got: Array
) -> Iterator[tuple[Array, Verdicts, bool]]:
    """Has the arbiter judge these results, at higher precisions while any is in doubt.

    At each precision it yields the indices judged, their verdicts, and whether it is the last.
    """
    pending = np.arange(len(got))
    for precision in PRECISIONS:
        if not len(pending):
            return
        evaluator = dataclasses.replace(screen(kernel), precision=precision)
        facts = describe(kernel, [bits[pending] for bits in args], evaluator)
        verdicts = judge(kernel.dtype, build.budgets, facts, got[pending])
        yield pending, verdicts, precision == PRECISIONS[-1]
        pending = pending[verdicts.doubtful]


def _as_doubtful(kernel: Kernel, doubts: Doubts, regime: Array) -> Tally:
    """What these doubts add to a tally, where they are counted in these regimes."""
    nothing = np.zeros(len(doubts.got), bool)
    events, errors = dict.fromkeys(EVENTS, nothing), dict.fromkeys(METRICS, nothing)
    verdicts = Verdicts(
        regime, errors, nothing, events, failing=nothing, doubtful=~nothing, suspect=nothing
    )
    return reduce(kernel, doubts.args, doubts.got, verdicts)


def resolve_doubts(kernel: Kernel, build: Build, screened: Screened) -> Tally:
    """The tally, with its doubts replaced by the arbiter's verdicts as far as the limits allow."""
    tally = screened.tally
    if not len(screened.doubts.got):
        return tally
    most = np.where(queue_lengths(kernel, tally) <= MOST_DOUBTS, MOST_DOUBTS, DOUBT_SAMPLE)
    doubts = _thin(kernel, screened.doubts, most.tolist())
    tally = tally.minus(_as_doubtful(kernel, doubts, doubts.queue // QUEUES))
    for pending, verdicts, final in arbitrated(kernel, build, doubts.args, doubts.got):
        judged = doubts.take(pending)
        tally = merge([tally, reduce(kernel, judged.args, judged.got, verdicts, final)])
        if not final and (left := verdicts.doubtful).any():
            tally = tally.minus(_as_doubtful(kernel, judged.take(left), verdicts.regime[left]))
    tally.counts[:, COUNTS.index("suspect")] = 0
    return tally.select(tally.count("inputs") > 0)
