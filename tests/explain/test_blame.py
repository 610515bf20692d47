import pytest

from tests.kernels import QUICK_OPTIONS
from tests.toolchain.driving import document, invoke


def explain(*words, backend="emulator"):
    (explanation,) = document("explain", *words, *QUICK_OPTIONS, "--backend", backend)[
        "explanations"
    ]
    return explanation


def causes(explanation, mode="fast"):
    return {(b["how"], *b["parts"]) for b in explanation["blame"] if b["mode"] == mode}


# In each, just one part can break the budget, by the definitions in the PTX manual.
ONE_PART = {
    "ftz": (
        ("--expr", "x * 0.5f", "--max-distance", 0),
        "mul.ftz.f32",
        ["--use_fast_math", "--ftz=false"],
    ),
    "divide": (
        ("--expr", "x / y", "--range", "1:1000", "--max-distance", 0),
        "div.approx.f32",
        ["--use_fast_math", "--prec-div=true"],
    ),
    "sqrt": (
        ("--expr", "sqrtf(x)", "--range", "1:1000", "--max-distance", 0),
        "sqrt.approx.f32",
        ["--use_fast_math", "--prec-sqrt=true"],
    ),
    # Fused, one product is exact and the other is rounded, so they no longer cancel.
    "contraction": (
        ("--expr", "x * y - __fmul_rn(x, y)", "--ref", "0 * x * y", "--range", "1:2"),
        "sub.f32 (may fuse)",
        ["--use_fast_math", "--fmad=false"],
    ),
    "functions": (
        ("--expr", "sinf(x)", "--range", "1000:100000"),
        "sin.approx.f32",
        ["--ftz=true", "--prec-div=false", "--prec-sqrt=false"],
    ),
}


@pytest.mark.parametrize("part", ONE_PART)
def test_the_one_part_that_matters_is_blamed(part, backend):
    words, instruction, flags = ONE_PART[part]
    explanation = explain(*words, backend=backend)
    assert causes(explanation) == {("alone", part)}
    assert causes(explanation, "precise") == ({("alone", part)} if part == "contraction" else set())
    (effect,) = (effect for effect in explanation["parts"] if effect["part"] == part)
    assert instruction in [use["instruction"] for use in effect["adds"]]
    assert part not in explanation["advice"]["parts"]
    if backend == "emulator":
        assert explanation["advice"]["flags"] == flags


DIVIDES = """__global__ void k(const float* x, const float* y, float* out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = x[i] / y[i];
}"""


@pytest.mark.parametrize("source", [("--expr", "x / y"), ("--entry", "k", "--code", DIVIDES)])
def test_a_huge_divisor_is_blamed_on_the_divide_though_its_own_flag_is_harmless(source, backend):
    explanation = explain(*source, "--ref", "x / y", "--range", "1e38:3e38", backend=backend)
    assert causes(explanation) == {("alone", "divide")}


def test_a_fault_in_the_code_is_blamed_on_no_flag():
    words = ("--expr", "expf(x) - 1", "--range", "1e-10:1e-9")
    explanation = explain(*words)
    assert causes(explanation) == causes(explanation, "precise") == {("always",)}
    assert explanation["advice"] is None
    text = invoke("explain", *words, *QUICK_OPTIONS, "--backend", "emulator").stdout
    assert "fails in precise too" in text and "No set of flags" in text


def test_parts_that_fail_only_together_are_named_together():
    # It is 1 only if the product is flushed and the root is approximate too.
    expr = "x * 0x1p-130f == 0 && sqrtf(x) != __fsqrt_rn(x)"
    explanation = explain("--expr", expr, "--ref", "0 * x", "--range", "1:4")
    assert causes(explanation) == {("together", "ftz", "sqrt")}
    assert explanation["advice"]["flags"] == ["--use_fast_math", "--ftz=false"]


def test_each_part_that_is_enough_by_itself_is_named():
    expr = "x * 0x1p-130f == 0 || sqrtf(x) != __fsqrt_rn(x)"
    explanation = explain("--expr", expr, "--ref", "0 * x", "--range", "1:4")
    assert causes(explanation) == {("alone", "ftz", "sqrt")}


def test_a_mode_that_turns_off_the_contraction_that_a_kernel_needs_is_told_so(tmp_path):
    (config := tmp_path / "ulpcheck.toml").write_text('modes.strict.flags = "-fmad=false"')
    words = ("--expr", "x * x - 1", "--range", "1:1.01", "--mode", "strict", "--config", config)
    assert causes(explain(*words), "strict") == {("unfused",)}


def test_advice_keeps_to_the_instruction_rules(tmp_path):
    (config := tmp_path / "ulpcheck.toml").write_text(
        '[kernels.root]\nexpr = "sqrtf(x)"\nrange = "1:1000"\nforbid = "sqrt.approx"'
    )
    explanation = explain("root", "--config", config)
    assert not explanation["blame"]
    assert explanation["advice"]["flags"] == ["--use_fast_math", "--prec-sqrt=true"]


@pytest.mark.parametrize("factor", ["x", "(half)((float)x / (float)y)"])
def test_contraction_is_blamed_in_half_precision_where_the_ptx_does_not_show_it(factor, backend):
    code = "__device__ half zero(half a, half b) { return a * b - __hmul_rn(a, b); }"
    words = ("--code", code, "--expr", f"zero({factor}, y)", "--ref", "0 * x * y", "--dtype", "f16")
    explanation = explain(*words, "--range", "1:2", backend=backend)
    assert causes(explanation) == {("alone", "contraction")}
    assert "--fmad=false" in explanation["advice"]["flags"]
    (effect,) = (each for each in explanation["parts"] if each["part"] == "contraction")
    assert "sub.f16 (may fuse)" in [use["instruction"] for use in effect["adds"]]
