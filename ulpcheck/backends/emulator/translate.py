"""Translates a kernel into an LLVM function that runs its threads, a vector at a time."""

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
from ulpcheck.backends.emulator.ir import Code, Value
from ulpcheck.backends.emulator.memory import Memory, fail_if, field, fixed_field
from ulpcheck.backends.emulator.operation import Operation
from ulpcheck.backends.emulator.registers import Registers
from ulpcheck.backends.emulator.uniformity import find_uniformity
from ulpcheck.ptx import dataflow, flow, layout
from ulpcheck.ptx.flatten import FlatKernel
from ulpcheck.ptx.layout import Fault, Field
from ulpcheck.ptx.refusals import unsupported
from ulpcheck.ptx.syntax import Instruction

_METADATA = '!0 = !{!"branch_weights", i32 1, i32 2000}\n!1 = !{}'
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
    _Translator(code, kernel, ragged).emit()
    main = code.define("i64 @main(ptr noalias %launch, i64 %steps) nounwind")
    return "\n".join([main, *shared.values(), _METADATA])


def _steps(blocks: list[flow.BasicBlock]) -> int:
    return sum(4 + sum(_STEPS.get(x.opcode, 1) for x in block.instructions) for block in blocks)


class _Translator:
    def __init__(self, code: Code, kernel: FlatKernel, ragged: bool) -> None:
        self.code = code
        self.ragged = ragged
        self.blocks = flow.basic_blocks(kernel)
        uniformity = find_uniformity(kernel, self.blocks, code.lanes, ragged)
        self.registers = Registers(code, kernel, self.blocks, uniformity)
        self.memory = Memory(code, kernel)
        self.masks = [code.slot(f"i{code.lanes}") for _ in self.blocks]
        self.looped = code.slot("i64")

    def emit(self) -> None:
        code = self.code
        steps = code.slot("i64")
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
        self.registers.indices = {name: value.resize(32) for name, value in indices.items()}
        self.registers.reset()
        self.looped.set(0)
        for mask in self.masks:
            mask.set(0)
        iota = code.vector(range(code.lanes), "i32")
        self.masks[0].set(
            iota.test("ult", (size - thread).resize(32)).pack() if self.ragged else -1
        )
        code.emit("br label %test0")
        for item, skip in zip(self.blocks, flow.skip_targets(self.blocks), strict=True):
            self._block(item, skip)

        code.start(f"test{len(self.blocks)}")
        last = (thread + code.lanes).test("uge", size)
        place[Field.NEXT_THREAD].set(last.select(0, thread + code.lanes))
        block += last.resize(64)
        place[Field.NEXT_BLOCK].set(block)
        steps.set(steps.get() - self.looped.get() - _steps(self.blocks))
        code.branch(
            block.test("uge", grid) | steps.get().test("sle", 0), "stop", "group", rare=True
        )

        code.start("stop")
        for name, slot in place.items():
            code.emit(f"store {slot.get()}, {field(code, name)}")
        code.emit(f"ret {steps.get()}")
        code.start("fail")
        code.emit("ret i64 0")

    def _block(self, block: flow.BasicBlock, skip: int) -> None:
        code, index = self.code, block.index
        code.start(f"test{index}")
        mask = self.masks[index].get()
        self.masks[index].set(0)
        code.branch(mask.test("ne", 0), f"run{index}", f"test{skip}")
        code.start(f"run{index}")
        if self.registers.uniformity.together[index] and not self.ragged:
            mask = code.constant(-1, mask.element)
        addresses: dict[str, AffineAddress] = {}
        for instruction in block.instructions:
            self._instruction(instruction, mask, addresses)
        parts = [mask]
        if block.condition:
            truth = self.registers.get(block.condition.text).value
            taken = truth.select(mask, 0) if truth.lanes == 1 else truth.pack() & mask
            parts = [taken, taken ^ mask][:: -1 if block.condition.negated else 1]
        self.registers.end_block(block, mask)
        following = index + 1
        for target, part in zip(block.exits, parts, strict=True):
            if target:
                self.masks[target.index].set(self.masks[target.index].get() | part)
            if target and target.index < index:
                following = target.index
                self.looped.set(self.looped.get() + _steps(self.blocks[following : index + 1]))
                fail_if(self.looped.get().test("ugt", layout.STEP_LIMIT), Fault.ENDLESS, block.line)
        code.emit(f"br label %test{following}")

    def _instruction(
        self, instruction: Instruction, mask: Value, addresses: dict[str, AffineAddress]
    ) -> None:
        op, opcode = Operation(instruction, self.code, self.registers), instruction.opcode
        on_floats = any(word in (*floats.FLOATS, "f32x2") for word in instruction.modifiers)
        on_pairs = any(word in packed_integers.PAIRS for word in instruction.modifiers)
        if opcode in accesses.NO_EFFECT:
            return
        affine = affine_result(op, addresses)
        if opcode == "trap":
            fail_if(self.code.constant(1, "i1"), Fault.TRAP, instruction.line)
        elif opcode == "createpolicy" and instruction.operands:  # only ever a cache hint
            return op.result(self.code.constant(0, "i64"))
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
        op.finish()
        for name in dataflow.written(instruction):
            addresses.pop(name, None)
            if affine and self.registers.widths[name] == 64:
                addresses[name] = affine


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
    return "\n".join([main, *shared.values(), _METADATA])
