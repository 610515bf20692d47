"""Runs each evaluator, and compares an enclosure with the arbiter's."""

import functools
import os

import numpy as np

from ulpcheck.backends.device import Launch
from ulpcheck.floats.dtypes import F32, F64
from ulpcheck.formula.functions import DEFINITIONS, PRIMITIVES, ROUNDINGS
from ulpcheck.formula.parser import arity
from ulpcheck.reference.arbiter import PRECISIONS, arbitrate
from ulpcheck.reference.device import cuda_prelude, cuda_reference
from ulpcheck.reference.enclosure import UNJUDGED, Enclosure
from ulpcheck.reference.host import enclose
from ulpcheck.reference.load import load_reference
from ulpcheck.toolchain.nvrtc import compile_source

# ULPCHECK_TEST_EFFORT=10 tries ten times the inputs, and compiles every function for the device.
EFFORT = int(os.environ.get("ULPCHECK_TEST_EFFORT", "1"))
FUNCTIONS = [
    name
    for name in [*PRIMITIVES, *DEFINITIONS]
    if not name.startswith("logical") and name not in ROUNDINGS
]
# References that the float64 screen must decide for nearly every float32 input.
DECIDED = [
    *(f"np.{name}(x)" for name in ["sin", "cos", "tan", "sinh", "tanh", "sqrt"]),
    *(f"np.{name}(x)" for name in ["exp", "exp2", "expm1", "log", "log2", "log1p"]),
    *(f"np.{name}(x)" for name in ["arcsin", "arctan", "arccosh", "arcsinh"]),
    *(f"scipy.special.{name}(x)" for name in ["erf", "erfc", "gammaln", "gamma"]),
    *(f"scipy.special.{name}(x)" for name in ["expit", "ndtr", "j0", "y1"]),
    "1 / np.sqrt(x)",
    "1 / x",
    "x * y",
    "np.power(x, y)",
    "np.trunc(x / y)",
    "y * np.tanh(x / y)",
    "x / np.sqrt(x*x + 0.25)",
    "np.logaddexp(x, 0)",
    "1 / (1 + np.exp(-x))",
    "x / (1 + np.exp(-x))",
    "0.5 * x * scipy.special.erfc(-x / np.sqrt(2))",
    "x * scipy.special.expit(np.sqrt(8 / np.pi) * (x + 0.044715 * x**3))",
    "x * np.tanh(softplus(x))",
    "x * np.tanh(np.log1p(np.exp(x)))",
    "np.where(x > 0, x, np.expm1(x))",
]
EXACT_CASES = [
    ("add(x, y)", 1, 2.0**-24, 1 + 2.0**-24),
    ("divide(x, y)", 3 * 2.0**-149, 2, 3 * 2.0**-150),
    ("sqrt(x)", 4, 0, 2),
    ("exp(x)", 0, 0, 1),
    ("log(x)", 1, 0, 0),
    ("x * y + x / 2", 1 + 2.0**-23, 1 + 2.0**-23, 1.5 + 5 * 2.0**-24 + 2.0**-46),
    ("exp2(x)", -150, 0, 2.0**-150),
    ("log2(x)", 2.0**-149, 0, -149),
    ("x ** 3", 257, 0, 257**3),
    ("fmod(x, y) + floor(abs(x))", -7.5, 2, 5.5),
    ("rsqrt(x)", 16, 0, 0.25),
]

EXACT = np.dtype([("hi", "f8"), ("lo", "f8"), ("radius", "f8"), ("scale", "i4")], align=True)
KERNEL = """
extern "C" __global__ void run(const double* xs, const double* ys, Exact* out, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) { const double x = xs[i], y = ys[i]; out[i] = %s; }
}
"""
SPECIALS = np.array([0.0, np.inf, np.nan, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4, 8, 10, 27, 1000, 1000.5])
SPECIALS = np.concatenate([SPECIALS, -SPECIALS[SPECIALS == SPECIALS]])


def reference(text):
    return load_reference(text, ["x", "y"], None)


@functools.cache
def device(backend):
    if backend == "cuda":
        from ulpcheck.backends.cuda import Gpu

        return Gpu()
    from ulpcheck.backends.emulator.device import Emulator

    return Emulator("sm_90")


@functools.cache
def loaded(source, backend):
    on = device(backend)
    return on.load(
        compile_source(source, ["--fmad=false"], on.arch, cubin=backend == "cuda"), "run"
    )


def launch(definitions, value, x, y, backend="emulator"):
    on = device(backend)
    function = loaded(cuda_prelude() + definitions + KERNEL % value, backend)
    out = on.zeros(4 * len(x), np.float64)
    arguments = (on.upload(x), on.upload(y), out, np.int32(len(x)))
    on.run([Launch(function, -(-len(x) // 64), 64, arguments)])
    rows = on.download(out).view(EXACT)
    return Enclosure(*(rows[name].copy() for name in EXACT.names))


def on_device(text, x, y, wide, dtype=None, backend="emulator"):
    dtype = dtype or (F64 if wide else F32)
    source = cuda_reference(reference(text), {"x": dtype, "y": dtype}, wide)
    return source and launch(source, "reference(x, y)", x, y, backend)


def on_host(text, x, y, wide):
    return enclose(reference(text), {"x": x, "y": y}, wide)


def truth(text, x, y):
    """The arbiter's enclosure, at the least precision that gives 100 bits."""
    found = arbitrate(reference(text), {"x": x, "y": y}, PRECISIONS[0])
    for precision in PRECISIONS[1:]:
        again = found.radius > np.nan_to_num(np.abs(found.hi), nan=0) * 2.0**-100
        better = arbitrate(reference(text), {"x": x[again], "y": y[again]}, precision)
        for name in EXACT.names:
            getattr(found, name)[again] = getattr(better, name)
    return found


def excess(found, exact, wide):
    """How many radii the exact value lies from the midpoint: over 1 means a false claim."""
    with np.errstate(all="ignore"):
        scale = np.maximum(found.scale, exact.scale)
        a, b = (
            [np.ldexp(part, e.scale - scale) for part in (e.hi, e.lo, e.radius)]
            for e in (found, exact)
        )
        gap = np.abs((a[0] - b[0]) + (a[1] - b[1])) - b[2]
        ratio = np.where(gap <= 0, 0, gap / a[2])
        value = np.ldexp(exact.hi, exact.scale)
        overflows = (np.sign(value) == np.sign(found.hi)) & (
            np.isinf(value) | (not wide) & (np.abs(value) >= 2.0**128)
        )
        same_sign = np.signbit(found.hi) == np.signbit(exact.hi)
        right = np.select(
            [
                np.isinf(found.radius) | np.isinf(exact.radius),
                np.isnan(found.hi) | np.isnan(exact.hi),
                found.radius == 0,
                np.isinf(found.hi),
                np.isinf(exact.hi),
            ],
            [
                True,
                np.isnan(found.hi)
                & np.isnan(exact.hi)
                & ((found.radius == UNJUDGED) == (exact.radius == UNJUDGED)),
                ((exact.radius == 0) | (exact.radius > 2.0**-90 * np.abs(exact.hi)))
                & (same_sign | (exact.radius > 0))
                & ((ratio == 0) | (found.hi == exact.hi) & np.isinf(found.hi)),
                overflows,
                False,
            ],
            True,
        )
        ratio = np.where(np.isfinite(found.hi + exact.hi + found.radius + exact.radius), ratio, 0)
        return np.where(right & ~np.isnan(found.radius), ratio, np.inf)


def doubts(found, dtype, bits=10):
    """Where the radius is over 2^-bits ULP, so that the arbiter would be needed."""
    exponent = np.where(found.hi == 0, -(10**7), np.frexp(found.hi)[1] + found.scale)
    last_bit = np.maximum(exponent - dtype.precision, dtype.least_exponent)
    with np.errstate(all="ignore"):
        coarse = np.ldexp(found.radius, found.scale - last_bit) > 2.0**-bits
    return np.isinf(found.radius) | (
        coarse & np.isfinite(found.hi) & (exponent <= dtype.max_exponent + 1)
    )


def sample(dtype, count, seed=0):
    """Special values and their neighbours, every binade, and the ranges where functions turn."""
    random = np.random.default_rng(seed)
    bits = random.integers(0, 2**dtype.bits, count // 4, dtype=dtype.unsigned)
    spans = random.choice([1, 1, 3, 10, 30, 200, 800], count // 2)
    moderate = random.uniform(-1, 1, count // 2) * spans
    nudges = random.choice([-1, 1], count // 4) * 2.0 ** -random.uniform(
        1, dtype.precision, count // 4
    )
    near = random.choice(SPECIALS, count // 4) * (1 + nudges)
    edges = [dtype.largest, dtype.smallest_normal, 2.0**dtype.least_exponent]
    values = np.concatenate(
        [SPECIALS, edges, np.negative(edges), dtype.widen(bits), moderate, near]
    )
    values = dtype.widen(dtype.round(values))
    return np.where(np.isnan(values), np.nan, values)


def sample_pairs(dtype, count, seed=0):
    x, y = sample(dtype, count, seed), sample(dtype, count, seed + 1)
    a, b = (grid.ravel() for grid in np.meshgrid(SPECIALS, SPECIALS))
    shuffled = np.random.default_rng(seed).permutation(y)
    return np.concatenate([a, x, x]), np.concatenate([b, y, shuffled])


def assert_contains(text, x, y, **enclosures):
    """Each enclosure, named `narrow` or `wide`, holds the arbiter's value."""
    exact = truth(text, x, y)
    assert np.isfinite(exact.radius).mean() > 0.99, f"the arbiter says too little about {text}"
    for kind, found in enclosures.items():
        ratio = excess(found, exact, kind == "wide")
        at = ratio.argmax()
        got, due = ([float(getattr(e, name)[at]) for name in EXACT.names] for e in (found, exact))
        assert ratio[at] <= 1, f"{text} at {x[at]}, {y[at]}: {kind} {got} leaves out {due}"


def strided(count):
    """Float32 values spread evenly over the bit patterns, and the same in another order."""
    x = F32.widen(np.arange(12345, 2**32, 2**32 // count + 1))
    return x, np.random.default_rng(0).permutation(x)


def call_of(name):
    return f"{name}({', '.join('xyx'[: arity(name)])})"


def inputs_for(text, dtype, count):
    if "y" in reference(text).expression.variables:
        return sample_pairs(dtype, count // 2)
    return sample(dtype, count), np.zeros_like(sample(dtype, count))


def random_expression(random, names, depth):
    if depth == 0 or random.random() < 0.1:
        return random.choice(["x", "x", "x", "y", "y", "0.1", "1", "2", "pi", "1e-30", "0"])
    a, b, c = (random_expression(random, names, depth - 1) for _ in range(3))
    kind = random.random()
    if kind < 0.45:
        return f"({a} {random.choice('+-*/')} {b})"
    if kind < 0.5:
        return f"where({a} {random.choice(['<', '>=', '=='])} {b}, {c}, {a})"
    name = random.choice(names)
    return f"{name}({', '.join([a, b, c][: arity(name)])})"
