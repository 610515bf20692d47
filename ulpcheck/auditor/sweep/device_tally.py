"""The arrays that a device's judge writes, and how they become a tally."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ulpcheck.auditor.inputs.sets import InputSet, inputs_at
from ulpcheck.auditor.judge.tallying import (
    DOUBT_SAMPLE,
    MOST_DOUBTS,
    QUEUES,
    Doubts,
    Screened,
    input_words,
    place_ranks,
    queue_lengths,
)
from ulpcheck.auditor.sweep.device_source import DOUBT_HASH
from ulpcheck.backends.runner import Runner, never_written, outputs
from ulpcheck.floats.dtypes import Array
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.tally import COUNTS, WITNESSES, Tally

COLUMNS = len(COUNTS) + len(WITNESSES)
_QUEUE_WORDS = 1 + MOST_DOUBTS + DOUBT_SAMPLE
DOUBT_WORDS = QUEUES * _QUEUE_WORDS  # For each regime.

_FIRST, _LAST = WITNESSES.index("first_failing"), WITNESSES.index("last_failing")
_NUMBER = np.uint64(0xFFFFFFFF)


# Where a mode's results come from: its runner, or the bits that were recorded for each input.
Results = Runner | Array


@dataclass(frozen=True)
class TallyBuffers:
    """What one worker's judge wrote for one mode. device_tally.cuh has the layout."""

    tally: Array
    doubts: Array


def _doubts(buffers: Sequence[TallyBuffers], totals: Array) -> tuple[Array, Array]:
    """The numbers of the doubtful inputs, or of a sample of them, and their queues."""
    lists = [each.doubts.reshape(-1, _QUEUE_WORDS) for each in buffers]
    found = []
    for queue, total in enumerate(totals):
        if total <= MOST_DOUBTS:
            found.append(np.concatenate([own[queue, 1 : 1 + own[queue, 0]] for own in lists]))
        else:
            hashes = np.max([own[queue, -DOUBT_SAMPLE:] for own in lists], axis=0)
            found.append(hashes[hashes > 0] * np.uint32(pow(DOUBT_HASH, -1, 1 << 32)))
    return np.concatenate(found), np.repeat(np.arange(len(found)), [len(own) for own in found])


def _combine(buffers: Sequence[TallyBuffers]) -> tuple[Array, Array, Array]:
    """The cells that hold an input, their counts, and their witness words."""
    tables = [each.tally.reshape(-1, COLUMNS) for each in buffers]
    cells = np.flatnonzero(np.any([table[:, 0] for table in tables], axis=0))
    rows = np.stack([table[cells] for table in tables])
    return cells, rows[:, :, : len(COUNTS)].sum(axis=0), rows[:, :, len(COUNTS) :].max(axis=0)


def read_tally(
    kernel: Kernel, inputs: InputSet, results: Results, buffers: Sequence[TallyBuffers]
) -> Screened:
    """The tally and the doubts in one mode's buffers.

    A device keeps only the numbers of witnesses and doubts, so each is made and run again here.
    """
    cells, counts, words = _combine(buffers)
    if missed := int(counts[:, COUNTS.index("unwritten")].sum()):
        raise never_written(missed, inputs.count)
    ranks, numbers = words >> np.uint64(32), ~words & _NUMBER
    numbers[:, _LAST] ^= _NUMBER
    blank = np.zeros((*ranks.shape, len(kernel.arguments)), np.uint64)
    tally = Tally(kernel.x_dtype, cells, counts, ranks, blank, np.zeros_like(ranks))
    doubts, queues = _doubts(buffers, queue_lengths(kernel, tally))

    held = ranks > 0
    wanted, witnesses = np.concatenate([numbers[held], doubts]), int(held.sum())
    args = inputs_at(kernel, inputs, wanted)
    if isinstance(results, np.ndarray):
        got = results[wanted]
    else:
        got = outputs(results, args, kernel.dtype)
    tally.inputs[held] = input_words(args)[:witnesses]
    tally.results[held] = got[:witnesses]
    for side, column in enumerate((_FIRST, _LAST)):
        ranks[:, column] *= place_ranks(kernel, tally.inputs[:, column, 0])[side]
    return Screened(tally, Doubts([bits[witnesses:] for bits in args], got[witnesses:], queues))


def read_scores(buffers: Sequence[TallyBuffers], boxes: int) -> tuple[Array, Array]:
    """Each box's witness ranks and numbers, as [box, WITNESSES], where a cell is a box."""
    words = np.max(
        [each.tally.reshape(boxes, COLUMNS)[:, len(COUNTS) :] for each in buffers], axis=0
    )
    return words >> np.uint64(32), ~words & _NUMBER
