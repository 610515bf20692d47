"""Which registers each instruction reads and writes, and where their values come from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from ulpcheck.ptx.flatten import CARRY, INDICES, FlatKernel
from ulpcheck.ptx.syntax import Instruction, Name, Number, Operand, names

_NO_RESULT = (
    *("bra", "st", "red", "trap", "prefetch", "prefetchu", "membar", "fence", "nanosleep"),
    *("warpsync", "stmatrix", "cp"),
)


def _has_result(instruction: Instruction) -> bool:
    if instruction.opcode in ("bar", "barrier"):  # A reducing one names the type of its result.
        return not {"u32", "pred"}.isdisjoint(instruction.modifiers)
    return instruction.opcode not in _NO_RESULT


def written(instruction: Instruction) -> list[str]:
    """The registers that an instruction writes."""
    if not _has_result(instruction) or not instruction.operands:
        return []
    found = [name for name in names(instruction.operands[0]) if name != "_"]
    if "cc" in instruction.modifiers:
        found.append(CARRY)
    return found


def read(instruction: Instruction) -> list[str]:
    """The names that an instruction reads. One with a guard may keep its result's old value."""
    first = 1 if _has_result(instruction) else 0
    found = [name for operand in instruction.operands[first:] for name in names(operand)]
    if instruction.guard:
        found += [instruction.guard.text, *written(instruction)]
    if instruction.opcode in ("addc", "subc", "madc"):
        found.append(CARRY)
    return found


def origins(
    instructions: Sequence[Instruction],
    starts: Iterable[str],
    follow: Callable[[Instruction], Iterable[str]],
) -> Mapping[str, set[str]]:
    """For any name, those of `starts` whose value may reach it, in any order of instructions.

    `follow` says which of the names that an instruction reads pass on to its results.
    """
    targets: dict[str, list[str]] = defaultdict(list)
    for item in instructions:
        for name in follow(item):
            targets[name] += written(item)
    found: dict[str, set[str]] = defaultdict(set)
    work = [(start, start) for start in starts]
    while work:
        name, start = work.pop()
        if start not in found[name]:
            found[name].add(start)
            work += [(target, start) for target in targets[name]]
    return found


class Dataflow:
    """The instructions that may have produced each operand, by their index in the kernel."""

    def __init__(self, kernel: FlatKernel) -> None:
        self.instructions = kernel.instructions
        anywhere: dict[str, list[int]] = defaultdict(list)
        for index, item in enumerate(self.instructions):
            for name in written(item):
                anywhere[name].append(index)
        jumps = (name for item in self.instructions if item.opcode == "bra" for name in read(item))
        joins = {kernel.labels.get(name) for name in jumps}
        if any(item.opcode == "brx" for item in self.instructions):  # It jumps through a table.
            joins = set(kernel.labels.values())
        self._writers: list[dict[str, list[int]]] = []
        latest: dict[str, list[int]] = {}
        for index, item in enumerate(self.instructions):
            if index in joins:
                latest = {}
            self._writers.append({name: latest.get(name, anywhere[name]) for name in read(item)})
            for name in written(item):
                latest[name] = anywhere[name] if item.guard else [index]

    def writers(self, index: int, operand: Operand) -> list[int]:
        return self._writers[index].get(operand.text, []) if isinstance(operand, Name) else []

    def all_writers(self, index: int) -> list[list[int]]:
        """The writers of each register that an instruction reads."""
        return list(self._writers[index].values())

    def literal(self, index: int, operand: Operand) -> int | None:
        """The bits of an operand that is a constant, or a copy of one."""
        while len(found := self.writers(index, operand)) == 1 and found[0] < index:
            index, writer = found[0], self.instructions[found[0]]
            if writer.opcode != "mov" or writer.guard:
                return None
            operand = writer.operands[-1]
        return operand.value if isinstance(operand, Number) else None

    def value_numbers(self) -> list[int]:
        """For each instruction, the first one that is plainly the same computation."""
        numbers: list[int] = []
        first: dict[object, int] = {}
        for index, item in enumerate(self.instructions):
            terms: list[object] = []
            for operand in item.operands[1:]:
                found = self.writers(index, operand)
                if len(found) == 1 and found[0] < index and self._has_one_result(found[0]):
                    terms.append(numbers[found[0]])
                elif found:
                    terms.append((operand, *found))
                else:
                    terms.append(operand if isinstance(operand, Number) else (index, "unique"))
            if item.opcode == "mov" and terms and isinstance(terms[0], int) and not item.guard:
                numbers.append(terms[0])
                continue
            operands = frozenset(terms) if item.opcode in ("add", "mul") else tuple(terms)
            numbers.append(first.setdefault((item.name, item.guard, operands), index))
        return numbers

    def _has_one_result(self, index: int) -> bool:
        return isinstance(self.instructions[index].operands[0], Name)

    def from_inputs(self) -> set[int]:
        """The instructions whose result is computed from memory or from a thread's indices."""
        users, work = defaultdict(list), []
        for index, item in enumerate(self.instructions):
            if item.opcode in ("ld", "ldu", "atom") or set(self._writers[index]) & set(INDICES):
                work.append(index)
            for writers in self.all_writers(index):
                for writer in writers:
                    users[writer].append(index)
        found = set(work)
        while work:
            more = set(users[work.pop()]) - found
            found |= more
            work += more
        return found
