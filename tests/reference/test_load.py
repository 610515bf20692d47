import sys

import mpmath
import numpy as np
import pytest

from tests.reference.evaluators import doubts, excess, sample, truth
from ulpcheck import Kernel, audit
from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import F32
from ulpcheck.reference.arbiter import arbitrate, decimal
from ulpcheck.reference.device import cuda_reference
from ulpcheck.reference.enclosure import UNJUDGED
from ulpcheck.reference.host import WIDEST, enclose
from ulpcheck.reference.importing import import_callable
from ulpcheck.reference.load import load_reference

SOURCE = """
import math
from math import remainder
import numpy as np
import scipy.special

limit = 3

def gelu(x):
    half = 0.5 * x
    half *= scipy.special.erfc(-x / np.sqrt(2))
    return np.where(x < -np.inf, np.zeros_like(x), half)

def two_faced(x):
    return np.exp(x) if isinstance(x, np.ndarray) else np.sin(x)

def elu(x):
    return x if x > 0 else math.expm1(x)

def naive_softplus(x):
    return np.log(1 + np.exp(np.asarray(x)))

def naive_erfc(x):
    return 1 - math.erf(float(x))

def silu(x):
    return x * scipy.special.expit(np.asarray(x))

def scalar_log(x):
    return math.log(float(x))

def naive_expm1(x):
    return math.exp(x) - 1

def imported(x):
    return remainder(x, 2) * math.sqrt(2)

def single(x):
    return np.exp(x.astype(np.float32))

def pair(x, y):
    return x + y

def polynomial(x):
    return np.polyval([2, -1, 0.5], x)

def leaves(x):
    raise SystemExit(0)

def leaves_on_symbols(x):
    if not isinstance(x, np.ndarray):
        raise SystemExit(0)
    return x
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "mine.py").write_text(SOURCE)
    (tmp_path / "broken.py").write_text("import a_module_that_is_missing")
    return tmp_path


def enclosure(text, folder, x):
    return enclose(load_reference(text, ["x"], folder), {"x": np.array(x, float)}, False)


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("mine:gelu", "0.5 * x * erfc(-x / sqrt(2))"),
        ("mine.py:gelu", "0.5 * x * erfc(-x / sqrt(2))"),
        ("mine:naive_expm1", "expm1(x)"),
        ("mine:imported", "ieee_remainder(x, 2) * sqrt(2)"),
        ("numpy:expm1", "expm1(x)"),
        ("scipy.special:ndtr", "ndtr(x)"),
        ("math:lgamma", "gammaln(x)"),
    ],
)
def test_a_numpy_function_is_traced_and_gets_every_evaluator(text, same, folder):
    traced = load_reference(text, ["x"], folder)
    assert traced.text == text
    assert decimal(traced, {"x": -9.5}) == decimal(load_reference(same, ["x"], None), {"x": -9.5})
    assert cuda_reference(traced, {"x": F32}, False)


def test_a_trace_that_disagrees_with_the_function_is_not_used(folder):
    reference = load_reference("mine:two_faced", ["x"], folder)
    assert cuda_reference(reference, {"x": F32}, False) is None
    assert arbitrate(reference, {"x": np.array([1.0])}, 128).hi == np.e
    assert decimal(reference, {"x": 1.0}).startswith("2.718281828459")


def test_a_scalar_function_is_called_for_each_input(folder):
    x = sample(F32, 400)
    found = enclosure("mine:elu", folder, x)
    assert not doubts(found, F32).any()
    assert excess(found, truth("x if x > 0 else expm1(x)", x, x), False)[np.isfinite(x)].max() <= 1


def test_cancellation_in_an_opaque_function_is_noticed(folder):
    assert doubts(enclosure("mine:naive_erfc", folder, [0.5, 1, 4, 4.5]), F32).tolist() == [
        0,
        0,
        1,
        1,
    ]
    if WIDEST is not np.float64:
        found = enclosure("mine:naive_softplus", folder, [1, -5, -30, -40, 1000])
        assert doubts(found, F32).tolist() == [0, 0, 1, 1, 1]


def test_an_opaque_function_is_not_trusted_where_it_raises_or_makes_nan_of_infinity(folder):
    assert np.isinf(enclosure("mine:scalar_log", folder, [2, 0, -1]).radius).tolist() == [0, 1, 1]
    assert enclosure("mine:silu", folder, [-np.inf, np.nan]).radius.tolist() == [UNJUDGED, 0]


def test_the_current_folder_is_searched_and_files_of_one_name_stay_apart(folder, monkeypatch):
    (folder / "other").mkdir()
    (folder / "other" / "mine.py").write_text("def pair(x, y):\n    return x * y")
    monkeypatch.chdir(folder)
    assert import_callable("mine:pair", None)(2, 3) == 5
    assert import_callable("mine:pair", folder / "other")(2, 3) == 6
    assert import_callable("other/mine.py:pair", None)(2, 3) == 6


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mine:gleu", 'Did you mean "gelu"'),
        ("mine:limit", "cannot be called"),
        ("mine:pair", "must take 1 argument"),
        ("mine:leaves", "failed at .* SystemExit"),
        ("mine:single", "returns float32"),
        ("absent:f", 'No module "absent"'),
        ("absent.py:f", "no file absent.py"),
        ("broken:f", "Importing broken failed.*a_module_that_is_missing"),
    ],
)
def test_a_bad_callable_is_refused_with_the_cause(text, message, folder):
    with pytest.raises(UsageError, match=message):
        load_reference(text, ["x"], folder)


def test_a_function_that_exits_when_it_is_traced_is_opaque(folder):
    assert load_reference("mine:leaves_on_symbols", ["x"], folder).expression is None


@pytest.mark.parametrize(("name", "warned"), [("elu", True), ("naive_expm1", False)])
def test_a_result_warns_if_its_reference_is_opaque(name, warned, folder):
    kernel = Kernel(expr="0.f * x", ref=f"{folder / 'mine.py'}:{name}", range="1e-30:1e-20")
    (result,) = audit(kernel, mode="precise", samples=200, search=0).results
    assert not result.passed
    assert any("opaque" in warning for warning in result.warnings) == warned


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("np.zeros_like(x)", 0),
        ("np.ones_like(x) + np.full_like(x, 2.5)", 3.5),
        ("np.float64(x) * (x + 1).astype(np.float64)", 12),
        ("np.polyval([2, -1, 0.5], x)", 15.5),
        ("mine:polynomial", 15.5),
    ],
)
def test_numpy_idioms_become_expressions(text, value, folder):
    reference = load_reference(text, ["x"], folder)
    assert reference.expression
    assert float(decimal(reference, {"x": 3.0})) == value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("scipy.special.i0e(x)", mpmath.besseli(0, 3) * mpmath.exp(-3)),
        ("2 * special.jv(2, k0(x / 2))", 2 * mpmath.besselj(2, mpmath.besselk(0, 1.5))),
        ("zeta(x) + zeta(2)", mpmath.zeta(3) + mpmath.zeta(2)),
    ],
)
def test_any_other_real_function_of_scipy_makes_an_opaque_reference(text, value, folder):
    assert load_reference(text, ["x"]).warnings
    assert float(decimal(load_reference(text, ["x"]), {"x": 3.0})) == pytest.approx(value, 1e-13)
    assert not doubts(enclosure(text, folder, [3]), F32).any()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scipy.special.airy(x)", "module:callable"),
        ("np.k0(x)", "module:callable"),
        ("jv(x)", "takes 2 arguments"),
        ("x.astype(np.complex64)", "is not a dtype"),
        ("np.polyval(x, x)", "takes a list"),
    ],
)
def test_what_cannot_be_a_reference_is_refused_with_the_way_out(text, message):
    with pytest.raises(UsageError, match=message):
        load_reference(text, ["x"])
