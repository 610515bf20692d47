"""Wrappers of Triton kernels, on the emulator and on a GPU."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.special

import ulpcheck
from tests.kernels import QUICK, QUICK_OPTIONS
from ulpcheck.errors import BackendError, UsageError

pytest.importorskip("torch")
pytest.importorskip("triton")
pytestmark = pytest.mark.filterwarnings("ignore:TRITON_DEFAULT_FP_FUSION")

OPS = Path(__file__).with_name("triton_ops.py")
EXAMPLE = Path(__file__).parents[2] / "examples" / "triton" / "ulpcheck.toml"
X = np.arange(1, 3001, dtype=np.float32)
SOFTMAX = {"ref": "scipy.special.softmax(x, axis=-1)", "cols": 1000}


def kernel(name, **keys):
    return ulpcheck.Kernel(python=f"{OPS}:{name}", **keys)


def test_a_launch_gets_views_tuples_and_scalars(backend):
    got = ulpcheck.evaluate(kernel("affine", ref="-(3 * x + y)"), X, X / 4, backend=backend)
    assert (got == -3.25 * X).all()


@pytest.mark.parametrize(("mode", "due"), [("fused", 2**-11 + 2**-24), ("unfused", 2**-11)])
def test_fusion_on_and_off_are_modes(backend, mode, due):
    x = np.float32([1 + 2**-12])
    assert ulpcheck.evaluate(kernel("square_less_one"), x, mode=mode, backend=backend) == due


def test_a_mode_with_env_has_the_emulator_too(command):
    Path("ulpcheck.toml").write_text('modes.off.env.TRITON_DEFAULT_FP_FUSION = "0"')
    words = ("--python", f"{OPS}:square_less_one", "--ref", "x * x - 1", "--backend", "emulator")
    result = command.result("eval", *words, "--mode", "off", 1 + 2**-12)
    assert float.fromhex(result["worst"]["got"]) == 2**-11


def test_a_wrapper_that_insists_on_a_gpu_runs_and_the_report_names_the_emulator():
    own = kernel("insists_on_cuda", ref="x * x - 1", range="2:100", **QUICK)
    report = ulpcheck.audit(own, backend="emulator")
    assert report.passed and [result.mode for result in report.results] == ["precise"]
    assert report.environment.backend == "emulator" and "Triton" in report.environment.compiler


@pytest.mark.parametrize("name", ["uses_the_rest_of_torch_cuda", "registered", "calls_a_custom_op"])
def test_other_ways_to_insist_on_a_gpu_run_too(name):
    got = ulpcheck.evaluate(kernel(name), X, backend="emulator")
    assert (got == X * X - 1).all()


def test_a_race_fails_although_every_result_was_right():
    own = kernel("sum_if_the_last_block_wins", ref="x.sum(-1)", cols=33, samples=100, search=0)
    (result,) = ulpcheck.audit(own, backend="emulator").results
    assert all(regime.passed for regime in result.regimes) and not result.passed
    assert any("Threads race for global memory" in text for text in result.warnings)


def test_a_fallback_for_some_sizes_is_warned_of():
    own = kernel("falls_back_if_long", ref="x * x - 1", range="2:100", **QUICK)
    (result,) = ulpcheck.audit(own, backend="emulator").results
    assert any("Some calls launched no Triton kernel" in text for text in result.warnings)


def test_an_error_of_tritons_compiler_is_shown_with_its_line():
    with pytest.raises(UsageError, match=r"(?s)cannot compile.*1000\)\)\n +\^\n.*power of 2$"):
        ulpcheck.evaluate(kernel("does_not_compile"), X, backend="emulator")


def test_torchs_cpu_code_never_stands_in_for_its_gpu_code():
    with pytest.raises(UsageError, match="AssertionError"):
        ulpcheck.evaluate(kernel("launches_nothing", arrays="torch"), X, backend="emulator")


def test_a_fallback_is_warned_of_and_can_be_avoided(command):
    words = ("--python", f"{OPS}:falls_back", "--ref", "x * x - 1", "--backend", "emulator", 3)
    assert "--arrays triton" in command.result("eval", *words)["warnings"][0]
    result = command.result("eval", "--arrays", "triton", *words)
    assert result["environment"]["backend"] == "emulator" and not result["warnings"]


def test_a_bare_kernel_is_refused_with_what_to_name():
    with pytest.raises(UsageError, match="is a Triton kernel"):
        ulpcheck.evaluate(kernel("square_kernel"), X)


def test_an_access_outside_a_tensor_is_an_error():
    with pytest.raises(BackendError, match=r"out of bounds.* at .*triton_ops\.py:\d+"):
        ulpcheck.evaluate(kernel("reads_too_far"), X, backend="emulator")


def test_each_config_has_a_verdict_and_can_be_run_again(command, backend):
    words = ("--python", f"{OPS}:double_with_a_fixed_grid", "--ref", "2 * x", "--backend", backend)
    report = command.report("run", *words, *QUICK_OPTIONS)
    verdicts = [(result["mode"], result["passed"]) for result in report["results"]]
    assert verdicts == [("precise", True), ("precise.2", False)]
    assert "Mode precise.2 runs double_kernel with BLOCK=256." in report["environment"]["note"]
    assert command.result("eval", *words, "--mode", "precise.2", 1)["mode"] == "precise.2"
    assert "has 2 autotuning configs" in command.refusal("eval", *words, "--mode", "precise.3", 1)
    (explanation,) = command.report("explain", *words, *QUICK_OPTIONS)["explanations"]
    assert len(explanation["modes"]) == 2


def test_the_gate_follows_the_configs(command):
    ops = Path(shutil.copy(OPS, "ops.py"))
    Path("ulpcheck.toml").write_text(
        'backend = "emulator"\nsamples = 2000\nsearch = 0\n'
        'kernels.double = { python = "ops:double", ref = "2 * x" }'
    )

    def failures(sizes):
        ops.write_text(OPS.read_text().replace("(512, 256)", sizes))
        findings = command.report("check")["gate"]["findings"]
        return [each["mode"] for each in findings if each["level"] == "failure"]

    assert command("check", "--update").exit_code == 0
    assert failures("(512, 256)") == []
    assert failures("(512, 256, 512)") == ["precise.3"]
    assert failures("(512,)") == ["precise.2"]
    assert command("check", "--update").exit_code == 0
    assert "precise.2" not in Path("ulpcheck.baseline").read_text()


def test_a_baseline_of_the_first_release_gates_every_config(command):
    shutil.copytree(Path(__file__).parents[1] / "gate" / "version_1_autotuned", "old")
    ops, words = Path("old/ops.py"), ("check", "--config", "old/ulpcheck.toml")
    shutil.copy(OPS, ops)
    assert command.report(*words)["gate"]["passed"]
    ops.write_text(re.sub(r'meta\["BLOCK"\]', "512", OPS.read_text()))
    findings = command.report(*words)["gate"]["findings"]
    assert {each["mode"] for each in findings if each["level"] == "failure"} == {"precise.2"}


def test_a_reduction_runs_in_each_config(backend):
    x = np.random.default_rng(0).normal(size=(16, 1000)).astype(np.float32)
    one, four = (
        ulpcheck.evaluate(kernel("softmax", **SOFTMAX), x, mode=mode, backend=backend)
        for mode in ("precise", "precise.2")
    )
    due = scipy.special.softmax(x.astype(float), axis=-1)
    assert np.allclose(one, due, rtol=2e-6, atol=0) and np.allclose(four, due, rtol=2e-6, atol=0)
    assert (one != four).any()  # The number of warps sets the order of the sum.


def test_the_example_passes_only_with_its_accepted_tail(command):
    words = ("sigmoid", "--config", EXAMPLE, *QUICK_OPTIONS)
    assert command.result("run", *words)["passed"]
    regimes = command.result("run", *words, "--max-ulp", 4)["regimes"]
    assert [regime["name"] for regime in regimes if not regime["passed"]] == ["negative_tail"]


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["f32", "bf16"])
@pytest.mark.parametrize("mode", ["fused", "fused.2", "unfused.2"])
def test_the_emulator_gives_the_gpus_bits(dtype, mode):
    x = np.random.default_rng(1).normal(size=(64, 1000)) * 8
    own = kernel("softmax", dtype=dtype, **SOFTMAX)
    emulated, real = (
        ulpcheck.evaluate(own, x, mode=mode, backend=name) for name in ("emulator", "cuda")
    )
    assert emulated.tobytes() == real.tobytes()
