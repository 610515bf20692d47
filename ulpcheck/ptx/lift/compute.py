"""The results of the instructions that only compute, from the values of their operands."""

from collections.abc import Sequence

from ulpcheck.ptx.lift import floats, integers
from ulpcheck.ptx.lift.steps import Steps, size_of, to_bits, to_number
from ulpcheck.ptx.lift.values import Joined, Value, join, part
from ulpcheck.ptx.syntax import FLOAT_TYPES, TYPE_BITS, Instruction

_LOGIC = ("and", "or", "xor")
_BETWEEN_THREADS = ("shfl", "vote", "match", "redux", "atom", "bar", "barrier", "activemask")


def _logic(steps: Steps, opcode: str, a: Value, b: Value) -> Value:
    if opcode == "xor":
        return steps.select(a, steps.select(b, 0, 1), b)
    return steps.select(a, b, 0) if opcode == "and" else steps.select(a, 1, b)


def _is_plain_number(bits: Value, dtype: str) -> bool:
    """Whether these are the bits of a float that is neither zero nor NaN."""
    if not isinstance(bits, int) or bits >> 8 * size_of(dtype):
        return False
    return abs(to_number(bits, dtype)) > 0


def _test(steps: Steps, instruction: Instruction, kind: str, a: Value, b: Value) -> Value:
    test = instruction.modifiers[0]
    if kind in FLOAT_TYPES:
        return floats.compare(steps, test, kind, a, b, "ftz" in instruction.modifiers)
    # Equal bits are equal numbers, except for zeros and NaNs. Libraries find infinity so.
    if isinstance(a, Joined) and a.pieces[1:] == ((0, 2),):  # A half's bits, as an unsigned int.
        a = a.pieces[0][0] if isinstance(b, int) and b < 1 << 16 and test in ("eq", "ne") else a
    dtype = steps.dtype_of(a)
    if dtype in FLOAT_TYPES and test in ("eq", "ne") and _is_plain_number(b, dtype):
        return floats.compare(steps, "eq" if test == "eq" else "neu", dtype, a, b)
    if dtype in FLOAT_TYPES and test in ("eq", "ne") and b == to_bits(-0.0, dtype):
        is_zero = floats.compare(steps, "eq", dtype, a, 0)
        is_negative = integers.compare(steps, "lt", f"s{8 * size_of(dtype)}", a, 0)
        is_minus_zero = _logic(steps, "and", is_zero, is_negative)
        return steps.select(is_minus_zero, int(test == "eq"), int(test == "ne"))
    return integers.compare(steps, test, kind, a, b)


def _comparison(steps: Steps, instruction: Instruction, operands: Sequence[Value]) -> list[Value]:
    """setp, which gives one or two predicates, and set, which gives a number."""
    types = [word for word in instruction.modifiers if word in TYPE_BITS]
    kind = types[-1].removesuffix("x2")
    size = TYPE_BITS[kind] // 8
    truths = []
    for start in range(0, TYPE_BITS[types[-1]] // 8, size):
        a, b = (part(value, start, size) for value in operands[:2])
        truths.append(_test(steps, instruction, kind, a, b))
    is_pair = len(truths) == 2
    if not is_pair and instruction.opcode == "setp":
        truths.append(steps.select(truths[0], 0, 1))
    for word in instruction.modifiers:
        if word in _LOGIC:
            truths = [_logic(steps, word, truth, operands[2]) for truth in truths]
    if instruction.opcode == "setp":
        return truths
    target, width = types[0].removesuffix("x2"), TYPE_BITS[types[0]] // len(truths)
    true = to_bits(1, target) if target in FLOAT_TYPES else (1 << width) - 1
    return [join([(steps.select(truth, true, 0), width // 8) for truth in truths])]


def _permuted(a: Value, b: Value, selector: int) -> Value:
    both = join([(part(a, 0, 4), 4), (part(b, 0, 4), 4)])
    return join([(part(both, selector >> shift & 7, 1), 1) for shift in range(0, 16, 4)])


def compute(steps: Steps, instruction: Instruction, operands: Sequence[Value]) -> list[Value]:
    """The values of an instruction's results. It raises NoFormula if they have no meaning."""
    opcode, modifiers = instruction.opcode, instruction.modifiers
    if opcode in _BETWEEN_THREADS:
        raise steps.refusal("takes a value from another thread")
    if opcode in ("setp", "set"):
        return _comparison(steps, instruction, operands)
    if opcode == "selp":
        return [steps.select(operands[2], operands[0], operands[1])]
    if opcode == "testp":
        return [floats.classify(steps, modifiers[0], modifiers[-1], operands[0])]
    if modifiers == ("pred",):
        if opcode == "not":
            return [steps.select(operands[0], 0, 1)]
        return [_logic(steps, opcode, *operands)]
    if opcode == "prmt" and len(modifiers) == 1:
        a, b, selector = operands
        if isinstance(selector, int) and not selector & 0x8888:
            return [_permuted(a, b, selector)]
    if opcode == "cvt" and set(modifiers) & set(floats.FP8_PAIRS):
        return [floats.convert_fp8(steps, instruction, operands)]
    if opcode == "cvt" and instruction.float_type:
        return [floats.convert(steps, instruction, operands)]
    if opcode == "cvt" and len(modifiers) == 2:
        return [integers.resize(steps, operands[0], *modifiers)]
    if instruction.float_type:
        return [floats.arithmetic(steps, instruction, operands)]
    return [integers.arithmetic(steps, instruction, operands)]
