"""The floating-point types that PTX instructions work on."""

from ulpcheck.ptx.syntax import Instruction

FLOAT_TYPES = ("f16", "bf16", "f32", "f64")


def float_type(instruction: Instruction) -> str:
    """The float type that it reads, such as f32 or the pair f16x2. Empty if there is none."""
    modifiers = reversed(instruction.modifiers)
    return next((name for name in modifiers if name.removesuffix("x2") in FLOAT_TYPES), "")
