"""Every instruction that a pass puts in keeps the source line of the one that it stands for."""

from collections import defaultdict

from ulpcheck.model.location import Location
from ulpcheck.ptx.contraction import match_assembler
from ulpcheck.ptx.expansion import expand
from ulpcheck.ptx.flatten import flatten
from ulpcheck.ptx.fusion import fusions
from ulpcheck.ptx.reader import read
from ulpcheck.toolchain.assembler import machine_code

TEXT = """.version 8.0
.target sm_90
.address_size 64
.file 1 "k.cu"
.func (.reg .f32 square) squared(.reg .f32 v) {
    .loc 1 1 0
    mul.f32 square, v, v;
    .loc 1 2 0
    ret;
}
.func (.param .f32 result) quotient(.param .f32 top) {
    .reg .f32 v;
    .loc 1 3 0
    ld.param.f32 v, [top];
    .loc 1 4 0
    div.full.f32 v, 0f40400000, v;
    .loc 1 5 0
    st.param.f32 [result], v;
}
.entry k(.param .u64 a) {
    .reg .b64 p; .reg .f32 x, y, z, w; .reg .pred q; .param .f32 given, taken;
    .loc 1 10 0
    ld.param.u64 p, [a];
    ld.global.v2.f32 {x, y}, [p];
    .loc 1 11 0
    call (x), squared, (x);
    .loc 1 12 0
    st.param.f32 [given], x;
    call (taken), quotient, (given);
    ld.param.f32 x, [taken];
    .loc 1 13 0
    mul.f32 z, y, y;
    .loc 1 14 0
    sub.f32 w, z, x;
    .loc 1 15 0
    setp.gt.f32 q, y, 0f00000000;
    @q st.global.f32 [p], w;
}
"""
FLAT = {
    1: {"mul"},
    2: {"bra"},
    3: {"mov"},
    4: {"div"},
    5: {"mov"},
    10: {"ld"},
    11: {"mov"},
    12: {"mov"},
    13: {"mul"},
    14: {"sub"},
    15: {"setp", "bra", "st"},
}
DIVISION = {"abs", "setp", "selp", "mul", "rcp"}


def opcodes_by_line(kernel):
    found = defaultdict(set)
    for item in kernel.instructions:
        assert item.location.file == "k.cu"
        found[item.location.line].add(item.opcode)
    return found


def test_flattening_and_expansion_keep_lines():
    kernel = flatten(read(TEXT), "k")
    assert opcodes_by_line(kernel) == FLAT
    expand(kernel)
    assert opcodes_by_line(kernel) == FLAT | {4: DIVISION}


def test_a_fused_sum_is_on_the_line_of_the_sum():
    text = TEXT.replace("sub.f32 w, z, x", "add.rn.f32 x, x, y; sub.f32 w, z, x")
    program = read(text)
    kernel = flatten(program, "k")
    assert match_assembler(kernel, lambda: machine_code(text, program, "sm_90", True)) == []
    fused = {4: DIVISION, 13: {"mov", "mul"}, 14: {"add", "neg", "fma"}}
    assert opcodes_by_line(kernel) == FLAT | fused
    assert [item.location for item in fusions(program, "k", dict)] == [Location("k.cu", 14)]
