import math
from pathlib import Path

import numpy as np
import pytest

import ulpcheck
from tests.kernels import QUICK
from ulpcheck import Kernel, UlpcheckError, audit, evaluate
from ulpcheck.report.as_json import json_document


def regimes(result):
    return {regime.name: regime for regime in result.regimes}


def test_precise_mode_keeps_subnormals_and_fast_mode_flushes_them(backend):
    product = Kernel(expr="x * y")
    assert evaluate(product, 1e-40, 1, backend=backend) == np.float32(1e-40)
    assert evaluate(product, 1e-40, 1, backend=backend, mode="fast") == 0
    precise, fast = audit(product, backend=backend, **QUICK).results
    assert (precise.passed, precise.flushes) == (True, 0)
    assert "flushes" in regimes(fast)["subnormal"].examples["failing"].events


def test_precise_divide_is_correctly_rounded_and_fast_divide_fails_for_huge_divisors(backend):
    precise, fast = audit("divide", backend=backend, samples=200_000, search=100_000).results
    assert (precise.passed, precise.max_distance, precise.exhaustive) == (True, 0, False)
    assert not regimes(fast)["huge divisor"].passed
    assert evaluate("divide", 2.0**126, 2.0**127, backend=backend, mode="fast") == 0


def test_stable_expm1_without_its_infinity_guard_is_caught_at_100(tmp_path, backend):
    source = (Path(ulpcheck.__file__).parent / "kernels" / "expm1.cuh").read_text()
    lines = [line for line in source.splitlines() if "INFINITY" not in line]
    assert len(lines) == len(source.splitlines()) - 1
    (tmp_path / "unguarded.cuh").write_text("\n".join(lines))
    broken = Kernel(
        include=tmp_path / "unguarded.cuh", expr="expm1_forms::stable(x)", ref="np.expm1(x)"
    )
    options = {"range": "100:100", "mode": "precise", "backend": backend}
    assert audit("expm1_stable", **options).passed
    (result,) = audit(broken, **options).results
    assert (result.passed, result.counts["nan_for_number"], result.worst.args) == (False, 1, (100,))


def test_every_half_precision_input_is_tried_and_the_ranges_have_true_ends(backend):
    kernel = Kernel(expr="hexp(x) - __half(1.0f)", ref="np.expm1(x)", dtype="f16")
    (result,) = audit(kernel, mode="precise", backend=backend).results
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        errors = ulpcheck.ulp_error(evaluate(kernel, x, backend=backend), np.expm1(x.astype(float)))
    assert (result.exhaustive, result.inputs, result.failing) == (True, 2**16, (errors > 1).sum())
    assert result.max_ulp == pytest.approx(errors.max())
    bad = x[errors > 1]
    for low, high in result.within_budget:
        assert not ((bad >= low) & (bad <= high)).any()
        for end, away in ((low, -np.inf), (high, np.inf)):
            assert math.isinf(end) or np.nextafter(np.float16(end), np.float16(away)) in bad


@pytest.mark.parametrize(
    ("expr", "naive", "stable"),
    [
        ("expm1f(x)", "np.exp(x) - 1", "np.expm1(x)"),
        ("expf(x) - 1.0f", "np.exp(x) - 1", "np.expm1(x)"),
        ("logf(expf(x) + 1.0f)", "np.log(1 + np.exp(x))", "np.logaddexp(x, 0)"),
        ("fmaxf(x, 0.f) + log1pf(expf(-fabsf(x)))", "np.log(1 + np.exp(x))", "np.logaddexp(x, 0)"),
    ],
)
def test_a_reference_that_cancels_gives_the_verdict_of_its_stable_form(expr, naive, stable):
    one, other = (
        audit(Kernel(expr=expr, ref=ref), mode="precise", **QUICK).results[0]
        for ref in (naive, stable)
    )
    assert one.passed == other.passed == ("1p" in expr or "m1" in expr)
    assert {r.name: r.passed for r in one.regimes} == {r.name: r.passed for r in other.regimes}


def test_a_regime_that_the_screen_cannot_judge_is_reported_as_sampled(backend):
    kernel = Kernel(expr="expm1f(x)", ref="np.exp(x / 2) ** 2 - 1", range="1e-20:1.05e-20")
    (result,) = audit(kernel, mode="precise", exhaustive=True, backend=backend).results
    assert (result.passed, result.exhaustive, result.regimes[0].exhaustive) == (True, False, False)
    assert 2000 < result.inputs - result.counts["doubtful"] <= 2048


def test_the_search_finds_what_the_sample_misses(backend):
    # The error is 1 ULP or less but for a spike, 100 inputs wide at half its height.
    # With fabsf, its peak would be a threshold, which is tried without a search.
    expr = "x * (1 + 1e-2f / (1 + sqrtf((x - 77.7f) * (x - 77.7f)) * 3e3f))"
    spike = Kernel(expr=expr, ref="x", mode="precise")
    options = {"samples": 2000, "range": "1:1e6", "backend": backend}
    (sampled,), (searched,) = (audit(spike, search=n, **options).results for n in (0, 1 << 18))
    assert searched.worst.args == (np.float32(77.7),)
    assert sampled.max_ulp < searched.max_ulp / 4
    assert (sampled.failing, sampled.digest) == (searched.failing, searched.digest)


def results_of(*names, **options):
    """The results as JSON, without the field that says where each ran."""
    documents = [json_document(audit(name, **options)) for name in names]
    return [own | {"environment": None} for each in documents for own in each["results"]]


def test_the_report_is_the_same_for_any_number_of_threads():
    options = {"backend": "emulator", "samples": 3 << 20, "search": 1 << 18, "mode": "fast"}
    assert results_of("expm1", threads=1, **options) == results_of("expm1", threads=3, **options)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["f32", "f64", "bf16"])
def test_the_report_is_the_same_on_both_backends(dtype):
    names, options = (
        ("expm1_stable", "divide", "tan"),
        {"samples": 1 << 20, "seed": 5, "dtype": dtype},
    )
    on_gpu = results_of(*names, backend="cuda", **options)
    assert on_gpu == results_of(*names, backend="emulator", **options)


def test_more_inputs_than_a_sweep_can_take_are_refused():
    with pytest.raises(UlpcheckError, match=r"at most 2\^32"):
        audit("divide", exhaustive=True)


def test_evaluate_broadcasts_needs_no_reference_and_keeps_the_dtype(backend):
    kernel = Kernel(
        code="__device__ double f(double a, int n) { return nextafter(a / n, a / n); }",
        expr="f(x, y)",
        dtype={"y": "i32", "result": "f64"},
    )
    got = evaluate(kernel, [[1.0], [2.0]], [3, 7], backend=backend)
    assert (got.dtype, got.tolist()) == (np.float64, [[1 / 3, 1 / 7], [2 / 3, 2 / 7]])
    with pytest.raises(UlpcheckError, match="needs a reference"):
        audit(kernel)


@pytest.mark.parametrize("wrong", ["NAN", "1000.0f"])
def test_one_wrong_result_is_not_lost_among_the_doubts_of_a_cancelling_reference(wrong, backend):
    expr = f"x == -50.0f ? {wrong} : log1pf(expf(x))"
    kernel = Kernel(expr=expr, ref="np.log(2 + 2 * np.exp(x)) - np.log(2)", range="-51:-49")
    (result,) = audit(kernel, mode="precise", exhaustive=True, backend=backend).results
    assert (result.failing, result.examples["failing"].args) == (1, (-50,))


def test_inputs_that_nobody_judged_in_a_failing_regime_are_not_called_within_budget():
    kernel = Kernel(expr="logf(2 + expf(x))", range="1e30:1e38")
    (result,) = audit(kernel, mode="precise", samples=20_000, search=0).results
    assert result.counts["doubtful"]
    assert result.within_budget == ()


def test_a_fault_in_one_lane_is_found_whichever_lane_the_sweep_used(tmp_path, backend):
    (tmp_path / "pairs.cu").write_text("""
        __global__ void same(const __half2* x, __half2* out, int n) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n / 2)
                out[i] = {x[i].x, x[i].y == __half(3.0f) ? __half(0.0f) : x[i].y};
        }""")
    kernel = Kernel(include=tmp_path / "pairs.cu", entry="same", ref="x", dtype="f16")
    for start in ("1", "1.001"):
        (result,) = audit(kernel, mode="precise", range=f"{start}:4", backend=backend).results
        assert (result.passed, result.worst.args, result.worst.got) == (False, (3,), 0)
        assert "other places" in result.warnings[0]


def test_the_sample_counts_the_few_poles_at_which_fast_tan_overflows():
    (result,) = audit("tan", mode="fast", **QUICK).results
    assert regimes(result)["moderate"].counts["inf_for_finite"]


def test_the_sample_holds_the_published_worst_case_of_a_bessel_function():
    # V. Innocente's exhaustive sweep of CUDA 11.2, as in benchmarks/.
    (result,) = audit("j0", mode="precise", **QUICK).results
    assert abs(result.worst.args[0]) == float.fromhex("0x1.e9e462p+10")
