"""The instructions in which the lanes of a warp exchange values: shuffles, votes and the like."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from ulpcheck.backends.emulator.blocks.record import Hazard
from ulpcheck.backends.emulator.blocks.state import BlockState
from ulpcheck.backends.emulator.instructions.interpolator import permute
from ulpcheck.backends.emulator.ir import Code, Value
from ulpcheck.backends.emulator.operation import Operation
from ulpcheck.ptx.refusals import malformed
from ulpcheck.ptx.syntax import elements

_Lane = TypeVar("_Lane", int, Value)


@dataclass(frozen=True)
class Lanes:
    """The lanes of a warp at one instruction."""

    running: Value
    expected: Value | None  # Those that are elsewhere, and will not end before they synchronise.
    state: BlockState
    site: int

    def members(self, op: Operation) -> Value:
        """For each lane, the running lanes that the last operand, its member mask, names."""
        op.need("sync")
        named = op.read(op.instruction.operands[-1], "b32")
        if self.expected:
            self.note_if((named & self.expected).test("ne", 0), Hazard.ABSENT_MEMBER)
        return named & self.running

    def note_if(self, truth: Value, hazard: Hazard) -> None:
        with truth.code.when((truth.pack() & self.running).test("ne", 0), rare=True):
            self.state.note(hazard, self.site)


def lane_numbers(code: Code) -> Value:
    return code.vector(range(code.lanes), "i32")


def from_lanes(values: Value, sources: Value) -> Value:
    """For each lane, the 32-bit value of the lane that `sources` names."""
    code = values.code
    if values.lanes == 1:
        return values
    if sources.lanes == 1:
        return values.lane(sources)
    if sources.is_constant:
        return values.like(f"shufflevector {values}, {values}, {sources}")
    if code.host.avx512:
        return permute([values.shuffle(range(16)), values.shuffle(range(16, 32))], sources)
    name = "from.lanes"
    if name not in code.shared:
        body = Code(code.host, code.shared)
        table, picks = (Value(body, text, "i32", code.lanes) for text in ("%table", "%picks"))
        slot = body.slot("i32", code.lanes)
        slot.set(table)
        index = picks.frozen() & code.lanes - 1
        where = body.pure(f"getelementptr i32, ptr {slot.pointer}, {index}", "ptr", code.lanes)
        every = body.constant(1, "i1").spread()
        gather = f"llvm.masked.gather.{table.suffix}.{where.suffix}"
        body.emit(f"ret {table.like(body.call(gather, table.type, where, 'i32 4', every, table))}")
        header = f"internal {table.type} @{name}({table}, {picks}) noinline nounwind"
        code.shared[name] = body.define(header)
    return values.like(f"call {values.type} @{name}({values}, {sources})")


def _write_pair(op: Operation, value: Value, predicate: Value) -> None:
    """Write a result of the form `d` or `d|p`."""
    targets = elements(op.instruction.operands[0])
    if len(targets) > 2:
        raise malformed(op.instruction, "has at most two results")
    for target, result in zip(targets, (value, predicate), strict=False):
        op.write(target, result)


def _shuffle_sources(mode: str, step: Value, bounds: Value) -> tuple[Value, Value]:
    """The lane that each lane of a shuffle reads, and whether that was in range."""
    code = step.code
    if step.is_constant and bounds.is_constant and step.lanes == bounds.lanes == 1:
        # Worked out here, since a constant shuffle is far quicker without AVX-512.
        found = [_aim(mode, own, int(step.text), int(bounds.text)) for own in range(code.lanes)]
        fits = [source >= limit if mode == "up" else source <= limit for source, limit in found]
        sources = [found[own][0] if fits[own] else own for own in range(code.lanes)]
        return code.vector(sources, "i32"), code.vector(list(map(int, fits)), "i1")
    source, limit = _aim(mode, lane_numbers(code), step, bounds)
    in_range = source.test("sge" if mode == "up" else "sle", limit)
    return in_range.select(source, lane_numbers(code)), in_range


def _aim(mode: str, own: _Lane, step: _Lane, bounds: _Lane) -> tuple[_Lane, _Lane]:
    """The lane that a shuffle aims at, and the farthest that it may reach."""
    step, segment = step & 31, bounds >> 8 & 31
    first = own & segment
    source = {
        "up": own - step,
        "down": own + step,
        "bfly": own ^ step,
        "idx": first | step & ~segment,
    }[mode]
    return source, first | bounds & 31 & ~segment


def _shuffle(op: Operation, lanes: Lanes) -> None:
    mode = op.need("up", "down", "bfly", "idx")
    value, step, bounds, _ = op.sources(op.need("b32"), "b32", "b32", "b32")
    lanes.members(op)
    source, in_range = _shuffle_sources(mode, step, bounds)
    result = from_lanes(value, source)
    if lanes.running.text != "-1":
        is_absent = (lanes.running >> source & 1).test("eq", 0)
        lanes.note_if(is_absent, Hazard.ABSENT_SOURCE)
        result = is_absent.select(lanes.state.undefined("i32"), result)
    _write_pair(op, result, in_range)


def _vote(op: Operation, lanes: Lanes) -> None:
    mode = op.need("all", "any", "uni", "ballot")
    op.need("b32" if mode == "ballot" else "pred")
    truth, _ = op.sources("pred", "b32")
    members = lanes.members(op)
    ballot = members & truth.pack()
    every, some = ballot.test("eq", members), ballot.test("ne", 0)
    op.result({"all": every, "any": some, "uni": every | ~some, "ballot": ballot}[mode])


def _match(op: Operation, lanes: Lanes) -> None:
    code, mode = op.code, op.need("any", "all")
    value, _ = op.sources(op.need("b32", "b64"), "b32")
    members, equal = lanes.members(op), code.slot("i32", code.lanes)
    equal.set(0)
    with code.each_lane(lanes.running) as lane:
        bit = code.constant(1, "i32") << lane
        equal.set(equal.get() | value.test("eq", value.lane(lane)).select(bit, 0))
    matching = equal.get() & members
    if mode == "any":
        op.result(matching)
    else:
        all_match = matching.test("eq", members)
        _write_pair(op, all_match.select(members, 0), all_match)


# For each reduction, the value that changes nothing.
_NEUTRAL = {"add": 0, "or": 0, "xor": 0, "and": -1}
_NEUTRAL |= {"umax": 0, "umin": -1, "smax": -(2**31), "smin": 2**31 - 1}


def _reduce(op: Operation, lanes: Lanes) -> None:
    code, how = op.code, op.need("add", "min", "max", "and", "or", "xor")
    kind = op.need("b32") if how in ("and", "or", "xor") else op.need("u32", "s32")
    value, _ = op.sources(kind, "b32")
    is_extreme = how in ("min", "max")
    name = kind[0] + how if is_extreme else how
    members, total = lanes.members(op), code.slot("i32", code.lanes)
    total.set(_NEUTRAL[name])
    with code.each_lane(lanes.running) as lane:
        term = (members >> lane & 1).test("ne", 0).select(value.lane(lane), _NEUTRAL[name])
        total.set((code.intrinsic if is_extreme else code.binary)(name, total.get(), term))
    op.result(total.get())


def _elect(op: Operation, lanes: Lanes) -> None:
    op.operands(2)
    leader = op.code.intrinsic("cttz", lanes.members(op), extra=["i1 false"])
    _write_pair(op, leader, lane_numbers(op.code).test("eq", leader))


def _active_mask(op: Operation, lanes: Lanes) -> None:
    op.need("b32")
    op.operands(1)
    op.result(lanes.running)


def _synchronise(op: Operation, lanes: Lanes) -> None:
    """Lanes that run together are in step already."""
    op.operands(1)
    lanes.members(op)


HANDLERS: dict[str, Callable[[Operation, Lanes], None]] = {
    "shfl": _shuffle,
    "vote": _vote,
    "match": _match,
    "redux": _reduce,
    "elect": _elect,
    "activemask": _active_mask,
    "warpsync": _synchronise,
}
