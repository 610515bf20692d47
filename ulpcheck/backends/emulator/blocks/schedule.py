"""The function that runs a launch block by block, and gives a block's warps their turns."""

from dataclasses import replace

from ulpcheck.backends.emulator.blocks import barriers, record
from ulpcheck.backends.emulator.blocks.record import Barrier, Word
from ulpcheck.backends.emulator.blocks.state import BlockState, element
from ulpcheck.backends.emulator.blocks.survey import Survey
from ulpcheck.backends.emulator.blocks.warp import WarpTranslator
from ulpcheck.backends.emulator.host import Host
from ulpcheck.backends.emulator.ir import Code, Value
from ulpcheck.backends.emulator.memory import field, first_lane, fixed_field, region_field
from ulpcheck.backends.emulator.translate import METADATA
from ulpcheck.ptx import layout
from ulpcheck.ptx.flatten import FlatKernel
from ulpcheck.ptx.layout import Fault, Field, Region


def translate_blocks(kernel: FlatKernel, host: Host, ragged: bool) -> tuple[str, int, Survey]:
    """A module with a `main` like that of `translate`, a warp's frame size, and the survey."""
    host = replace(host, whole_warps=True)
    shared: dict[str, str] = {}
    warp, main = Code(host, shared), Code(host, shared)
    translator = WarpTranslator(warp, kernel, ragged)
    translator.emit()
    frame_bytes = translator.frame_bytes + -translator.frame_bytes % record.ALIGNMENT
    _emit_main(main, frame_bytes)
    functions = (
        main.define("i64 @main(ptr %launch, i64 %steps) nounwind"),
        warp.define("internal void @warp(ptr %launch, ptr %block, ptr noalias %frame) nounwind"),
    )
    return "\n".join([*functions, *shared.values(), METADATA]), frame_bytes, translator.survey


def _in_order(state: BlockState, turn: Value, count: Value) -> Value:
    """Which of `count` blocks or warps has a turn."""
    index = turn + state[Word.ROTATED] * (count >> 1)
    index = index.test("uge", count).select(index - count, index)
    return state[Word.REVERSED].test("ne", 0).select(count - 1 - index, index)


def _begin_block(state: BlockState, number: Value) -> None:
    code = state.code
    for axis in range(3):
        size = state[Word.GRID + axis]
        state[Word.BLOCK_INDEX + axis] = code.binary("urem", number, size)
        number = code.binary("udiv", number, size)
    state[Word.WARPS] = warps = fixed_field(code, Field.BLOCK) + 31 >> 5
    state[Word.LIVE] = state[Word.READY] = (code.constant(1, "i64") << warps) - 1
    state[Word.NOW] = state[Word.STARTED] = state[Word.NOW] + 1
    state[Word.SKIPPED] = state[Word.LOOPED] = 0
    busy = state[Word.BUSY]
    with code.when(busy.test("ne", 0), rare=True), code.each_lane(busy) as barrier:
        barriers.clear(state, barrier.resize(64))
    start = region_field(code, layout.SHARED_REGION, Region.HOST).cast("inttoptr", "ptr")
    size = region_field(code, layout.SHARED_REGION, Region.READABLE)
    fill = state[Word.FILL].resize(8)
    code.emit(code.call("llvm.memset.p0.i64", "void", start, fill, size, "i1 false"))


def _emit_main(code: Code, frame_bytes: int) -> None:
    code.emit(f"%block = load ptr, {field(code, Field.BLOCK_RECORD)}")
    state, launch = BlockState(code), Value(code, "%launch", "ptr")
    steps, turn = code.slot("i64"), code.slot("i64")
    steps.set(Value(code, "%steps", "i64"))
    next_block, fault = (element(launch, x, "i64") for x in (Field.NEXT_BLOCK, Field.FAULT))
    grid = fixed_field(code, Field.GRID)
    code.emit("br label %begin")

    code.start("begin")
    _begin_block(state, _in_order(state, next_block.get(), grid))
    turn.set(0)
    code.emit("br label %turn")

    code.start("turn")
    now, warps = turn.get(), state[Word.WARPS]
    state[Word.WARP] = warp = _in_order(state, now, warps)
    turn.set((now + 1).test("eq", warps).select(0, now + 1))
    with code.when((state[Word.READY] & state.warp_bit()).test("ne", 0)):
        frame = element(state.pointer(Word.FRAMES), warp * frame_bytes, "i8")
        code.emit(f"call void @warp(ptr %launch, ptr %block, ptr {frame.pointer})")
        with code.when(fault.get().test("ne", 0), rare=True, leave="fail"):
            pass
    code.branch(state[Word.READY].test("ne", 0), "turn", "ended")

    code.start("ended")
    with code.when(state[Word.LIVE].test("ne", 0), rare=True, leave="fail"):
        line = state.barrier(first_lane(state[Word.BUSY]), Barrier.LINE).get()
        fault.set(line << 8 | Fault.DEADLOCK)
    next_block.set(next_block.get() + 1)
    steps.set(steps.get() - state[Word.LOOPED])
    code.branch(next_block.get().test("ult", grid) & steps.get().test("sgt", 0), "begin", "stop")
    code.start("stop")
    code.emit(f"ret {steps.get()}")
    code.start("fail")
    code.emit("ret i64 0")
