import re
from dataclasses import replace

import pytest

from tests.kernels import QUICK_OPTIONS
from tests.toolchain.driving import compiled, declare_precise, document
from ulpcheck.auditor.checks.rules import broken_rules
from ulpcheck.frontends.protocol import compile_kernel
from ulpcheck.toolchain.assembler import _disassemble


def broken(rules, **keys):
    return broken_rules(declare_precise(**rules, **keys).builds[0], compiled(**keys))


@pytest.mark.parametrize(
    ("rule", "matches"),
    [
        ("div", True),
        ("div.approx", True),
        ("div.approx.f32", True),
        (" DIV.ftz.approx; ", True),
        (".ftz", True),
        ("*.approx.f*", True),
        ("div.rn", False),
        ("div.f64", False),
        ("sqrt.approx", False),
    ],
)
def test_a_rule_matches_by_opcode_and_modifiers(rule, matches):
    keys = {"expr": "x / y", "mode": "fast"}
    assert bool(broken({"forbid": rule}, **keys)) == matches
    assert bool(broken({"require": rule}, **keys)) != matches


@pytest.mark.parametrize("key", ["require", "forbid"])
@pytest.mark.parametrize("rule", ["dvi.approx", "div.aprox", "MUFU.RCP", "", "div approx"])
def test_a_misspelt_rule_does_not_pass(key, rule):
    (sentence,) = broken({key: [rule]}, expr="x / y")
    assert "cannot be checked" in sentence


def test_a_rule_on_a_kernel_without_ptx_does_not_pass():
    assert (
        "cannot be checked"
        in broken_rules(declare_precise(expr="x", forbid="div").builds[0], None)[0]
    )
    assert not broken_rules(declare_precise(expr="x").builds[0], None)


def test_rules_cover_what_the_entry_calls_and_nothing_else():
    code = """
        __device__ __noinline__ float root(float x) { return sqrtf(x); }
        __global__ void mine(const float* x, float* out) { *out = root(*x); }
        __global__ void other(float* x) { *x /= x[1]; }
    """
    keys = {"entry": "mine", "code": code}
    assert not broken({"require": "sqrt.rn", "forbid": "div"}, **keys)
    assert len(broken({"forbid": "sqrt.rn", "require": "div"}, **keys)) == 2


def test_forbidding_fma_sees_what_the_assembler_would_fuse():
    assert "fma" not in compiled(expr="x * y - z").ptx
    assert "assembler may fuse" in broken({"forbid": "fma"}, expr="x * y - z")[0]
    assert not broken({"forbid": "fma"}, expr="__fmul_rn(x, y) - z")


def cubin_has_fma(**keys):
    """HFMA2 with a factor of -RZ only loads a constant."""
    return bool(
        re.search(r"\b[FD]FMA2?\b|HFMA2\S* \w+, (?!-RZ)", _disassemble(compiled(**keys).cubin))
    )


@pytest.mark.parametrize(
    ("expr", "dtype", "fused"),
    [
        ("__fdividef(x, y) + z", "f32", True),
        ("y - __fdividef(x, 3.0f)", "f32", True),
        ("x * y - z", "f64", True),
        ("x * y - z", "f16", True),
        ("__fadd_rn(__fdividef(x, y), z)", "f32", False),
        ("fmaxf(x * y, 0.0f) + z", "f32", False),
        ("(x + y) * z", "f32", False),
    ],
)
def test_forbidding_fma_agrees_with_the_cubin(expr, dtype, fused):
    assert cubin_has_fma(expr=expr, dtype=dtype) == fused
    assert bool(broken({"forbid": "fma"}, expr=expr, dtype=dtype)) == fused


@pytest.mark.parametrize(("add", "fused"), [("q + s[0]", True), ("__fadd_rn(q, s[0])", False)])
def test_forbidding_fma_is_checked_in_code_that_the_emulator_refuses(add, fused):
    code = """
        __device__ __noinline__ int steps(int n) { return n < 2 ? n : steps(n / 2) ^ steps(n - 3); }
        __global__ void k(const float* x, float* out) {
            __shared__ float s[64];
            s[threadIdx.x] = __shfl_xor_sync(~0u, x[steps(clock())], 1);
            __syncthreads();
            float q = __fdividef(s[1], s[2]);
            *out = ADD;
        }
    """.replace("ADD", add)
    assert cubin_has_fma(entry="k", code=code) == fused
    sentences = broken({"forbid": "fma"}, entry="k", code=code)
    assert ["may fuse" in sentence for sentence in sentences] == ([True] if fused else [])


@pytest.mark.parametrize("flags", [(), ("--fmad=false",)])
def test_forbidding_fma_sees_pairs_that_are_fused_though_rounded(flags):
    code = """__device__ float f(float x, float y) {
        float2 sum = __fadd2_rn(__fmul2_rn({x, y}, {y, y}), {y, x});
        return sum.x / sum.y;
    }"""
    kernel = declare_precise(expr="f(x, y)", code=code, forbid="fma")
    build = replace(kernel.builds[0], mode=replace(kernel.builds[0].mode, flags=flags))
    module = compile_kernel(kernel, build, "sm_100")
    assert "FFMA2" in _disassemble(module.cubin)
    assert "may fuse" in broken_rules(build, module)[0]


def test_forbidding_fma_sees_it_spelt_as_mad():
    code = """__device__ float f(float x) {
        asm("mad.rn.f32 %0, %0, %0, %0;" : "+f"(x));
        return x;
    }"""
    assert cubin_has_fma(expr="f(x)", code=code)
    assert broken({"forbid": "fma.f32"}, expr="f(x)", code=code)


def test_forbidding_fma_is_met_by_a_flag_that_stops_the_assembler_fusing():
    kernel = declare_precise(expr="x * y - z", dtype="f16", forbid="fma")
    (fused,) = kernel.builds
    apart = replace(fused, mode=replace(fused.mode, flags=("--fmad=false",)))
    assert broken_rules(fused, compile_kernel(kernel, fused, "sm_90"))
    assert not broken_rules(apart, compile_kernel(kernel, apart, "sm_90"))


def test_half_arithmetic_done_in_float32_can_be_forbidden():
    rules = {"require": "mul.f16", "forbid": "cvt.f32"}
    assert not broken(rules, expr="x * x", dtype="f16")
    assert len(broken(rules, expr="(float)x * 1.1f", dtype="f16")) == 2


def test_check_fails_a_kernel_that_is_accurate_but_breaks_a_rule(tmp_path):
    (config := tmp_path / "ulpcheck.toml").write_text(
        '[kernels.root]\nexpr = "sqrtf(x)"\nrange = "1:100"\nforbid = "sqrt.approx"'
    )
    precise, fast = document("check", "--config", config, *QUICK_OPTIONS, exit_code=1)["results"]
    assert precise["passed"] and not fast["passed"] and not fast["failing"]
    assert "sqrt.approx.ftz.f32" in fast["broken_rules"][0]
