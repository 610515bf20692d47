"""Keeps a fault in LLVM's code for AVX-512 out of the emulator.

LLVM merges bit operations into one `vpternlog`, and a select into that instruction's mask. If one
operand is in memory, as constants are, and all three must change places, it permutes the truth
table the wrong way round. Which operations it merges cannot be foreseen, so the code is searched
for the instruction itself.
"""

import re
from collections.abc import Callable
from dataclasses import replace

from ulpcheck.backends.emulator import native
from ulpcheck.backends.emulator.host import Host
from ulpcheck.errors import BackendError


def _byte(wanted: Callable[[int], bool]) -> bytes:
    return b"[%s]" % re.escape(bytes(bits for bits in range(256) if wanted(bits)))


# An EVEX prefix for map 0F3A and prefix 66, with a mask that merges, then opcode 25 ("%"). Any
# operands count, since LLVM may later move the constant to a register. Chance can match too.
_ENCODED = re.compile(
    b"\x62%s%s%s%%"
    % (
        _byte(lambda bits: bits & 7 == 3),
        _byte(lambda bits: bits & 3 == 1),
        _byte(lambda bits: bits & 7 > 0 and bits < 128),
    )
)
_LISTED = re.compile(r"vpternlog.*\{%k\d\}(?! *\{z\})")


def compile_soundly(write_ir: Callable[[Host], str], host: Host) -> bytes:
    """An object file with no `vpternlog` that merges under a mask."""
    machine_code = native.compile_object(write_ir(host), host)
    if not _ENCODED.search(machine_code):
        return machine_code
    ir = write_ir(replace(host, fenced=True))
    machine_code = native.compile_object(ir, host)
    if _ENCODED.search(machine_code) and _LISTED.search(native.compile_listing(ir, host)):
        raise BackendError(
            "The emulator cannot run this kernel on this processor, because LLVM picks an "
            "instruction that it can get wrong (a masked vpternlog). Use --backend cuda."
        )
    return machine_code
