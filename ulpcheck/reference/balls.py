"""Each primitive on one input, in exact rationals where it can be and in Arb's balls elsewhere.

Arb has no signed zero, and no use for infinities or NaN, so those are Python floats here.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb, ctx, fmpq

from ulpcheck.floats.dtypes import Dtype
from ulpcheck.formula.expression import Step
from ulpcheck.formula.functions import PRIMITIVES, ROUNDINGS
from ulpcheck.formula.parser import formula
from ulpcheck.reference import numpy_ops
from ulpcheck.reference.precision import working_precision

# A float (only 0, infinity or NaN), a nonzero fmpq, a finite arb, or None where undecided.
Value = Any

MAX_BITS = 20_000  # of a rational, and of the exponent that a special function is given
_ONE, _HALF = fmpq(1), fmpq(1, 2)


def from_float(x: float) -> Value:
    return fmpq(*x.as_integer_ratio()) if x and math.isfinite(x) else x


def constant(step: Step) -> Value:
    if step.op == "number":
        return fmpq(step.number.numerator, step.number.denominator) or 0.0
    return arb.pi() if step.op == "pi" else float(step.op)


def is_nan(x: Value) -> bool:
    return type(x) is float and math.isnan(x)


def apply(op: str, operands: tuple[Value, ...]) -> Value:
    if op in _LOGIC:
        return _LOGIC[op](*operands)
    for operand in operands:
        if operand is None:
            return None
    try:
        return _settle(_RULES[op](*operands) if op in _RULES else _analytic(op, *operands))
    except _Undecided:
        return None


class _Undecided(Exception):
    """A ball is too wide to tell which case applies."""


def _settle(x: Value) -> Value:
    if type(x) is fmpq:
        return 0.0 if not x else x if x.height_bits() < MAX_BITS else arb(x)
    if type(x) is not arb:
        return x
    if not x.is_finite():
        return None
    if x.is_exact():
        mantissa, exponent = x.man_exp()
        if abs(exponent) < MAX_BITS // 2:
            return mantissa * fmpq(2) ** exponent or 0.0
    return x


def _less(x: Value, y: Value) -> bool:
    if type(x) is float or type(y) is float:
        if any(type(v) is float and v != 0 for v in (x, y)):
            return bool((x if type(x) is float else 0.0) < (y if type(y) is float else 0.0))
        x, y = (0 if type(v) is float else v for v in (x, y))
    if x < y:
        return True
    if x >= y:
        return False
    raise _Undecided


def _sign(x: Value) -> float:
    """A float that can stand in for x where only its sign matters."""
    if type(x) is float:
        return x
    if x > 0:
        return 1.0
    if x < 0:
        return -1.0
    raise _Undecided


def _signbit(x: Value) -> bool:
    return math.copysign(1, _sign(x)) < 0


def _truth(holds: bool) -> Value:
    return _ONE if holds else 0.0


def _is_integer(x: Value) -> bool:
    if type(x) is fmpq:
        return bool(x.q == 1)
    if x.contains_integer():
        raise _Undecided
    return False


def _where(test: Value, x: Value, y: Value) -> Value:
    if test is not None:
        return x if test else y
    if is_nan(x) and is_nan(y):
        return x
    if any(v is None or (type(v) is float and v != 0) for v in (x, y)) or not (x or y):
        return None
    return _settle(arb(x).union(arb(y)))


def _and(x: Value, y: Value) -> Value:
    return 0.0 if float in (type(x), type(y)) else x and y


def _not(x: Value) -> Value:
    return None if x is None else _truth(not x)


def _add(x: Value, y: Value) -> Value:
    if type(x) is type(y) or float not in (type(x), type(y)):
        return x + y
    special, other = (x, y) if type(x) is float else (y, x)
    return other if special == 0 else special


def _scaling(name: str, function: Callable[[Value, Value], Value]) -> Callable[..., Value]:
    def rule(x: Value, y: Value) -> Value:
        if is_nan(x) or is_nan(y):
            return math.nan
        if type(x) is float or type(y) is float:
            return _in_floats(name, _sign(x), _sign(y))
        return function(x, y)

    return rule


def _in_floats(op: str, *operands: float) -> float:
    with np.errstate(all="ignore"):
        return float(numpy_ops.compute(op, [np.array([x]) for x in operands])[0])


def _minimum(x: Value, y: Value) -> Value:
    if type(x) is type(y) is float or is_nan(x) or is_nan(y):
        return _in_floats("minimum", *(v if type(v) is float else 1.0 for v in (x, y)))
    try:
        return x if _less(x, y) else y
    except _Undecided:
        return arb(x).min(arb(y))


def _floor(x: Value) -> Value:
    return x if type(x) is float else fmpq(x.floor()) if type(x) is fmpq else x.floor()


def _rint(x: Value) -> Value:
    if type(x) is float:
        return x
    whole = fmpq(round(x)) if type(x) is fmpq else (x + _HALF).floor().union((x - _HALF).ceil())
    return math.copysign(0, _sign(x)) if whole == 0 else whole


def _exponent(x: Value) -> int:
    """floor(log2(abs(x))) of a rational, or of a ball's midpoint."""
    if type(x) is arb:
        mantissa, exponent = x.mid().man_exp()
        return int(exponent + mantissa.bit_length() - 1)
    guess = int(x.p.bit_length() - x.q.bit_length())
    return guess - bool(abs(x) < fmpq(2) ** guess)


def _round_to(dtype: Dtype, x: Value) -> Value:
    if type(x) is float:
        return from_float(math.copysign(dtype.overflow_value, x)) if math.isinf(x) else x
    sign, size = _sign(x), abs(x)
    if size > 2 * from_float(dtype.largest):
        return from_float(sign * dtype.overflow_value)
    gap = fmpq(2) ** max(min(_exponent(size), 200) - dtype.precision + 1, dtype.least_exponent)
    whole = _settle(_rint(size / gap))
    if type(whole) not in (float, fmpq):
        raise _Undecided
    rounded = float(whole * gap) if whole else 0.0
    return from_float(sign * (dtype.overflow_value if rounded > dtype.largest else rounded))


def _logb(x: Value) -> Value:
    if type(x) is float:
        return -math.inf if x == 0 else abs(x)
    if type(x) is fmpq:
        return fmpq(_exponent(x))
    size = x * _sign(x)
    return arb(_exponent(size.abs_lower())).union(arb(_exponent(size.abs_upper())))


def _remainder(to_whole: Callable[[Value], Value]) -> Callable[..., Value]:
    def rule(x: Value, y: Value) -> Value:
        if is_nan(y) or (type(x) is float and x != 0) or (type(y) is float and y == 0):
            return math.nan
        if type(x) is float or type(y) is float:
            _sign(y)
            return x
        whole = _settle(to_whole(abs(x / y)))
        if type(whole) not in (float, fmpq):
            raise _Undecided
        rest = abs(x) - (whole or 0) * abs(y)
        return _sign(x) * 0.0 if rest == 0 else rest * int(_sign(x))

    return rule


def _power(x: Value, y: Value) -> Value:
    if type(x) is float or type(y) is float:
        if type(x) is not float:
            x = _sign(x) * (0.5 if _less(abs(x), _ONE) else 2 if _less(_ONE, abs(x)) else 1)
        elif type(y) is not float:
            parity = 0.5 if not _signbit(x) or not _is_integer(y) else 2 - int(y.p % 2)
            y = _sign(y) * parity
        return from_float(_in_floats("power", x, y))
    if _sign(x) < 0:
        return _power(-x, y) * (-1 if y.p % 2 else 1) if _is_integer(y) else math.nan
    if type(x) is type(y) is fmpq and y.q <= 64 and abs(y) * x.height_bits() < MAX_BITS:
        root = fmpq(x.p.root(int(y.q)), x.q.root(int(y.q)))
        if root ** int(y.q) == x:
            return root ** int(y.p)
    with working_precision(ctx.prec + _spare_bits(y)):
        return (arb(x).log() * y).exp()


def _hypot(x: Value, y: Value) -> Value:
    if any(type(v) is float and math.isinf(v) for v in (x, y)):
        return math.inf
    squares = _add(x * x, y * y)
    return squares if type(squares) is float else _analytic("sqrt", squares)


def _arctan2(y: Value, x: Value) -> Value:
    if type(x) is not float and type(y) is not float:
        return arb.atan2(arb(y), arb(x))
    angle = math.atan2(_sign(y), _sign(x))
    return arb.pi() * round(4 * angle / math.pi) / 4 if abs(angle) > 0 else angle


def _log_base(x: Value, base: int) -> Value:
    result = arb(x).log() / arb(base).log()
    whole = result.unique_fmpz() if type(x) is fmpq else None
    return fmpq(whole) if whole is not None and fmpq(base) ** whole == x else result


def _gammaln(x: Value) -> Value:
    if _sign(x) > 0:
        return arb(x).lgamma()
    return (arb.pi() / abs(arb(x).sin_pi())).log() - arb(1 - x).lgamma()


def _erfcx(x: Value) -> Value:
    if x > 100:
        return arb(x * x).hypgeom_u(_HALF, _HALF) / arb.const_sqrt_pi()
    return arb(x * x).exp() * arb(x).erfc()


def _spare_bits(x: Value) -> int:
    """What a function that reduces or exponentiates an exact argument loses to its size."""
    return max(0, min(x.p.bit_length() - x.q.bit_length(), 1100)) if type(x) is fmpq else 0


def _analytic(op: str, x: Value) -> Value:
    if type(x) is float:
        known = _at_edge(op, repr(x))
        return _ARB[op](arb(x)) if known is None else known
    for edge, outside in zip(_DOMAINS.get(op, ()), (operator.lt, operator.gt), strict=False):
        if outside(x, edge):
            return math.nan
        if x == edge and (known := _at_edge(op, repr(float(edge)))) is not None:
            return known
    if op in _POLES and not x > 0 and _is_integer(x):
        return _POLES[op]
    if op == "sinpi" and type(x) is fmpq and x.q == 1:
        return _sign(x) * 0.0
    if op in _SPECIAL and type(x) is arb and abs(_exponent(x)) > MAX_BITS:
        raise _Undecided
    spare = (_spare_bits(x) if op in _GROWING else 0) + (192 if op in _BESSEL else 0)
    if not spare:
        return _ARB[op](x)
    with working_precision(ctx.prec + spare):
        return _ARB[op](x)


@functools.cache
def _at_edge(op: str, spelling: str) -> Value:
    """Annex F's value at a zero, an infinity, NaN or the domain's end; None if irrational."""
    x = float(spelling)
    v = _in_floats(op, x)
    exact = numpy_ops.run(formula(PRIMITIVES[op].exact), {"x": np.array([x]), "v": np.array([v])})
    return from_float(v) if math.isnan(v) or exact[0] else None


def _method(name: str, *arguments: int) -> Callable[[Value], Value]:
    return lambda x: getattr(arb(x), name)(*arguments)


_LOGIC: dict[str, Callable[..., Value]] = {
    "where": _where,
    "logical_not": _not,
    "logical_and": _and,
    "logical_or": lambda x, y: _not(_and(_not(x), _not(y))),
}
_RULES: dict[str, Callable[..., Value]] = {
    "less": lambda x, y: _truth(_less(x, y)),
    "less_equal": lambda x, y: _truth(not (is_nan(x) or is_nan(y) or _less(y, x))),
    "isnan": lambda x: _truth(is_nan(x)),
    "signbit": lambda x: _truth(_signbit(x)),
    "negative": operator.neg,
    "abs": abs,
    "floor": _floor,
    "rint": _rint,
    **{name: functools.partial(_round_to, dtype) for name, dtype in ROUNDINGS.items()},
    "logb": _logb,
    "minimum": _minimum,
    "fmod": _remainder(_floor),
    "ieee_remainder": _remainder(_rint),
    "add": _add,
    "multiply": _scaling("multiply", operator.mul),
    "divide": _scaling("divide", operator.truediv),
    "hypot": _hypot,
    "power": _power,
    "arctan2": _arctan2,
}
_BESSEL = {"j0": "bessel_j", "j1": "bessel_j", "y0": "bessel_y", "y1": "bessel_y"}
_BESSEL |= {"i0": "bessel_i", "i1": "bessel_i"}
_SPECIAL = {"erf", "erfc", "erfcx", "erfinv", "erfcinv", "gamma", "gammaln", "digamma", *_BESSEL}
_GROWING = {"exp", "expm1", "sinh", "cosh", "erfc", "erfcx", "gamma", *_BESSEL}
_ARB: dict[str, Callable[[Value], Value]] = {
    **{op: _method(op.replace("arc", "a")) for op in PRIMITIVES.keys() - {*_RULES, *_LOGIC}},
    **{op: _method(name, int(op[1])) for op, name in _BESSEL.items()},
    "sqrt": lambda x: _power(x, _HALF),
    "cbrt": lambda x: _power(abs(x), fmpq(1, 3)) * int(_sign(x)),
    "exp2": lambda x: _power(fmpq(2), x),
    "exp10": lambda x: _power(fmpq(10), x),
    "log2": lambda x: _log_base(x, 2),
    "log10": lambda x: _log_base(x, 10),
    "sinpi": _method("sin_pi"),
    "cospi": _method("cos_pi"),
    "gammaln": _gammaln,
    "erfcx": _erfcx,
}
_DOMAINS: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("sqrt", "log", "log2", "log10", "y0", "y1"), (0,)),
    **dict.fromkeys(("arcsin", "arccos", "arctanh", "erfinv"), (-1, 1)),
    "log1p": (-1,),
    "arccosh": (1,),
    "erfcinv": (0, 2),
}
_POLES = {"gamma": math.nan, "gammaln": math.inf, "digamma": math.nan}
