"""`ulpcheck scan` from end to end, on real compiled code."""

import json
import math
import shlex
import tomllib
import xml.etree.ElementTree as ET

import mpmath
import pytest

from tests.toolchain.driving import invoke
from ulpcheck.toolchain import nvrtc

OPS = """\
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include "missing.h"
__device__ __half silu(__half x) {
    return x / (__half(1.f) + hexp(-x));
}
__device__ float scaled(float x) { return x * 0x1p-40f * 0x1p40f; }
__device__ __nv_fp8_e4m3 twice(__nv_fp8_e4m3 x) { return __nv_fp8_e4m3(2 * float(x)); }
__device__ float broken(float x) { return x + typo; }
__device__ float trick(float x) { return __int_as_float(__float_as_int(x) >> 1); }
#define MAP(name, value) __global__ void name(int n, int rank, const float* in, float* out) { \\
    int i = blockIdx.x * blockDim.x + threadIdx.x; \\
    if (i < n) { float x = in[i]; out[i] = value; } }
MAP(softplus, logf(1.f + expf(x)))
__global__ void negate_pairs(float* data) {
    int i = 2 * (blockIdx.x * blockDim.x + threadIdx.x);
    data[i] = -data[i];
    data[i + 1] = -data[i + 1];
}
__global__ void row_sum(const float* in, float* out, int n, int width) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    if (i >= n) return;
    for (int k = 0; k < width; k++) sum += in[i * width + k];
    out[i] = sum;
}
__global__ void causal_sum(float* out, const float* in, int n, int width) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    if (i >= n) return;
    for (int k = 0; k <= i % width; k++) sum += in[i - k];
    out[i] = sum;
}
"""
QUICK = ("--threads", 1, "--backend", "emulator")


@pytest.fixture
def compiles(monkeypatch):
    """The options of each compile that gave a kernel."""
    found, real = [], nvrtc.compile_source

    def counting(source, flags, *args, **keys):
        module = real(source, flags, *args, **keys)
        found.extend([flags] if ".entry" in module.ptx else [])
        return module

    monkeypatch.setattr(nvrtc, "compile_source", counting)
    return found


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_file_is_scanned_ranked_and_saved_as_a_config_that_gates(tmp_path, compiles):
    (tmp_path / "ops.cu").write_text(OPS)
    (tmp_path / "ci").mkdir()
    reports = ("--json", "s.json", "--junit", "s.xml", "--html", "s.html", "--markdown", "s.md")
    done = invoke("scan", ".", *QUICK, "--mode", "precise", "--write", "ci/own.toml", *reports)
    assert done.exit_code == 0, done.output
    assert len(compiles) == 2  # One to read the formulas, and one to run.

    lines = [" ".join(line.split()) for line in done.stdout.splitlines() if "ops.cu:" in line]
    assert [line.split()[:3] for line in lines] == [
        ["ops.cu:14", "softplus", "f32"],
        ["ops.cu:5", "silu", "f16"],
        ["ops.cu:7", "scaled", "f32"],
    ]
    assert lines[1].endswith("returns 0 at x = -11.1 (-1.69e-4 is due) overflow in hexp")
    assert "5 functions audited, 3 with findings; 2 skipped and 2 row kernels need" in done.stdout
    assert 'Some were built without "missing.h"' in done.stdout

    report = json.loads((tmp_path / "s.json").read_text())
    places = {own["kernel"]: (own["file"], own["line"], own["passed"]) for own in report["results"]}
    assert places["silu"] == ("ops.cu", 4, False)
    assert places["twice"] == ("ops.cu", 8, True)
    assert places["negate_pairs"] == ("ops.cu", 15, True)
    reasons = {(own["name"], own["line"]): own["reason"] for own in report["skipped"]}
    assert "typo" in reasons["broken", 9]
    assert "bits" in reasons["trick", 10]
    assert "needs a reference" in reasons["row_sum", 20]
    assert "needs a reference" in reasons["causal_sum", 27]
    example = report["findings"][1]["example"]
    x = mpmath.mpf(float.fromhex(example["args"][0]))
    assert math.isclose(float(example["exact"]), x / (1 + mpmath.exp(-x)), rel_tol=1e-12)
    assert ET.parse(tmp_path / "s.xml").getroot() is not None
    assert "softplus" in (tmp_path / "s.html").read_text()

    written = (tmp_path / "ci/own.toml").read_text()
    assert tomllib.loads(written)["kernels"]["silu"]["ref"] == "x / (1 + np.exp(-x))"
    again = invoke("scan", ".", "--write", "ci/own.toml")
    assert again.exit_code == 2 and "already exists" in again.output
    assert (tmp_path / "ci/own.toml").read_text() == written

    # The reference stays as it was written, so an edit to the code cannot move it.
    check = ("check", "negate_pairs", "--config", "ci/own.toml", "--samples", 4096, "--search", 0)
    assert invoke(*check, *QUICK).exit_code == 0
    (tmp_path / "ops.cu").write_text(OPS.replace("= -data", "= -2 * data"))
    assert invoke(*check, *QUICK).exit_code == 1


def test_metal_functions_share_a_compile_in_each_dtype_that_they_compile_for(tmp_path, compiles):
    (tmp_path / "ops.metal").write_text(
        "#include <metal_stdlib>\nusing namespace metal;\n"
        "struct Mean { template <typename T> T operator()(T a, T b) { return (a + b) / 2; } };\n"
        'template <typename T> T wide(T x) { static_assert(sizeof(T) == 4, ""); return -x; }\n'
        "kernel void copy(device const half* a, device half* b,\n"
        "                 uint i [[thread_position_in_grid]]) { b[i] = a[i]; }\n"
    )
    words = ("--mode", "precise", "--dtype", "f32,f16", "--samples", 1024, "--json", "-")
    report = json.loads(invoke("scan", "ops.metal", *QUICK, *words).stdout)
    audited = {(own["kernel"], own["dtype"]) for own in report["results"]}
    assert audited == {("Mean", "f32"), ("Mean", "f16"), ("wide", "f32"), ("copy", "f16")}
    assert [own["kernel"] for own in report["findings"]] == ["Mean"]
    assert report["skipped"] == []
    assert len(compiles) == 2


def test_a_large_error_in_every_mode_comes_before_one_that_needs_fast_math(tmp_path):
    (tmp_path / "a.cu").write_text("""
        #include <cuda_fp16.h>
        __device__ __half cube(__half x) { return powf(-fabsf(x), 3.f); }
        __device__ __half silu(__half x) { return x / (__half(1.f) + hexp(-x)); }
    """)
    findings = json.loads(invoke("scan", "a.cu", *QUICK, "--json", "-").stdout)["findings"]
    listed = [(own["kernel"], own["mode"], own["serious"]) for own in findings]
    assert listed == [("silu", "precise", True), ("cube", "fast", True)]


def test_halves_kept_as_integers_are_audited_and_a_missing_body_costs_only_its_caller(tmp_path):
    (tmp_path / "a.cu").write_text("""
        #include <cuda_fp16.h>
        #include <stdint.h>
        __device__ uint16_t grown(uint16_t h, float by) {
            return __half_as_ushort((__ushort_as_half(h) + __half(by)) - __half(by));
        }
        __device__ float widened(uint16_t b) { return __uint_as_float(uint32_t(b) << 16); }
        template <class T> inline __device__ T twice(T a);
        template <> inline __device__ float twice(float a) { return a + a; }
        template <class T> __device__ T fourfold(T a) { return twice(twice(a)); }
        template <class T> __device__ T narrow(T a) {
            static_assert(sizeof(T) > 2);
            return (float)a;
        }
    """)
    words = ("--mode", "precise", "--samples", 1024, "--json", "-")
    report = json.loads(invoke("scan", "a.cu", *QUICK, *words).stdout)
    formulas = {(own["kernel"], own["dtype"]): own["formula"] for own in report["results"]}
    assert formulas.keys() == {
        ("grown", "f16"),
        *((n, "f32") for n in ("widened", "twice", "fourfold", "narrow")),
    }
    assert formulas["widened", "f32"] == "x"
    assert report["findings"][0]["kernel"] == "grown"
    assert [(own["name"], own["dtype"]) for own in report["skipped"]] == [("narrow", "f64")]


def test_a_class_for_the_host_may_give_a_function_a_constant(tmp_path):
    (tmp_path / "a.cu").write_text("""
        #include <string>
        #include <variant>
        #include <torch/all.h>
        struct Format {
            int bits;
            static constexpr Format of(int bits) { TORCH_CHECK(bits > 0, "none"); return {bits}; }
            constexpr std::variant<long, double> largest() const { return {bits}; }
        };
        __device__ float elsewhere(float x) { __trap(); return x; }
        __device__ float scaled(float x) { constexpr int n = Format::of(8).bits; return n * x; }
    """)
    words = ("--mode", "precise", "--samples", 1024, "--json", "-")
    report = json.loads(invoke("scan", "a.cu", *QUICK, *words).stdout)
    (result,) = report["results"]
    assert "always traps" in report["skipped"][0]["reason"]
    assert (result["kernel"], result["formula"]) == ("scaled", "8 * x")


def test_a_project_is_audited_with_its_own_flags_in_child_processes(tmp_path, backend):
    (tmp_path / "build").mkdir()
    (tmp_path / "a.cu").write_text(
        "#if WANTED\n__device__ float f(float x) { return x; }\n#endif\n"
    )
    entry = {"directory": str(tmp_path), "file": "a.cu", "command": "nvcc -DWANTED -ftz=true a.cu"}
    (tmp_path / "build/compile_commands.json").write_text(json.dumps([entry]))
    done = invoke("scan", "a.cu", "--threads", 2, "--backend", backend, "--write", "own.toml")
    assert done.exit_code == 0, done.output
    config = tomllib.loads((tmp_path / "own.toml").read_text())
    assert config["modes"] == {"project": {"flags": ["--ftz=true"]}}
    assert config["kernels"]["f"]["defines"] == ["WANTED"]
    assert config["kernels"]["f"]["mode"] == ["project"]


def test_it_exits_2_with_the_reasons_if_nothing_could_be_audited(tmp_path):
    (tmp_path / "a.cu").write_text("#error not today\n__device__ float f(float x) { return x; }\n")
    done = invoke("scan", ".", *QUICK, "--write", "own.toml")
    assert done.exit_code == 2 and "not today" in done.output
    assert not (tmp_path / "own.toml").exists()
    missing = invoke("scan", "absent", *QUICK)
    assert missing.exit_code == 2 and "absent does not exist" in missing.output


def test_an_operator_that_is_ambiguous_for_halves_costs_a_template_only_those(tmp_path):
    (tmp_path / "a.cu").write_text(
        "template <class T> __device__ T f(T x) { return exp(x) - T(1); }"
    )
    words = ("--mode", "precise", "--samples", 1024, "--json", "-")
    report = json.loads(invoke("scan", "a.cu", *QUICK, *words).stdout)
    assert [(own["dtype"], own["passed"]) for own in report["results"]] == [
        ("f32", False),
        ("f64", False),
    ]


def test_a_printed_command_runs_in_the_project_s_mode_and_on_the_scan_s_device(tmp_path):
    (tmp_path / "it's.cu").write_text("__device__ float f(float x) { return expf(x) - 1; }")
    entry = {"file": "it's.cu", "arguments": ["nvcc", "-ftz=true"]}
    (tmp_path / "compile_commands.json").write_text(json.dumps([entry]))
    scan = ("scan", ".", *QUICK, "--arch", "sm_80", "--samples", 1024)
    assert "with --write FILE" in " ".join(invoke(*scan, "--verbose").output.split())
    done = invoke(*scan, "--write", "my own.toml", "--json", "-")
    assert "--config 'my own.toml'" in " ".join(done.output.split())
    (finding,) = json.loads(done.stdout)["findings"]
    again = invoke(*shlex.split(finding["command"])[1:])
    assert again.exit_code == 0, again.output
    assert "sm_80" in again.stdout and "project" in again.stdout and "FAIL" in again.stdout


def test_a_file_that_no_include_can_name_is_listed(tmp_path):
    (tmp_path / 'a">.cu').write_text("__device__ float f(float x) { return x; }")
    assert "No #include can name it" in invoke("scan", ".", *QUICK).stdout
