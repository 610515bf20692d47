import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.kernels import QUICK_OPTIONS
from tests.toolchain.driving import document

EXAMPLES = Path(__file__).parents[2] / "examples"


def built(name, package, folder):
    """The config of a copy of an example, once its real compiler has run."""
    if not importlib.util.find_spec(package):
        pytest.skip(f"{package} is not installed. It comes with the extra `compilers`.")
    shutil.copytree(EXAMPLES / name, folder, dirs_exist_ok=True)
    settings = os.environ | {"TRITON_CACHE_DIR": str(folder / "cache")}
    subprocess.run([sys.executable, folder / "make_ptx.py"], check=True, env=settings)
    return folder / "ulpcheck.toml"


@pytest.fixture(scope="module")
def numba(tmp_path_factory):
    if not hasattr(np, "row_stack"):
        pytest.skip("numba-cuda needs NumPy before 2.5, as the extra `compilers` has it.")
    return built("numba_ptx", "numba_cuda", tmp_path_factory.mktemp("numba"))


@pytest.fixture(scope="module")
def triton(tmp_path_factory):
    return built("triton_ptx", "triton", tmp_path_factory.mktemp("triton"))


@pytest.mark.parametrize("name", ["header", "global_kernel"])
def test_the_source_examples_pass_with_nvrtc_alone(name, backend):
    config = EXAMPLES / name / "ulpcheck.toml"
    report = document("check", "--config", config, *QUICK_OPTIONS, "--backend", backend)
    assert [(r["passed"], r["warnings"]) for r in report["results"]] == [(True, [])] * 3


def test_numbas_fastmath_divide_fails_for_huge_divisors(numba, backend):
    precise, fast = document("run", "--config", numba, *QUICK_OPTIONS, "--backend", backend)[
        "results"
    ]
    assert precise["passed"] and precise["max_distance"] == 0
    (huge,) = (regime for regime in fast["regimes"] if regime["name"] == "huge divisor")
    assert not huge["passed"] and float.fromhex(huge["worst"]["got"]) == 0


def test_numbas_arrays_are_inferred(numba):
    words = ("--ptx", numba.with_name("precise.ptx"), "--ref", "x / y", 3, 4)
    assert float.fromhex(document("eval", *words)["results"][0]["worst"]["got"]) == 0.75


def test_the_triton_example_passes_only_with_its_accepted_tail(triton, backend):
    words = ("--config", triton, *QUICK_OPTIONS, "--backend", backend)
    (result,) = document("check", *words)["results"]
    assert result["passed"] and not result["warnings"]
    (result,) = document("run", *words, "--max-ulp", 4, exit_code=1)["results"]
    assert [r["name"] for r in result["regimes"] if not r["passed"]] == ["negative_tail"]


def test_explain_shows_the_python_line_behind_tritons_instructions(triton):
    report = document("explain", "triton_sigmoid", "--config", triton, *QUICK_OPTIONS)
    (explanation,) = report["explanations"]
    (use,) = (u for u in explanation["modes"][0]["instructions"] if "div" in u["instruction"])
    assert use["instruction"] == "div.full.f32" and "tl.exp(-beta * x)" in use["text"]
    assert explanation["advice"] is None
