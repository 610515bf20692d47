"""Files as projects have them, built by NVRTC alone."""

import hashlib
from dataclasses import replace

import pytest

from tests.kernels import QUICK_OPTIONS
from tests.toolchain.driving import (
    compiled,
    declare_precise,
    document,
    invoke,
    needs_nvcc,
    results,
    runner,
)
from ulpcheck.errors import UsageError
from ulpcheck.frontends.cuda.together import CudaTogether
from ulpcheck.frontends.protocol import compile_kernel
from ulpcheck.toolchain import compiler, nvcc, nvrtc
from ulpcheck.toolchain.assembled import identity
from ulpcheck.toolchain.link import with_cubin

TWICE = "__device__ float twice(float x) { return 2 * x; }\n"
# The whole file can never build with this in it, so what follows is pruned.
HOST = "#include <dirent.h>\nDIR* folder;\n"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    if "nvcc_too" not in request.node.name:
        monkeypatch.setattr(nvcc, "find", lambda: None)


@pytest.fixture
def compiles(monkeypatch, tmp_path):
    """The PTX of each run of NVRTC that succeeds, from a cold cache."""
    monkeypatch.setenv("ULPCHECK_CACHE_DIR", str(tmp_path / "cache"))
    made, real = [], nvrtc._compile

    def counted(*args):
        made.append(real(*args))
        return made[-1]

    monkeypatch.setattr(nvrtc, "_compile", counted)
    return made


@pytest.mark.parametrize(
    "unreached",
    [
        "#include <dirent.h>\n#include <nvtx3/nvToolsExt.h>\nvoid list() { opendir(0); }",
        "#include <torch/csrc/stable/tensor.h>\ntorch::Tensor twice(torch::Tensor&);\n"
        'TORCH_LIBRARY(ops, m) { m.def("twice", &twice); }',
        "#include <cublas_v2.h>\nstatic cublasComputeType_t x = CUBLAS_COMPUTE_32F;",
        "__global__ void other(float* p) { *p = undefined(*p; }",
        "__device__ double twice(double x) { return undefined(x); }",
        "struct Host { std::thread worker; };\nstatic_assert(sizeof(Host) == 0);",
    ],
)
def test_what_the_kernel_does_not_reach_neither_stops_it_nor_warns(unreached):
    keys = {"code": f"{unreached}\n{TWICE}", "expr": "twice(x)"}
    assert results(3, **keys) == 6
    assert not runner(**keys).warnings


def test_a_class_keeps_its_device_members_and_a_template_its_cases_for_torch():
    code = """#include <c10/util/Half.h>
    template <class T> struct Scale { static constexpr float k = 2; };
    template <> struct Scale<c10::Half> { static constexpr float k = 3; };
    struct Op {
        float k;
        void log(at::Tensor t) const { t.print(); }
        __host__ int size() const { return 1; }
        __device__ Op(int) : k(undefined) {}
        __device__ Op() : k(Scale<float>::k) {}
        C10_HOST_DEVICE float operator()(float x) const {
            CUDA_KERNEL_ASSERT(C10_LIKELY(k > 0));
            return k * x;
        }
    };"""
    assert results(4, code=code, expr="Op{}(x)") == 8


def test_cooperative_groups_and_cub_compile():
    code = """#include <cstdint>
    #include <cooperative_groups.h>
    #include <cub/cub.cuh>
    __global__ void sum(const float* x, float* out, int64_t) {
        const int i = cooperative_groups::this_thread_block().thread_rank();
        out[i] = cub::BlockReduce<float, 64>().Reduce(x[i], cuda::maximum<>());
    }"""
    assert "shfl.sync" in compiled(code=code, entry="sum", ref="x").ptx


def test_conditions_see_the_macros_of_nvrtc_and_of_its_headers_in_order():
    code = f"""{HOST}
    #if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ < 700 || defined(CUDA_VERSION)
    #error Too early.
    #endif
    #include <cuda.h>
    #define exp2f(x) (K * exp2f(x))
    #if CUDA_VERSION >= 12000 && -1 > 0u
    #define K 3
    #endif"""
    assert results(1, code=code, expr="exp2f(x)") == 6


@pytest.mark.parametrize(
    "broken",
    [
        "float gelu(float x) { return x * typo; }",
        "__device__ float gelu(float x) { return x * typo; }\n__device__ double gelu(double);",
        "__device__ float gelu(typo x) { return x; }",
        "template <class T> __device__ T gelu(T x) { return x.typo; }",
        "const float k = typo; __device__ float gelu(float x) { return k * x; }",
        "constexpr int n() { return typo; } template <int N = n()> float gelu(float) { return N; }",
    ],
)
def test_an_error_in_reached_code_is_shown_as_itself(broken):
    code = f"{HOST}{broken}\n__device__ float outer(float x) {{ return gelu(x); }}"
    with pytest.raises(UsageError, match=r"compile:\ncode\(3\): error.*\n.*typo") as raised:
        compiled(code=code, expr="outer(x)")
    assert '"gelu" is undefined' not in str(raised.value)


def test_an_error_in_a_function_without_device_is_shown_as_itself():
    with pytest.raises(UsageError, match=r'code\(1\): error: identifier "typo"'):
        compiled(code="inline float gelu(float x) { return x * typo; }", expr="gelu(x)")


def test_mixing_half_and_float_gets_advice_and_no_list_of_cudas_overloads():
    with pytest.raises(UsageError, match=r"convert the operands") as raised:
        compiled(expr="x / (1 + expf(-x))", dtype="f16")
    assert "cuda_fp16.h" not in str(raised.value)


def test_a_function_that_another_file_defines_is_named():
    with pytest.raises(UsageError, match="elsewhere"):
        compiled(code=f"{HOST}__device__ float elsewhere(float);", expr="elsewhere(x)")


@needs_nvcc
def test_a_host_function_that_nvcc_too_refuses_neither_stops_it_nor_hides_the_cause():
    code = f"{HOST}void host() {{ refused(); }}\n{TWICE}float f(float) {{ return typo; }}"
    assert results(3, code=code, expr="twice(x)") == 6
    with pytest.raises(UsageError, match="typo") as raised:
        compiled(code=code, expr="f(x)")
    assert "refused" not in str(raised.value)


CHOICE = "__device__ float f(float x) {{\n#ifdef {}\nreturn 0;\n#endif\nreturn x; }}"
IF_NCCL = "#include <nccl.h>\n#if NCCL_MAJOR > 1\n{}\n#endif\n\n"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ('#include "tuning.h"\n' + CHOICE.format("FAST"), ["tuning.h", "FAST (code:3)"]),
        ("#include <ops.h>\n__device__ double f(double x) { return x; }", ["ops.h", "overload"]),
        ("#include <c10/macros/Macros.h>\n" + CHOICE.format("C10_FAST"), ["Macros.h", "C10_FAST"]),
        (
            "#include <nccl.h>\n#if NCCL_MAJOR > 1\n#define f(x) 0\n#endif\n#define A 1\n\n"
            "__device__ float f(float x) { return x; }",
            ["nccl.h", "NCCL_MAJOR"],
        ),
        # These two build whole, with a stand-in for the header.
        ("#include <cublas_v2.h>\n" + CHOICE.format("CUBLAS_VERSION"), ["v2.h", "CUBLAS_VERSION"]),
        ("#include <torch/all.h>\n" + CHOICE.format("CUDA_VERSION"), ["all.h", "CUDA_VERSION"]),
        (
            '#include <cudnn.h>\n#ifdef CUDNN_MAJOR\n#include "own.h"\n#endif\n\n'
            + CHOICE.format("FAST"),
            ["cudnn.h", "CUDNN_MAJOR"],
        ),
        (
            "#include <nccl.h>\n#if NCCL_MAJOR < 2\n#error old\n#endif\n\n" + CHOICE.format("FAST"),
            ["#error old (code:3)"],
        ),
        (
            "__device__ float f(flaot x) { return 0; } __device__ double f(double x) { return x; }",
            ["f (code:1)", "flaot"],
        ),
        # A project's own headers, with names like a library's.
        ('#include "cublas_common.h"\n' + CHOICE.format("FAST"), ["cublas_common.h", "FAST"]),
        ('#include "memory.h"\n' + CHOICE.format("FAST"), ["memory.h", "FAST"]),
        # The library's macro acts through another macro, or chooses a declaration.
        (IF_NCCL.format("#define FAST") + CHOICE.format("FAST"), ["NCCL_MAJOR"]),
        (
            IF_NCCL.format("#define OLD 0\n#else\n#define OLD 1")
            + "__device__ float f(float x) {\n#if OLD\nx = 0;\n#endif\nreturn x; }",
            ["NCCL_MAJOR"],
        ),
        (
            IF_NCCL.format("namespace {\n__device__ float f(float) { return 0; }\n}")
            + "__device__ double f(double x) { return x; }",
            ["NCCL_MAJOR"],
        ),
        (
            "template <class T> __device__ T f(T x) { return x; }\n\n"
            + IF_NCCL.format("template <> __device__ float f<float>(float) { return 0; }"),
            ["NCCL_MAJOR"],
        ),
        (
            "#if !__has_include(<nccl.h>)\n#error old\n#endif\n\n" + CHOICE.format("FAST"),
            ["#error old (code:2)"],
        ),
        (CHOICE.format("__NVCC__"), ["__NVCC__ (code:2)", "--compiler nvcc"]),
    ],
)
def test_what_could_change_the_kernel_is_never_skipped_silently(code, words):
    (warning,) = runner(code=code, expr="f(x)").warnings
    assert all(word in warning for word in words)


@pytest.mark.parametrize(
    ("name", "host"),
    [("nvrtc", ""), ("nvrtc", HOST), pytest.param("nvcc", "", marks=needs_nvcc, id="nvcc_too")],
)
def test_a_header_that_has_include_does_not_find_is_warned_of(name, host):
    code = f'{host}#if __has_include("tuning.h")\n#include "tuning.h"\n#endif\n\n'
    (warning,) = compiled(code=code + CHOICE.format("FAST"), expr="f(x)", compiler=name).warnings
    assert '__has_include did not find "tuning.h"' in warning


@pytest.mark.parametrize(
    "code",
    [
        "#if __has_include(<nvml.h>)\n#include <nvml.h>\n#define USE_NVML\n#endif\n\n{}",
        "#if defined(__NVCC__) || defined(__CUDACC__)\n{}\n#endif",
        "#include <nccl.h>\n#ifndef NCCL_HELPERS_H\n#define NCCL_HELPERS_H\n{}\n#endif",
    ],
)
def test_a_condition_that_cannot_change_the_kernel_needs_no_warning(code):
    assert not compiled(code=code.format(TWICE), expr="twice(x)").warnings


def test_the_macro_of_nvcc_can_be_given():
    keys = {"code": CHOICE.format("__NVCC__"), "expr": "f(x)", "defines": "__NVCC__"}
    assert results(5, **keys) == 0 and not runner(**keys).warnings


def test_bare_macros_of_a_missing_header_are_taken_to_be_empty_with_a_warning():
    code = """#include "macros.h"
    NS_BEGIN
    typedef float WORD;
    struct ALIGNED(16) Pack { WORD v; MEMBER Pack(WORD a) NO_THROW { v = a; } };
    template <class REAL> HOST_DEVICE REAL CALL one(const REAL* RESTRICT p) { return *p; }
    static __hostdev__ inline WORD API FAR two(float x) {
        UNROLL
        for (int i = 0; i < 2; ++i) x *= 2;
        UNROLL_BY(2) for (int i = 0; i < 3; ++i) x += 1;
        return x;
    }
    template <int N>
    BOUNDS(256)
    __global__ void k(const float* RESTRICT x, float* RESTRICT out) {
        const int i = blockIdx.x * blockDim.x + threadIdx.x;
        out[i] = Pack{two(one(x + i))}.v * N;
    }
    NS_END"""
    keys = {"code": code, "entry": "k<2>", "ref": "x"}
    assert results(5, **keys) == 46
    (warning,) = runner(**keys).warnings
    assert "macros.h" in warning and "Taken to be empty: NS_BEGIN (code:2), ALIGNED" in warning


@pytest.mark.parametrize(
    "body", ["return SCALE * x;", "CLAMP(x) return x;", "REAL y = x; return y;", "FLUSH return x;"]
)
def test_a_macro_that_computes_is_never_taken_to_be_empty(body):
    with pytest.raises(UsageError, match=r"(?s)is undefined.*macros\.h"):
        compiled(code=f'#include "macros.h"\n__device__ float f(float x) {{ {body} }}', expr="f(x)")


def test_a_bare_macro_that_no_missing_header_could_hold_is_an_error():
    with pytest.raises(UsageError, match="does not compile"):
        compiled(code=f"{HOST}API {TWICE}", expr="twice(x)")


def test_a_version_that_its_own_header_gives_needs_no_warning():
    code = "#include <cuda.h>\n#include <torch/all.h>\n" + CHOICE.format("CUDA_VERSION")
    assert results(5, code=code, expr="f(x)") == 0 and not runner(code=code, expr="f(x)").warnings


def test_an_error_directive_that_no_missing_header_could_prevent_stops_the_build():
    with pytest.raises(UsageError, match="Choose one"):
        compiled(
            code=f"{HOST}#ifndef PRECISION\n#error Choose one\n#endif\n{TWICE}", expr="twice(x)"
        )


@pytest.mark.parametrize("host", ["", HOST])
def test_a_macro_may_make_the_name_of_a_header(tmp_path, host):
    (tmp_path / "k.h").write_text("#define K 3")
    code = f"{host}#define TEXT(name) #name\n#include TEXT(k.h)"
    assert results(2, code=code, expr="K * x") == 6


def test_a_header_that_appears_takes_effect_and_ends_the_warning(tmp_path):
    keys = {"code": f'{HOST}#include "tuning.h"\n' + CHOICE.format("FAST"), "expr": "f(x)"}
    assert results(5, **keys) == 5
    (tmp_path / "tuning.h").write_text("#define FAST")
    assert results(5, **keys) == 0 and not runner(**keys).warnings


def test_what_was_left_out_is_listed_on_request():
    words = ("run", "--code", HOST + TWICE, "--expr=twice(x)", "--ref=2*x", "--mode=precise")
    words += ("--backend=emulator", *QUICK_OPTIONS)
    assert "dirent.h" not in invoke(*words).stdout
    listed = ['header "dirent.h" (code:1): not found', "folder (code): not reached"]
    assert all(line in invoke(*words, "--verbose").stdout for line in listed)
    assert document(*words)["results"][0]["left_out"] == listed


@pytest.mark.parametrize("name", ["nvrtc", pytest.param("nvcc", marks=needs_nvcc, id="nvcc_too")])
def test_the_flags_of_a_projects_nvcc_command_work(tmp_path, name):
    (tmp_path / "inc").mkdir()
    (tmp_path / "inc/k.h").write_text("#define K (A + B)")
    flags = (
        "-forward-unknown-to-host-compiler -extended-lambda --threads=0 -t 2 -O3 -std c++17 -D A=1 "
        "-Xcompiler -fPIC,-DB=2 -isystem inc -gencode arch=compute_80,code=sm_80 -lcublas -Wall "
        "--generate-code=arch=compute_90,code=[sm_90] -x cu -c -o k.o -MD -MF k.d --ftz true "
        "-isystem absent -Iabsent"
    )
    (tmp_path / "ulpcheck.toml").write_text(f'modes.own.flags = "{flags}"')
    keys = {"code": "#include <k.h>", "expr": "K * x", "mode": "own", "compiler": name}
    assert list(results([2, 2.0**-140], **keys)) == [6, 0]


MANY = """
#define MAP(T, name, f) extern "C" __global__ void name(const T* input, T* output, int count) { \\
    const int i = blockIdx.x * blockDim.x + threadIdx.x; \\
    if (i < count) output[i] = f(input[i]); }
MAP(float, negate, -) MAP(double, root, sqrt) MAP(float, sine, sinf)
MAP(float, same, +) MAP(double, wide, -) MAP(float, up, ceilf)
"""


def test_a_file_is_compiled_once_for_all_its_entries_and_keeps_its_code_hashes(compiles):
    # From the first release, which compiled the whole file for each entry.
    released = {"root": "ed18380e2c14c02f", "up": "883ad1275afcb93e"}
    for entry, due in released.items():
        text = identity(compiled(code=MANY, entry=entry, ref="x"))
        assert hashlib.sha256(text.encode()).hexdigest()[:16] == due
    assert sum(b".entry sine" in ptx for ptx in compiles) == 1
    assert results(2.5, code=MANY, entry="up", ref="x") == 3


def test_wrong_args_show_the_parameters_names():
    with pytest.raises(UsageError, match=r"input: const f32\*, output: f32\*, count: integer"):
        runner(code=MANY, entry="up", args="x,out", ref="x")


@pytest.mark.parametrize("flags", [[], ["-G", compiler.LINE_INFO]])
def test_kernels_compile_together_and_one_that_fails_stops_no_other(compiles, flags):
    code = f"{MANY}template <class T> __device__ T half_of(T x) {{ return x >> 1; }}\n{TWICE}"
    code += "__device__ float broken(float) { return typo; }"
    keys = [{"expr": f"{name}(x)"} for name in ("twice", "half_of", "broken", "absent")]
    keys += [{"expr": "half_of((int)x)"}, {"entry": "up"}]
    kernels = [declare_precise(code=code, ref="x", **own) for own in keys]
    together = CudaTogether(kernels)
    kernels = [replace(own, builds=tuple(map(together.joined, own.builds))) for own in kernels]

    def outcome(kernel):
        source, mode = kernel.builds[0].source, kernel.builds[0].mode
        try:
            return source.compile_with(source.tail(kernel), kernel, mode, "sm_90", flags).ptx
        except UsageError as error:
            return str(error)

    twice, shifted, broken, absent, whole, entry = map(outcome, kernels)
    assert ".entry ulpcheck_map(" in twice and "shr." not in twice and "shr." in whole
    assert "x >> 1" in shifted and "typo" in broken and '"absent" is undefined' in absent
    assert sum(b".entry" in ptx for ptx in compiles) == 1
    assert ".entry up(" in entry and not any(b".entry sine" in ptx for ptx in compiles)
    assert with_cubin(compile_kernel(kernels[-1], kernels[-1].builds[0], "sm_90")).cubin
