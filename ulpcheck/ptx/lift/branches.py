"""Finds where the two sides of a branch meet again."""

import functools
import operator

from ulpcheck.ptx.syntax import Routine, names

_ENDS = ("ret", "exit", "trap")


def _successors(routine: Routine, index: int) -> list[int]:
    item, end = routine.instructions[index], len(routine.instructions)
    if item.opcode == "bra":
        target = routine.labels[names(item.operands[0])[0]]
    else:
        target = end if item.opcode in _ENDS else index + 1
    return [target, index + 1] if item.guard else [target]


def meeting_points(routine: Routine) -> dict[int, int]:
    """For each guarded instruction, the first one that every path from it reaches.

    That is its immediate post-dominator. The routine's length stands for its end.
    """
    end = len(routine.instructions)
    following = [_successors(routine, index) for index in range(end)]
    # Each is a set of instructions, as the bits of an integer.
    reached = [*[(2 << end) - 1] * end, 1 << end]
    changed = True
    while changed:
        changed = False
        for index in reversed(range(end)):
            common = functools.reduce(operator.and_, (reached[at] for at in following[index]))
            changed |= reached[index] != common | 1 << index
            reached[index] = common | 1 << index
    by_set = {own: index for index, own in enumerate(reached)}
    guarded = (index for index, item in enumerate(routine.instructions) if item.guard)
    return {index: by_set.get(reached[index] & ~(1 << index), end) for index in guarded}
