"""The table of functions that a reference may use.

A *primitive* is implemented by each evaluator. Every other function is *defined* by a formula that
is stable and has C's special values, and so needs no code at all.
"""

from dataclasses import dataclass, replace

from ulpcheck.floats.dtypes import BF16, E4M3, E5M2, F16, F32, Dtype


@dataclass(frozen=True)
class Primitive:
    """A function, and what bounds its error. `exact` and `bulge` are expressions.

    `exact` holds where the computed value `v` at `x` (and `y`) has no error.

    Over uncertain operands, `x0 <= x <= x1` and `y0 <= y <= y1`, the function stays within `bulge`
    of the range `v0` to `v1` of its values at the corners. `w` and `wy` are the widths. A function
    that is monotonic in each operand has no bulge; near a pole or a jump it is infinite.
    """

    cuda: str  # in double: a function's name, or a template
    arity: int = 1
    ulps: int = 8  # the error allowed to NumPy's and CUDA's float64, in units of 2^-52 * abs(v)
    exact: str = "x == 0 or isinf(x)"
    bulge: str = ""
    even: bool = False  # monotonic in the operands' magnitudes


def _unless(condition: str, bulge: str = "0") -> str:
    return f"inf if {condition} else {bulge}"


# The primitives that round to a format, with ties to even. A reference spells them with round_to.
ROUNDINGS = {f"round_{dtype.name}": dtype for dtype in (F16, BF16, F32, E4M3, E5M2)} | {
    f"round_{dtype.name}_unsaturated": replace(dtype, saturates=False) for dtype in (E4M3, E5M2)
}

# What reads a whole row, and how many operands it takes. Only reference/rows.py evaluates these.
# `cols` is the length of the kernel's rows, and row_length that of its operand's. A slice takes
# the row, then its start, stop and step, with NaN for one that is left out.
ROW_OPERATIONS = {
    "row_sum": 1,
    "row_cumsum": 1,
    "row_minimum": 1,
    "row_length": 1,
    "row_index": 2,
    "row_slice": 4,
    "cols": 0,
}


def _rounding(dtype: Dtype) -> Primitive:
    beyond = "ulpref::infinity()" if dtype.has_infinity else "ulpref::not_a_number()"
    largest = dtype.largest.hex()
    limits = f"{largest}, {largest if dtype.saturates else beyond}"
    grid = f"{dtype.precision}, {dtype.least_exponent}"
    return Primitive(f"ulpref::round_to({{}}, {grid}, {limits})", ulps=0)


_EDGE = Primitive.exact
_X_CROSSES_0 = "signbit(x0) != signbit(x1)"
_Y_CROSSES_0 = "signbit(y0) != signbit(y1)"
# The quotient may pass a multiple of 1/2. The factors outweigh the rounding of this test.
_WRAPS = (
    f"{_X_CROSSES_0} or {_Y_CROSSES_0} or not"
    " 1e15 > floor(min(abs(x0), abs(x1)) / max(abs(y0), abs(y1)) * 1.99999999999999)"
    " >= floor(max(abs(x0), abs(x1)) / min(abs(y0), abs(y1)) * 2.00000000000001)"
)
_GAMMA_POLE = "x0 <= 0 and floor(x1) >= x0"
# The curvature of gammaln is under 3 / d^2 + 1, at a distance d from the nearest pole.
_GAMMA_STEP = "(w / (x0 if x0 > 0 else min(x0 - floor(x0), ceil(x1) - x1)) + w)"

PRIMITIVES = {
    # Conditions are the numbers 0 and 1.
    "less": Primitive("({} < {})", 2, ulps=0),
    "less_equal": Primitive("({} <= {})", 2, ulps=0),
    "isnan": Primitive("isnan", ulps=0),
    "signbit": Primitive("(__double2hiint({}) < 0)", ulps=0),
    "logical_not": Primitive("!", ulps=0),
    "logical_and": Primitive("({} && {})", 2, ulps=0),
    "logical_or": Primitive("({} || {})", 2, ulps=0),
    "where": Primitive("({} ? {} : {})", 3, ulps=0),
    "negative": Primitive("-", ulps=0),
    "abs": Primitive("fabs", ulps=0, even=True),
    "floor": Primitive("floor", ulps=0),
    "rint": Primitive("rint", ulps=0),
    **{name: _rounding(dtype) for name, dtype in ROUNDINGS.items()},
    "logb": Primitive("logb", ulps=0, even=True),
    "minimum": Primitive("ulpref::minimum", 2, ulps=0),
    "fmod": Primitive("fmod", 2, ulps=0, bulge=_unless(_WRAPS)),
    "ieee_remainder": Primitive("remainder", 2, ulps=0, bulge=_unless(_WRAPS)),
    # Each evaluator finds the error of these four from a residual.
    "add": Primitive("({} + {})", 2),
    "multiply": Primitive("({} * {})", 2),
    "divide": Primitive("({} / {})", 2, bulge=_unless(_Y_CROSSES_0)),
    "sqrt": Primitive("sqrt"),
    "cbrt": Primitive("cbrt"),
    "hypot": Primitive("hypot", 2, exact=f"{_EDGE} or y == 0 or isinf(y)", even=True),
    "power": Primitive(
        "pow",
        2,
        exact=f"{_EDGE} or abs(x) == 1 or y == 0 or isinf(y)",
        bulge=_unless(
            f"{_X_CROSSES_0} or signbit(x0) and wy > 0 and floor(y1) >= y0"
            " or isnan(y0) and x0 <= 1 <= x1 or isnan(x0) and y0 <= 0 <= y1"
        ),
    ),
    "exp": Primitive("exp"),
    "exp2": Primitive("exp2", exact="isinf(x) or x == rint(x) and abs(x) < 1000"),
    "exp10": Primitive("exp10"),
    "expm1": Primitive("expm1"),
    "log": Primitive("log", exact=f"{_EDGE} or x == 1"),
    "log2": Primitive("log2", exact=f"{_EDGE} or v == rint(v) and x == exp2(v)"),
    "log10": Primitive("log10", exact=f"{_EDGE} or x == 1"),
    "log1p": Primitive("log1p", exact=f"{_EDGE} or x == -1"),
    "sin": Primitive("sin", bulge=_unless("w > 1", "w * w")),
    "cos": Primitive("cos", bulge=_unless("w > 1", "w * w")),
    # tan rises, so values that fall have a pole between them.
    "tan": Primitive("tan", bulge=_unless("w > 1 or v0 < -0.5 and v1 > 0.5")),
    "sinpi": Primitive("sinpi", exact="x == rint(x)", bulge=_unless("w > 1", "2 * w * w")),
    "cospi": Primitive("cospi", exact="2 * x == rint(2 * x)", bulge=_unless("w > 1", "2 * w * w")),
    "arcsin": Primitive("asin"),
    "arccos": Primitive("acos", exact="x == 1"),
    "arctan": Primitive("atan", exact="x == 0"),
    "arctan2": Primitive(
        "atan2",
        2,
        exact="v == 0 and (x == 0 or isinf(y))",
        bulge=_unless(f"{_X_CROSSES_0} and y0 <= 0"),
    ),
    "sinh": Primitive("sinh"),
    "cosh": Primitive("cosh", even=True),
    "tanh": Primitive("tanh"),
    "arcsinh": Primitive("asinh"),
    "arccosh": Primitive("acosh", exact="x == 1 or isinf(x)"),
    "arctanh": Primitive("atanh", exact="x == 0 or abs(x) == 1"),
    "erf": Primitive("erf", ulps=16),
    "erfc": Primitive("erfc", ulps=32),
    "erfcx": Primitive("erfcx", ulps=32),
    "erfinv": Primitive("erfinv", ulps=32, exact="x == 0 or abs(x) == 1"),
    "erfcinv": Primitive("erfcinv", ulps=32, exact="x == 0 or x == 1 or x == 2"),
    "gamma": Primitive(
        "tgamma",
        ulps=32,
        exact=f"{_EDGE} or x == 1 or x == 2",
        bulge="0 if x0 >= 2 else "
        + _unless(
            f"{_GAMMA_POLE} or {_GAMMA_STEP} > 0.001",
            f"max(abs(v0), abs(v1)) * square({_GAMMA_STEP} * (2 + log1p(abs(x0))))",
        ),
    ),
    "gammaln": Primitive(
        "lgamma",
        ulps=32,
        exact="isinf(x) or x == rint(x) and x <= 2",
        bulge="0 if x0 >= 2 else " + _unless(_GAMMA_POLE, f"square({_GAMMA_STEP})"),
    ),
    "digamma": Primitive("ulpref::digamma", ulps=32, bulge=_unless(_GAMMA_POLE)),
    "j0": Primitive("j0", ulps=16, bulge="w * w"),
    "j1": Primitive("j1", ulps=16, bulge="w * w"),
    "y0": Primitive("y0", ulps=16, bulge="0 if x1 < 2 else " + _unless("x0 < 1", "w * w")),
    "y1": Primitive("y1", ulps=16, bulge="0 if x1 < 2 else " + _unless("x0 < 1", "w * w")),
    "i0": Primitive("cyl_bessel_i0", ulps=32, even=True),
    "i1": Primitive("cyl_bessel_i1", ulps=32),
}

# The operands are x, y and z, and there are as many as the formula uses.
DEFINITIONS = {
    "greater": "y < x",
    "greater_equal": "y <= x",
    "equal": "x <= y and y <= x",
    "not_equal": "not x == y",
    "logical_xor": "x and not y or y and not x",
    "isinf": "abs(x) >= inf",
    "isfinite": "abs(x) < inf",
    "positive": "x",
    "subtract": "add(x, -y)",
    "reciprocal": "1 / x",
    "square": "abs(x) * abs(x)",
    "fma": "x * y + z",
    "copysign": "-abs(x) if signbit(y) else abs(x)",
    "maximum": "-minimum(-x, -y)",
    "fmin": "y if isnan(x) else x if isnan(y) else minimum(x, y)",
    "fmax": "-fmin(-x, -y)",
    "clip": "minimum(maximum(x, y), z)",
    "fdim": "0 if x <= y else x - y",
    "sign": "1 if x > 0 else -1 if x < 0 else abs(x)",
    "heaviside": "1 if x > 0 else 0 if x < 0 else x if isnan(x) else y",
    "ceil": "-floor(-x)",
    "trunc": "copysign(floor(abs(x)), x)",
    "round_away": "trunc(x) + copysign(1, x) if abs(x - trunc(x)) >= 0.5 else trunc(x)",
    "floor_divide": "floor(x / y)",
    "remainder": "copysign(0, y) if fmod(x, y) == 0 else"
    " fmod(x, y) if signbit(x) == signbit(y) else fmod(x, y) + y",
    "ldexp": "x if x == 0 or isinf(x) else x * exp2(floor(y / 2)) * exp2(ceil(y / 2))",
    "deg2rad": "x * (pi / 180)",
    "rad2deg": "x * (180 / pi)",
    "rsqrt": "1 / sqrt(x)",
    "rcbrt": "1 / cbrt(x)",
    "rhypot": "1 / hypot(x, y)",
    "sinc": "1 if x == 0 else sinpi(x) / x / pi",
    "cosm1": "0 - 2 * square(sin(x / 2))",
    "exprel": "1 if x == 0 else x if x >= inf else expm1(x) / x",
    "expit": "1 / (1 + exp(-x))",
    "logit": "log(x / (1 - x)) if x < 0.25 else log1p((2 * x - 1) / (1 - x))",
    "softplus": "maximum(x, 0) + log1p(exp(-abs(x)))",
    "log_expit": "-softplus(-x)",
    "logaddexp": "maximum(x, y) + log1p(1 if x == y else exp(-abs(x - y)))",
    "logaddexp2": "maximum(x, y) + (1 if x == y else log1p(exp2(-abs(x - y))) / log(2))",
    "xlogy": "0 if x == 0 and not isnan(y) else x * log(y)",
    "xlog1py": "0 if x == 0 and not isnan(y) else x * log1p(y)",
    "entr": "-inf if x < 0 else 0 - xlogy(x, x)",
    "ndtr": "erfc(-x * sqrt(0.5)) * 0.5",
    "ndtri": "0 - sqrt(2) * erfcinv(2 * x)",
    "log_ndtr": "log(erfcx(-x * sqrt(0.5)) * 0.5) - 0.5 * x * x if x < 0 else log1p(-ndtr(-x))",
    "rgamma": "0 if -inf < x < 0 and x == rint(x) else 1 / gamma(x)",
}

ALIASES = {
    "absolute": "abs",
    "fabs": "abs",
    "true_divide": "divide",
    "pow": "power",
    "float_power": "power",
    "mod": "remainder",
    "min": "minimum",
    "max": "maximum",
    "round": "rint",
    "around": "rint",
    "fix": "trunc",
    "radians": "deg2rad",
    "degrees": "rad2deg",
    "asin": "arcsin",
    "acos": "arccos",
    "atan": "arctan",
    "atan2": "arctan2",
    "asinh": "arcsinh",
    "acosh": "arccosh",
    "atanh": "arctanh",
    "lgamma": "gammaln",
    "tgamma": "gamma",
    "psi": "digamma",
    "sigmoid": "expit",
    "float": "positive",
    "float64": "positive",
    "longdouble": "positive",
    "asarray": "positive",
    "invert": "logical_not",
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_xor": "logical_xor",
}

LOGICAL = frozenset({"logical_not", "logical_and", "logical_or"})
CONDITIONS = LOGICAL | {"less", "less_equal", "isnan", "signbit"}
