"""Finds the registers that one scalar can describe: lane i holds `base + i * stride`.

They are computed once for all lanes, and as addresses they give plain vector loads and stores.
Every other register is *varying*, and has no such form.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

from ulpcheck.ptx import cooperation, dataflow, flow, layout
from ulpcheck.ptx.flatten import INDICES, FlatKernel
from ulpcheck.ptx.syntax import TYPE_BITS, Address, Instruction, Name, Number, Operand

_ALWAYS_VARYING = ("atom", *cooperation.WARP_OPERATIONS, *cooperation.MATRIX_MOVES)
_LINEAR = ("mov", "cvta", "cvt", "add", "sub", "mul", "mad", "shl", "or", "bfi")


@dataclass(frozen=True)
class Affine:
    """The form of a register in which lane i holds `base + i * stride`."""

    stride: int = 0
    zeros: int = 0  # how many low bits of the base are known to be 0
    value: int | None = None


@dataclass(frozen=True)
class Uniformity:
    """What is known of how a kernel's registers differ between lanes."""

    of: dict[str, Affine | None]
    waiting: list[set[flow.BasicBlock]]  # By block: where other lanes may be while it runs.
    kept: list[set[str]]  # By block: the registers that those lanes may need.
    # Two hints about addresses, which code must check: a constant that a register is an offset
    # from, and the registers to which a multiple of the thread's index has been added.
    near: dict[str, int]
    follow_thread: set[str]


def _zeros(value: int) -> int:
    return (value & -value).bit_length() - 1 if value else 64


def _constant(value: int) -> Affine:
    return Affine(0, _zeros(value), value)


def one_dimensional(lanes: int, ragged: bool) -> dict[str, Affine | None]:
    """The special registers' forms in such a launch. A `ragged` block fills no whole vectors."""
    zeros = _zeros(lanes)
    forms: dict[str, Affine | None] = dict.fromkeys(("%tid.x", "%laneid"), Affine(1, zeros))
    forms["%ntid.x"] = Affine(0, 0 if ragged else zeros)
    for axis in "yz":
        forms |= dict.fromkeys((f"%tid.{axis}", f"%ctaid.{axis}"), _constant(0))
        forms |= dict.fromkeys((f"%ntid.{axis}", f"%nctaid.{axis}"), _constant(1))
    return forms


def find_uniformity(
    kernel: FlatKernel, blocks: list[flow.BasicBlock], lanes: int, indices: dict[str, Affine | None]
) -> Uniformity:
    """Find each register's form. A special register is uniform unless `indices` has its form."""
    # A register that is read before it is written holds 0.
    forms: dict[str, Affine | None] = dict.fromkeys(blocks[0].live_in, _constant(0))
    forms |= dict.fromkeys(INDICES, Affine())
    forms |= indices
    divergent: set[flow.BasicBlock] = set()
    waiting = flow.waiting_lanes(blocks, divergent)
    kept: list[set[str]] = [set() for _ in blocks]
    steps = [
        [(x, dataflow.written(x), dataflow.read(x)) for x in _with_numbers(block)]
        for block in blocks
    ]
    while True:
        old = dict(forms)
        for block in blocks:
            for instruction, results, sources in steps[block.index]:
                if all(forms.get(name, True) is None for name in results):
                    continue
                form = _result(instruction, sources, forms, kernel, lanes)
                for name in results:
                    new = None if name in kept[block.index] else form
                    forms[name] = _meet(forms.get(name, new), new)
        forks = {b for b in blocks if b.condition and forms.get(b.condition.text) is None}
        if forks != divergent:
            divergent, waiting = forks, flow.waiting_lanes(blocks, forks)
            kept = [set().union(*(block.live_in for block in others)) for others in waiting]
        elif old == forms:
            return Uniformity(forms, waiting, kept, *_hints(blocks, forms))


def _with_numbers(block: flow.BasicBlock) -> Iterator[Instruction]:
    """The block's instructions. A copy of a register that was just set to a number is of that.

    The compiler starts a loop's counter as a copy of another variable that starts alike, and which
    may go on to vary.
    """
    moves: dict[str, Instruction] = {}
    for item in block.instructions:
        is_move = item.opcode == "mov" and not item.guard and len(item.operands) == 2
        if is_move and isinstance(source := item.operands[1], Name) and not source.negated:
            earlier = moves.get(source.text)
            if earlier and earlier.modifiers == item.modifiers:
                item = replace(item, operands=(item.operands[0], earlier.operands[1]))
        for name in dataflow.written(item):
            moves.pop(name, None)
        match item.operands:
            case (Name(text=name), Number()) if is_move:
                moves[name] = item
        yield item


def _meet(a: Affine | None, b: Affine | None) -> Affine | None:
    if a == b:
        return a
    return Affine(a.stride, min(a.zeros, b.zeros)) if a and b and a.stride == b.stride else None


def _result(
    instruction: Instruction,
    sources: list[str],
    forms: dict[str, Affine | None],
    kernel: FlatKernel,
    lanes: int,
) -> Affine | None:
    opcode, modifiers = instruction.opcode, instruction.modifiers
    inputs = [forms.get(name, Affine()) for name in sources]
    if None in inputs or opcode in _ALWAYS_VARYING:
        return None
    space = cooperation.space_of(instruction)
    if opcode in ("ld", "ldu") and (space == "local" or (kernel.generic_spaces and not space)):
        return None
    uniform = None if any(form and form.stride for form in inputs) else Affine()
    operands = [_operand(item, forms) for item in instruction.operands[1:]]
    known = [form for form in operands if form]
    result = instruction.operands[0]
    if instruction.guard or len(known) < len(operands) or not isinstance(result, Name):
        return uniform
    bits = TYPE_BITS.get(modifiers[-1], 0) if modifiers else 0
    size = kernel.registers.get(result.text)
    if opcode == "mov" and len(known) == 1 and size == bits > 1:
        source = instruction.operands[1]
        converted = isinstance(source, Number) and (modifiers[-1][0] == "f" or source.float_bits)
        if not converted or (isinstance(source, Number) and source.float_bits == bits):
            value = known[0].value
            return known[0] if value is None else _constant(value % (1 << bits))
    if bits < 32 or modifiers[-1][0] not in "bsu" or "x" in modifiers[-1] or "bf16" in modifiers:
        return uniform
    return _integer(opcode, modifiers[:-1], known, bits, size, lanes) or uniform


def _operand(operand: Operand, forms: dict[str, Affine | None]) -> Affine | None:
    if isinstance(operand, Number):
        return _constant(operand.value)
    if isinstance(operand, Name):
        return forms.get(operand.text, Affine())
    if isinstance(operand, Address) and isinstance(operand.base, Number):
        return _constant(operand.base.value + operand.offset)
    return None


def _add(a: Affine | None, b: Affine | None) -> Affine | None:
    return Affine(a.stride + b.stride, min(a.zeros, b.zeros)) if a and b else None


def _multiply(a: Affine, b: Affine) -> Affine | None:
    a, b = (b, a) if b.stride else (a, b)
    if a.stride and not 0 <= (-1 if b.value is None else b.value) < 1 << 24:
        return None
    return Affine(a.stride * (b.value or 0), min(a.zeros + b.zeros, 64))


def _integer(
    opcode: str, how: tuple[str, ...], known: list[Affine], bits: int, size: int | None, lanes: int
) -> Affine | None:
    """The form of an integer result. Sums and products are exact; the other rules need `apart`."""

    def span(form: Affine) -> int:
        """A mask of the low bits in which lanes can differ."""
        return (1 << (form.stride * (lanes - 1)).bit_length()) - 1

    def apart(form: Affine) -> bool:
        """Whether the lanes' part never carries into the base's, or reaches the sign."""
        return form.stride >= 0 and span(form) < 1 << min(form.zeros, 31)

    if opcode == "cvt":
        wanted = how in (("u32",), ("s32",), ("u64",), ("s64",)) and size == TYPE_BITS[how[0]]
        if wanted and len(known) == 1 and apart(known[0]):
            return Affine(known[0].stride, known[0].zeros)
        return None
    if size != (2 * bits if how == ("wide",) else bits):
        return None
    match opcode, how, known:
        case "cvta", _, [a]:
            return Affine(a.stride, min(a.zeros, 32))
        case "add", (), [a, b]:
            return _add(a, b)
        case "sub", (), [a, b]:
            return _add(a, Affine(-b.stride, b.zeros))
        case "mul" | "mad", ("lo",) | ("wide",), [a, b, *rest]:
            if how == ("lo",) or (apart(a) and apart(b)):
                return reduce(_add, rest, _multiply(a, b))
        case "shl", (), [a, Affine(value=int(count))] if 0 <= count < 24:
            return _multiply(a, _constant(1 << count))
        case "shr", (), [a, Affine(value=int(count))] if 0 <= count < bits and apart(a):
            if span(a) >> count == 0 or _zeros(a.stride) >= count:
                return Affine(a.stride >> count, max(min(a.zeros, bits - 1) - count, 0))
        case "and", (), [a, Affine(value=int(mask))] | [Affine(value=int(mask)), a] if apart(a):
            used = span(a) & -(1 << _zeros(a.stride))
            if mask & used in (0, used):
                if mask & used:
                    return Affine(a.stride, a.zeros)
                return Affine(0, max(a.zeros, _zeros(mask)))
        case "bfi", (), [Affine(stride=0), b, Affine(value=int(start)), Affine(value=int())]:
            if apart(b) and 0 <= start < bits and span(b) >> start == 0:
                return Affine(b.stride, min(b.zeros, start))
        case "or" | "xor", (), [a, b] if not (a.stride and b.stride):
            both = Affine(a.stride + b.stride, min(a.zeros, b.zeros))
            return both if apart(both) else None
    return None


def _hints(
    blocks: list[flow.BasicBlock], forms: dict[str, Affine | None]
) -> tuple[dict[str, int], set[str]]:
    near: dict[str, int] = {}
    follow = {"%tid.x"} | {name for name, form in forms.items() if form and form.stride}
    for item in (item for block in blocks for item in block.instructions):
        results, sources = dataflow.written(item), dataflow.read(item)
        if item.opcode not in _LINEAR or len(results) != 1:
            continue
        if not follow.isdisjoint(sources):
            follow.update(results)
        addresses = [near.get(name, 0) for name in sources]
        if item.opcode in ("mov", "cvta") and (source := _operand(item.operands[-1], {})):
            addresses.append(source.value or 0)
        if item.opcode in ("mov", "cvta", "add") and max(addresses, default=0) > layout.OFFSET_MASK:
            near[results[0]] = max(addresses)
    return near, follow
