"""The JSON report of `scan`."""

from typing import Any

from ulpcheck.model.scan import AuditedFunction, Finding, Scan
from ulpcheck.report.as_json import example_json, json_document
from ulpcheck.report.origins_json import origin_json
from ulpcheck.report.wording.commands import eval_command
from ulpcheck.report.wording.examples import what_happens


def _place(function: AuditedFunction) -> dict[str, Any]:
    return {"file": function.location.file, "line": function.location.line}


def _finding(function: AuditedFunction, finding: Finding) -> dict[str, Any]:
    result, example = finding.result, finding.example
    return {
        "kernel": function.name,
        **_place(function),
        "dtype": result.dtype,
        "mode": result.mode,
        "serious": finding.is_serious,
        "what_happens": what_happens(result, example),
        "example": example_json(example),
        "origin": finding.origin and origin_json(finding.origin),
        "command": eval_command(result.definition, result.mode, example),
    }


def document(scan: Scan) -> dict[str, Any]:
    """The usual report, with each result's place and formula, and the findings in their order."""
    usual = json_document(scan.report)
    added = (
        {**_place(function), "formula": result.definition.reference.text}
        for function in scan.functions
        for result in function.results
    )
    return {
        **usual,
        "results": [own | more for own, more in zip(usual["results"], added, strict=True)],
        "skipped": usual.get("skipped", []),
        "findings": [_finding(each, each.finding) for each in scan.functions if each.finding],
    }
