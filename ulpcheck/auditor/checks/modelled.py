"""Says whether a model's verdict would hold on any device, or rests on a modelled built-in."""

import dataclasses
from collections.abc import Sequence

from ulpcheck.auditor.judge.confirm import exact_examples
from ulpcheck.auditor.judge.tallying import argument_bits, witnesses_of
from ulpcheck.auditor.rows.audit import row_result
from ulpcheck.auditor.rows.making import RowMaker
from ulpcheck.auditor.rows.running import RowSweeper
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.backends.runner import Runner, outputs
from ulpcheck.frontends.protocol import Built
from ulpcheck.model.recipe import RowWitness
from ulpcheck.model.result import Plan, Result
from ulpcheck.model.tally import Witness

_SHOWN_BUILT_INS = 5


def _any_fails(result: Result, runner: Runner, witnesses: Sequence[Witness]) -> bool:
    """Whether another runner breaks the result's budget at one of these inputs."""
    kernel = dataclasses.replace(result.definition, builds=(result.build,))
    if kernel.rows:
        sweeper = RowSweeper(RowMaker(kernel), [runner], Scheduler(1))
        recipes = dict.fromkeys(RowWitness.of(witness).recipe for witness in witnesses)
        tallies = (figures.tally() for (figures,) in sweeper.figures(recipes, [0]))
        return not all(row_result(sweeper, 0, t, None, Plan("one input")).passed for t in tallies)
    args = argument_bits(kernel, witnesses)
    again = witnesses_of(args, outputs(runner, args, kernel.dtype))
    return not all(example.passed for example in exact_examples(kernel, result.build, again))


def _listed(built_ins: Sequence[str]) -> str:
    more = len(built_ins) - _SHOWN_BUILT_INS
    return ", ".join(built_ins[:_SHOWN_BUILT_INS]) + (f" and {more} more" if more > 0 else "")


def _sentences(result: Result, built: Built) -> list[str]:
    assert built.model
    if not built.model.built_ins:
        return [
            "It uses no modelled built-in, so expect this verdict on any device that keeps the "
            "order of its operations."
        ]
    built_ins = _listed(built.model.built_ins)
    doubt = f"rests on modelled built-ins, in which a device may differ: {built_ins}."
    if result.passed:
        return [f"This pass {doubt}"]
    remain: list[str] = []
    vanish: list[str] = []
    runner = None
    for regime in result.regimes:
        if failing := [each.witness for each in regime.examples.values() if not each.passed]:
            runner = runner or built.model.with_exact_built_ins()
            (remain if _any_fails(result, runner, failing) else vanish).append(f'"{regime.name}"')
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
    return dataclasses.replace(result, warnings=(*result.warnings, *_sentences(result, built)))
