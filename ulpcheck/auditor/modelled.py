"""Says whether a model's verdict would hold on any device, or rests on a modelled built-in."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

from ulpcheck.auditor.spot_checks import examples_at, run_again
from ulpcheck.backends.runner import Runner
from ulpcheck.frontends.protocol import Built, Model
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import RegimeResult, Result

_SHOWN_BUILT_INS = 5
_DOUBT = "rests on modelled built-ins, in which a device may differ"
_PARTLY = "Expect a part of the failure on any device. The other part rests on modelled built-ins."
_NO_BUILT_IN = (
    "It uses no modelled built-in, so expect this verdict on any device that orders and fuses its "
    "operations as the model does."
)
_ONLY_FINITE = (
    "Fast math promises nothing for an infinity or a NaN, so a device may fail those inputs."
)


def _still_fails(result: Result, regime: RegimeResult, runner: Runner) -> bool:
    """Whether another runner breaks the budget at one of the regime's worst inputs."""
    kernel = result.definition
    again = run_again(kernel, runner, [each.witness for each in regime.examples.values()])
    return not all(example.passed for example in examples_at(kernel, result.build, again))


def _listed(built_ins: Sequence[str]) -> str:
    more = len(built_ins) - _SHOWN_BUILT_INS
    return ", ".join(built_ins[:_SHOWN_BUILT_INS]) + (f" and {more} more" if more > 0 else "")


def _has_finite_range(kernel: Kernel) -> bool:
    floats = [name for name, dtype in kernel.arguments.items() if dtype.is_float]
    ends = (end for name in floats for end in kernel.domain.get(name, (-math.inf, math.inf)))
    return all(map(math.isfinite, ends))


def _on_failure(result: Result, model: Model) -> Iterator[tuple[str, str]]:
    failing = [regime for regime in result.regimes if not regime.passed]
    if not failing:  # It breaks a rule, and no budget.
        return
    runner = model.with_exact_built_ins()
    stays = {f'"{regime.name}"': _still_fails(result, regime, runner) for regime in failing}
    remain = ", ".join(name for name in stays if stays[name])
    vanish = ", ".join(name for name in stays if not stays[name])
    gist = "Expect the failure on any device."
    if vanish:
        gist = _PARTLY if remain else f"The failure {_DOUBT}."
    if remain:
        reason = "on any device: it remains when every built-in is correctly rounded."
        yield f"Expect the failure in {remain} {reason}", gist
    if vanish:
        yield f"The failure in {vanish} {_DOUBT}: {_listed(model.built_ins)}.", gist


def _sentences(result: Result, model: Model) -> Iterator[tuple[str, str]]:
    """Each sentence in full, and its gist."""
    if not model.built_ins:
        yield _NO_BUILT_IN, _NO_BUILT_IN
    elif result.passed:
        yield f"This pass {_DOUBT}: {_listed(model.built_ins)}.", f"This pass {_DOUBT}."
    else:
        yield from _on_failure(result, model)
    if result.passed and model.assumes_finite and not _has_finite_range(result.definition):
        yield _ONLY_FINITE, _ONLY_FINITE


def with_model_notes(result: Result, built: Built) -> Result:
    """The result, with sentences on what its verdict owes to a model, if one ran it."""
    if not built.model:
        return result
    gists = dict(_sentences(result, built.model))
    return dataclasses.replace(result, warnings=(*result.warnings, *gists), gists=gists)
