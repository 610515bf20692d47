"""WGSL on a real adapter. Mesa's software driver serves where there is no GPU."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ulpcheck
from tests.kernels import QUICK, QUICK_OPTIONS, declare
from ulpcheck.backends.runner import row_outputs
from ulpcheck.backends.webgpu import open_adapter
from ulpcheck.errors import UsageError
from ulpcheck.frontends.builder import open_builder

pytestmark = pytest.mark.wgpu

EXAMPLE = Path(__file__).parents[2] / "examples" / "wgsl"
X = np.arange(1, 3001, dtype=np.float32) / 8
DOUBLE = """
@group(0) @binding(0) var<storage, read> a: array<{type}>;
@group(0) @binding(1) var<storage, read_write> b: array<{type}>;
{more}
@compute @workgroup_size({size})
fn main(@builtin(global_invocation_id) id: vec3u) {{ let i = id.x; {body} }}
"""


def shader(type="f32", size="64", more="", body="b[i] = a[i] * 2;"):
    return DOUBLE.format(type=type, size=size, more=more, body=body)


def evaluate(*args, **keys):
    return ulpcheck.evaluate(ulpcheck.Kernel(language="wgsl", **keys), *args)


def needs_f16():
    if "shader-f16" not in open_adapter().features:
        pytest.skip("This adapter has no f16.")


def test_the_naive_expm1_fails_near_zero_and_names_its_adapter(command):
    words = ("--language", "wgsl", "--expr", "exp(x) - 1.0", "--range", "1e-12:1e-9")
    report = command.report("run", *words, *QUICK_OPTIONS)
    (result,) = report["results"]
    assert not result["passed"] and result["max_ulp"] > 2**22
    assert result["environment"] == report["environment"]
    assert report["environment"]["backend"] == "wgpu"
    assert open_adapter().driver in report["environment"]["device"]


def test_half_precision_is_swept_whole():
    needs_f16()
    kernel = ulpcheck.Kernel(language="wgsl", expr="x * 3.0h", dtype="f16", range="0.01:1000")
    (result,) = ulpcheck.audit(kernel).results
    assert result.exhaustive and result.passed and result.max_ulp == 0.5


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"code": shader()}, 2 * X),
        ({"code": shader("vec4<f32>")}, 2 * X),
        ({"code": shader("V", more="alias V = vec2f;", size="96")}, 2 * X),
        ({"code": shader("T", size="WG"), "defines": ["T=f32", "WG=32"]}, 2 * X),
        ({"code": shader("u32", body="b[i] = a[i] ^ 0x80000000u;")}, -X),
        ({"code": shader(body="b[i] += 1;"), "args": "out=x"}, X + 1),
        ({"code": shader(body="b[i] += 1;")}, X + 1),
        ({"code": shader(body="b[i] += 1;"), "args": "null,out=x"}, X + 1),
        ({"code": shader(body="b[2*i] = a[2*i]; b[2*i+1] = a[2*i+1];"), "per_block": 128}, X),
        (
            {
                "code": shader(more="@id(7) override k: f32;", body="b[i] = a[i] * k;"),
                "defines": "k=4",
            },
            4 * X,
        ),
        (
            {
                "code": shader(
                    more="struct D { v: array<f32> } @group(2) @binding(5) var<storage> c: D;",
                    body="b[i] = a[i] + c.v[1];",
                ),
                "args": "x,out,scratch",
            },
            X,
        ),
        (
            {
                "code": shader(
                    "vec4f",
                    more="@group(1) @binding(0) var<uniform> n: u32;",
                    body="if (i < n) { b[i] = a[i] * f32(n == arrayLength(&a)); }",
                ),
                "args": "x,out,n/4",
            },
            X,
        ),
    ],
)
def test_an_entry_gets_its_buffers(keys, expected):
    assert (evaluate(X, entry="main", **keys) == expected).all()


def test_the_shader_finds_each_member_of_a_struct_where_it_was_put():
    needs_f16()
    more = """
    const GAP = 4 * 8;
    struct Inner { h: f16, v: vec3f }
    struct P { a: i32, m: mat2x3f, @size(GAP) s: f32, inner: Inner, @align(64) t: array<vec2u, 2> }
    @group(0) @binding(2) var<storage> p: P;
    """
    body = """
    var all = array(f32(p.a), p.m[0].z, p.m[1].x, p.s, f32(p.inner.h), p.inner.v.z, f32(p.t[1].y));
    b[i] = all[u32(a[i])];
    """
    args = "x,out,{-1, {2,3,4,5,6,7}, 8.5, {9, 10,11,12}, 13,14,15,16}"
    got = evaluate(np.arange(7), entry="main", code=shader(more=more, body=body), args=args)
    assert got.tolist() == [-1, 4, 5, 8.5, 9, 12, 16]


def test_a_struct_is_filled_by_the_names_of_its_members():
    more = """struct Inner { N: f32 } struct P { n: f32, N: f32, v: vec2f, inner: Inner }
    @group(0) @binding(2) var<storage> p: P;"""
    code = shader(more=more, body="b[i] = a[i] * p.N + p.n + p.v.y * p.inner.N;")
    got = evaluate(X, entry="main", code=code, args="x,out,{N=2, v={1, 3}, inner.N=5}")
    assert (got == 2 * X + 15).all()


def test_the_directives_of_c_are_expanded(command):
    Path("ops").mkdir()
    Path("ops/common.tmpl").write_text("#define LESS -1\noverride k: f32;\n")
    body = "\n#ifdef TWICE\nb[i] = a[i] * k -LESS;\n#else\nb[i] = missing;\n#endif\n"
    Path("ops/a.wgsl").write_text('#include "common.tmpl"' + shader(size="WG", body=body))
    got = evaluate(X, entry="main", include="ops/a.wgsl", defines=["TWICE", "WG=32", "k=2"])
    assert (got == 2 * X + 1).all()
    words = ("--include", "ops/a.wgsl", "--entry", "main", "--ref", "x", "-DWG=32")
    assert "ops/a.wgsl:10: " in command.refusal("run", *words)
    Path("ops/a.wgsl").write_text("#import bevy_pbr::utils\n")
    assert "the file that your build makes" in command.refusal("run", *words)


@pytest.mark.parametrize("step", [1, -1, 0, None])
def test_an_array_longer_than_one_dispatch_is_split(step):
    count = 2 * min(open_adapter().limits["max-compute-workgroups-per-dimension"], 1 << 16) + 4096
    bits = (0x3F800000 + (step or 0) * np.arange(count * 2)).astype(np.uint32)
    if step is None:  # One word off, so that the adapter may not make them itself.
        bits[count // 2] += 1
    x = bits.view(np.float32)
    assert (evaluate(x, entry="main", code=shader(size="2")) == 2 * x).all()


@pytest.mark.parametrize(
    "words",
    [
        ("--entry", "main", "--code", shader(size="2048")),
        ("--entry", "main", "--code", shader(size="100000")),
        ("--entry", "main", "--code", shader(size="64, 64")),
        ("--entry", "main", "--code", shader(size="W * 2", more="override W = 8u;"), "-DW=1024"),
        ("--expr", "x", "--block", "2048"),
    ],
)
def test_a_workgroup_above_the_limit_gets_no_verdict(command, words):
    ran = command("check", "--language", "wgsl", "--ref", "2 * x", *words)
    limit = open_adapter().limits["max-compute-invocations-per-workgroup"]
    assert (ran.exit_code, ran.stdout) == (2, "")
    assert f"is {limit}. Lower it." in ran.stderr


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"code": shader(body="if (i != 5) { b[i] = a[i]; }")}, "never wrote 1 of"),
        ({"code": shader(), "args": "out,x"}, "cannot write there"),
        ({"code": shader(), "args": "x"}, r"1 value for 2 buffers \(a: array<f32>; b"),
        ({"code": shader(), "dtype": "f16"}, "x is f16. Set `dtype`"),
        ({"code": shader("vec3f")}, "gaps"),
        ({"code": shader(), "block": 32}, "64 threads, and `block` cannot"),
        ({"code": shader(), "entry": "mian"}, 'Did you mean "main"'),
        ({"code": shader(size="W", more="override W: u32;")}, "-D W=VALUE"),
        ({"code": shader(size="W", more="override W: u32;"), "defines": "W=1.5"}, "cannot hold"),
        ({"code": shader(size="W", more="const W = 8;"), "defines": "W=4"}, "Make it an override"),
        (
            {
                "code": shader(
                    more="var<workgroup> s: array<f32, 1 << 20>;", body="b[i] = s[i] + a[i];"
                )
            },
            "4194304 bytes of workgroup memory",
        ),
    ],
)
def test_a_wrong_launch_is_refused(keys, message):
    with pytest.raises(UsageError, match=message):
        evaluate(X, **{"entry": "main", **keys})


def test_another_output_and_an_idle_define_are_warned_of():
    more = "@group(0) @binding(2) var<storage, read_write> c: array<f32>;"
    code = shader(more=more, body="b[i] = a[i]; c[i] = 1;")
    keys = {"entry": "main", "args": "x,out,null", "defines": "TYPO=1", "ref": "x", **QUICK}
    (result,) = ulpcheck.audit(ulpcheck.Kernel(language="wgsl", code=code, **keys)).results
    assert [text[:28] for text in result.warnings] == [
        "-D TYPO has no effect: the s",
        "The shader also writes to c,",
    ]


@pytest.mark.parametrize("line", ["return x + missing;", "return x + 1u;", "return x +;"])
def test_an_error_is_at_the_users_own_line(command, line):
    Path("a.wgsl").write_text("/* one /* nested */\n comment */ fn one() -> f32 { return 1; }\n")
    text = f"diagnostic(off, derivative_uniformity);\r\nfn f(x: f32) -> f32 {{\r\n  {line}\r\n}}"
    Path("b.wgsl").write_bytes(text.encode("utf-8-sig"))
    files = ("--include", "a.wgsl", "--include", "b.wgsl")
    message = command.refusal("run", *files, "--expr", "f(x)", "--ref", "x")
    assert "\nb.wgsl:3: " in message and f"\n    {line}\n" in message


@pytest.mark.parametrize(
    "parameter", ["", "@builtin(local_invocation_index) lane: u32", "ids: Ids"]
)
def test_workgroup_memory_starts_as_zero(parameter):
    more = """
    override N = 8;
    struct Ids { @builtin(local_invocation_index) lane: u32 }
    struct Shared { count: atomic<u32>, m: mat2x2f }
    var<workgroup> shared_struct: Shared;
    var<workgroup> values: array<vec2f, N>;
    """
    body = """
    b[i] = a[i] + values[i % 8].y + shared_struct.m[1].x + f32(atomicLoad(&shared_struct.count));
    workgroupBarrier();
    values[i % 8].y = 1; shared_struct.m[1].x = 1; atomicAdd(&shared_struct.count, 1);
    """
    code = shader(more=more, body=body).replace("id: vec3u", f"id: vec3u, {parameter}")
    assert (evaluate(X, entry="main", code=code) == X).all()


SUM = """
@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;
@group(0) @binding(2) var<uniform> cols: u32;
var<workgroup> parts: array<f32, 32>;
@compute @workgroup_size(32)
fn main(@builtin(workgroup_id) row: vec3u, @builtin(local_invocation_index) lane: u32) {
    for (var i = lane; i < cols; i += 32) { parts[lane] += a[row.x * cols + i]; }
    for (var width = 16u; width > 0; width /= 2) {
        workgroupBarrier();
        if (lane < width) { parts[lane] += parts[lane + width]; }
    }
    if (lane == 0) { sums[row.x] = parts[0]; }
}
"""


@pytest.mark.parametrize("shape", [(3, 100), (70_000, 2)])
def test_a_row_kernel_sums_each_row(shape):
    kernel = declare(language="wgsl", code=SUM, entry="main", ref="x.sum(-1)")
    x = np.arange(shape[0] * shape[1], dtype=np.float32).reshape(shape)
    runner = open_builder().runner(kernel, kernel.builds[0])
    got, unwritten = row_outputs(runner, [x.view(np.uint32)], shape[:1], kernel.dtype)
    assert (got.view(np.float32) == x.sum(-1)).all() and not unwritten.any()


def test_the_gate_catches_a_harmful_edit(command):
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True)
    assert command("check", "--update", *QUICK_OPTIONS).exit_code == 0
    assert open_adapter().description in Path("ulpcheck.baseline").read_text()
    assert command("check", *QUICK_OPTIONS).exit_code == 0
    source = Path("activations.wgsl")
    source.write_text(source.read_text().replace("k = 9.0", "k = 4.0"))
    gate = command.report("check", *QUICK_OPTIONS)["gate"]
    failed = {each["kernel"] for each in gate["findings"] if each["level"] == "failure"}
    assert not gate["passed"] and failed == {"expm1", "elu"}


def test_languages_mix_in_a_config_and_are_never_compared(command):
    config = """
    mode = "precise"
    range = "1:2"
    samples = 2000
    search = 0
    kernels.first.expr = "x * 2"
    kernels.second = { expr = "x * 2", language = "wgsl" }
    """
    Path("ulpcheck.toml").write_text(config)
    results = command.report("check", "--update", "--backend", "emulator")["results"]
    assert [result["environment"]["backend"] for result in results] == ["emulator", "wgpu"]
    Path("ulpcheck.toml").write_text(config.replace('"wgsl"', '"cuda"'))
    (finding,) = command.report("check", "--backend", "emulator")["gate"]["findings"]
    assert (finding["level"], finding["kernel"]) == ("failure", "second")
    assert f"recorded with {open_adapter().family}" in finding["text"]
    assert "runs the language wgsl" in command.refusal("run", "first", "--backend", "wgpu")


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can hide its drivers.")
def test_with_no_adapter_the_error_says_what_to_install():
    hidden = ("VK_ICD_FILENAMES", "VK_DRIVER_FILES", "__EGL_VENDOR_LIBRARY_FILENAMES")
    ran = subprocess.run(
        [sys.executable, "-m", "ulpcheck", "eval", "--language", "wgsl", "--expr", "x", "1"],
        env=os.environ | dict.fromkeys(hidden, os.devnull),
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 3 and "apt-get install mesa-vulkan-drivers" in ran.stderr


@pytest.mark.gpu
@pytest.mark.parametrize("code", [{"expr": "exp(x)"}, {"entry": "main", "code": shader(size="96")}])
def test_the_gpu_and_the_cpu_judge_a_sweep_alike(code):
    kernel = ulpcheck.Kernel(language="wgsl", ref="np.exp(x)", range="-4:-0.25", **code)
    on_gpu, on_cpu = (
        ulpcheck.audit(kernel, exhaustive=True, backend=name).results[0]
        for name in ("cuda", "emulator")
    )
    assert (on_gpu.inputs, on_gpu.digest) == (4 * 2**23 + 1, on_cpu.digest)
