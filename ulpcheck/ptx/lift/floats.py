"""The instructions on floats, as steps of a formula."""

import operator
from collections.abc import Callable, Sequence

from ulpcheck.floats.dtypes import DTYPES
from ulpcheck.model.formula import CONDITION, INTEGER
from ulpcheck.ptx.lift.integers import signed
from ulpcheck.ptx.lift.steps import Steps, in_registers, size_of, to_bits, to_number
from ulpcheck.ptx.lift.values import Value, for_each, is_one_of_few_numbers, join, part
from ulpcheck.ptx.syntax import FLOAT_TYPES, TYPE_BITS, Instruction

# Each opcode's operation, and the operator that the source has for it.
ARITHMETIC = {
    "add": ("add", "+"),
    "sub": ("subtract", "-"),
    "mul": ("multiply", "*"),
    "div": ("divide", "/"),
    "neg": ("negative", "-"),
    "fma": ("fma", ""),
    "mad": ("fma", ""),
    "abs": ("abs", ""),
    "min": ("fmin", ""),
    "max": ("fmax", ""),
    "sqrt": ("sqrt", ""),
    "rsqrt": ("rsqrt", ""),
    "rcp": ("reciprocal", ""),
    "ex2": ("exp2", ""),
    "lg2": ("log2", ""),
    "sin": ("sin", ""),
    "cos": ("cos", ""),
    "tanh": ("tanh", ""),
}
_TO_WHOLE = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_CLAMPS = ("sat", "relu")
TESTS: dict[str, tuple[str, str, Callable[[float, float], bool]]] = {
    "lt": ("less", "<", operator.lt),
    "le": ("less_equal", "<=", operator.le),
    "gt": ("greater", ">", operator.gt),
    "ge": ("greater_equal", ">=", operator.ge),
    "eq": ("equal", "==", operator.eq),
    "neu": ("not_equal", "!=", operator.ne),
}
# A test that a NaN passes is the opposite of one that it fails.
_OPPOSITES = {"ltu": "ge", "leu": "gt", "gtu": "le", "geu": "lt", "equ": "ne", "num": "nan"}
_CLASSES = {"finite": "isfinite", "infinite": "isinf", "notanumber": "isnan"}
FP8_PAIRS = ("e4m3x2", "e5m2x2")
CASTS = {"f16": "(half)", "bf16": "(bfloat16)", "f32": "(float)", "f64": "(double)"}


def by_lane(kind: str, operands: Sequence[Value], one: Callable[[list[Value]], Value]) -> Value:
    """Apply a scalar operation to a scalar type's operands, or to each half of a pair's."""
    if not kind.endswith("x2"):
        return one(list(operands))
    size = TYPE_BITS[kind] // 16
    lanes = ([part(value, start, size) for value in operands] for start in (0, size))
    return join([(one(lane), size) for lane in lanes])


def _scalar_name(instruction: Instruction) -> str:
    words = (word.removesuffix("x2") for word in instruction.modifiers if word not in _CLAMPS)
    return ".".join((instruction.opcode, *words))


def _clamped(steps: Steps, instruction: Instruction, value: Value, dtype: str) -> Value:
    limits = {"sat": (("max", 0), ("min", 1)), "relu": (("max.NaN", 0),)}
    for word in instruction.modifiers:
        for name, limit in limits.get(word, ()):
            op = "maximum" if word == "relu" else f"f{name}"
            operands = [steps.step(value, dtype), steps.number(limit, dtype)]
            value = steps.add(op, dtype, operands, op, in_registers(f"{name}.{dtype}", 2))
    return value


def arithmetic(steps: Steps, instruction: Instruction, operands: Sequence[Value]) -> Value:
    opcode, modifiers = instruction.opcode, instruction.modifiers
    dtype, name = instruction.float_type.removesuffix("x2"), _scalar_name(instruction)
    if opcode == "copysign":  # PTX has the sign first.
        sign, size = (steps.step(value, dtype) for value in operands)
        return steps.add(opcode, dtype, [size, sign], opcode, f"{name} %out, %in1, %in0;")
    if opcode not in ARITHMETIC or "xorsign" in modifiers:
        raise steps.refusal(f"uses the instruction {instruction.name}")
    op, symbol = ARITHMETIC[opcode]
    if "NaN" in modifiers:
        op = {"fmin": "minimum", "fmax": "maximum"}[op]
    approximate = "approx" in modifiers or "full" in modifiers

    def one(values: list[Value]) -> Value:
        inputs = [steps.step(value, dtype) for value in values]
        if opcode == "rcp" and not steps.within:  # The compiler writes 1 / x so.
            inputs.insert(0, steps.number(1, dtype))
            return steps.add("divide", dtype, inputs, "/", f"{name} %out, %in1;", approximate)
        ptx = in_registers(name, len(inputs))
        result = steps.add(op, dtype, inputs, symbol or name, ptx, approximate)
        return _clamped(steps, instruction, result, dtype)

    return by_lane(instruction.float_type, operands, one)


def compare(steps: Steps, test: str, dtype: str, a: Value, b: Value, flush: bool = False) -> Value:
    """The predicate that one of setp's tests gives for two floats."""
    if test in _OPPOSITES:
        return steps.select(compare(steps, _OPPOSITES[test], dtype, a, b, flush), 0, 1)
    if test == "ne":
        less, greater = (compare(steps, side, dtype, a, b, flush) for side in ("lt", "gt"))
        return steps.select(less, 1, greater)
    if test == "nan":
        first = classify(steps, "notanumber", dtype, a)
        return first if a == b else steps.select(first, 1, classify(steps, "notanumber", dtype, b))
    op, symbol, holds = TESTS[test]
    if isinstance(a, int) and isinstance(b, int):
        return int(holds(to_number(a, dtype), to_number(b, dtype)))
    ptx = in_registers(f"setp.{test}{'.ftz' if flush else ''}.{dtype}", 2)
    return steps.add(op, CONDITION, [steps.step(a, dtype), steps.step(b, dtype)], symbol, ptx)


def classify(steps: Steps, test: str, dtype: str, value: Value) -> Value:
    """The predicate that one of testp's tests gives."""
    if test not in _CLASSES:
        raise steps.refusal(f"tests whether a number is {test}")
    ptx = f"testp.{test}.{dtype} %out, %in0;"
    if test == "notanumber":  # testp takes no 16-bit floats.
        ptx = f"setp.nan.{dtype} %out, %in0, %in0;"
    return steps.add(_CLASSES[test], CONDITION, [steps.step(value, dtype)], _CLASSES[test], ptx)


def convert(steps: Steps, instruction: Instruction, operands: Sequence[Value]) -> Value:
    """A cvt to or from a float."""
    types = [word for word in instruction.modifiers if word in TYPE_BITS]
    if len(types) != 2 or "tf32" in types or "satfinite" in instruction.modifiers:
        raise steps.refusal(f"uses the instruction {instruction.name}")
    target, source = types[0].removesuffix("x2"), types[1]

    def one(value: Value) -> Value:
        if source not in FLOAT_TYPES:
            return _from_integer(steps, instruction, value, target, source)
        result = _from_float(steps, instruction, value, target, source)
        return _clamped(steps, instruction, result, target) if target in DTYPES else result

    if target == types[0]:
        return one(operands[0])
    return join([(one(value), size_of(target)) for value in reversed(operands)])


def convert_fp8(steps: Steps, instruction: Instruction, operands: Sequence[Value]) -> Value:
    """A cvt to or from fp8, which PTX has only for pairs."""
    target, source = (word.removesuffix("x2") for word in instruction.modifiers[-2:])
    if "relu" in instruction.modifiers:
        raise steps.refusal(f"uses the instruction {instruction.name}")
    name, size = instruction.name, size_of(source)
    if source == "f32":
        lanes, ptx = list(reversed(operands)), f"{name} %out, 0f00000000, %in0;"
    else:
        lanes = [part(operands[0], start, size) for start in (0, size)]
        narrows = f"mov.b32 pair, {{%in0, %in0}}; {name} %out, pair;"
        widens = f"{name} pair, %in0; cvt.u16.u32 %out, pair;"
        ptx = f"{{ .reg .b32 pair; {widens if size == 1 else narrows} }}"
    inputs = [steps.step(lane, source) for lane in lanes]
    results = (steps.add("convert", target, [own], f"({target})", ptx) for own in inputs)
    return join([(result, size_of(target)) for result in results])


def _from_integer(
    steps: Steps, instruction: Instruction, value: Value, target: str, source: str
) -> Value:
    def known(bits: Value) -> Value:
        assert isinstance(bits, int)
        whole = signed(bits, source)
        wide = to_bits(whole, "f64")
        if target == "f64":
            return wide
        ptx = in_registers(f"cvt.rn.{target}.f64", 1)
        return steps.add("convert", target, [steps.step(wide, "f64")], CASTS[target], ptx)

    if is_one_of_few_numbers(value):
        return for_each(value, known)
    operand = steps.step(value, INTEGER)
    if source != "s32":
        raise steps.refusal("computes with integers that are not of the type int")
    return steps.add("convert", target, [operand], CASTS[target], in_registers(instruction.name, 1))


def _from_float(
    steps: Steps, instruction: Instruction, value: Value, target: str, source: str
) -> Value:
    rounding = next((word for word in instruction.modifiers if word in _TO_WHOLE), "")
    operand, ptx = steps.step(value, source), in_registers(_scalar_name(instruction), 1)
    if target in FLOAT_TYPES:
        op = _TO_WHOLE.get(rounding, "convert")
        return steps.add(op, target, [operand], op if rounding else CASTS[target], ptx)
    if isinstance(value, int) and rounding == "rzi" and abs(to_number(value, source)) < 2**31:
        return int(to_number(value, source)) % (1 << TYPE_BITS[target])
    if target != "s32" and (target, source) != ("s8", "f32"):
        raise steps.refusal("computes with integers that are not of the type int")
    if rounding != "rzi":
        op, first = _TO_WHOLE[rounding], in_registers(f"cvt.{rounding}.{source}.{source}", 1)
        operand = steps.step(steps.add(op, source, [operand], op, first), source)
    if target == "s8":  # It saturates, whether or not it says so.
        for op, limit in (("max", -128), ("min", 127)):
            operands = [operand, steps.number(limit, source)]
            own = in_registers(f"{op}.NaN.{source}", 2)
            operand = steps.step(steps.add(f"{op}imum", source, operands, op, own), source)
        ptx = in_registers(f"cvt.rzi.s32.{source}", 1)
    return steps.add("to_integer", INTEGER, [operand], "(int)", ptx)
