import importlib.util
import runpy
from pathlib import Path

import numpy as np
import pytest

from tests.kernels import QUICK_OPTIONS
from tests.toolchain.driving import document

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def numba_ptx(tmp_path):
    if not importlib.util.find_spec("numba_cuda"):
        pytest.skip("It needs the extra `compilers`.")
    if not hasattr(np, "row_stack"):
        pytest.skip("numba-cuda needs NumPy before 2.5, as the extra `compilers` has it.")
    from numba import cuda, float32, void

    divide = runpy.run_path(str(EXAMPLES / "numba" / "ops.py"))["divide"].py_func
    ptx, _ = cuda.compile_ptx(divide, void(*[float32[::1]] * 3), cc=(9, 0))
    (tmp_path / "divide.ptx").write_text(ptx)
    return tmp_path / "divide.ptx"


@pytest.fixture
def triton_ptx(tmp_path, monkeypatch):
    # PTX from Triton's shared cache names the checkout that first compiled it, which may be gone.
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    pytest.importorskip("torch")
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    sigmoid = runpy.run_path(str(EXAMPLES / "triton" / "ops.py"))["sigmoid_kernel"]
    types = {"x_ptr": "*fp32", "out_ptr": "*fp32", "n": "i32", "BLOCK": "constexpr"}
    source = triton.compiler.ASTSource(sigmoid, types, {"BLOCK": 512})
    compiled = triton.compile(source, GPUTarget("cuda", 90, 32), {"enable_fp_fusion": True})
    (tmp_path / "sigmoid.ptx").write_text(compiled.asm["ptx"])
    return tmp_path / "sigmoid.ptx"


@pytest.mark.parametrize("name", ["header", "global_kernel"])
def test_the_source_examples_pass_with_nvrtc_alone(name, backend):
    config = EXAMPLES / name / "ulpcheck.toml"
    report = document("check", "--config", config, *QUICK_OPTIONS, "--backend", backend)
    assert [(r["passed"], r["warnings"]) for r in report["results"]] == [(True, [])] * 3


@pytest.mark.parametrize("args", [(), ("--args", "numba(x),numba(y),numba(out)")])
def test_numbas_ptx_gets_its_arrays(numba_ptx, args):
    words = ("--ptx", numba_ptx, "--ref", "x / y", *args, 3, 4)
    assert float.fromhex(document("eval", *words)["results"][0]["worst"]["got"]) == 0.75


def test_explain_shows_the_python_line_behind_tritons_instructions(triton_ptx, backend):
    words = ("--ptx", triton_ptx, "--per-block", 512, "--ref", "scipy.special.expit(x)")
    report = document("explain", *words, "--range", "0:9", "--backend", backend, *QUICK_OPTIONS)
    assert report["results"][0]["passed"]
    (explanation,) = report["explanations"]
    (use,) = (u for u in explanation["modes"][0]["instructions"] if "div" in u["instruction"])
    assert use["instruction"] == "div.full.f32" and "tl.exp(-x)" in use["text"]
    assert explanation["advice"] is None
