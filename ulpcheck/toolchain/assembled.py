"""What a module computes once it is assembled.

Flags such as --fmad=false reach the assembler too, and may leave no mark on the PTX.
"""

import functools

from ulpcheck.ptx import edit
from ulpcheck.ptx.fusion import fusions
from ulpcheck.ptx.syntax import Instruction
from ulpcheck.toolchain.assembler import machine_code
from ulpcheck.toolchain.nvrtc import Module
from ulpcheck.toolchain.ptx_validity import read_ptx

NO_FMAD = "-fmad false"


def allows_fusion(module: Module) -> bool:
    """Whether its assembler was free to join a product and a sum."""
    return NO_FMAD not in module.assembler_options


def possible_fusions(module: Module) -> list[Instruction]:
    """Each add or sub in the module's entry that its assembler may join with a product."""
    program = read_ptx(module.ptx)
    arch = module.arch or program.target
    assemble = functools.partial(machine_code, module.ptx, program, arch, fmad=True)
    return fusions(program, module.entry, assemble if allows_fusion(module) else None)


def as_assembled(ptx: str, module: Module) -> str:
    """`ptx`, rounding every product and sum if the assembler of `module` may not fuse them."""
    return ptx if allows_fusion(module) else edit.with_explicit_rounding(ptx)


@functools.lru_cache(maxsize=64)  # `explain` asks about each of its variants many times.
def identity(module: Module) -> str:
    """Text that is equal only for modules that compute the same bits. It holds no path."""
    ptx = edit.without_line_info(as_assembled(module.ptx, module))
    return ptx + module.assembler_options.replace(NO_FMAD, "").strip()
