"""Runs inputs again, at other places in the array, to see that their results do not change.

A sweep tries each input in one lane of a vectorised kernel, which may treat the others otherwise.
"""

import numpy as np

from ulpcheck.auditor.inputs.sets import InputSet, inputs_at
from ulpcheck.auditor.judge.tallying import argument_columns, resolve_doubts, screen_outputs
from ulpcheck.backends.runner import Runner, outputs
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.tally import Tally

LANES = 8  # A 16-byte load of 16-bit values.
MOST_RERUN = 1 << 17

UNSTEADY = (
    "Some results changed when they were run again at other places in the array. The figures take "
    "in those that were seen, but no sweep tries every input in every place. If the kernel reads "
    "whole rows, it needs the key `cols`."
)


def changed_results(
    kernel: Kernel, build: Build, runner: Runner, tally: Tally, part: InputSet
) -> Tally | None:
    """Runs the tally's witnesses and some of `part` again, at other places in the array.

    Returns the tally of the results that changed, or None if none did.
    """
    held = tally.ranks > 0
    args = argument_columns(kernel, tally.inputs[held])
    got = tally.results[held].astype(kernel.dtype.unsigned)
    shifts = range(1, LANES + 1) if build.source.has_lanes else [1]
    if build.source.has_lanes:
        more = inputs_at(kernel, part, np.arange(0, part.count, -(-part.count // MOST_RERUN)))
        got = np.concatenate([got, outputs(runner, more, kernel.dtype)])
        args = [np.concatenate(pair) for pair in zip(args, more, strict=True)]
    rows, results = [], []
    for shift in shifts:
        moved = [np.roll(bits, shift) for bits in args]
        again = np.roll(outputs(runner, moved, kernel.dtype), -shift)
        rows.append(np.flatnonzero(kernel.dtype.differ(got, again)))
        results.append(again[rows[-1]])
    if not len(changed := np.concatenate(rows)):
        return None
    first = np.unique(changed)
    changed, results = np.concatenate([first, changed]), [got[first], *results]
    screened = screen_outputs(
        kernel, build, [bits[changed] for bits in args], np.concatenate(results)
    )
    return resolve_doubts(kernel, build, screened)
