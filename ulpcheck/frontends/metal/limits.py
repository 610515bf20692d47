"""Refuses a threadgroup that Metal would not run. Metal itself skips such a dispatch in silence."""

import math

from ulpcheck.backends.shader import check_group_size
from ulpcheck.errors import UsageError
from ulpcheck.frontends.metal.wrapper import MOST_THREADS
from ulpcheck.frontends.whole_kernel import WholeKernel
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.sizes import row_sizes, size_of
from ulpcheck.toolchain.nvrtc import Module
from ulpcheck.toolchain.ptx_validity import read_ptx

MOST_THREADGROUP_BYTES = 32 << 10

_ROWS = 8  # Sizes seldom depend on the number of rows, and each launch is checked as CUDA's too.


def check_limits(source: WholeKernel, kernel: Kernel, module: Module) -> None:
    """Check the threads and the memory of a threadgroup, at each row length."""
    program = read_ptx(module.ptx)
    entry = program.entries[module.entry]
    most = math.prod(entry.maxntid)
    owner = "Apple's GPUs" if most == MOST_THREADS else "this kernel, by its attribute,"
    variables = [*program.variables.values()]
    for routine in program.reachable(module.entry):
        variables += routine.variables.values()
    declared = sum(each.size for each in variables if each.space == "shared" and not each.external)
    block = source.block if isinstance(source.block, tuple) else (str(source.block or 1),)
    for cols in kernel.rows.cols if kernel.rows else (MOST_THREADS,):
        sizes = row_sizes(_ROWS, cols)
        x, y, z = [*(size_of(text, sizes) for text in block), 1, 1][:3]
        check_group_size((x, y, z), most, (most, most, most), "threadgroup", owner)
        memory = declared + size_of(source.shared or "0", sizes)
        if memory > MOST_THREADGROUP_BYTES:
            raise UsageError(
                f"it has {memory:,} bytes of threadgroup memory, and the limit on Apple's GPUs is "
                f"{MOST_THREADGROUP_BYTES:,}."
            )
