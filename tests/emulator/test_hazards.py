"""What would make a kernel's bits unsteady on a GPU is reported, and sound code is left alone."""

import re

import numpy as np
import pytest

import ulpcheck
from ulpcheck.backends.device import Launch
from ulpcheck.errors import BackendError
from ulpcheck.report.as_json import json_document, json_text

START = "__shared__ float s[128]; int t = threadIdx.x; float v = x[I];"
WARP_SUM = "for (int d = 16; d; d /= 2) v += __shfl_xor_sync(~0u, v, d);"
LAST_WARP = "for (int d = 16; d; d /= 2) {{ if (t < d) {0}[t] += {0}[t + d]; {1} }}"
BAR = 'asm volatile("bar.sync {};");'.format
TREE = """__shared__ float s[128];
extern "C" __global__ void total(const float* x, float* out, int cols) {{
  int t = threadIdx.x;
  s[t] = x[blockIdx.x * cols + t];
  {}
  for (int d = 64; d; d /= 2) {{
    if (t < d) s[t] += s[t + d];
    {}
  }}
  if (t == 0) out[blockIdx.x] = s[0];
}}
"""
FAULTS = {
    "a read before the write": ("s[t] = v; v = s[127 - t];", "race"),
    "a write before the read": ("s[t] = v; __syncthreads(); v = s[127 - t]; s[t] = 1;", "race"),
    "two writes": ("if (t % 32 == 0) s[0] = v; __syncthreads(); v = s[0];", "race"),
    "a race for global memory": ("v += x[I ^ 64];", "global memory"),
    "unwritten memory": ("if (t) s[t] = v; __syncthreads(); v = s[127 - t];", "nothing wrote"),
    "unwritten memory in a maximum": (
        "if (t) s[t] = v; __syncthreads(); v = fmaxf(v, s[127 - t]);",
        "nothing wrote",
    ),
    "a barrier in a branch": ("if (t < 64) __syncthreads();", "same barrier"),
    "a barrier in a branch of a warp": ("if (t % 2) __syncthreads();", "same barrier"),
    "a barrier in an uneven loop": (
        "for (int i = t; i < 200; i += 128) __syncthreads();",
        "same barrier",
    ),
    "a mask that names too many": (f"if (t % 2) __syncwarp(); {WARP_SUM}", "mask names"),
    "a shuffle from a lane that ended": (f"if (t >= 100) return; {WARP_SUM}", "takes no part"),
}
UNSTEADY = {
    "float atomics": ("atomicAdd(x + 256, v);", "added atomically"),
    "lanes that store at one global address": ("if (t < 32) x[256 + blockIdx.x] = v;", "is kept"),
    "a ticket": ("v = atomicAdd((int*)x + 256, 1); __syncthreads();", "order in which"),
    "no __syncwarp": (
        f"s[t] = v; __syncthreads(); {LAST_WARP.format('s', '')} if (!t) v = s[0];",
        "__syncwarp",
    ),
    "lanes that store at one address": (
        "s[t / 32] = v; __syncthreads(); v = s[0];",
        "which of them is kept",
    ),
}
SOUND = {
    "lanes whose sums differ in rounding": (
        "v = fmaf(v, v, __shfl_xor_sync(~0u, v * v, 1)); s[t / 2] = v; __syncthreads();"
        "v = s[t / 2];"
    ),
    "an early return": "if (t >= 70) return; s[t] = v; __syncthreads(); v = s[69 - t];",
    "every warp stores the same": "s[0] = x[256] + 1; __syncthreads(); v += s[0];",
    "every lane stores one sum": f"{WARP_SUM} s[t / 32] = v; v += ((volatile float*)s)[t / 32];",
    "an unwritten value that is dropped": (
        "if (t < 4) s[t] = v; __syncthreads(); float a = ((volatile float*)s)[t]; if (t < 4) v = a;"
    ),
    "a volatile last warp": (
        "s[t] = v; __syncthreads(); volatile float* p = s; "
        f"{LAST_WARP.format('p', '')} if (!t) v = p[0];"
    ),
    "a last warp with __syncwarp": (
        f"s[t] = v; __syncthreads(); {LAST_WARP.format('s', '__syncwarp();')} if (!t) v = s[0];"
    ),
    "one atomic for each sum": "if (!t) atomicAdd(x + 256 + blockIdx.x, v);",
    "a maximum by compare-and-swap": (
        "int* p = (int*)s; if (!t) *p = 0; __syncthreads(); for (int old = 0, seen; "
        "v > __int_as_float(old) && (seen = atomicCAS(p, old, __float_as_int(v))) != old;) "
        "old = seen; __syncthreads(); v = s[0];"
    ),
    "a flag between warps": (
        "volatile float* p = s; if (!t) p[0] = 0; __syncthreads(); if (t == 127) { s[1] = v; "
        "__threadfence_block(); p[0] = 1; } if (t < 32) { while (!p[0]); __threadfence_block(); "
        "v = s[1]; }"
    ),
}


@pytest.fixture
def run(emulator, cuda):
    def run(body):
        module = cuda(f"KERNEL(float* x) {{ {START} {body} x[I] = v; }}", "--fmad=false")
        function = emulator.load(module, "k")
        x = np.pad(np.random.default_rng(0).normal(size=256), (0, 2)).astype(np.float32)
        emulator.run([Launch(function, 2, 128, (x,), may_race=True)])
        return function

    return run


@pytest.mark.parametrize("name", FAULTS)
def test_undefined_behaviour_is_a_fault(run, name):
    body, words = FAULTS[name]
    function = run(body)
    assert words in function.faults[0]
    assert function.faults[0] in function.warnings


@pytest.mark.parametrize("name", UNSTEADY)
def test_bits_that_may_vary_are_warned_of(run, name):
    body, words = UNSTEADY[name]
    function = run(body)
    (warning,) = function.warnings
    assert words in warning
    assert function.unsteady == (warning,)


@pytest.mark.parametrize("name", SOUND)
def test_sound_code_is_not_warned_of(run, name):
    assert not run(SOUND[name]).warnings


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (f"if (t < 64) {BAR(1)} else {BAR(2)}", "deadlock"),
        (BAR("1, 256"), "deadlock"),
        ("s[0] = 0; __syncthreads(); while (!*(volatile float*)s);", "does not seem to end"),
        ("s[t + 1] = v; __syncthreads(); v = s[t];", "out of bounds"),
    ],
)
def test_a_kernel_that_cannot_finish_is_an_error(run, body, words):
    with pytest.raises(BackendError, match=words):
        run(body)


@pytest.mark.parametrize(
    ("barriers", "lines"),
    [
        (("__syncthreads();", "__syncthreads();"), []),
        (("", "__syncthreads();"), [4, 7]),
        (("__syncthreads();", ""), [7]),
    ],
)
def test_an_audit_names_the_lines_that_a_missing_barrier_leaves_racing(tmp_path, barriers, lines):
    (source := tmp_path / "sum.cu").write_text(TREE.format(*barriers))
    report = ulpcheck.audit(
        ulpcheck.Kernel(
            "total", include=[source], entry="total", cols=[128], block=128, ref="sum(x, axis=-1)"
        ),
        backend="emulator",
        mode="precise",
    )
    text = json_text(json_document(report))
    assert [n for n in range(1, 12) if re.search(rf"sum\.cu:{n}\b", text)] == lines
    assert ("race for shared memory" in text) == bool(lines)
