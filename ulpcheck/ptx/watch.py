"""Makes a kernel note each instruction at which a NaN or an infinity is born.

One is born where a result is NaN and no operand is, or is infinite and every operand is finite.
The kernel gains a last parameter, the log. That has a row for each watched instruction, which gets
the result and the operands of a birth, and then a row whose first word says which to heal. To heal
a birth is to give 0 for its NaN, or a large number for its infinity.
"""

import re
from dataclasses import dataclass

from ulpcheck.floats.dtypes import DTYPES, F32, F64, Dtype
from ulpcheck.ptx.edit import splice, without_line_info
from ulpcheck.ptx.lift.floats import ARITHMETIC
from ulpcheck.ptx.lift.steps import to_bits
from ulpcheck.ptx.outline import TextSpan
from ulpcheck.ptx.reader import read
from ulpcheck.ptx.syntax import FLOAT_TYPES, TYPE_BITS, Instruction, Routine

ROW_BYTES = 32
# The word that heals no birth, and the one that heals all. A row's number heals all but its own.
HEAL_NONE, HEAL_ALL = -2, -1

_EXACT = ("neg", "abs", "min", "max")
_LOG = "ulpcheck_log"
# About the square root of each type's largest value, so that the next step does not overflow too.
_LARGE = {"f16": 2.0**7, "bf16": 2.0**60, "f32": 2.0**60, "f64": 2.0**500}


@dataclass(frozen=True)
class Site:
    """A watched instruction. Each half of a pair is watched alike, and they share a row."""

    instruction: Instruction
    kind: str  # Of its result, such as f32 or f16x2.
    operand_kind: str

    @property
    def dtype(self) -> str:
        return self.kind.removesuffix("x2")

    @property
    def operand_dtypes(self) -> tuple[str, ...]:
        count = 1 if self.instruction.opcode == "cvt" else len(self.instruction.operands) - 1
        return (self.operand_kind.removesuffix("x2"),) * count

    @property
    def logged_as(self) -> Dtype:
        return F64 if self.operand_kind == F64.name else F32


def _site(item: Instruction) -> Site | None:
    """The site of an instruction that can give birth."""
    kinds = [word for word in item.modifiers if word.removesuffix("x2") in FLOAT_TYPES]
    if item.opcode == "cvt":
        narrows = len(kinds) == 2 and kinds[0] != kinds[1] and kinds[1] in ("f32", "f64")
        return Site(item, *kinds) if narrows and kinds[0] != "f64" else None
    is_arithmetic = kinds and item.opcode in ARITHMETIC and item.opcode not in _EXACT
    return Site(item, kinds[0], kinds[0]) if is_arithmetic else None


def _widened(target: str, operand: str, kind: str, lane: int, wide: Dtype) -> str:
    """Instructions that put an operand, or one half of a pair, into a register of the wide type."""
    dtype = kind.removesuffix("x2")
    if dtype == wide.name == kind:
        return f"mov.b{wide.bits} {target}, {operand};"
    own = f"%w_{dtype}_{lane if dtype != kind else 0}"
    whole = own if dtype == kind else f"{{%w_{dtype}_0, %w_{dtype}_1}}"
    convert = f"mov.b{wide.bits}" if dtype == wide.name else f"cvt.{wide.name}.{dtype}"
    return f"mov.b{TYPE_BITS[kind]} {whole}, {operand}; {convert} {target}, {own};"


def _after(site: Site, target: str, lane: int, row: int) -> list[str]:
    """Instructions that look at one lane's result, note a birth, and heal it if asked to."""
    wide, dtype, guard = site.logged_as, site.dtype, site.instruction.guard
    bits, infinity, size = wide.bits, wide.infinity_bits, wide.sign_bit - 1
    operands = [f"%w_in{lane}_{at}" for at in range(len(site.operand_dtypes))]
    lines = [f"mov.b{bits} %w_most, {infinity - 1:#x};"]
    for operand in operands:
        lines.append(f"and.b{bits} %w_size, {operand}, {size:#x};")
        lines.append(f"max.u{bits} %w_most, %w_most, %w_size;")
    lines += [
        _widened("%w_out", target, site.kind, lane, wide),
        f"and.b{bits} %w_size, %w_out, {size:#x}; min.u{bits} %w_size, %w_size, {infinity + 1:#x};",
        f"setp.gt{'.and' if guard else ''}.u{bits} %w_born, %w_size, %w_most",
        f", {'!' if guard.negated else ''}{guard.text.partition('#')[0]};" if guard else ";",
    ]
    values, step = ["%w_out", *operands * 3][:4], 128 // bits
    for at in range(0, len(values), step):
        place, stored = ROW_BYTES * row + at * bits // 8, ", ".join(values[at : at + step])
        lines.append(f"@%w_born st.global.v{step}.b{bits} [%w_log+{place}], {{{stored}}};")
    own = f"%w_{dtype}_{lane}"
    whole = own if dtype == site.kind else f"{{%w_{dtype}_0, %w_{dtype}_1}}"
    narrow = f"mov.b{bits}" if dtype == wide.name else f"cvt.rn.{dtype}.{wide.name}"
    return [
        *lines,
        f"and.pred %w_born, %w_born, %w_heals; setp.ne.and.s32 %w_born, %w_spared, {row}, %w_born;",
        f"and.b{bits} %w_out, %w_out, {wide.sign_bit:#x};",
        f"or.b{bits} %w_out, %w_out, {to_bits(_LARGE[dtype], wide.name):#x};",
        f"setp.eq.u{bits} %w_infinite, %w_size, {infinity:#x};",
        f"selp.b{bits} %w_out, %w_out, 0, %w_infinite; {narrow} {own}, %w_out;",
        f"@%w_born mov.b{TYPE_BITS[site.kind]} {target}, {whole};",
    ]


def _watched(site: Site, statement: str, row: int) -> str:
    """An instruction between those that keep its operands and those that look at its result."""
    after_name = statement.rstrip(";").partition(site.instruction.name)[2]
    target, *sources = (text.strip() for text in after_name.split(","))
    lanes = [sources] * (1 if site.dtype == site.kind else 2)
    if site.instruction.opcode == "cvt":  # A pair is made of two operands, the upper half first.
        lanes = [[source] for source in reversed(sources)]
    wide, dtypes = site.logged_as, sorted({site.dtype, *site.operand_dtypes})
    lines = [
        f".reg .b{wide.bits} %w_most, %w_size, %w_out, %w_in0_<3>, %w_in1_<3>;",
        ".reg .pred %w_born, %w_infinite;",
        *(f".reg .b{DTYPES[own].bits} %w_{own}_<2>;" for own in dtypes),
    ]
    for lane, own in enumerate(lanes):
        for at, source in enumerate(own):
            lines.append(_widened(f"%w_in{lane}_{at}", source, site.operand_kind, lane, wide))
    lines.append(statement)
    for lane in range(len(lanes)):
        lines += _after(site, target, lane, row)
    return f"{{ {' '.join(lines)} }}"


def _opening(ptx: str, routine: Routine, is_entry: bool, rows: int) -> list[tuple[TextSpan, str]]:
    """The edits with which a routine finds the log. The entry passes it on through a variable."""
    header = ptx.rindex(".entry" if is_entry else ".func", 0, routine.instructions[0].offset)
    body = ptx.index("{", header) + 1
    find = f"ld.global.u64 %w_log, [{_LOG}];"
    if is_entry:
        find = f"ld.param.u64 %w_log, [{_LOG}_parameter]; cvta.to.global.u64 %w_log, %w_log;"
        find += f" st.global.u64 [{_LOG}], %w_log;"
    start = (
        f"\n.reg .b64 %w_log; .reg .b32 %w_spared; .reg .pred %w_heals; {find} "
        f"ld.global.s32 %w_spared, [%w_log+{ROW_BYTES * rows}]; "
        f"setp.ne.s32 %w_heals, %w_spared, {HEAL_NONE};"
    )
    edits = [(TextSpan(body, body), start)]
    if is_entry:
        end = ptx.index(")", header)
        edits.append((TextSpan(end, end), f", .param .u64 {_LOG}_parameter"))
    return edits


def with_watch(ptx: str, entry: str) -> tuple[str, list[Site]]:
    """The module with an entry's arithmetic watched, and the site of each row of the log."""
    routines = [own for own in read(ptx).reachable(entry) if own.instructions]
    sites = [site for own in routines for item in own.instructions if (site := _site(item))]
    edits = [edit for own in routines for edit in _opening(ptx, own, own.name == entry, len(sites))]
    for row, site in enumerate(sites):
        span = TextSpan(site.instruction.offset, site.instruction.end)
        edits.append((span, _watched(site, ptx[span.start : span.end], row)))
    text = without_line_info(splice(ptx, edits))
    declared = rf"\g<0>\n.global .align 8 .u64 {_LOG};"
    return re.sub(r"\.address_size\s+64", declared, text, count=1), sites
