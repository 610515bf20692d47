"""A report says no more than was measured, in every format."""

import html
import json

import numpy as np
import pytest
from click.testing import CliRunner

import ulpcheck
from ulpcheck.cli.main import cli
from ulpcheck.report.wording.ranges import within_budget

LARGER_SAMPLE = ("--samples", "20000", "--search", "0")
FORMATS = ("markdown", "html", "junit")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Gives the text of the terminal and of each format, and the JSON of the first result."""
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)

    def invoke(*words, mode="precise"):
        files = [word for name in (*FORMATS, "json") for word in (f"--{name}", name)]
        done = CliRunner().invoke(cli, ["run", *words, "--mode", mode, *files])
        texts = [done.stdout, *((tmp_path / name).read_text("utf-8") for name in FORMATS)]
        plain = [" ".join(html.unescape(text).replace("\\", "").split()) for text in texts]
        return plain, json.loads((tmp_path / "json").read_text("utf-8"))["results"][0]

    return invoke


def audit_of(function, **options):
    kernel = ulpcheck.Kernel(python=function, ref="x", arrays="numpy")
    return ulpcheck.audit(kernel, samples=20_000, search=0, **options).results[0]


def test_no_range_of_fast_cosine_holds_a_failure_that_the_sample_missed(backend):
    kernel = ulpcheck.Kernel(expr="__cosf(x)", range="0:131072", mode="precise")
    report = ulpcheck.audit(kernel, max_abs=1e-3, samples=20_000, search=0, backend=backend)
    ((low, high),) = report.results[0].within_budget
    assert low == 0 and high > 4000
    x = np.linspace(high / 2, high, 200_000, dtype=np.float32)
    errors = np.abs(ulpcheck.evaluate(kernel, x, backend=backend) - np.cos(x.astype(float)))
    assert errors.max() <= 1e-3


@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_chance_gaps_between_scattered_failures_are_not_ranges(dtype):
    def one_in_31_is_wrong(x):
        return np.where((x > 1) & (x.view(f"u{x.itemsize}") % 31 == 0), -x, x)

    ((low, high),) = audit_of(one_in_31_is_wrong, dtype=dtype, range="1e-30:1e30").within_budget
    assert low < 2e-30 and 0.49 < high <= 1


def test_a_range_still_ends_close_to_where_everything_starts_to_fail():
    ((low, high),) = audit_of(lambda x: np.where(x < 1.5, x, 0 * x), range="1:2").within_budget
    assert low == 1 and 1.49 < high < 1.5


def test_with_too_few_passing_inputs_no_range_is_promised_or_denied():
    result = audit_of(lambda x: np.where(x < 1.002, x, 0 * x), range="1:2")
    assert within_budget(result).startswith("No range has enough passing inputs")


def test_a_failing_nan_is_excepted_from_any_x(run):
    texts, result = run("--expr", "fmaxf(x, 0.f)", "--ref", "np.maximum(x, 0)", *LARGER_SAMPLE)
    assert all("for any x except NaN." in text for text in texts)
    assert result["within_budget"] == [["-inf", "inf"]] and not result["passed"]


def test_a_zero_of_the_wrong_sign_is_shown_with_the_option_that_fails_it(run):
    expr = "rintf(x) == 0.f ? 0.f : rintf(x)"
    words = ("--expr", expr, "--ref", "np.rint(x)", "--dtype", "f16")
    texts, result = run(*words)
    # The float16 values from -0 to -0.5 have the bits 0x8000 to 0xB800.
    assert result["passed"] and result["wrong_zero_sign"] == 0x3801
    for text in texts:
        assert "wrong sign for 14,337 inputs: -0 gives 0, not -0." in text
        assert "--signed-zero" in text
    texts, result = run(*words, "--signed-zero")
    assert not result["passed"] and not any("fails only with" in text for text in texts)


@pytest.mark.parametrize("mode", ["precise", "fast"])
def test_a_zero_from_an_overflowing_intermediate_is_not_called_a_flush(run, mode):
    words = ("--expr", "x/(__half(1)+hexp(-x))", "--dtype", "f16", "--ref", "x*expit(x)")
    texts, result = run(*words, "--range=-15:-13", mode=mode)
    assert all("returns 0" in text and "flushes" not in text for text in texts)
    assert result["flushes"] == result["inputs"]


@pytest.mark.parametrize(
    ("expr", "mode", "words"),
    [("x * 3.f", "fast", "flushes"), ("((1.f + x) - 1.f) * 3.f", "precise", "returns 0")],
)
def test_only_a_mode_that_flushes_is_said_to(run, expr, mode, words):
    texts, _ = run("--expr", expr, "--ref", "3*x", "--range", "1e-40:1.01e-40", mode=mode)
    assert all(words in text and ("flushes" in text) == (mode == "fast") for text in texts)


def test_an_error_beyond_float64_is_given_in_words(run):
    words = ("--expr", "x < 0 ? 1.0 : x", "--ref", "np.maximum(x, 0)", "--dtype", "f64")
    texts, result = run(*words, "--range=-2:-1", *LARGER_SAMPLE)
    texts.append(CliRunner().invoke(cli, ["eval", *words, "--mode", "precise", "-1"]).stdout)
    for text in texts:
        assert "off scale" in text and "1.8e308" not in text.replace("+", "")
    assert (result["off_scale"], result["max_abs"]) == (["max_ulp", "max_rel"], 1)


def test_a_regimes_tighter_bound_keeps_its_verdict_and_is_warned_of(run, tmp_path):
    (tmp_path / "ulpcheck.toml").write_text(
        '[kernels.k]\nexpr = "(float)x + 0.002f"\nref = "x"\ndtype = "f16"\nrange = "1:1.9"\n'
        'max_ulp = 4\nregimes.core = { range = "1:1.5", max_ulp = 0.5 }'
    )
    texts, result = run("k")
    assert result["passed"] and result["max_ulp"] == 2
    for text in (*texts, result["warnings"][0]):
        assert 'max_ulp = 0.5 of regime "core" has no effect' in text
        assert "the kernel's max_ulp = 4 is looser" in text


def test_a_regime_that_an_earlier_one_hides_is_warned_of():
    regimes = {"wide": {"where": "x > 0"}, "hidden": {"where": "x > 1", "signed_zero": True}}
    (warning,) = audit_of(lambda x: x, regimes=regimes).warnings
    assert warning.startswith('Regime "hidden" has no effect')
