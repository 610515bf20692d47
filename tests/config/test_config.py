from pathlib import Path

import pytest

from tests.kernels import declare_all
from ulpcheck.config.file import find_config, read_config
from ulpcheck.errors import UsageError
from ulpcheck.frontends.table import FRONT_ENDS

GELU = """
[kernels.gelu]
include = "src/ops.cuh"
expr = "gelu(x)"
ref = "0.5 * x * scipy.special.erfc(-x / np.sqrt(2))"
dtype = ["f32", "bf16"]
mode = ["precise", "shipped"]
max_ulp = { f32 = 4, bf16 = 1 }

[kernels.gelu.regimes.negative_tail]
range = "-inf:-1"
max_abs = 1e-6
reason = "1 + erf cancels here"

[modes.shipped]
flags = ["--use_fast_math", "--ftz=false"]
"""


@pytest.fixture
def kernels(tmp_path):
    def load(text, *names, **options):
        (tmp_path / "ulpcheck.toml").write_text(text)
        return declare_all(*names, config=tmp_path / "ulpcheck.toml", **options)

    return load


def budgets(kernel, mode=0):
    return {
        r.name: str(b) for r, b in zip(kernel.regimes, kernel.builds[mode].budgets, strict=True)
    }


def test_a_declaration_gives_a_kernel_for_each_dtype(kernels, tmp_path):
    single, half = kernels(GELU)
    assert (single.dtype.name, half.dtype.name) == ("f32", "bf16")
    assert single.builds[1].mode.flags == ("--use_fast_math", "--ftz=false")
    assert single.builds[0].source.include == (tmp_path / "src" / "ops.cuh",)
    assert (budgets(single)["small"], budgets(half)["small"]) == ("4 ULP", "1 ULP")


def test_a_regime_comes_first_and_its_bounds_join_the_kernels(kernels):
    assert next(iter(budgets(kernels(GELU)[0]).items())) == ("negative_tail", "4 ULP or abs 1e-06")


def test_bounds_given_as_options_replace_all_others(kernels):
    assert set(budgets(kernels(GELU, max_distance="2")[0]).values()) == {"distance 2"}


def test_a_kernels_bound_is_not_loosened_by_the_files(kernels):
    text = 'max_abs = 1\n[kernels.a]\nexpr = "x"\nmax_ulp = 0\n[kernels.b]\nexpr = "x"'
    assert [budgets(kernel)["small"] for kernel in kernels(text)] == ["0 ULP", "abs 1"]


def test_with_no_bound_the_default_is_named_as_one(kernels):
    found = kernels('[kernels.a]\nexpr = "x"\ndtype = "f64, half"')
    assert [budgets(kernel)["small"] for kernel in found] == ["4 ULP (default)", "1 ULP (default)"]


def test_a_bound_may_differ_by_dtype_and_mode(kernels):
    (kernel,) = kernels(
        '[kernels.a]\nexpr = "x"\nmax-ulp = { float32 = { precise = 1, fast = 8 } }'
    )
    assert [budgets(kernel, mode)["small"] for mode in (0, 1)] == ["1 ULP", "8 ULP"]


def test_a_default_regime_takes_a_budget_by_its_name(kernels):
    (kernel,) = kernels('[kernels.a]\nexpr = "x"\nregimes.subnormal_result.allow_flush = true')
    assert [name for name, budget in budgets(kernel).items() if "flush" in budget] == [
        "subnormal result"
    ]


def test_a_built_in_kernel_can_be_amended(kernels):
    (kernel,) = kernels("[kernels.expm1]\nmax_ulp = 9")
    assert (kernel.reference.text, budgets(kernel)["small"]) == ("np.expm1(x)", "9 ULP")


def test_range_ends_go_to_values_of_the_dtype(kernels):
    (kernel,) = kernels('[kernels.a]\nexpr = "x"\ndtype = "f16"\nrange = "1e-30:131072"')
    assert kernel.domain == {"x": (2**-24, 65504)}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("max_ulps = 1", 'kernel "a" has no key "max_ulps". Did you mean "max_ulp"?'),
        ("regimes.r.were = 'x < 1'", 'Did you mean "where"?'),
        ("regimes.subnorml.max_ulp = 1", 'Did you mean "subnormal"?'),
        ("max_ulp = { fsat = 1 }", 'Did you mean "fast"?'),
        ("mode = 'precse'", 'Did you mean "precise"?'),
        ("dtype = 'f23'", "is not a dtype"),
        ("dtype = 'i4'", "is not a dtype"),
        ("max_ulp = -1", "0 or more"),
        ("max_ulp = nan", "0 or more"),
        ("max_ulp = true", "expected a number"),
        ("range = '2:1'", "lower end first"),
        ("range = { y = '1:2' }", "not an argument"),
        ("regimes.r.where = 'x + 1'", "not a condition"),
        ("regimes.r = { range = '0:1', accept = true }", "needs a reason"),
        ("python = 'numpy:sin'", "both expr and python"),
        ("exhaustive = true\nsamples = 9", "rule each other out"),
        ("max_ulp = 1\nmax-ulp = 2", "twice"),
        ("range = 1:2", "line 3"),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_its_fix(kernels, lines, message):
    with pytest.raises(UsageError, match=r"ulpcheck\.toml") as caught:
        kernels(f'[kernels.a]\nexpr = "x"\n{lines}')
    assert message in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_saved_on_windows_reads_like_a_clean_one(tmp_path, encoding):
    (tmp_path / "a.toml").write_text(GELU + "# é\n", encoding, newline="\r\n")
    (tmp_path / "b.toml").write_text(GELU)
    one, other = (
        read_config(FRONT_ENDS, tmp_path / name).kernels["gelu"].settings
        for name in ("a.toml", "b.toml")
    )
    assert one == other


def test_pyproject_is_found_from_a_subfolder(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text('[project]\n[tool.ulpcheck.kernels.a]\nexpr = "x"')
    (tmp_path / "src").mkdir()
    monkeypatch.chdir(tmp_path / "src")
    config = find_config(FRONT_ENDS)
    assert (config.path, list(config.kernels)) == (Path("../pyproject.toml"), ["a"])


def test_a_config_with_no_kernel_is_not_an_empty_success(kernels):
    with pytest.raises(UsageError, match="declares no kernel"):
        kernels("")
