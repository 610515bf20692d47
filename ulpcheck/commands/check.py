"""`ulpcheck check`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.commands import overwrite
from ulpcheck.commands.request import Progress, Request
from ulpcheck.gate.check import check_project
from ulpcheck.gate.measure.audits import CheckContext
from ulpcheck.gate.project import open_project
from ulpcheck.gate.update import update_project
from ulpcheck.model.gate import Gate
from ulpcheck.model.result import Report
from ulpcheck.report.gate.findings import Invocation, gate_findings


@dataclass(frozen=True)
class Checked:
    """What the gate found, and what became of the baseline."""

    report: Report
    gate: Gate
    baseline: Path
    compared: bool  # There was a baseline to compare with.
    updated: bool  # It was written, with a change.


def check(
    request: Request,
    names: Sequence[str],
    baseline: str | None = None,
    update: bool = False,
    progress: Progress | None = None,
) -> Checked:
    """Audit kernels and compare them with the baseline. With `update`, record them in it."""
    kernels = request.kernels(names)
    whole = not names and all(kernel.name in request.config.kernels for kernel in kernels)
    project = open_project(request.config, baseline, whole, update)
    overwrite.refuse(request.destinations, [project.path], "is the baseline")
    context = CheckContext(request.builder(), Scheduler(request.threads, progress))
    if update:
        report, changes, changed = update_project(project, kernels, context)
    else:
        report, changes = check_project(project, kernels, context)
        changed = False
    invocation = Invocation(project.config.path, _options_to_repeat(request, baseline))
    gate = gate_findings(changes, invocation)
    return Checked(report, gate, project.path, project.baseline is not None, changed)


def _options_to_repeat(request: Request, baseline: str | None) -> dict[str, tuple[str, ...]]:
    """The words of each option without which a suggested command would check something else.

    Those that say what the kernel is are in its origin already.
    """
    places = {"baseline": baseline, "arch": request.arch}
    repeated: dict[str, tuple[str, ...]] = {
        name: (f"--{name}", value) for name, value in places.items() if value
    }
    return repeated | request.criteria_words()
