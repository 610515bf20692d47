"""Finds where the assembler may fuse `.f32x2` arithmetic, which the emulator does not follow."""

from ulpcheck.ptx import flow
from ulpcheck.ptx.flatten import Kernel
from ulpcheck.ptx.syntax import Instruction


def pair_sums(kernel: Kernel) -> list[Instruction]:
    """The `.f32x2` sums that may take a product.

    The assembler fuses these even when both say `.rn`, and the emulator never does.
    """
    items = kernel.instructions
    sums = [x for x in items if x.opcode in ("add", "sub") and "f32x2" in x.modifiers]
    if not sums:
        return []
    products = {name for x in items if x.opcode == "mul" for name in flow.written(x)}
    copies = [x for x in items if x.opcode in ("mov", "neg", "abs", "selp")]
    while more := [x for x in copies if not products.isdisjoint(flow.read(x))]:
        products.update(name for x in more for name in flow.written(x))
        copies = [x for x in copies if x not in more]
    return [item for item in sums if not products.isdisjoint(flow.read(item))]


def pair_fusions(kernel: Kernel) -> list[str]:
    """A doubt about the first of `pair_sums`."""
    return [
        f"the assembler may fuse a product into {item.name} at PTX line {item.line}"
        for item in pair_sums(kernel)[:1]
    ]
