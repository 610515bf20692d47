import tomllib
import warnings

import numpy as np
import pytest
from click.testing import CliRunner

import ulpcheck
from tests.kernels import QUICK, declare, declare_all
from ulpcheck.cli.main import cli
from ulpcheck.config.settings import BOUND_KEYS
from ulpcheck.config.spec import SPECS
from ulpcheck.config.spec_function import FOLDER, functions
from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import DTYPES
from ulpcheck.reference.host import evaluate

F32 = np.float32


def budget_at(kernel, x, exact=1.5, y=1.0, mode=0):
    values = {"x": np.float64(x), "y": np.float64(y), "exact": np.float64(exact)}
    rows = zip(kernel.regimes, kernel.builds[mode].budgets, strict=True)
    return next(str(budget) for regime, budget in rows if evaluate(regime.where, values))


def passes(spec, ref, args, got):
    """The verdict on a kernel that returns `got` for `args`."""
    kernel = ulpcheck.Kernel(expr=f"__int_as_float({F32(got).view(np.int32)})", ref=ref)
    ranges = {name: (value, value) for name, value in zip("xy", args, strict=False)}
    return ulpcheck.audit(kernel, spec=spec, range=ranges, mode="precise", **QUICK).passed


def run(*words):
    return CliRunner().invoke(cli, ["run", *words, "--samples", "2000", "--search", "0"])


def config_of(tmp_path, text):
    (tmp_path / "ulpcheck.toml").write_text(text)
    return tmp_path / "ulpcheck.toml"


@pytest.mark.parametrize(
    ("spec", "ref", "dtype", "x", "due"),
    [
        ("cuda", "np.tan(x)", "f32", 1, "distance 4"),
        ("cuda", "np.tan(x)", "f64", 1, "distance 2"),
        ("cuda", "np.exp(x)", "bf16", 1, "distance 0"),
        ("cuda", "scipy.special.j0(x)", "f32", 7.9, "distance 9"),
        ("cuda", "scipy.special.j0(x)", "f64", -8, "abs 5e-12"),
        ("cuda", "scipy.special.gammaln(x)", "f32", -3.5, "accepted"),
        ("cuda", "scipy.special.gammaln(x)", "f32", -15.5, "distance 6"),
        ("cuda", "scipy.special.gammaln(x)", "f64", -15.5, "accepted"),
        ("opencl", "x / y", "f32", 1, "2.5 ULP or flush"),
        ("opencl", "x / y", "f64", 1, "distance 0"),
        ("opencl", "np.tan(x)", "f16", 1, "2.5 ULP or flush"),
        ("metal", "1 / np.sqrt(x)", "f32", 3, "distance 0 or flush"),
        ("metal", "x ** y", "f32", 3, "16 ULP or flush"),
        ("metal-fast", "np.log2(x)", "f32", 3, "2 ULP or flush"),
        ("metal-fast", "np.sin(x)", "f32", 3, f"abs {2**-13:.10g} or flush"),
        ("metal-fast", "np.sin(x)", "f32", 3.2, "accepted"),
        ("metal-fast", "np.sin(x)", "f16", 3.2, "1 ULP or flush"),
        ("metal-fast", "1 / x", "bf16", 3, "0.6 ULP or flush"),
        ("wgsl", "np.log(x)", "f32", 2, f"abs {2**-21:.10g} or flush"),
        ("wgsl", "np.log(x)", "f16", 2.5, "3 ULP or flush"),
        ("wgsl", "np.exp(x)", "f16", 1, "1 + 2 * abs(x) ULP or flush"),
        ("wgsl", "np.arctan(x)", "f32", np.inf, "accepted"),
    ],
)
def test_a_budget_is_the_published_bound_for_that_input(spec, ref, dtype, x, due):
    assert budget_at(declare(ref=ref, spec=spec, dtype=dtype), x) == due


@pytest.mark.parametrize("spec", [spec for spec in SPECS if spec != "torch"])
def test_every_row_of_a_spec_gives_a_budget_or_names_its_formula(spec):
    document = tomllib.loads((FOLDER / f"{spec.removesuffix('-precise')}.toml").read_text())
    for name, row in document["functions"].items():
        assert row.keys() <= {*BOUND_KEYS, "clauses", "derived", "allow_flush"}, name
        for clause in row.get("clauses", {}).values():
            # A misspelt bound would leave the clause unspecified, and so pass anything.
            assert clause.keys() <= {*BOUND_KEYS, "where", "reason", "allow_zero"}, name
        if name not in functions():
            assert spec.startswith("cuda")
            continue
        given = {"ref": (functions()[name]["forms"] or ["x"])[0], "spec": spec, "function": name}
        dtypes = [dtype for key in BOUND_KEYS for dtype in row.get(key, ())]
        if "derived" in row:
            dtypes += document.get("inherits", ())
        assert set(dtypes) <= DTYPES.keys()
        if dtypes:
            assert not declare(**given, dtype=dtypes[0]).builds[0].budgets[-1].is_default
        else:
            with pytest.raises(UsageError, match="formula"):
                declare(**given)


@pytest.mark.parametrize(
    ("flags", "name", "due"),
    [
        ([], "divide", "distance 0"),
        (["--prec-div=false"], "divide", "distance 2"),
        (["--use_fast_math"], "divide", "accepted"),
        (["--use_fast_math", "--prec-div=true"], "divide", "distance 0 or flush"),
        (["--use_fast_math"], "__fdiv_rn", "distance 0 or flush"),
        (["--use_fast_math", "--ftz=false"], "log", "distance 3"),
        (["-use_fast_math"], "sqrt", "distance 1 or flush"),
        (["--use_fast_math"], "tanh", f"rel {2**-11:.10g}"),
        (["--use_fast_math"], "erf", "distance 2 or flush"),
    ],
)
def test_cudas_bound_follows_the_flags_of_the_mode(tmp_path, flags, name, due):
    config = config_of(tmp_path, f"modes.shipped.flags = {flags}")
    kernel = declare(name, config=config, spec="cuda", mode="shipped")
    assert budget_at(kernel, 3, y=2.0**127) == due


def test_cuda_gives_each_mode_its_own_bound_in_one_audit():
    precise, fast = ulpcheck.audit("sin", spec="cuda", **QUICK).results
    assert precise.passed and fast.passed
    assert {str(regime.budget) for regime in precise.regimes} == {"distance 2"}
    assert [regime.name for regime in fast.regimes if regime.budget.accept] == ["beyond pi"]
    assert not ulpcheck.audit("sin", spec="cuda-precise", mode="fast", **QUICK).passed


@pytest.mark.parametrize(
    ("given", "due"),
    [
        ({"expr": "tanf(x)"}, "distance 4"),
        ({"expr": "mine(x)", "ref": "math.tan( x )"}, "distance 4"),
        ({"expr": "mine(x)", "ref": "10 ** x"}, "distance 2"),
        ({"expr": "mine(x)", "ref": "x + x**3 / 3", "function": "tanf"}, "distance 4"),
        ({"expr": "__log2f(x)"}, "distance 2"),
        ({"expr": "__logf(x)"}, "distance 3"),
        ({"expr": "__log2f(x) * 0.693147f", "ref": "np.log(x)"}, "distance 1"),
    ],
)
def test_the_function_comes_from_the_key_the_reference_or_the_code(given, due):
    assert budget_at(declare(**given, spec="cuda", mode="precise"), 3) == due


def test_the_reference_outranks_the_kernels_name(tmp_path):
    text = 'spec = "cuda-precise"\n[kernels.exp]\nexpr = "f(x)"\nref = "{}"'
    for ref, due in (("np.tan(x)", "distance 4"), ("np.exp(x / 2) ** 2", "distance 2")):
        assert budget_at(declare("exp", config=config_of(tmp_path, text.format(ref))), 1) == due


def test_a_python_callable_is_held_to_a_spec():
    def verdict(function):
        kernel = ulpcheck.Kernel(python=function, ref="np.sqrt(x)", arrays="numpy")
        return ulpcheck.audit(kernel, spec="metal", range="1:4", **QUICK).passed

    assert verdict(np.sqrt)
    assert not verdict(lambda x: x / np.sqrt(x))


@pytest.mark.parametrize(
    ("spec", "ref", "args", "got", "due"),
    [
        # 3 ULP around an exact 1 is three of the gaps below it, which are half of those above.
        ("opencl", "np.exp(x)", [0], 1 - 3 * 2**-24, True),
        ("opencl", "np.exp(x)", [0], 1 - 4 * 2**-24, False),
        ("opencl", "np.exp(x)", [0], 1 + 2 * 2**-23, False),
        ("opencl", "np.exp(x)", [1e-30], 1 + 2 * 2**-23, True),
        ("cuda", "np.exp(x)", [0], 1 + 2 * 2**-23, True),
        # Infinity passes where 2^128 would: here it is 2 ULP away, and then 3.
        ("opencl", "x / y", ["0x1.fffffcp127", 1], np.inf, True),
        ("opencl", "x / y", ["0x1.fffffap127", 1], np.inf, False),
        ("metal", "np.exp(x)", [-100], 0, True),
        ("cuda", "np.exp(x)", [-100], 0, False),
        # A subnormal is within 2.5 ULP of the first of these, and may then be flushed.
        ("opencl", "x / y", ["0x1.000002p-126", 1], 0, True),
        ("opencl", "x / y", ["0x1.000008p-126", 1], 0, False),
        # WGSL's correct rounding is either neighbour, and only the value itself if there is one.
        ("wgsl", "x - y", [3, 1e-30], 3 - 2**-22, True),
        ("wgsl", "x - y", [3, 1e-30], 3 + 2**-22, False),
        ("wgsl", "x + y", [1, 2], 3 + 2**-22, False),
        ("wgsl", "np.sin(x)", [0], 2**-11, True),
        ("wgsl", "np.sin(x)", [0], 2**-11 + 2**-34, False),
    ],
)
def test_the_verdict_at_the_edge_of_a_bound(spec, ref, args, got, due):
    assert passes(spec, ref, args, got) == due


@pytest.mark.parametrize(
    ("dtype", "x", "y", "got", "due"),
    [
        ("f32", 2.0**64, -129, 0, True),
        ("f32", 2.0**64, -126, 0, False),
        ("f32", 2.0**64, -129, 2.0**-66, False),
        ("f32", 2.0**-64, 129, 7, True),
        ("f32", 2.0**-64, 128, 7, False),
        ("f16", 1024, -15, 0, True),
        ("f16", 1024, -14, 0, False),
        ("f16", 2.0**-10, 17, 7, True),
        ("f16", 2.0**-10, 16, 7, False),
    ],
)
def test_wgsl_lets_ldexp_give_zero_for_a_low_exponent_and_anything_for_a_high_one(
    dtype, x, y, got, due
):
    # The range reaches to 0, so that there is something to judge where y is unspecified.
    options = {"dtype": f"{dtype},y=i32", "range": {"x": (x, x), "y": (min(y, 0), max(y, 0))}}
    kernel = ulpcheck.Kernel(
        python=lambda x, e: np.where(e == y, got, np.ldexp(x, e)).astype(x.dtype),
        ref="np.ldexp(x, y)",
        arrays="numpy",
    )
    assert ulpcheck.audit(kernel, spec="wgsl", **options).passed == due


@pytest.mark.parametrize(("last_zero", "due"), [(-127, True), (-126, False)])
def test_a_compiled_ldexp_may_give_zero_only_where_wgsl_says(last_zero, due, backend):
    kernel = ulpcheck.Kernel(
        expr=f"y <= {last_zero} ? 0.f : ldexpf(x, y)", ref="np.ldexp(x, y)", dtype="y=i32"
    )
    options = {"range": {"x": "1e19:2e19", "y": "-130:-120"}, "mode": "precise", **QUICK}
    (result,) = ulpcheck.audit(kernel, spec="wgsl", backend=backend, **options).results
    assert (result.passed, result.failing == 0) == (due, due)


MINE = """
[kernels.mine]
expr = "logf(x)"
spec = "wgsl"
regimes.low = { range = "0:1", max_rel = 0.25 }
regimes.large = { accept = true, reason = "never reached" }
"""


def test_a_users_regime_is_split_by_the_specs_ranges(tmp_path):
    kernel = declare("mine", config=config_of(tmp_path, MINE))
    near_one = f"abs {2**-21:.10g}"
    assert budget_at(kernel, 0.25) == "3 ULP or rel 0.25 or flush"
    assert budget_at(kernel, 0.75) == f"{near_one} or rel 0.25 or flush"
    assert budget_at(kernel, 1.5) == f"{near_one} or flush"
    assert budget_at(kernel, 50) == "3 ULP or flush"
    assert budget_at(kernel, 1000) == "accepted"
    # The spec has no bound at the pole, but the user has.
    assert budget_at(kernel, 0, exact=-np.inf) == "rel 0.25 or flush"


def test_a_spec_given_as_an_option_replaces_every_other_bound_and_allowance(tmp_path):
    mine = declare("mine", config=config_of(tmp_path, MINE), spec="cuda", mode="precise")
    assert {str(budget) for budget in mine.builds[0].budgets} == {"distance 1"}
    stable = declare("expm1_stable", spec="cuda")
    assert {str(budget) for budget in stable.builds[0].budgets} == {"distance 1"}


def test_a_bound_given_as_an_option_replaces_the_spec_and_its_gaps():
    assert {str(budget) for budget in declare("lgamma", max_ulp=9).builds[0].budgets} == {"9 ULP"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sin", "--spec", "opencll"], 'Did you mean "opencl"?'),
        (["sin", "--spec", "wgsl", "--function", "sine"], 'Did you mean "sin"?'),
        (["sin", "--spec", "wgsl", "--function", "atan2"], "atan2 takes 2 arguments"),
        (["sin", "--spec", "wgsl", "--dtype", "f64"], "no bound for sin in f64, only in"),
        (["lgamma", "--spec", "opencl"], "OpenCL gives no bound for lgamma"),
        (["tan", "--spec", "cuda"], "in mode fast, CUDA bounds __tanf only by the formula"),
        (["silu", "--spec", "metal"], "--function"),
        (["divide_int", "--spec", "opencl"], "from i32 to f32"),
        (["bessel", "--spec", "wgsl"], "The spec bounds no kernel of bessel"),
    ],
)
def test_a_kernel_that_the_spec_cannot_judge_is_an_error(words, message):
    done = run(*words)
    assert done.exit_code == 2
    assert message in " ".join(done.output.split())


def test_a_group_leaves_out_what_has_no_bound_and_says_so():
    with pytest.warns(UserWarning, match=r"Not judged.*: tan \(f32 fast\)\."):
        kernels = declare_all("trig", spec="cuda")
    assert [len(kernel.builds) for kernel in kernels] == [2, 2, 1, 2, 2, 2]
    with warnings.catch_warnings(action="error"):
        assert len(declare_all("trig", spec="opencl")) == 6


def test_a_spec_in_a_config_leaves_nothing_out(tmp_path):
    text = 'spec = "wgsl"\ngroup = "ours"\nkernels.a.expr = "sinf(x)"\nkernels.b.expr = "erff(x)"'
    with pytest.raises(UsageError, match="WGSL gives no bound for erf"):
        declare_all("ours", config=config_of(tmp_path, text))


def test_run_shows_what_was_not_judged_and_fails_a_broken_spec():
    done = run("root", "--spec", "metal", "--mode", "precise")
    assert "Not judged, since the spec has no bound: cbrt, rcbrt." in done.stderr
    assert done.exit_code == 1  # Metal's rsqrt is correctly rounded, and CUDA's is not.
    done = run("sin", "--spec", "wgsl", "--mode", "fast")
    assert done.exit_code == 0
    assert "WGSL gives sin no bound here" in " ".join(done.stdout.split())


@pytest.mark.parametrize(("spec", "code"), [("wgsl", 0), ("opencl", 1)])
def test_recorded_outputs_are_held_to_a_spec(tmp_path, spec, code):
    x = np.linspace(-3, 3, 101, dtype=F32)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "got.npy", (np.sin(x.astype(np.float64)) + 2**-12).astype(F32))
    files = ["--inputs", str(tmp_path / "x.npy"), "--outputs", str(tmp_path / "got.npy")]
    done = CliRunner().invoke(cli, ["judge", *files, "--ref", "np.sin(x)", "--spec", spec])
    assert done.exit_code == code
    assert ("FAIL" in done.stdout) == bool(code)
