"""Each primitive in NumPy, with C's special values, and mended where SciPy loses accuracy."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from ulpcheck.floats.dtypes import Array, Dtype
from ulpcheck.formula.expression import Expression, Step
from ulpcheck.formula.functions import ROUNDINGS
from ulpcheck.reference.tables import hankel

PI = Fraction("3.14159265358979323846264338327950288419716939937510582097494459")


def run(expression: Expression, values: Mapping[str, Array]) -> Array:
    """The expression, rounded at every step. The result is a scalar if it is constant."""
    results: list[Array] = []
    with np.errstate(all="ignore"):
        for step in expression.steps:
            if step.operands:
                results.append(compute(step.op, [results[i] for i in step.operands]))
            else:
                results.append(values[step.name] if step.name else np.array(leaf(step)))
    return results[-1]


def leaf(step: Step) -> float:
    """The float64 nearest to a constant."""
    if step.op != "number":
        return math.pi if step.op == "pi" else float(step.op)
    try:
        return float(step.number)
    except OverflowError:
        return math.inf if step.number > 0 else -math.inf


def nearest(number: Fraction, kind: Any) -> Array:
    """The number to within an ULP of a float type, which may be wider than Python's."""
    shift = abs(number.numerator).bit_length() - number.denominator.bit_length()
    rest, total = number / Fraction(2) ** shift, kind(0)
    for _ in range(3):
        total += kind(float(rest))
        rest -= Fraction(float(rest))
    return np.asarray(np.ldexp(total, shift))


def compute(op: str, operands: Sequence[Array]) -> Array:
    if op in CANCELLING:
        return CANCELLING[op](*operands)[0]
    function = _MENDED.get(op) or getattr(np, op)
    return np.asarray(function(*operands))


def minimum(x: Array, y: Array) -> Array:
    """NaN if either is, and -0 is less than +0."""
    return np.where((x < y) | np.isnan(x) | ((x == y) & np.signbit(x)), x, y)


def grid_exponent(dtype: Dtype, x: Array) -> Array:
    """log2 of the gap between the dtype's values round x."""
    return np.asarray(np.maximum(np.frexp(x)[1] - dtype.precision, dtype.least_exponent))


def _round_to(dtype: Dtype, x: Array) -> Array:
    step = grid_exponent(dtype, x)
    rounded = np.ldexp(np.rint(np.ldexp(x, -step)), step)
    beyond = np.copysign(dtype.overflow_value, x)
    return np.where(np.abs(rounded) > dtype.largest, beyond, rounded)


def _scipy(name: str, x: Array) -> Array:
    import scipy.special

    return np.asarray(getattr(scipy.special, name)(x))


def _odd(whole: Array) -> Array:
    return np.asarray(np.rint(whole / 2) * 2 != whole)


def _sinpi(x: Array) -> Array:
    whole = np.rint(x)
    sine = np.sin(nearest(PI, x.dtype.type) * (x - whole))
    return np.where(x == whole, x * 0, np.where(_odd(whole), -sine, sine))


def _cospi(x: Array) -> Array:
    whole = np.rint(x)
    rest, pi = np.abs(x - whole), nearest(PI, x.dtype.type)
    cosine = np.where(rest < 0.25, np.cos(pi * rest), np.sin(pi * (0.5 - rest)))
    return np.asarray(np.where(_odd(whole), 0 - cosine, cosine))


def _logb(x: Array) -> Array:
    ordinary = np.isfinite(x) & (x != 0)
    return np.where(ordinary, np.frexp(x)[1] - 1, np.where(x == 0, -np.inf, np.abs(x)))


def _ieee_remainder(x: Array, y: Array) -> Array:
    size = np.abs(y)
    rest = np.fmod(np.abs(x), 2 * size)
    odd = rest >= size
    rest = np.where(odd, rest - size, rest)
    rest = np.where((2 * rest > size) | ((2 * rest == size) & odd), rest - size, rest)
    return np.asarray(np.where(np.signbit(x), -rest, rest))


def _power(x: Array, y: Array) -> Array:
    # Given a scalar 0.5, NumPy takes a square root, which differs at -0 and -inf.
    return np.asarray(np.power(np.where((y == 0.5) & ((x == 0) | np.isinf(x)), np.abs(x), x), y))


def _gaussian(x: Array, sign: int) -> Array:
    """exp(sign * x^2), without the rounding of the square."""
    x = np.minimum(np.abs(x), 30)
    head = x.astype(np.float32).astype(np.float64)
    return np.asarray(np.exp(sign * head * head) * np.exp(sign * (x - head) * (x + head)))


def _erfc(x: Array) -> Array:
    return np.where(x > 0.5, _scipy("erfcx", np.abs(x)) * _gaussian(x, -1), 1 - _scipy("erf", x))


def _erfcx(x: Array) -> Array:
    right = _scipy("erfcx", np.abs(x))
    return np.where(x < 0, 2 * _gaussian(x, 1) - right, right)


def _erfinv(x: Array) -> Array:
    # SciPy takes microseconds to refuse each argument outside the domain.
    return np.copysign(_scipy("erfinv", np.where(np.abs(x) > 1, np.nan, x)), x)


def _erfcinv(x: Array) -> Array:
    # SciPy halves x, which rounds a subnormal. There, iterate on log(erfcx(v)) - v^2 = log(x).
    tiny = (x > 0) & (x < 1e-300)
    v = _scipy("erfcinv", np.where(tiny, 1e-300, x))
    for _ in range(6 if tiny.any() else 0):
        v = np.where(tiny, np.sqrt(np.log(_scipy("erfcx", v)) - np.log(x)), v)
    return np.asarray(np.where((x >= 0.5) & (x <= 1.5), _erfinv(1 - x), v) + 0.0)


def _gamma(x: Array) -> Array:
    v = _scipy("gamma", x)
    return np.where(x < -30, np.where(x == np.rint(x), np.nan, np.copysign(v, _sinpi(x))), v)


def _modified_bessel(order: int, x: Array) -> Array:
    half = np.exp(np.abs(x) / 2)
    v = np.where(np.isinf(x), np.inf, _scipy(f"i{order}e", np.abs(x)) * half * half)
    return np.copysign(v, x) if order else np.where(x == 0, 1.0, v)


def _gammaln(x: Array) -> tuple[Array, Array]:
    v = np.where(np.abs(x) < 1e-20, -np.log(np.abs(x)), _scipy("gammaln", x))
    v = np.where(np.isinf(x), np.inf, v)
    return v, np.abs(v) + np.where(x > 0, 0.125, 0.25)


def _digamma(x: Array) -> tuple[Array, Array]:
    right = _scipy("digamma", np.where(x < 0, 1 - x, x))
    reflected = np.where(x == np.rint(x), np.nan, right - np.pi * _cospi(x) / _sinpi(x))
    v = np.where(x < 0, reflected, right)
    return v, np.abs(v) + np.where(x < 0, np.abs(right) + 1, 0.25)


def _bessel(name: str, x: Array) -> tuple[Array, Array]:
    """Hankel's form from 8 up, where SciPy rounds x - pi/4."""
    a = np.abs(x) if name[0] == "j" else x
    sin, cos = np.sin(a), np.cos(a)
    plus, minus, product = sin + cos, sin - cos, -np.cos(2 * a)
    # One of the two cancels, and comes from their product instead.
    mend = a < 2.0**1023
    plus, minus = (
        np.where(mend & (sin * cos < 0), product / minus, plus),
        np.where(mend & (sin * cos > 0), product / plus, minus),
    )
    p, q = (np.polyval(c, 64 / (a * a)) for c in hankel(int(name[1])))
    first, second = (plus, -minus) if name in ("j0", "y1") else (minus, plus)
    amplitude = (-1 if name == "y1" else 1) / (np.sqrt(np.pi) * np.sqrt(a))
    first, second = amplitude * p * first, amplitude * (q / a) * second
    near = _scipy(name, a)
    v = np.where(a >= 8, np.where(np.isinf(a), 0.0, first + second), near)
    far_size = np.where(mend, np.abs(first) + np.abs(second), np.abs(amplitude))
    size = np.where(a >= 8, far_size, np.abs(near) + np.where(a > 0.5, 0.5, 0.0))
    return (np.where(np.signbit(x), -v, v) if name == "j1" else v), size


_MENDED: dict[str, Callable[..., Any]] = {
    "minimum": minimum,
    **{name: functools.partial(_round_to, dtype) for name, dtype in ROUNDINGS.items()},
    "logb": _logb,
    "ieee_remainder": _ieee_remainder,
    "power": _power,
    "exp10": lambda x: np.power(10, x),
    "sinpi": _sinpi,
    "cospi": _cospi,
    "erf": functools.partial(_scipy, "erf"),
    "erfc": _erfc,
    "erfcx": _erfcx,
    "erfinv": _erfinv,
    "erfcinv": _erfcinv,
    "gamma": _gamma,
    "i0": functools.partial(_modified_bessel, 0),
    "i1": functools.partial(_modified_bessel, 1),
}
# These have zeros where terms cancel, so each also gives the size that its error is relative to.
CANCELLING: dict[str, Callable[..., tuple[Array, Array]]] = {
    "gammaln": _gammaln,
    "digamma": _digamma,
    **{name: functools.partial(_bessel, name) for name in ("j0", "j1", "y0", "y1")},
}
FLOAT64_ONLY = frozenset(
    {"erf", "erfc", "erfcx", "erfinv", "erfcinv", "gamma", "i0", "i1", *CANCELLING}
)
