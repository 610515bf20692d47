import ctypes
import ctypes.util
import platform
import random
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ulpcheck.backends.device import Launch
from ulpcheck.backends.emulator.device import Emulator
from ulpcheck.errors import BackendError, UlpcheckError, UsageError
from ulpcheck.ptx import layout
from ulpcheck.toolchain import assembler
from ulpcheck.toolchain.nvrtc import Module

COUNT_UP = "mad.wide.u32 d0, i, 4, p; ld.global.u32 r2, [d0]; add.u32 r2, r2, 1; st.u32 [d0], r2;"
ZEROS = np.zeros(64, np.int32)
FUSABLE = "ld.global.v2.f32 {r2, r3}, [p]; mul.f32 r4, r2, r2; sub.f32 r5, r4, r3; st.f32 [p], r5;"


def test_repeats_run_in_order_and_resume_after_each_slice(emulator, ptx):
    count = emulator.load(ptx(COUNT_UP), "k")
    triple = emulator.load(ptx(COUNT_UP.replace("add.u32 r2, r2, 1", "mul.lo.u32 r2, r2, 3")), "k")

    def work(repeat):
        array = emulator.zeros(96 * 999, np.uint32)
        emulator.run([Launch(f, 999, 96, (array,)) for f in (count, triple)], repeat)
        return set(array.tolist())

    repeats = [0, 1, layout.SLICE_STEPS // (999 * 6 * 32)]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, repeats)) == [{(3 ** (n + 1) - 3) // 2 % 2**32} for n in repeats]


def test_a_second_load_translates_nothing(emulator, ptx, launch, monkeypatch, tmp_path):
    def cached_files():
        """A translation is always stored, as a new file even if its name is an old one."""
        return {path: path.stat().st_ino for path in tmp_path.rglob("*") if path.is_file()}

    monkeypatch.setenv("ULPCHECK_CACHE_DIR", str(tmp_path))
    launch(emulator, ptx(COUNT_UP), ZEROS)
    first = cached_files()
    assert (launch(emulator, ptx(COUNT_UP), ZEROS) == 1).all()
    assert cached_files() == first
    launch(emulator, ptx(COUNT_UP.replace("r2, 1;", "r2, 2;")), ZEROS)
    assert len(cached_files()) > len(first)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("L: bra L;", "does not seem to end"),
        ("L: ld.volatile.u32 r2, [p]; setp.eq.u32 q0, r2, i; @q0 bra L;", "does not seem to end"),
        ("setp.eq.u32 q0, i, 40; @q0 trap;", "trapped"),
        ("ld.shared.u32 r2, [r1];", "out of bounds"),
        ("bar.sync 16;", "barrier past 15"),
        (".shared .b64 s; mbarrier.init.shared.b64 [s], 1;", "barriers in memory"),
        ("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {d0,d1},{d2},{d3},{d4,d5};", "tensor"),
        ("mov.u32 r2, %clock;", "%clock"),
        ("vadd.u32.u32.u32 r2, r1, r1;", "vadd"),
        ("fma.rn.oob.f16 h0, h1, h1, h1;", r"modifier \.oob"),
        ("vadd.u32.u32.u32 r2, r1.b0, r1.h1;", r"PTX line 7, 'vadd.u32.u32.u32 r2, r1.b0"),
        ("vmad.s32.s32.s32 r2, -r1, r1, r1;", "negated operands"),
        (".local .b32 t[4]; mov.u64 d0, t[1];", "array elements"),
        ("mov.v4.u32 {r2, r3, r4, r5}, %tid;", r"PTX line 7, 'mov.v4"),
        ("call vprintf, ();", "calls to vprintf"),
    ],
)
def test_what_cannot_run_is_named(emulator, ptx, launch, body, message):
    with pytest.raises(BackendError, match=message):
        launch(emulator, ptx(body), ZEROS)


def test_recursion_is_refused_but_only_where_it_is_used(emulator, ptx, launch):
    others = ".extern .shared .b8 pool[]; .func f() { call f, (); } .entry other() { bar.sync 0; }"
    assert (launch(emulator, ptx(COUNT_UP, others), ZEROS) == 1).all()
    with pytest.raises(BackendError, match="recursion"):
        emulator.load(ptx("call f, ();", others), "k")


@pytest.mark.parametrize(
    "body",
    ["add.u32 r2, r1;", "add.u32 r2, r1, x;", "bra nowhere;", "add.u64 d0, r1, 1;", "@r1 ret;"],
)
def test_a_malformed_instruction_is_a_usage_error(emulator, ptx, body):
    with pytest.raises(UsageError, match="PTX line 7"):
        emulator.load(ptx(body), "k")


def test_ptx_newer_than_the_assembler_is_not_called_malformed(emulator, ptx):
    text = ptx("add.f32x2.f16x2.f32x2 d0, r1, d1;").ptx.replace(".version 8.0", ".version 99.0")
    with pytest.raises(BackendError, match=r"does not support .* line 7, 'add\.f32x2"):
        emulator.load(Module(text), "k")


def test_damaged_ptx_gives_only_our_own_errors(emulator, cuda, launch):
    text = cuda(
        "__device__ __noinline__ float f(float* p, int n) { return p[n & 1] / 3; }"
        "KERNEL(float* x) { float v[2] = {x[I], 1}; atomicAdd(x, __expf(f(v, I))); }",
        "--use_fast_math",
    ).ptx
    tokens = re.findall(r"\s+|[\w%$]+|.", text[text.index(".version") :])
    words, refused = [at for at, token in enumerate(tokens) if token.strip()], 0
    for seed in range(100):
        rng, damaged = random.Random(seed), list(tokens)
        damaged[rng.choice(words)] = rng.choice(["", "_", "0", tokens[rng.choice(words)]])
        try:
            launch(emulator, Module("".join(damaged)), ZEROS)
        except UlpcheckError:
            refused += 1
    assert refused > 60


def test_a_launch_must_fit_its_entry(emulator, ptx, launch):
    module = Module(ptx(COUNT_UP).ptx.replace(") {", ") .maxntid 16, 2, 1 {"))
    assert emulator.load(module, "k").max_block == 32
    with pytest.raises(BackendError, match="1 to 32 threads"):
        launch(emulator, module, ZEROS, grid=1, block=64)
    with pytest.raises(UsageError, match="takes 1 arguments, not 2"):
        launch(emulator, module, ZEROS, ZEROS)
    with pytest.raises(UsageError, match="8 bytes"):
        launch(emulator, module, np.int32(1))
    with pytest.raises(UsageError, match=r'no entry "kk"\. Did you mean "k"'):
        emulator.load(module, "kk")


@pytest.mark.skipif(platform.machine() != "x86_64" or platform.libc_ver()[0] != "glibc", reason="")
def test_the_hosts_flush_to_zero_is_ignored_and_kept(emulator, ptx, launch):
    module = ptx("ld.global.f32 r2, [p]; mul.rz.f32 r3, r2, 0f3F000000; st.f32 [p+4], r3;")
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    before, during = (ctypes.c_uint32 * 8)(), (ctypes.c_uint32 * 8)()
    libm.fegetenv(before)
    try:
        # The last word is MXCSR: flush to zero, and subnormals are zero.
        libm.fesetenv((ctypes.c_uint32 * 8)(*before[:7], before[7] | 0x8040))
        got = launch(emulator, module, np.uint32([7, 0]))
        libm.fegetenv(during)
    finally:
        libm.fesetenv(before)
    assert got[1] == 3
    assert during[7] & 0xFFC0 == before[7] & 0xFFC0 | 0x8040


def test_ptx_with_no_cubin_is_fused_as_the_driver_would(emulator, ptx, launch):
    start = np.float32([1 + 2.0**-12, 1 + 2.0**-11])
    # One thread, since a second could read what the first has written.
    assert launch(emulator, ptx(FUSABLE), start, grid=1, block=1)[0] == 2.0**-24
    assert launch(emulator, ptx(FUSABLE.replace("mul", "mul.rn")), start, grid=1, block=1)[0] == 0


def test_a_fusion_that_cannot_be_checked_is_warned_of(emulator, ptx, monkeypatch, tmp_path):
    monkeypatch.setenv("ULPCHECK_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("cuda.pathfinder.find_nvidia_binary_utility", lambda _: None)
    monkeypatch.setattr(assembler.shutil, "which", lambda *_, **__: None)
    (warning,) = emulator.load(ptx(FUSABLE), "k").warnings
    assert "may differ from the hardware" in warning
    assert "nvdisasm" in warning
    monkeypatch.undo()
    monkeypatch.setenv("ULPCHECK_CACHE_DIR", str(tmp_path))
    assert not emulator.load(ptx(FUSABLE), "k").warnings


def test_another_architecture_is_warned_of(ptx):
    assert "sm_80" in Emulator("sm_80").load(ptx(COUNT_UP), "k").warnings[0]


def test_ptx_in_tritons_style_runs(emulator, ptx, launch):
    body = """.loc 1 8 20
        mad.wide.s32 d0, i, 8, p; setp.lt.s32 q0, i, 20;
        // begin inline asm
        mov.u64 d1, 0x0; createpolicy.fractional.L2::evict_last.b64 d1, 1.0;
        mov.u32 r2, 0; mov.u32 r3, 0;
        @q0 ld.global.L1::evict_last.L2::cache_hint.v2.b32 { r2, r3 }, [ d0 + 0 ], d1;
        neg.f32 r4, r3;
        @q0 st.global.v2.b32 [ d0 + 0 ], { r4, r2 };"""
    start = np.arange(40, dtype=np.float32).reshape(-1, 2)
    assert (launch(emulator, ptx(body), start) == start[:, ::-1] * [-1, 1]).all()


@pytest.mark.parametrize(
    ("options", "warns"),
    [("", False), ("-maxrregcount 32", False), ("-g", True), ("-O 1", True), ("-Ofc max", True)],
)
def test_code_that_is_not_fully_optimised_is_warned_of(emulator, ptx, options, warns):
    module = Module(ptx(COUNT_UP).ptx, assembler_options=options)
    assert any("optimised" in text for text in emulator.load(module, "k").warnings) == warns
