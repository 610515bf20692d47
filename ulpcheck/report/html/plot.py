"""Plots a result's error against x as inline SVG.

Shapes are drawn in columns and stretched to fit. Text is placed by percentage, so that it keeps
its size on any screen.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

import numpy as np

from ulpcheck.floats.dtypes import Array
from ulpcheck.model.budget import Budget
from ulpcheck.model.result import Result
from ulpcheck.report.profile import Axis, Profile, axis_for, largest, profile, touched
from ulpcheck.report.status import ResultStatus
from ulpcheck.report.wording import results
from ulpcheck.report.wording.text import printable

_COLUMNS, _END = 320, 5
_TOP, _HEIGHT, _SCALE, _LANE = 8, 130, 22, 21  # Pixels.
_CEILING = 1e20  # Larger errors reach the top of the plot.
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

# The narrowest plot that shows each class of label, and the room that a character takes, in pixels.
_NARROWEST = {"": 270, "wide": 420}
_CHARACTER = 6.5


@dataclass(frozen=True)
class Frame:
    """The scales that a kernel's modes share."""

    axis: Axis
    signs: tuple[bool, ...]  # Which halves there are, from the left: True for negative x.
    top: float

    @property
    def columns(self) -> int:
        return self.axis.columns * len(self.signs)

    def cover(self, own: Profile) -> Array:
        half = self.axis.cover(own.exponent)
        halves = [(half[:, ::-1] if s else half) & (own.negative == s)[:, None] for s in self.signs]
        return np.concatenate(halves, axis=1)

    def height(self, errors: Array | float) -> Array:
        """Pixels above the axis. The scale is stretched at the bottom, where budgets lie."""

        def scaled(error: Array | float) -> Array:
            return np.asarray(np.log1p(np.log1p(np.clip(error, 0, self.top)) / 3))

        return np.asarray(np.maximum(np.rint(_HEIGHT * scaled(errors) / scaled(self.top)), 1), int)

    def ticks(self) -> Iterator[tuple[float, str]]:
        """Fractions of the width, and their labels."""
        if len(self.signs) == 2 and self.axis.zeros:
            yield 0.5, "0"
        for place, label in self.axis.ticks():
            for half, negative in enumerate(self.signs):
                if label != "0" or len(self.signs) == 1:
                    at = place / self.axis.columns
                    sign = "−" if negative and label != "0" else ""
                    yield (half + (1 - at if negative else at)) / len(self.signs), sign + label


def ulp_bound(budget: Budget, in_noise: bool = False) -> float:
    """The largest error that a budget is sure to pass, or -1 if it has no such bound."""
    slack = {"noise": 0.0} if in_noise else {"ulp": 0.0, "distance": 0.5}
    limits = [
        bound.limit + slack[bound.metric]
        for bound in budget.bounds
        if bound.metric in slack and isinstance(bound.limit, int | float)
    ]
    return -1 if budget.accept else max(limits, default=-1)


def _frame(results: Sequence[Result], profiles: Sequence[Profile]) -> Frame:
    # A range that ends at zero takes in both zeros, which is no reason to draw the other half.
    def sides(keep: Sequence[Array]) -> tuple[bool, ...]:
        seen = np.concatenate([own.negative[k] for own, k in zip(profiles, keep, strict=True)])
        return tuple(side for side in (True, False) if side in seen)

    signs = sides([own.exponent > -np.inf for own in profiles]) or (True, False)
    axis = axis_for(profiles, _COLUMNS // len(signs), _END * 2 // len(signs))
    errors = [float(own.error.max(initial=0)) for own in profiles]
    bounds = [
        ulp_bound(regime.budget, bool(result.definition.rows))
        for result in results
        for regime in result.regimes
    ]
    return Frame(axis, signs, min(max(1.0, *errors, *bounds), _CEILING) * 1.3)


def _runs(values: Array) -> Iterator[tuple[int, int, int]]:
    """The start, length and value of each stretch that is not 0."""
    start = 0
    for value, run in itertools.groupby(values.astype(int).tolist()):
        length = len(list(run))
        if value:
            yield start, length, value
        start += length


def _bars(heights: Array) -> str:
    """One outline for each unbroken stretch, since bars that only touch would show seams."""
    path = ""
    for start, length, _ in _runs(heights > 0):
        steps = _runs(heights[start : start + length])
        outline = "".join(f"V{_HEIGHT - height}h{width}" for _, width, height in steps)
        path += f"M{start} {_HEIGHT}{outline}V{_HEIGHT}z"
    return path


def _path(kind: str, outline: str) -> str:
    return f'<path class="{kind}" d="{outline}"/>' if outline else ""


def _power(label: str) -> str:
    head, mark, exponent = label.replace("inf", "∞").partition("1e")
    return f"{head}10{exponent.translate(_SUPERSCRIPTS)}" if mark else head


def _scale(frame: Frame) -> tuple[str, str]:
    """The tick marks, in columns, and their labels."""
    taken: dict[float, int] = {}
    marks = labels = ""
    for kind, width in _NARROWEST.items():
        outline = ""
        for at, plain in frame.ticks():
            label = _power(plain)
            size = len(label.lstrip("−")) + 2  # The same for both signs, so that the halves match.
            if all(abs(at - x) * width >= _CHARACTER * (size + n) / 2 for x, n in taken.items()):
                taken[at] = size
                outline += f"M{at * frame.columns:.1f} {_HEIGHT}v4"
                attribute = f" class={kind}" if kind else ""
                labels += f'<text x="{at:.1%}"{attribute}>{label}</text>'
        marks += _path(f"ticks {kind}", outline)
    return marks, f'<g class="x" transform="translate(0 {_TOP + _HEIGHT + 16})">{labels}</g>'


def _grid(frame: Frame) -> Iterator[str]:
    usual = (1, 4, 0.5, 2) if frame.top < 100 else (1, 10, 100)
    powers = (3, 6, 9, 12, 15, 18) if frame.top > 1e5 else (3, 4)
    taken = [0]
    for error in (*usual, 10, *(10**power for power in powers)):
        height = int(frame.height(error))
        if error <= frame.top and all(abs(height - other) >= 14 for other in taken):
            taken.append(height)
            label = _power(f"1e{round(math.log10(error))}") if error >= 1000 else error
            y = _TOP + _HEIGHT - height
            yield f'<line x2="100%" y1="{y}" y2="{y}"/>'
            yield f'<text class="y" x="-6" y="{y + 4}">{label}</text>'


def _lanes(mode: ResultStatus, own: Profile) -> Iterator[tuple[str, str, Array]]:
    """Each lane's label and kind, and the rows of the profile that it marks."""
    result = mode.result
    if own.wrong_class.any():
        allowed = not (own.wrong_class & own.failing).any()
        yield "✕ wrong class, allowed" if allowed else "✕ wrong class", "wrong", own.wrong_class
    for regime in result.regimes:
        status = mode.status_of(regime)
        if status != "pass" and not regime.passed:
            rows = own.failing & (own.regime == result.definition.regimes.index(regime.regime))
            name = printable(regime.name)
            yield f"{name} (known)" if status == "known" else name, status, rows


def _plot(mode: ResultStatus, own: Profile, frame: Frame) -> str:
    result, cover = mode.result, frame.cover(own)
    errors = largest(cover, own.error)
    heights = np.where(errors >= 0, frame.height(errors), 0)
    failing = largest(cover[own.failing], own.error[own.failing])
    failing = np.where(failing >= 0, frame.height(failing), 0)
    bounds = np.array(
        [ulp_bound(budget, bool(result.definition.rows)) for budget in result.build.budgets]
    )[own.regime]
    # Where regimes share a column, the line is that of the worst row, or of the worst that fails.
    order = np.lexsort((-bounds, own.error, own.failing))
    bound = np.append(bounds[order], -1)[largest(cover[order], np.arange(len(order)))]
    line = _runs(np.where(bound >= 0, frame.height(bound), 0))
    marks, labels = _scale(frame)
    shapes = [
        marks,
        _path("within", _bars(np.where(heights > failing, heights, 0))),
        _path("over", _bars(failing)),
        _path("budget", "".join(f"M{x} {_HEIGHT - y}h{width}" for x, width, y in line)),
    ]
    names, y = [], _HEIGHT + _SCALE
    for label, kind, rows in _lanes(mode, own):
        y += _LANE
        runs = list(_runs(touched(cover, rows)))
        shapes.append(_path("lane", f"M0 {y - 4}h{frame.columns}v4H0z"))
        shapes.append(_path(kind, "".join(f"M{x} {y - 4}h{w}v4h-{w}z" for x, w, _ in runs)))
        names.append(f'<text class="name" y="{_TOP + y - 7}">{escape(label)}</text>')
    label = escape(f"Error against x for {results.title(result)}: {mode.verdict}")
    base = _TOP + _HEIGHT
    return (
        f'<svg class="plot" width="100%" height="{_TOP + y + 2}" role="img" aria-label="{label}">'
        f'{"".join(_grid(frame))}<svg y="{_TOP}" width="100%" height="{y}" '
        f'viewBox="0 0 {frame.columns} {y}" preserveAspectRatio="none">{"".join(shapes)}</svg>'
        f'<line class="base" x2="100%" y1="{base}" y2="{base}"/>'
        f"{labels}{''.join(names)}</svg>"
    )


def plots(modes: Sequence[ResultStatus]) -> list[str]:
    """Plot each mode of one kernel at one dtype, all on the same scales."""
    results = [mode.result for mode in modes]
    profiles = [profile(result) for result in results]
    frame = _frame(results, profiles)
    if not frame.columns:
        return [""] * len(results)
    if len(frame.signs) == 1:
        profiles = [
            dataclasses.replace(own, negative=np.full_like(own.negative, frame.signs[0]))
            for own in profiles
        ]
    return [_plot(mode, own, frame) for mode, own in zip(modes, profiles, strict=True)]
