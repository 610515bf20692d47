"""Says whether a model's verdict would hold on any device, or rests on a modelled built-in."""

import dataclasses
from collections.abc import Sequence

from ulpcheck.auditor.spot_checks import examples_at, run_again
from ulpcheck.backends.runner import Runner
from ulpcheck.frontends.protocol import Built, Model
from ulpcheck.model.result import RegimeResult, Result

_SHOWN_BUILT_INS = 5


def _still_fails(result: Result, regime: RegimeResult, runner: Runner) -> bool:
    """Whether another runner breaks the budget at one of the regime's worst inputs."""
    kernel = result.definition
    again = run_again(kernel, runner, [each.witness for each in regime.examples.values()])
    return not all(example.passed for example in examples_at(kernel, result.build, again))


def _listed(built_ins: Sequence[str]) -> str:
    more = len(built_ins) - _SHOWN_BUILT_INS
    return ", ".join(built_ins[:_SHOWN_BUILT_INS]) + (f" and {more} more" if more > 0 else "")


def _sentences(result: Result, model: Model) -> list[str]:
    if not model.built_ins:
        return [
            "It uses no modelled built-in, so expect this verdict on any device that keeps the "
            "order of its operations."
        ]
    built_ins = _listed(model.built_ins)
    doubt = f"rests on modelled built-ins, in which a device may differ: {built_ins}."
    if result.passed:
        return [f"This pass {doubt}"]
    failing = [regime for regime in result.regimes if not regime.passed]
    if not failing:  # It breaks a rule, and no budget.
        return []
    runner = model.with_exact_built_ins()
    stays = {f'"{regime.name}"': _still_fails(result, regime, runner) for regime in failing}
    remain = [name for name in stays if stays[name]]
    vanish = [name for name in stays if not stays[name]]
    found = []
    if remain:
        found.append(
            f"Expect the failure in {', '.join(remain)} on any device: it remains when every "
            "built-in is correctly rounded."
        )
    if vanish:
        found.append(f"The failure in {', '.join(vanish)} {doubt}")
    return found


def with_model_notes(result: Result, built: Built) -> Result:
    """The result, with sentences on what its verdict owes to a model, if one ran it."""
    if not built.model:
        return result
    sentences = _sentences(result, built.model)
    return dataclasses.replace(result, warnings=(*result.warnings, *sentences))
