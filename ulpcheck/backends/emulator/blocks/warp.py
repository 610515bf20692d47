"""Translates a kernel into a function that runs one warp until it ends or has to wait.

What must outlast the call is in the warp's *frame*: the masks of the basic blocks, and the
registers that are live where it can stop. Lanes that come to a barrier are *parked* while the
warp's other lanes run on. The warp arrives once all of its lanes are parked or have ended.
"""

from collections.abc import Callable
from enum import IntEnum
from functools import reduce
from operator import or_

from ulpcheck.backends.emulator.affine_addresses import AffineAddress
from ulpcheck.backends.emulator.blocks import barriers, copies, exchanges, record, survey
from ulpcheck.backends.emulator.blocks.record import Barrier, Row, Word
from ulpcheck.backends.emulator.blocks.shared import BlockMemory
from ulpcheck.backends.emulator.blocks.state import BlockState, element
from ulpcheck.backends.emulator.ir import Code, Slot, Value
from ulpcheck.backends.emulator.memory import fail_if, first_lane, fixed_field
from ulpcheck.backends.emulator.operation import Operation
from ulpcheck.backends.emulator.registers import Registers
from ulpcheck.backends.emulator.translate import Translator, steps_of
from ulpcheck.backends.emulator.uniformity import Affine, find_uniformity
from ulpcheck.ptx import cooperation, flow
from ulpcheck.ptx.flatten import FlatKernel
from ulpcheck.ptx.layout import Fault, Field
from ulpcheck.ptx.refusals import malformed

_LANE_MASKS: dict[str, Callable[[int], int]] = {
    "%lanemask_eq": lambda lane: 1 << lane,
    "%lanemask_lt": lambda lane: (1 << lane) - 1,
    "%lanemask_le": lambda lane: (2 << lane) - 1,
    "%lanemask_gt": lambda lane: -(2 << lane),
    "%lanemask_ge": lambda lane: -(1 << lane),
}


class _Stage(IntEnum):
    """Why a warp is not running."""

    NOT_BEGUN = 0
    WAITING = 1
    GAVE_WAY = 2  # In a loop that may be waiting for another warp.


def _index_forms(ragged: bool) -> dict[str, Affine | None]:
    """How the special registers differ between lanes, where they do."""
    forms: dict[str, Affine | None] = dict.fromkeys(_LANE_MASKS)
    forms["%laneid"] = Affine(1, 5)
    if ragged:
        return forms | dict.fromkeys(("%tid.x", "%tid.y", "%tid.z"))
    return forms | {"%tid.x": Affine(1, 5), "%ntid.x": Affine(0, 5)}


class WarpTranslator(Translator):
    """Emits the body of `void @warp(ptr %launch, ptr %block, ptr %frame)`.

    Unless `ragged`, a block's size in x must be a multiple of 32.
    """

    memory: BlockMemory

    def __init__(self, code: Code, kernel: FlatKernel, ragged: bool) -> None:
        self.code = code
        self.state = BlockState(code)
        self.frame_bytes = 0
        blocks = flow.basic_blocks(kernel)
        uniformity = find_uniformity(kernel, blocks, code.lanes, _index_forms(ragged))
        self.survey = survey.survey(kernel)
        self._stage, self._barrier = self._in_frame("i32"), self._in_frame("i64")
        self._parked = {x.successors[0]: self._in_frame("i32") for x in blocks if x.waits}
        self._polling = survey.polling_latches(blocks)
        self._will_meet = survey.leading_to(blocks, cooperation.synchronises)
        lines = sorted({block.instructions[-1].line for block in blocks if block.waits})
        self._barrier_bits = {line: 1 << index for index, line in enumerate(lines[:64])}
        self._skipped = survey.skipped_barriers(blocks, self._barrier_bits)
        self._resumed = {*self._parked, *(latch.successors[0] for latch in self._polling)}
        lasting = set().union(
            *(block.live_in for block in self._resumed),
            *(uniformity.kept[latch.index] for latch in self._polling),
        )

        def make_slot(name: str, kind: str, lanes: int) -> Slot:
            return self._in_frame(kind, lanes) if name in lasting else code.slot(kind, lanes)

        registers = Registers(code, kernel, blocks, uniformity, make_slot)
        masks = [self._in_frame("i32") for _ in blocks]
        looped = code.slot_at("%block", 8 * Word.LOOPED, "i64")
        memory = BlockMemory(code, kernel, self.survey)
        super().__init__(blocks, registers, memory, masks, looped, ragged)

    def _in_frame(self, kind: str, lanes: int = 1) -> Slot:
        size = max(int(kind[1:]) * lanes // 8, 1)
        start = self.frame_bytes + -self.frame_bytes % size
        self.frame_bytes = start + size
        return self.code.slot_at("%frame", start, kind, lanes)

    def emit(self) -> None:
        code, state = self.code, self.state
        self.registers.indices = self._indices()
        stage = self._stage.get()
        with code.when(stage.test("eq", _Stage.NOT_BEGUN)):
            self.registers.reset()
            threads = fixed_field(code, Field.BLOCK) - state[Word.WARP] * code.lanes
            self.masks[0].set(exchanges.lane_numbers(code).test("ult", threads.resize(32)).pack())
            self.looped.set(self.looped.get() + steps_of(self.blocks))
        with code.when(stage.test("eq", _Stage.WAITING)):
            self._barrier.set(0)
            for block, parked in self._parked.items():
                self.masks[block.index].set(parked.get())
                parked.set(0)
        self.emit_blocks({block.index for block in self._resumed})
        number = self._barrier.get()
        with code.when(number.test("ne", 0), leave="fail"):
            self._stage.set(_Stage.WAITING)
            barriers.arrive(state, number - 1, waits=True)
        self._stage.set(_Stage.NOT_BEGUN)
        barriers.end_warp(state)
        code.emit("br label %fail")
        code.start("fail")  # The caller finds any fault in the launch record.
        code.emit("ret void")

    def _indices(self) -> dict[str, Value]:
        code, state = self.code, self.state
        words = {"%warpid": state[Word.WARP], "%dynamic_smem_size": state[Word.DYNAMIC_BYTES]}
        found = {"%laneid": code.constant(0, "i32")}
        for index, axis in enumerate("xyz"):
            words[f"%ntid.{axis}"] = state[Word.BLOCK + index]
            words[f"%nctaid.{axis}"] = state[Word.GRID + index]
            words[f"%ctaid.{axis}"] = state[Word.BLOCK_INDEX + index]
            row, lanes = state[Word.WARP] * 3 + index, code.lanes if self.ragged else 1
            threads = element(state.pointer(Word.THREADS), row * code.lanes, "i32", lanes)
            found[f"%tid.{axis}"] = threads.get()
        for name, bits in _LANE_MASKS.items():
            found[name] = code.vector([bits(lane) for lane in range(code.lanes)], "i32")
        return found | {name: value.resize(32) for name, value in words.items()}

    def mask_for(self, source: flow.BasicBlock, target: flow.BasicBlock) -> Slot:
        return self._parked[target] if source.waits else super().mask_for(source, target)

    def leave(self, block: flow.BasicBlock, following: int) -> None:
        if bits := self._skipped.get(block):
            self.state[Word.SKIPPED] |= bits
        if block in self._polling:
            self._stage.set(_Stage.GAVE_WAY)
            self.code.emit("ret void")
        elif block.waits and not self.registers.uniformity.waiting[block.index]:
            super().leave(block, len(self.blocks))
        else:
            super().leave(block, following)

    def translate(
        self,
        op: Operation,
        block: flow.BasicBlock,
        mask: Value,
        addresses: dict[str, AffineAddress],
    ) -> None:
        if handler := exchanges.HANDLERS.get(op.opcode):
            others = self.registers.uniformity.waiting[block.index]
            slots = [self.masks[other.index] for other in others if other in self._will_meet]
            slots += [self._parked[other] for other in others if other in self._parked]
            expected = reduce(or_, (slot.get() for slot in slots)) if slots else None
            site = self.survey.sites[op.instruction.line]
            handler(op, exchanges.Lanes(mask, expected, self.state, site))
            if cooperation.synchronises(op.instruction):
                self.state.gather_lanes()
        elif op.opcode == "barrier":
            self._join_barrier(op, mask)
        elif op.opcode == cooperation.BARRIER_RESULT:
            self._barrier_result(op)
        elif op.opcode in cooperation.MATRIX_MOVES:
            self.state.gather_lanes()
            copies.move_matrices(op, self.memory, mask)
            self.state.gather_lanes()
        elif op.opcode == "cp":
            copies.copy_async(op, self.memory, mask)
        else:
            super().translate(op, block, mask, addresses)

    def _join_barrier(self, op: Operation, mask: Value) -> None:
        code, line = self.code, op.instruction.line
        how, is_aligned = op.need("sync", "arrive", "red"), op.take("aligned")
        operands = list(op.instruction.operands)
        votes = code.constant(0, "i32")
        if how == "red" and operands:
            votes = op.read(operands.pop(), "pred").pack() & mask
        if len(operands) not in ((2,) if how == "arrive" else (1, 2)):
            raise malformed(op.instruction, "takes a barrier's number and a count of threads")
        number, *count = (op.read(x, "u32").lane(first_lane(mask)).resize(64) for x in operands)
        threads = count[0] if count else code.constant(0, "i64")
        is_invalid = number.test("uge", record.BARRIERS) | (threads & 31).test("ne", 0)
        fail_if(is_invalid, Fault.BARRIER, line)
        # All threads must come to the very same instruction, if it is aligned and has no count.
        is_strict = bool(is_aligned) and not count
        site = self.survey.sites[line] + 1 if is_strict else 0
        words = {
            Barrier.EXPECTED: threads >> 5,
            Barrier.SITE: code.constant(site, "i64"),
            Barrier.SITE_BIT: code.constant(self._barrier_bits.get(line, 0) if site else 0, "i64"),
            Barrier.THREADS: code.intrinsic("ctpop", mask).resize(64),
            Barrier.VOTES: code.intrinsic("ctpop", votes).resize(64),
            Barrier.LINE: code.constant(line, "i64"),
        }
        barriers.join(self.state, number, words)
        if how == "arrive":
            barriers.arrive(self.state, number, waits=False)
            return
        earlier = self._barrier.get()
        fail_if(earlier.test("ne", 0) & earlier.test("ne", number + 1), Fault.DEADLOCK, line)
        self._barrier.set(number + 1)

    def _barrier_result(self, op: Operation) -> None:
        state, how = self.state, op.need("popc", "and", "or")
        op.need("u32" if how == "popc" else "pred")
        votes, threads = (state.entry(x, state[Word.WARP]).get() for x in (Row.VOTES, Row.THREADS))
        op.result({"popc": votes, "and": votes.test("eq", threads), "or": votes.test("ne", 0)}[how])
