"""The hashes that baselines hold are the first release's, even where a key goes unused."""

import pytest

from tests.kernels import declare_all
from ulpcheck.frontends.builder import open_builder

CONFIG = """
include = "ops.cuh"
defines = "K=2"
mode = "precise"
[kernels]
expression = { expr = "twice(x)", ref = "2 * x", block = 96 }
ptx = { ptx = "copy.ptx", args = "x,out", block = 1, code = "// unused", ref = "x" }
file = { python = "ops.py:same", args = "x", ref = "x" }
module = { python = "numpy:positive", ref = "x" }
[kernels.entry]
code = "__global__ void k(float* x, float* y) { y[blockIdx.x] = x[blockIdx.x]; }"
entry = "k"
args = "x,out"
per_block = 1
block = 1
ref = "x"
"""
PTX = """\
.version 8.0
.target sm_80
.address_size 64
.visible .entry copy(.param .u64 x, .param .u64 out) {
.reg .u64 a, b, i; .reg .u32 n; .reg .f32 v;
ld.param.u64 a, [x]; ld.param.u64 b, [out];
mov.u32 n, %ctaid.x; mul.wide.u32 i, n, 4;
add.u64 a, a, i; add.u64 b, b, i;
ld.global.f32 v, [a]; st.global.f32 [b], v;
ret;
}
"""

# Computed by commit 6d91368. The code hashes of CUDA sources vary with NVRTC, so are left out.
SOURCE_HASHES = {
    "expression": "ceb5f30c4803",
    "ptx": "0817009be4b3",
    "file": "89c885f241ff",
    "module": "64bc4b20f9e4",
    "entry": "a0e427eebaf2",
}
PTX_CODE_HASH = "31875f685b358e8e"


@pytest.fixture
def kernels(tmp_path):
    (tmp_path / "ulpcheck.toml").write_text(CONFIG)
    (tmp_path / "ops.cuh").write_bytes(b"__device__ float twice(float x) { return K * x; }\r\n")
    (tmp_path / "ops.py").write_text("def same(x):\n    return x\n")
    (tmp_path / "copy.ptx").write_text(PTX)
    return {kernel.name: kernel for kernel in declare_all(config=tmp_path / "ulpcheck.toml")}


def test_each_kind_of_source_keeps_its_hash(kernels):
    found = {name: kernel.builds[0].source.fingerprint() for name, kernel in kernels.items()}
    assert found == SOURCE_HASHES


def test_a_launched_kernel_keeps_its_code_hash(kernels):
    kernel = kernels["ptx"]
    assert open_builder("emulator").built(kernel, kernel.builds[0]).code_hash == PTX_CODE_HASH
