"""Translates a kernel into an LLVM function that runs its threads, a vector at a time."""

from collections.abc import Iterable

from ulpcheck.backends.emulator.affine_addresses import AffineAddress, affine_result
from ulpcheck.backends.emulator.host import Host
from ulpcheck.backends.emulator.instructions import (
    accesses,
    comparisons,
    floats,
    integers,
    packed_integers,
)
from ulpcheck.backends.emulator.instructions.atomics import atomic
from ulpcheck.backends.emulator.instructions.conversions import convert
from ulpcheck.backends.emulator.instructions.rounding import get_environment, set_environment
from ulpcheck.backends.emulator.ir import Code, Slot, Value
from ulpcheck.backends.emulator.memory import Memory, fail_if, field, fixed_field
from ulpcheck.backends.emulator.operation import Operation
from ulpcheck.backends.emulator.registers import Registers
from ulpcheck.backends.emulator.uniformity import find_uniformity, one_dimensional
from ulpcheck.ptx import dataflow, flow, layout
from ulpcheck.ptx.flatten import FlatKernel
from ulpcheck.ptx.layout import Fault, Field
from ulpcheck.ptx.refusals import unsupported
from ulpcheck.ptx.syntax import Instruction

METADATA = '!0 = !{!"branch_weights", i32 1, i32 2000}\n!1 = !{}'
_ANY_TYPE = comparisons.HANDLERS | packed_integers.HANDLERS | {"cvt": convert}
# Steps are a measure of time, so what takes long for a vector counts as many.
_STEPS = dict.fromkeys(("atom", "red", "div", "rem"), 64) | dict.fromkeys(("ld", "st"), 16)


def translate(kernel: FlatKernel, host: Host, ragged: bool) -> str:
    """A module with `i64 @main(ptr launch, i64 steps)`.

    It runs threads from where the launch record says, until they or the steps run out or one
    faults, and returns the steps that are left. Unless `ragged`, blocks must fill whole vectors.
    """
    shared: dict[str, str] = {}
    code = Code(host, shared)
    _emit_threads(code, kernel, ragged)
    main = code.define("i64 @main(ptr noalias %launch, i64 %steps) nounwind")
    return "\n".join([main, *shared.values(), METADATA])


def steps_of(blocks: list[flow.BasicBlock]) -> int:
    return sum(4 + sum(_STEPS.get(x.opcode, 1) for x in block.instructions) for block in blocks)


def _emit_threads(code: Code, kernel: FlatKernel, ragged: bool) -> None:
    """Emit the loop over a launch's threads, in which each vector runs to its end."""
    blocks, forms = flow.basic_blocks(kernel), one_dimensional(code.lanes, ragged)
    uniformity = find_uniformity(kernel, blocks, code.lanes, forms)
    registers = Registers(
        code, kernel, blocks, uniformity, lambda _, kind, lanes: code.slot(kind, lanes)
    )
    masks = [code.slot(f"i{code.lanes}") for _ in blocks]
    looped, steps = code.slot("i64"), code.slot("i64")
    steps.set(Value(code, "%steps", "i64"))
    place = {name: code.slot("i64") for name in (Field.NEXT_BLOCK, Field.NEXT_THREAD)}
    for name, slot in place.items():
        slot.set(code.value(f"load i64, {field(code, name)}", "i64"))
    grid, size = fixed_field(code, Field.GRID), fixed_field(code, Field.BLOCK)
    code.emit("br label %group")

    code.start("group")
    block, thread = (slot.get() for slot in place.values())
    indices = {"%tid.x": thread, "%ntid.x": size, "%ctaid.x": block, "%nctaid.x": grid}
    indices["%laneid"] = thread & 31
    for index, form in forms.items():
        if form and form.value is not None:
            indices[index] = code.constant(form.value, "i32")
    registers.indices = {name: value.resize(32) for name, value in indices.items()}
    registers.reset()
    looped.set(0)
    for mask in masks:
        mask.set(0)
    iota = code.vector(range(code.lanes), "i32")
    masks[0].set(iota.test("ult", (size - thread).resize(32)).pack() if ragged else -1)
    Translator(blocks, registers, Memory(code, kernel), masks, looped, ragged).emit_blocks()

    last = (thread + code.lanes).test("uge", size)
    place[Field.NEXT_THREAD].set(last.select(0, thread + code.lanes))
    block += last.resize(64)
    place[Field.NEXT_BLOCK].set(block)
    steps.set(steps.get() - looped.get() - steps_of(blocks))
    code.branch(block.test("uge", grid) | steps.get().test("sle", 0), "stop", "group", rare=True)

    code.start("stop")
    for name, slot in place.items():
        code.emit(f"store {slot.get()}, {field(code, name)}")
    code.emit(f"ret {steps.get()}")
    code.start("fail")
    code.emit("ret i64 0")


class Translator:
    """Emits a kernel's basic blocks, for one vector of threads.

    `masks` holds the lanes that wait for each block, and `looped` counts the steps spent in loops.
    """

    def __init__(
        self,
        blocks: list[flow.BasicBlock],
        registers: Registers,
        memory: Memory,
        masks: list[Slot],
        looped: Slot,
        ragged: bool,
    ) -> None:
        self.code = memory.code
        self.blocks, self.registers, self.memory = blocks, registers, memory
        self.masks, self.looped, self.ragged = masks, looped, ragged

    def emit_blocks(self, resumed: Iterable[int] = ()) -> None:
        """Run blocks until none has lanes. At first, only the entry and `resumed` may have any."""
        self.code.emit("br label %test0")
        for item, skip in zip(self.blocks, flow.skip_targets(self.blocks, resumed), strict=True):
            self._block(item, skip)
        self.code.start(f"test{len(self.blocks)}")

    def mask_for(self, source: flow.BasicBlock, target: flow.BasicBlock) -> Slot:
        """The mask that lanes join when they go from one block to another."""
        return self.masks[target.index]

    def leave(self, block: flow.BasicBlock, following: int) -> None:
        """End a block, and look for lanes from the block numbered `following` on."""
        self.code.emit(f"br label %test{following}")

    def _block(self, block: flow.BasicBlock, skip: int) -> None:
        code, index = self.code, block.index
        code.start(f"test{index}")
        mask = self.masks[index].get()
        self.masks[index].set(0)
        code.branch(mask.test("ne", 0), f"run{index}", f"test{skip}")
        code.start(f"run{index}")
        if not self.registers.uniformity.waiting[index] and not self.ragged:
            mask = code.constant(-1, mask.element)
        addresses: dict[str, AffineAddress] = {}
        for instruction in block.instructions:
            self._instruction(instruction, block, mask, addresses)
        parts = [mask]
        if block.condition:
            truth = self.registers.get(block.condition.text).value
            taken = truth.select(mask, 0) if truth.lanes == 1 else truth.pack() & mask
            parts = [taken, taken ^ mask][:: -1 if block.condition.negated else 1]
        self.registers.end_block(block, mask)
        following = index + 1
        for target, part in zip(block.exits, parts, strict=True):
            if target:
                slot = self.mask_for(block, target)
                slot.set(slot.get() | part)
            if target and target.index < index:
                following = target.index
                looped = self.looped.get() + steps_of(self.blocks[following : index + 1])
                self.looped.set(looped)
                limit = fixed_field(code, Field.STEP_LIMIT)
                fail_if(looped.test("ugt", limit), Fault.ENDLESS, block.line)
        self.leave(block, following)

    def _instruction(
        self,
        instruction: Instruction,
        block: flow.BasicBlock,
        mask: Value,
        addresses: dict[str, AffineAddress],
    ) -> None:
        op = Operation(instruction, self.code, self.registers)
        if op.opcode in accesses.NO_EFFECT:
            return
        affine = affine_result(op, addresses)
        self.translate(op, block, mask, addresses)
        op.finish()
        for name in dataflow.written(instruction):
            addresses.pop(name, None)
            if affine and self.registers.widths[name] == 64:
                addresses[name] = affine

    def translate(
        self,
        op: Operation,
        block: flow.BasicBlock,
        mask: Value,
        addresses: dict[str, AffineAddress],
    ) -> None:
        """Emit one instruction of a block, for the lanes of `mask`."""
        instruction, opcode = op.instruction, op.opcode
        on_floats = any(word in (*floats.FLOATS, "f32x2") for word in instruction.modifiers)
        on_pairs = any(word in packed_integers.PAIRS for word in instruction.modifiers)
        if opcode == "trap":
            fail_if(self.code.constant(1, "i1"), Fault.TRAP, instruction.line)
        elif opcode == "createpolicy" and instruction.operands:  # only ever a cache hint
            while op.take(*instruction.modifiers):
                pass
            op.result(self.code.constant(0, "i64"))
        elif opcode in ("ld", "ldu", "st"):
            accesses.load_or_store(op, self.memory, mask, addresses)
        elif opcode in ("atom", "red"):
            atomic(op, self.memory, mask)
        elif on_floats and opcode in floats.HANDLERS:
            floats.HANDLERS[opcode](op)
        elif on_pairs and opcode in packed_integers.PAIR_HANDLERS:
            packed_integers.PAIR_HANDLERS[opcode](op)
        elif handler := _ANY_TYPE.get(opcode) or integers.HANDLERS.get(opcode):
            handler(op)
        else:
            raise unsupported(instruction)


def driver(host: Host) -> str:
    """A module with `void @main(ptr launches, i64 count, i64 total, ptr done)`.

    It runs launch `done % count` and counts it, until `total` are done or a slice of time has
    passed. Meanwhile the host's arithmetic is plain IEEE 754, whatever a library has made of it.
    """
    shared: dict[str, str] = {}
    code = Code(host, shared)
    count, total = Value(code, "%count", "i64"), Value(code, "%total", "i64")
    saved, steps = get_environment(code), code.slot("i64")
    set_environment(code, "rn")
    steps.set(layout.SLICE_STEPS)
    code.emit("br label %next")
    code.start("next")
    done = code.value("load i64, ptr %done", "i64")
    entry = code.value(
        f"getelementptr ptr, ptr %launches, {code.binary('urem', done, count)}", "ptr"
    )
    code.emit(f"%launch = load ptr, {entry}")
    function = code.value(f"load ptr, {field(code, Field.CODE)}", "ptr")
    steps.set(code.value(f"call i64 {function.text}(ptr %launch, {steps.get()})", "i64"))
    reached = code.value(f"load i64, {field(code, Field.NEXT_BLOCK)}", "i64")
    code.branch(reached.test("ult", fixed_field(code, Field.GRID)), "stop", "finished")
    code.start("finished")
    code.emit(f"store i64 0, {field(code, Field.NEXT_BLOCK)}\nstore {done + 1}, ptr %done")
    code.branch((done + 1).test("ult", total) & steps.get().test("sgt", 0), "next", "stop")
    code.start("stop")
    set_environment(code, saved)
    code.emit("ret void")
    main = code.define("void @main(ptr %launches, i64 %count, i64 %total, ptr %done) nounwind")
    return "\n".join([main, *shared.values(), METADATA])
