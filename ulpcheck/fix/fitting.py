"""Fits a series' coefficients to an interval, where fewer of them then reach further."""

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ulpcheck.fix.probe import Probe
from ulpcheck.fix.series import Series, expand
from ulpcheck.floats.dtypes import Array
from ulpcheck.formula.terms import Term, apply, to_expression, variable
from ulpcheck.reference.arbiter import PRECISIONS, arbitrate
from ulpcheck.reference.definition import Reference
from ulpcheck.reference.host import evaluate

_DEGREES = range(2, 10)
_DISTANCES = 2.0 ** np.arange(-6, 4, 1 / 14)  # From the centre, of the points that are fitted.
_SHARE_OF_BUDGET = 0.15  # The rest is left for rounding.
_FINEST = 2.0**-40  # The fit is made in float64, which cannot do much better.


@dataclass(frozen=True)
class _Points:
    """The values that a polynomial should take, nearest to the centre first."""

    step: Array
    value: Array
    first: float  # The value at the centre, which is kept exact.

    def fit(self, degree: int, count: int) -> tuple[list[float], float]:
        """The coefficients for the nearest `count` points, and their largest relative error."""
        step, value = self.step[:count], self.value[:count]
        powers, scale = np.arange(1, degree + 1), np.abs(step).max()
        matrix = (step[:, None] / scale) ** powers / value[:, None]
        wanted = 1 - self.first / value
        solution = np.linalg.lstsq(matrix, wanted)[0]
        error = float(np.abs(matrix @ solution - wanted).max())
        return [self.first, *map(float, solution / scale**powers)], error

    def widest_fit(self, degree: int, tolerance: float) -> list[float]:
        """The coefficients that serve for the most points. Empty if they serve for too few."""
        counts = range(3 * degree, len(self.step) + 1)
        end = bisect.bisect(counts, False, key=lambda n: self.fit(degree, n)[1] > tolerance)
        return self.fit(degree, counts[end - 1])[0] if end else []


@np.errstate(all="ignore")
def fitted(formula: Term, probe: Probe, centres: Iterable[float]) -> list[Term]:
    """Polynomials for a formula of one argument, each as wide as its degree allows."""
    allowed = (probe.tolerance / np.abs(probe.hi))[~probe.ignored]
    allowed = allowed[allowed < 1]
    if len(probe.args) > 1 or not len(allowed) or np.median(allowed) < _FINEST:
        return []
    tolerance = _SHARE_OF_BUDGET * float(np.median(allowed))
    found = []
    for branch, centre in itertools.product(_branches(formula), centres):
        if series := expand(branch, variable("x"), centre):
            for points in _sides(branch, series, centre, probe):
                fits = (points.widest_fit(degree, tolerance) for degree in _DEGREES)
                found += [series.term(coefficients) for coefficients in fits if coefficients]
    return list(dict.fromkeys(found))


def _branches(formula: Term) -> list[Term]:
    if formula.op != "where":
        return [formula]
    return [branch for operand in formula.operands[1:] for branch in _branches(operand)]


def _sides(formula: Term, series: Series, centre: float, probe: Probe) -> Iterator[_Points]:
    """The points above the centre, those below it, and both, as far as the inputs go."""
    offset = np.stack([_DISTANCES, -_DISTANCES], axis=1).ravel()
    x = 1 / offset if math.isinf(centre) else centre + offset * (abs(centre) or 1)
    inside = (np.nanmin(probe.values["x"]) <= x) & (x <= np.nanmax(probe.values["x"]))
    values, offset = {"x": x[inside]}, offset[inside]
    if not len(offset):
        return
    polynomial = to_expression(apply("divide", formula, series.term([1.0])), "")
    exact = arbitrate(Reference("", ("x",), polynomial), values, PRECISIONS[0])
    value, step = np.ldexp(exact.hi, exact.scale), evaluate(to_expression(series.step, ""), values)
    known = (exact.radius < np.abs(exact.hi) * _FINEST) & np.isfinite(step + value + 1 / value)
    is_even = series.step.op == "multiply"
    for side in [known] if is_even else [known & (offset > 0), known & (offset < 0), known]:
        yield _Points(step[side], value[side], series.coefficients[0])
