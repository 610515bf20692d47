"""Matches the assembler where it may merge two instructions into one, which changes the bits.

The PTX shows where that is possible. If it is anywhere, the machine code shows what was done.
The first instruction of a pair then leaves copies of its operands beside its result, in spare
registers, and the second computes from those.
"""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from ulpcheck.errors import BackendError
from ulpcheck.ptx.dataflow import Dataflow
from ulpcheck.ptx.expansion import SCALED, expand, fold_constants, is_foldable, single
from ulpcheck.ptx.flatten import FlatKernel
from ulpcheck.ptx.producers import Producers, copied, is_plain, trace
from ulpcheck.ptx.sass import MachineCode, MachineInstruction
from ulpcheck.ptx.syntax import TYPE_BITS, Instruction, Name, Number, Operand

_SCALES = {"M2": 2.0, "M4": 4.0, "M8": 8.0, "D2": 0.5, "D4": 0.25, "D8": 0.125}
_SCALE_BITS = {single(scale).value for scale in _SCALES.values()}


class _UnclearError(Exception):
    """The machine code does not show what became of an instruction."""


def match_assembler(kernel: FlatKernel, assemble: Callable[[], MachineCode]) -> list[str]:
    """Rewrite the kernel as the assembler would, and say where that is in doubt."""
    expand(kernel)
    matcher = _Matcher(kernel, fold_constants(kernel))
    sites = list(matcher.sites())
    if not sites:
        return []
    matcher.machine = assemble()
    unclear = []
    for index, rewrite, sources in sites:
        try:
            rewrite(index, sources)
        except _UnclearError:
            unclear.append(kernel.instructions[index])
    kernel.splice(matcher.changes())
    if not unclear:
        return []
    first = unclear[0]
    others = f", and of {len(unclear) - 1} more" if len(unclear) > 1 else ""
    return [
        f"it is unclear what the assembler makes of {first.name} at PTX line {first.line}{others}"
    ]


def needs_machine_code(kernel: FlatKernel) -> bool:
    """Whether `match_assembler` would ask what the assembler does. It rewrites `kernel`."""
    expand(kernel)
    return any(_Matcher(kernel, fold_constants(kernel)).sites())


def fusible_sums(kernel: FlatKernel, assemble: Callable[[], MachineCode]) -> list[Instruction]:
    """Each add or sub that the assembler may join with a product. It rewrites `kernel`.

    A sum of a product always counts, since the next release may choose otherwise. Where a select
    or the like stands between the two, it counts unless the machine code shows a plain sum.
    """
    expand(kernel)
    matcher = _Matcher(kernel, fold_constants(kernel))
    sums = {index: matcher.summed_products(index) for index in range(len(kernel.instructions))}
    direct = {index for index, sources in sums.items() if any(each.certain for each in sources)}
    indirect = {index for index, sources in sums.items() if sources} - direct
    if indirect:
        with contextlib.suppress(BackendError):  # With no machine code, all of them count.
            matcher.machine = assemble()
    found = direct | {index for index in indirect if not matcher.stays_apart(index, sums[index])}
    return [kernel.instructions[index] for index in sorted(found)]


def _only(outcomes: Iterable[int]) -> int:
    """The outcome that all the evidence agrees on."""
    distinct = set(outcomes)
    if len(distinct) != 1:
        raise _UnclearError
    return distinct.pop()


def _spare(operand: Operand, which: int) -> Name:
    """The spare register, beside a result, for one operand of the instruction that made it."""
    assert isinstance(operand, Name)
    return Name(f"{operand.text} operand {which}")


class _Matcher:
    def __init__(self, kernel: FlatKernel, constant: set[int]) -> None:
        self.machine: MachineCode = {}
        self._kernel = kernel
        self._items = kernel.instructions
        self._dataflow = Dataflow(kernel)
        self._constant = constant
        self._before: dict[int, list[Instruction]] = {}
        self._instead: dict[int, list[Instruction]] = {}
        self._numbers = self._dataflow.value_numbers()
        self._places: dict[int, set[int]] = defaultdict(set)
        for item, number in zip(self._items, self._numbers, strict=True):
            self._places[number].add(item.offset)

    def changes(self) -> dict[int, list[Instruction]]:
        return {
            index: [*self._before.get(index, ()), *self._instead.get(index, [self._items[index]])]
            for index in {*self._before, *self._instead}
        }

    def sites(
        self,
    ) -> Iterator[tuple[int, Callable[[int, list[Producers]], None], list[Producers]]]:
        from_inputs = self._dataflow.from_inputs()
        for index, item in enumerate(self._items):
            if index in self._constant:
                continue
            if sources := self.summed_products(index):
                yield index, self._fuse, sources
            elif is_plain(item, "mul", also=("rn", "sat")) and item.float_type == "f32":
                others = [3 - at for at in (1, 2) if self._may_scale(index, at)]
                if sources := self._products(index, others):
                    yield index, self._scale, sources
            elif is_foldable(item) and index not in from_inputs:
                yield index, self._require_unfolded, []
            elif item.opcode == "rcp" and self._is_invertible(index):
                source = trace(self._dataflow, index, 1, self._is_invertible)
                if source:
                    yield index, self._cancel, [source]

    def summed_products(self, index: int) -> list[Producers]:
        """The products that an instruction may be fused with. Only a plain sum has any."""
        is_sum = is_plain(self._items[index], "add", "sub", also=("sat",))
        return self._products(index, (1, 2)) if is_sum and index not in self._constant else []

    def stays_apart(self, index: int, sources: list[Producers]) -> bool:
        """Whether the machine code shows that a sum was fused with none of its products."""
        try:
            return self._chosen(index, sources) < 0
        except _UnclearError:
            return False

    def _is_invertible(self, root: int) -> bool:
        item = self._items[root]
        return item.name in ("rcp.approx.ftz.f32", "ex2.approx.ftz.f32") and len(item.operands) == 2

    def _products(self, index: int, positions: Iterable[int]) -> list[Producers]:
        kind = self._items[index].float_type.removesuffix("x2")

        def is_product(root: int) -> bool:
            item = self._items[root]
            fits = is_plain(item, "mul") and item.float_type.startswith(kind)
            return fits and root not in self._constant

        return [
            found for at in positions if (found := trace(self._dataflow, index, at, is_product))
        ]

    def _is_constant(self, index: int, position: int) -> bool:
        operand = self._items[index].operands[position]
        writers = self._dataflow.writers(index, operand)
        return isinstance(operand, Number) or (len(writers) == 1 and writers[0] in self._constant)

    def _may_scale(self, index: int, position: int) -> bool:
        bits = self._dataflow.literal(index, self._items[index].operands[position])
        return self._is_constant(index, position) if bits is None else bits % 2**31 in _SCALE_BITS

    def _places_of(self, indices: Iterable[int]) -> set[int]:
        """The assembler keeps one of the instructions that compute the same value."""
        return {place for index in indices for place in self._places[self._numbers[index]]}

    def _at(self, index: int, *opcodes: str) -> list[MachineInstruction]:
        for places in ([self._items[index].offset], self._places_of([index])):
            found = [x for at in places for x in self.machine.get(at, []) if x.opcode in opcodes]
            if found:
                break
        return found

    def _negated(self, index: int, operand: Operand) -> tuple[Instruction, Name]:
        item, name = self._items[index], Name(f"negated {index}")
        self._kernel.registers[name.text] = TYPE_BITS[item.float_type]
        return replace(item, guard=None).rewritten(f"neg.{item.float_type}", name, operand), name

    def _operands_of(self, index: int, source: Producers) -> list[Name]:
        """Spare registers that hold the root's operands. The first takes any negation."""
        kind, roots = self._items[index].float_type, [self._items[at] for at in source.roots]
        if not source.certain or any(root.float_type != kind for root in roots):
            raise _UnclearError
        count = len(roots[0].operands) - 1
        for step in source.roots | source.copies:
            item, copy, moves = self._items[step], copied(self._dataflow, step), []
            for which in range(count):
                target = _spare(item.operands[0], which)
                self._kernel.registers[target.text] = TYPE_BITS[kind]
                value = _spare(copy[1], which) if copy else item.operands[which + 1]
                opcode = copy[0] if copy and (copy[0], which) != ("neg", 1) else "mov"
                moves.append(item.rewritten(f"{opcode}.{kind}", target, value))
            if self._before.setdefault(step, moves) != moves:
                raise _UnclearError
        return [_spare(self._items[index].operands[source.position], n) for n in range(count)]

    def _fused_source(
        self, found: MachineInstruction, sources: list[Producers], scalar: bool
    ) -> int:
        """Which of the sources a machine instruction multiplies out, or -1 for none."""
        # The assembler also writes a plain sum as a product with 1.
        if "ADD" in found.opcode or set(found.operands[2:-1]) <= {"1", "-1"}:
            return -1
        if len(sources) == 1:
            return 0
        origins = [x.place if x and not (scalar and x.is_packed) else None for x in found.origins]
        factors = [
            {at for root in source.roots for x in self._dataflow.all_writers(root) for at in x}
            for source in sources
        ]
        places = [self._places_of(each) for each in factors]
        has_constant = [
            any(self._is_constant(root, at) for root in source.roots for at in (1, 2))
            for source in sources
        ]
        # The best evidence comes first: the other product is the addend; a factor is a number; a
        # factor belongs to one product alone.
        tests: tuple[Callable[[int], object], ...] = (
            lambda which: origins[-1] in self._places_of(sources[1 - which].steps),
            lambda which: has_constant[which] and found.operands[2].lstrip("-")[:1].isdigit(),
            lambda which: (places[which] - places[1 - which]).intersection(origins[1:-1]),
        )
        for test in tests:
            if votes := [which for which in (0, 1) if test(which)]:
                return _only(votes)
        raise _UnclearError

    def _chosen(self, index: int, sources: list[Producers]) -> int:
        """Which of the sources the assembler fused with a sum, or -1 for none."""
        item = self._items[index]
        sums = self._at(index, "FADD", "DADD", "HADD2", "FFMA", "DFMA", "HFMA2")
        # HFMA2 also serves to load a constant (0 * 0 + c) and to multiply (a * b - 0).
        sums = [
            x for x in sums if x.opcode != "HFMA2" or "-RZ" not in (x.operands[1], x.operands[-1])
        ]
        # Two scalar instructions may be packed into one, which is listed under any line nearby.
        scalar = not item.float_type.endswith("x2")
        sums = [x for x in sums if not (scalar and x.is_packed)]
        return _only(self._fused_source(found, sources, scalar) for found in sums)

    def _fuse(self, index: int, sources: list[Producers]) -> None:
        """a * b + c, with one rounding."""
        if (chosen := self._chosen(index, sources)) < 0:
            return
        item, source, steps = self._items[index], sources[chosen], []
        terms: list[Operand] = [
            *self._operands_of(index, source),
            item.operands[3 - source.position],
        ]
        if item.opcode == "sub":
            at = 0 if source.position == 2 else 2
            step, terms[at] = self._negated(index, terms[at])
            steps.append(step)
        name = ".".join(("fma.rn", *item.modifiers))
        self._instead[index] = [*steps, item.rewritten(name, item.operands[0], *terms)]

    def _scale(self, index: int, sources: list[Producers]) -> None:
        """(a * b) * 2^k, with one multiplication, which is listed under the first."""
        item, source = self._items[index], sources[0]
        products = [found for root in source.roots for found in self._at(root, "FMUL")]
        if not any(word in _SCALES for found in products for word in found.modifiers):
            return
        if self._at(index, "FMUL") or len(source.roots) > 1:
            raise _UnclearError
        terms = (*self._operands_of(index, source), item.operands[3 - source.position])
        name = ".".join(("mul", SCALED, *item.modifiers))
        self._instead[index] = [item.rewritten(name, item.operands[0], *terms)]

    def _cancel(self, index: int, sources: list[Producers]) -> None:
        """1 / (1 / x) as x, and 1 / 2^x as 2^-x."""
        item, source = self._items[index], sources[0]
        found = self._at(index, "MUFU")
        if found and _only("RCP" in each.modifiers for each in found):
            return
        is_power = _only(self._items[root].opcode == "ex2" for root in source.roots)
        copies = [copied(self._dataflow, step) for step in source.copies]
        if is_power != bool(found) or any(copy and copy[0] != "mov" for copy in copies):
            raise _UnclearError
        (x,), target = self._operands_of(index, source), item.operands[0]
        if is_power:
            step, negated = self._negated(index, x)
            self._instead[index] = [step, item.rewritten("ex2.approx.ftz.f32", target, negated)]
        else:
            self._instead[index] = [item.rewritten("mov.f32", target, x)]

    def _require_unfolded(self, index: int, _: list[Producers]) -> None:
        """Its operand depends on no input, so the assembler may have worked out the result."""
        if not self._at(index, "MUFU"):
            raise _UnclearError
