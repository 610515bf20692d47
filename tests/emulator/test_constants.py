"""Constant expressions. Each value is the one that ptxas 13.0 gives."""

import numpy as np
import pytest

from ulpcheck.backends.cuda import Gpu
from ulpcheck.errors import BackendError, UsageError
from ulpcheck.ptx.reader import read
from ulpcheck.toolchain.link import to_cubin
from ulpcheck.toolchain.nvrtc import Module

HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"
INTEGERS = {
    "(1<<4)+3": 19,
    "1+2*3-8/2": 3,
    "10-4-3": 3,
    "1<<2+1": 8,
    "1|6^3&5": 7,
    "2<3==1": 1,
    "(3>=3)+(3<=2)+(3!=3)+(4>3)": 2,
    "1||0&&0": 1,
    "5&&7": 1,
    "!0+!7": 1,
    "- -+4": 4,
    "0?1:0?2:3": 3,
    "-7/2": -3,
    "-8/2U": 2**63 - 4,
    "-7 % 3": 0,
    "7 % -3": 7,
    "(7 % 4)-4<0": 0,
    "~0>>1": 2**63 - 1,
    "-8>>1U": -4,
    "1<<65": 2,
    "-1<0U": 0,
    "0xffffffffffffffff>>63": 1,
    "(.s64)0xffffffffffffffff>>63": -1,
    "(.u64)-1>>63": 1,
    "(1?-1:1U)<0": 1,
    "0x7fffffffffffffff*2+4": 2,
    "0b101+010+WARP_SZ": 45,
    "1.0<2.0": 1,
}
DOUBLES = {".5": 0.5, "1.0/3.0": 1 / 3, "-(1.5+2e-1)*0d4000000000000000": -3.4, "+1.": 1.0}


def table(kind, expressions):
    return f"{HEADER}.visible .global .{kind} t[] = {{{', '.join(expressions)}}};"


@pytest.mark.parametrize(
    ("kind", "cases", "due"),
    [
        ("u64", INTEGERS, np.uint64([value % 2**64 for value in INTEGERS.values()])),
        ("f64", DOUBLES, np.float64(list(DOUBLES.values())).view(np.uint64)),
    ],
)
def test_an_expression_has_the_assemblers_value(kind, cases, due):
    text = table(kind, cases)
    got = [item.value % 2**64 for item in read(text).variables["t"].initial]
    assert dict(zip(cases, got, strict=True)) == dict(zip(cases, due.tolist(), strict=True))
    user = ".entry k(.param .u64 a) { .reg .b64 p; ld.param.u64 p, [a]; .reg .b64 d;"
    user += "mov.u64 d, t; st.u64 [p], d; }\0"
    assert due.tobytes() in to_cubin("PTX", [(text + user).encode()], ["-arch=sm_90"], "failed")


@pytest.mark.parametrize("text", ["1/0", "1 % 0", "1.0+2", "~1.0", "(1+2", "1?2", "1+", "1?1.0:2"])
def test_a_wrong_expression_is_an_error_that_names_the_line(text):
    with pytest.raises(UsageError, match="PTX line 4:"):
        read(table("u64", [text]))


def test_endless_brackets_are_refused():
    with pytest.raises((UsageError, BackendError), match="PTX line 4"):
        read(table("u64", ["(" * 2000 + "1" + ")" * 2000]))


def test_expressions_stand_wherever_a_number_does(backend, emulator, ptx, launch):
    body = """add.u32 r2, i, (1<<4)+3; st.global.u32 [p+2*2-4], r2;
        call (r3), twice, ((1+2)*2); st.global.u32 [p+(1<<2)], r3;
        mov.f32 r4, 1.0/4.0; cvt.rzi.u32.f32 r4, r4; selp.u32 r4, WARP_SZ/2, r4, !0;
        st.global.u32 [p+8], r4; ld.global.u32 r5, [t+4*1]; st.global.u32 [p+12], r5;"""
    before = """.global .u32 t[2] = {1, ~0>>60};
        .func (.reg .b32 y) twice(.reg .b32 x) { add.u32 y, x, x; ret; }"""
    text, device = ptx(body, before).ptx, emulator if backend == "emulator" else Gpu()
    cubin = to_cubin("PTX", [text.encode() + b"\0"], [f"-arch={device.arch}"], "failed")
    got = launch(device, Module(text, cubin=cubin), np.zeros(4, np.uint32), grid=1, block=1)
    assert got.tolist() == [19, 12, 16, 15]
