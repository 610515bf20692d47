"""Turns tallies into a result, with every figure confirmed."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ulpcheck.auditor.judge.confirm import confirm
from ulpcheck.auditor.judge.on_host import ROUGH
from ulpcheck.auditor.ranges import within_budget
from ulpcheck.model.budget import METRICS
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.result import Example, RegimeResult, Result, why_nothing_is_judged
from ulpcheck.model.tally import EVENTS, WRONG_CLASSES, Tally, merge

EXHAUSTIVE = "exhaustive"

_SHOWN = (*METRICS, "failing", *EVENTS)
_UNREPEATABLE = (
    "A worst case gave another error when it was run again and judged by the arbiter, so the "
    "kernel may not be deterministic."
)


def _examples(kernel: Kernel, build: Build, tally: Tally) -> dict[int, dict[str, Example]]:
    """For each regime, its best witness of each kind."""
    regime = tally.cells // kernel.first.binades
    found: dict[int, dict[str, tuple[int, ...]]] = {}
    for index in np.unique(regime).tolist():
        own = tally.select(regime == index)
        found[index] = {
            name: tuple(own.witness(name)[own.rank(name).argmax()].tolist())
            for name in _SHOWN
            if own.rank(name).any()
        }
    rows = list({row: None for own in found.values() for row in own.values()})
    table = np.array(rows, np.uint64).reshape(len(rows), len(kernel.arguments) + 1)
    confirmed = dict(zip(rows, confirm(kernel, build, table), strict=True))
    return {i: {name: confirmed[row] for name, row in own.items()} for i, own in found.items()}


def _severity(name: str, example: Example) -> tuple[bool, float]:
    wrong = name == "failing" and any(kind in example.events for kind in WRONG_CLASSES)
    return wrong, example.errors.get(name if name in METRICS else "ulp", 0)


def _figures(
    swept: Tally, everything: Tally, examples: Mapping[str, Example], exhaustive: bool
) -> dict[str, Any]:
    maxima = {m: examples[m].errors.get(m, 0.0) if m in examples else 0.0 for m in METRICS}
    confirmed = all(examples[m].errors for m in METRICS if m in examples)
    if not (confirmed and _repeats(everything, examples.get("ulp"))):
        maxima = {m: max(value, float(everything.maximum(m).max())) for m, value in maxima.items()}
    shown = (examples[name] for name in ("ulp", "failing", *EVENTS) if name in examples)
    return {
        "passed": not everything.total("failing") and all(e.passed for e in examples.values()),
        "inputs": swept.total("inputs"),
        "exhaustive": exhaustive,
        "failing": swept.total("failing"),
        "wrong_class": swept.total("wrong_class"),
        "flushes": swept.total("flushes"),
        "counts": {name: swept.total(name) for name in (*EVENTS, "doubtful", "undecided")},
        **{f"max_{metric}": value for metric, value in maxima.items()},
        "max_distance": int(maxima["distance"]),
        "digest": f"{swept.total('digest'):016x}",
        "worst": next(shown, None),
        "examples": examples,
    }


def _empty_regimes(kernel: Kernel, tally: Tally) -> list[str]:
    """A sentence for each of the user's regimes that no input fell in."""
    reached = {kernel.regimes[i].name for i in np.unique(tally.cells // kernel.first.binades)}
    return [
        f'Regime "{name}" has no effect, as no input fell in it. Check its condition, and that '
        "no earlier regime takes its inputs."
        for name in kernel.own_regimes
        # A spec splits a regime into parts named "regime, clause".
        if not any(each == name or each.startswith(f"{name}, ") for each in reached)
    ]


def _repeats(tally: Tally, example: Example | None) -> bool:
    """Whether the arbiter's error is the screen's, give or take a ULP that halves at a binade."""
    if example is None or "undecided" in example.events:
        return True
    screened, confirmed = float(tally.maximum("ulp").max()), example.errors.get("ulp", math.inf)
    return screened / 2.01 - ROUGH <= confirmed <= (screened + ROUGH) * 2.01


def conclude(
    kernel: Kernel,
    build: Build,
    swept: Tally,
    found: Tally | None = None,
    *,
    plan: str,
    code: str = "",
    warnings: Sequence[str] = (),
    broken_rules: Sequence[str] = (),
) -> Result:
    """`swept` gives the counts. `found` can only raise a maximum or fail a regime."""
    found = found or swept.select(np.arange(0))
    everything = merge([swept, found])
    examples = _examples(kernel, build, everything)
    doubts = bool(swept.total("doubtful"))
    regimes, notes = [], list(warnings)
    for index, own in examples.items():
        part, both = (
            t.select(t.cells // kernel.first.binades == index) for t in (swept, everything)
        )
        regime = kernel.regimes[index]
        # An input with no exact value may belong to any regime that depends on one.
        sampled = part.total("doubtful") or (doubts and "exact" in regime.where.variables)
        figures = _figures(part, both, own, plan == EXHAUSTIVE and not sampled)
        regimes.append(RegimeResult(**figures, regime=regime, budget=build.budgets[index]))
        if not _repeats(both, own.get("ulp")):
            notes.append(_UNREPEATABLE)
    # A range, or a single input as in `eval`, leaves regimes empty on purpose.
    if not kernel.domain and swept.total("inputs") > 1:
        notes += _empty_regimes(kernel, everything)
    overall = {
        name: max(rivals, key=lambda example: _severity(name, example))
        for name in _SHOWN
        if (rivals := [own[name] for own in examples.values() if name in own])
    }
    figures = _figures(swept, everything, overall, plan == EXHAUSTIVE and not doubts)
    if excuse := why_nothing_is_judged(regimes):
        notes.append(f"{excuse}, so it does not pass.")
    figures["passed"] = not excuse and not broken_rules and all(regime.passed for regime in regimes)
    return Result(
        **figures,
        subject=kernel,
        build=build,
        regimes=tuple(regimes),
        within_budget=within_budget(kernel, swept, everything, plan == EXHAUSTIVE),
        swept=swept,
        found=found,
        plan=plan,
        code=code,
        warnings=tuple(dict.fromkeys(notes)),
        broken_rules=tuple(broken_rules),
    )
