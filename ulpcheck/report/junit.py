"""The JUnit XML report: a suite for each kernel, and a case for each dtype and mode.

It keeps to what both Jenkins's schema (junit-10.xsd) and Ant's allow.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ulpcheck.model.gate import Finding, Gate
from ulpcheck.model.result import Report
from ulpcheck.report.status import ResultStatus, loose_findings, statuses
from ulpcheck.report.terminal.run import detail_lines
from ulpcheck.report.wording import results, skipped
from ulpcheck.report.wording.results import finding_place
from ulpcheck.report.wording.text import printable


@dataclass(frozen=True)
class _Case:
    name: str
    failure: str  # Empty if it passes.
    text: str
    error: str = ""  # Why it could not be audited.


def _findings(found: Sequence[Finding]) -> list[str]:
    lines = []
    for finding in found:
        parts = (finding.level, finding_place(finding), finding.text)
        lines.append(": ".join(part for part in parts if part))
        if finding.command:
            lines.append(f"  {finding.command}")
    return [printable(line) for line in lines]


def _result_case(own: ResultStatus) -> _Case:
    result = own.result
    budget = results.budget_text(results.usual_budget(result))
    line = (
        f"{results.title(result)}: {own.verdict}; {results.largest(result)}; "
        f"budget {budget}; {results.coverage(result)}"
    )
    details = [detail.plain for detail in detail_lines(own)]
    text = "\n".join([line, *_findings(own.findings), *details])
    failure = ""
    if own.status == "fail":
        failure = printable(own.failures[0].text) if own.failures else line
    return _Case(f"{result.dtype} {result.mode}", failure, text)


def _gate_case(loose: Sequence[Finding]) -> _Case:
    failures = [printable(finding.text) for finding in loose if finding.level == "failure"]
    return _Case("gate", " ".join(failures), "\n".join(_findings(loose)))


def _suite(number: int, name: str, cases: Sequence[_Case], report: Report) -> Element:
    label = printable(name).strip() or "kernel"
    suite = Element(
        "testsuite",
        name=label,
        package="ulpcheck",
        id=str(number),
        tests=str(len(cases)),
        failures=str(sum(bool(case.failure) for case in cases)),
        errors=str(sum(bool(case.error) for case in cases)),
        skipped="0",
        time="0",  # Kernels and modes share their work, so none has a time of its own.
        timestamp=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S"),
        hostname="localhost",
    )
    properties = SubElement(suite, "properties")
    for key in ("backend", "device", "arch", "compiler"):
        value = printable(getattr(report.environment, key))
        SubElement(properties, "property", name=key, value=value)
    for case in cases:
        own = SubElement(suite, "testcase", classname=label, name=printable(case.name), time="0")
        if case.failure:
            SubElement(own, "failure", type="accuracy", message=case.failure).text = case.text
        elif case.error:  # Not JUnit's "skipped", which a CI service counts as a success.
            SubElement(own, "error", type="not audited", message=case.error).text = case.text
    passing = [case.text for case in cases if not (case.failure or case.error)]
    SubElement(suite, "system-out").text = "\n\n".join(passing)
    SubElement(suite, "system-err")
    return suite


def junit_text(report: Report, gate: Gate | None = None) -> str:
    kernels: dict[str, list[_Case]] = {}
    for own in statuses(report.results, gate):
        kernels.setdefault(own.result.kernel, []).append(_result_case(own))
    for each in report.skipped:
        text = "\n".join(skipped.reason_lines(each))
        case = _Case(each.dtype, "", text, error=printable(each.reason))
        kernels.setdefault(each.name, []).append(case)
    suites = list(kernels.items())
    if loose := loose_findings(report, gate):
        suites.append(("ulpcheck", [_gate_case(loose)]))
    root = Element("testsuites")
    root.extend([_suite(number, *suite, report) for number, suite in enumerate(suites)])
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'
