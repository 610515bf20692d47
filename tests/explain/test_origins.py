"""The line where an error is born, and its cause."""

import csv
import shlex
from pathlib import Path

import pytest

from tests.kernels import QUICK, QUICK_OPTIONS
from tests.rows.shared import FEW, KERNELS, SOFTMAX, known
from tests.toolchain.driving import document, invoke
from ulpcheck import Kernel, audit
from ulpcheck.explain.origins.find import find_origins
from ulpcheck.model.origin import Unexplained

FIELD = Path(__file__).with_name("field_cases.cuh")
with open(Path(__file__).parents[1] / "data" / "field_cases.csv") as file:
    CASES = list(csv.DictReader(file))

# As in field_cases.cuh, a comment marks each origin and gives its cause.
HEADER = """\
#include <cuda_fp16.h>
__device__ float via_half(float x) {
    float scaled = x * 0.5f;
    __half stored = __float2half(scaled);  // narrow type
    return __half2float(stored) + x;
}
__device__ float turns(float x) {
    float angle = x * 6.2831855f;
    return sinf(angle);  // amplification
}
__device__ float length(float x) {
    float square = x * x;  // underflow
    return sqrtf(square + 0.f * x);
}
__device__ float cube(float x) {
    const float c[] = {-3, 3, -1};
    float sum = 1;
    for (int i = 0; i < 3; i++)
        sum = sum * x + c[i];  // cancellation
    return sum;
}
__device__ float fast_expm1(float x) {
    float e = __expf(x);
    return e - 1;  // cancellation
}
__device__ float entropy(float x) {
    float logarithm = logf(x);
    return x * logarithm;  // special value
}
__device__ float cut_short(float x) {
    if (x > 5)  // approximation
        return x;
    return log1pf(expf(x));
}
__device__ __forceinline__ __half expg(__half a) { return hexp(a); }
__device__ __half silu(__half x) {
    return x / (__half(1) + expg(-x));  // overflow
}
__device__ float even(float x) {
    float e = expf(x);  // overflow
    return __int_as_float(__float_as_int(e / (e + 1)) & ~1);
}
__global__ void norm(const __half* x, __half* out, int cols) {
    x += blockIdx.x * cols, out += blockIdx.x * cols;
    float sum = expf(-3e38f * (cols + 2));
    for (int i = 0; i < cols; i++) {
        __half2 pair = __half2half2(x[i]);
        sum += __high2float(pair * pair);  // overflow
    }
    for (int i = 0; i < cols; i++) out[i] = (float)x[i] * rsqrtf(sum + 1);
}
"""


@pytest.fixture(autouse=True)
def header(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".git").mkdir()
    (tmp_path / "ops.cuh").write_text(HEADER)


def marked(text, function):
    """The line and cause that a function's comment gives."""
    lines = list(enumerate(text.splitlines(), 1))
    start = next(number for number, line in lines if f" {function}(" in line)
    return next((n, line.partition("// ")[2]) for n, line in lines[start:] if "// " in line)


def trace(*words):
    (found,) = document("eval", "--trace", *words)["traces"]
    return found


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_fault_from_the_field_gets_its_line_and_cause_with_no_reference(case):
    expr = case["name"] + ("(x, y)" if case["y"] else "(x)")
    keys = ("--include", FIELD, "--expr", expr, "--dtype", case["dtype"], "--mode", case["mode"])
    origin = trace(*keys, *filter(None, (case["x"], case["y"])))["origin"]
    assert Path(origin["file"]).name == FIELD.name
    assert (origin["line"], origin["cause"]) == marked(FIELD.read_text(), case["name"])


@pytest.mark.parametrize(
    ("name", "x", "more"),
    [
        ("via_half", "1.0003", ()),
        ("turns", "1000.5", ()),
        ("length", "1e-30", ()),
        ("cube", "1.001", ()),
        ("fast_expm1", "1e-4", ()),
        ("entropy", "0", ("--ref", "xlogy(x, x)")),
        ("cut_short", "5.5", ("--ref", "np.logaddexp(x, 0)")),
        ("silu", "-12", ("--dtype", "f16")),
    ],
)
def test_each_cause_is_told_from_the_others(name, x, more):
    words = ("--include", "ops.cuh", "--expr", f"{name}(x)", "--mode", "precise", *more, x)
    origin = trace(*words)["origin"]
    assert (origin["line"], origin["cause"]) == marked(HEADER, name)


def test_a_trace_shows_each_step_beside_its_exact_value():
    words = ("--include", "ops.cuh", "--expr", "silu(x)", "--dtype", "f16", "-12")
    steps = trace(*words, "--mode", "precise")["steps"]
    assert [(step["operation"], step["got"]) for step in steps] == [
        ("-", "0x1.8p+3"),
        ("hexp", "inf"),
        ("+", "inf"),
        ("/", "-0x0p+0"),
    ]
    assert steps[1]["exact"].startswith("162754.79141900392")  # e^12
    text = " ".join(invoke("eval", "--trace", *words).stdout.split())
    assert "Steps in precise and fast" in text and "hexp(12) f16 inf 162754.791" in text
    assert "overflow: hexp(12) is 1.63e5, and f16 ends at 65504" in text


def test_a_trace_takes_one_side_of_a_branch_and_shows_its_condition():
    words = ("eval", "--trace", "--include", "ops.cuh", "--expr", "cut_short(x)", "6")
    steps = " ".join(invoke(*words).stdout.partition("Steps in")[2].split())
    assert "6 > 5 bool true true" in steps and "expf" not in steps


def test_a_trace_fuses_as_the_kernel_does():
    # The product is 1 + 2^-11 + 2^-24, and only a fused sum keeps its last bit.
    found = trace("--expr", "x * x - 1", "--mode", "precise", "0x1.001p0")
    assert (found["steps"][-1]["got"], found["steps"][-1]["fused"]) == ("0x1.0008p-11", True)
    assert (found["problem"], found["origin"]) == ("", None)


def test_a_flushed_operand_is_named_even_where_a_nan_is_due():
    words = ("eval", "--trace", "--expr", "sqrtf(x)", "--mode", "fast", "--max-ulp", "1", "-1e-40")
    assert "gives -0, where nan is due, since this mode reads a subnormal operand as 0" in " ".join(
        invoke(*words).stdout.split()
    )


def test_code_that_has_no_steps_says_why():
    found = trace("--python", "numpy:exp", "--ref", "np.exp(x)", "1")
    assert not found["steps"] and "not compiled by ulpcheck" in found["problem"]


def test_explain_tells_one_origin_once_and_lists_it_for_each_regime(backend):
    words = ("explain", "--include", "ops.cuh", "--expr", "fast_expm1(x)", "--range", "1e-20:0.01")
    words += (*QUICK_OPTIONS, "--backend", backend)
    (found,) = document(*words)["explanations"]
    line, cause = marked(HEADER, "fast_expm1")
    fields = ("mode", "regime", "file", "line", "operation", "cause")
    assert [tuple(origin[field] for field in fields) for origin in found["origins"]] == [
        (mode, regime, "ops.cuh", line, "-", cause)
        for mode in ("precise", "fast")
        for regime in ("tiny", "small")
    ]
    section = invoke(*words).stdout.partition("Where the error is born\n")[2].partition("\n\n")[0]
    assert section.startswith("tiny, small: returns") and section.count(f"ops.cuh:{line}") == 1
    assert f"of __expf on line {line - 1}" in " ".join(section.split())
    assert section.splitlines()[-1].startswith("Try it: ulpcheck fix")


def origins(kernel, **options):
    (result,) = audit(kernel, mode="precise", **options).results
    return find_origins(result)


def places(found):
    return {(origin.location.line, origin.cause) for origin in found}


def test_metal_has_origins():
    code = "half silu(half x) {\n half e = exp(-x);\n return x / (1 + e);\n}"
    kernel = Kernel(language="metal", code=code, expr="silu(x)", dtype="f16", range="-16:-12")
    found = origins(kernel)
    assert places(found) == {(2, "overflow")}
    assert found[0].step.operation.written == "exp" and 12 <= found[0].step.operands[0] <= 16


def test_code_with_no_formula_gets_the_line_of_its_first_infinity():
    kernel = Kernel(include="ops.cuh", expr="even(x)", ref="expit(x)", range="80:99")
    assert places(origins(kernel, **QUICK)) == {marked(HEADER, "even")}


def test_a_row_kernel_gets_the_line_of_its_first_nan(backend):
    kernel = known("softmax_masked", "faulty", ref=SOFTMAX, cols=[1024])
    (origin,) = origins(kernel, backend=backend, **FEW)
    assert (origin.regime, origin.cause) == ("masked", "special value")
    assert origin.step.operands == (float("-inf"),) * 2
    assert "mass = mass * expf(" in origin.location.text
    assert Path(origin.location.file).resolve() == KERNELS / "softmax_masked.cu"


def test_a_harmless_infinity_is_not_blamed_for_a_finite_wrong_result():
    ref = "x / np.sqrt((x * x).sum(-1, keepdims=True) + 1)"
    kernel = Kernel(include="ops.cuh", entry="norm", dtype="f16", block=1, cols=[3], ref=ref)
    assert places(origins(kernel, **FEW)) == {marked(HEADER, "norm")}


def test_a_row_kernels_error_with_no_nan_behind_it_gets_no_origin():
    found = origins(known("layernorm_onepass", "faulty", cols=[1024]), **FEW)
    assert any(
        isinstance(own, Unexplained) and "not come from a NaN" in own.reason for own in found
    )


def test_the_suggested_fix_has_the_same_modes_inputs_and_budget():
    options = ("--range=-1:1", "--max-ulp", 9, "--allow-flush", "--mode", "fast", *QUICK_OPTIONS)
    explained = ("explain", "--expr", "expf(x) - 1.f", *options, "--backend", "emulator")
    suggested = invoke(*explained).stdout.partition("Try it: ulpcheck ")[2].splitlines()[0]
    (before,) = document(*shlex.split(suggested), "--backend", "emulator")["results"]
    (expected,) = document(*explained)["results"]
    assert [before[key] for key in ("mode", "digest")] == ["fast", expected["digest"]]
    assert "--max-ulp 9" in suggested and "--allow-flush" in suggested


def test_an_intrinsic_that_is_far_off_at_a_subnormal_result_is_no_underflow():
    found = origins(Kernel(expr="__expf(x)", range="-88:-87.4", max_ulp=4, **QUICK))
    assert {origin.cause for origin in found} == {"approximation"}
