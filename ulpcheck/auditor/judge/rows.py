"""The verdict on a batch of rows. Results have two axes, and verdicts are flat, in C order.

A quick screen judges nearly every result. A row with a doubt is screened again in longdouble, and
what is then left goes to the arbiter.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ulpcheck.auditor.judge.on_host import Facts, Verdicts, due_value, judge
from ulpcheck.auditor.judge.row_facts import Effort, RowFacts, describe_with, take_rows
from ulpcheck.floats.dtypes import Array
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.recipe import RowWitness
from ulpcheck.reference.arbiter import PRECISIONS, known_digits
from ulpcheck.reference.enclosure import Enclosure

_CHUNK = 1 << 14  # Results judged at a time, so that the many temporaries stay in the cache.
_NEGLIGIBLE = 2.0**-880  # Far below any float32, and above the screen's bound on an underflow.


def _combined(parts: Sequence[Verdicts], merge: Callable[[list[Array]], Array]) -> Verdicts:
    """Verdicts in which each array is made from those of the parts."""
    first = parts[0]
    return Verdicts(
        merge([part.regime for part in parts]),
        {name: merge([part.errors[name] for part in parts]) for name in first.errors},
        merge([part.numeric for part in parts]),
        {name: merge([part.events[name] for part in parts]) for name in first.events},
        merge([part.failing for part in parts]),
        merge([part.doubtful for part in parts]),
        merge([part.suspect for part in parts]),
    )


def _part(facts: Facts, part: slice) -> Facts:
    """The facts on some consecutive results."""
    inside = slice(*np.searchsorted(facts.subnormal, [part.start, part.stop]))
    return replace(
        facts,
        values={name: array[part] for name, array in facts.values.items()},
        regime=facts.regime[part],
        exact=facts.exact.take(part),
        subnormal=facts.subnormal[inside] - part.start,
        flushed=facts.flushed.take(inside),
        noise=None if facts.noise is None else facts.noise[part],
        most_noise=None if facts.most_noise is None else facts.most_noise[part],
        choices=tuple(choice.take(part) for choice in facts.choices),
        spreads=tuple(spread.take(part) for spread in facts.spreads),
    )


def _judge_part(kernel: Kernel, build: Build, facts: Facts, got: Array) -> Verdicts:
    """The judge's verdicts. A result that would pass with the most noise it may have is a doubt."""
    verdicts = judge(kernel.dtype, build.budgets, facts, got)
    if facts.most_noise is None or not verdicts.failing.any():
        return verdicts
    lenient = judge(kernel.dtype, build.budgets, replace(facts, noise=facts.most_noise), got)
    doubt = verdicts.failing & verdicts.numeric & ~lenient.failing
    return replace(
        verdicts,
        numeric=verdicts.numeric & ~doubt,
        failing=verdicts.failing & ~doubt,
        doubtful=verdicts.doubtful | doubt,
    )


def _judge_once(
    kernel: Kernel, build: Build, facts: RowFacts, got: Array, nan_elsewhere: bool = False
) -> Verdicts:
    """One pass of the judge. A row that holds a NaN fails only if no result has kept it.

    `nan_elsewhere` says that `got` is a part of a row, and that another result has.
    """
    parts = (slice(start, start + _CHUNK) for start in range(0, got.size, _CHUNK))
    verdicts = _combined(
        [_judge_part(kernel, build, _part(facts.flat, p), got.ravel()[p]) for p in parts],
        np.concatenate,
    )
    if not facts.holds_nan.any():
        return verdicts
    in_row = np.repeat(facts.holds_nan, got.shape[-1])
    kept = np.repeat(np.isnan(kernel.dtype.widen(got)).any(-1) | nan_elsewhere, got.shape[-1])
    lost = in_row & ~kept & verdicts.events["number_for_nan"]
    flags = (verdicts.numeric, verdicts.failing, verdicts.doubtful, verdicts.suspect)
    for array in (*flags, *verdicts.errors.values(), *verdicts.events.values()):
        array.reshape(got.shape)[facts.holds_nan] = 0
    accepted = np.array([budget.accept for budget in build.budgets])[verdicts.regime]
    events = {**verdicts.events, "number_for_nan": verdicts.events["number_for_nan"] | lost}
    if not kernel.dtype.has_nan:
        events["not_judged"] = events["not_judged"] | in_row
    return replace(verdicts, events=events, failing=verdicts.failing | (lost & ~accepted))


def _finer_passes(
    kernel: Kernel, build: Build, facts: RowFacts, got: Array, doubtful: Array
) -> Iterator[tuple[Array, Verdicts]]:
    """Judges the rows that have a doubt again, ever more finely. Yields their indices too."""
    rows = np.flatnonzero(doubtful.any(-1))
    wanted = None
    for precision in (None, *PRECISIONS) if kernel.reference.expression else ():
        if not len(rows):
            return
        effort = Effort(False, precision, wanted)
        finer = describe_with(
            kernel, take_rows(facts.values, rows), facts.regime[rows], facts.cols, effort
        )
        verdicts = _judge_once(kernel, build, finer, got[rows])
        yield rows, verdicts
        left = verdicts.doubtful.reshape(len(rows), -1)
        wanted = (left if wanted is None else left | wanted)[left.any(-1)]
        rows = rows[left.any(-1)]


def _overwritten(rows: Array, width: int, arrays: list[Array]) -> Array:
    old, new = arrays
    merged = old.reshape(-1, width).copy()
    merged[rows] = new.reshape(-1, width)
    return merged.ravel()


def judge_rows(kernel: Kernel, build: Build, facts: RowFacts, got: Array) -> Verdicts:
    """Holds each result to its row's budget. What is still doubtful, the arbiter left undecided."""
    verdicts = _judge_once(kernel, build, facts, got)
    doubtful = verdicts.doubtful.reshape(got.shape)
    for rows, finer in _finer_passes(kernel, build, facts, got, doubtful):
        verdicts = _combined(
            [verdicts, finer], functools.partial(_overwritten, rows, got.shape[-1])
        )
    return verdicts


def _is_fine(kernel: Kernel, due: Enclosure) -> bool:
    """Whether one value is known well enough to print, and to state an error to 3 decimals."""
    size, reach = abs(float(due.value[0])), float(due.reach[0])
    if kernel.dtype.bits == 64:
        return bool(reach <= np.fmax(size * 2.0**-58, 0))
    return bool(reach <= np.fmax(size * 2.0**-36, _NEGLIGIBLE))


def confirm_result(
    kernel: Kernel, build: Build, facts: RowFacts, result: RowWitness
) -> tuple[Verdicts, str]:
    """The verdict on one result of the one row in `facts`, and its exact value as text.

    The arbiter is asked only if the screen is too coarse to give that result's figures.
    """
    got, place = np.array([[result.got]], kernel.dtype.unsigned), result.column

    def judged(row: RowFacts) -> tuple[Verdicts, Enclosure]:
        own = replace(row, flat=_part(row.flat, slice(place, place + 1)))
        verdicts = _judge_once(kernel, build, own, got, result.has_nan)
        return verdicts, due_value(kernel.dtype, own.flat, got[0])

    verdicts, due = judged(facts)
    for precision in (None, *PRECISIONS) if kernel.reference.expression else ():
        if not verdicts.doubtful.any() and _is_fine(kernel, due):
            break
        effort = Effort(False, precision, np.arange(facts.exact.shape[-1])[None] == place)
        verdicts, due = judged(
            describe_with(kernel, facts.values, facts.regime, facts.cols, effort)
        )
    hi, lo, radius, scale = (float(part[0]) for part in (due.hi, due.lo, due.radius, due.scale))
    if 0 < radius <= _NEGLIGIBLE and abs(hi) <= _NEGLIGIBLE and kernel.dtype.bits < 64:
        return verdicts, "0"
    return verdicts, known_digits(hi, lo, max(radius, 0), int(scale))
