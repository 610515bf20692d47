"""Edits to PTX text. Baselines hash the results, so the tests compare them to the character."""

import pytest

from ulpcheck.ptx import edit, outline

HEADER = ".version 8.7\n.target sm_90\n.address_size 64\n"


def module(body):
    return f"{HEADER}.entry k() {{\n.reg .b32 a; .reg .pred p;\n{body}\n}}\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("mul.f32 a, a, a;", "mul.rn.f32 a, a, a;"),
        ("@!p  sub.ftz.sat.f32\ta,a,a; // sum", "@!p  sub.rn.ftz.sat.f32\ta,a,a; // sum"),
        ("{add.bf16x2 a,a,a;\n}", "{add.rn.bf16x2 a,a,a;\n}"),
        ("add .f32 a, a, a;", "add.rn .f32 a, a, a;"),
        ("mul.rz.f32 a, a, a; add.s32 a, a, a; fma.rn.f32 a, a, a, a; /* mul.f32 */", None),
    ],
)
def test_rounding_is_added_only_to_float_products_and_sums_that_have_none(before, after):
    assert edit.with_explicit_rounding(module(before)) == module(after or before)


def test_an_instruction_can_become_several():
    def by_reciprocal(item, statement):
        return "rcp.approx.f32 a, a; mul.f32 a, a, a;" if item.opcode == "div" else statement

    text = module("L: div.rn.f32 a,\n a, a; // div.rn.f32\n@p bra L;")
    expected = module("L: rcp.approx.f32 a, a; mul.f32 a, a, a; // div.rn.f32\n@p bra L;")
    assert edit.rewrite_instructions(text, by_reciprocal) == expected


def test_only_a_full_divide_becomes_approximate():
    body = "div.{}.ftz.f32 a, a, a; div.rn.f32 a, a, a; // div.full.f32"
    assert edit.with_approximate_divide(module(body.format("full"))) == module(
        body.format("approx")
    )


def test_other_entries_go_whole_even_if_the_reader_does_not_know_their_code():
    kept = ".visible .entry kept() {\n{ ret; }\n}\n"
    text = (
        f"{HEADER}\n\t// .globl\tother\n.visible .entry other();\n"
        f".weak .entry other(.param .u64 a) {{ {{ a new form; }} // }}\n /* }} */ }}\n\n{kept}"
    )
    assert [name for name, _ in outline.entries(text)] == ["other", "other", "kept"]
    assert edit.with_only_entry(text, "kept") == HEADER + kept


def test_line_information_goes_and_line_numbers_can_stay():
    code = module("\t.loc 1 2 3\n.local .b32 v;")
    text = code + '.file 1 "/a/b.cu"\n\t.section .debug_str\n{\n.b8 0\n}\n'
    bare = module("\n.local .b32 v;")
    assert edit.without_line_info(text) == bare + "\n\n"
    assert edit.without_line_info(text, keep_line_numbers=True) == bare + "\n\n\n\n\n"


@pytest.mark.parametrize(("newest", "expected"), [((8, 5), "8.5"), ((8, 10), "8.7")])
def test_a_version_is_only_lowered(newest, expected):
    comment = "/*\n.version 9.9 */\n"
    edited = edit.with_version_at_most(comment + HEADER, newest)
    assert edited == comment + HEADER.replace("8.7", expected)


def test_one_name_stays_exported():
    text = "{0} .func f2() {{ call f; }}\n.visible .func f() {{ }}\n{1} .global .b32 v;\n"
    assert edit.with_only_export(text.format(".weak", ".common"), "f") == text.format("", "")
