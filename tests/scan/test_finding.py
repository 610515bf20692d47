"""Which files a scan compiles, and which functions it finds in them."""

import functools
import json
import os
from pathlib import Path

import pytest

from ulpcheck.scan import tree
from ulpcheck.scan.languages import LANGUAGES
from ulpcheck.scan.targets import find_targets
from ulpcheck.scan.units import Planner
from ulpcheck.scan.workers import WorkerLost, Workers

FUNCTION = "__device__ float f(float x) { return x; }\n"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plan(files, tell=pytest.fail):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Planner({}, [], tell).plan([Path()])


def targets(code):
    ((unit,), _) = plan({"a.cu": code})
    return find_targets(unit, LANGUAGES["cuda"].read(unit, "sm_90"))


def test_odd_files_are_skipped_with_a_reason():
    os.symlink("b.cu", "a.cu")
    os.symlink("a.cu", "b.cu")
    os.symlink(".", "again")
    os.symlink("nowhere", "dangling.cu")
    os.mkfifo("pipe.cu")
    files = {"blob.cu": b"\x7fELF\x02\x01" + bytes(99), "huge.cuh": " " * (tree.MAX_BYTES + 1)}
    units, skipped = plan(files | {"wide.cu": FUNCTION.encode("utf-16"), ".git/x.cu": FUNCTION})
    assert [unit.path.name for unit in units] == ["wide.cu"]
    reasons = {each.name: each.reason for each in skipped}
    assert reasons == {
        **dict.fromkeys(("a.cu", "b.cu", "again"), "It is in a loop of links."),
        "dangling.cu": "It cannot be read: No such file or directory.",
        "pipe.cu": "It is not a regular file.",
        "blob.cu": "It is a binary file.",
        "huge.cuh": "It is larger than the 4 MiB that a scan reads.",
    }


def test_only_files_that_may_define_a_function_are_compiled_and_a_header_only_once():
    files = {f"host/{n}.cu": f'#include "plain.h"\nint f{n}();\n' for n in range(50)}
    files |= {
        "host/plain.h": "int g();\n",
        "include/ops.cuh": FUNCTION + "#define MAKE(name) OTHER(name)\n",
        "include/lone.cuh": "#define OTHER(name) __global__ void name() {}\n",
        "src/a.cu": '#include "ops.cuh"\nMAKE(a)\n',
        "src/b.cu": '#include "ops.cuh"\nMAKE(longer)\n',
    }
    units, _ = plan(files)
    assert {unit.path.name: [path.name for path in unit.files] for unit in units} == {
        "lone.cuh": ["lone.cuh"],
        "a.cu": ["a.cu", "ops.cuh"],
        "b.cu": ["b.cu"],
    }
    assert units[1].include_dirs == (Path("include"),)


def test_flags_come_from_the_database_and_its_files_of_options(tmp_path):
    words = ["nvcc", "--options-file", "i.rsp", "-DA=1", "-DB", "-UB", "-Xcompiler=-fPIC,-DC"]
    words += ["-gencode", "arch=compute_70,code=sm_70", "-use_fast_math", "-c", "../src/a.cu"]
    entry = {"directory": str(tmp_path / "build"), "file": "../src/a.cu", "arguments": words}
    files = {"build/compile_commands.json": json.dumps([entry]), "build/i.rsp": '-I"../my dir"'}
    files |= {"my dir/x.txt": "", "src/a.cu": FUNCTION, "src/unlisted.cu": FUNCTION}
    units, _ = plan(files)
    assert len(units) == 2
    for unit in units:
        assert unit.include_dirs == (Path("my dir"),) and unit.defines == ("A=1", "C")
        assert [mode.name for mode in unit.modes] == ["fast"]


@pytest.mark.parametrize(
    "text", ["[{", '{"a": 1}', "[1]", '[{"file": 3}]', '[{"file": "a.cu", "command": ""}]']
)
def test_a_broken_database_is_named_and_the_scan_goes_on(text):
    told = []
    (unit,), _ = plan({"compile_commands.json": text, "a.cu": FUNCTION}, told.append)
    assert len(told) == 1 and "compile_commands.json is not used" in told[0]
    assert [mode.name for mode in unit.modes] == ["precise", "fast"]


def test_each_kind_of_scalar_function_gets_a_call():
    found = targets("""
        typedef double real;
        namespace n { __device__ real aliased(const real& a, int k, float s = 1) { return a; } }
        template <class T> __device__ T generic(T a) { return a; }
        __device__ float generic(float a) { return -a; }
        template <class T> __device__ T narrowed(float a);
        template <> __device__ double narrowed(float a) { return a; }
        template <bool Fast> __device__ float switched(float a) { return a; }
        struct Leaky { float slope; __device__ float operator()(float a) { return a * slope; } };
        struct Op { static __device__ float apply(float a); };
        __device__ float Op::apply(float a) { return a; }
        __device__ int whole(int a) { return a; }
        float on_host(float a) { return a; }
        __device__ float load(const float* p) { return *p; }
        __device__ float across(float a) { return __shfl_xor_sync(~0u, a, 1); }
        template <class T> __device__ T ceil_div(T a, T b) { return (a + b - 1) / b; }
    """)
    calls = [(own.name, [f"{call.code} {call.dtype}" for call in own.calls]) for own in found]
    assert calls == [
        ("aliased", ["n::aliased(x, y) f64"]),
        ("generic", ["generic(x) f16", "generic(x) bf16", "generic(x) f64"]),
        ("generic", ["generic(x) f32"]),
        ("narrowed", ["narrowed<double>(x) f64"]),
        ("switched", ["switched<false>(x) f32", "switched<true>(x) f32"]),
        ("Leaky", ["Leaky{(float)0.75}(x) f32"]),
        ("Op::apply", ["Op{}.apply(x) f32"]),
        ("load", []),
        ("across", []),
        ("ceil_div", []),
    ]
    assert "const float*" in str(found[-3].error) and "threads" in str(found[-2].error)


def test_templates_get_the_values_of_their_enums_and_classes_their_own_aliases():
    found = targets("""
        namespace n { enum class Kind { none, sigmoid = 4 }; }
        template <n::Kind K> __device__ float scored(float a) { return a; }
        template <class Acc_t> __device__ float summed(float a) { return Acc_t(a) + a; }
        struct A { using own = float; static __device__ own f(own a) { return a; } };
        struct B { using own = double; static __device__ own f(own a) { return a; } };
        #include <cutlass/cutlass.h>
        CUTLASS_DEVICE float marked(float a) { return a; }
    """)
    scored, summed, first, second, marked = ([own.code for own in each.calls] for each in found)
    assert scored == ["scored<n::Kind::none>(x)", "scored<n::Kind::sigmoid>(x)"]
    assert summed[:2] == ["summed<float>(x)", "summed<__half>(x)"]
    assert (first, second, marked) == (["A::f(x)"], ["B::f(x)"], ["marked(x)"])
    assert [each.calls[0].dtype for each in found[2:4]] == ["f32", "f64"]


def test_a_function_under_a_false_condition_is_listed_with_that_reason():
    here, other = targets("""
        #ifdef USE_ROCM
        __device__ float f(float a) { return -a; }
        __device__ int whole(int a) { return a; }
        #else
        __device__ float f(float a) {
        #if 0
            if (a) { return 1; }
        #endif
            return a;
        }
        #endif
        #if A
        void twice_opened(int) {
        #else
        void twice_opened() {
        #endif
        }
    """)
    assert (here.location.line, here.error) == (6, None)
    assert other.location.line == 3 and "#if that is false" in str(other.error)


def test_a_kernel_s_likeliest_launch_comes_first():
    axpy, packed, two = targets("""
        __global__ void axpy(float a, float* in, float* acc, size_t* strides, int rank, int n) {
            acc[0] += a * in[0];
        }
        __global__ void packed(const float4* in, float4* out, int size) { out[0] = in[0]; }
        __global__ void two(float* a, float* b) { a[0] = 1; b[0] = 2; }
    """)
    launches = [",".join(launch.args) for launch in axpy.calls[0].launches]
    assert launches[0] == "0.75,x,out,null,?,n" and "0.75,x,out=y,null,?,n" in launches
    assert packed.calls[0].launches[0].args == ("x", "out", "n/4")
    assert "writes 2 arrays" in str(two.error)


def test_a_child_that_dies_is_replaced():
    with Workers(2) as workers:
        with pytest.raises(WorkerLost):
            list(workers.run(functools.partial(os._exit, 1)))
        assert list(workers.run(functools.partial(range, 3))) == [0, 1, 2]


def test_a_function_that_may_compute_with_floats_is_never_left_out_in_silence():
    found = targets("""
        __device__ void in_place(float& a) { a = -a; }
        __device__ float2 pair(float2 a) { return a; }
        __device__ real unknown(real a) { return a; }
        struct Held { float a; __device__ float get() { return a; } };
        __global__ void untyped(void* p) { *(float*)p = 0; }
        void host() { apply([=] __host__ __device__ (float a) { return a; }); }
        __device__ auto named = [](float a) { return a; };
        [[nodiscard]] __device__ int whole(int a) { return a; }
    """)
    names = ["in_place", "pair", "unknown", "Held::get", "untyped", "lambda", "lambda"]
    assert [own.name for own in found] == names
    assert all(own.error and "bug" not in str(own.error) for own in found)


def test_attributes_and_definitions_apart_from_their_declarations_get_a_call():
    found = targets("""
        [[nodiscard]] __device__ float kept(float a) { return a; }
        namespace n { struct A { __device__ float f(float a); }; __device__ float g(float a); }
        float n::A::f(float a) { return a; }
        __device__ float n::g(float a) { return a; }
        template <class T> struct B { __device__ T f(T a); };
        template <class T> __device__ T B<T>::f(T a) { return a; }
    """)
    codes = ["kept(x)", "n::A{}.f(x)", "n::g(x)", "B<float>{}.f(x)"]
    assert [own.calls[0].code for own in found] == codes


def test_a_switch_is_tried_both_ways():
    scalar, kernel = targets("""
        __device__ float f(float a, bool on = false) { return on ? -a : a; }
        __global__ void k(const float* in, float* out, bool on) { out[0] = on ? -in[0] : in[0]; }
    """)
    assert scalar.calls[0].ranges == {"y": (0, 1)}
    assert [call.launches[0].args[-1] for call in kernel.calls] == ["0", "1"]


def test_a_template_s_switches_are_tried_in_each_combination_and_against_their_defaults():
    two, preset = targets("""
        template <bool A, bool B> __device__ float two(float a) { return a; }
        template <class T, bool A = false> __device__ T preset(T a) { return a; }
    """)
    assert len({call.code for call in two.calls}) == 4
    assert [call.code for call in preset.calls[:2]] == ["preset(x)", "preset<float, true>(x)"]


def test_a_constant_that_the_host_sets_is_not_taken_for_zero():
    direct, indirect, known = targets("""
        __constant__ float scale;
        __constant__ float fixed = 2;
        __device__ float direct(float a) { return a * scale; }
        __device__ float indirect(float a) { return direct(a); }
        __device__ float known(float scale) { return scale * fixed; }
    """)
    assert "the host sets" in str(direct.error) and "the host sets" in str(indirect.error)
    assert known.calls
