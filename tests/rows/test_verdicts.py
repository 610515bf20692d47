"""Under the default budget, known faults fail and sound kernels pass."""

import math

import pytest

import ulpcheck
from tests.rows.shared import FEW, KERNELS, LAYER_NORM, SOFTMAX, failing, known, result_of

# A regime in which each fault must show, as the first lines of its file imply.
FAULTS = {
    "dot_half": "ordinary",
    "layernorm_onepass": "offset",
    "quant_zero_block": "zero",
    "rmsnorm_rounding": "ordinary",
    "softmax_masked": "masked",
    "sum_half": "ordinary",
}
RMS_NORM = "x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)"
LARGEST = "np.maximum(np.abs(x).max(-1, keepdims=True), 1e-10)"
# For each kernel of pairs.cu, a regime in which its fault must show, and its keys.
PAIRS = {
    "finite_start": ("offset", {"ref": SOFTMAX}),
    "half_warp": ("outlier", {"ref": SOFTMAX}),
    "log_of_share": ("ordinary", {"ref": "scipy.special.log_softmax(x, axis=-1)"}),
    "stale_sum": ("ascending", {"ref": "scipy.special.logsumexp(x, axis=-1)"}),
    "half_squares": ("constant", {"ref": RMS_NORM, "dtype": "f16"}),
    "late_epsilon": ("ordinary", {"ref": RMS_NORM, "dtype": "bf16"}),
    "padded_variance": ("offset", {"ref": LAYER_NORM}),
    "lost_tail": ("positive", {"ref": "x.mean(-1)"}),
    "narrow_carry": ("ordinary", {"ref": "np.cumsum(x, axis=-1)", "dtype": "bf16", "block": 32}),
    "truncating": ("ordinary", {"ref": f"x * 127 / {LARGEST}", "dtype": "i8,x=f32"}),
    "signed_scale": ("offset", {"ref": f"x * 448 / {LARGEST}", "dtype": "e4m3,x=f32"}),
}
CUDA_TYPES = {"f32": "float", "f16": "__half", "bf16": "__nv_bfloat16"}


@pytest.mark.parametrize("name", FAULTS)
def test_a_known_fault_fails_and_its_fix_passes(name, backend):
    assert FAULTS[name] in failing(result_of(known(name, "faulty"), backend=backend, **FEW))
    fixed = result_of(known(name, "fixed"), backend=backend, **FEW)
    assert fixed.passed and not fixed.warnings


def paired(name, is_good, **keys):
    keys = {"block": 128, "mode": "precise", **keys}
    return ulpcheck.Kernel(include=KERNELS / "pairs.cu", entry=f"{name}<{is_good}>", **keys)


@pytest.mark.parametrize("name", PAIRS)
def test_a_common_fault_fails_and_its_fix_passes(name, backend):
    regime, keys = PAIRS[name]
    options = {"cols": 163, "backend": backend, **FEW}
    assert regime in failing(result_of(paired(name, "false", **keys), **options))
    assert result_of(paired(name, "true", **keys), **options).passed


def test_a_missing_barrier_fails():
    keys = {"ref": "np.linalg.norm(x, axis=-1)", "cols": 300, "backend": "emulator", **FEW}
    assert result_of(paired("racing_tree", "true"), **keys).passed
    racing = result_of(paired("racing_tree", "false"), **keys)
    assert not racing.passed and "race for shared memory" in racing.warnings[0]


def test_a_failing_row_is_shrunk_to_the_plainest_that_fails(backend):
    (example,) = failing(
        result_of(known("softmax_masked", "faulty"), backend=backend, **FEW)
    ).values()
    # Each thread's first entry is at risk, so one masked entry is enough.
    assert math.isnan(example.got) and example.row.cols == 1024
    assert example.row.condition == "the first entry is -inf"


def test_without_cols_a_failing_row_is_shortened_too():
    kernel = known("softmax_masked", "faulty", cols=None)
    assert failing(result_of(kernel, **FEW))["masked"].row.cols == 4


@pytest.mark.parametrize(
    ("entry", "dtype", "ref"),
    [
        ("sum", "f32", "x.sum(-1)"),
        ("softmax", "f32", SOFTMAX),
        ("two_pass", "f32", LAYER_NORM),
        ("welford", "bf16", LAYER_NORM),
    ],
)
def test_a_sound_kernel_with_one_accumulator_passes(entry, dtype, ref):
    kernel = ulpcheck.Kernel(
        include=KERNELS / "sequential.cu",
        entry=f"{entry}<{CUDA_TYPES[dtype]}>",
        args="x,out,rows,cols",
        grid="cdiv(rows, 32)",
        block=32,
    )
    result = result_of(kernel, dtype=dtype, ref=ref, mode="precise", cols=4096, samples=64)
    assert result.passed, failing(result)


def test_the_catalogue_passes(backend):
    report = ulpcheck.audit("rows", mode="precise", cols=[33, 300], backend=backend, **FEW)
    assert len(report.results) == 9
    assert [r.kernel for r in report.results if not r.passed or r.warnings] == []


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_the_catalogue_passes_in_16_bits_with_fast_math(dtype):
    report = ulpcheck.audit("rows", dtype=dtype, mode="fast", cols=300, backend="cuda", **FEW)
    assert len(report.results) == 8
    assert [result.kernel for result in report.results if not result.passed] == []


@pytest.mark.gpu
@pytest.mark.parametrize("name", [*FAULTS, "xent_offset"])
def test_the_emulator_gives_the_bits_of_the_gpu(name):
    results = [result_of(known(name, "faulty"), backend=b, **FEW) for b in ("emulator", "cuda")]
    assert results[0].digest == results[1].digest


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_torch_softmax_and_layer_norm_pass(dtype):
    torch = pytest.importorskip("torch")
    functions = {
        SOFTMAX: lambda x: torch.softmax(x, -1),
        LAYER_NORM: lambda x: torch.nn.functional.layer_norm(x, x.shape[-1:]),
    }
    for ref, function in functions.items():
        report = ulpcheck.audit(ulpcheck.Kernel(python=function, ref=ref, dtype=dtype))
        assert "NVIDIA" in report.environment.device
        assert report.passed, failing(report.results[0])


@pytest.mark.gpu
def test_torch_cumsum_fails_in_bfloat16():
    torch = pytest.importorskip("torch")
    kernel = ulpcheck.Kernel(python=lambda x: torch.cumsum(x, -1), ref="np.cumsum(x, axis=-1)")
    assert "ordinary" in failing(result_of(kernel, dtype="bf16"))
