"""Turns tallies into a result, with every figure confirmed."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ulpcheck.auditor.gravest import candidates, gravest
from ulpcheck.auditor.judge.comparison import ROUGH
from ulpcheck.auditor.judge.confirm import exact_examples
from ulpcheck.auditor.ranges import within_budget
from ulpcheck.model.budget import METRICS
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.result import Example, Plan, RegimeResult, Result, why_nothing_is_judged
from ulpcheck.model.tally import EVENTS, WRONG_CLASSES, Tally, Witness, merge

Confirm = Callable[[Sequence[Witness]], list[Example]]  # Gives each its exact error.

_SHOWN = (*METRICS, "failing", *EVENTS)
_UNREPEATABLE = (
    "A worst case gave another error when it was run again and judged by the arbiter, so the "
    "kernel may not be deterministic."
)


def _examples(
    kernel: Kernel, tally: Tally, confirm: Confirm
) -> tuple[dict[int, dict[str, Example]], dict[int, Example | None]]:
    """For each regime, its best witness of each kind, and its gravest failure."""
    parts = tally.by_regime()
    found = {
        index: {name: witness for name in _SHOWN if (witness := part.best_witness(name))}
        for index, part in parts.items()
    }
    others = {i: [] if kernel.rows else candidates(kernel, part) for i, part in parts.items()}
    distinct = list(dict.fromkeys(w for i in parts for w in (*found[i].values(), *others[i])))
    examples = dict(zip(distinct, confirm(distinct), strict=True))
    named = {
        index: {name: examples[witness] for name, witness in own.items()}
        for index, own in found.items()
    }
    return named, {i: gravest(named[i], [examples[w] for w in others[i]]) for i in parts}


def _severity(name: str, example: Example) -> tuple[bool, float]:
    wrong = name == "failing" and any(kind in example.events for kind in WRONG_CLASSES)
    usual = "noise" if example.row else "ulp"
    return wrong, example.errors.get(name if name in METRICS else usual, 0)


def _figures(
    swept: Tally, everything: Tally, examples: Mapping[str, Example], exhaustive: bool
) -> dict[str, Any]:
    """The fields of `Figures`, for a whole result or for one regime."""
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
        "max_noise": maxima["noise"] if "noise" in examples else None,
        "digest": f"{swept.total('digest'):016x}",
        "worst": next(shown, None),
        "examples": examples,
    }


def _empty_regimes(kernel: Kernel, tally: Tally) -> list[str]:
    """A sentence for each of the user's regimes that no input fell in."""
    reached = {kernel.regimes[i].name for i in np.unique(tally.regime)}
    return [
        f'Regime "{name}" has no effect, as no input fell in it. Check its condition, and that '
        "no earlier regime takes its inputs."
        for name in kernel.own_regimes
        # A spec splits a regime into parts named "regime, clause".
        if not any(each == name or each.startswith(f"{name}, ") for each in reached)
    ]


def _repeats(tally: Tally, example: Example | None) -> bool:
    """Whether the arbiter found about the error that the sweep did.

    A factor of 2 is allowed, since next to a power of two their ULPs may differ by that.
    """
    if example is None or "undecided" in example.events:
        return True
    screened, confirmed = float(tally.maximum("ulp").max()), example.errors.get("ulp", math.inf)
    return screened / 2.01 - ROUGH <= confirmed <= (screened + ROUGH) * 2.01


def build_result(
    kernel: Kernel,
    build: Build,
    swept: Tally,
    found: Tally | None = None,
    *,
    plan: Plan,
    code: str = "",
    warnings: Sequence[str] = (),
    broken_rules: Sequence[str] = (),
    unsteady: bool = False,
    confirm: Confirm | None = None,
) -> Result:
    """Makes one mode's result from its tallies, and has the arbiter judge its examples.

    `swept` gives the counts. `found` can only raise a maximum or fail a regime.
    """
    found = found or swept.emptied()
    everything = merge([swept, found])
    confirm = confirm or functools.partial(exact_examples, kernel, build)
    examples, failures = _examples(kernel, everything, confirm)
    doubts = bool(swept.total("doubtful"))
    regimes, notes = [], list(warnings)
    for index, own in examples.items():
        part, both = swept.in_regime(index), everything.in_regime(index)
        regime = kernel.regimes[index]
        # An input with no exact value may belong to any regime that depends on one.
        sampled = part.total("doubtful") or (doubts and "exact" in regime.where.variables)
        figures = _figures(part, both, own, plan.exhaustive and not sampled)
        figures |= {"budget": build.budgets[index], "gravest": failures[index]}
        regimes.append(RegimeResult(**figures, regime=regime))
        # A row's results that cancel have only a lower bound in ULP, which the arbiter may raise.
        if not kernel.rows and not _repeats(both, own.get("ulp")):
            notes.append(_UNREPEATABLE)
    # A range, or a single input as in `eval`, leaves regimes empty on purpose.
    if not kernel.domain and swept.total("inputs") > 1:
        notes += _empty_regimes(kernel, everything)
    overall = {
        name: max(rivals, key=lambda example: _severity(name, example))
        for name in _SHOWN
        if (rivals := [own[name] for own in examples.values() if name in own])
    }
    figures = _figures(swept, everything, overall, plan.exhaustive and not doubts)
    if excuse := why_nothing_is_judged(regimes):
        notes.append(f"{excuse}, so it does not pass.")
    figures["passed"] = not excuse and not broken_rules and all(regime.passed for regime in regimes)
    return Result(
        **figures,
        definition=kernel,
        build=build,
        regimes=tuple(regimes),
        within_budget=within_budget(kernel, swept, everything, plan.exhaustive),
        swept=swept,
        found=found,
        plan=plan,
        code=code,
        warnings=tuple(notes),
        broken_rules=tuple(broken_rules),
        unsteady=unsteady,
    )
