"""Picks the gravest failure of a function, finds its origin, and ranks the functions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ulpcheck.auditor.inputs.sets import Points, points_in_domain
from ulpcheck.auditor.judge.tallying import resolve_doubts, screen_outputs
from ulpcheck.auditor.verdict import build_result
from ulpcheck.backends.runner import outputs
from ulpcheck.explain.origins.find import OriginFinder
from ulpcheck.floats.dtypes import Array, Dtype
from ulpcheck.frontends.builder import Builder
from ulpcheck.model.harm import harm, regime_harm
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.origin import ErrorOrigin
from ulpcheck.model.result import RegimeResult, Result
from ulpcheck.model.scan import AuditedFunction, Finding

_EVERYDAY_INPUTS = 4096
_EVERYDAY_DECADES = (-3, 2)
_FAR_WORSE = 10.0  # How much more harm a later mode must do, to be shown in place of the first.


def everyday_inputs(kernel: Kernel) -> Points:
    """Seeded inputs in which every argument has an everyday size.

    A sample spreads over all sizes, so it has few of these in f64 or with several arguments.
    """
    random = np.random.default_rng(kernel.coverage.seed)

    def drawn(name: str, dtype: Dtype) -> Array:
        if not dtype.is_float:
            return dtype.round(np.rint(random.uniform(*kernel.domain[name], _EVERYDAY_INPUTS)))
        sizes = 10 ** random.uniform(*_EVERYDAY_DECADES, _EVERYDAY_INPUTS)
        return dtype.round(sizes * random.choice((-1, 1), _EVERYDAY_INPUTS))

    return points_in_domain(kernel, [drawn(*each) for each in kernel.arguments.items()])


def _failing_regimes(result: Result, builder: Builder) -> Iterator[RegimeResult]:
    yield from result.regimes
    kernel, build = result.definition, result.build
    if len(kernel.arguments) > 1:
        # A tally keeps its witnesses by the size of x alone, so theirs have an extreme y.
        args = everyday_inputs(kernel).args
        got = outputs(builder.runner(kernel, build), args, kernel.dtype)
        tally = resolve_doubts(kernel, build, screen_outputs(kernel, build, args, got))
        yield from build_result(kernel, build, tally, plan=result.plan).regimes


def find(results: Sequence[Result], builder: Builder) -> Finding | None:
    """The gravest failure among one function's results, or None if none fails."""
    failures = [
        (result, regime)
        for result in results
        if not result.passed
        for regime in _failing_regimes(result, builder)
        if regime.gravest and "undecided" not in regime.gravest.events
    ]
    if not failures:
        return None
    first_mode = results[0].mode
    result, regime = max(
        failures,
        key=lambda own: regime_harm(own[1]) * (_FAR_WORSE if own[0].mode == first_mode else 1),
    )
    example = regime.gravest
    assert example
    origin = OriginFinder(result, builder).origin_at(example)
    known = origin if isinstance(origin, ErrorOrigin) else None
    return Finding(result, example, known, only_in_mode=result.mode != first_mode)


def ranked(functions: Iterable[AuditedFunction]) -> list[AuditedFunction]:
    """The functions with the worst first.

    Many kernels may call one inaccurate function. So among the serious findings, those that repeat
    the origin of an earlier one come last. Those that need fast math come after those that do not,
    since the project may never be built with it.
    """

    def by_harm(own: AuditedFunction) -> tuple[float, int, str, int]:
        gravity = harm(own.finding.example) if own.finding else -1.0
        return -gravity, -len(own.results), own.location.file, own.location.line

    origins = set()
    marked = []
    for function in sorted(functions, key=by_harm):
        finding = function.finding
        if finding and finding.is_serious and finding.origin and finding.origin.location.line:
            step = finding.origin.step.operation
            origin = (step.location, finding.origin.cause, finding.result.definition.reference.text)
            function = replace(function, is_repeat=origin in origins)
            origins.add(origin)
        marked.append(function)
    return sorted(marked, key=_tier)


def _tier(function: AuditedFunction) -> tuple[bool, bool, bool]:
    finding = function.finding
    if not (finding and finding.is_serious):
        return True, False, False
    return False, function.is_repeat, finding.only_in_mode
