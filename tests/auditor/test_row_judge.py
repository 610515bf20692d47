"""The verdict on rows, for results that NumPy computes in float32 with and without a fault."""

import dataclasses
from fractions import Fraction

import numpy as np
import pytest

from tests.kernels import declare
from ulpcheck.auditor.judge.row_facts import describe_rows
from ulpcheck.auditor.judge.rows import confirm_result, judge_rows
from ulpcheck.floats.dtypes import BF16, E4M3, F16, F32, F64, I8
from ulpcheck.model.budget import Bound, Budget
from ulpcheck.model.recipe import Recipe, RowWitness
from ulpcheck.reference.load import load_reference

SOFTMAX = "scipy.special.softmax(x, axis=-1)"
LAYER_NORM = "(x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)"
ROUNDED_RMS = 'round_to(x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6), "bf16") * y'
f32 = np.float32


def row_kernel(ref, dtype=F32, arguments=None, bounds=None, expect=None, **allowances):
    """A kernel with one regime, and by default a row kernel's budget."""
    arguments = arguments or {"x": dtype}
    base = declare(ref="x", dtype="f32")
    usual = {"ulp": 1.0 if dtype.bits <= 16 else 4.0, "noise": 256.0}
    budget = Budget(tuple(Bound(*pair) for pair in (bounds or usual).items()), **allowances)
    return dataclasses.replace(
        base,
        dtype=dtype,
        arguments=arguments,
        known_reference=load_reference(ref, tuple(arguments), rows=True),
        builds=(dataclasses.replace(base.builds[0], budgets=(budget,)),),
        regimes=(dataclasses.replace(base.regimes[-1], expect=expect),),
    )


def bits_of(kernel, args):
    return [dtype.round(x) for dtype, x in zip(kernel.arguments.values(), args, strict=True)]


def facts_of(kernel, *args):
    rows, cols = np.shape(args[0])
    return describe_rows(kernel, bits_of(kernel, args), np.zeros(rows, int), cols)


def verdicts_of(kernel, got, *args):
    results = kernel.dtype.round(np.reshape(got, (len(args[0]), -1)))
    found = judge_rows(kernel, kernel.builds[0], facts_of(kernel, *args), results)
    assert not found.doubtful.any()
    return found


def normal(rows, cols, dtype=F32, seed=0):
    return dtype.widen(dtype.round(np.random.default_rng(seed).normal(size=(rows, cols)))).astype(
        f32
    )


def rounded(dtype, x):
    return dtype.widen(dtype.round(x)).astype(f32)


def softmax(x):
    with np.errstate(all="ignore"):
        e = np.exp(x - x.max(-1, keepdims=True))
        return e / e.sum(-1, keepdims=True)


def layer_norm(x, one_pass):
    mean = x.mean(-1, keepdims=True)
    variance = (
        (x * x).mean(-1, keepdims=True) - mean * mean if one_pass else x.var(-1, keepdims=True)
    )
    with np.errstate(all="ignore"):
        return (x - mean) / np.sqrt(variance + f32(1e-5))


def test_noise_lets_a_two_pass_layer_norm_through_and_stops_a_one_pass_one():
    x = np.concatenate(
        [normal(4, 1000) + f32(20000), np.full((1, 1000), f32(0.1)), normal(2, 1000)]
    )
    kernel = row_kernel(LAYER_NORM)
    sound = verdicts_of(kernel, layer_norm(x, one_pass=False), x)
    assert not sound.failing.any()
    assert sound.errors["ulp"].max() > 1000
    failing = verdicts_of(kernel, layer_norm(x, one_pass=True), x).failing.reshape(x.shape)
    assert failing.any(-1).tolist()[:4] + failing.any(-1).tolist()[5:] == [True] * 4 + [False] * 2


def test_the_noise_of_a_short_sum_is_the_root_of_its_squares():
    x = np.array([[3.0, -4.0, 12.0, -11.0], [1, 1, 1, 1], [0, 0, 0, 0]])
    noise = facts_of(row_kernel("x.sum(-1)"), x).noise
    assert noise[:, 0] == pytest.approx(
        [290**0.5 * 2.0**-23, 4 * 2.0**-23, 2.0**-126], rel=1e-6, abs=0
    )
    wide = facts_of(row_kernel("x.sum(-1)", F64), x).noise
    assert wide[:, 0] == pytest.approx(
        [290**0.5 * 2.0**-52, 4 * 2.0**-52, 2.0**-1022], rel=1e-2, abs=0
    )


def test_a_rows_noise_does_not_depend_on_its_batch():
    x, kernel = normal(5, 333) * 30, row_kernel(SOFTMAX)
    assert np.array_equal(facts_of(kernel, x).noise[3], facts_of(kernel, x[3:4]).noise[0])


def test_an_omitted_rounding_fails_and_either_side_of_a_tie_passes():
    x, y = normal(64, 1024, BF16), normal(1, 1024, BF16, seed=1)
    kernel = row_kernel(ROUNDED_RMS, BF16, {"x": BF16, "y": BF16})
    unit = x / np.sqrt((x * x).mean(-1, keepdims=True) + f32(1e-6))
    for off in (1, 1 + 2.0**-19, 1 - 2.0**-19):
        found = verdicts_of(kernel, rounded(BF16, unit * f32(off)) * y, x, y)
        assert found.errors["ulp"].max() <= 0.5
    assert verdicts_of(kernel, unit * y, x, y).failing.any()


def test_each_element_makes_its_own_choice_before_a_sum():
    x, y = normal(64, 128, F16), normal(64, 128, F16, seed=1)
    kernel = row_kernel("(x * y).astype(np.float16).sum(-1)", F32, {"x": F16, "y": F16})
    off = 1 + np.random.default_rng(0).choice([-1, 1], x.shape) * 2.0**-21
    sound = rounded(F16, x * y * off).sum(-1, dtype=float)
    assert (sound != rounded(F16, x * y).sum(-1, dtype=float)).any()
    assert not verdicts_of(kernel, sound, x, y).failing.any()
    assert verdicts_of(kernel, (x * y).sum(-1), x, y).failing.any()


@pytest.mark.parametrize(("dtype", "top"), [(E4M3, 448), (I8, 127)], ids=["e4m3", "i8"])
def test_a_quantiser_may_multiply_by_a_reciprocal_but_not_truncate(dtype, top):
    x = normal(256, 32, BF16)
    scaled = f"x / (np.abs(x).max(-1, keepdims=True) / {top})"
    ref = f'round_to({scaled}, "e4m3")' if dtype.is_float else scaled
    kernel = row_kernel(ref, dtype, {"x": BF16}, {"distance": 0.0})
    unit = x * (f32(top) / np.abs(x).max(-1, keepdims=True))
    assert not verdicts_of(kernel, unit, x).failing.any()
    assert verdicts_of(kernel, np.trunc(unit), x).failing.any()


def test_special_rows_follow_their_own_rules():
    inf, nan = np.inf, np.nan
    x = f32([[-inf, 0, 0], [-inf, -inf, -inf], [inf, 0, 0], [nan, 0, 0]])

    def outcome(got, **keys):
        found = verdicts_of(row_kernel(SOFTMAX, **keys), got, x)
        return [
            flags.reshape(4, 3).any(-1).tolist()
            for flags in (found.failing, found.events["not_judged"])
        ]

    aside = [False, True, True, False]
    assert outcome(softmax(x)) == [[False] * 4, aside]
    assert outcome([[0, 0.5, 0.5], [1, 2, 3], [1, 2, 3], [nan, 7, 7]]) == [[False] * 4, aside]
    assert outcome([[nan] * 3, [0] * 3, [0] * 3, [0, 0.5, 0.5]]) == [
        [True, False, False, True],
        aside,
    ]
    got = [[0, 0.5, 0.5], [0, 0, 0], [nan] * 3, [0] * 3]
    assert outcome(got, expect=0.0) == [[False, False, True, False], [False] * 4]


def test_a_masked_row_that_a_norm_makes_nan_of_is_not_judged():
    x = f32([[-np.inf, 1, 2]])
    found = verdicts_of(row_kernel("x / np.sqrt((x * x).mean(-1))"), [5, 5, 5], x)
    assert found.events["not_judged"].all()


def test_a_flushed_subnormal_passes_only_if_the_budget_allows_it():
    x = f32([[1e-40, 1e-40]])
    for allow_flush in (False, True):
        kernel = row_kernel("x.sum(-1) * 2**100", allow_flush=allow_flush)
        assert verdicts_of(kernel, [0], x).failing.tolist() == [not allow_flush]


@pytest.mark.parametrize("dtype", [F32, F64], ids=["f32", "f64"])
def test_the_arbiter_decides_what_no_screen_can(dtype):
    # The exact result is the mean, but it is hidden under 2^200.
    x = normal(3, 7).astype(float)
    kernel = row_kernel("(x.mean(-1) + 2**200) - 2**200", dtype, bounds={"distance": 0.0})
    due = dtype.round([float(sum(map(Fraction, row)) / 7) for row in x])
    assert not verdicts_of(kernel, dtype.widen(due), x).failing.any()
    assert verdicts_of(kernel, dtype.widen(due + 1), x).failing.all()


@pytest.mark.parametrize("dtype", [F32, F64], ids=["f32", "f64"])
@pytest.mark.parametrize(
    ("ref", "row", "text"),
    [
        ("x.var(-1)", [0.1] * 1000, "0"),
        ("x.sum(-1)", [2.0**100, 1, 2.0**-100, -(2.0**100), -1], "7.88860905221"),
        ("x.mean(-1)", [1, 0, 0], "0.33333333333"),
        ("logsumexp(x, -1)", [0, 0], "0.69314718055"),
    ],
)
def test_a_shown_result_has_its_exact_value(dtype, ref, row, text):
    kernel = row_kernel(ref, dtype)
    facts = describe_rows(kernel, bits_of(kernel, [[row]]), np.array([0]), len(row))
    zero = RowWitness(Recipe("given", len(row)), column=0, has_nan=False, got=0)
    found, exact = confirm_result(kernel, kernel.builds[0], facts, zero)
    assert exact.startswith(text)
    assert (exact == "0") == (text == "0") == (found.errors["ulp"][0] == 0)


def test_a_callable_that_cannot_be_traced_takes_whole_rows(tmp_path, monkeypatch):
    (tmp_path / "sorting.py").write_text(
        "import numpy as np\ndef top(x): return np.sort(x)[:, -2:].sum(-1)\n"
    )
    monkeypatch.chdir(tmp_path)
    kernel, x = row_kernel("sorting:top"), normal(3, 9)
    assert kernel.reference.warnings
    due = np.sort(x)[:, -2:].sum(-1)
    assert verdicts_of(kernel, due * f32([1, 1.001, 1]), x).failing.tolist() == [False, True, False]
