import pytest

from tests.kernels import QUICK_OPTIONS
from tests.toolchain.driving import BOTH, compiled, declare_precise, document, needs_nvcc, results
from ulpcheck.errors import BackendError, UsageError
from ulpcheck.toolchain.assembled import identity
from ulpcheck.toolchain.host_code import device_words, without_host_functions


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text, encoding="utf-8"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode(encoding))

    return write


PROJECT = """\
#include <torch/all.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime.h>
#include <algorithm>
#include <cassert>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <iostream>
#include <limits>
#include <type_traits>
#include <vector>
#define INLINE __host__ __device__ __forceinline__
#define BOTH INLINE
#define TWICE(name) static BOTH float name(float x) { return 2 * x; }
using namespace std;
static int launches = 0;
namespace project { namespace {
TWICE(twice)
constexpr float offset() { return OFFSET; }
template <class T, class = enable_if_t<is_floating_point<T>::value>>
BOTH T shifted(T x) { return x + offset(); }
struct Op {
    std::vector<float> report() const { std::cout << "} {"; return {1.0f}; }
    __device__ float operator()(float x) const { return shifted(twice(sqrt(x))); }
};
template <class F> __global__ void __launch_bounds__(64) map(F f, float* p) { *p = f(*p); }
}}
torch::Tensor declared(torch::Tensor&);
__host__ void launch(torch::Tensor& t) {
#if 1
    try { project::map<<<1, 1>>>(project::Op{}, t.data_ptr<float>()); } catch (...) { throw; }
#endif
}
int main() { std::vector<float> v(3); cudaDeviceSynchronize(); return ++launches; }
"""


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_device_code_is_found_among_host_code(write, encoding, newline):
    write("my ops.cu", PROJECT.replace("\n", newline), encoding)
    keys = {"include": "my ops.cu", "defines": "OFFSET=0.5f", "compiler": "nvrtc"}
    assert results(9, expr="project::Op{}(x)", **keys) == 6.5


@pytest.mark.parametrize(
    "kept",
    [
        "MARK float f(float x) { return x; }",
        "C10_HOST_DEVICE float f(float x) { return x; }",
        "#ifdef __CUDACC__\n__device__\n#endif\nfloat f(float x) { return x; }",
        "template <> struct Traits<float (*)(int)> { static const int n = 2; };",
        "struct alignas(16) Pack { float v[4]; };",
        "struct ALIGNED(16) Pack { float v[4]; };",
        "struct A : decltype(base()) { int v; };",
        "struct A { __device__ A() : u{1}, v(2) {} };",
        "const float table[2] = {1, 2}, one(ONE);",
        "const float k(ONE);",
        'static_assert(sizeof(int) == 4, "f() {");',
        "typedef float (*Function)(float);",
        "if (x > 0) { x = 1; }",
        "#if A\n__device__ int f() {\n#else\n__device__ int f(int) {\n#endif\ng(); }\nint h() {}",
    ],
)
def test_whatever_device_code_could_depend_on_is_kept(kept):
    device = device_words(["#define INNER __device__\n#define MARK INNER"])
    assert without_host_functions(kept, device) == kept


def test_a_macro_before_a_host_function_is_kept_and_so_are_line_numbers():
    text = "TRAIT(float)\nvoid host() {\n#define A 1\n  run();\n}\nint after;"
    lines = without_host_functions(text, device_words([])).split("\n")
    assert [line.strip() for line in lines] == [
        "TRAIT(float)",
        "",
        "#define A 1",
        "",
        "",
        "int after;",
    ]


def test_an_error_in_a_header_names_its_file_and_line_and_not_the_host_code(write):
    write("src/a.cuh", "void host() { std::cout; }\n\n__device__ float f(float x) { return q; }")
    with pytest.raises(UsageError, match=r'src/a.cuh\(3\): error: identifier "q"') as raised:
        compiled(expr="f(x)", include="src/a.cuh", compiler="nvrtc")
    assert "cout" not in str(raised.value)


@pytest.mark.parametrize("compiler", BOTH)
def test_an_edit_at_any_depth_and_a_header_that_shadows_another_take_effect(write, compiler):
    write("src/top.cuh", '#include "sub/middle.h"\n__device__ float f(float) { return K; }')
    write("src/sub/middle.h", "#include <deep.h>\n")
    write("second/deep.h", "#define K 1\n")
    write("first/other.h", "")
    keys = {"expr": "f(x)", "include": "src/top.cuh", "include_dirs": ["first", "second"]}
    assert results(0, compiler=compiler, **keys) == 1
    write("second/deep.h", "#define K 2\n")
    assert results(0, compiler=compiler, **keys) == 2
    write("first/deep.h", "#define K 3\n")
    assert results(0, compiler=compiler, **keys) == 3


@pytest.mark.parametrize(
    "line",
    [
        '#define FILE_NAME "k.h"\n#include FILE_NAME',
        '#if __has_include("k.h")\n#include "k.h"\n#endif',
        '  #  include"../src/k.h" // a comment',
        "#include CHOSEN",
    ],
)
def test_an_edit_takes_effect_however_the_header_is_named(write, line):
    write("src/top.cuh", f"{line}\n__device__ float f(float) {{ return K; }}")
    keys = {"include": "src/top.cuh", "defines": 'CHOSEN="k.h"', "compiler": "nvrtc"}
    for value in (1, 2):
        write("src/k.h", f"#define K {value}\n")
        assert results(0, expr="f(x)", **keys) == value


def test_a_header_that_appears_changes_has_include(write):
    code = '#if __has_include("k.h")\n#define K 2\n#else\n#define K 1\n#endif'
    assert results(0, expr="K", code=code) == 1
    write("k.h", "")
    assert results(0, expr="K", code=code) == 2


def test_an_edit_takes_effect_in_a_file_whose_name_macros_put_together(write):
    code = "#define TEXT(a) #a\n#define NAME(a, b) TEXT(a##b.h)\n#include NAME(k, 2)"
    for value in (1, 2):
        write("k2.h", f"#define K {value}\n")
        assert results(0, expr="K", code=code, compiler="nvrtc") == value


def test_an_edit_takes_effect_in_a_file_whose_absolute_path_macros_put_together(write, tmp_path):
    code = "#define TEXT(a) #a\n#define PATH(a) TEXT(a)\n#include PATH(ROOT/k.h)"
    for value in (1, 2):
        write("k.h", f"#define K {value}\n")
        assert (
            results(0, expr="K", code=code, defines=f"ROOT={tmp_path}", compiler="nvrtc") == value
        )


def test_folders_and_files_in_a_modes_flags_are_followed_too(write):
    write("ulpcheck.toml", 'modes.own.flags = "-I inc --pre-include=top.h"')
    write("top.h", "#include <k.h>\n")
    for value in (1, 2):
        write("inc/k.h", f"#define K {value}\n")
        assert results(0, expr="K", mode="own") == value


def test_headers_that_include_each_other_are_read_once(write):
    write("a.h", '#pragma once\n#include "b.h"\nstruct A {};')
    write("b.h", '#pragma once\n#include "./a.h"\n__device__ float f(float x) { return -x; }')
    assert results(2, expr="f(x)", include=["a.h", "b.h"], compiler="nvrtc") == -2


def test_code_written_for_nvrtc_may_declare_the_standard_names_itself():
    code = "typedef long long int64_t;\nconstexpr float half = 0.5f;\n#define M_PI 3.0f"
    assert results(2, expr="(int64_t)x * half * M_PI", code=code, compiler="nvrtc") == 3


@pytest.mark.parametrize("compiler", BOTH)
@pytest.mark.parametrize("once", ["#pragma once", '_Pragma("once")'])
def test_a_link_to_a_header_has_its_own_neighbours(write, tmp_path, compiler, once):
    write("common/ops.cuh", once + '\n#include "k.h"\n__device__ float f() { return K; }')
    for value in (1, 2):
        write(f"{value}/k.h", f"#define K {value}")
        (tmp_path / f"{value}/ops.cuh").symlink_to(tmp_path / "common/ops.cuh")
    write("top.h", '#ifdef ONE\n#include "1/ops.cuh"\n#endif\n#include "2/ops.cuh"')
    keys = {"expr": "f()", "include": "top.h", "compiler": compiler}
    assert results(0, **keys) == 2
    assert results(0, defines="ONE", **keys) == 1


@pytest.mark.parametrize("compiler", BOTH)
def test_the_code_is_the_same_in_every_checkout(write, tmp_path, monkeypatch, compiler):
    table = "namespace { __device__ float table[2] = {1, 2}; }"
    function = "__device__ float f(float x) { assert(x > 0); return table[(int)x]; }"
    texts = set()
    for number, checkout in enumerate(["one", "é, a+b's", 'a"b\\c', "$(touch made)`touch made`"]):
        write(f"{checkout}/src/a.cuh", f"#include <cassert>\n#include <b.h>\n{function}")
        write(f"{checkout}/inc/b.h", table)
        monkeypatch.chdir(tmp_path / checkout)
        monkeypatch.setenv("ULPCHECK_CACHE_DIR", str(tmp_path / f"cache{number}"))
        keys = {"include": "src/a.cuh", "include_dirs": "inc", "compiler": compiler}
        texts.add(compiled(expr="f(x)", **keys).ptx)
    assert len(texts) == 1 and ".loc\t" not in texts.pop()


@pytest.mark.parametrize("compiler", BOTH)
def test_debug_information_does_not_tie_the_code_to_a_folder(
    write, tmp_path, monkeypatch, compiler
):
    identities = set()
    for checkout in ("one", "another"):
        write(f"{checkout}/ulpcheck.toml", 'modes.own.flags = "-G"')
        monkeypatch.chdir(tmp_path / checkout)
        monkeypatch.setenv("ULPCHECK_CACHE_DIR", "cache")
        identities.add(identity(compiled(expr="x + x", mode="own", compiler=compiler)))
    assert len(identities) == 1


@pytest.mark.parametrize("compiler", BOTH)
def test_an_edit_to_a_file_of_assembler_flags_takes_effect_at_once(write, tmp_path, compiler):
    write("ulpcheck.toml", f"modes.own.flags = ['-Xptxas=--options-file={tmp_path / 'flags'}']")
    keys = {"expr": "x * x - x", "dtype": "f16", "mode": "own", "compiler": compiler}
    for fmad, expected in (("true", 2**-10 + 2**-20), ("false", 2**-10)):
        write("flags", f"--fmad={fmad}")
        assert results(1 + 2**-10, **keys) == expected


NEEDS_NVCC = {"code": "#include <ratio>", "expr": "x * std::kilo::num", "ref": "1000 * x"}


@needs_nvcc
def test_nvcc_takes_what_nvrtc_cannot_and_the_report_says_so(backend):
    words = [word for key, value in NEEDS_NVCC.items() for word in (f"--{key}", value)]
    (result,) = document("run", *words, *QUICK_OPTIONS, "--mode=precise", "--backend", backend)[
        "results"
    ]
    assert result["passed"] and "nvcc" in result["warnings"][0]
    kernel = declare_precise(**NEEDS_NVCC)
    with pytest.raises(UsageError, match="not linked"):
        kernel.builds[0].source.compile_function(kernel, kernel.builds[0], "sm_90", "mode")


@needs_nvcc
@pytest.mark.parametrize("variable", ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"])
def test_flags_from_the_environment_are_not_hidden_by_the_cache(variable, monkeypatch):
    words = ("run", "--expr=x * 3", "--compiler=nvcc", "--mode=precise", "--backend=emulator")
    assert document(*words, *QUICK_OPTIONS)["results"][0]["passed"]
    monkeypatch.setenv(variable, "--ftz=true")
    (result,) = document(*words, *QUICK_OPTIONS)["results"]
    assert not result["passed"]
    assert f"{variable} adds: --ftz=true" in " ".join(result["warnings"])


@needs_nvcc
def test_an_edit_to_a_file_of_flags_takes_effect_at_once(write, tmp_path, monkeypatch):
    monkeypatch.setenv("NVCC_APPEND_FLAGS", f"--options-file {tmp_path / 'flags'}")
    for flag, expected in (("--ftz=false", 2.0**-139), ("--ftz=true", 0)):
        write("flags", flag)
        assert results(2.0**-140, expr="x + x", compiler="nvcc") == expected


def test_an_error_in_a_folder_called_ulpcheck_is_shown_at_its_line(write):
    write("ulpcheck/ops.cuh", "\n__device__ float f(float x) { return y; }")
    with pytest.raises(UsageError, match=r"ulpcheck/ops.cuh\(2\): error"):
        compiled(expr="f(x)", include="ulpcheck/ops.cuh", compiler="nvrtc")


def test_without_nvcc_the_message_says_that_it_would_help(monkeypatch, tmp_path):
    for name in ("PATH", "CUDA_HOME", "CUDA_PATH"):
        monkeypatch.setenv(name, str(tmp_path))
    with pytest.raises(UsageError, match=r'(?s)"ratio".*put nvcc on PATH'):
        compiled(**NEEDS_NVCC)
    with pytest.raises(BackendError, match="nvcc is not on PATH"):
        compiled(expr="x", compiler="nvcc")


@needs_nvcc
def test_the_report_names_the_compilers_that_were_used(tmp_path):
    config = tmp_path / "two.toml"
    config.write_text('kernels.a = {expr = "x", compiler = "nvcc"}\nkernels.b = {expr = "x"}')
    for names, wanted in ((["a"], ["nvcc"]), (["b"], ["NVRTC"]), (["a", "b"], ["NVRTC", "nvcc"])):
        report = document("run", *names, "--config", str(config), *QUICK_OPTIONS, "--mode=precise")
        assert [
            own.split()[0] for own in report["environment"]["compiler"].split(" and ")
        ] == wanted
