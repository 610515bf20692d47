"""Faults that lie only at a threshold, at related arguments or at a round number."""

import math
import random

import numpy as np
import pytest

from tests.kernels import declare
from ulpcheck.auditor.audit import audit_kernels
from ulpcheck.auditor.singled_out.natural import natural_inputs
from ulpcheck.floats.dtypes import DTYPES
from ulpcheck.frontends.builder import open_builder


def audit(backend="emulator", **keys):
    kernel = declare(**{"mode": "precise", "samples": 1000, "search": 0, "max_ulp": 1, **keys})
    return audit_kernels([kernel], open_builder(backend)).results


def failure(**keys):
    (result,) = audit(**keys)
    assert not result.passed
    return result.examples["failing"]


def test_a_logarithmic_mean_is_nan_for_equal_arguments(backend):
    keys = {"expr": "(x-y)/log(x/y)", "ref": "np.where(x==y,x,(x-y)/np.log(x/y))", "dtype": "f64"}
    ranges = {"x": "300:1000", "y": "400:2000"}
    found = failure(backend=backend, range=ranges, max_rel=1, **keys)
    assert found.args[0] == found.args[1]
    assert math.isnan(found.got)


def test_a_threshold_that_is_on_the_wrong_side_fails_there(backend):
    keys = {"expr": "x>0.3f ? x : 0.0f", "ref": "np.where(x>=0.3,x,0)", "range": "-10:10"}
    (result,) = audit(backend, **keys)
    assert not result.passed
    assert (result.worst.args, result.worst.got) == ((float(np.float32(0.3)),), 0)
    assert result.max_ulp == pytest.approx(0.3 * 2**25)
    assert result.failing == 0  # The counts are the fixed sample's.


def test_a_gap_between_two_branches_is_found(backend):
    expr = "x<0.35f ? 2*x : x>0.35f ? x+x : 0.0f"
    found = failure(backend=backend, expr=expr, ref="2*x", range="-10:10")
    assert (found.args, found.got) == ((float(np.float32(0.35)),), 0)


@pytest.mark.parametrize(
    ("dtype", "expr", "mode"),
    [
        ("f32", "sinf(x - 7.7f) / (x - 7.7f)", "precise"),
        ("f32", "(x - 7.7f) / (x - 7.7f)", "fast"),
        ("f64", "(x - 7.7) * (1 / (x - 7.7))", "precise"),
    ],
)
def test_the_zero_of_a_divisor_in_the_code_is_tried(dtype, expr, mode):
    found = failure(dtype=dtype, expr=expr, mode=mode, ref="1 + 0*x", range="1:100", max_abs=2)
    assert found.args == pytest.approx((7.7,))
    assert math.isnan(found.got)


def test_the_zero_of_a_divisor_in_the_reference_is_tried():
    hole = float(np.float32(7.7))
    ref = f"(x - {hole.hex()}) / (x - {hole.hex()})"
    assert failure(expr="1.f", ref=ref, range="1:100").args == (hole,)


@pytest.mark.parametrize(
    "source",
    [
        "def f(x): return 0.0 if 0.3701 < x < 0.3701001 else x",
        "def f(x, low=0.3701): return 0.0 if low < x < low + 1e-7 else x",
        "LOW = 0.3701\ndef f(x): return 0.0 if LOW < x < LOW + 1e-7 else x",
        "import numpy\nf = numpy.vectorize(lambda x: 0.0 if 0.3701 < x < 0.3701001 else x)",
    ],
)
def test_a_threshold_in_an_opaque_reference_is_tried(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "step.py").write_text(source)
    found = failure(expr="x", ref="step.py:f", range="-10:10")
    assert found.args == pytest.approx((0.3701,))


def test_a_threshold_beside_a_call_of_scipy_is_tried():
    ref = "np.where((0.3701 < x) & (x < 0.3701001), i0e(x), x)"
    assert failure(expr="x", ref=ref, range="-10:10").args == pytest.approx((0.3701,))


def test_an_opaque_reference_whose_only_constant_is_a_bool_is_audited(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = "import numpy\ndef f(x): return numpy.array(x, copy=True)"
    (tmp_path / "same.py").write_text(source)
    (result,) = audit(expr="x", ref="same.py:f", range="-10:10")
    assert result.passed


def test_a_tie_in_a_narrow_range_is_found(backend):
    keys = {"expr": "roundf(2*x)/2", "ref": "np.rint(2*x)/2", "range": "1.1:1.4"}
    found = failure(backend=backend, samples=20000, **keys)
    assert (found.args, found.got, float(found.exact)) == ((1.25,), 1.5, 1)


@pytest.mark.parametrize(
    ("dtype", "condition"),
    [
        ("f32", "3*fabsf(x) - 1 == 0.75f + 0x1p-19f && x < 0"),
        ("f32", "__float_as_uint(x) == 0x3e99a123u"),
        ("f32", "x > 0.123f && x - y == 0.0123291015625f + 0x1p-22f"),
        ("f32", "x == 0.37f && y == -1.93f"),
        ("f32", "hidden(x) == 0.74f"),
        ("f32", "x == table[1]"),
        ("f64", "fabs(x*x - 0.3) < 1e-15"),
        ("f64", "fabs(x - 3*y - 0.123) < 1e-14"),
        ("f64", "__double2hiint(y) == 0x3fd01234"),
        ("f16", "x == __half(0.37f) && y == __half(1.93f)"),
        ("bf16", "x == __nv_bfloat16(0.37f) && -y == __nv_bfloat16(1.93f)"),
        ("bf16", "3 * __uint_as_float(__bfloat16_as_ushort(x) << 16) == 1.1015625f"),
        ("f32,y=i32", "y + 7 == 1234567"),
    ],
)
def test_a_condition_in_the_code_is_met(dtype, condition):
    code = """__constant__ float table[] = {0.1f, 0.4567f};
        __device__ __noinline__ float hidden(float x) { return 2 * x; }"""
    expr = f"{condition} ? decltype(x)(NAN) : x"
    ranges = {"x": "-10:10", "y": "-2e6:2e6" if "i32" in dtype else "-10:10"}
    assert math.isnan(failure(code=code, expr=expr, ref="x + 0*y", dtype=dtype, range=ranges).got)


def test_a_condition_in_the_reference_is_met():
    found = failure(expr="x", ref="np.where(abs(3*x - 1.1) < 1e-13, 0, x)", dtype="f64")
    assert found.args[0] == pytest.approx(1.1 / 3, abs=1e-13)


def test_a_scalar_that_a_vectorised_kernel_compares_with_is_tried():
    code = """__global__ void k(const float4* in, float4* out, float t) {
        const int i = blockIdx.x * blockDim.x + threadIdx.x;
        auto f = [t](float v) { return v < t / 2 ? v : v > t / 2 ? v : 0.f; };
        out[i] = {f(in[i].x), f(in[i].y), f(in[i].z), f(in[i].w)};
    }"""
    keys = {"args": ["x", "out", "0.74"], "block": 64, "per_block": 256}
    found = failure(code=code, entry="k", ref="x", range="0:9", **keys)
    assert found.args == (float(np.float32(0.37)),)


def test_each_mode_is_tried_at_its_own_thresholds():
    expr = {"precise": "x == 0.41f ? 0.f : x", "fast": "x == 0.37f ? 0.f : x"}
    results = audit(expr=expr, ref="x", range="0.1:9", mode=["precise", "fast"])
    assert [r.worst.args[0] for r in results] == np.float32([0.41, 0.37]).tolist()


def test_the_ties_of_narrower_formats_are_tried_in_any_range():
    (bits,) = natural_inputs(declare(expr="x", dtype="f64", range="1234.5:1299")).args
    assert {1236.0, 1235.5, 1250.25} <= set(bits.view(np.float64).tolist())
    assert (bits % 2**29 == 2**28).any()  # Halfway between two float32 values.


# Kernels drawn at random. Each returns 1, but for a NaN wherever the fault's condition holds.

RANGES = ["0.6:0.9", "-10:10", "300:1000", "-5000:-3", "0:1e-3", "1:60000", "-inf:inf"]
KINDS = ["threshold", "two thresholds", "equal", "opposite", "adjacent", "ratio", "whole", "tie"]

# Two reversals hide a value's origin, so that only inputs of a fault's own kind can find it.
OPAQUE = """
__device__ double hide(double v) {
    long long bits = __double_as_longlong(v);
    asm volatile("brev.b64 %0, %0; brev.b64 %0, %0;" : "+l"(bits));
    return __longlong_as_double(bits);
}
__device__ bool odd(double v) { return v == rint(v) && v / 2 != rint(v / 2); }
__device__ bool tie(double v, int bits) { int e; return odd(ldexp(frexp(v, &e), bits)); }
"""


def draw(kind, seed):
    """The keys of a kernel with a fault of this kind."""
    chance = random.Random(f"{kind} {seed}")
    single = kind in ("threshold", "whole", "tie")
    names = "xyzw"[: chance.randint(1 if single else 2, 4)]
    a, b = chance.sample(names, 2) if len(names) > 1 else "xx"
    dtype = DTYPES[chance.choice(["f32", "f64", "f16", "bf16"][: 4 if len(names) > 2 else 2])]
    ranges = {name: chance.choice(RANGES) for name in names}
    if kind in ("whole", "ratio"):
        ranges[a] = chance.choice(["-10:10", "-5000:-3", "1:60000"])
    if kind in ("equal", "adjacent", "ratio", "opposite"):
        low, high = map(float, ranges[a].split(":"))
        ranges[b] = f"{-high}:{-low}" if kind == "opposite" else ranges[a]

    def somewhere(name):
        low, high = np.clip([float(end) for end in ranges[name].split(":")], -6e4, 6e4)
        return float(dtype.widen(dtype.round(low + (high - low) * chance.uniform(0.1, 0.9))))

    s, t = somewhere(a), somewhere(b)
    width = chance.choice([n for n in (5, 9, 12, 25) if n < dtype.precision])
    step = 2.0 ** (1 - dtype.precision)
    p, q = chance.choice([(2, 1), (3, 1), (3, 2), (7, 1)])
    u, v = f"hide({a})", f"hide({b})"
    plain = f"&& fabs({u}) < 1e300 && !tie({u}, 1) && {u} != 0"  # The fixed sample has the rest.
    conditions = {
        "threshold": f"double({a}) == {s!r}",
        "two thresholds": f"double({a}) == {s!r} && double({b}) == {t!r}",
        "equal": f"{u} == {v} {plain}",
        "opposite": f"{u} == -{v} {plain}",
        "adjacent": f"{u} != {v} && fabs({u} - {v}) <= {step!r} * fabs({u}) {plain}",
        "ratio": f"{q} * {u} == {p} * {v} {plain}",
        "whole": f"odd({u}) {plain}",
        "tie": f"tie({u}, {width})",
    }
    return {
        "code": OPAQUE,
        "expr": f"{conditions[kind]} ? {dtype.cuda}(NAN) : {dtype.cuda}(1.f)",
        "ref": " + ".join(["1", *(f"np.zeros_like({name})" for name in names)]),
        "dtype": ",".join([dtype.name, *(f"{name}={dtype.name}" for name in names)]),
        "range": ranges,
    }


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_a_fault_planted_at_an_input_of_each_kind_is_found(kind, seed):
    (result,) = audit(**draw(kind, seed))
    assert not result.passed
    assert result.singled_out.everything.total("nan_for_number")
