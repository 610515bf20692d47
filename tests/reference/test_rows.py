"""References that reduce: what they mean, and that their enclosures hold the exact value."""

import ml_dtypes
import mpmath
import numpy as np
import pytest
import scipy.special

from ulpcheck.errors import UsageError
from ulpcheck.reference.arbiter import enclosure_fields
from ulpcheck.reference.host import WIDEST
from ulpcheck.reference.load import load_reference
from ulpcheck.reference.precision import working_precision
from ulpcheck.reference.row_arbiter import exact_results
from ulpcheck.reference.row_screen import Intervals, enclose_rows
from ulpcheck.reference.rows import evaluate_rows, result_width

SPELLINGS = [
    "x.sum(-1)",
    "np.sum(x * y, axis=1, keepdims=True)",
    "x - np.mean(x, -1, keepdims=True)",
    "x.var(axis=-1, ddof=1)",
    "np.std(x, axis=-1)",
    "np.max(x, -1)",
    "abs(x).min(axis=-1)",
    "np.amax(x, 1)",
    "np.cumsum(x, axis=-1)",
    "scipy.special.softmax(x, axis=-1)",
    "scipy.special.log_softmax(x, -1)",
    "scipy.special.logsumexp(x, axis=-1)",
    "-scipy.special.log_softmax(x, axis=-1)[..., 0]",
    "x / np.linalg.norm(x, axis=-1, keepdims=True)",
    "np.linalg.norm(x, 1, -1)",
    "np.linalg.norm(x, ord=np.inf, axis=-1)",
    "x[:, -1] * cols",
    "x[..., : x.shape[-1] // 2] * np.tanh(x[..., x.shape[-1] // 2 :])",
    "x[..., ::-2]",
    "x / np.sqrt((x * x).mean(-1)[:, None] + 1e-5) * y",
    "(x > 0).sum(-1)",
    "(x / 3).astype(np.float16).astype(np.float64).sum(-1)",
    "(x / 3).astype(ml_dtypes.bfloat16).astype(np.float64).cumsum(-1)",
]
COLS = 6
NAMES = {"np": np, "scipy": scipy, "ml_dtypes": ml_dtypes, "cols": COLS}
SPECIAL = [
    [-np.inf, 0, 1, 2, -np.inf, 3],
    [-np.inf] * 6,
    [np.inf, 1, 2, 3, 4, 5],
    [1, np.nan, 2, 3, 4, 5],
    [0] * 6,
]


def reference(text):
    return load_reference(text, ["x", "y"])


def hard_rows():
    random = np.random.default_rng(0)
    x = random.normal(size=(20, COLS)) * 2.0 ** random.integers(-30, 30, (20, 1))
    x[:4] *= 2.0 ** random.integers(-70, 70, (4, COLS))
    x[4:8] += x[4:8, :1] * 2**20
    x[8:10, 3:] = -x[8:10, :3]
    x[10:12] = x[10:12, :1]
    return np.concatenate([x, x.astype(np.float32), SPECIAL])


@pytest.mark.parametrize("text", SPELLINGS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_reduction_means_what_it_does_in_numpy(text):
    x = np.concatenate([np.random.default_rng(0).normal(size=(3, COLS)), SPECIAL])
    values = {"x": x, "y": np.arange(1.0, COLS + 1)[None]}
    due = np.reshape(eval(text, NAMES, values), (len(x), -1))
    assert reference(text).reduces
    assert result_width(reference(text), {"x": COLS, "y": COLS}, COLS) == due.shape[1]
    np.testing.assert_allclose(evaluate_rows(reference(text), values, COLS), due, rtol=1e-12)


@pytest.mark.parametrize("text", SPELLINGS)
def test_each_screen_encloses_the_arbiters_value(text):
    x, y = hard_rows(), np.arange(1.0, COLS + 1)[None]
    expression = reference(text).expression
    kinds = [Intervals(np.float64, True), Intervals(WIDEST, True), Intervals(WIDEST, False)]
    screens = [enclose_rows(expression, {"x": x, "y": y}, COLS, kind, False) for kind in kinds]
    assert all(np.isfinite(screen.radius).mean() > 0.9 for screen in screens)
    for row in range(len(x)):
        with working_precision(1000):
            columns = range(screens[0].hi.shape[1])
            exact = exact_results(expression, {"x": x[row : row + 1], "y": y}, COLS, columns)
            exact = [enclosure_fields(value) for value in exact]
        for screen in screens:
            for column, due in enumerate(exact):
                check_encloses([field[row, column] for field in screen.fields[:4]], due[:4])


def check_encloses(found, due):
    if np.isinf(found[2]) or np.isinf(due[2]):
        return
    if not np.isfinite([found[0], due[0]]).all():
        assert str(found[0]) == str(due[0])
        return
    with mpmath.workprec(400):
        (value, radius), (exact, slack) = (
            (mpmath.ldexp(mpmath.mpf(hi) + lo, int(scale)), mpmath.ldexp(radius, int(scale)))
            for hi, lo, radius, scale in (found, due)
        )
        assert abs(value - exact) <= radius + slack


def test_the_arbiter_agrees_with_mpmath():
    x = np.array([[1.5, -700, 3.25, 0]])
    with working_precision(200), mpmath.workprec(200):
        (found,) = exact_results(reference("log_softmax(x, -1)").expression, {"x": x}, 4, [2])
        due = 3.25 - mpmath.log(sum(map(mpmath.exp, x[0])))
        assert abs(mpmath.mpf(found.mid().str(50, radius=False)) - due) < 1e-45


@pytest.mark.parametrize("cols", [3, 1000, 1 << 17])
def test_the_quick_screen_gives_a_constant_row_a_variance_of_exactly_zero(cols):
    x = np.full((1, cols), float(np.float32(0.1)))
    found = enclose_rows(
        reference("x.var(-1)").expression, {"x": x}, cols, Intervals(np.float64, True), False
    )
    assert (found.hi.item(), found.radius.item()) == (0, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x.sum()", "axis=-1"),
        ("x.sum(0)", "axis=-1"),
        ("np.mean(x, axis=-1, where=x)", 'no option "where"'),
        ("x.var(-1, ddof=0.5)", "whole number"),
        ("np.linalg.norm(x, 3, -1)", "ord"),
        ("np.ones_like(x).sum(-1)", "write cols"),
        ("x[0, 1]", "only the last axis"),
        ("x[..., 6]", "no index 6"),
        ("x[..., cols / 4]", "not a whole number"),
        ("x[..., x]", "only on cols"),
        ("x[..., 4:2]", "empty"),
        ("x[..., 1:] + x", "lengths 5 and 6"),
        ('round_to(x, "fp7")', "not a dtype"),
        ("scipy.special.kv(1, x).sum(-1)", "module:callable"),
    ],
)
def test_a_reference_that_cannot_work_says_why(text, message):
    with pytest.raises(UsageError, match=message):
        result_width(reference(text), {"x": COLS, "y": COLS}, COLS)


def test_max_of_two_values_is_still_elementwise():
    assert not any(
        reference(text).reduces for text in ("max(x, -1)", "np.max(x, 0)", "np.min(x, y)")
    )


def test_a_callable_that_reduces_is_traced(tmp_path):
    (tmp_path / "row_functions.py").write_text(
        "import numpy as np, scipy.special\n"
        "from scipy.special import softmax\n"
        "def f(x, y):\n"
        "    half = x.shape[-1] // 2\n"
        "    p = softmax(x, axis=-1) * scipy.special.logsumexp(y, axis=-1, keepdims=True)\n"
        "    return (p[..., :half] / np.linalg.norm(x, axis=-1)[:, None]).astype(np.float16)\n"
    )
    found = load_reference("row_functions:f", ["x", "y"], tmp_path)
    assert found.expression is not None
    assert result_width(found, {"x": 10, "y": 10}, 10) == 5
