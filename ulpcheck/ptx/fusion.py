"""Finds the sums that the assembler may join with a product, as one FMA."""

from collections.abc import Callable

from ulpcheck.ptx import dataflow
from ulpcheck.ptx.contraction import fusible_sums
from ulpcheck.ptx.flatten import FlatKernel, flatten
from ulpcheck.ptx.sass import MachineCode
from ulpcheck.ptx.syntax import Instruction, Program


def fusions(
    program: Program, entry: str, assemble: Callable[[], MachineCode] | None
) -> list[Instruction]:
    """Each such add or sub that an entry reaches, even in code that the emulator cannot run.

    `assemble` is None if the assembler was told not to fuse.
    """
    kernel = flatten(program, entry, to_run=False)
    found = fusible_pair_sums(kernel)
    if assemble:
        found += fusible_sums(kernel, assemble)
    return found


def fusible_pair_sums(kernel: FlatKernel) -> list[Instruction]:
    """The `.f32x2` sums that may take a product.

    The assembler fuses these even when both say `.rn`, and the emulator never does.
    """
    items = kernel.instructions
    sums = [item for item in items if item.opcode in ("add", "sub") and "f32x2" in item.modifiers]
    if not sums:
        return []

    def copied(item: Instruction) -> list[str]:
        return dataflow.read(item) if item.opcode in ("mov", "neg", "abs", "selp") else []

    products = {name for item in items if item.opcode == "mul" for name in dataflow.written(item)}
    origins = dataflow.origins(items, products, copied)
    return [item for item in sums if any(origins[name] for name in dataflow.read(item))]
