"""`ulpcheck fix` from the command line. Its code is judged here again, by NumPy in float64."""

import csv
from pathlib import Path

import numpy as np
import pytest
import scipy.special

from tests.kernels import QUICK, QUICK_OPTIONS
from tests.toolchain.driving import document, invoke, results
from ulpcheck.commands import audits
from ulpcheck.commands.request import read_request

with (Path(__file__).parents[1] / "data" / "field_cases.csv").open() as file:
    FIELD = {row["name"]: row for row in csv.DictReader(file)}

HEADER = """\
#include <cuda_fp16.h>
__device__ float exponential(float a) { return expf(a); }
__device__ __half exponential(__half a) { return hexp(a); }

template <typename T>
__device__ T silu(T x) {
    return x / (T(1.f) + exponential(-x));
}

template <typename T>
__device__ T elu(T x, T alpha) {
    if (x > T(0.f)) return x;
    return alpha * (exponential(x) - T(1.f));
}

extern "C" __global__ void elu_kernel(const float* in, float* out, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = elu(in[i], 2.f);
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    (tmp_path / "ops.cuh").write_text(HEADER)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def fixed(*words, backend="emulator"):
    (fix,) = document("fix", *words, *QUICK_OPTIONS, "--backend", backend)["fixes"]
    return fix


@pytest.fixture
def short_search(monkeypatch):
    """For a problem on which the search would run to its limit."""
    monkeypatch.setattr("ulpcheck.fix.search._CANDIDATES", 300)


def run_code(fix, *args, **keys):
    call = f"fixed({', '.join('xy'[: len(args)])})"
    return results(*args, expr=call, code=fix["code"], ref="x", **keys)


def test_a_conjugate_mends_a_difference_of_roots_in_both_modes(backend):
    words = ("--expr", "sqrtf(x + 1.f) - sqrtf(x)", "--range", "0:1e6", "--max-ulp", 8)
    fix = fixed(*words, backend=backend)
    assert (fix["passed"], fix["exhaustive"], fix["float64"]) == (True, False, False)
    assert [result["mode"] for result in fix["results"]] == ["precise", "fast"]
    assert len(fix["code"].splitlines()) == 3
    x = np.float32([0.5, 3e3, 9e5]).astype(float)
    np.testing.assert_allclose(run_code(fix, x), np.sqrt(x + 1) - np.sqrt(x), rtol=1e-6)
    assert all((cost["speedup"] is None) == (backend == "emulator") for cost in fix["costs"])


def test_the_terminal_shows_the_audited_text_and_each_regime_and_no_file_changes(folder):
    words = ("--expr", "logf(1.f + x)", "--mode", "precise")
    fix = fixed(*words)
    done = invoke("fix", *words, *QUICK_OPTIONS, "--backend", "emulator")
    assert fix["code"] == "__device__ float fixed(float x) {\n    return log1pf(x);\n}\n"
    assert done.exit_code == 0
    assert fix["code"] in done.stdout
    (tiny,) = (line for line in done.stdout.splitlines() if " tiny " in line)
    assert tiny.index("FAIL") < tiny.index("pass")
    assert "The proof is sampled" in " ".join(done.stdout.split())
    assert sorted(path.name for path in folder.iterdir()) == [".git", "ops.cuh"]
    again = ("--code", fix["code"], "--expr", "fixed(x)", "--ref", "np.log(1 + x)", *words[2:])
    (audited,) = document("run", *again, *QUICK_OPTIONS, "--backend", "emulator")["results"]
    assert audited["digest"] == fix["results"][0]["digest"]


def test_a_half_function_in_a_header_gets_float32_steps_and_an_exhaustive_proof():
    words = ("--include", "ops.cuh", "--expr", "silu(x)", "--dtype", "f16")
    (fix,) = document("fix", *words, "--backend", "emulator")["fixes"]
    assert (fix["passed"], fix["exhaustive"], fix["float64"]) == (True, True, False)
    assert "__device__ __half fixed(__half x)" in fix["code"]
    assert run_code(fix, -12.0, dtype="f16") == np.float16(-12 * scipy.special.expit(-12))


def test_a_whole_kernel_gets_a_function_of_its_arguments():
    fix = fixed("--include", "ops.cuh", "--entry", "elu_kernel", "--mode", "precise")
    assert fix["passed"]
    assert "expm1f" in fix["code"]
    np.testing.assert_allclose(run_code(fix, [-1e-9, 3.0]), [-2e-9, 3.0], rtol=1e-6)


def test_a_polynomial_mends_what_no_identity_does(short_search):
    fix = fixed(
        "--expr", "x - sinf(x)", "--range", "1e-10:100", "--max-ulp", 8, "--mode", "precise"
    )
    assert fix["passed"]
    assert "a branch" in fix["changes"]
    np.testing.assert_allclose(run_code(fix, [2.0**-20, 4]), [2.0**-60 / 6, 4 - np.sin(4)], 1e-6)


@pytest.mark.parametrize(
    ("name", "exact"),
    [
        ("rotary_angle", np.sin),
        ("asinh_cancels", np.arcsinh),
        ("subnormal_product", np.multiply),
    ],
)
def test_a_fault_from_the_field_is_mended_in_its_own_mode(name, exact):
    case = FIELD[name]
    fix = fixed(*(word for key in ("expr", "ref", "mode") for word in (f"--{key}", case[key])))
    args = [float(case[name]) for name in "xy" if case[name]]
    assert not fix["float64"]
    np.testing.assert_allclose(run_code(fix, *args, mode=case["mode"]), exact(*args), rtol=5e-7)


def test_float64_is_the_last_resort_and_is_called_that(short_search):
    words = ("--expr", "erff(x)", "--range", "0.5:2", "--max-ulp", 0.501, "--mode", "precise")
    text = invoke("fix", *words, *QUICK_OPTIONS, "--backend", "emulator").stdout
    assert "const double xd = double(x);" in text
    assert "float64. That is the last resort" in " ".join(text.split())


def test_a_budget_that_nothing_meets_gets_the_best_code_and_no_regime_is_lost(short_search):
    words = ("--expr", "expf(x) - 1.f", "--dtype", "f64", "--range=-1:1", "--max-ulp", 1e-6)
    report = document("fix", *words, "--mode", "precise", *QUICK_OPTIONS, "--backend", "emulator")
    (fix,) = report["fixes"]
    before, after = (
        {regime["name"] for regime in result["regimes"] if regime["passed"]}
        for result in (*report["results"], *fix["results"])
    )
    assert (fix["passed"], fix["outcome"]) == (False, "improved")
    assert before < after


@pytest.mark.parametrize(
    ("words", "outcome", "sentence"),
    [
        (("--expr", "expm1f(x)", "--mode", "precise"), "already passes", "nothing to fix"),
        (("--python", "numpy:sin", "--ref", "np.cos(x)"), "other language", "CUDA and Metal"),
        (
            ("--expr", "__int_as_float(__float_as_int(x) + 99)", "--ref", "scipy.special.i0e(x)"),
            "no formula",
            "Give --ref as an expression",
        ),
    ],
)
def test_a_kernel_that_gets_no_code_gets_a_plain_answer(words, outcome, sentence):
    done = invoke("fix", *words, *QUICK_OPTIONS, "--backend", "emulator")
    assert done.exit_code == 0
    assert sentence in " ".join(done.stdout.split())
    fix = fixed(*words)
    assert (fix["outcome"], fix["code"]) == (outcome, None)
    assert fix["passed"] == (outcome == "already passes")


def test_code_with_no_formula_is_mended_from_its_reference():
    trick = "__int_as_float(0x1fbd1df5 + (__float_as_int(x) >> 1))"
    fix = fixed("--expr", trick, "--ref", "np.sqrt(x)", "--range", "1:4", "--mode", "precise")
    assert "return sqrtf(x);" in fix["code"]


def test_metal_gets_metal_with_no_function_that_it_lacks(short_search):
    fix = fixed("--language", "metal", "--expr", "exp(x) - 1", "--mode", "fast")
    assert fix["passed"]
    assert fix["code"].startswith("inline float fixed(float x) {")
    assert "expm1" not in fix["code"]
    x = np.float32([-1e-9, 0.3, -0.9, 80]).astype(float)
    got = run_code(fix, x, language="metal", mode="fast")
    np.testing.assert_allclose(got, np.expm1(x), rtol=5e-7)


def test_arguments_are_scaled_where_their_squares_leave_the_range(short_search):
    fix = fixed("--language", "metal", "--expr", "sqrt(x * x + y * y)", "--mode", "precise")
    assert fix["passed"]
    got = run_code(fix, [3e30, 3e-30], [4e30, 4e-30], language="metal")
    np.testing.assert_allclose(got, [5e30, 5e-30], rtol=5e-7)


def test_an_intrinsic_that_fails_on_few_inputs_does_not_lead_to_float64(short_search):
    words = ("--expr", "logf(sinf(x) / x)", "--range", "1e-15:3", "--max-ulp", 8, "--mode", "fast")
    (fix,) = document("fix", *words, "--backend", "emulator")["fixes"]
    assert (fix["passed"], fix["float64"]) == (True, False)


def test_the_search_shows_its_progress():
    notes = []
    keys = {"expr": "logf(1.f + x)", "mode": "precise", **QUICK}
    audits.fix(read_request(keys, "The test"), (), lambda *note: notes.append(note))
    tried = [note[0] for note in notes if note[2:] == ("rewrites tried",)]
    assert tried[0] < tried[-1]


def test_it_needs_a_kernel():
    done = invoke("fix")
    assert done.exit_code == 2
    assert "Name a kernel to fix" in done.stderr


def test_a_polynomial_keeps_the_nan_that_the_formula_has_at_zero(short_search):
    words = ("--expr", "(expf(x) - 1.f - x) / (x * x)", "--range=-0.4:0.4", "--max-ulp", 8)
    fix = fixed(*words)
    assert (fix["passed"], fix["float64"]) == (True, False)
    np.testing.assert_allclose(run_code(fix, np.float32([0, 1e-40, -1e-9])), [np.nan, 0.5, 0.5])


def test_a_bfloat16_gelu_keeps_its_subnormals_under_fast_math(short_search):
    expr = "0.5f * (float)x * (1.f + erff((float)x * 0.70710678f))"
    fix = fixed("--expr", expr, "--dtype", "bf16", "--mode", "fast", "--range=-20:1")
    assert fix["passed"]
    assert "1.0f *" not in fix["code"]


def test_metal_s_softplus_is_mended_down_to_the_least_normal_result(short_search):
    words = ("--language", "metal", "--expr", "log(1.f + exp(x))", "--range=-87.3:0")
    fix = fixed(*words, "--max-ulp", 8, "--mode", "precise")
    assert fix["passed"]


def test_a_library_function_that_is_worse_than_the_model_does_not_lead_to_float64():
    words = ("--expr", "x - asinhf(x)", "--range", "1e-10:1e10", "--max-ulp", 8)
    (fix,) = document("fix", *words, "--samples", 200000, "--backend", "emulator")["fixes"]
    assert (fix["passed"], fix["float64"]) == (True, False)


def test_the_terminal_gives_the_range_and_the_formula_that_the_code_was_judged_by():
    words = ("--expr", "expf(x) - 1.f", "--range=-0.5:0.25", "--mode", "precise", *QUICK_OPTIONS)
    said = " ".join(invoke("fix", *words, "--backend", "emulator").stdout.split())
    assert "may be wrong outside the range: -0.5 ≤ x ≤ 0.25." in said
    assert "own formula: np.exp(x) - 1 Give that as ref" in said
