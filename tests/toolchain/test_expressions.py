import math

import numpy as np
import pytest

from tests.toolchain.driving import compiled, invoke, results, runner
from ulpcheck.errors import BackendError, UsageError
from ulpcheck.toolchain import nvrtc


def test_fast_divide_is_approximate_and_precise_divide_is_rounded():
    fast, precise = (compiled(expr="x / y", mode=mode).ptx for mode in ("fast", "precise"))
    assert "div.approx.ftz.f32" in fast and "div.rn" not in fast
    assert "div.rn.f32" in precise and "approx" not in precise and "ftz" not in precise


def test_precise_mode_keeps_subnormals_and_fast_mode_flushes_them(backend):
    """CuPy would flush in both, had it compiled the kernel."""
    keys = {"expr": "x * y", "backend": backend}
    assert results(1e-40, 1, **keys) == np.float32(1e-40)
    assert results(1e-40, 1, mode="fast", **keys) == 0


@pytest.mark.parametrize("where", ["any machine", pytest.param("a GPU", marks=pytest.mark.gpu)])
def test_one_source_gives_each_mode_its_own_machine_code(where, tmp_path, monkeypatch):
    """With a driver present, NVRTC's own cache would hand fast mode the precise code."""
    monkeypatch.setenv("ULPCHECK_CACHE_DIR", str(tmp_path))
    precise, fast = (compiled(expr="sinf(x)", mode=mode) for mode in ("precise", "fast"))
    assert "sin.approx" in fast.ptx and "sin.approx" not in precise.ptx
    assert len(fast.cubin) < len(precise.cubin)


def test_half_headers_come_from_the_wheel_and_not_from_a_toolkit():
    assert "nvidia" in nvrtc.cuda_headers().parts
    assert results(1, expr="hexp(x)", dtype="f16", compiler="nvrtc") == np.float16(math.e)
    assert results(4, expr="hsqrt(x)", dtype="bf16", compiler="nvrtc") == 2


def test_only_half_precision_needs_the_headers(tmp_path, monkeypatch):
    def missing():
        raise BackendError("CUDA's headers are missing.")

    monkeypatch.setenv("ULPCHECK_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(nvrtc, "cuda_headers", missing)
    nvrtc.header_folders.cache_clear()
    assert "ex2" in compiled(expr="std::exp(x) * M_PI").ptx
    with pytest.raises(BackendError, match="headers are missing"):
        compiled(expr="hexp(x)", dtype="f16")


F32, F64 = np.finfo(np.float32), np.finfo(np.float64)
EXPECTED = {
    "INFINITY": math.inf,
    "-HUGE_VAL": -math.inf,
    "NAN": math.nan,
    "M_E": math.e,
    "M_PI": math.pi,
    "M_PI_2": math.pi / 2,
    "M_PI_4": math.pi / 4,
    "M_1_PI": 1 / math.pi,
    "M_2_PI": 2 / math.pi,
    "M_2_SQRTPI": 2 / math.sqrt(math.pi),
    "M_SQRT2": math.sqrt(2),
    "M_SQRT1_2": math.sqrt(0.5),
    "M_LN2": math.log(2),
    "M_LN10": math.log(10),
    "M_LOG2E": math.log2(math.e),
    "M_LOG10E": math.log10(math.e),
    "FLT_MAX": F32.max,
    "FLT_MIN": F32.smallest_normal,
    "FLT_EPSILON": F32.eps,
    "DBL_MAX": F64.max,
    "DBL_EPSILON": F64.eps,
    "INT_MIN": -(2**31),
    "CUDART_PI_F": np.float32(math.pi),
    "(int64_t)1 << 40": 2**40,
    "(uint8_t)257": 1,
    "(float)half(0.1f)": np.float16(0.1),
    "(float)nv_bfloat16(257.0f)": 256,
    "std::numeric_limits<float>::denorm_min()": F32.smallest_subnormal,
    "std::numeric_limits<double>::lowest()": -F64.max,
    "std::numeric_limits<float>::infinity()": math.inf,
    "std::numeric_limits<int>::min()": -(2**31),
    "std::numeric_limits<uint16_t>::max()": 65535,
    "sizeof(std::exp(1.0f))": 4,
    "sizeof(std::exp(1))": 8,
    "sizeof(std::pow(1.0f, 2.0f))": 4,
    "sizeof(std::pow(1.0f, 2))": 8,
    "std::abs(-0.5f)": 0.5,
    "std::max(NAN, 1.0f)": math.nan,
    "std::max(1.0f, NAN)": 1,
    "std::clamp(5, 1, 3)": 3,
    "std::is_floating_point_v<const float>": 1,
    "std::is_integral<float>::value": 0,
    "sizeof(std::conditional_t<std::is_same_v<int, std::decay_t<const int&>>, short, int>)": 2,
}


def test_names_from_the_standard_headers_have_their_standard_values():
    cases = "".join(f"x == {i} ? (double)({text}) : " for i, text in enumerate(EXPECTED))
    got = results(range(len(EXPECTED)), expr=f"{cases} 0", dtype="f64", ref="x")
    for (text, expected), value in zip(EXPECTED.items(), got, strict=True):
        assert value == pytest.approx(float(expected), rel=2e-16, abs=0, nan_ok=True), text


def test_an_integer_argument_is_taken_as_a_double_as_in_cpp():
    assert results(1, expr="x * sqrt(2) + fmax(x, 0.0)") == np.float32(math.sqrt(2) + 1)


@pytest.mark.parametrize(
    ("expr", "complaint"),
    [
        ("expff(x)", 'identifier "expff" is undefined'),
        ("expf(x", 'expected a ")"'),
        ("x +", "expected an expression"),
        ("x)}", "expected"),
        ("&x", "type"),
    ],
)
def test_a_bad_expression_is_shown_as_the_user_wrote_it(expr, complaint):
    done = invoke("eval", "--expr", expr, "--ref", "x", 1, "--backend", "emulator")
    log = done.stderr.partition("\n")[2]
    assert done.exit_code == 2
    assert complaint in log and f"  {expr}\n" in log
    assert "ulpcheck" not in log.lower() and ");}" not in log


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"arch": "sm_12"}, "cannot compile for sm_12. Choose from: .*sm_90"),
        ({"arch": "sm_80a"}, "cannot compile for sm_80a"),
        ({"include": "absent.cuh"}, "absent.cuh does not exist"),
        ({"include_dirs": "absent"}, "folder absent does not exist"),
        ({"defines": "1=2"}, "is not a macro"),
        ({"code": '#include "absent.h"\n#error stop', "compiler": "nvrtc"}, r"code\(2\).*stop"),
    ],
)
def test_a_bad_setting_is_named(keys, message):
    with pytest.raises(UsageError, match=message):
        compiled(expr="x", **keys)


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--fast-maths", '--fast-maths.*\n.*mode "own"'), ("-arch=sm_80", "Use --arch")],
)
def test_a_bad_flag_is_named_with_its_mode(flags, message, tmp_path):
    (config := tmp_path / "ulpcheck.toml").write_text(f'modes.own.flags = "{flags}"')
    with pytest.raises(UsageError, match=message):
        compiled(expr="x", mode="own", config=config)


def test_flags_copied_from_a_build_file_work_and_leave_no_line_info(tmp_path):
    flags = "-O3 --expt-relaxed-constexpr -lineinfo -use_fast_math"
    (config := tmp_path / "ulpcheck.toml").write_text(f'modes.own.flags = "{flags}"')
    own = compiled(expr="x / y", mode="own", config=config)
    assert own.ptx == compiled(expr="x / y", mode="fast").ptx


@pytest.mark.parametrize("block", [1, 100, 1000, 1024])
def test_any_block_size_gives_every_result(block, backend):
    x = np.arange(3000)
    assert np.array_equal(results(x, expr="x + 1", block=block, backend=backend), x + 1)


@pytest.mark.parametrize("block", [1025, 2048])
def test_a_block_above_the_limit_is_refused_before_any_launch(block, backend):
    with pytest.raises(UsageError, match=f"at most 1024 threads in a block, not {block}"):
        runner(backend, expr="x + 1", block=block)
