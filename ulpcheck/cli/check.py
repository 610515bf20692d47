"""ulpcheck check"""

from collections.abc import Mapping
from typing import Any

import click

from ulpcheck.cli import options
from ulpcheck.cli.output import check_destinations, publish, report_destinations
from ulpcheck.cli.overwrite import spare
from ulpcheck.cli.progress import progress

# Without these, a command that a finding suggests would check something else.
_REPEATED = (
    *("baseline", "arch", "range", "exhaustive", "samples", "seed", "inputs", "search"),
    *("max_ulp", "max_distance", "max_abs", "max_rel", "allow_flush", "signed_zero"),
    *("spec", "function"),
)


def _repeated(given: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    def words(name: str, value: Any) -> tuple[str, ...]:
        option = f"--{name.replace('_', '-')}"
        values = value if isinstance(value, tuple) else (value,)
        return (option,) if value is True else tuple(w for v in values for w in (option, v))

    return {name: words(name, given[name]) for name in _REPEATED if given.get(name)}


@click.command()
@click.argument("names", metavar="[KERNEL]...", nargs=-1)
@click.option("--baseline", metavar="FILE", help="It must exist. [ulpcheck.baseline, if it does]")
@click.option("--update", is_flag=True, help="Record the baseline, known failures included.")
@options.audit_options
def check(names: tuple[str, ...], update: bool, **given: Any) -> int:
    """Fail if a kernel breaks its budget, or is less accurate than in the baseline.

    Failures that the baseline knows pass until they get worse. With no baseline, only budgets are
    checked.
    """
    from ulpcheck.auditor.sweep.scheduler import Scheduler
    from ulpcheck.gate.check import check_project
    from ulpcheck.gate.measure.audits import CheckContext
    from ulpcheck.gate.project import open_project
    from ulpcheck.gate.update import update_project
    from ulpcheck.report.gate.findings import Invocation, gate_findings
    from ulpcheck.report.terminal.findings import render_check, render_update

    check_destinations(given)
    request = options.Request.read(given)
    kernels = request.kernels(names)
    whole = not names and all(kernel.name in request.config.kernels for kernel in kernels)
    project = open_project(request.config, given["baseline"], whole, update)
    spare(report_destinations(given), [project.path], "is the baseline")
    invocation = Invocation(project.config.path, _repeated(given))
    with progress() as note:
        context = CheckContext(request.backend(), Scheduler(given["threads"], note))
        if update:
            report, changes, changed = update_project(project, kernels, context)
            gate = gate_findings(changes, invocation)
            lines = render_update(report, gate, project.path, changed)
        else:
            report, changes = check_project(project, kernels, context)
            gate = gate_findings(changes, invocation)
            lines = render_check(report, gate, None if project.baseline is None else project.path)
    compared = project.baseline is not None
    baseline = {"path": str(project.path), "compared": compared, "updated": update and changed}
    publish(report, lines, given, gate, {"baseline": baseline})
    return int(not gate.passed)
