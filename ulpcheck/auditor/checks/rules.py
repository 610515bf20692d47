"""The instructions that a config requires or forbids.

A rule such as `div.approx` matches an instruction with that opcode and at least those modifiers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from ulpcheck.errors import BackendError, UsageError, suggest
from ulpcheck.model.kernel import Build
from ulpcheck.ptx.syntax import TYPE_BITS, Instruction, Program, callee
from ulpcheck.toolchain.assembled import possible_fusions
from ulpcheck.toolchain.nvrtc import Module
from ulpcheck.toolchain.ptx_validity import read_ptx

# A misspelt `forbid` would match nothing, and so pass for ever.
_OPCODES = """
    abs activemask add addc and atom bar barrier bfe bfi bfind bra brev brx call clz cnot copysign
    cos cp cvt cvta div dp2a dp4a ex2 exit fence fma ld ldmatrix ldu lg2 lop3 mad mad24 madc match
    max membar min mma mov mul mul24 neg not or popc prefetch prmt rcp red redux rem ret rsqrt sad
    selp set setp shf shfl shl shr sin slct sqrt st sub subc tanh testp tex trap vote wgmma wmma xor
"""
_MODIFIERS = """
    approx full ftz noftz rn rna rz rm rp rs rni rzi rmi rpi sat satfinite relu oob nan abs xorsign
    hi lo wide cc eq ne lt le gt ge equ neu ltu leu gtu geu num and or xor global local shared const
    param to nc volatile uni sync v2 v4 v8 finite infinite number notanumber normal subnormal
    f32x2 e4m3x2 e5m2x2
"""
_DRIVER_FUNCTIONS = ("vprintf", "__assertfail", "malloc", "free")


def _parts(rule: str) -> tuple[str, list[str]]:
    opcode, *modifiers = rule.strip().rstrip(";").lower().split(".")
    return "*" if modifiers and not opcode else opcode, modifiers


def _matches(rule: str, instruction: Instruction) -> bool:
    opcode, modifiers = _parts(rule)
    # A pair of halves is computed in half precision too.
    own = {name for m in instruction.modifiers for name in (m.lower(), m.removesuffix("x2"))}
    return fnmatchcase(instruction.opcode, opcode) and all(
        any(fnmatchcase(name, pattern) for name in own) for pattern in modifiers
    )


def _misspelling(rule: str, instructions: Sequence[Instruction]) -> str:
    opcode, modifiers = _parts(rule)
    opcodes = {*_OPCODES.split(), *(item.opcode for item in instructions)}
    present = (name.lower() for item in instructions for name in item.modifiers)
    known = {*_MODIFIERS.split(), *TYPE_BITS, *present}
    checks = [(opcode, opcodes, "opcode"), *((name, known, "modifier") for name in modifiers)]
    for pattern, names, what in checks:
        if not any(fnmatchcase(name, pattern) for name in names):
            return f'"{pattern}" is no PTX {what} that ulpcheck knows. {suggest(pattern, names)}'
    return ""


def _may_become_fma(rule: str, module: Module, program: Program) -> bool:
    """Whether the machine code may hold an FMA that the rule forbids and the PTX does not spell."""
    if _parts(rule)[0] != "fma":
        return False
    written = (item for routine in program.reachable(module.entry) for item in routine.instructions)
    mads = [item for item in written if item.opcode == "mad" and item.float_type]
    sums = (replace(item, modifiers=("rn", *item.modifiers)) for item in possible_fusions(module))
    return any(_matches(rule, replace(item, opcode="fma")) for item in (*mads, *sums))


def _broken(build: Build, module: Module) -> Iterator[str]:
    program = read_ptx(module.ptx)
    routines = program.reachable(module.entry)
    instructions = [item for routine in routines for item in routine.instructions]
    calls = {callee(item) for item in instructions if item.opcode == "call"}
    unseen = calls - {*program.functions, *_DRIVER_FUNCTIONS}
    for key, rules in (("require", build.require), ("forbid", build.forbid)):
        for rule in rules:
            found = sorted({item.name for item in instructions if _matches(rule, item)})
            if problem := _misspelling(rule, instructions):
                yield f'{key} "{rule}" cannot be checked: {problem}'
            elif key == "require":
                opcode = _parts(rule)[0]
                near = sorted({item.name for item in instructions if item.opcode == opcode})
                if not found:
                    yield f"It requires {rule}, and the code has {', '.join(near) or 'none'}."
            elif found:
                yield f"It forbids {rule}, and the code has {', '.join(found)}."
            elif _may_become_fma(rule, module, program):
                yield f"It forbids {rule}, and the assembler may fuse a mul and an add into one."
            elif unseen:
                yield f'forbid "{rule}" cannot be checked: the kernel calls code out of sight.'


def broken_rules(build: Build, module: Module | None) -> tuple[str, ...]:
    """A sentence for each rule that the compiled code breaks, or that cannot be checked."""
    if not build.require and not build.forbid:
        return ()
    if module is None or not module.entry:
        return ("require and forbid cannot be checked: this kernel has no PTX.",)
    try:
        return tuple(_broken(build, module))
    except (UsageError, BackendError) as error:
        return (f"require and forbid cannot be checked: {error}",)
