import pytest

from ulpcheck.errors import UsageError
from ulpcheck.model.location import Location
from ulpcheck.ptx.reader import read
from ulpcheck.ptx.syntax import Address, Group, Name, Number

TEXT = """\ufeff// A comment; with { marks.
.version 8.7
.target sm_90a, debug
.address_size 64
.extern .shared .align 16 .b8 pool[];
.global .align 8 .u16 table[2][2] = {{1, 0x10}, {-1, 010}};
.func unused();
.func (.param .b32 r) helper() { ret; }
.visible .entry scale(.param .u64 .ptr .global .align 1 in, .param .align 4 .b8 pair[8])
.reqntid 128, 1
{
    .reg .pred %p<2>; .reg .b32 %r<3>; .reg .v2 .f32 v;
    .loc 1 10 3
    { .reg .b32 %r1; again: mov.b32 %r1, 0f3F800000; @!%p1 bra again; }
    .loc 2 4 1, function_name $L__info_string0, inlined_at 1 10 3
    { again: ld.global.L1::evict_last.v2.f32 v, [ %r1 + -8 ]; }
    .pragma "nounroll";
    setp.lt.f32 %p0|%p1, v.y, -1.5e0;
    call.uni (%r2), helper, ();
}
.file 1 "main.cu"
.file 2 "ops.cuh", 1700000000, 42
.section .debug_str { $L__info_string0: .b8 102, 0 }
"""


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_declarations_are_read(ending):
    program = read(TEXT.replace("\n", ending))
    entry = program.entries["scale"]
    assert (program.target, entry.reqntid, entry.maxntid) == ("sm_90a", (128, 1), ())
    parameters = [(item.name, item.type, item.size, item.align) for item in entry.parameters]
    assert parameters == [("in", "u64", 8, 8), ("pair", "b8", 8, 4)]
    assert [item.value for item in program.variables["table"].initial] == [1, 16, -1, 8]
    assert [routine.name for routine in program.reachable("scale")] == ["scale", "helper"]


def test_names_resolve_to_the_innermost_braces():
    entry = read(TEXT).entries["scale"]
    move, jump, load, compare, _ = entry.instructions
    assert move.operands == (Name("%r1#1"), Number(0x3F800000, 32))
    assert (jump.guard, entry.labels[jump.operands[0].text]) == (Name("%p1", negated=True), 0)
    assert (load.name, load.line) == ("ld.global.L1::evict_last.v2.f32", 16)
    assert load.operands == (Group((Name("v.0"), Name("v.1"))), Address(Name("%r1"), -8))
    assert compare.operands[1:] == (Name("v.1"), Number(0xBFF8 << 48, 64))


def test_an_inlined_instruction_knows_its_caller():
    load = read(TEXT).entries["scale"].instructions[2]
    assert load.location == Location("ops.cuh", 4, Location("main.cu", 10))


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        (".version 8.7", "int main()", 2),
        ("0f3F800000;", "0f3F80000;", 14),
        ("-8 ];", "-8 ;", 16),
        ("-1.5e0;", "-1.5e0", 19),
        (".b8 102, 0 }", "", 23),
        ("v.y", "{" * 500, 18),
    ],
)
def test_malformed_ptx_is_an_error_that_names_the_line(old, new, line):
    with pytest.raises(UsageError, match=f"PTX line {line}:"):
        read(TEXT.replace(old, new))
