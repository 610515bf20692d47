"""The model of Metal against what has been seen on Apple's GPUs, and what it says of itself."""

import numpy as np
import pytest

import ulpcheck
from tests.kernels import QUICK, QUICK_OPTIONS
from ulpcheck.errors import UsageError
from ulpcheck.frontends.metal.options import read_options
from ulpcheck.model.source import Mode

NAN_TEST = "inline float f(float x) {\n    return isnan(x) ? 0.0f : x;\n}"


def bits(*words):
    return np.array(words, np.uint32).view(np.float32)


def modelled(expr, *args, backend="emulator", mode="fast", dtype=np.float32, **keys):
    kernel = ulpcheck.Kernel(language="metal", expr=expr, dtype=np.dtype(dtype).name, **keys)
    return ulpcheck.evaluate(kernel, *map(dtype, args), mode=mode, backend=backend)


def remarks(command, expr, *words):
    """All that the report of a small audit says besides its figures."""
    start = ("run", "--language", "metal", "--backend", "metal-model", "--expr", expr)
    return " ".join(command.result(*start, *words, *QUICK_OPTIONS)["warnings"])


@pytest.fixture
def apple_modes(command, tmp_path):
    (tmp_path / "ulpcheck.toml").write_text(
        '[modes.relaxed]\nflags = ["-fmetal-math-mode=relaxed"]\n'
        '[modes.safe]\nflags = ["-fmetal-math-mode=safe"]\n'
        '[modes.careful]\nflags = ["-fmetal-math-fp32-functions=precise"]\n'
        '[modes.cuda]\nflags = ["--ftz=false"]\n'
    )


def test_a_header_that_has_include_does_not_find_is_never_passed_silently(command):
    code = '#if !__has_include("tuning.h")\n{}\n#endif'
    words = ("x", "--ref", "x", "--mode", "precise", "--code")
    assert '"tuning.h"' in remarks(command, *words, code.format("#define SLOW"))
    with pytest.raises(UsageError, match="It is needed"):
        modelled("x", [1], code=code.format("#error It is needed"))


def test_fast_tanh_is_zero_and_then_nan_as_burn_saw(backend):
    """tracel-ai/burn, pull 520."""
    got = modelled("tanh(x)", [43.6, 43.68, 44.36, 44.37, 100], backend=backend)
    np.testing.assert_allclose(got, [1, 0, 0, np.nan, np.nan], atol=1e-6)


def test_a_gelu_on_fast_tanh_is_nan_above_ten_as_candle_saw(backend):
    """huggingface/candle, pull 1408."""
    gelu = "0.5 * x * (1 + tanh(0.79788456 * (x + 0.044715 * x * x * x)))"
    np.testing.assert_allclose(modelled(gelu, [9.5, 10.5], backend=backend), [9.5, np.nan], 1e-6)
    assert modelled(gelu, [10.5], backend=backend, mode="precise") == 10.5


def test_a_one_step_argument_reduction_gives_the_expm1_that_mlx_saw(backend):
    """ml-explore/mlx, issue 1277. The reduction lacks the low part of log(2)."""
    code = """float reduced(float x) {
        const float k = rint(x * M_LOG2E_F);
        return ldexp(precise::exp(fma(k, -0x1.62e4p-1, x)), int(k)) - 1;
    }"""
    (got,) = modelled("reduced(x)", [87], code=code, backend=backend)
    assert f"{got:.5e}" == "6.07712e+37"


def test_precise_divide_gives_the_bits_that_were_seen(backend):
    """ADevWithAnIdea/agx-re."""
    got = modelled("x / y", bits(0xD21D320D), bits(0x6D20AC08), mode="precise", backend=backend)
    assert got.view(np.uint32) == 0xA47A75FD


@pytest.mark.parametrize("mode", ["precise", "fast"])
def test_float_subnormals_are_flushed_in_every_mode_and_those_of_half_are_not(mode, backend):
    """moderately-ai/tiler."""
    assert modelled("x * 2", bits(0x00400000), mode=mode, backend=backend) == 0
    assert modelled("x * 2", [2**-24], dtype=np.float16, mode=mode, backend=backend) == 2**-23


def test_the_default_budget_allows_a_flush_of_what_would_round_up_to_a_normal(command):
    words = ("--language", "metal", "--backend", "metal-model", "--mode", "precise")
    halved = command.result("eval", *words, "--expr", "x * 0.5", "0x1.fffffep-126")
    assert float.fromhex(halved["worst"]["got"]) == 0 and halved["passed"]
    lost = ("--expr", "x * 0.25 * 2", "--ref", "x / 2", "0x1p-125")
    assert not command.result("eval", *words, *lost)["passed"]


@pytest.mark.parametrize(("words", "figure"), [((), "≥ 0.5 "), (("--spec", "metal"), "0 seen")])
def test_an_allowed_flush_does_not_hide_the_other_errors(command, words, figure):
    start = ("run", "--language", "metal", "--backend", "metal-model", "--mode", "precise")
    said = command(*start, "--expr", "x * y", *words, *QUICK_OPTIONS).stdout
    row = next(line for line in said.splitlines() if line.startswith("x * y"))
    assert figure in row and "leave out each regime that has an allowed flush" in said


def test_fast_exp_is_within_one_step_of_what_mlx_saw(backend):
    """ml-explore/mlx, issue 1341. The manual lists the step as a known gap."""
    seen = np.float32(float.fromhex("0x1.b95598p-12"))
    assert abs(modelled("exp(x)", [-7.773141], backend=backend) - seen) <= np.spacing(seen)


def test_exp2_of_a_whole_number_is_exact_as_on_an_m4(backend):
    """JustVugg/colibri, pull 1346. An M1 is two steps below."""
    assert modelled("exp2(x)", [-6], backend=backend) == 2**-6


@pytest.mark.usefixtures("apple_modes")
@pytest.mark.parametrize(("mode", "warns"), [("fast", True), ("relaxed", True), ("safe", False)])
def test_a_sum_that_reassociation_would_cancel_is_named(command, mode, warns):
    """ahrefs/ocannl, issue 848: on a device, (1e10f + 1) - 1e10f is 1 unless math is safe."""
    said = remarks(command, "(x + 1.0f) - x", "--ref", "1 + 0 * x", "--mode", mode)
    assert ("A sum at expr:1 relies on its order" in said) == warns


@pytest.mark.parametrize(
    ("expr", "warns"),
    [
        ("(x - rint(x) * 0.693359375f) + rint(x) * 2.12194440e-4f", True),
        ("(1.5707964f - x) - 4.371139e-8f", True),
        ("fma(rint(x), 2.12194440e-4f, fma(rint(x), -0.693359375f, x))", False),
        ("1 + x * (0.5f + x * 1e-5f)", False),
    ],
)
def test_a_constant_in_two_parts_is_named_unless_fma_keeps_them_apart(command, expr, warns):
    said = remarks(command, expr, "--ref", "x", "--mode", "fast")
    assert ("A sum at expr:1 relies on its order" in said) == warns


@pytest.mark.parametrize(
    ("words", "warns"),
    [("--mode fast", True), ("--mode fast --range 0:9", False), ("--mode precise", False)],
)
def test_a_pass_in_fast_math_does_not_vouch_for_infinities(command, words, warns):
    assert (
        "promises nothing for an infinity" in remarks(command, "x * x", *words.split())
    ) == warns


@pytest.mark.parametrize(
    ("flags", "math_mode", "fast_functions"),
    [
        ("-std=metal3.0 -O2", "fast", True),
        ("-ffp-contract=off", "fast", True),
        ("-fno-fast-math -ffast-math", "fast", True),
        ("-fmetal-math-mode=relaxed -fno-fast-math", "safe", False),
        ("-fno-fast-math -fmetal-math-mode=relaxed", "relaxed", False),
    ],
)
def test_a_modes_flags_are_read_as_apples_compiler_reads_them(flags, math_mode, fast_functions):
    options = read_options(Mode("shipped", tuple(flags.split())))
    assert (options.math_mode, options.fast_functions) == (math_mode, fast_functions)


def test_a_report_on_many_kernels_says_once_what_their_verdicts_rest_on(command):
    words = ("metal", "--mode", "precise", "--backend", "metal-model", *QUICK_OPTIONS)
    said = " ".join(command("run", *words).stdout.split())
    assert said.count("This pass rests on modelled built-ins") == 1


def test_the_error_term_of_a_two_sum_is_named_by_its_lines(command):
    """gpuweb/gpuweb, issue 4562: on a device it becomes 0."""
    code = """float lost(float a, float b) {
        const float sum = a + b;
        const float rest = sum - a;
        return (a - (sum - rest)) + (b - rest);
    }"""
    said = remarks(command, "lost(x, y)", "--code", code, "--ref", "0 * x * y", "--mode", "fast")
    assert "A sum at code:3" in said


@pytest.mark.usefixtures("apple_modes")
@pytest.mark.parametrize(("mode", "warns"), [("fast", True), ("relaxed", False)])
def test_a_test_for_nan_is_named_where_fast_math_may_remove_it(command, mode, warns):
    said = remarks(command, "f(x)", "--code", NAN_TEST, "--ref", "x", "--mode", mode)
    assert ("A test for NaN or infinity at code:2" in said) == warns


def test_a_precise_function_is_the_same_in_fast_mode():
    x = np.random.default_rng(0).integers(0, 2**32, (2, 4096), np.uint32).view(np.float32)
    expr = "precise::tanh(x) * precise::atan2(x, y) * precise::divide(x, y)"
    np.testing.assert_array_equal(modelled(expr, *x), modelled(expr, *x, mode="precise"))


@pytest.mark.usefixtures("apple_modes")
@pytest.mark.parametrize(("mode", "tanh", "quotient"), [("safe", "nan", 0.5), ("careful", 1, 0)])
def test_apples_two_flags_act_apart(command, mode, tanh, quotient):
    def got(expr, ref, *args):
        words = ("--language", "metal", "--backend", "metal-model", "--mode", mode, "--ref", ref)
        return float.fromhex(command.result("eval", "--expr", expr, *words, *args)["worst"]["got"])

    assert got("tanh(x)", "np.tanh(x)", "50") == pytest.approx(float(tanh), nan_ok=True)
    assert got("x / y", "x / y", "0x1p126", "0x1p127") == quotient


@pytest.mark.usefixtures("apple_modes")
def test_a_flag_of_cuda_is_refused(command):
    said = command.refusal(
        "run", "--language", "metal", "--expr", "x", "--ref", "x", "--mode", "cuda"
    )
    assert "--ftz=false" in said and "-fmetal-math-mode" in said


def test_a_report_tells_a_fault_of_the_shader_from_one_of_the_model():
    report = ulpcheck.audit("metal_expm1_naive", mode="fast", backend="metal-model", **QUICK)
    assert report.environment.backend == "metal-model"
    assert "not an Apple GPU" in report.environment.note
    anywhere, modelled_only = report.results[0].warnings
    assert "on any device" in anywhere and '"tiny"' in anywhere
    assert '"moderate"' in modelled_only and "exp at " in modelled_only


def test_a_pass_says_what_it_rests_on(command):
    words = ("--mode", "precise", "--range", "1:2")
    assert "pass rests on modelled built-ins" in remarks(command, "exp(x)", *words)
    assert "no modelled built-in" in remarks(command, "x * x", *words)


@pytest.mark.parametrize("function", ["tanh", "log2"])
def test_each_mode_meets_its_own_spec_and_fast_breaks_the_precise_one(function):
    kernel = ulpcheck.Kernel(language="metal", expr=f"{function}(x)")
    on_model = {"backend": "metal-model", **QUICK}
    precise, fast = ulpcheck.audit(kernel, spec="metal", **on_model).results
    assert precise.passed and not fast.passed
    assert ulpcheck.audit(kernel, spec="metal-fast", mode="fast", **on_model).passed


def test_the_catalogue_shows_the_faults_that_it_is_there_for():
    results = ulpcheck.audit("metal", mode="precise", backend="metal-model", **QUICK).results
    failing = {r.kernel: {own.name for own in r.regimes if not own.passed} for r in results}
    assert {name for name, regimes in failing.items() if not regimes} == {
        "metal_expm1_stable",
        "metal_tanh",
        "metal_divide",
    }
    assert "tiny" in failing["metal_expm1_naive"]
    assert failing["metal_expm1_unguarded"] == {"inf and NaN", "overflow"}


@pytest.mark.parametrize(
    ("expr", "ref", "culprit", "advised"),
    [
        ("tanh(x)", "np.tanh(x)", "-fmetal-math-fp32-functions=fast", ["precise", "fast"]),
        ("x / (x * x)", "1 / x", "-fmetal-math-mode=fast", ["fast", "safe"]),
    ],
)
def test_explain_blames_one_of_apples_settings(command, expr, ref, culprit, advised):
    words = ("--language", "metal", "--backend", "metal-model", "--range", "1e19:1.8e19")
    report = command.report("explain", *words, "--expr", expr, "--ref", ref, *QUICK_OPTIONS)
    (found,) = report["explanations"]
    assert {(each["how"], *each["parts"]) for each in found["blame"]} == {("alone", culprit)}
    assert [flag.partition("=")[2] for flag in found["advice"]["flags"]] == advised


def test_explain_tells_the_two_settings_apart_in_one_kernel(command):
    words = ("--language", "metal", "--backend", "metal-model", "--expr", "fmax(tanh(x), x / y)")
    (found,) = command.report("explain", *words, *QUICK_OPTIONS)["explanations"]
    assert len({part for each in found["blame"] for part in each["parts"]}) == 2


def test_explain_advises_no_setting_that_may_regroup_a_sum_which_needs_its_order(command):
    words = ("--language", "metal", "--backend", "metal-model", "--range", "1:100", *QUICK_OPTIONS)
    ran = command("explain", *words, "--expr", "(x + 0x1p23f) - 0x1p23f", "--ref", "np.rint(x)")
    assert "Build with -fmetal-math-fp32-functions=fast -fmetal-math-mode=safe" in ran.stdout
