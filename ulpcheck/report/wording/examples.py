"""Which input a report shows, and what goes wrong there in two or three words."""

import math

from ulpcheck.errors import counted
from ulpcheck.floats.dtypes import F32
from ulpcheck.model.flags import flushes_to_zero
from ulpcheck.model.harm import harm, worst_first
from ulpcheck.model.result import Example, Figures, RegimeResult, Result
from ulpcheck.model.tally import WRONG_CLASSES
from ulpcheck.report.wording.numbers import exact_value
from ulpcheck.report.wording.rows import row_condition

EVENT_PHRASES = {
    "nan_for_number": "returns NaN",
    "number_for_nan": "misses a NaN",
    "inf_for_finite": "overflows",
    "missed_inf": "misses an inf",
    "flushes": "flushes",
    "wrong_zero_sign": "wrong sign of 0",
    "not_judged": "not judged",
    "undecided": "undecided",
}


def _mode_flushes(result: Result, example: Example) -> bool:
    """Whether the kernel was compiled to flush a subnormal that this input involves.

    A result alone cannot show it: an intermediate that overflows or cancels gives the same zero.
    """
    source, kernel = result.build.source, result.definition
    by_flags = source.takes_flags and flushes_to_zero(result.build.mode.flags)
    if not (by_flags or source.flushed_dtypes):
        return False
    values = (*example.args, float(exact_value(example)))
    dtypes = (*kernel.arguments.values(), kernel.dtype)
    # The flag is for float32, whose subnormals are those of bfloat16 too.
    return any(
        0 < abs(value) < dtype.smallest_normal == F32.smallest_normal
        for value, dtype in zip(values, dtypes, strict=True)
        if dtype.is_float
    )


def what_happens(result: Result, example: Example) -> str:
    """What goes wrong at an example, and for a row kernel in which row."""
    effect = what_goes_wrong(result, example)
    return f"{effect} {row_condition(example.row)}" if example.row else effect


def what_goes_wrong(result: Result, example: Example) -> str:
    if example.row and "number_for_nan" in example.events:
        return "loses the NaN"
    for event in ("undecided", *WRONG_CLASSES, "flushes"):
        if event in example.events:
            if event == "flushes" and not _mode_flushes(result, example):
                return "returns 0" if example.got == 0 else "subnormal as 0"
            return EVENT_PHRASES[event]
    if not example.errors.get("distance"):
        return EVENT_PHRASES[example.events[0]] if example.events else "rounds"
    if example.got == 0:
        return "returns 0"
    if example.exact.strip("-") != "0" and (example.got < 0) != example.exact.startswith("-"):
        return "wrong sign"
    lost = math.ceil(math.log2(max(example.errors["ulp"], 1))) + 1
    return "no right digit" if example.errors["rel"] > 0.5 else f"loses {counted(lost, 'bit')}"


def kind_of_failure(example: Example) -> tuple[str | int, ...]:
    """Equal for two failures of one class whose harm has the same order of magnitude."""
    size = harm(example)
    classes = (kind for kind in WRONG_CLASSES if kind in example.events)
    return (*classes, round(math.log10(size)) if size else "harmless")


def shown_example(figures: Figures) -> Example | None:
    """The input that best shows why these figures fail: the failure that matters most."""
    regimes = worst_first(figures) if isinstance(figures, Result) else [figures]
    if regimes and isinstance(regimes[0], RegimeResult) and regimes[0].gravest:
        return regimes[0].gravest
    failing = (example for example in figures.examples.values() if not example.passed)
    return figures.examples.get("failing") or next(failing, figures.worst)
