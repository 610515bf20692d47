"""LLVM picks other instructions for each processor, and all must give the same bits."""

import platform
from dataclasses import replace

import numpy as np
import pytest

from tests.emulator import cases
from ulpcheck.backends.emulator import native
from ulpcheck.backends.emulator.device import Emulator
from ulpcheck.backends.emulator.host import Host
from ulpcheck.backends.emulator.ir import Value
from ulpcheck.backends.emulator.native import this_host
from ulpcheck.errors import BackendError

x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="These are x86-64 processors.")
COPY_SIGN = """KERNEL(float* p) {
    float x = p[I];
    p[I] = x < 0.0004f ? x : copysignf(x / (x + 2.0f), x);
}"""


def test_a_sign_is_copied_under_a_branch(any_emulator, cuda, launch):
    x = np.linspace(-1, 3, 64, dtype=np.float32)
    due = np.where(x < 0.0004, x, x / (x + 2))
    assert (launch(any_emulator, cuda(COPY_SIGN), x) == due).all()


@pytest.mark.parametrize("kind", ["unsigned", "unsigned long long"])
def test_bits_are_merged_under_a_select_whichever_operand_is_kept(emulator, cuda, launch, kind):
    source = f"""KERNEL({kind}* p) {{
        {kind} a = p[I], b = p[I + 64], m = 0x49f94fb6;
        p[I] = a < b ? a & m | b & ~m : a;
        p[I + 64] = a & 2 ? b & m << 1 | a & ~(m << 1) : a;
    }}"""
    start = np.random.PCG64(0).random_raw((2, 64)).astype("u8" if "long" in kind else "u4")
    (a, b), m = start, start.dtype.type(0x49F94FB6)
    due = [np.where(a < b, a & m | b & ~m, a), np.where(a & 2, b & m << 1 | a & ~(m << 1), a)]
    assert (launch(emulator, cuda(source), start) == due).all()


def test_one_variable_gives_eight_lanes_and_code_of_their_own(cuda, launch, monkeypatch, tmp_path):
    monkeypatch.setenv("ULPCHECK_CACHE_DIR", str(tmp_path))
    monkeypatch.delenv("ULPCHECK_NO_AVX512", raising=False)
    # Threads that run together all read the cell before any writes it, so it counts the vectors.
    module = cuda("KERNEL(volatile int* p) { *p = *p + 1; }")
    assert launch(Emulator(), module, np.int32([0]))[0] == 64 // this_host().lanes
    monkeypatch.setenv("ULPCHECK_NO_AVX512", "1")
    assert launch(Emulator(), module, np.int32([0]))[0] == 8


def test_code_runs_without_jitlink_as_on_windows(emulator, monkeypatch):
    case = cases.Case(("sinf(x)", "__fdiv_rd(x, y)", "__expf(y)"), ("f32", "f32"), "f32")
    module = case.compile("sm_90")
    due, _ = case.run(emulator, module, 2048)
    monkeypatch.delattr(native, "_linker")
    got, _ = case.run(Emulator(host=replace(this_host(), mcjit=True)), module, 2048)
    assert (got == due).all()


@x86
def test_code_that_fences_do_not_mend_is_refused(cuda, monkeypatch, tmp_path):
    monkeypatch.setenv("ULPCHECK_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(Value, "fenced", lambda value: value)
    host = Host(this_host().triple, "skylake-avx512", "+avx512f,+avx512dq")
    with pytest.raises(BackendError, match="masked vpternlog"):
        Emulator(host=host).load(cuda(COPY_SIGN), "k")


@x86
@pytest.mark.parametrize("index", range(6))
def test_random_selections_give_the_same_bits_on_older_processors(emulator, index):
    older = ["x86-64", *["haswell"] * this_host().avx512]
    others = {cpu: Emulator(host=Host(this_host().triple, cpu, "")) for cpu in older}
    case = list(cases.selections(6, 0))[index]
    assert list(cases.differences(case, emulator, others)) == []


def test_a_hot_launch_gives_the_same_bits(any_emulator):
    rows = ("sinf(x)", "__fdiv_rd(x, y)", "__fmaf_rz(x, y, x)", "__expf(y)", "__log2f(x)")
    case = cases.Case(rows, ("f32", "f32"), "f32")
    module = case.compile("sm_90")
    due, got = (case.run(any_emulator, module, 2048, hot)[0] for hot in (False, True))
    assert (got == due).all()
