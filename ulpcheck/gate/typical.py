"""Measures typical errors, which can grow while every largest error stays as it was.

A sweep keeps only extremes, so these come from a small sample of their own, judged on the host.
The typical error of some inputs is the geometric mean of 1 + their ULP errors, less 1. Unlike a
plain mean, it does not let a few huge errors hide a change in all the others.
"""

import hashlib
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ulpcheck.auditor.inputs.plan import Part, domain, inputs_at
from ulpcheck.auditor.inputs.sample import fixed_sample
from ulpcheck.auditor.judge import digest
from ulpcheck.auditor.judge.on_host import Facts, describe, judge, screen
from ulpcheck.auditor.judge.tallying import input_words
from ulpcheck.backends.runner import outputs
from ulpcheck.floats.dtypes import Array
from ulpcheck.floats.error import place
from ulpcheck.frontends.builder import Builder
from ulpcheck.gate.entry import Binades, Entry, TypicalErrors, TypicalLine
from ulpcheck.gate.growth import Change
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import EXHAUSTIVE
from ulpcheck.model.tally import WRONG_CLASSES, Witness, cell_numbers

MOST_SAMPLES = 1 << 16

# In a sample, neighbouring binades are pooled until they hold this many inputs.
_POOL, _SMALLEST_POOL = 256, 32
# These apply to levels. A level is log2(1 + ULP error), so 0.05 is a growth of 3.5%.
_IGNORED = 0.05
_SHARED_IF_COMPLETE, _SHARED_IF_SAMPLED = 0.02, 0.1
_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Pool:
    """The inputs of one regime in some consecutive binades."""

    regime: int
    binades: Binades
    level: float  # The mean.
    chance: float  # How far the mean could move if equally accurate code erred at other inputs.
    in_budget: bool
    witness: Witness  # An input with about the typical error, and its result.


@dataclass(frozen=True)
class Survey:
    """Today's typical errors of one kernel in one mode."""

    samples: int
    plan: str  # A hash of the inputs.
    complete: bool  # They are all of the kernel's inputs.
    pools: Sequence[Pool]


def _ulp(level: float) -> float:
    return float(f"{2**level - 1:.3g}")


def _is_complete(kernel: Kernel, samples: int) -> bool:
    return domain(kernel).count <= min(8 * samples, MOST_SAMPLES)


def _inputs(kernel: Kernel, samples: int) -> list[Array]:
    complete = _is_complete(kernel, samples)
    part: Part = domain(kernel) if complete else fixed_sample(kernel, samples, 0)[1][0]
    return inputs_at(kernel, part, np.arange(part.count))


def _pooled(cells: Array, half: int, least: int) -> Iterator[Array]:
    """The indices of each pool's inputs. No pool crosses a regime or a sign."""
    order = np.argsort(cells, kind="stable")
    distinct, starts = np.unique(cells[order], return_index=True)
    sides, start = (distinct // half).tolist(), 0
    for at, stop in enumerate([*starts[1:].tolist(), len(cells)]):
        if stop - start >= least or stop == len(cells) or sides[at + 1] != sides[at]:
            yield order[start:stop]
            start = stop


def survey(kernel: Kernel, builder: Builder, samples: int) -> Survey:
    """Measure the typical errors of a kernel that has one mode."""
    args = _inputs(kernel, samples)
    got = outputs(builder.runner(kernel, kernel.builds[0]), args, kernel.dtype)
    return _survey_of(kernel, samples, args, describe(kernel, args, screen(kernel)), got)


def _survey_of(kernel: Kernel, samples: int, args: list[Array], facts: Facts, got: Array) -> Survey:
    verdicts = judge(kernel.dtype, kernel.builds[0].budgets, facts, got)
    complete = _is_complete(kernel, samples)
    # A wrong class counts as having no right digit, so that mending one is never growth.
    ceiling = 2.0**kernel.dtype.precision
    wrong = np.logical_or.reduce([verdicts.events[kind] for kind in WRONG_CLASSES])
    errors = np.where(verdicts.numeric, np.minimum(verdicts.errors["ulp"], ceiling), 0)
    levels = np.log2(1 + np.where(wrong, ceiling, errors))

    half, binade = kernel.x_dtype.binades // 2, kernel.x_dtype.binade(args[0]).astype(np.int64)
    rows, pools = input_words(args), []
    for held in _pooled(
        cell_numbers(kernel.x_dtype, verdicts.regime, binade), half, 1 if complete else _POOL
    ):
        if not complete and len(held) < _SMALLEST_POOL:
            continue
        own, first, last = levels[held], int(binade[held[0]]), int(binade[held[-1]])
        mean, chance = float(own.mean()), float(own.std()) * math.sqrt(2 / len(held))
        nearest = np.where(own >= min(mean, own.max()), own, np.inf).argmin()
        pool = Pool(
            int(verdicts.regime[held[0]]),
            Binades(first % half, last % half, "+-"[first // half]),
            mean,
            0 if complete else _STANDARD_ERRORS * chance,
            not verdicts.failing[held].any(),
            Witness(tuple(rows[held[nearest]].tolist()), int(got[held[nearest]])),
        )
        pools.append(pool)
    plan = hashlib.sha256(rows.tobytes()).hexdigest()[:12]
    return Survey(samples, plan, complete, pools)


def _runs(pools: Sequence[Pool], spread: float) -> Iterator[list[Pool]]:
    """Stretches of neighbouring pools whose levels are within `spread`."""
    run: list[Pool] = []
    low = high = pools[0].level
    for pool in pools:
        low, high = min(low, pool.level), max(high, pool.level)
        if high - low > spread:
            yield run
            run, low, high = [], pool.level, pool.level
        run.append(pool)
    yield run


def to_record(today: Survey) -> TypicalErrors:
    """What a baseline keeps. Similar neighbours share a line, which holds their largest figure."""
    spread = _SHARED_IF_COMPLETE if today.complete else _SHARED_IF_SAMPLED
    lines: dict[int, tuple[TypicalLine, ...]] = {}
    sides = itertools.groupby(today.pools, lambda pool: (pool.regime, pool.binades.signs))
    for (regime, sign), pools in sides:
        for run in _runs(list(pools), spread):
            binades = Binades(run[0].binades.first, run[-1].binades.last, sign)
            line = TypicalLine(binades, _ulp(max(pool.level for pool in run)))
            lines[regime] = (*lines.get(regime, ()), line)
    return TypicalErrors(today.samples, today.plan, lines)


@np.errstate(all="ignore")
def recover(kernel: Kernel, entry: Entry) -> TypicalErrors | None:
    """The typical errors of an entry that stored none, in the regimes where its digests show them.

    Suppose that every result was correctly rounded, but for the entry's worst inputs. If those
    results have a regime's recorded digest, then they are the ones that the old code gave there.
    """
    record, dtype = entry.records.get(EXHAUSTIVE), kernel.dtype
    if not record or not _is_complete(kernel, MOST_SAMPLES):
        return None
    args = _inputs(kernel, MOST_SAMPLES)
    facts = describe(kernel, args, screen(kernel))
    target = place(dtype, facts.exact.hi, facts.exact.lo, facts.exact.scale)
    got = (target.rounded + target.negative * np.uint64(dtype.sign_bit)).astype(dtype.unsigned)
    got[np.isnan(facts.exact.hi)] = dtype.round([math.nan])[0]
    rows = input_words(args)
    for stored in itertools.chain(*entry.worst.values()):
        got[(rows == np.array(stored.witness.input, np.uint64)).all(axis=1)] = stored.witness.got
    terms = digest.terms(digest.input_keys(list(kernel.arguments.values()), args), dtype, got)
    supposed = to_record(_survey_of(kernel, MOST_SAMPLES, args, facts, got))
    lines = {
        index: supposed.lines.get(index, ())
        for index, measured in record.regimes.items()
        if f"{int(terms[facts.regime == index].sum()):016x}" == measured.digest
    }
    return TypicalErrors(supposed.samples, supposed.plan, lines)


def _overlap(one: Binades, other: Binades) -> bool:
    return one.signs == other.signs and one.first <= other.last and other.first <= one.last


def typical_growth(recorded: TypicalErrors, today: Survey) -> Iterator[Change]:
    """The pools whose typical error grew. Both sides must have the same plan."""
    for pool in today.pools:
        lines = recorded.lines.get(pool.regime, ())
        figures = [line.ulp for line in lines if _overlap(line.binades, pool.binades)]
        if figures and pool.level > math.log2(1 + max(figures)) + _IGNORED + pool.chance:
            before, after = max(figures), _ulp(pool.level)
            yield Change(
                pool.regime, "typical", before, after, pool.binades, pool.in_budget, pool.witness
            )
