"""A kernel's formula, read from its compiled code."""

import numpy as np
import pytest
import scipy.special

from tests.kernels import QUICK, QUICK_OPTIONS
from tests.toolchain.driving import declare_precise, document, invoke
from ulpcheck import Kernel, UlpcheckError, audit
from ulpcheck.reference.host import evaluate

X = np.array([-2.5, -0.5, 0.0, 0.25, 3.0])
Y = np.array([2.0, 1.5, 7.0, 0.25, 3.5])


def value(x=X, y=Y, **keys):
    """The kernel's formula at these arguments."""
    return evaluate(declare_precise(**keys).reference.expression, {"x": x, "y": y})


@pytest.mark.parametrize(
    ("cuda", "expected"),
    [
        ("expf(x) - 1.0f", np.exp(X) - 1),
        ("__expf(x) * (float)hexp(y) / std::exp(x)", np.exp(Y)),
        ("__fdividef(x, y - 1) - -x", X / (Y - 1) + X),
        ("x - (y - 1) / (2 * y)", X - (Y - 1) / (2 * Y)),
        (
            "fmaf(x, y, 1) + __fmaf_rz(x, x, y) + (float)__hfma((half)x, (half)y, (half)y)",
            2 * X * Y + 1 + X * X + 2 * Y,
        ),
        ("__fmul_rn(__fadd_rd(x, y), __dsub_ru(x, y))", (X + Y) * (X - Y)),
        ("rsqrtf(y) + __frcp_rn(y) + (float)hrcp(y) + __fsqrt_rn(y)", Y**-0.5 + 2 / Y + Y**0.5),
        (
            "normcdff(x) + erff(x) + erf(y)",
            scipy.special.ndtr(X) + scipy.special.erf([X, Y]).sum(0),
        ),
        (
            "hypotf(x, y) + atan2f(x, y) + asinhf(x)",
            np.hypot(X, Y) + np.arctan2(X, Y) + np.arcsinh(X),
        ),
        ("(float)x + double(y) + static_cast<float>(1) / 2", X + Y + 0.5),
        ("__half2float(__float2half(0.25f) * (half)x) /* scaled */", X / 4),
        ("x > 0 && !(y < 1) ? x : y == 7 || x < -1 ? 1 : 2", [1, 2, 1, 2, 3]),
        ("x ? 1 : 2", [1, 1, 2, 1, 1]),
        ("x * (1 / 2) + -7 / 2 + 7 / 2.0 + 010 + 0x10", 24.5),
        ("0.1f - 0x1p-3f + 1e-1", float(np.float32(0.1)) - 0.125 + 0.1),
        ("1.00000005960464477539062500001f", 1 + 2.0**-23),
        ("M_PI * M_SQRT1_2", np.pi * 0.5**0.5),
        ("roundf(x) + 10 * rintf(x)", [-23, -1, 0, 0, 33]),
        ("remainderf(x, 2) + __saturatef(x)", [-0.5, -0.5, 0, 0.5, 0]),
        ("x + 12582912.f - 12582912.f", X),
        ("x * 16777217 + 0x1000001 + 4097 * 4097", X * 16777217 + 16777217 + 4097**2),
        ("x * (static_cast<float>(1) / 3) + FLT_MAX * 2 / FLT_MAX", X / 3 + 2),
        ("__hisinf((half)(1 / x)) * y", [0, 0, 7, 0, 0]),
        ("fmaxf(x, NAN)", X),
        ("__float_as_uint(-x) == 0x80000000u ? 1.f : 2.f", [2, 2, 1, 2, 2]),
        ("__float_as_uint(x) != 0x80000000u ? 1.f : 2.f", 1),
        ("ldexpf(1, x)", [0.25, 1, 1, 1, 8]),
    ],
)
def test_a_cuda_expression_means_its_mathematics(cuda, expected):
    np.testing.assert_allclose(value(expr=cuda), expected, rtol=1e-13)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("x + 12582912.f - 12582912.f", np.rint(X)),
        ("fmaf(x, 3, 12582912.f) - 12582912.f + (x + 64.f - 64.f)", np.rint(3 * X) + X),
    ],
)
def test_a_function_that_rounds_by_a_magic_number_means_rint(body, expected):
    code = f"__device__ float f(float x) {{ return {body}; }}"
    np.testing.assert_array_equal(value(expr="f(x)", code=code), expected)


def test_a_conversion_to_int8_saturates():
    code = """__device__ signed char f(float x) {
        unsigned whole;
        asm("cvt.rni.sat.s8.f32 %0, %1;" : "=r"(whole) : "f"(61 * x));
        return reinterpret_cast<const signed char&>(whole);
    }"""
    assert value(expr="f(x)", code=code, dtype="i8,x=f32").tolist() == [-128, -30, 0, 15, 127]


def test_a_template_argument_leaves_the_other_literals_exact():
    code = "template <int N> __device__ float f(float x) { return N * x; }"
    np.testing.assert_allclose(value(expr="f<2>(x) * (1.f / 3.f)", code=code), 2 * X / 3, 1e-13)


@pytest.mark.parametrize(
    ("cuda", "expected"),
    [
        ("x / 2", [-3, 0, 0, 3]),
        ("x % 4", [-3, -1, 0, 3]),
        ("x % -7", [0, -1, 0, 0]),
        ("(x + 1) / 2 * 2.0f", [-6, 0, 0, 8]),
        ("abs(x) / max(x, 2)", [3, 0, 0, 1]),
        ("(x > 0 ? x : 3) / 2", [1, 1, 1, 3]),
        ("(x > 0 ? x : 3.f) / 2", [1.5, 1.5, 1.5, 3.5]),
        ("(float)x / 2 + x / 2.0 + fabsf(x) / 2", [-3.5, -0.5, 0, 10.5]),
        ("x / y", [-3.5, -0.5, 0, 3.5]),
        ("-x", [7, 1, 0, -7]),
        ("x * -2", [14, 2, 0, -14]),
        ("(unsigned)x < 5u ? 1.f : 0.f", [0, 0, 1, 0]),
        ("(unsigned)x >= (unsigned)(x + 2) ? 1.f : 0.f", [0, 1, 0, 0]),
    ],
)
def test_an_integer_argument_follows_the_arithmetic_of_c(cuda, expected):
    found = value(np.array([-7, -1, 0, 7]), np.full(4, 2), expr=cuda, dtype="f32,x=i32")
    assert found.tolist() == expected
    assert not np.signbit(found[found == 0]).any()


@pytest.mark.parametrize("expr", ["x/2  /* y is not used */", "x / 3 + x % 3 * -x"])
def test_the_compiled_integer_arithmetic_is_its_own_meaning(expr, backend):
    kernel = Kernel(expr=expr, dtype="f32,x=i32", range="-9:9", max_ulp=1, signed_zero=True)
    (result,) = audit(kernel, mode="precise", backend=backend).results
    assert (result.passed, result.inputs, result.max_ulp) == (True, 19, 0)


HEADER = """\
#include <cuda_fp16.h>
#define SQUARE(v) ((v) * (v))
__device__ float grow(float v) { return expf(v); }
__device__ __half grow(__half v) { return hexp(v); }
template <typename T> __device__ T silu(T v) { return v / (T(1) + grow(-v)); }
struct Leaky { float slope; __device__ float operator()(float v) const {
    if (v > 0) return v;
    return slope * SQUARE(v);
} };
__device__ float cubic(float v) {
    const float c[] = {2, 0, -3, 1};
    float sum = c[0];
    for (int i = 1; i < 4; i++) sum = sum * v + c[i];
    return sum;
}
__device__ void both(float v, float* s, float& c) { sincosf(v, s, &c); }
__device__ float wave(float v) { float s, c; both(v, &s, c); return s - 2 * c; }
__global__ void pairs(const __half2* x, __half2* out, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        out[i] = h2exp(x[i]) * x[i];
}
__global__ void scale(float* x, float by, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = by * tanhf(x[i]);
}
__device__ float quake(float v) {
    int bits = __float_as_int(v);
    bits = 0x5f3759df - (bits >> 1);  // bits
    return __int_as_float(bits);
}
__device__ float halve(float v) {
    while (v > 1 && v < 1e30f) v /= 2;  // loop
    return v;
}
__device__ float table[4] = {1, 2, 3, 4};
__device__ float look_up(float v) {
    return table[(int)fminf(fabsf(v), 3)];  // index
}
__device__ float neighbour(float v) {
    return __shfl_xor_sync(~0u, v, 1);  // thread
}
"""


@pytest.fixture
def header(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ops.cuh").write_text(HEADER)
    return "ops.cuh"


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"expr": "silu(x)"}, X / (1 + np.exp(-X))),
        ({"expr": "silu(x)", "dtype": "f16"}, X / (1 + np.exp(-X))),
        ({"expr": "y / (x > y ? x : y)", "dtype": "f16"}, Y / np.maximum(X, Y)),
        ({"expr": "Leaky{0.5f}(x)"}, np.where(X > 0, X, X * X / 2)),
        ({"expr": "cubic(x)"}, 2 * X**3 - 3 * X + 1),
        ({"expr": "wave(x)"}, np.sin(X) - 2 * np.cos(X)),
        ({"entry": "pairs", "args": "x,out,n/2", "dtype": "f16"}, np.exp(X) * X),
        ({"entry": "scale", "args": "out=x,3,n"}, 3 * np.tanh(X)),
    ],
    ids=str,
)
def test_a_formula_is_read_through_the_users_own_code(header, keys, expected):
    np.testing.assert_allclose(value(include=header, **keys), expected, rtol=1e-13)


def test_metal_s_powr_has_no_value_below_zero():
    found = value(language="metal", expr="powr(x, y)")
    np.testing.assert_allclose(found, [np.nan, np.nan, 0, 0.25**0.25, 3**3.5], rtol=1e-13)


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_metal_has_a_formula(dtype):
    code = "template <typename T> T soft(T v) { return v > 2 ? v : log(1 + exp(v)) / T(2); }"
    found = value(language="metal", code=code, expr="soft(x)", dtype=dtype)
    np.testing.assert_allclose(found, np.where(X > 2, X, np.logaddexp(X, 0) / 2), rtol=1e-13)


@pytest.mark.parametrize(
    ("name", "word"),
    [("quake", "bits"), ("halve", "loop"), ("look_up", "index"), ("neighbour", "thread")],
)
def test_code_with_no_formula_needs_a_reference_and_its_line_is_named(header, name, word):
    (line,) = (n for n, text in enumerate(HEADER.splitlines(), 1) if text.endswith(f"// {word}"))
    with pytest.raises(UlpcheckError, match=rf"needs a reference.* at ops.cuh:{line} it .*{word}"):
        audit(Kernel(include=header, expr=f"{name}(x)"), **QUICK)


def test_a_librarys_approximation_is_never_taken_for_its_function():
    with pytest.raises(UlpcheckError, match=r"needs a reference.*norm3df"):
        audit(Kernel(expr="norm3df(x, x, x)"), **QUICK)


def test_modes_that_compute_different_things_need_a_reference():
    with pytest.raises(UlpcheckError, match="something else in each mode"):
        audit(Kernel(expr={"precise": "expm1f(x)", "fast": "x"}), **QUICK)


def test_the_report_prints_the_formula_only_where_it_is_the_reference(header):
    words = ("run", "--include", header, "--expr", "silu(x)", "--range", "1:2", *QUICK_OPTIONS)
    assert "own formula: x / (np.exp(-x) + 1)" in invoke(*words).stdout
    result = document(*words)["results"][0]
    assert (result["reference"], result["reference_is_formula"]) == ("x / (np.exp(-x) + 1)", True)
    assert "formula" not in invoke(*words, "--ref", result["reference"]).stdout
