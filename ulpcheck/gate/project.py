"""A config and its baseline."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ulpcheck.auditor.audit import audit_kernels
from ulpcheck.auditor.inputs.plan import Points, points_in_domain
from ulpcheck.auditor.judge.tallying import argument_bits
from ulpcheck.config.file import BASELINE_NAME, Config
from ulpcheck.config.selection import select
from ulpcheck.errors import UsageError
from ulpcheck.gate.context import Trial
from ulpcheck.gate.entry import Baseline, Entry, Key
from ulpcheck.gate.make_entry import key_of
from ulpcheck.gate.store import read_baseline
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import Report


@dataclass(frozen=True)
class Project:
    config: Config
    path: Path  # The baseline's.
    baseline: Baseline | None
    whole: bool  # The command speaks for all of the config's kernels.

    @functools.cached_property
    def declared(self) -> Mapping[Key, Kernel]:
        """What the config asks for, whatever a command selects."""
        kernels = select([], {}, self.config) if self.config.kernels else []
        return {(k.name, k.dtype.name, build.mode.name): k for k in kernels for build in k.builds}


def open_project(config: Config, chosen: str | None, whole: bool, update: bool) -> Project:
    """A baseline that an option or the config names must exist, unless it is to be written."""
    named = Path(chosen) if chosen is not None else config.shared.get("baseline")
    path = named or (config.path.parent if config.path else Path()) / BASELINE_NAME
    baseline = read_baseline(path)
    if baseline is None and named and not update:
        raise UsageError(
            f"The baseline {path} does not exist. Check the path, or record it with --update."
        )
    if update and not path.parent.is_dir():
        raise UsageError(f"{path} cannot be written. Name a file in a folder that exists.")
    return Project(config, path, baseline, whole)


def _worst_inputs(baseline: Baseline, kernel: Kernel) -> Points | None:
    entries = (baseline.get((kernel.name, kernel.dtype.name, b.mode.name)) for b in kernel.builds)
    witnesses = [
        stored.witness
        for entry in entries
        if entry and entry.terms.arguments == kernel.arguments
        for own in entry.worst.values()
        for stored in own
    ]
    return points_in_domain(kernel, argument_bits(kernel, witnesses)) if witnesses else None


def absent(project: Project, report: Report) -> tuple[list[Entry], list[Entry]]:
    """The entries that the config has dropped, and those that it never had, if not audited now."""
    audited = set(map(key_of, report.results))
    others = [entry for key, entry in (project.baseline or {}).items() if key not in audited]
    outside = [entry for entry in others if entry.key not in project.declared]
    return [e for e in outside if e.declared], [e for e in outside if not e.declared]


def audit_project(project: Project, kernels: Sequence[Kernel], trial: Trial) -> Report:
    extra = functools.partial(_worst_inputs, project.baseline or {})
    return audit_kernels(kernels, trial.builder, trial.work, extra)
