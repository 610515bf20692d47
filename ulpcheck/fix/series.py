"""Replaces a formula by the first terms of its power series, near a point or at infinity."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from flint import arb, arb_series, ctx, fmpq

from ulpcheck.formula.terms import Product, Term, apply, multiply, number, total
from ulpcheck.reference.precision import working_precision

_BITS, _LENGTH = 320, 28
_TERMS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12)  # How many terms a candidate may have.
_NEGLIGIBLE = 2.0**-200  # A coefficient within this of 0 is one that cancelled.


class _NoSeries(Exception):
    """The formula has no series in whole powers at this point."""


@dataclass(frozen=True)
class _Laurent:
    """t^shift times a power series in t, whose first coefficient is not 0."""

    shift: int
    series: Any

    @staticmethod
    def of(series: Any, shift: int = 0) -> "_Laurent":
        coefficients = [arb(0) if abs(c) < _NEGLIGIBLE and 0 in c else c for c in series.coeffs()]
        zeros = next((i for i, c in enumerate(coefficients) if not c.is_zero()), None)
        if zeros is None or not all(c.is_finite() for c in coefficients):
            raise _NoSeries
        return _Laurent(shift + zeros, arb_series(coefficients[zeros:], series.prec - zeros))

    def times_t_to(self, shift: int) -> Any:
        """The power series that gives this one when it is multiplied by t^shift."""
        zeros = self.shift - shift
        if zeros < 0:
            raise _NoSeries
        return arb_series([0] * zeros + self.series.coeffs(), self.series.prec + zeros)

    @property
    def sign(self) -> int:
        return 1 if self.series.coeffs()[0] > 0 else -1


def _add(a: _Laurent, b: _Laurent) -> _Laurent:
    shift = min(a.shift, b.shift)
    return _Laurent.of(a.times_t_to(shift) + b.times_t_to(shift), shift)


def _root(a: _Laurent, degree: int) -> _Laurent:
    if a.shift % degree or (a.sign < 0 and degree == 2):
        raise _NoSeries
    return _Laurent.of(((a.series * a.sign).log() / degree).exp() * a.sign, a.shift // degree)


def _multiply(a: _Laurent, b: _Laurent) -> _Laurent:
    return _Laurent.of(a.series * b.series, a.shift + b.shift)


# abs and the roots are right for t > 0. A candidate is measured, so it is used only where it holds.
_ALGEBRAIC: dict[str, Callable[..., _Laurent]] = {
    "add": _add,
    "multiply": _multiply,
    "divide": lambda a, b: _Laurent.of(a.series / b.series, a.shift - b.shift),
    "negative": lambda a: _Laurent(a.shift, -a.series),
    "abs": lambda a: _Laurent(a.shift, a.series * a.sign),
    "sqrt": lambda a: _root(a, 2),
    "cbrt": lambda a: _root(a, 3),
    "hypot": lambda a, b: _root(_add(_multiply(a, a), _multiply(b, b)), 2),
}
_ANALYTIC: dict[str, Callable[..., Any]] = {
    "exp": lambda s: s.exp(),
    "exp2": lambda s: (s * arb(2).log()).exp(),
    "exp10": lambda s: (s * arb(10).log()).exp(),
    "expm1": lambda s: s.exp() - 1,
    "log": lambda s: s.log(),
    "log2": lambda s: s.log() / arb(2).log(),
    "log10": lambda s: s.log() / arb(10).log(),
    "log1p": lambda s: (s + 1).log(),
    "power": lambda s, y: (s.log() * y).exp(),
    "sin": lambda s: s.sin(),
    "cos": lambda s: s.cos(),
    "tan": lambda s: s.tan(),
    "sinpi": lambda s: s.sin_pi(),
    "cospi": lambda s: s.cos_pi(),
    "arcsin": lambda s: s.asin(),
    "arccos": lambda s: s.acos(),
    "arctan": lambda s: s.atan(),
    "sinh": lambda s: (s.exp() - (-s).exp()) / 2,
    "cosh": lambda s: (s.exp() + (-s).exp()) / 2,
    "tanh": lambda s: 1 - 2 / ((2 * s).exp() + 1),
    "arcsinh": lambda s: (s + (s * s + 1).sqrt()).log(),
    "arctanh": lambda s: ((1 + s) / (1 - s)).log() / 2,
    "erf": lambda s: s.erf(),
    "erfc": lambda s: s.erfc(),
    "ndtr": lambda s: (-s / arb(2).sqrt()).erfc() / 2,
    "gamma": lambda s: s.gamma(),
    "gammaln": lambda s: s.lgamma(),
}


def _expand(term: Term, known: dict[Term, _Laurent]) -> _Laurent:
    if term not in known:
        operands = [_expand(operand, known) for operand in term.operands]
        if term.number is not None:
            known[term] = _Laurent.of(arb_series([fmpq(*term.number.as_integer_ratio())]))
        elif term.op == "pi":
            known[term] = _Laurent.of(arb_series([arb.pi()]))
        elif term.op in _ALGEBRAIC:
            known[term] = _ALGEBRAIC[term.op](*operands)
        elif term.op in _ANALYTIC:
            known[term] = _Laurent.of(_ANALYTIC[term.op](*(a.times_t_to(0) for a in operands)))
        else:
            raise _NoSeries
    return known[term]


def coefficients(term: Term, argument: Term, centre: float) -> tuple[int, list[float]] | None:
    """The lowest power of t in the term's series, and the coefficients from there up.

    t is `argument - centre`, or `1 / argument` if the centre is infinite.
    """
    with working_precision(_BITS):
        before, ctx.cap = ctx.cap, _LENGTH
        try:
            if math.isinf(centre):
                start = _Laurent(-1, arb_series([1]))
            else:
                start = _Laurent.of(arb_series([centre, 1]))
            found = _expand(term, {argument: start})
        except (_NoSeries, ValueError, ZeroDivisionError):
            return None
        finally:
            ctx.cap = before
        values = [float(c) for c in found.series.coeffs()]
    return (found.shift, values) if all(map(math.isfinite, values)) else None


def truncations(term: Term, argument: Term, centre: float) -> Iterator[Term]:
    """The term's series in `argument`, cut off after more and more terms."""
    found = coefficients(term, argument, centre)
    if found is None or abs(found[0]) > 8:
        return
    shift, values = found
    t = argument
    if math.isinf(centre):
        t = apply("divide", number(1), argument)
    elif centre:
        t = total([argument, number(-Fraction(centre))])
    step = t
    if not any(values[1::2]):
        step, values = multiply(t, t), values[::2]
    for count in _TERMS:
        if count <= len(values) and values[count - 1]:
            polynomial = _horner(values[:count], step)
            yield _times_power(polynomial, argument if math.isinf(centre) else t, shift, centre)


def _horner(values: Sequence[float], step: Term) -> Term:
    result = number(Fraction(values[-1]))
    for value in reversed(values[:-1]):
        result = Product(Fraction(1), (step,)).times(result.product).term()
        if value:
            result = total([number(Fraction(value)), result])
    return result


def _times_power(polynomial: Term, t: Term, shift: int, centre: float) -> Term:
    """One factor at a time, so that no power of t overflows or underflows by itself."""
    multiplies = (shift > 0) != math.isinf(centre)
    for _ in range(abs(shift)):
        if not multiplies:
            polynomial = apply("divide", polynomial, t)
        elif polynomial.number == 1:
            polynomial = t
        else:
            polynomial = multiply(t, polynomial)
    return polynomial


def nearest_zero(term: Term, argument: Term, start: float) -> float | None:
    """A zero of the term near `start`, by Newton's method."""
    for _ in range(8):
        found = coefficients(term, argument, start)
        if found is None or found[0] < 0 or len(found[1]) < 2:
            return None
        shift, values = found
        if shift or not values[1]:
            return start if shift else None
        start -= values[0] / values[1]
    return start if math.isfinite(start) else None
