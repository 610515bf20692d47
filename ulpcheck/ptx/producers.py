"""Traces an operand back to the instructions that computed it, past what the assembler removes."""

from collections.abc import Callable
from dataclasses import dataclass

from ulpcheck.ptx.dataflow import Dataflow
from ulpcheck.ptx.syntax import Instruction, Name, Operand, elements

_ONES = {
    "f32": (0x3F800000, 0xBF800000),
    "f64": (0x3FF << 52, 0xBFF << 52),
    "f16": (0x3C00, 0xBC00),
    "bf16": (0x3F80, 0xBF80),
    "f16x2": (0x3C003C00, 0xBC00BC00),
    "bf16x2": (0x3F803F80, 0xBF80BF80),
}


@dataclass(frozen=True)
class Producers:
    """The operand at `position` may be the result of `roots`, by way of `copies`."""

    position: int
    roots: frozenset[int]
    copies: frozenset[int]
    certain: bool  # it can be nothing else
    steps: frozenset[int]  # every instruction that it may come from or through


def is_plain(item: Instruction, *opcodes: str, also: tuple[str, ...] = ()) -> bool:
    """Whether it is floating-point arithmetic that the PTX does not say how to round."""
    kind = item.float_type
    fits = item.opcode in opcodes and len(item.operands) == 3 and isinstance(item.operands[0], Name)
    return fits and kind in _ONES and set(item.modifiers) <= {kind, "ftz", *also}


def _unit(dataflow: Dataflow, index: int, operand: Operand, kind: str) -> str:
    """What multiplying by the operand amounts to: "mov" for 1, "neg" for -1, or else ""."""
    writers = dataflow.writers(index, operand)
    if (
        len(writers) == 1
        and (item := dataflow.instructions[writers[0]]).name == f"cvt.rn.{kind}.f32"
    ):
        index, operand, kind = writers[0], item.operands[-1], "f32"
    units: dict[int | None, str] = dict(zip(_ONES[kind], ("mov", "neg"), strict=True))
    return units.get(dataflow.literal(index, operand), "")


def copied(dataflow: Dataflow, index: int) -> tuple[str, Operand] | None:
    """The opcode and operand of the mov, neg or abs that an instruction amounts to, if any."""
    item = dataflow.instructions[index]
    kind = item.float_type
    if len(item.operands) == 2 and all(isinstance(operand, Name) for operand in item.operands):
        if item.opcode == "mov" or (kind and item.opcode in ("neg", "abs")):
            return item.opcode, item.operands[1]
    elif is_plain(item, "mul"):
        for at in (1, 2):
            if how := _unit(dataflow, index, item.operands[at], kind):
                return how, item.operands[3 - at]
    return None


def _may_pass(dataflow: Dataflow, index: int) -> list[Operand]:
    """Operands that an instruction hands on unchanged, if the assembler knows enough."""
    item = dataflow.instructions[index]
    sources = list(item.operands[1:])
    if item.opcode == "mov" and item.modifiers == ("b32",):  # packing or unpacking halves
        return [x for each in sources for x in elements(each)]
    if item.opcode in ("add", "sub") and item.float_type:
        zeros = (0, 1 << 15, 1 << 31, 1 << 63)
        return sources if any(dataflow.literal(index, x) in zeros for x in sources) else []
    same_type = item.opcode == "cvt" and set(item.modifiers) <= {"f32", "ftz"}
    return sources[:2] if same_type or item.opcode in ("selp", "min", "max", "copysign") else []


def trace(
    dataflow: Dataflow, index: int, position: int, wanted: Callable[[int], bool]
) -> Producers | None:
    """Where an operand comes from, if that can be an instruction that is `wanted`."""
    roots, copies, seen, certain = set(), set(), set[int](), True
    work = [(index, dataflow.instructions[index].operands[position])]
    while work:
        writers = dataflow.writers(*work.pop())
        certain &= bool(writers)
        for writer in set(writers) - seen:
            seen.add(writer)
            if copy := copied(dataflow, writer):
                copies.add(writer)
                work.append((writer, copy[1]))
            elif wanted(writer):
                roots.add(writer)
            else:
                certain = False
                work += [(writer, operand) for operand in _may_pass(dataflow, writer)]
    if not roots:
        return None
    return Producers(position, frozenset(roots), frozenset(copies), certain, frozenset(seen))
