"""The JSON report of `ulpcheck fix`: the usual one, and `fixes`."""

from collections.abc import Sequence
from typing import Any

from ulpcheck.fix.fixes import Cost, Fix
from ulpcheck.model.result import Report
from ulpcheck.report.as_json import json_document, result_json
from ulpcheck.report.explanation_json import speedup_json


def _cost(cost: Cost) -> dict[str, Any]:
    return {
        "mode": cost.mode,
        "instructions_before": cost.instructions_before,
        "instructions_after": cost.instructions_after,
        "speedup": speedup_json(cost.speedup),
    }


def _fix(fix: Fix, report: Report) -> dict[str, Any]:
    return {
        "kernel": fix.kernel.name,
        "dtype": fix.kernel.dtype.name,
        "outcome": fix.outcome,
        "passed": fix.passed,
        "exhaustive": fix.exhaustive,
        "code": fix.code or None,
        "changes": list(fix.changes),
        "float64": fix.float64,
        "code_without_float64": fix.without_float64 and fix.without_float64.trial.code,
        "results": [result_json(result, report) for result in fix.after],
        "costs": [_cost(cost) for cost in fix.costs],
    }


def document(report: Report, fixes: Sequence[Fix]) -> dict[str, Any]:
    return {**json_document(report), "fixes": [_fix(fix, report) for fix in fixes]}
