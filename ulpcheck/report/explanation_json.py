"""The JSON report of `ulpcheck explain`: the usual one, and `explanations`."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from ulpcheck.explain.explanation import Effect, Explanation, ModeCode
from ulpcheck.explain.listing import Use
from ulpcheck.explain.parts import ordered, switch
from ulpcheck.explain.speed import Gain
from ulpcheck.model.result import Report
from ulpcheck.report.as_json import json_document
from ulpcheck.report.origins_json import origin_json, unexplained_json


def speedup_json(gain: Gain | None) -> dict[str, Any] | None:
    if not gain:
        return None
    cases = {"memory_bound": gain.memory_bound, "compute_bound": gain.compute_bound}
    return {k: {**dataclasses.asdict(v), "measurable": v.measurable} for k, v in cases.items()}


def _uses(uses: Sequence[Use]) -> list[dict[str, Any]]:
    return [
        {
            "instruction": use.instruction,
            "count": use.count,
            "file": use.place.file,
            "line": use.place.line,
            "text": use.place.text,
        }
        for use in uses
    ]


def _mode(mode: ModeCode) -> dict[str, Any]:
    return {
        "mode": mode.result.mode,
        "instructions": _uses(mode.uses),
        "half_arithmetic": mode.half,
        "speedup": speedup_json(mode.gain),
    }


def _effect(effect: Effect) -> dict[str, Any]:
    return {
        "part": effect.part,
        "flag": switch(effect.part),
        "removes": _uses([use for change in effect.changes for use in change.removed]),
        "adds": _uses([use for change in effect.changes for use in change.added]),
        "speedup": speedup_json(effect.gain),
    }


def _explanation(explanation: Explanation) -> dict[str, Any]:
    advice = explanation.advice
    return {
        "kernel": explanation.kernel.name,
        "dtype": explanation.kernel.dtype.name,
        "blame": [
            {"mode": b.mode, "regime": b.regime.name, "how": b.how, "parts": list(b.parts)}
            for b in explanation.blames
        ],
        "origins": [origin_json(origin) for origin in explanation.origins],
        "unexplained": [unexplained_json(each) for each in explanation.unexplained],
        "parts": [_effect(effect) for effect in explanation.effects],
        "modes": [_mode(mode) for mode in explanation.modes],
        "advice": advice
        and {
            "flags": list(advice.flags),
            "parts": ordered(advice.parts),
            "max_ulp": advice.result.max_ulp,
            "exhaustive": advice.result.exhaustive,
            "speedup": speedup_json(advice.gain),
        },
    }


def document(report: Report, explanations: Sequence[Explanation]) -> dict[str, Any]:
    return {**json_document(report), "explanations": [_explanation(own) for own in explanations]}
