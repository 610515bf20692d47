"""Takes the branches that null pointers decide, before a kernel is translated.

A kernel often has a plain path and a strided one, and takes the plain one if its table of strides
is null. The other path would take most of the time to translate, and never run.
"""

from collections.abc import Collection
from dataclasses import replace

from ulpcheck.ptx import layout
from ulpcheck.ptx.dataflow import written
from ulpcheck.ptx.flatten import FlatKernel
from ulpcheck.ptx.syntax import Address, Instruction, Name, Number, Operand, names

Known = dict[str, bool]  # Whether a predicate holds. A register that holds a null pointer is False.

_LOADS = ("ld.param.u64", "ld.param.b64")
_IS_EQUAL = {f"setp.{test}.{kind}64": test == "eq" for test in ("eq", "ne") for kind in "sub"}


def _value(operand: Operand, known: Known) -> bool | None:
    if isinstance(operand, Name) and operand.text in known:
        return known[operand.text] != operand.negated
    return bool(operand.value) if isinstance(operand, Number) else None


def _result(item: Instruction, known: Known, nulls: Collection[int]) -> bool | None:
    """What is known of an instruction's one result."""
    if not item.operands or not isinstance(item.operands[0], Name):
        return None
    sources = item.operands[1:]
    values = [_value(source, known) for source in sources]
    match sources:
        case [Address(Number(base), offset)] if item.name in _LOADS and base + offset in nulls:
            return False
    if item.name in _IS_EQUAL and values == [False, False]:
        return _IS_EQUAL[item.name]
    if item.name in ("mov.pred", "not.pred") and values[0] is not None:
        return values[0] == (item.opcode == "mov")
    if item.name in ("or.pred", "and.pred"):
        deciding = item.opcode == "or"
        if deciding in values or None not in values:
            return deciding if deciding in values else not deciding
    return None


def take_null_branches(kernel: FlatKernel, null_parameters: Collection[int]) -> None:
    """Rewrite the kernel for launches in which the parameters at these positions are null."""
    start = layout.PARAMETER_REGION << layout.REGION_SHIFT
    nulls = {start + kernel.parameters[at][0] for at in null_parameters}
    items = kernel.instructions
    before: dict[int, Known] = {}  # What holds on every path that has reached an instruction.
    waiting: list[tuple[int, Known]] = [(0, {})] if nulls else []
    while waiting:
        at, known = waiting.pop()
        if at in before:
            known = {name: own for name, own in before[at].items() if known.get(name) == own}
        if at >= len(items) or before.get(at) == known:
            continue
        before[at], item = known, items[at]
        runs = _value(item.guard, known) if item.guard else True
        if runs is not True:
            waiting.append((at + 1, known))
        if runs is False or item.opcode == "exit":
            continue
        if item.opcode == "bra":
            targets = (kernel.labels.get(name) for own in item.operands for name in names(own))
            waiting += [(target, known) for target in targets if target is not None]
            continue
        changed, result = set(written(item)), _result(item, known, nulls)
        after = {name: own for name, own in known.items() if name not in changed}
        waiting.append(
            (at + 1, after if result is None else after | dict.fromkeys(changed, result))
        )
    changes = {}
    for at, known in before.items():
        item = items[at]
        if item.opcode == "bra" and item.guard and (runs := _value(item.guard, known)) is not None:
            changes[at] = [replace(item, guard=None)] if runs else []
    kernel.splice(changes)
