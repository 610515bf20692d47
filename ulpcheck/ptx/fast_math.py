"""Finds the instructions that a compiler with LLVM's fast-math flags may remove.

NVIDIA's compiler removes none of them, so they are still in its PTX.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import NamedTuple

from ulpcheck.ptx.syntax import Instruction, Name, Number, Operand, Routine, names

Sum = Mapping[Hashable, int]  # How many times each value is added.

_SIGN, _INFINITY = 0x80000000, 0x7F800000
_MOST_TERMS = 16
_SPLIT_BINADES = 10  # The least gap between the parts of a constant. Cephes has 11 for pi.
_SIGNS = {"add": (1, 1), "sub": (1, -1), "neg": (-1,), "mov": (1,)}


def _written(instruction: Instruction) -> list[str]:
    writes = instruction.operands and instruction.opcode not in ("st", "bra", "bar", "red")
    return names(instruction.operands[0]) if writes else []


class _Multiple(NamedTuple):
    """A float32 constant, or its product with a register."""

    size: int  # The constant's bits, without the sign.
    register: str = ""


def _multiple(constant: Number, register: str = "") -> Sum:
    size = constant.value & ~_SIGN
    return {_Multiple(size, register): -1 if constant.value & _SIGN else 1} if size else {}


def _has_split_constant(total: Sum) -> bool:
    """Whether it holds a constant's high and low parts, as `x - k * high - k * low` does."""
    multiples = [term for term in total if isinstance(term, _Multiple)]
    return any(
        a.register == b.register and abs(a.size - b.size) >= _SPLIT_BINADES << 23
        for a, b in itertools.combinations(multiples, 2)
    )


def ordered_sums(
    routine: Routine, is_opaque: Callable[[Instruction], bool]
) -> Iterator[Instruction]:
    """Each sum that relies on its order: a term cancels, as in `(a + b) - a`, or is split in two.

    It does not look through an instruction that `is_opaque`.
    """
    writes = Counter(name for each in routine.instructions for name in _written(each))
    joins = set(routine.labels.values())
    fresh = itertools.count()
    sums: dict[str, Sum] = {}

    def sum_of(operand: Operand) -> Sum:
        if isinstance(operand, Number):
            return _multiple(operand)
        own: Sum = {next(fresh): 1}
        return sums.setdefault(operand.text, own) if isinstance(operand, Name) else own

    def product_of(left: Operand, right: Operand) -> Sum:
        if isinstance(left, Name) and isinstance(right, Number) and writes[left.text] == 1:
            return _multiple(right, left.text)
        return {next(fresh): 1}

    for index, each in enumerate(routine.instructions):
        if index in joins:  # A register that is written twice may now hold either value.
            sums = {name: terms for name, terms in sums.items() if writes[name] == 1}
        parts: list[tuple[int, Sum]] = []
        if each.float_type and not each.guard and not is_opaque(each):
            if each.opcode in ("mul", "fma"):
                addends = map(sum_of, each.operands[3:])
                parts = [(1, terms) for terms in (product_of(*each.operands[1:3]), *addends)]
            elif each.opcode in _SIGNS:
                parts = list(zip(_SIGNS[each.opcode], map(sum_of, each.operands[1:]), strict=True))
        total: Counter[Hashable] = Counter()
        for sign, terms in parts:
            total.update({term: sign * count for term, count in terms.items()})
        relies_on_order = 0 in total.values() or _has_split_constant(total)
        if relies_on_order:
            yield each
        for name in _written(each):
            is_known = parts and len(total) <= _MOST_TERMS and not relies_on_order
            sums[name] = total if is_known else {next(fresh): 1}


def special_value_tests(routine: Routine) -> Iterator[Instruction]:
    """Each comparison that asks whether a value is NaN or infinite."""
    infinite: set[str] = set()

    def is_infinite(operand: Operand) -> bool:
        if isinstance(operand, Number):
            return operand.float_bits == 32 and operand.value & ~_SIGN == _INFINITY
        return isinstance(operand, Name) and operand.text in infinite

    writes = Counter(name for each in routine.instructions for name in _written(each))
    for each in routine.instructions:
        if each.opcode in ("mov", "cvt", "neg") and is_infinite(each.operands[1]):
            infinite.update(name for name in _written(each) if writes[name] == 1)
        elif each.opcode == "testp":
            yield each
        elif each.opcode in ("setp", "set") and each.float_type:
            left, right = each.operands[1:3]
            asks_for_nan = each.modifiers[0] in ("nan", "num") or left == right
            if asks_for_nan or is_infinite(left) or is_infinite(right):
                yield each
