"""The rows that an audit tries, and the rules for those with infinities and NaN."""

import numpy as np
import pytest

import ulpcheck
import ulpcheck.testing
from tests.kernels import declare
from tests.rows.shared import FEW, SOFTMAX, failing, result_of, softmax
from ulpcheck.auditor.rows.making import RowMaker
from ulpcheck.auditor.rows.sample import fixed_rows, plan_rows
from ulpcheck.model.recipe import parse_recipe

FAMILIES = [
    "ordinary",
    "positive",
    "offset",
    "outlier",
    "constant",
    "zero",
    "ascending",
    "cancelling",
    "masked",
    "NaN",
]


def sample(**keys):
    """Each row of a sample, with the name of its regime."""
    kernel = declare(**{"ref": "x.sum(-1)", "cols": 40, **keys})
    maker = RowMaker(kernel)
    for batch in map(maker.make, maker.groups(fixed_rows(maker, 1500, 0))):
        rows = kernel.x_dtype.widen(batch.args[0])
        yield from zip((kernel.regimes[i].name for i in batch.regime), rows, strict=True)


def audited(function, ref=SOFTMAX, **keys):
    return result_of(ulpcheck.Kernel(python=function, ref=ref, **{"cols": 40, **FEW, **keys}))


def test_each_family_is_what_its_name_says():
    holds = {
        "ordinary": lambda x: x.min() < 0 < x.max(),
        "positive": lambda x: x.min() > 0,
        "offset": lambda x: abs(x.mean()) > x.std(),
        "outlier": lambda x: np.abs(x).max() > 2 * np.median(np.abs(x)),
        "constant": lambda x: x.min() == x.max() != 0,
        "zero": lambda x: not x.any(),
        "ascending": lambda x: (np.diff(x) >= 0).all(),
        "cancelling": lambda x: x.sum() == 0 and x.any(),
        "masked": lambda x: x.min() == -np.inf,
        "NaN": lambda x: np.isnan(x).sum() == 1,
    }
    rows = list(sample())
    assert list(dict.fromkeys(name for name, _ in rows)) == FAMILIES
    assert [name for name, x in rows if not holds[name](x)] == []


@pytest.mark.parametrize(("dtype", "largest"), [("f32", 20), ("f16", 13), ("bf16", 20)])
def test_sizes_span_what_the_dtype_allows(dtype, largest):
    sizes = {np.frexp(x[0])[1] - 1 for name, x in sample(dtype=dtype) if name == "constant"}
    assert (min(sizes), max(sizes)) == (-20, largest) and len(sizes) > 30


@pytest.mark.parametrize("ends", [(0, np.inf), (-3, 5), (100, 101), (-np.inf, -1)])
def test_rows_stay_in_range(ends):
    rows = np.array([x for _, x in sample(range=list(ends))])
    assert ((ends[0] <= rows) & (rows <= ends[1])).all() and len(np.unique(rows)) > 1000


def test_a_recipe_gives_the_same_row_in_every_release():
    maker = RowMaker(declare(ref="(x * y).sum(-1)"))
    assert plan_rows(maker).fingerprint == "0-036e79cdf261"
    (x,), _ = maker.make([parse_recipe("masked-first:4:3:2:9")]).args
    assert np.isneginf(x.view(np.float32)).tolist() == [True, True, False, False]


def test_a_row_that_is_all_masked_is_judged_only_with_expect():
    def zero_if_all_masked(x):
        return np.where(np.isneginf(x).all(-1, keepdims=True), np.float32(0), softmax(x))

    plain = audited(softmax)
    assert plain.passed and plain.counts["not_judged"] == 2  # That row, and one with +inf.
    expects = {"masked": {"expect": 0}}
    assert audited(zero_if_all_masked, regimes=expects).passed
    (example,) = failing(audited(softmax, regimes=expects)).values()
    assert example.row.condition == "all entries are -inf"


def test_a_regime_of_the_users_takes_the_rows_that_meet_it_everywhere():
    regimes = {"empty": {"where": "x == -inf", "expect": 0}}
    assert list(failing(audited(softmax, regimes=regimes))) == ["empty"]


def test_a_nan_may_move_but_may_not_be_lost():
    def only_in_its_place(x):
        return np.where(np.isnan(x), x, softmax(np.where(np.isnan(x), np.float32(0), x)))

    assert audited(only_in_its_place).passed
    assert list(failing(audited(lambda x: np.fmax.reduce(x, axis=-1), "x.max(-1)"))) == ["NaN"]


def test_the_search_climbs_to_a_fault_that_the_sample_misses():
    def worse_near_one_size(x):
        size = np.log2(np.abs(x).max(-1, keepdims=True))
        return (x * (1 + 2.0**-14 / (1 + (size - 9) ** 2))).astype(np.float32)

    keys = {"ref": "x", "samples": 1, "range": [-(2**20), 2**20]}
    assert audited(worse_near_one_size, **keys).passed
    assert not audited(worse_near_one_size, **keys, search=None).passed


def test_weights_are_shared_by_all_rows_and_a_result_may_keep_its_axis():
    def weighted(x, y):
        assert x.ndim == 2 and y.shape == (40,)
        return (x * y).sum(-1, keepdims=True)

    assert audited(weighted, "(x * y).sum(-1)", shape={"y": "cols"}).passed


def test_a_result_of_the_wrong_shape_is_refused():
    with pytest.raises(ulpcheck.UlpcheckError, match=r"shape \(2, 40\) .* where \(2,\) is due"):
        audited(softmax, "x.sum(-1)")


def test_a_callable_whose_bits_vary_is_unsteady():
    random = np.random.default_rng(0)
    result = audited(lambda x: random.permuted(x, axis=-1).sum(-1), "x.sum(-1)")
    assert result.passed and result.unsteady


def test_a_callable_in_another_process(tmp_path):
    (tmp_path / "ops.py").write_text("def total(x):\n    return x.sum(-1)\n")
    (tmp_path / "ulpcheck.toml").write_text('[modes.apart]\nenv = { A = "1" }\n')
    assert audited("ops:total", "x.sum(-1)", mode="apart").passed


def test_torch_arrays_on_any_device():
    torch = pytest.importorskip("torch")
    assert audited(lambda x: torch.softmax(x, -1), dtype="bf16").passed


def test_an_assertion_names_the_row():
    kernel = ulpcheck.Kernel(python=lambda x: np.nan_to_num(x).sum(-1), ref="x.sum(-1)", cols=40)
    with pytest.raises(AssertionError, match="loses the NaN"):
        ulpcheck.testing.assert_accurate(kernel, **FEW)


@pytest.mark.parametrize(
    "ref",
    [
        "-log_softmax(x, axis=-1)[..., 0]",
        "logsumexp(x, axis=-1) - x[..., 0]",
        "-np.log(softmax(x, axis=-1)[..., 0])",
    ],
)
def test_each_spelling_of_a_cross_entropy_gives_the_same_verdict(ref):
    def loss(x, floor=0):
        shifted = x - x.max(-1, keepdims=True)
        return np.log(np.exp(shifted).sum(-1) + np.float32(floor)) - shifted[:, 0]

    keys = {"cols": 4, "range": [-60, 60]}
    assert audited(loss, ref, **keys).passed
    assert not audited(lambda x: loss(x, 1e-3), ref, **keys).passed


def test_a_softmax_with_one_accumulator_passes_although_some_rows_would_make_it_drift():
    def in_order(x):
        exponentials = np.exp(x - x.max(-1, keepdims=True))
        return exponentials / np.cumsum(exponentials, -1)[:, -1:]

    assert audited(in_order, cols=4096, samples=200, search=None, seed=1).passed
    np.save("flat.npy", np.float32([[0] + [-1e-4] * 4095]))
    assert not audited(in_order, cols=4096, samples=1, inputs="flat.npy").passed


def test_a_cross_entropy_takes_each_rows_own_label():
    def loss(x, y, shift=0):
        shifted = x - x.max(-1, keepdims=True)
        picked = shifted[np.arange(len(x)), (y + shift) % x.shape[-1]]
        return np.log(np.exp(shifted).sum(-1)) - picked

    keys = {"ref": "-log_softmax(x, axis=-1)[..., y]", "shape": {"y": "rows"}, "cols": 5}
    assert audited(loss, dtype="f32,y=i32", **keys).passed
    assert audited(loss, dtype="f64,y=i32", **keys).passed
    assert "ordinary" in failing(audited(lambda x, y: loss(x, y, 1), dtype="f32,y=i32", **keys))
    with pytest.raises(ulpcheck.UlpcheckError, match="Give that argument an integer dtype"):
        audited(lambda x, y: y, **keys)


def test_a_scale_that_is_a_power_of_two_may_go_either_way_only_beside_a_power():
    def scale(x, factor=1):
        return np.exp2(np.ceil(np.log2(x.max(-1) * np.float32(factor))))

    ref, keys = "2 ** np.ceil(np.log2(x.max(-1)))", {"cols": 2, "samples": 1, "range": [1, 2**20]}
    np.save("near.npy", np.float32([[1, np.nextafter(np.float32(2**15), np.inf)]]))
    np.save("at.npy", np.float32([[1, 2]]))
    assert scale(np.load("near.npy")) == 2**15
    assert audited(scale, ref, inputs="near.npy", **keys).passed
    assert not audited(lambda x: scale(x, 1 + 2**-22), ref, inputs="at.npy", **keys).passed
