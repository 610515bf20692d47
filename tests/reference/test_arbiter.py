import ctypes
import ctypes.util
import math
import operator
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
import scipy.special

from tests.reference.evaluators import FUNCTIONS, SPECIALS, call_of, reference, sample, truth
from ulpcheck.floats.dtypes import F64
from ulpcheck.formula.parser import arity
from ulpcheck.reference.arbiter import PRECISIONS, arbitrate, decimal
from ulpcheck.reference.enclosure import UNJUDGED

SAME = "sqrt exp expm1 log log10 log1p sin cos tan sinh cosh tanh sinpi cospi erf erfc erfinv gamma"
MPMATH = {
    **{name: getattr(mp, name) for name in [*SAME.split(), "digamma", "rgamma", "hypot", "power"]},
    **{
        f"arc{n}": getattr(mp, f"a{n}")
        for n in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
    },
    **{
        f"{k}{n}": lambda x, k=k, n=n: getattr(mp, f"bessel{k}")(n, x)
        for k in "jyi"
        for n in (0, 1)
    },
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)),
    "rcbrt": lambda x: mp.sign(x) / mp.cbrt(abs(x)),
    "rsqrt": lambda x: x**-0.5,
    "rhypot": lambda x, y: 1 / mp.hypot(x, y),
    "exp2": lambda x: 2**x,
    "exp10": lambda x: 10**x,
    "log2": lambda x: mp.log(x, 2),
    "erfcx": lambda x: mp.exp(x * x) * mp.erfc(x),
    "erfcinv": lambda x: mp.erfinv(1 - x),
    "gammaln": lambda x: mp.log(abs(mp.gamma(x))),
    "ndtr": mp.ncdf,
    "ndtri": lambda x: mp.sqrt(2) * mp.erfinv(2 * x - 1),
    "log_ndtr": lambda x: mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x)),
    "expit": mp.sigmoid,
    "logit": lambda x: mp.log(x / (1 - x)),
    "log_expit": lambda x: mp.log(mp.sigmoid(x)),
    "softplus": lambda x: mp.log1p(mp.exp(x)),
    "logaddexp": lambda x, y: mp.log(mp.exp(x) + mp.exp(y)),
    "logaddexp2": lambda x, y: mp.log(2**x + 2**y, 2),
    "xlogy": lambda x, y: x * mp.log(y),
    "xlog1py": lambda x, y: x * mp.log1p(y),
    "sinc": mp.sincpi,
    "cosm1": lambda x: mp.cos(x) - 1,
    "exprel": lambda x: mp.expm1(x) / x,
    "deg2rad": mp.radians,
    "rad2deg": mp.degrees,
}
AS_IN_C = """sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh asin acos atan
    atan2 asinh acosh atanh erf erfc tgamma lgamma pow hypot fmod fdim floor ceil trunc rint logb
    copysign fabs j0 j1 y0 y1"""
# Our name for each of C's functions.
IN_C = {n: n for n in AS_IN_C.split()} | {"round": "round_away", "remainder": "ieee_remainder"}
# At infinity or a pole, NumPy and SciPy depart from C or from the limit in these.
DEPARTING = ("gammaln", "rgamma", "j0", "j1", "y0", "y1", "i0", "i1", "floor_divide", "ldexp")
GRID = [grid.ravel() for grid in np.meshgrid(SPECIALS, SPECIALS)]


def one(text, x, y=0.0, precision=PRECISIONS[-1]):
    found = arbitrate(reference(text), {"x": np.array([x]), "y": np.array([y])}, precision)
    return float(found.hi[0]), float(found.lo[0]), float(found.radius[0]), int(found.scale[0])


def rounded(text, x, y):
    found = truth(text, x, y)
    assert np.isfinite(found.radius).all()
    with np.errstate(all="ignore"):
        return np.ldexp(found.hi, found.scale)


@pytest.mark.parametrize("name", MPMATH)
def test_values_agree_with_mpmath(name):
    x = np.array([1e-9, 0.1, 0.4, 0.7, 0.99, 1.3, 1.9, 5.3, 27.1, 130.7, -0.3, -0.8, -2.6, -33.3])
    y = np.roll(x, 5)
    found = truth(call_of(name), x, y)
    with mp.workprec(500):
        for i in range(len(x)):
            try:
                exact = MPMATH[name](*map(mp.mpf, (x[i], y[i])[: arity(name)]))
            except ValueError:  # outside the domain
                exact = mp.mpc(0, 1)
            if mp.im(exact):
                assert math.isnan(found.hi[i])
                continue
            exact = mp.ldexp(mp.re(exact), -int(found.scale[i]))
            assert abs(exact - found.hi[i] - found.lo[i]) <= found.radius[i] + abs(exact) / 2**300
            assert found.radius[i] <= abs(exact) / 2**99


@pytest.mark.skipif(sys.platform != "linux", reason="needs glibc's libm")
@pytest.mark.parametrize("name", IN_C)
def test_special_values_are_those_of_c(name):
    count = 2 if name in ("atan2", "pow", "hypot", "fmod", "fdim", "copysign", "remainder") else 1
    function = getattr(ctypes.CDLL(ctypes.util.find_library("m")), name)
    function.restype, function.argtypes = ctypes.c_double, [ctypes.c_double] * count
    x, y = GRID if count == 2 else (SPECIALS, SPECIALS)
    expected = np.array([function(*row[:count]) for row in zip(x, y, strict=True)])
    found = rounded(f"{IN_C[name]}({', '.join('xy'[:count])})", x, y)
    np.testing.assert_allclose(found, expected, rtol=1e-13)
    assert (np.signbit(found) == np.signbit(expected))[~np.isnan(expected)].all()


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in FUNCTIONS
        if (hasattr(np, name) or hasattr(scipy.special, name)) and name not in DEPARTING
    ],
)
def test_functions_mean_what_they_do_in_numpy_and_scipy(name):
    x, y = GRID if arity(name) > 1 else (SPECIALS, SPECIALS)
    with np.errstate(all="ignore"):
        expected = (getattr(np, name, None) or getattr(scipy.special, name))(
            *(x, y, x)[: arity(name)]
        )
    np.testing.assert_allclose(rounded(call_of(name), x, y), expected, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("x + y", operator.add),
        ("x * y", operator.mul),
        ("x / y", operator.truediv),
        ("fma(x, y, 0.1)", lambda x, y: x * y + Fraction(1, 10)),
        ("x % y", operator.mod),
        ("x // y", operator.floordiv),
        ("ieee_remainder(x, y)", lambda x, y: x - round(x / y) * y),
    ],
)
def test_rational_results_agree_with_fractions(text, function):
    x, y = sample(F64, 200), sample(F64, 200, seed=1)[::-1]
    ordinary = np.isfinite(x) & np.isfinite(y) & (y != 0)
    x, y = x[ordinary], y[ordinary]
    found = arbitrate(reference(text), {"x": x, "y": y}, PRECISIONS[0])
    for i in range(len(x)):
        exact = function(Fraction(x[i]), Fraction(y[i])) / Fraction(2) ** int(found.scale[i])
        assert found.hi[i] == float(exact)
        assert abs(exact - Fraction(found.hi[i]) - Fraction(found.lo[i])) <= found.radius[i]
        assert found.radius[i] <= abs(found.lo[i]) * 2.0**-50 + 1e-322


@pytest.mark.parametrize(
    ("text", "x", "value"),
    [
        ("0.1 * x", 10, 1),
        ("x / 3 * 3", 7, 7),
        ("sqrt(x)", 2.25, 1.5),
        ("cbrt(x)", -27, -3),
        ("x ** 0.25", 81, 3),
        ("exp2(x)", -150, 2.0**-150),
        ("exp10(x)", 22, 1e22),
        ("log10(x)", 1000, 3),
        ("log2(x)", 2.0**-1074, -1074),
        ("hypot(x, 4)", 3, 5),
        ("gamma(x)", 6, 120),
        ("sinpi(x)", 2.5, 1),
        ("ldexp(x, -3)", 3, 0.375),
    ],
)
def test_exact_results_have_no_radius(text, x, value):
    assert one(text, x, precision=PRECISIONS[0]) == (value, 0, 0, 0)


@pytest.mark.parametrize(
    ("text", "x", "side"), [("sin(x)", 2.0**-1000, -1), ("exp(x)", 1e-300, 1), ("tanh(x)", 600, -1)]
)
def test_the_remainder_tells_the_side_of_a_power_of_two(text, x, side):
    hi, lo, radius, _ = one(text, x)
    assert math.frexp(hi)[0] == 0.5
    assert side * lo > radius > 0


@pytest.mark.parametrize(
    ("text", "unjudged"),
    [("x * exp(x)", True), ("2 * sqrt(x * exp(x))", True), ("x / x", False), ("sin(x) * x", False),
     ("fma(x, 0, 1)", False), ("x * exp(x) + nan", False), ("nan if x < 0 else x * exp(x)", False)],
)  # fmt: skip
def test_only_a_nan_from_the_references_own_arithmetic_is_unjudged(text, unjudged):
    hi, _, radius, _ = one(text, -math.inf)
    assert math.isnan(hi)
    assert radius == (UNJUDGED if unjudged else 0)


@pytest.mark.parametrize(
    ("text", "x", "expected"),
    [
        ("exp(exp(exp(x)))", 1e300, math.inf),
        ("-exp(gamma(x))", 1e30, -math.inf),
        ("floor(exp(x))", 1e30, math.inf),
        ("x ** x", 1e300, math.inf),
        ("expit(x**3)", -1e300, 0),
        ("erfc(exp(x))", 1e9, 0),
    ],
)
def test_absurd_sizes_are_clamped(text, x, expected):
    hi, _, radius, scale = one(text, x)
    assert math.ldexp(hi, scale) == pytest.approx(expected, abs=1e-250)
    assert 0 < radius < math.inf
    assert math.isinf(hi) or math.ldexp(radius, scale) < 1e-250


@pytest.mark.parametrize("text", ["sin(exp(x))", "j0(exp(x))", "1 / (sqrt(x + 2) ** 2 - x - 2)"])
def test_what_cannot_be_decided_is_not_guessed(text):
    assert one(text, 1e9)[2] >= 1
    assert decimal(reference(text), {"x": 1e9}) == "undecided"


@pytest.mark.parametrize(
    ("text", "x", "digits"),
    [
        ("exp(x)", 1, "2.718281828459045235360287"),
        ("np.pi + 0 * x", 1, "3.141592653589793238462643"),
        ("0.1 * x", 1, "0.1000000000000000000000000"),
        ("np.log(1 + np.exp(x))", -1000, "5.075958897549456765291809e-435"),
        ("log(x)", 0, "-inf"),
        ("log(x)", -1, "nan"),
        ("log(x)", 1, "0"),
    ],
)
def test_decimal_gives_25_digits(text, x, digits):
    assert decimal(reference(text), {"x": x}) == digits


def test_threads_at_different_precisions_do_not_disturb_each_other():
    values = {"x": np.linspace(1e-30, 2e-30, 600)}

    def radii(precision):
        return arbitrate(reference("exp(x) - 1"), values, precision).radius.tolist()

    expected = [radii(precision) for precision in (128, 512)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(radii, (128, 512) * 3)) == expected * 3
