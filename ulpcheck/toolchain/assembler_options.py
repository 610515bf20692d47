"""Flags such as --fmad=false reach the assembler too, and may leave no mark on the PTX."""

import re

from ulpcheck.ptx.reader import DEBUG_INFO
from ulpcheck.toolchain.nvrtc import Module

_NO_FMAD = "-fmad false"
_UNROUNDED = re.compile(r"(?<![\w.$%])(mul|add|sub)(?=(\.ftz|\.sat)*\.b?f(16|32|64))")


def allows_fusion(module: Module) -> bool:
    """Whether its assembler was free to join a product and a sum."""
    return _NO_FMAD not in module.assembler_options


def as_assembled(ptx: str, module: Module) -> str:
    """`ptx`, rounding every product and sum if the assembler of `module` may not fuse them."""
    return ptx if allows_fusion(module) else _UNROUNDED.sub(r"\1.rn", ptx)


def identity(module: Module) -> str:
    """Text that is equal only for modules that compute the same bits. It holds no path."""
    ptx = DEBUG_INFO.sub("", module.ptx)
    return as_assembled(ptx, module) + module.assembler_options.replace(_NO_FMAD, "").strip()
