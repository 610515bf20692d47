"""Origins and traces in JSON."""

from collections.abc import Sequence
from typing import Any

from ulpcheck.floats.text import hex_float
from ulpcheck.model.origin import ErrorOrigin, Trace, TracedStep, Unexplained
from ulpcheck.model.result import Report, Result
from ulpcheck.report.as_json import json_document
from ulpcheck.report.wording.origins import cause_sentence


def _step(step: TracedStep) -> dict[str, Any]:
    place = step.operation.location
    return {
        "file": place.file or None,
        "line": place.line or None,
        "text": place.text,
        "operation": step.operation.written,
        "type": step.operation.dtype,
        "operands": [hex_float(value) for value in step.operands],
        "got": hex_float(step.got),
        "exact": step.exact,
    }


def origin_json(origin: ErrorOrigin) -> dict[str, Any]:
    return {
        "mode": origin.mode,
        "regime": origin.regime,
        "cause": origin.cause,
        **_step(origin.step),
        "args": [hex_float(value) for value in origin.example.args],
        "description": cause_sentence(origin),
        "magnifies": origin.source and _step(origin.source),
    }


def unexplained_json(unexplained: Unexplained) -> dict[str, Any]:
    return {"mode": unexplained.mode, "regime": unexplained.regime, "reason": unexplained.reason}


def _trace(result: Result, trace: Trace) -> dict[str, Any]:
    return {
        "kernel": result.kernel,
        "dtype": result.dtype,
        "mode": result.mode,
        "steps": [{**_step(step), "fused": bool(step.fused)} for step in trace.steps],
        "origin": trace.origin and origin_json(trace.origin),
        "problem": trace.problem,
    }


def traced_document(report: Report, traces: Sequence[Trace]) -> dict[str, Any]:
    """The report of `eval`. With --trace it has `traces`, one for each result."""
    traced = {"traces": list(map(_trace, report.results, traces))} if traces else {}
    return {**json_document(report), **traced}
