"""Writes a kernel that takes the steps of a formula, and stores the result of each.

Each step is the debug build's own instruction or call, so it rounds, flushes and approximates as
the kernel does. A debug build fuses nothing, so each thread is told which sums to fuse.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ulpcheck.floats.dtypes import DTYPES
from ulpcheck.model.formula import CONDITION, Formula, Operation
from ulpcheck.ptx.edit import without_line_info
from ulpcheck.ptx.lift.steps import to_bits
from ulpcheck.ptx.reader import read
from ulpcheck.ptx.syntax import callee, names

ENTRY = "ulpcheck_replay"
WORD_BYTES = 8  # Each argument, switch and result has a word of its own.

# Only an instruction that names no rounding may be fused.
_PLAIN = re.compile(r"(mul|add|sub)((?:\.ftz)?\.b?f\d+) ")


@dataclass(frozen=True)
class Fusion:
    """A sum that the compiler may join with the product in one of its operands."""

    sum: int
    position: int
    product: int
    negated: bool  # The operand is the product's negative.


def possible_fusions(formula: Formula) -> list[Fusion]:
    steps, found = formula.steps, []
    for index, step in enumerate(steps):
        if step.op in ("add", "subtract") and _PLAIN.match(step.ptx):
            # Of two products the compiler takes the first, so that comes last and wins.
            for position, operand in reversed(list(enumerate(step.operands))):
                negated = steps[operand].op == "negative"
                product = steps[operand].operands[0] if negated else operand
                if steps[product].op == "multiply" and _PLAIN.match(steps[product].ptx):
                    found.append(Fusion(index, position, product, negated))
    return found


def _register_type(step: Operation) -> str:
    return "pred" if step.dtype == CONDITION else f"b{max(DTYPES[step.dtype].bits, 16)}"


def _computed(index: int, step: Operation, arguments: Sequence[str]) -> str:
    kind = _register_type(step)
    if step.op == "variable":
        offset = WORD_BYTES * arguments.index(step.written)
        return f"ld.global.{kind} %step{index}, [%inputs+{offset}];"
    if step.op == "number":
        return f"mov.{kind} %step{index}, {to_bits(step.value, step.dtype):#x};"
    text = _PLAIN.sub(r"\1.rn\2 ", step.ptx, count=1) if _PLAIN.match(step.ptx) else step.ptx
    text = re.sub(r"%in(\d)", lambda found: f"%step{step.operands[int(found[1])]}", text)
    return text.replace("%out", f"%step{index}")


def _fused(formula: Formula, fusion: Fusion, switch: int) -> str:
    """Instructions that replace a sum with its fused form, if the word at `switch` is not zero."""
    step = formula.steps[fusion.sum]
    plain = _PLAIN.match(step.ptx)
    assert plain
    kind, subtracts = _register_type(step), step.op == "subtract"
    a, b = formula.steps[fusion.product].operands
    sign = DTYPES[step.dtype].sign_bit
    of_product = sign if fusion.negated != (subtracts and fusion.position == 1) else 0
    of_addend = sign if subtracts and fusion.position == 0 else 0
    return (
        f"{{ .reg .{kind} a, c; .reg .b32 word; .reg .pred on; "
        f"xor.{kind} a, %step{a}, {of_product:#x}; "
        f"xor.{kind} c, %step{step.operands[1 - fusion.position]}, {of_addend:#x}; "
        f"fma.rn{plain[2]} c, a, %step{b}, c; "
        f"ld.global.b32 word, [%inputs+{switch}]; setp.ne.b32 on, word, 0; "
        f"selp.{kind} %step{fusion.sum}, c, %step{fusion.sum}, on; }}"
    )


def _stored(index: int, step: Operation) -> str:
    address = f"[%results+{WORD_BYTES * index}]"
    if step.dtype == CONDITION:
        return f"selp.b32 %truth, 1, 0, %step{index}; st.global.b32 {address}, %truth;"
    return f"st.global.{_register_type(step)} {address}, %step{index};"


def _library(debug_ptx: str, called: Sequence[str]) -> str:
    """The text of these functions, after that of the functions and tables that they use."""
    program = read(debug_ptx)
    pieces: dict[str, str] = {}

    def add(name: str) -> None:
        instructions = program.functions[name].instructions
        for item in instructions:
            if callee(item) in program.functions and callee(item) not in pieces:
                add(callee(item))
            for used in {own for operand in item.operands for own in names(operand)}:
                if used in program.variables:
                    line = re.search(rf"(?m)^\.\w+ .* {re.escape(used)}\b.*;$", debug_ptx)
                    pieces.setdefault(used, line[0] if line else "")
        start = debug_ptx.rindex(".func", 0, instructions[0].offset)
        pieces[name] = debug_ptx[start : debug_ptx.index("}", instructions[-1].end) + 1]

    for name in called:
        add(name)
    return "\n".join(pieces.values())


def replay_ptx(formula: Formula, arguments: Sequence[str], debug_ptx: str) -> str:
    """A module whose ENTRY takes two arrays of words, with one row for each thread.

    A row of the first has each argument's bits, and then a switch for each of `possible_fusions`.
    A row of the second gets each step's bits.
    """
    steps, fusions = formula.steps, possible_fusions(formula)
    lines = [
        ".reg .b64 %inputs, %results; .reg .b32 %row, %block, %size, %truth;",
        *(f".reg .{_register_type(step)} %step{index};" for index, step in enumerate(steps)),
        "mov.u32 %row, %tid.x; mov.u32 %block, %ctaid.x; mov.u32 %size, %ntid.x;",
        "mad.lo.u32 %row, %block, %size, %row;",
    ]
    for name, words in (("inputs", len(arguments) + len(fusions)), ("results", len(steps))):
        lines.append(f"ld.param.u64 %{name}, [{name}]; cvta.to.global.u64 %{name}, %{name};")
        lines.append(f"mad.wide.u32 %{name}, %row, {WORD_BYTES * words}, %{name};")
    for index, step in enumerate(steps):
        lines.append(_computed(index, step, arguments))
        for word, fusion in enumerate(fusions, len(arguments)):
            if fusion.sum == index:
                lines.append(_fused(formula, fusion, WORD_BYTES * word))
        lines.append(_stored(index, step))
    body = "\n".join(lines)
    header = re.findall(r"(?m)^\.(?:version|target|address_size) .*$", debug_ptx)
    called = dict.fromkeys(re.findall(r"call\.uni (?:\(result\), )?([\w$]+),", body))
    entry = f".visible .entry {ENTRY}(.param .u64 inputs, .param .u64 results)"
    parts = [*header, _library(debug_ptx, list(called)), entry, "{", body, "ret;", "}", ""]
    return without_line_info("\n".join(parts))
