"""Basic blocks, the order in which they run, and which registers are live in them.

Threads run as the lanes of a vector. Each block has a mask of the lanes that wait for it, and the
earliest block with any lane runs next. In this order lanes that part meet again as soon as they
can, and only a loop's *latch*, an empty block at its end, ever leads backward.

A barrier ends its block. Lanes that come to it are *parked* until the others are parked too, or
have ended.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from ulpcheck.ptx.cooperation import is_barrier
from ulpcheck.ptx.dataflow import read, written
from ulpcheck.ptx.flatten import FlatKernel
from ulpcheck.ptx.refusals import malformed, unsupported
from ulpcheck.ptx.syntax import Instruction, Name, names


@dataclass(eq=False)
class BasicBlock:
    """Instructions that run one after another, with no branch into or out of them.

    With a condition, `exits` is where true and false lanes go. None ends the thread.
    """

    instructions: list[Instruction] = field(default_factory=list)
    condition: Name | None = None
    exits: list["BasicBlock | None"] = field(default_factory=list)
    line: int = 0
    index: int = 0
    live_in: set[str] = field(default_factory=set)

    @property
    def successors(self) -> list["BasicBlock"]:
        return [block for block in self.exits if block]

    @property
    def waits(self) -> bool:
        """Whether it ends at a barrier. If so it has one successor, to which nothing else leads."""
        return bool(self.instructions) and is_barrier(self.instructions[-1])

    @property
    def live_out(self) -> set[str]:
        return set().union(*(block.live_in for block in self.successors))


def basic_blocks(kernel: FlatKernel) -> list[BasicBlock]:
    """The blocks that can be reached, in running order."""
    entry = _split(kernel)
    blocks = _postorder(entry, lambda block: block.successors)[::-1]
    _merge(blocks)
    blocks = _order(entry, set(blocks))
    for index, block in enumerate(blocks):
        block.index = index
    _find_live(blocks)
    return blocks


def _split(kernel: FlatKernel) -> BasicBlock:
    instructions = kernel.instructions
    starts = {0, len(instructions)}
    targets = {}
    for index, item in enumerate(instructions):
        if item.opcode == "bra":
            label = item.operands[0] if len(item.operands) == 1 else None
            if not isinstance(label, Name) or label.text not in kernel.labels:
                raise malformed(item, "needs a label")
            if set(item.modifiers) - {"uni"}:
                raise unsupported(item)
            targets[index] = kernel.labels[label.text]
            starts.add(targets[index])
        if item.opcode in ("bra", "exit") or is_barrier(item):
            starts.add(index + 1)
    blocks = {start: BasicBlock() for start in starts}

    def arrive(index: int) -> BasicBlock | None:
        seen = set()
        while index in targets and not instructions[index].guard and index not in seen:
            seen.add(index)
            index = targets[index]
        ended = index == len(instructions) or instructions[index].opcode == "exit"
        return None if ended else blocks[index]

    ordered = sorted(starts)
    for start, end in pairwise(ordered):
        block, last = blocks[start], instructions[end - 1]
        block.line = instructions[start].line
        ends_in_jump = last.opcode in ("bra", "exit")
        block.instructions = instructions[start : end - 1 if ends_in_jump else end]
        if last.opcode == "bra":
            block.condition = last.guard
            block.exits = [arrive(targets[end - 1])]
            if last.guard:
                block.exits.append(arrive(end))
        elif is_barrier(last):
            block.exits = [BasicBlock(exits=[arrive(end)], line=last.line)]
        else:
            block.exits = [None if last.opcode == "exit" else arrive(end)]
    return BasicBlock(exits=[arrive(0)])


def _postorder(
    start: BasicBlock, following: Callable[[BasicBlock], Iterable[BasicBlock]]
) -> list[BasicBlock]:
    found, seen, stack = [], {start}, [(start, iter(following(start)))]
    while stack:
        block = next((item for item in stack[-1][1] if item not in seen), None)
        if block:
            seen.add(block)
            stack.append((block, iter(following(block))))
        else:
            found.append(stack.pop()[0])
    return found


def _predecessors(blocks: list[BasicBlock]) -> dict[BasicBlock, list[BasicBlock]]:
    found: dict[BasicBlock, list[BasicBlock]] = {block: [] for block in blocks}
    for block in blocks:
        for successor in block.successors:
            if successor in found:
                found[successor].append(block)
    return found


def _merge(blocks: list[BasicBlock]) -> None:
    before = _predecessors(blocks)
    for block in blocks:
        while len(block.exits) == 1 and (after := block.exits[0]) and len(before[after]) == 1:
            if block.waits:
                break
            block.instructions += after.instructions
            block.condition, block.exits, after.exits = after.condition, after.exits, []


def _order(start: BasicBlock, within: set[BasicBlock]) -> list[BasicBlock]:
    """Strongly connected components in topological order, each ordered in turn, and its latch."""
    blocks = _postorder(start, lambda block: (b for b in block.successors if b in within))[::-1]
    before, left, ordered = _predecessors(blocks), set(blocks), []

    def unplaced_before(block: BasicBlock) -> Iterable[BasicBlock]:
        return (item for item in before[block] if item in left)

    for head in blocks:
        if head not in left:
            continue
        loop = set(_postorder(head, unplaced_before))
        left -= loop
        if len(loop) == 1 and head not in head.exits:
            ordered.append(head)
            continue
        latch = BasicBlock(exits=[head], line=head.line)
        for block in loop:
            block.exits = [latch if item is head else item for item in block.exits]
        ordered += [*_order(head, loop), latch]
    return ordered


def _find_live(blocks: list[BasicBlock]) -> None:
    defined: dict[BasicBlock, set[str]] = {}
    for block in blocks:
        defined[block] = set()
        for instruction in block.instructions:
            block.live_in |= set(read(instruction)) - defined[block]
            defined[block].update(written(instruction))
        block.live_in |= set(names(block.condition)) - defined[block]
    changed = True
    while changed:
        changed = False
        for block in reversed(blocks):
            more = block.live_out - defined[block] - block.live_in
            block.live_in |= more
            changed |= bool(more)


class _Place(NamedTuple):
    """Where some lanes are. Of two places, the lanes at the lesser run first."""

    is_stopped: bool  # They are parked before the block, or have ended.
    block: int


def waiting_lanes(blocks: list[BasicBlock], divergent: set[BasicBlock]) -> list[set[BasicBlock]]:
    """For each block, those at which other lanes may wait while it runs, given where lanes part.

    Lanes that have ended wait at an empty block past the last.
    """
    end = BasicBlock(index=len(blocks))
    every = [*blocks, end]

    def exits(block: BasicBlock) -> list[_Place]:
        return [_Place(block.waits or not item, (item or end).index) for item in block.exits]

    work = [exits(block) for block in divergent]
    seen = set()
    waiting: list[set[BasicBlock]] = [set() for _ in blocks]
    while work:
        first, second = sorted(work.pop())
        if first == second or (first, second) in seen:
            continue
        seen.add((first, second))
        if first.is_stopped:  # So both are, and the barrier lets them go on.
            work.append([_Place(x.block == end.index, x.block) for x in (first, second)])
        else:
            waiting[first.block].add(every[second.block])
            work += [[place, second] for place in exits(blocks[first.block])]
    return waiting


def skip_targets(blocks: list[BasicBlock], resumed: Iterable[int] = ()) -> list[int]:
    """For each block, the next one that can have lanes if it has none.

    The blocks in `resumed` may have lanes from the start.
    """
    found, pending = [], {len(blocks), *resumed}
    after_loop = {
        successor.index: block.index + 1
        for block in blocks
        for successor in block.successors
        if successor.index < block.index
    }
    for block in blocks:
        if block.index in after_loop:  # where the lanes that left on earlier turns may wait
            pending.add(after_loop[block.index])
        pending = {index for index in pending if index > block.index}
        found.append(min(pending))
        pending |= {successor.index for successor in block.successors}
    return found
