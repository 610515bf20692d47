"""The PTX registers of one vector of threads, as the blocks of a kernel are translated."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from ulpcheck.backends.emulator.ir import Code, Slot, Value
from ulpcheck.backends.emulator.uniformity import Uniformity
from ulpcheck.ptx import dataflow, flow
from ulpcheck.ptx.flatten import FlatKernel

NAN32 = 0x7FFFFFFF


@dataclass(frozen=True)
class RegisterValue:
    """A register's bits, and what is known of them as a float32."""

    value: Value
    # The GPU's arithmetic has one NaN. Ours keeps the host's until its bits are looked at.
    any_nan: bool = False
    flushed: bool = False  # it is not subnormal

    @property
    def is_flushed(self) -> bool:
        size = self.value.magnitude
        return self.flushed or (size is not None and not 0 < size < 2.0**-126)

    @property
    def may_be_any_nan(self) -> bool:
        """Whether nothing is lost by treating it as `any_nan`."""
        size = self.value.magnitude
        return self.any_nan or (size is not None and not math.isnan(size))

    def exact(self) -> Value:
        return self.value.real().is_nan().select(NAN32, self.value) if self.any_nan else self.value


class Registers:
    """Values pass directly within a block, and through a slot between blocks."""

    def __init__(
        self,
        code: Code,
        kernel: FlatKernel,
        blocks: list[flow.BasicBlock],
        uniformity: Uniformity,
        make_slot: Callable[[str, str, int], Slot],
    ):
        """`make_slot` takes a register's name, its type and its number of lanes."""
        self.widths = kernel.registers
        self.uniformity = uniformity
        self.indices: dict[str, Value] = {}
        self._code = code
        self._held: dict[str, RegisterValue] = {}
        self._changed: dict[str, None] = {}
        self._slots: dict[str, Slot] = {}
        self._traits: dict[str, tuple[bool, bool]] = {}
        self._unset = blocks[0].live_in
        self._writes = Counter(
            name
            for block in blocks
            for item in block.instructions
            for name in dataflow.written(item)
        )
        self._writes.update(self._unset)
        self.readers: dict[str, set[str]] = defaultdict(set)  # the opcodes that read each
        for item in (item for block in blocks for item in block.instructions):
            for name in dataflow.read(item):
                self.readers[name].add(item.opcode)
        for name in sorted(set().union(*(block.live_in for block in blocks)) & set(self.widths)):
            form = uniformity.of.get(name)
            if not form or form.value is None:
                lanes = 1 if form else code.lanes
                self._slots[name] = make_slot(name, f"i{self.widths[name]}", lanes)

    def reset(self) -> None:
        for name, slot in self._slots.items():
            if name in self._unset:
                slot.set(0)
            else:
                slot.forget()

    def stride(self, name: str) -> int | None:
        form = self.uniformity.of.get(name)
        return form.stride if form else None

    def base(self, name: str) -> RegisterValue:
        """A register's value, or only its first lane's if it is affine."""
        if name in self.indices:
            return RegisterValue(self.indices[name])
        if name not in self._held:
            form = self.uniformity.of.get(name)
            if form and form.value is not None:
                return RegisterValue(self._code.constant(form.value, f"i{self.widths[name]}"))
            self._held[name] = RegisterValue(self._slots[name].get(), *self._traits.get(name, ()))
        return self._held[name]

    def get(self, name: str) -> RegisterValue:
        held = self.base(name)
        if stride := self.stride(name):
            iota = self._code.vector(range(self._code.lanes), held.value.element)
            return RegisterValue(held.value + iota * stride)
        return held

    def set(self, name: str, held: RegisterValue) -> None:
        self._held[name] = held
        self._changed[name] = None

    def end_block(self, block: flow.BasicBlock, mask: Value) -> None:
        live = block.live_out
        for name in self._changed:
            if name in live and (slot := self._slots.get(name)):
                held = self._held[name]
                if self._writes[name] == 1:
                    value, self._traits[name] = held.value, (held.any_nan, held.flushed)
                else:
                    value = held.exact()
                if name in self.uniformity.kept[block.index]:
                    value = mask.unpack().select(value, slot.get())
                slot.set(value)
        self._held, self._changed = {}, {}
