"""Faults that show in only one row of thousands, and sound kernels at their hardest rows."""

import numpy as np
import pytest

import ulpcheck
from tests.rows.shared import LAYER_NORM, SOFTMAX, failing, result_of, softmax

EPSILON = 1e-5


def audited(function, ref, cols, **keys):
    return result_of(ulpcheck.Kernel(python=function, ref=ref, cols=cols, **keys))


def without(x, column):
    return np.delete(x, column, axis=-1)


def softmax_that_skips(x):
    exponentials = np.exp(x - without(x, 217).max(-1, keepdims=True))
    return exponentials / exponentials.sum(-1, keepdims=True)


@pytest.mark.parametrize(
    ("function", "ref"),
    [
        (softmax_that_skips, SOFTMAX),
        (lambda x: without(x, 217).min(-1), "x.min(-1)"),
        (lambda x: np.abs(without(x, 217)).max(-1), "np.abs(x).max(-1)"),
    ],
)
def test_an_extreme_that_skips_one_entry_fails(function, ref):
    assert "outlier" in failing(audited(function, ref, 500, samples=1, range=[-5000, 5000]))


@pytest.mark.parametrize("column", [1, 2047, 2048, 8190])
def test_a_long_row_is_walked_at_its_ends_and_at_the_edges_of_tiles(column):
    result = audited(lambda x: without(x, column).max(-1), "x.max(-1)", 8192, samples=1, search=16)
    assert failing(result)["outlier"].row.condition.startswith(f"entry {column} is about")


def layer_norm(x, one_pass=False):
    wide = x if x.dtype == np.float64 else x.astype(np.float32)
    mean = wide.mean(-1, keepdims=True)
    variance = wide.var(-1, keepdims=True)
    if one_pass:
        variance = np.maximum((wide * wide).mean(-1, keepdims=True) - mean * mean, 0)
    return ((wide - mean) / np.sqrt(variance + EPSILON)).astype(x.dtype)


def test_a_variance_in_one_pass_fails_in_a_long_row_of_bfloat16():
    keys = {"dtype": "bf16", "samples": 1, "search": 1}
    assert audited(layer_norm, LAYER_NORM, 1024, **keys).passed
    assert "offset" in failing(audited(lambda x: layer_norm(x, True), LAYER_NORM, 1024, **keys))


def test_a_fault_at_tiny_entries_fails_in_a_long_row_of_exponentials():
    def zero_if_tiny(x):
        spread = np.ptp(x, axis=-1, keepdims=True)
        return np.where((spread > 0) & (spread < 1e-4), np.float32(0), softmax(x))

    assert "ordinary" in failing(audited(zero_if_tiny, SOFTMAX, 1024, samples=1, search=1))


def entropy(x):
    shifted = x - x.max(-1, keepdims=True)
    logarithms = shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
    return -(np.exp(logarithms) * logarithms).sum(-1)


def rms_norm_gradient(x, y):
    square = (x * x).mean(-1, keepdims=True) + EPSILON
    return (y - x * (x * y).mean(-1, keepdims=True) / square) / np.sqrt(square)


@pytest.mark.parametrize(
    ("function", "ref", "cols"),
    [
        (layer_norm, LAYER_NORM, 2),
        (entropy, "-(softmax(x, axis=-1) * log_softmax(x, axis=-1)).sum(-1)", 4),
        (entropy, "scipy.special.entr(softmax(x, axis=-1)).sum(-1)", 4),
        (
            rms_norm_gradient,
            "(y - x * (x * y).mean(-1) / (s := (x * x).mean(-1) + 1e-5)) / np.sqrt(s)",
            4,
        ),
    ],
)
def test_a_kernel_may_round_its_totals(function, ref, cols):
    result = audited(function, ref, cols, samples=400, search=0, range=[-(2**20), 2**20])
    assert result.passed, failing(result)


@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_a_reference_in_one_pass_decides_no_verdict(dtype):
    ref = "(x - x.mean(-1)) / np.sqrt((x * x).mean(-1) - x.mean(-1) ** 2 + 1e-5)"
    keys = {"dtype": dtype, "samples": 200, "search": 0}
    assert audited(layer_norm, ref, 33, **keys).passed
    assert "offset" in failing(audited(lambda x: layer_norm(x, True), ref, 33, **keys))


def test_a_sum_that_skips_one_entry_fails_in_bfloat16():
    def rms_norm(x):
        wide = x.astype(np.float32)
        squares = (without(wide, 217) ** 2).sum(-1, keepdims=True)
        return (wide / np.sqrt(squares / x.shape[-1] + EPSILON)).astype(x.dtype)

    ref = "x / np.sqrt((x * x).mean(-1) + 1e-5)"
    assert "outlier" in failing(audited(rms_norm, ref, 2048, dtype="bf16", samples=1))


def test_a_row_that_fails_only_beside_others_is_said_to():
    def from_the_largest_of_all_rows(x):
        return np.exp(x - x.max()) / np.exp(x - x.max()).sum(-1, keepdims=True)

    result = audited(from_the_largest_of_all_rows, SOFTMAX, 8, samples=60, search=0)
    assert not result.passed and "failed among other rows" in result.warnings[0]


@pytest.mark.parametrize("vector", [2, 4, 8, 32])
def test_a_vectorised_path_that_drops_its_last_tile_fails(vector):
    def total(x):
        is_vectorised = x.shape[-1] % (2 * vector) == vector
        return x[:, : x.shape[-1] // 128 * 128 if is_vectorised else None].sum(-1)

    assert "positive" in failing(audited(total, "x.sum(-1)", None, samples=1, search=1))


@pytest.mark.parametrize(
    ("function", "ref"),
    [
        (lambda x: layer_norm(x, True), LAYER_NORM),
        (lambda x: softmax(np.maximum(x, np.float32(-1e4))), SOFTMAX),
    ],
)
def test_the_fewest_rows_of_a_great_length_span_the_sizes(function, ref):
    assert "offset" in failing(audited(function, ref, 5000, samples=1, search=0))
