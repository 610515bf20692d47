"""Replaces a formula by the first terms of its power series, near a point or at infinity."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from flint import arb, arb_series, ctx, fmpq

from ulpcheck.formula.terms import Product, Term, apply, multiply, number, total
from ulpcheck.reference.precision import working_precision

_BITS, _LENGTH = 320, 28
_TERMS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16)  # How many terms a candidate may have.
_ROOTS = {1: (), 2: ("sqrt",), 3: ("cbrt",), 4: ("sqrt", "sqrt")}  # How each degree is spelt.
_HIGHEST_POWER = 8  # That a series may start with.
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


def _number(value: Any) -> _Laurent:
    return _Laurent.of(arb_series([value]))


def _arctan(a: _Laurent) -> _Laurent:
    if a.shift >= 0:
        return _Laurent.of(a.times_t_to(0).atan())
    inverse = _Laurent(-a.shift, 1 / a.series)
    return _Laurent.of(a.sign * arb.pi() / 2 - inverse.times_t_to(0).atan())


def _plus_root(a: _Laurent, b: int) -> _Laurent:
    """a + sqrt(a * a + b)."""
    return _add(a, _root(_add(_multiply(a, a), _number(b)), 2))


# Each of these functions is a logarithm: what it is the logarithm of, and its base.
_LOGARITHMS: dict[str, tuple[Callable[[_Laurent], _Laurent], int | None]] = {
    "log": (lambda a: a, None),
    "log2": (lambda a: a, 2),
    "log10": (lambda a: a, 10),
    "log1p": (lambda a: _add(a, _number(1)), None),
    "arcsinh": (lambda a: _plus_root(a, 1), None),
    "arccosh": (lambda a: _plus_root(a, -1), None),
}
# abs and the roots are right for t > 0. A candidate is measured, so it is used only where it holds.
_OF_LAURENT: dict[str, Callable[..., _Laurent]] = {
    "add": _add,
    "multiply": _multiply,
    "fma": lambda a, b, c: _add(_multiply(a, b), c),
    "divide": lambda a, b: _Laurent.of(a.series / b.series, a.shift - b.shift),
    "negative": lambda a: _Laurent(a.shift, -a.series),
    "abs": lambda a: _Laurent(a.shift, a.series * a.sign),
    "arctan": _arctan,
    "sqrt": lambda a: _root(a, 2),
    "cbrt": lambda a: _root(a, 3),
    "hypot": lambda a, b: _root(_add(_multiply(a, a), _multiply(b, b)), 2),
}
_OF_POWER_SERIES: dict[str, Callable[..., Any]] = {
    "exp": lambda s: s.exp(),
    "exp2": lambda s: (s * arb(2).log()).exp(),
    "exp10": lambda s: (s * arb(10).log()).exp(),
    "expm1": lambda s: s.exp() - 1,
    "power": lambda s, y: (s.log() * y).exp(),
    "sin": lambda s: s.sin(),
    "cos": lambda s: s.cos(),
    "tan": lambda s: s.tan(),
    "sinpi": lambda s: s.sin_pi(),
    "cospi": lambda s: s.cos_pi(),
    "arcsin": lambda s: s.asin(),
    "arccos": lambda s: s.acos(),
    "sinh": lambda s: (s.exp() - (-s).exp()) / 2,
    "cosh": lambda s: (s.exp() + (-s).exp()) / 2,
    "tanh": lambda s: 1 - 2 / ((2 * s).exp() + 1),
    "arctanh": lambda s: ((1 + s) / (1 - s)).log() / 2,
    "erf": lambda s: s.erf(),
    "erfc": lambda s: s.erfc(),
    "ndtr": lambda s: (-s / arb(2).sqrt()).erfc() / 2,
    "gamma": lambda s: s.gamma(),
    "gammaln": lambda s: s.lgamma(),
}


def _expand(term: Term, known: dict[Term, _Laurent], log_t: int) -> _Laurent:
    """The term's series. `log_t` stands for log(t), which has to cancel for there to be one."""
    if term not in known:
        operands = [_expand(operand, known, log_t) for operand in term.operands]
        if term.number is not None:
            known[term] = _number(fmpq(*term.number.as_integer_ratio()))
        elif term.op == "pi":
            known[term] = _number(arb.pi())
        elif term.op in _LOGARITHMS:
            inside, base = _LOGARITHMS[term.op]
            a = inside(*operands)
            natural = a.series.log() + a.shift * log_t
            known[term] = _Laurent.of(natural / arb(base).log() if base else natural)
        elif term.op in _OF_LAURENT:
            known[term] = _OF_LAURENT[term.op](*operands)
        elif term.op in _OF_POWER_SERIES:
            known[term] = _Laurent.of(
                _OF_POWER_SERIES[term.op](*(a.times_t_to(0) for a in operands))
            )
        else:
            raise _NoSeries
    return known[term]


def _coefficients(
    term: Term, argument: Term, centre: float, root: int = 1
) -> tuple[int, list[float]] | None:
    """The lowest power of t in the term's series, and the coefficients from there up.

    t to the power `root` is `argument - centre`, or `1 / argument` if the centre is infinite.
    """
    with working_precision(_BITS):
        before, ctx.cap = ctx.cap, _LENGTH * root
        try:
            if math.isinf(centre):
                start = _Laurent(-root, arb_series([1]))
            else:
                start = _Laurent.of(arb_series([centre, *[0] * (root - 1), 1]))
            trials = (1, 3) if any(part.op in _LOGARITHMS for part in term.parts) else (1,)
            found = [_expand(term, {argument: start}, log_t) for log_t in trials]
        except (_NoSeries, ValueError, ZeroDivisionError):
            return None
        finally:
            ctx.cap = before
        values, *others = ([float(c) for c in each.series.coeffs()] for each in found)
    if all(map(math.isfinite, values)) and all(other == values for other in others):
        return found[0].shift, values
    return None


@dataclass(frozen=True)
class Series:
    """A power of the distance from a centre, times a polynomial in `step`."""

    step: Term
    coefficients: Sequence[float]
    factors: tuple[Term, ...]  # The power is their product, or with `divides` 1 over it.
    divides: bool

    def term(self, coefficients: Sequence[float]) -> Term:
        """The series with these coefficients, by Horner's rule."""
        result = number(Fraction(coefficients[-1]))
        for value in reversed(coefficients[:-1]):
            result = Product(Fraction(1), (self.step,)).times(result.product).term()
            if value:
                result = total([number(Fraction(value)), result])
        # One factor at a time, so that no power overflows or underflows by itself.
        for factor in self.factors:
            if self.divides:
                result = apply("divide", result, factor)
            else:
                result = factor if result.number == 1 else multiply(factor, result)
        return result

    def truncations(self) -> Iterator[Term]:
        """The series, cut off after more and more terms."""
        for count in _TERMS:
            if count <= len(self.coefficients) and self.coefficients[count - 1]:
                yield self.term(self.coefficients[:count])


def expand(term: Term, argument: Term, centre: float) -> Series | None:
    """The term's series in whole powers of `argument - centre`, or else in powers of its root."""
    has_roots = any(part.op in ("sqrt", "cbrt") for part in term.parts)
    for root in _ROOTS if has_roots else (1,):
        found = _coefficients(term, argument, centre, root)
        if found and abs(found[0]) <= _HIGHEST_POWER * root:
            return _series(argument, centre, root, *found)
    return None


def _series(argument: Term, centre: float, root: int, shift: int, values: list[float]) -> Series:
    base = argument
    if centre and math.isfinite(centre):
        base = total([argument, number(-Fraction(centre))])
    rooted = functools.reduce(lambda inner, op: apply(op, inner), _ROOTS[root], base)
    stride = math.gcd(2 * root, *(i for i, value in enumerate(values) if value))
    stride = 1 if stride % root else stride
    step = rooted if stride < root else base
    if math.isinf(centre):
        step = apply("divide", number(1), step)
    if stride > root:
        step = multiply(step, step)
    whole, fraction = divmod(abs(shift), root)
    factors = (rooted,) * fraction + (base,) * whole
    return Series(step, values[::stride], factors, divides=(shift > 0) == math.isinf(centre))


def nearest_zero(term: Term, argument: Term, start: float) -> float | None:
    """A zero of the term near `start`, by Newton's method."""
    for _ in range(8):
        found = _coefficients(term, argument, start)
        if found is None or found[0] < 0 or len(found[1]) < 2:
            return None
        shift, values = found
        if shift or not values[1]:
            return start if shift else None
        start -= values[0] / values[1]
    return start if math.isfinite(start) else None
