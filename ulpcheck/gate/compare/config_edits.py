"""Finds how a config's criteria and settings differ from those that a baseline holds."""

import dataclasses
import math
from collections.abc import Iterator

from ulpcheck.config.regimes import describe_range
from ulpcheck.errors import UsageError
from ulpcheck.floats.text import shortest
from ulpcheck.gate.baseline.criteria import ALLOWANCES, as_number, budget_of, parse
from ulpcheck.gate.baseline.entry import Criteria, RegimeCriteria, Settings
from ulpcheck.gate.changes import Remark, Topic
from ulpcheck.model.kernel import Kernel
from ulpcheck.reference.equivalence import same_formula


def _same_meaning(old: str, new: str, kernel: Kernel) -> bool:
    """Whether two texts are the same expression, however each is spelt."""
    try:
        return old == new or parse(old, kernel).steps == parse(new, kernel).steps
    except UsageError:
        return False


def same_reference(old: str, new: str, kernel: Kernel) -> bool:
    """Whether two texts are one reference. A formula's may differ as two compiles of it can."""
    if _same_meaning(old, new, kernel):
        return True
    try:
        return kernel.reference_is_formula and same_formula(parse(old, kernel), parse(new, kernel))
    except UsageError:
        return False


def other_function(old: Criteria, new: Criteria, kernel: Kernel) -> Remark | None:
    """The edit, if there is one, after which the kernel is meant to compute something else."""
    if old.arguments != new.arguments:
        was, now = (", ".join(f"{d.name} {n}" for n, d in c.arguments.items()) for c in (old, new))
        return Remark(Topic.ARGUMENTS, before=was, after=now)
    if old.rows != new.rows:
        was, now = (" ".join(criteria.rows) or "none" for criteria in (old, new))
        return Remark(Topic.ROWS, before=was, after=now)
    if not same_reference(old.reference, new.reference, kernel):
        topic = Topic.FORMULA if kernel.reference_is_formula else Topic.REFERENCE
        return Remark(topic, before=old.reference, after=new.reference)
    if old.saturates != new.saturates:
        return Remark(Topic.SATURATE, after=str(new.saturates).lower())
    if old.body != new.body:
        return Remark(Topic.REFERENCE_CODE, (new.reference,))
    return None


def _range_edits(old: Criteria, new: Criteria) -> Iterator[Remark]:
    for name, dtype in new.arguments.items():
        ends = [criteria.domain.get(name) for criteria in (old, new)]
        if ends[0] != ends[1]:
            was, now = (own or (-math.inf, math.inf) for own in ends)
            wider = not ends[1] or (ends[0] and now[0] <= was[0] and was[1] <= now[1])
            before, after = (
                describe_range(name, shortest(low, dtype), shortest(high, dtype))
                for low, high in (was, now)
            )
            yield Remark(Topic.RANGE_WIDENED if wider else Topic.RANGE_NARROWED, (), before, after)


def _regime_edits(old: Criteria, new: Criteria, kernel: Kernel) -> list[Remark]:
    def same_inputs(was: RegimeCriteria, now: RegimeCriteria) -> bool:
        return was.expect == now.expect and _same_meaning(was.where, now.where, kernel)

    if len(old.regimes) == len(new.regimes) and all(map(same_inputs, old.regimes, new.regimes)):
        return []
    before, after = ({regime.name: regime for regime in own.regimes} for own in (old, new))
    edits = [Remark(Topic.REGIME_DROPPED, (name,)) for name in before if name not in after]
    edits += [Remark(Topic.REGIME_ADDED, (name,)) for name in after if name not in before]
    for name, was in before.items():
        if name in after and not same_inputs(was, after[name]):
            edits.append(Remark(Topic.REGIME_CHANGED, (name,), was, after[name]))
    return edits or [Remark(Topic.REGIMES_REORDERED)]


def other_cells(old: Criteria, new: Criteria, kernel: Kernel) -> list[Remark]:
    """The edits that add inputs, remove them, or move them between regimes."""
    return [*_range_edits(old, new), *_regime_edits(old, new, kernel)]


def _may_be_looser(old: RegimeCriteria, new: RegimeCriteria, kernel: Kernel) -> bool:
    """False only if it is plain that the new budget passes nothing that the old one fails."""

    def is_within(limit: str, old_limit: str) -> bool:
        was, now = as_number(old_limit), as_number(limit)
        if was is None or now is None:
            return _same_meaning(old_limit, limit, kernel)
        return now <= was

    was, now = set(old.switches), set(new.switches)
    if "accept" in was:
        return False
    if (now - was).intersection(ALLOWANCES) or "signed_zero" in was - now:
        return True
    return not all(
        any(kind == metric and is_within(limit, before) for kind, before in old.bounds)
        for metric, limit in new.bounds
    )


def same_budget(old: RegimeCriteria, new: RegimeCriteria, kernel: Kernel) -> bool:
    return not _may_be_looser(old, new, kernel) and not _may_be_looser(new, old, kernel)


def budget_edits(old: Criteria, new: Criteria, kernel: Kernel) -> tuple[list[Remark], list[Remark]]:
    """The budgets that became looser, and those that became tighter.

    An edit names its regimes, unless it applies to all of them.
    """
    olds: list[RegimeCriteria | None] = list(old.regimes)
    if other_cells(old, new, kernel):
        by_name = {regime.name: regime for regime in old.regimes}
        olds = [by_name.get(regime.name) for regime in new.regimes]
    regimes: dict[Remark, list[str]] = {}
    for was, now in zip(olds, new.regimes, strict=True):
        if was and not same_budget(was, now, kernel):
            looser = _may_be_looser(was, now, kernel)
            topic = Topic.BUDGET_LOOSENED if looser else Topic.BUDGET_TIGHTENED
            edit = Remark(topic, (), budget_of(was, kernel), budget_of(now, kernel))
            regimes.setdefault(edit, []).append(now.name)
    edits = [
        edit if len(names) == len(new.regimes) else dataclasses.replace(edit, names=tuple(names))
        for edit, names in regimes.items()
    ]
    loosened = [edit for edit in edits if edit.topic is Topic.BUDGET_LOOSENED]
    return loosened, [edit for edit in edits if edit not in loosened]


def dropped_rules(old: Criteria, new: Criteria) -> list[Remark]:
    dropped = (rule for rule in old.rules if rule not in new.rules)
    return [Remark(Topic.RULE_DROPPED, (instruction,), verb) for verb, instruction in dropped]


def weaker_settings(old: Settings | None, new: Settings) -> Iterator[Remark]:
    """Each setting under which the gate would now notice less.

    Without this check, a change could weaken the gate and pass the weaker gate at once.
    """
    if old is None:
        return
    if new.allow_growth and not old.allow_growth:
        yield Remark(Topic.ALLOW_GROWTH_ON)
    if old.exhaustive and not new.exhaustive:
        yield Remark(Topic.EXHAUSTIVE_OFF)
    if new.inputs < old.inputs:
        yield Remark(Topic.INPUTS_FEWER, before=old.inputs, after=new.inputs)
    elif new.inputs == old.inputs and new.inputs_checksum != old.inputs_checksum:
        yield Remark(Topic.INPUTS_REPLACED)


def unrecorded_settings(old: Settings | None, new: Settings) -> Iterator[Remark]:
    """Each setting that passes, but that the baseline should hold."""
    if old is None:
        if new.allow_growth:
            yield Remark(Topic.ALLOW_GROWTH_UNRECORDED)
        return
    if old.allow_growth and not new.allow_growth:
        yield Remark(Topic.ALLOW_GROWTH_OFF)
    if old.inputs and new.inputs > old.inputs:
        yield Remark(Topic.INPUTS_MORE, before=old.inputs, after=new.inputs)


def left_groups(old: Settings | None, groups: tuple[str, ...]) -> list[Remark]:
    """The groups that a kernel left. A job that names one would now skip the kernel."""
    before = old.groups if old else ()
    return [Remark(Topic.GROUP_LEFT, (group,)) for group in before if group not in groups]
