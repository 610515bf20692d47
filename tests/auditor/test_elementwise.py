"""Kernels and references whose results depend on their neighbours."""

import numpy as np
import pytest

from tests.kernels import QUICK
from ulpcheck import Kernel, audit
from ulpcheck.errors import UsageError

PRECISE = {"mode": "precise", **QUICK}
REFUSAL = "is not elementwise.*`cols`"


def centred(x):
    return x - x.mean()


@pytest.fixture
def reference(tmp_path):
    def write(body):
        (tmp_path / "ref.py").write_text(f"import numpy as np\ndef f(x):\n    return {body}\n")
        return f"{tmp_path / 'ref.py'}:f"

    return write


@pytest.mark.parametrize(
    "body",
    [
        "np.exp(x) / np.exp(x).sum()",
        "np.cumsum(x)",
        "np.roll(x, 1)",
        "np.log(x) - np.log(x).max()",
        "(x.reshape(-1, 1024) / x.reshape(-1, 1024).max(1, keepdims=True)).ravel()",
    ],
)
def test_a_reference_that_reads_its_neighbours_is_refused(reference, body):
    with pytest.raises(UsageError, match=f"The reference .* {REFUSAL}"):
        audit(Kernel(python=np.negative, ref=reference(body)), **PRECISE)


@pytest.mark.parametrize("limits", [{}, {"range": "100:200"}], ids=str)
@pytest.mark.parametrize("function", [centred, np.cumsum, lambda x: x / np.abs(x).max()])
def test_a_callable_that_reads_its_neighbours_is_refused(reference, function, limits):
    with pytest.raises(UsageError, match=f"Kernel .* {REFUSAL}"):
        audit(Kernel(python=function, ref=reference("np.asarray(x)")), **PRECISE, **limits)


def test_a_compiled_kernel_that_reads_its_neighbours_is_refused(tmp_path, reference, backend):
    (tmp_path / "pairs.cu").write_text("""
        __global__ void pair_sum(const float* x, float* out) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            out[i] = x[i] + x[i ^ 1];
        }""")
    kernel = Kernel(include=tmp_path / "pairs.cu", entry="pair_sum", ref=reference("2 * x"))
    with pytest.raises(UsageError, match=REFUSAL):
        audit(kernel, backend=backend, **PRECISE)


def test_against_an_expression_it_fails_and_the_key_is_named():
    (result,) = audit(Kernel(python=centred, ref="x"), range="1:2", **PRECISE).results
    assert not result.passed
    assert "`cols`" in result.warnings[0]


def test_a_fault_in_one_lane_still_fails_against_a_callable(reference):
    def wrong_in_odd_places(x):
        return np.where(np.arange(len(x)) % 2, 0, x)

    (result,) = audit(Kernel(python=wrong_in_odd_places, ref=reference("x")), **PRECISE).results
    assert not result.passed
    assert "other places" in result.warnings[0]


def test_a_last_bit_that_moves_with_the_neighbours_is_judged(reference):
    def two_paths(x):
        return np.nextafter(x, np.float32(9)) if x.max() > 1.5 else x

    kernel = Kernel(python=two_paths, ref=reference("x"))
    (result,) = audit(kernel, range="1:1.9", max_ulp=0.5, **PRECISE).results
    assert (result.passed, result.max_ulp) == (False, 1)
