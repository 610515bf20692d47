import numpy as np
import pytest
import scipy.special

from ulpcheck import Kernel, audit
from ulpcheck.formula.expression import parse
from ulpcheck.formula.from_cuda import meaning
from ulpcheck.reference.host import evaluate

X = np.array([-2.5, -0.5, 0.0, 0.25, 3.0])
Y = np.array([2.0, 1.5, 7.0, 0.25, 3.5])


@pytest.mark.parametrize(
    ("cuda", "expected"),
    [
        ("expf(x) - 1.0f", np.exp(X) - 1),
        ("__expf(x) * hexp(y) / std::exp(x)", np.exp(Y)),
        ("__fdividef(x, y - 1) - -x", X / (Y - 1) + X),
        ("x - (y - 1) / (2 * y)", X - (Y - 1) / (2 * Y)),
        ("fmaf(x, y, 1) + __fmaf_rz(x, x, y) + __hfma(x, y, y)", 2 * X * Y + 1 + X * X + 2 * Y),
        ("__fmul_rn(__hadd(x, y), __dsub_ru(x, y))", (X + Y) * (X - Y)),
        ("rsqrtf(y) + __frcp_rn(y) + hrcp(y) + __fsqrt_rn(y)", Y**-0.5 + 2 / Y + Y**0.5),
        (
            "normcdff(x) + erff(x) + erf(y)",
            scipy.special.ndtr(X) + scipy.special.erf([X, Y]).sum(0),
        ),
        (
            "hypotf(x, y) + atan2f(x, y) + asinhf(x)",
            np.hypot(X, Y) + np.arctan2(X, Y) + np.arcsinh(X),
        ),
        ("(float)x + double(y) + static_cast<float>(1) / 2", X + Y + 0.5),
        ("__half2float(__float2half(0.25f) * x) /* scaled */", X / 4),
        ("x > 0 && !(y < 1) ? x : y == 7 || x < -1 ? 1 : 2", [1, 2, 1, 2, 3]),
        ("x ? 1 : 2", [1, 1, 2, 1, 1]),
        ("x * (1 / 2) + -7 / 2 + 7 / 2.0 + 010 + 0x10", 24.5),
        ("0.1f - 0x1p-3f + 1e-1", float(np.float32(0.1)) - 0.125 + 0.1),
        ("1.00000005960464477539062500001f", 1 + 2.0**-23),
        ("M_PI * M_SQRT1_2", np.pi * 0.5**0.5),
        ("roundf(x) + 10 * rintf(x)", [-23, -1, 0, 0, 33]),
        ("remainderf(x, 2) + __saturatef(x)", [-0.5, -0.5, 0, 0.5, 0]),
        ("fmaxf(x, NAN)", X),
        ("ldexpf(1, x)", [0.25, 1, 1, 1, 8]),
    ],
)
def test_a_cuda_expression_means_its_mathematics(cuda, expected):
    found = evaluate(parse(meaning(cuda), "xy"), {"x": X, "y": Y})
    np.testing.assert_allclose(found, expected, rtol=1e-13)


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
        ("(float)x / 2 + x / 2.0 + fabs(x) / 2", [-3.5, -0.5, 0, 10.5]),
        ("x / y", [-3.5, -0.5, 0, 3.5]),
        ("-x", [7, 1, 0, -7]),
        ("x * -2", [14, 2, 0, -14]),
    ],
)
def test_an_integer_argument_follows_the_arithmetic_of_c(cuda, expected):
    values = {"x": np.array([-7, -1, 0, 7]), "y": np.full(4, 2)}
    found = evaluate(parse(meaning(cuda, integers=["x"]), "xy"), values)
    assert found.tolist() == expected
    assert not np.signbit(found[found == 0]).any()


@pytest.mark.parametrize("expr", ["x/2  /* y is not used */", "x / 3 + x % 3 * -x"])
def test_the_compiled_integer_arithmetic_is_its_own_meaning(expr, backend):
    kernel = Kernel(expr=expr, dtype="f32,x=i32", range="-9:9", max_ulp=1, signed_zero=True)
    (result,) = audit(kernel, mode="precise", backend=backend).results
    assert (result.passed, result.inputs, result.max_ulp) == (True, 19, 0)


def test_the_meaning_reads_as_a_person_would_write_it():
    assert meaning("x / (expf(-x) + 1.f)") == "x / (np.exp(-x) + 1)"


@pytest.mark.parametrize(
    "cuda",
    [
        "gelu(x)",
        "mine::exp(x)",
        "add(x, y)",
        "__int_as_float(__float_as_int(x) & 0x7fffffff)",
        "(int)x",
        "x % 2",
        "-1 / 0x80000000",
        "x * SCALE",
        "nextafterf(x, y)",
        "expf(x, y)",
        "expf(x",
        "x y",
        "--x",
        "",
        "(" * 1500 + "x" + ")" * 1500,
    ],
    ids=lambda text: text[:20],
)
def test_anything_else_has_no_meaning(cuda):
    assert meaning(cuda) is None
