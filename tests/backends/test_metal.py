"""The backend metal. The tests marked `metal` need a Mac, and have never run on one."""

import sys

import numpy as np
import pytest

from ulpcheck.backends.metal import Settings, open_metal
from ulpcheck.backends.runner import outputs
from ulpcheck.backends.shader import ShaderRunner
from ulpcheck.errors import BackendError, UsageError
from ulpcheck.floats.dtypes import F32
from ulpcheck.toolchain.arguments import OUT, ArrayArgument
from ulpcheck.toolchain.nvrtc import CompileError

SOURCE = """
#include <metal_stdlib>
using namespace metal;
kernel void map(device const float* x [[buffer(1)]], device float* out [[buffer(3)]],
                uint i [[thread_position_in_grid]]) {{ {body} }}
"""
SAFE, FAST = Settings(), Settings("fast", fast_functions=True)


def run(body, x, settings=SAFE, threads=64):
    pipeline = open_metal().load(SOURCE.format(body=body), "map", (1, 3), settings)
    fillings = (ArrayArgument("x"), ArrayArgument(OUT))
    runner = ShaderRunner(pipeline.sized((threads, 1, 1), {}), fillings, F32, threads, None)
    return outputs(runner, [np.float32(x).view(np.uint32)], F32).view(np.float32)


@pytest.mark.skipif(sys.platform == "darwin", reason="This is a Mac.")
def test_without_a_mac_the_error_names_the_model():
    with pytest.raises(BackendError, match=r"needs a Mac.*metal-model"):
        open_metal()


@pytest.mark.metal
def test_an_array_longer_than_one_dispatch_is_split():
    x = np.arange(200_000)
    assert (run("out[i] = 2 * x[i];", x, threads=1) == 2 * x).all()


@pytest.mark.metal
def test_only_fast_math_regroups_a_sum():
    body = "out[i] = (x[0] + x[1]) - x[0];"
    assert [run(body, [1e10, 1], each)[0] for each in (SAFE, FAST)] == [0, 1]


@pytest.mark.metal
def test_fast_functions_are_a_setting_of_their_own():
    if not open_metal().has_two_settings:
        pytest.skip("Before macOS 15, one switch sets both.")
    body, x = "out[i] = tanh(x[i]);", np.linspace(1e-6, 50, 4096)
    assert not np.array_equal(run(body, x), run(body, x, Settings(fast_functions=True)))


@pytest.mark.metal
@pytest.mark.parametrize(
    ("body", "threads", "error", "message"),
    [
        ("out[i] = x[i];", 2048, UsageError, r"2048 threads, and the limit on .* is \d+"),
        ("if (i != 5) out[i] = x[i];", 64, UsageError, "never wrote 1 of"),
        ("out[i] = x[i]; out[i + 1024] = 0;", 64, UsageError, "past the end of buffer 3"),
        ("out[i] = missing;", 64, CompileError, "missing"),
    ],
)
def test_a_wrong_dispatch_gives_no_results(body, threads, error, message):
    with pytest.raises(error, match=message):
        run(body, np.ones(1024), threads=threads)
