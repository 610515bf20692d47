"""The instructions that move tiles through shared memory: ldmatrix, stmatrix and cp.async."""

from dataclasses import replace

from ulpcheck.backends.emulator.blocks.exchanges import from_lanes, lane_numbers
from ulpcheck.backends.emulator.blocks.shared import BlockMemory
from ulpcheck.backends.emulator.instructions.accesses import address_of, take_hints
from ulpcheck.backends.emulator.ir import Value
from ulpcheck.backends.emulator.memory import Access
from ulpcheck.backends.emulator.operation import Operation
from ulpcheck.ptx.refusals import malformed, unsupported
from ulpcheck.ptx.syntax import Name, Number, elements


def move_matrices(op: Operation, memory: BlockMemory, mask: Value) -> None:
    """Load or store 8 x 8 matrices of 16-bit numbers. Lane 8m + r gives row r of matrix m."""
    code, write = op.code, op.opcode == "stmatrix"
    for word in ("sync", "aligned", "m8n8", "b16"):
        op.need(word)
    op.take("shared")  # Otherwise the address is generic, and its low half is the offset.
    count, transposed = int(op.need("x1", "x2", "x4")[1]), op.take("trans")
    data, place = op.operands(2)[:: -1 if write else 1]
    if len(elements(data)) != count:
        raise malformed(op.instruction, f"moves {count} registers")
    rows, lane = address_of(op, place)[1].resize(32), lane_numbers(code)
    # The row and column at which each part of a lane's register starts.
    if transposed:
        parts = [((lane & 3) * 2 + half, lane >> 2) for half in (0, 1)]
    else:
        parts = [(lane >> 2, (lane & 3) * 2)]
    access = Access(mask, 32 // len(parts), 1, op.instruction.line, write)
    for matrix, item in enumerate(elements(data)):
        offsets = [from_lanes(rows, row + 8 * matrix) + column * 2 for row, column in parts]
        if write:
            for at, value in zip(offsets, op.read(item, "b32").split(access.width), strict=True):
                memory.shared(access, at.resize(64), [value])
        else:
            op.write(item, code.join([memory.shared(access, x.resize(64), [])[0] for x in offsets]))


def copy_async(op: Operation, memory: BlockMemory, mask: Value) -> None:
    """Copy from global to shared memory. The copy is made at once, so a wait has nothing to do."""
    code, operands = op.code, op.instruction.operands
    if {"bulk", "mbarrier", "reduce"} & set(op.instruction.modifiers):
        raise unsupported(op.instruction, "bulk copies and their barriers")
    op.need("async")
    if op.take("commit_group", "wait_group", "wait_all"):
        return
    op.need("shared")
    op.need("global")
    operands = operands[: len(operands) - take_hints(op)]
    if len(operands) not in (3, 4) or operands[2] not in (Number(4), Number(8), Number(16)):
        raise malformed(op.instruction, "copies 4, 8 or 16 bytes between two addresses")
    target, source, size, *rest = operands
    assert isinstance(size, Number)
    # Only so many bytes are read, and the rest are zeros.
    wanted = code.constant(size.value, "i32")
    if rest and isinstance(rest[0], Name) and op.registers.widths.get(rest[0].text) == 1:
        wanted = op.read(rest[0], "pred").select(0, wanted)
    elif rest:
        wanted = op.read(rest[0], "u32")
    start, line = address_of(op, source)[1], op.instruction.line
    words = [code.slot("i32", code.lanes) for _ in range(size.value // 4)]
    whole = Access(mask, 32, len(words), line, write=False)
    for word in words:
        word.set(0)
    is_whole = wanted.test("uge", size.value)
    lanes = is_whole.pack() & mask
    with code.when(lanes.test("ne", 0)):
        loaded = memory.scattered(replace(whole, mask=lanes), start, [])
        for word, value in zip(words, loaded, strict=True):
            word.set(value)
    with code.each_lane(code.constant((1 << size.value) - 1, "i32")) as index:
        lanes = (~is_whole & wanted.test("ugt", index)).pack() & mask
        with code.when(lanes.test("ne", 0), rare=True):
            (byte,) = memory.scattered(
                Access(lanes, 8, 1, line, False), start + index.resize(64), []
            )
            placed = byte.resize(32) << (index & 3) * 8
            for number, word in enumerate(words):
                word.set(word.get() | (index >> 2).test("eq", number).select(placed, 0))
    values = [word.get() for word in words]
    memory.shared(replace(whole, write=True), address_of(op, target)[1], values)
