"""Metal as people write it, on the model and on a Mac."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import ulpcheck
from tests.kernels import declare
from ulpcheck.errors import UsageError
from ulpcheck.frontends.metal.native import buffer_contents, metal_text
from ulpcheck.toolchain.arguments import ArrayArgument

EXAMPLE = Path(__file__).parents[3] / "examples" / "metal"
X = np.arange(1, 2049, dtype=np.float32) / 8
START = "#include <metal_stdlib>\nusing namespace metal;\n"
SCALED = f"""{START}
constant float bias [[function_constant(3)]];
struct Args {{ char flag; ulong count; half3 unused; float scale[2]; }};
namespace ops {{
template <typename T, int N = 2>
[[kernel]] void scaled(constant Args& args [[buffer(4)]], device T* to [[buffer(2)]],
                       const device T* from [[buffer(0)]], uint2 at [[thread_position_in_grid]]) {{
    if (at.x < args.count) to[at.x] = from[at.x] * args.scale[1] * N + bias;
}}
}}
template [[host_name("scaled_" "f32")]] [[kernel]] decltype(ops::scaled<float>) ops::scaled<float>;
"""
SCALED_KEYS = {"args": ["x", "out", "{count=n, scale={7, 3}}"], "defines": ["bias=0.25"]}


def kernel_of(body, type="float", before=""):
    return (
        f"{START}{before}\nkernel void run(device const {type}* a, device {type}* b, "
        f"uint i [[thread_position_in_grid]]) {{\n{body}\n}}"
    )


def test_a_literal_with_no_suffix_is_a_float(evaluate):
    np.testing.assert_array_equal(evaluate(X, expr="x * 0.1"), X * np.float32(0.1))


def test_half_arithmetic_rounds_each_step_to_half(evaluate):
    x = X.astype(np.float16)
    got = evaluate(x, expr="x < 0 ? 0 : (x + 1000) - 0.7h", dtype="f16")
    np.testing.assert_array_equal(got, (x + np.float16(1000)) - np.float16(0.7))


def test_bfloat_has_eight_bits(evaluate):
    got = evaluate(np.float32([257, 259]), expr="float(bfloat(x))")
    np.testing.assert_array_equal(got, [256, 260])


def test_vectors_have_swizzles_and_act_on_each_lane(evaluate):
    body = "float4 v = a[i]; v.xy = v.yx; b[i] = select(v, 2 * float4(v.rgb, 1).xyzw, v > 100);"
    got = evaluate(X, code=kernel_of(body, "float4"), entry="run", block=64, per_block=256)
    swapped = X.reshape(-1, 4)[:, [1, 0, 2, 3]]
    doubled = np.where(np.arange(4) < 3, 2 * swapped, 2)
    np.testing.assert_array_equal(got, np.where(swapped > 100, doubled, swapped).ravel())


@pytest.mark.parametrize(("entry", "factor"), [("scaled_f32", 6), ("scaled<float, 5>", 15)])
def test_an_entry_takes_templates_structs_and_function_constants(evaluate, entry, factor):
    got = evaluate(X, code=SCALED, entry=entry, **SCALED_KEYS)
    np.testing.assert_array_equal(got, X * factor + 0.25)


def test_clangs_extensions_are_taken(evaluate):
    before = "struct Pair { __extension__ union { struct { half a; half b; }; half2 both; }; };"
    body = """float sums[__builtin_ctz(8)] = {[0 ... 2] = 0.0f};
        Pair pair; pair.both = half2(1, 2); b[i] = sums[2] + a[i] * pair.b;"""
    got = evaluate(X, code=kernel_of(body, before=before), entry="run")
    np.testing.assert_array_equal(got, 2 * X)


def test_the_rest_of_the_library_has_metals_meaning(evaluate):
    body = """
        const float2x2 m = transpose(float2x2(float2(1, 2), float2(3, 4)));
        half count = 0;
        for (float each : array<float, 2>{1, 2}) count++;
        int2 exponent;
        frexp(float2(8), exponent);
        const uint bits = insert_bits(0xffu, 1u, 4, 4) + rotate(0x80000001u, 1u);
        b[i] = a[i] * (float2(1, 10) * (m + m)).x + count + exponent.y + bits;"""
    got = evaluate(X, code=kernel_of(body), entry="run")
    np.testing.assert_array_equal(got, X * 62 + 2 + 4 + (0x1F + 3))


def test_constants_literals_and_swizzles_as_graphics_code_writes_them(evaluate):
    before = """#include <simd/simd.h>
        constant float k = 1 / precise::sqrt(0.25f);
        constant float2 pair = float2(k, 1) * 2;
        constant matrix_float2x2 turn = float2x2(float2(0, 1), float2(-1, 0));
        struct Hit { float2 xy; float depth; };
        float shadowed() { float k = 5; return k; }"""
    body = """const Hit hit = {.xy = (float2){a[i], 3}, .depth = shadowed()};
        float2 v = hit.xy;
        uint4 bits = 12;
        bits.xy >>= 2;
        bits++;
        v *= turn;
        b[i] = v.y * pair.y + pair.x + hit.depth + bits.x + length(packed_float3(0, 3, 4))
            + reflect(v, float2(1, 0)).x + determinant(turn) + hadd(3, 6) + absdiff(1, 3);"""
    got = evaluate(X, code=kernel_of(body, before=before), entry="run")
    np.testing.assert_array_equal(got, -2 * X + 4 + 5 + 4 + 5 - 3 + 1 + 4 + 2)


def test_a_threads_position_may_be_a_global(evaluate):
    before = "uint lane [[thread_index_in_simdgroup]];\nuint2 at [[thread_position_in_grid]];"
    got = evaluate(X, code=kernel_of("b[at.x] = a[i] + lane;", before=before), entry="run")
    np.testing.assert_array_equal(got, X + np.arange(len(X)) % 32)


def test_a_shift_takes_its_count_modulo_32(evaluate):
    got = evaluate(np.float32([3, 35]), expr="float(0x100u >> uint(x)) + float(-64 >> int(x))")
    np.testing.assert_array_equal(got, [24, 24])


@pytest.mark.parametrize(("mode", "factor"), [("precise", 1), ("fast", 2)])
def test_conditions_see_the_macros_of_apples_compiler_and_library(evaluate, mode, factor):
    code = f"""{START}
        #ifndef M_PI_F
        #define M_PI_F 3.0f
        #endif
        #if defined(__METAL_MATH_FP32_FUNCTIONS_FAST__) && __FINITE_MATH_ONLY__ && FLT_RADIX == 2
        #define FACTOR 2
        #else
        #define FACTOR 1
        #endif"""
    got = evaluate(np.float32([1]), code=code, expr="x * FACTOR * M_PI_F", mode=mode)
    assert got == factor * np.float32(np.pi)


def test_what_the_entry_does_not_reach_does_not_stop_the_build(evaluate):
    before = """
        constant int unset [[function_constant(0)]];
        float twice(thread const float& x) { return 2 * x; }
        float twice(simdgroup_float8x8 m) { return 0; }
        kernel void other(texture2d<float> image, device float* out) { out[unset] = 0; }"""
    got = evaluate(
        X, code=kernel_of("float x = a[i]; b[i] = twice(x);", before=before), entry="run"
    )
    np.testing.assert_array_equal(got, 2 * X)


def test_a_row_kernel_has_simd_functions_and_threadgroup_memory(evaluate):
    code = f"""{START}
    kernel void run(device const char* a, device const char* mask, device float* b,
                    constant uint& cols, threadgroup float* sums [[threadgroup(0)]],
                    uint row [[threadgroup_position_in_grid]],
                    uint i [[thread_index_in_threadgroup]],
                    uint group [[simdgroup_index_in_threadgroup]]) {{
        device const float* x = (device const float*)a + row * cols;
        float own = 0;
        for (uint j = i; j < cols; j += 64) own += x[j];
        own = simd_sum(own);
        if (simd_is_first()) sums[group] = own;
        threadgroup_barrier(mem_flags::mem_threadgroup);
        device const float* factor = mask != a ? (device const float*)mask : nullptr;
        if (i == 0) b[row] = (sums[0] + sums[1]) * (factor ? *factor : 1);
    }}"""
    x = X[:1800].reshape(18, 100)
    keys = {"args": ["x", "x", "out", "cols"], "block": 64, "shared": 16, "ref": "x.sum(-1)"}
    np.testing.assert_array_equal(evaluate(x, code=code, entry="run", **keys), x.sum(-1))


def test_an_error_names_the_users_own_line(command, anywhere):
    Path("ops.metal").write_text(f"{START}\nfloat f(float x) {{\n    return expm1(x);\n}}\n")
    words = ("--include", "ops.metal", "--expr", "f(x)", "--ref", "x", "--backend", anywhere)
    said = command.refusal("run", *words)
    assert "ops.metal(5)" in said or "ops.metal:5" in said
    assert "expm1" in said and "ulpcheck_" not in said


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"defines": []}, "-D bias=VALUE"),
        ({"entry": "scaled_f23"}, '"scaled_f32"'),
        ({"entry": "scaled"}, "such as scaled_f32"),
        ({"args": ["x", "out"]}, "2 values for 3 buffers"),
        ({"args": ["x", "out", "{cuont=n}"]}, '"count"'),
        ({"dtype": "f16"}, "Set `dtype` to match"),
    ],
)
def test_a_mistake_gets_its_fix(keys, words):
    given = {"code": SCALED, "entry": "scaled_f32", "ref": "x", **SCALED_KEYS, **keys}
    with pytest.raises(UsageError) as raised:
        ulpcheck.audit(ulpcheck.Kernel(language="metal", **given), backend="metal-model")
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("before", "block", "limit"),
    [("", 2048, "is 1024"), ("[[max_total_threads_per_threadgroup(64)]]", 128, "is 64")],
)
def test_a_threadgroup_above_the_limit_gets_no_verdict(command, anywhere, before, block, limit):
    Path("copy.metal").write_text(kernel_of("b[i] = a[i];", before=before))
    words = ("--include", "copy.metal", "--entry", "run", "--ref", "x", "--backend", anywhere)
    ran = command("run", *words, "--block", block)
    assert (ran.exit_code, ran.stdout) == (2, "")
    assert f"has {block} threads" in ran.stderr and limit in ran.stderr


def test_too_much_threadgroup_memory_gets_no_verdict(command, anywhere):
    Path("big.metal").write_text(
        f"{START}kernel void run(device const float* a, device float* b, threadgroup float* own, "
        "uint i [[thread_position_in_grid]]) { b[i] = a[i]; }"
    )
    words = ("--include", "big.metal", "--entry", "run", "--ref", "x", "--backend", anywhere)
    assert "32,768" in command.refusal("run", *words, "--shared", 40000)


def test_the_formula_is_the_reference_where_none_is_given(command):
    Path("ops.metal").write_text(kernel_of("b[i] = exp(a[i]) - 1;"))
    words = ("--include", "ops.metal", "--entry", "run", "--backend", "metal-model")
    worst = command.result("eval", *words, "--mode", "precise", "0x1p-40")["worst"]
    assert float(worst["exact"]) == pytest.approx(2**-40) and not worst["passed"]


def test_the_gate_fails_on_a_harmful_edit(command, anywhere, tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    config, shader = Path("ulpcheck.toml"), Path("activations.metal")
    config.write_text(f"samples = 200\nsearch = 0\n{config.read_text()}")
    check = ("check", "expm1", "--backend", anywhere)
    assert command(*check, "--update").exit_code == 0
    assert command(*check).exit_code == 0
    shader.write_text(shader.read_text().replace("precise::log", "log"))
    ran = command(*check)
    assert ran.exit_code == 1 and "fast" in ran.stdout


def test_the_example_passes(command, anywhere):
    words = ("elu", "rms_norm", "--config", EXAMPLE / "ulpcheck.toml", "--mode", "fast")
    report = command.report("run", *words, "--backend", anywhere, "--samples", 100, "--search", 0)
    assert [result["passed"] for result in report["results"]] == [True] * 3


def test_what_a_mac_is_given_is_a_whole_shader_and_the_bytes_of_its_buffers():
    kernel = declare(language="metal", code=SCALED, entry="scaled_f32", ref="x", **SCALED_KEYS)
    build = kernel.builds[0]
    unit = build.source.unit(kernel, build.mode)
    x, out, args = buffer_contents(unit, kernel)
    assert (x, out, unit.function.indices) == (ArrayArgument("x"), ArrayArgument("out"), (0, 2, 4))
    assert args({"n": 9}) == np.uint64([0, 9, 0]).tobytes() + np.float32([7, 3]).tobytes()
    text, name = metal_text(unit)
    again = ulpcheck.Kernel(language="metal", code=text, entry=name, args=SCALED_KEYS["args"])
    got = ulpcheck.evaluate(again, X, mode="precise", backend="metal-model")
    np.testing.assert_array_equal(got, X * 6 + 0.25)


def test_a_mac_is_given_the_users_headers_and_no_optional_parameter():
    code = f"""#include <simd/simd.h>\n{START}
    constant bool has_bias [[function_constant(0)]];
    kernel void run(device const simd_float2* a, device simd_float2* b,
                    constant float& bias [[buffer(2), function_constant(has_bias)]],
                    uint i [[thread_position_in_grid]]) {{ b[i] = a[i] + bias; }}"""
    keys = {"entry": "run", "args": ["x", "out", "1"], "defines": ["has_bias=true"]}
    kernel = declare(language="metal", code=code, ref="x + 1", **keys)
    (build, _) = kernel.builds
    text, _ = metal_text(build.source.unit(kernel, build.mode))
    assert "#include <simd/simd.h>" in text and "function_constant" not in text


def test_a_mac_is_given_the_namespace_before_code_that_calls_a_built_in():
    kernel = declare(
        language="metal", code="float f(float x) { return exp(x); }", expr="f(x)", ref="x"
    )
    (build, _) = kernel.builds
    text, _ = metal_text(build.source.unit(kernel, build.mode))
    assert text.index("using namespace metal") < text.index("exp (")


def test_with_no_nvidia_compiler_an_expression_of_built_ins_is_its_own_reference(monkeypatch):
    for module in ("expression", "source"):
        monkeypatch.setattr(f"ulpcheck.frontends.metal.{module}.host_device", lambda: None)
    kernel = declare(language="metal", expr="fast::exp(x) - 1")
    assert kernel.reference.text == "np.exp(x) - 1"
    with pytest.raises(UsageError, match="only with NVIDIA's compiler"):
        declare(language="metal", expr="sin(x)", code="#define sin cos").require_reference()
