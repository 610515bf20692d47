"""The JSON report."""

import json
from typing import Any

from ulpcheck.floats.error import is_off_scale
from ulpcheck.floats.text import hex_float
from ulpcheck.model.gate import Gate
from ulpcheck.model.harm import harm
from ulpcheck.model.result import (
    Environment,
    Example,
    Figures,
    RegimeResult,
    Report,
    Result,
    Skipped,
)
from ulpcheck.model.rows import ShownRow
from ulpcheck.model.tally import WRONG_CLASSES
from ulpcheck.report.wording.commands import eval_command
from ulpcheck.report.wording.examples import shown_example, what_happens

SCHEMA = 1

_MAY_OVERFLOW = ("max_ulp", "max_abs", "max_rel", "max_noise")


def _row(row: ShownRow) -> dict[str, Any]:
    names = ("name", "family", "size", "cols", "column", "condition")
    return {name: getattr(row, name) for name in names}


def example_json(example: Example) -> dict[str, Any]:
    return {
        "args": [hex_float(value) for value in example.args],
        "got": hex_float(example.got),
        "exact": example.exact,
        "errors": dict(example.errors),
        "passed": example.passed,
        **({"row": _row(example.row)} if example.row else {}),
    }


def _figures(figures: Figures) -> dict[str, Any]:
    names = ("passed", "inputs", "exhaustive", "failing", "wrong_class", "flushes")
    names_of_maxima = ("max_ulp", "max_distance", "max_abs", "max_rel", "max_noise", "digest")
    others = ("wrong_zero_sign", "not_judged", "doubtful", "undecided")
    return {
        **{name: getattr(figures, name) for name in (*names, *names_of_maxima)},
        "off_scale": [name for name in _MAY_OVERFLOW if is_off_scale(getattr(figures, name) or 0)],
        "worst": figures.worst and example_json(figures.worst),
        "wrong_class_by_kind": {kind: figures.counts[kind] for kind in WRONG_CLASSES},
        **{name: figures.counts[name] for name in others},
        "examples": {name: example_json(example) for name, example in figures.examples.items()},
    }


def _row_failure(result: Result, regime: RegimeResult) -> dict[str, str]:
    """How a row kernel's regime fails, in words, and the command that shows it."""
    example = shown_example(regime)
    if regime.passed or not (example and example.row):
        return {}
    command = eval_command(result.definition, result.mode, example)
    return {"what_happens": what_happens(result, example), "command": command}


def _regime(result: Result, regime: RegimeResult) -> dict[str, Any]:
    return {
        "name": regime.name,
        **_figures(regime),
        "description": regime.regime.text,
        "budget": str(regime.budget),
        "reason": regime.regime.reason,
        "gravest": regime.gravest
        and {**example_json(regime.gravest), "harm": harm(regime.gravest)},
        **_row_failure(result, regime),
    }


def _environment(environment: Environment) -> dict[str, Any]:
    names = ("backend", "device", "arch", "compiler", "note")
    return {name: getattr(environment, name) for name in names}


def result_json(result: Result, report: Report) -> dict[str, Any]:
    ranges, layout = result.within_budget, result.definition.rows
    return {
        "kernel": result.kernel,
        "dtype": result.dtype,
        "mode": result.mode,
        "environment": _environment(result.environment or report.environment),
        **_figures(result),
        "arguments": {name: dtype.name for name, dtype in result.definition.arguments.items()},
        **({"cols": list(layout.cols), "shape": dict(layout.shapes)} if layout else {}),
        "reference": result.definition.reference.text,
        "reference_is_formula": result.definition.reference_is_formula,
        "within_budget": ranges and [[hex_float(end) for end in ends] for ends in ranges],
        "warnings": list(result.warnings),
        "left_out": list(result.left_out),
        "unsteady": result.unsteady,
        "broken_rules": list(result.broken_rules),
        "regimes": [_regime(result, regime) for regime in result.regimes],
    }


def _gate(gate: Gate) -> dict[str, Any]:
    names = ("level", "kernel", "dtype", "mode", "regime", "text", "command")
    findings = [{name: getattr(finding, name) for name in names} for finding in gate.findings]
    return {"passed": gate.passed, "findings": findings}


def _skipped(skipped: Skipped) -> dict[str, Any]:
    return {
        "name": skipped.name,
        "dtype": skipped.dtype,
        "file": skipped.location.file or None,
        "line": skipped.location.line or None,
        "reason": skipped.reason,
    }


def json_document(report: Report, gate: Gate | None = None) -> dict[str, Any]:
    skipped = [_skipped(each) for each in report.skipped]
    return {
        "schema": SCHEMA,
        "environment": _environment(report.environment),
        "results": [result_json(result, report) for result in report.results],
        **({"skipped": skipped} if skipped else {}),
        **({"gate": _gate(gate)} if gate else {}),
    }


def json_text(document: dict[str, Any]) -> str:
    return json.dumps(document, indent=1, allow_nan=False) + "\n"
