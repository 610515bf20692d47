"""Only one output is judged, and the report says so where there are more."""

from pathlib import Path

import pytest

from tests.kernels import QUICK_OPTIONS

NEGATION = ("--ref", "-x", "--mode", "precise", *QUICK_OPTIONS)
KERNELS = """
#define I (blockIdx.x * blockDim.x + threadIdx.x)
__global__ void one(float* x, float* out) { out[I] = -x[I]; }
__global__ void in_place(float* x) { x[I] = -x[I]; }
__global__ void two(const float* x, float* out, float* other) {
    out[I] = -x[I];
    if (other) other[I] = 7;
}
__global__ void rarely(float* x, float* out) {
    out[I] = -x[I];
    if (x[I] > 1e30f) x[I] = 0;
}
"""


@pytest.mark.parametrize(
    ("entry", "args", "other"),
    [
        ("two", "x,out,y", "write to y, which was not judged"),
        ("two", "x,out,null", "write to parameter 3 (given as null), which was not judged"),
        ("rarely", "x,out", "write to x, which was not judged"),
        ("one", "x,out", None),
        ("in_place", "out=x", None),
    ],
)
def test_a_kernel_that_writes_another_array_gets_a_warning(command, backend, entry, args, other):
    Path("k.cu").write_text(KERNELS)
    kernel = ("--include", "k.cu", "--entry", entry, "--args", args, "--backend", backend)
    result = command.result("run", *kernel, *NEGATION)
    assert result["passed"]
    assert [other in warning for warning in result["warnings"]] == ([True] if other else [])


@pytest.mark.parametrize("mode", ["precise", "apart"])
@pytest.mark.parametrize(
    ("body", "other"),
    [
        ("return -x, x", "returns 2 results, and those after the first were not judged"),
        ("out = -x; x[x > 1e30] = 0; return out", "its argument x, which was not judged"),
        ("x *= -1; return [x]", None),
    ],
)
def test_a_callable_with_another_output_gets_a_warning(command, mode, body, other):
    Path("ops.py").write_text(f"def f(x):\n    {body}\n")
    Path("ulpcheck.toml").write_text(
        '[kernels.own]\npython = "ops.py:f"\nref = "-x"\n[modes.apart]\nenv = { A = "1" }\n'
    )
    result = command.result("run", "--mode", mode, *NEGATION[4:])
    assert result["passed"]
    assert [other in warning for warning in result["warnings"]] == ([True] if other else [])
