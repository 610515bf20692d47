"""Accuracy as an assertion, for pytest or any other test runner."""

from typing import Any

from ulpcheck.api import Kernel, audit
from ulpcheck.model.result import Report
from ulpcheck.report.terminal.run import render

__all__ = ["assert_accurate"]

__unittest = True  # Hides this module's frames from unittest's tracebacks.


def assert_accurate(kernel: Kernel | str, **options: Any) -> Report:
    """Raise AssertionError, with the tables of `run --verbose`, if the kernel breaks its budget.

    The options are those of `ulpcheck.audit`, such as mode="precise" or max_ulp=2. Every mode must
    pass. No baseline is read.
    """
    __tracebackhide__ = True
    report = audit(kernel, **options)
    if not report.passed:
        names = ", ".join(dict.fromkeys(r.kernel for r in report.results if not r.passed))
        tables = "\n".join(line.plain for line in render(report, verbose=True))
        raise AssertionError(f"{names!r} is not within its budget.\n\n{tables}")
    return report
