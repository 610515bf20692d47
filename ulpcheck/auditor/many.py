"""Audits many kernels, so that one which cannot be audited does not stop the others."""

from collections.abc import Callable, Sequence

from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.errors import UlpcheckError
from ulpcheck.frontends.builder import Builder
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import Report, Result, Skipped


def audit_or_skip(
    kernels: Sequence[Kernel],
    builder: Builder,
    scheduler: Scheduler,
    audit: Callable[[Kernel, Scheduler], list[Result]],
) -> Report:
    """Call `audit` on each kernel, and list those for which it raises an error as skipped.

    The error is raised instead if a report would add nothing to it: when no kernel was audited,
    and there is only one kernel or only one reason.
    """

    def attempt(kernel: Kernel) -> list[Result] | Skipped:
        try:
            kernel.require_reference()
            return audit(kernel, scheduler.branch())
        except UlpcheckError as error:
            return Skipped(kernel.name, kernel.dtype.name, kernel.origin.location, error)

    results: list[Result] = []
    skipped: list[Skipped] = []
    for outcome in scheduler.map(attempt, kernels):
        if isinstance(outcome, Skipped):
            skipped.append(outcome)
        else:
            results += outcome
    names, reasons = {each.name for each in skipped}, {each.reason for each in skipped}
    if not results and (len(names) == 1 or len(reasons) == 1):
        raise skipped[0].error
    return builder.report(results, skipped)
