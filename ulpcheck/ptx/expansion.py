"""What the assembler always does to approximate instructions: expand them, or compute them."""

import struct
from dataclasses import replace

from ulpcheck.ptx.dataflow import Dataflow
from ulpcheck.ptx.flatten import FlatKernel
from ulpcheck.ptx.syntax import Instruction, Name, Number, Operand

# In place of .approx. No PTX can spell this modifier or the next.
FOLDED = "of a constant"
# On a `mul` with a third factor, which is a small power of two.
SCALED = "scaled by a constant"
_FOLDABLE = ("rcp", "sqrt", "rsqrt", "ex2", "lg2", "sin", "cos")
_PLAIN = (
    *("mov", "add", "sub", "mul", "fma", "neg", "abs", "min", "max", "setp", "selp", "cvt"),
    *("and", "or", "xor", "not", "shl", "shr"),
)


def single(value: float) -> Number:
    return Number(int.from_bytes(struct.pack(">f", value)), 32)


def is_foldable(item: Instruction) -> bool:
    return item.opcode in _FOLDABLE and {"approx", "f32"} <= set(item.modifiers)


def expand(kernel: FlatKernel) -> None:
    """Turn each approximate division into a reciprocal and a product, which may later be fused."""
    changes = {}
    for index, item in enumerate(kernel.instructions):
        form = (item.opcode, len(item.operands), *sorted(item.modifiers))
        if form in _EXPANDED:
            changes[index] = _expansion(kernel, item, index)
    kernel.splice(changes)


_EXPANDED = [("rcp", 2, "approx", "f32")] + [
    ("div", 3, *sorted((how, "f32", *ftz))) for how in ("approx", "full") for ftz in ((), ("ftz",))
]


def _expansion(kernel: FlatKernel, item: Instruction, index: int) -> list[Instruction]:
    steps: list[Instruction] = []
    ftz = ".ftz" if "ftz" in item.modifiers else ""

    def step(name: str, *operands: Operand) -> Name:
        result = Name(f"step {index} {len(steps)}")
        kernel.registers[result.text] = 1 if name.startswith("setp") else 32
        steps.append(replace(item.rewritten(name, result, *operands), guard=None))
        return result

    target, a, b = item.operands[0], item.operands[1], item.operands[-1]
    # The divisor is scaled to where the hardware's reciprocal, which has no subnormals, works.
    limits = []
    if not ftz:
        limits.append(("lt", 2.0**-126, 2.0**24))
    if item.opcode == "rcp" or "full" in item.modifiers:
        limits.append(("gt", 2.0**126, 0.25))
    factor: Operand = single(1.0)
    for test, limit, scale in limits:
        beyond = step(f"setp.{test}.f32", step("abs.f32", b), single(limit))
        factor = step("selp.f32", single(scale), factor, beyond)
    if limits:
        a = factor if item.opcode == "rcp" else step(f"mul.rn{ftz}.f32", a, factor)
        b = step(f"mul.rn{ftz}.f32", b, factor)
    step(f"mul{ftz}.f32", step("rcp.approx.ftz.f32", b), a)
    last = steps.pop()
    return [*steps, replace(last, operands=(target, *last.operands[1:]), guard=item.guard)]


def fold_constants(kernel: FlatKernel) -> set[int]:
    """Mark what the assembler computes itself, and so accurately. Returns all that is constant."""
    dataflow, constant = Dataflow(kernel), set[int]()
    for index, item in enumerate(kernel.instructions):
        known = all(
            len(found) == 1 and found[0] in constant for found in dataflow.all_writers(index)
        )
        if known and is_foldable(item):
            modifiers = tuple(FOLDED if word == "approx" else word for word in item.modifiers)
            kernel.instructions[index] = replace(item, modifiers=modifiers)
        if known and (is_foldable(item) or item.opcode in _PLAIN):
            constant.add(index)
    return constant
