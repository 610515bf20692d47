"""Finds the sums that the assembler may join with a product, as one FMA."""

from ulpcheck.ptx.contraction import fusible_sums
from ulpcheck.ptx.flatten import flatten
from ulpcheck.ptx.float_pairs import pair_sums
from ulpcheck.ptx.syntax import Instruction, Program
from ulpcheck.toolchain.assembler import machine_code
from ulpcheck.toolchain.assembler_options import allows_fusion
from ulpcheck.toolchain.nvrtc import Module


def fusions(module: Module, program: Program) -> list[Instruction]:
    """Each such add or sub that the module's entry reaches. `program` is its PTX, once read.

    It serves for code that the emulator cannot run, too.
    """
    kernel = flatten(program, module.entry, to_run=False)
    found = pair_sums(kernel)
    if allows_fusion(module):
        arch = module.arch or program.target
        found += fusible_sums(kernel, lambda: machine_code(module.ptx, program, arch, fmad=True))
    return found
