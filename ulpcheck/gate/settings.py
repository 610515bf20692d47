"""The keys of a config that decide how strict the gate is, and how they differ from a baseline's.

Without a record of them, a change could weaken the gate and pass the weaker gate at once.
"""

from collections.abc import Iterator

from ulpcheck.auditor.inputs.user_cases import own_inputs
from ulpcheck.auditor.judge.digest import input_keys, mix
from ulpcheck.gate.entry import Key, Settings
from ulpcheck.gate.project import Project
from ulpcheck.model.kernel import Kernel


def groups_of(project: Project, key: Key) -> tuple[str, ...]:
    declaration = project.config.kernels.get(key[0])
    return tuple(sorted(set(declaration.keys.get("group", ())))) if declaration else ()


def _own_inputs(kernel: Kernel) -> tuple[int, str]:
    """How many inputs the kernel's files hold, and a checksum that ignores their order."""
    count = checksum = 0
    for points in own_inputs(kernel):
        count += points.count
        checksum += int(mix(~input_keys(list(kernel.arguments.values()), points.args)).sum())
    return count, f"{checksum % (1 << 64):x}"


def current_settings(project: Project, key: Key, kernel: Kernel) -> Settings:
    """What the config says. A job's options are left out, since jobs may differ in coverage."""
    declared = project.declared.get(key)
    if not declared:
        return Settings(kernel.allow_growth)
    exhaustive = bool(declared.coverage.exhaustive)
    return Settings(
        kernel.allow_growth, exhaustive, *_own_inputs(declared), groups_of(project, key)
    )


def weaker(old: Settings | None, new: Settings) -> Iterator[str]:
    """Sentences on each setting under which the gate would now notice less."""
    if old is None:
        return
    if new.allow_growth and not old.allow_growth:
        yield "allow_growth was switched on."
    if old.exhaustive and not new.exhaustive:
        yield "The config no longer asks for an exhaustive check."
    if new.inputs < old.inputs:
        yield f"The config's own inputs fell from {old.inputs:,} to {new.inputs:,}."
    elif new.inputs == old.inputs and new.inputs_checksum != old.inputs_checksum:
        yield "Some of the config's own inputs were replaced."


def outdated(old: Settings | None, new: Settings) -> Iterator[str]:
    """Sentences on each setting that passes, but that the baseline should hold."""
    if old is None:
        if new.allow_growth:
            yield "This older baseline does not hold allow_growth, so it permits nothing yet."
        return
    if old.allow_growth and not new.allow_growth:
        yield "allow_growth was switched off."
    if old.inputs and new.inputs > old.inputs:
        yield f"The config's own inputs changed, from {old.inputs:,} to {new.inputs:,}."


def left_groups(old: Settings | None, groups: tuple[str, ...]) -> Iterator[str]:
    """Sentences on the groups that a kernel left. A job that names one would skip the kernel."""
    for group in old.groups if old else ():
        if group not in groups:
            yield f'It is no longer in the group "{group}".'
