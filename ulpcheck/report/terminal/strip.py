"""Draws error by magnitude in a terminal."""

from collections.abc import Sequence

import numpy as np
from rich.cells import cell_len, set_cell_size
from rich.text import Text

from ulpcheck.model.result import Result
from ulpcheck.report.profile import Axis, Profile, axis_for, largest, profile, touched
from ulpcheck.report.terminal.layout import BARS, WIDTH, paragraph
from ulpcheck.report.wording.text import brief, printable

OVER_BUDGET, WRONG_CLASS = "^", "!"

# The largest error that each bar but the last stands for.
_LEVELS = ("0.5", "1", "2", "4", "16", "1e3", "1e6")
_LONGEST_LABEL = 16


def _rows(label: str, own: Profile, axis: Axis) -> list[Text]:
    cover = axis.cover(own.exponent)
    errors = largest(cover, own.error)
    levels = np.searchsorted([float(level) for level in _LEVELS], errors)
    failing, wrong = touched(cover, own.failing), touched(cover, own.wrong_class)
    bars, marks = Text(label), Text(" " * cell_len(label))
    for error, level, fails, is_wrong in zip(errors, levels, failing, wrong, strict=True):
        bars.append(BARS[level] if error >= 0 else " ", "red" if fails else "green")
        mark = WRONG_CLASS if is_wrong else OVER_BUDGET if fails else " "
        marks.append(mark, "red" if fails else "dim")
    bars.rstrip()
    marks.rstrip()
    return [bars, marks] if marks else [bars]


def _scale(axis: Axis, indent: int) -> list[Text]:
    rule, labels = ["─"] * axis.columns, [" "] * axis.columns
    for place, label in axis.ticks():
        column = min(int(place), axis.columns - 1)
        start = min(max(column - len(label) // 2, 0), axis.columns - len(label))
        if set(labels[max(start - 2, 0) : start + len(label) + 2]) == {" "}:
            rule[column] = "┬"
            labels[start : start + len(label)] = label
    rows = (" " * indent + "".join(rule), "|x|".ljust(indent) + "".join(labels).rstrip())
    return [Text(row, "dim") for row in rows]


def strip(results: Sequence[Result]) -> list[Text]:
    """Draw the modes of one kernel at one dtype, on one axis."""
    profiles = [profile(result) for result in results]
    names = [printable(result.mode) for result in results]
    width = min(max(len("precise"), *map(cell_len, names)), _LONGEST_LABEL)
    axis = axis_for(profiles, WIDTH - width - 2, end=2)
    if not axis.columns:
        return []
    first = results[0]
    lines = paragraph(f"{brief(first.kernel)} · {first.dtype} · largest error by |x|", "bold")
    for name, own in zip(names, profiles, strict=True):
        lines += _rows(f"{set_cell_size(name, width)}  ", own, axis)
    return lines + _scale(axis, width + 2)


def strip_legend() -> Text:
    steps = "  ".join(f"{bar} {level}" for bar, level in zip(BARS, (*_LEVELS, "more"), strict=True))
    return Text(
        f"ULP up to: {steps}   {OVER_BUDGET} over budget   {WRONG_CLASS} wrong class", "dim"
    )
