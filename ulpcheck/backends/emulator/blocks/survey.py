"""What the text of a kernel shows of how its threads work together."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ulpcheck.ptx import cooperation, dataflow
from ulpcheck.ptx.flatten import FlatKernel
from ulpcheck.ptx.flow import BasicBlock
from ulpcheck.ptx.syntax import TYPE_BITS, Instruction, names

_ACCESSES = ("ld", "ldu", "st", "atom", "red")
_ORDERINGS = ("acquire", "release", "acq_rel")


@dataclass(frozen=True)
class Survey:
    sites: dict[int, int]  # Numbers the lines of PTX at which a hazard can arise.
    piece_bytes: int  # The smallest element that is read or written in shared memory, up to 4.
    has_signals: bool  # Whether it orders accesses with fences or flags, and not barriers alone.
    butterfly_stores: set[int]  # The lines that store what a butterfly of shuffles has reduced.


def survey(kernel: FlatKernel) -> Survey:
    items = kernel.instructions
    lines = {x.line for x in items if x.opcode in _ACCESSES or cooperation.needs_block(x)}
    sizes = [_element_bytes(item) for item in items if _may_be_shared(item, kernel)]
    return Survey(
        sites={line: site for site, line in enumerate(sorted(lines))},
        piece_bytes=min([4, *sizes]),
        has_signals=any(
            item.opcode in ("fence", "membar") or set(item.modifiers) & set(_ORDERINGS)
            for item in items
        ),
        butterfly_stores=_butterfly_stores(items),
    )


def _butterfly_stores(items: list[Instruction]) -> set[int]:
    results = [name for x in items if "bfly" in x.modifiers for name in dataflow.written(x)]
    reached = dataflow.origins(
        items, results, lambda item: () if item.opcode in _ACCESSES else dataflow.read(item)
    )
    stores = (item for item in items if item.opcode == "st" and len(item.operands) > 1)
    return {item.line for item in stores if any(reached[x] for x in names(item.operands[1]))}


def _may_be_shared(item: Instruction, kernel: FlatKernel) -> bool:
    space = cooperation.space_of(item)
    is_generic = not space and "shared" in kernel.generic_spaces
    return item.opcode in cooperation.MATRIX_MOVES or (
        item.opcode in _ACCESSES and (space == "shared" or is_generic)
    )


def _element_bytes(item: Instruction) -> int:
    return min(
        (TYPE_BITS[word] // 8 or 1 for word in item.modifiers if word in TYPE_BITS), default=4
    )


def reachable(starts: Iterable[BasicBlock]) -> set[BasicBlock]:
    """The blocks that a thread in one of `starts` may run, those among them."""
    found, work = set(), list(starts)
    while work:
        if (block := work.pop()) not in found:
            found.add(block)
            work += block.successors
    return found


def leading_to(blocks: list[BasicBlock], wanted: Callable[[Instruction], bool]) -> set[BasicBlock]:
    """The blocks from which a thread may come to an instruction that is `wanted`."""
    found = {block for block in blocks if any(map(wanted, block.instructions))}
    while more := {x for x in blocks if x not in found and not found.isdisjoint(x.successors)}:
        found |= more
    return found


def skipped_barriers(blocks: list[BasicBlock], bits: dict[int, int]) -> dict[BasicBlock, int]:
    """For each block that stores results after the last barrier, the barriers that lead to it.

    A thread that runs it while others wait at one of those has gone around the barrier. One that
    returns early does not run it. `bits` gives a barrier's bit, by its line.
    """
    early = leading_to(blocks, cooperation.is_barrier)
    found: dict[BasicBlock, int] = {}
    for barrier in (block for block in blocks if block.waits):
        for block in reachable(barrier.successors) - early:
            if any(item.opcode in ("st", "atom", "red") for item in block.instructions):
                found[block] = found.get(block, 0) | bits.get(barrier.instructions[-1].line, 0)
    return found


def polling_latches(blocks: list[BasicBlock]) -> set[BasicBlock]:
    """The latches of the loops that may be waiting for another warp to set a flag."""
    used = {name for x in blocks for item in x.instructions for name in dataflow.read(item)}

    def polls(item: Instruction) -> bool:
        is_poll = item.opcode == "atom" or (item.opcode == "ld" and cooperation.is_strong(item))
        return is_poll and not used.isdisjoint(dataflow.written(item))

    return {
        latch
        for latch in blocks
        for head in latch.successors
        if any(polls(x) for block in blocks[head.index : latch.index] for x in block.instructions)
    }
