import numpy as np
import pytest

from tests.kernels import QUICK_OPTIONS
from tests.toolchain.driving import declare_precise, document
from ulpcheck.backends.runner import outputs
from ulpcheck.explain.advice import by_speed
from ulpcheck.explain.parts import DIVIDE, FAST, FLUSH, PRECISE
from ulpcheck.explain.speed import REPEATS, Speedup, Timing, repeated, speedup, typical_inputs
from ulpcheck.frontends.builder import open_builder
from ulpcheck.report.terminal.explanation import speedup_text


@pytest.mark.parametrize(
    ("after", "text"),
    [
        ([0.5] * 11, "2.00× (2.00 to 2.00)"),
        ([0.5] * 10 + [9], "2.00× (2.00 to 2.00)"),
        ([1.25] * 11, "0.80× (0.80 to 0.80)"),
        ([0.99] * 11, "no measurable gain (1.01 to 1.01)"),
        ([0.8] * 7 + [1.25] * 4, "no measurable gain (0.80 to 1.25)"),
    ],
)
def test_a_gain_is_claimed_only_if_it_stands_clear_of_the_spread(after, text):
    assert speedup_text(speedup([1] * 11, after)) == text


def test_a_speedup_is_the_median_ratio_with_its_10th_and_90th_percentiles():
    assert speedup([22, 2, 20, 4, 18, 6, 16, 8, 14, 10, 12], [2] * 11) == Speedup(6, 2, 10)


def test_the_fastest_comes_first_and_precise_wins_a_tie():
    times = {PRECISE | {FLUSH}: 0.99, PRECISE: 1, PRECISE | {DIVIDE}: 0.5, FAST: 0.505}
    order = by_speed({parts: Timing((1,), (time,)) for parts, time in times.items()})
    assert set(order[:2]) == {FAST, PRECISE | {DIVIDE}}
    assert order[2:] == [PRECISE, PRECISE | {FLUSH}]


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_the_compute_bound_kernel_makes_every_evaluation(dtype, backend):
    kernel = declare_precise(expr="x * y", dtype=dtype)
    args = [values[:100] for values in typical_inputs(kernel)]
    runner = open_builder(backend).runner(kernel, repeated(kernel, kernel.builds[0]))
    x, y = ((own[:, None] ^ np.arange(REPEATS, dtype=own.dtype)) for own in args)
    products = x.view(kernel.dtype.numpy) * y.view(kernel.dtype.numpy)
    expected = np.bitwise_xor.reduce(products.view(x.dtype), axis=1)
    assert np.array_equal(outputs(runner, args, kernel.dtype), expected)


@pytest.mark.parametrize("ends", [(-np.inf, -3), (0.5, 0.75), (1000, np.inf), (-1, 0), (0, 1e-9)])
def test_timed_inputs_are_finite_and_within_the_kernels_range(ends):
    kernel = declare_precise(expr="x", range=list(ends))
    x = kernel.dtype.widen(typical_inputs(kernel)[0])
    assert np.isfinite(x).all() and ends[0] <= x.min() < x.max() <= ends[1]


@pytest.mark.gpu
def test_on_a_gpu_each_part_that_changes_the_code_is_timed():
    words = ("--expr", "sinf(x)", "--range", "0.5:1", "--max-abs", "1e-5", *QUICK_OPTIONS)
    (explanation,) = document("explain", *words, "--backend", "cuda")["explanations"]
    for effect in explanation["parts"]:
        assert bool(effect["speedup"]) == bool(effect["adds"] or effect["removes"])
    # sinf is some twenty instructions, and its approximation is two.
    assert "--use_fast_math" in explanation["advice"]["flags"]
    assert explanation["advice"]["speedup"]["compute_bound"]["low"] > 1.2
