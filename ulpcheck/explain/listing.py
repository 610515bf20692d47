"""A kernel's floating-point instructions, with the lines of source that they come from."""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from ulpcheck.explain.parts import CONTRACTION, PRECISE, STRICT
from ulpcheck.explain.variants import needs_bare_divide, variant
from ulpcheck.frontends.protocol import compile_kernel
from ulpcheck.frontends.source_lines import SourceLines
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.location import Location
from ulpcheck.model.source import Source
from ulpcheck.ptx.edit import with_approximate_divide
from ulpcheck.ptx.syntax import Instruction
from ulpcheck.toolchain.assembled import as_assembled, possible_fusions
from ulpcheck.toolchain.nvrtc import Module
from ulpcheck.toolchain.ptx_validity import read_ptx

_MOVES = ("ld", "ldu", "st", "mov", "selp", "call")
# They give the same answer in any precision.
_EXACT = ("cvt", "set", "setp", "testp", "neg", "abs", "copysign", "min", "max")
_HALVES = ("f16", "bf16")


class HalfArithmetic(StrEnum):
    """The precision in which a kernel with 16-bit floats computes."""

    HALF = "half"
    WIDENED = "widened"
    MIXED = "mixed"
    NONE = "none"  # It rounds nothing.


@dataclass(frozen=True)
class Use:
    """How often one line of source uses one instruction."""

    instruction: str
    count: int
    place: Location
    precision: str  # The dtype that it rounds to. Empty for one that is exact, or only converts.


@dataclass(frozen=True)
class LineChange:
    """What one part of fast math does to one line."""

    place: Location
    removed: tuple[Use, ...]
    added: tuple[Use, ...]


def _precision(instruction: Instruction) -> str:
    return "" if instruction.opcode in _EXACT else instruction.float_type.removesuffix("x2")


def _uses(module: Module, source: Source) -> list[Use]:
    program = read_ptx(module.ptx)
    routines = program.reachable(module.entry)
    fusible = {instruction.offset for instruction in possible_fusions(module)}
    place = functools.cache(SourceLines(program, source).place)

    def name(item: Instruction) -> str:
        return f"{item.name} (may fuse)" if item.offset in fusible else item.name

    counts = Counter(
        (name(item), place(item.location), _precision(item))
        for routine in routines
        for item in routine.instructions
        if item.float_type and item.opcode not in _MOVES
    )
    return [Use(name, count, at, dtype) for (name, at, dtype), count in counts.items()]


def listing(kernel: Kernel, build: Build, arch: str, bare_divide: bool = False) -> list[Use]:
    """The floating-point instructions of a build, counted by line of source."""
    module = compile_kernel(kernel, build, arch, lines=True)
    ptx = as_assembled(module.ptx, compile_kernel(kernel, build, arch))
    if bare_divide:
        ptx = with_approximate_divide(ptx)
    return _uses(replace(module, ptx=ptx), build.source)


def _beyond(uses: Sequence[Use], others: Sequence[Use]) -> list[Use]:
    """What `uses` has and `others` lacks. A mul or an add rounds to nearest with or without .rn."""

    def key(use: Use) -> tuple[str, Location]:
        plain = use.instruction.startswith(("mul.", "add.", "sub."))
        return use.instruction.replace(".rn.", ".") if plain else use.instruction, use.place

    left: Counter[tuple[str, Location]] = Counter()
    for use in others:
        left[key(use)] += use.count
    found = []
    for use in uses:
        shared = min(left[key(use)], use.count)
        left[key(use)] -= shared
        if use.count > shared:
            found.append(Use(use.instruction, use.count - shared, use.place, use.precision))
    return found


def changes(kernel: Kernel, build: Build, part: str, arch: str) -> list[LineChange]:
    """What `part` does by itself to precise mode. Contraction is set against none."""
    base = STRICT if part == CONTRACTION else PRECISE
    parts = base | {part}
    before = listing(kernel, variant(build, base), arch)
    after = listing(kernel, variant(build, parts), arch, needs_bare_divide(build, parts))
    removed, added = _beyond(before, after), _beyond(after, before)
    return [
        LineChange(
            place, *(tuple(u for u in uses if u.place == place) for uses in (removed, added))
        )
        for place in dict.fromkeys(use.place for use in (*added, *removed))
    ]


def half_arithmetic(kernel: Kernel, uses: Sequence[Use]) -> HalfArithmetic | None:
    """How a kernel computes with its 16-bit floats. None if it has none."""
    if not any(dtype.name in _HALVES for dtype in (kernel.dtype, *kernel.arguments.values())):
        return None
    precisions = {use.precision for use in uses if use.precision}
    if not precisions:
        return HalfArithmetic.NONE
    if precisions.issubset(_HALVES):
        return HalfArithmetic.HALF
    return HalfArithmetic.WIDENED if precisions.isdisjoint(_HALVES) else HalfArithmetic.MIXED
