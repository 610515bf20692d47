"""A row kernel's audit from end to end: try, sample, search, shrink, confirm."""

import functools
import itertools
from collections.abc import Iterator, Sequence

from ulpcheck.auditor.checks.hazards import is_unsteady, undefined_behaviour
from ulpcheck.auditor.checks.rules import broken_rules
from ulpcheck.auditor.rows.examples import row_examples
from ulpcheck.auditor.rows.making import RowMaker
from ulpcheck.auditor.rows.probes import probe
from ulpcheck.auditor.rows.running import IN_COMPANY, UNSTEADY, RowSweeper, add_up
from ulpcheck.auditor.rows.sample import fixed_rows, plan_rows
from ulpcheck.auditor.rows.search import Hardest, climb
from ulpcheck.auditor.rows.shrinking import shrink
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.auditor.verdict import build_result
from ulpcheck.frontends.protocol import Built
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.recipe import Recipe, RowWitness
from ulpcheck.model.result import Plan, Result
from ulpcheck.model.tally import Tally, Witness, merge

_NOT_EXHAUSTIVE = "A row kernel has too many inputs to try them all, so this is a sample."


def row_result(
    sweeper: RowSweeper, mode: int, swept: Tally, found: Tally | None, plan: Plan, code: str = ""
) -> Result:
    """One mode's result, with all that its runs have shown."""
    kernel, runner = sweeper.kernel, sweeper.runners[mode]
    build, warnings = kernel.builds[mode], list(runner.warnings)
    if mode in sweeper.unsteady:
        warnings.append(UNSTEADY)
    elif mode in sweeper.fails_in_company:
        warnings.append(IN_COMPANY.format(sweeper.fails_in_company[mode]))
    if kernel.coverage.exhaustive:
        warnings.append(_NOT_EXHAUSTIVE)
    broken = (*broken_rules(build, runner.module), *undefined_behaviour(runner))
    return build_result(
        kernel,
        build,
        swept,
        found,
        plan=plan,
        code=code,
        warnings=warnings,
        broken_rules=(*broken, *sweeper.faults(mode)),
        unsteady=mode in sweeper.unsteady or is_unsteady(runner),
        confirm=functools.partial(row_examples, sweeper.maker, build),
    )


def _sweep(
    sweeper: RowSweeper, recipes: Iterator[Recipe], hardest: Sequence[Hardest]
) -> list[Tally]:
    """Each mode's tally. The list is empty if there is no row."""
    tallies: list[Tally] = []
    for modes in sweeper.figures(recipes, range(len(sweeper.runners))):
        for own, figures in zip(hardest, modes, strict=False):
            own.add(figures)
        latest = [figures.tally() for figures in modes]
        tallies = list(map(merge, zip(tallies, latest, strict=True))) if tallies else latest
        sweeper.scheduler.advance(len(modes) * len(modes[0].recipes))
    return tallies


def audit_rows(
    kernel: Kernel, built: Sequence[Built], scheduler: Scheduler, extra: Sequence[Witness]
) -> list[Result]:
    """Audits a row kernel in each mode. The rows of `extra` are tried too, as a baseline's are."""
    maker = RowMaker(kernel)
    sweeper = RowSweeper(maker, [each.runner for each in built], scheduler)
    sweeper.try_out()
    plan = plan_rows(maker)
    scheduler.expect((plan.samples + sum(rows.count for rows in maker.given)) * len(built))
    again = dict.fromkeys(RowWitness.of(witness).recipe for witness in extra)
    # The search never starts from added rows, so that a baseline cannot change what it finds.
    added = _sweep(sweeper, itertools.chain(maker.own_rows(), filter(maker.can_make, again)), ())
    hardest = [Hardest() for _ in built]
    sampled = _sweep(sweeper, fixed_rows(maker, plan.samples, kernel.coverage.seed), hardest)

    def finish(mode: int) -> Result:
        swept = sampled[mode]
        searched = itertools.chain(climb(sweeper, mode, hardest[mode]), probe(sweeper, mode))
        found = [add_up(searched) or swept.emptied(), *added[mode:][:1]]
        for regime in merge([swept, *found]).by_regime().values():
            if smallest := shrink(sweeper, mode, regime):
                found.append(smallest)
        return row_result(sweeper, mode, swept, merge(found), plan, built[mode].code_hash)

    return scheduler.map(finish, range(len(built)), sweeper.threads_for(max(maker.layout.cols)))
