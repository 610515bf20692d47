"""Each array library, on the CPU and on a GPU."""

import functools
from pathlib import Path

import numpy as np
import pytest

import ulpcheck
from tests.kernels import QUICK
from ulpcheck.errors import UsageError

EXAMPLE = Path(__file__).parents[2] / "examples" / "python" / "ulpcheck.toml"
EVERY_DTYPE = ["f16", "bf16", "f32", "f64"]
TRITON = """
import torch, triton, triton.language as tl

@triton.jit
def kernel(x, out):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + at, tl.sqrt_rn(tl.load(x + at)))

def root(x):
    out = torch.empty_like(x)
    kernel[(len(x) // 1024,)](x, out)
    return out
"""


def audit(function, ref, **options):
    return ulpcheck.audit(ulpcheck.Kernel(python=function, ref=ref), **options)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize(
    ("python", "library"),
    [
        ("torch:neg", "Torch"),
        ("jax.numpy:negative", "JAX"),
        pytest.param("cupy:array", "CuPy", marks=pytest.mark.gpu),
    ],
)
def test_every_dtype_passes_to_and_fro_bit_for_bit(python, library, backend):
    module = pytest.importorskip(python.partition(":")[0])
    if library == "CuPy":
        if backend == "emulator":
            with pytest.raises(ulpcheck.UlpcheckError, match="need a GPU"):
                audit("cupy:negative", "-x", backend=backend)
            return
        function, ref = python, "x"  # Its arithmetic flushes.
    elif library == "JAX":
        function, ref = module.copy, "x"  # So does XLA's, on a CPU.
    else:
        function, ref = python, "-x"
    report = audit(function, ref, dtype=EVERY_DTYPE, backend=backend, **QUICK)
    assert [(r.passed, r.max_ulp, r.flushes) for r in report.results] == [(True, 0, 0)] * 4
    assert report.environment.device.startswith(library)
    assert report.environment.device.endswith("the CPU") == (backend == "emulator")


def test_a_wrapper_gets_the_arrays_that_its_code_uses(torch):
    def imports_inside(x):
        import torch

        return torch.neg(x)

    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.scale = torch.nn.Parameter(torch.tensor(-1.0))

        def forward(self, x):
            return x * self.scale

    def converts(x):
        return torch.from_numpy(x).neg().numpy()

    expected = {
        imports_inside: "Torch",
        Layer(): "Torch",
        functools.partial(torch.mul, other=-1): "Torch",
        torch.Tensor.neg_: "Torch",
        (lambda x: x.neg() * np.float32(1)): "Torch",
        (lambda x: np.negative(x)): "NumPy",
        converts: "NumPy",
    }
    for function, library in expected.items():
        report = audit(function, "-x", range="1:1.0001", backend="emulator")
        assert (report.passed, report.environment.device.split()[0]) == (True, library)


def test_plain_arithmetic_gets_the_arrays_that_its_file_imports(torch, tmp_path):
    path = tmp_path / "thirds.py"
    path.write_text("import torch\n\ndef third(x):\n    return x / 3\n")
    kernel = ulpcheck.Kernel(python=f"{path}:third", ref="x / 3")
    assert ulpcheck.audit(kernel, samples=2000, search=0).environment.device.startswith("Torch")


def test_arrays_overrides_the_guess(torch):
    report = audit(lambda x: -x, "-x", arrays="torch", **QUICK)
    assert report.environment.device.startswith("Torch")
    with pytest.raises(UsageError, match="given NumPy arrays"):
        audit("torch:neg", "-x", arrays="numpy")


def test_a_callable_that_makes_its_thread_flush_does_not_blind_the_judge(torch):
    def flushing(x):
        assert torch.set_flush_denormal(True)
        return x * 1.0

    def restore(x):
        torch.set_flush_denormal(False)
        return x

    try:
        report = audit(flushing, "x", range="1e-43:2e-43", backend="emulator")
    finally:
        ulpcheck.evaluate(ulpcheck.Kernel(python=restore), 1.0)
    assert report.results[0].flushes == report.results[0].inputs == 143 - 71 + 1  # Steps of 2^-149.


def test_the_torch_example_passes(torch):
    assert ulpcheck.audit("swiglu", config=EXAMPLE, **QUICK).passed


def test_a_numba_ufunc_takes_numpy_arrays():
    numba = pytest.importorskip("numba")
    assert audit(numba.vectorize(["f4(f4)"])(lambda x: -x), "-x", **QUICK).passed


@functools.cache
def square_root_digest():
    (result,) = ulpcheck.audit(
        ulpcheck.Kernel(expr="sqrtf(x)"), mode="precise", range="1:16", exhaustive=True
    ).results
    return result.digest


def assert_square_root_on_gpu(function, **options):
    """Over several chunks, so that a result which came too early or too late would show."""
    report = audit(function, "np.sqrt(x)", range="1:16", exhaustive=True, **options)
    assert report.results[0].digest == square_root_digest()
    assert "NVIDIA" in report.environment.device


@pytest.mark.gpu
def test_a_callable_may_use_a_stream_of_its_own(torch):
    side = torch.cuda.Stream()

    def late(x):
        with torch.cuda.stream(side):
            torch.cuda._sleep(10_000_000)
            return torch.sqrt(x)

    assert_square_root_on_gpu(late)


@pytest.mark.gpu
def test_a_gpu_callable_runs_in_its_own_process(torch, tmp_path):
    (tmp_path / "ulpcheck.toml").write_text('[modes.apart]\nenv = { SWITCH = "on" }\n')
    assert_square_root_on_gpu("torch:sqrt", mode="apart", config=tmp_path / "ulpcheck.toml")


@pytest.mark.gpu
def test_a_cupy_function():
    assert_square_root_on_gpu("cupy:sqrt")


@pytest.mark.gpu
def test_a_triton_kernel(torch, tmp_path):
    pytest.importorskip("triton")
    (tmp_path / "root.py").write_text(TRITON)
    assert_square_root_on_gpu(f"{tmp_path / 'root.py'}:root")


@pytest.mark.gpu
def test_a_callable_that_needs_the_cpu_gets_it_on_a_gpu_machine(torch):
    report = audit(lambda x: torch.from_numpy(-x.numpy()), "-x", range="1:1.1", exhaustive=True)
    assert report.passed and report.environment.device.endswith("the CPU")
    assert "It ran on the CPU because" in report.environment.note
