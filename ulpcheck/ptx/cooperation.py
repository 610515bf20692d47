"""The instructions by which the threads of a block work together, in one spelling for each."""

from dataclasses import replace

from ulpcheck.ptx.syntax import Instruction, names

# `warpsync` stands for bar.warp.sync, and BARRIER_RESULT for the second half of bar.red.
WARP_OPERATIONS = ("shfl", "vote", "match", "redux", "elect", "activemask", "warpsync")
BARRIER_RESULT = "barrier result"
MATRIX_MOVES = ("ldmatrix", "stmatrix")
OPCODES = (*WARP_OPERATIONS, *MATRIX_MOVES, "bar", "barrier", "cp")
# The special registers that only code for whole blocks has.
BLOCK_INDICES = (
    *("%warpid", "%dynamic_smem_size"),
    *(f"%lanemask_{relation}" for relation in ("eq", "lt", "le", "gt", "ge")),
)
_SPACES = ("global", "const", "param", "local", "shared")


def respelled(item: Instruction) -> list[Instruction]:
    """An instruction with no `.cta`, `bar` as `barrier.aligned`, and a barrier's result apart."""
    modifiers = tuple("shared" if word == "shared::cta" else word for word in item.modifiers)
    if item.opcode not in ("bar", "barrier"):
        return [replace(item, modifiers=modifiers) if modifiers != item.modifiers else item]
    if modifiers == ("warp", "sync"):
        return [item.rewritten("warpsync.sync", *item.operands)]
    words = [word for word in modifiers if word != "cta"]
    if item.opcode == "bar":
        words.append("aligned")
    if "red" not in words or not item.operands:
        return [replace(item, opcode="barrier", modifiers=tuple(words))]
    waiting = tuple(word for word in words if word in ("red", "aligned"))
    reducing = tuple(word for word in words if word not in waiting)
    return [
        replace(item, opcode="barrier", modifiers=waiting, operands=item.operands[1:]),
        replace(item, opcode=BARRIER_RESULT, modifiers=reducing, operands=item.operands[:1]),
    ]


def space_of(item: Instruction) -> str:
    """The state space that an instruction names. It is empty for a generic address."""
    spaces = (word.partition("::")[0] for word in item.modifiers)
    return next((space for space in spaces if space in _SPACES), "")


def is_strong(item: Instruction) -> bool:
    """Whether a load or store is one that threads may use as a flag."""
    return not {"volatile", "relaxed", "acquire", "release"}.isdisjoint(item.modifiers)


def is_barrier(item: Instruction) -> bool:
    """Whether threads wait at an instruction for other warps."""
    return item.opcode == "barrier" and "arrive" not in item.modifiers


def synchronises(item: Instruction) -> bool:
    """Whether threads wait at an instruction for any others."""
    return is_barrier(item) or (item.opcode in WARP_OPERATIONS and "sync" in item.modifiers)


def needs_block(item: Instruction) -> bool:
    """Whether an instruction can only run as part of a whole block."""
    # Only the code for whole blocks notes hazards, and these atomics are how floats are updated.
    if item.opcode in ("atom", "red") and (item.float_type or "cas" in item.modifiers):
        return True
    uses_index = any(name in BLOCK_INDICES for x in item.operands for name in names(x))
    return item.opcode in OPCODES or space_of(item) == "shared" or uses_index
