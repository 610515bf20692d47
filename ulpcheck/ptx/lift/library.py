"""The functions of CUDA's and Metal's libraries, which a formula takes by name.

A debug build calls each of them, where an optimised one has only their polynomials.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ulpcheck.formula.parser import arity
from ulpcheck.model.formula import CONDITION, INTEGER
from ulpcheck.ptx.lift.floats import compare
from ulpcheck.ptx.lift.memory import Memory
from ulpcheck.ptx.lift.steps import Steps, size_of, to_bits
from ulpcheck.ptx.lift.values import Value, for_each, join, part
from ulpcheck.ptx.syntax import Program, Routine, callee

_SAME_NAME = (
    "sqrt cbrt rsqrt rcbrt hypot rhypot exp exp2 exp10 expm1 log log2 log10 log1p logb sin cos tan "
    "sinpi cospi sinh cosh tanh floor ceil trunc rint fmod fmin fmax fdim fma copysign ldexp erf "
    "erfc erfcx erfinv erfcinv j0 j1 y0 y1 isnan isinf isfinite signbit divide"
)
# The operations of each function, by its name for doubles. Two give their results through pointers.
_FUNCTIONS = {
    **{name: name for name in _SAME_NAME.split()},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **dict.fromkeys(("pow", "powi", "powr"), "power"),
    **dict.fromkeys(("fdivide", "div"), "divide"),
    "signbitd": "signbit",
    "isnand": "isnan",
    "isinfd": "isinf",
    "isfinited": "isfinite",
    "finite": "isfinite",
    "fabs": "abs",
    "nearbyint": "rint",
    "round": "round_away",
    "remainder": "ieee_remainder",
    "scalbn": "ldexp",
    "tgamma": "gamma",
    "lgamma": "gammaln",
    "normcdf": "ndtr",
    "normcdfinv": "ndtri",
    "cyl_bessel_i0": "i0",
    "cyl_bessel_i1": "i1",
    "rcp": "reciprocal",
    "frsqrt": "rsqrt",
    "sincos": "sin cos",
    "sincospi": "sinpi cospi",
}
_TAKES_INTEGER = ("powi", "ldexp", "scalbn")  # As its second argument.
_TESTS = ("isnan", "isinf", "isfinite", "signbit")
_METAL = re.compile(r"metal_(precise|fast)_(\w+)")
_OF_HALVES = re.compile(r"(?:__)?h2?(\w+?)(?:_approx)?")
_OPERATORS = {"dv": "/", "dV": "/="}


@dataclass(frozen=True)
class LibraryFunction:
    """A function that is one step for each of its results."""

    routine: Routine
    written: str
    stem: str  # Its key in the table.
    dtype: str
    lanes: int  # 2 for a function of pairs.
    approximate: bool

    @property
    def ops(self) -> list[str]:
        return _FUNCTIONS[self.stem].split()


def source_name(symbol: str) -> str:
    """A function's own name, without its namespace or types. Empty for most operators."""
    if not symbol.startswith("_Z"):
        return symbol
    rest, name = symbol[2:], ""
    nested = rest.startswith("N")
    rest = rest.lstrip("NKL")
    while (length := re.match(r"L?(\d+)", rest)) and (nested or not name):
        end = length.end() + int(length[1])
        name, rest = rest[length.end() : end], rest[end:]
    if name and (not nested or rest[:1] in ("E", "I")):
        return name
    return _OPERATORS.get(rest[:2], "")


def _is_approximate(program: Program, routine: Routine) -> bool:
    """Whether a function is an approximate instruction, with no polynomial to correct it."""
    instructions = list(routine.instructions)
    for item in instructions:
        if called := program.functions.get(callee(item)):
            instructions += called.instructions
    words = {word for item in instructions for word in (item.opcode, *item.modifiers)}
    return bool(words & {"approx", "full"}) and "fma" not in words


def recognise(program: Program, routine: Routine) -> LibraryFunction | None:
    """What a routine that is not the user's computes, if it is in the table."""
    symbol, name = routine.name, source_name(routine.name)
    if metal := _METAL.fullmatch(symbol):
        written, fast = f"{metal[1]}::{metal[2]}", metal[1] == "fast"
        written = "/" if metal[2] == "divide" else written
        known = metal[2] in _FUNCTIONS and not metal[2].startswith("sincos")
        return LibraryFunction(routine, written, metal[2], "f32", 1, fast) if known else None
    if halves := re.search(r"(__half|__nv_bfloat16)(2?)", symbol.replace(name, "", 1)):
        match = _OF_HALVES.fullmatch(name)
        stem = "div" if name.startswith("/") else match[1] if match else ""
        if stem not in _FUNCTIONS or stem in (*_TESTS, "fma"):  # Those are one instruction.
            return None
        dtype = "f16" if halves[1] == "__half" else "bf16"
        lanes = 2 if halves[2] else 1
        return LibraryFunction(routine, name, stem, dtype, lanes, name.endswith("_approx"))
    if name != symbol or not routine.parameters:
        return None
    dtype = "f64" if routine.parameters[0].size == 8 else "f32"
    stem = re.sub(r"^__(nv_)?|_rn$", "", name)
    if dtype == "f32":
        stem = stem.removesuffix("f")
    if stem not in _FUNCTIONS or stem == "div":
        return None
    return LibraryFunction(routine, name, stem, dtype, 1, _is_approximate(program, routine))


def _call_text(function: LibraryFunction, inputs: Sequence[int], output: int | None) -> str:
    """PTX that makes the call for one result, from scalars in registers.

    `inputs` says which parameters take the operands. The result is returned, or is stored through
    the parameter `output`.
    """
    routine, bits = function.routine, 8 * size_of(function.dtype)
    lines, names = [".reg .b64 address;"], []
    for at, parameter in enumerate(routine.parameters):
        names.append(f"argument{at}")
        shape = f"[{parameter.size}]" if parameter.type == "b8" else ""
        lines.append(f".param .align {parameter.align} .{parameter.type} argument{at}{shape};")
        own = f"%in{inputs.index(at)}" if at in inputs else ""
        if own and not _is_pointer(function, at):
            width = 8 * parameter.size // function.lanes
            starts = range(0, parameter.size, width // 8)
            lines += [f"st.param.b{width} [argument{at}+{start}], {own};" for start in starts]
            continue
        lines.append(f".local .align 8 .b8 memory{at}[8];")
        starts = range(0, function.lanes * bits // 8 if own else 0, bits // 8)
        lines += [f"st.local.b{bits} [memory{at}+{start}], {own};" for start in starts]
        lines += [f"mov.u64 address, memory{at};", "cvta.local.u64 address, address;"]
        lines.append(f"st.param.b64 [argument{at}], address;")
    for result in routine.results:
        shape = f"[{result.size}]" if result.type == "b8" else ""
        lines.append(f".param .align {result.align} .{result.type} result{shape};")
    returned = "(result), " if routine.results else ""
    lines.append(f"call.uni {returned}{routine.name}, ({', '.join(names)});")
    if output is not None:
        lines.append(f"ld.local.b{bits} %out, [memory{output}];")
    elif function.ops[0] in _TESTS:
        lines.append(".reg .b32 truth; ld.param.b32 truth, [result]; setp.ne.b32 %out, truth, 0;")
    else:
        lines.append(f"ld.param.b{bits} %out, [result];")
    return "{ " + " ".join(lines) + " }"


def _is_pointer(function: LibraryFunction, at: int) -> bool:
    """Whether a parameter that takes an operand takes its address."""
    return function.routine.parameters[at].size == 8 and function.dtype != "f64"


def call(
    steps: Steps, memory: Memory, function: LibraryFunction, arguments: Sequence[Value]
) -> Value:
    """Add a call's steps, store the results that go through pointers, and return the other."""
    ops, dtype, size = function.ops, function.dtype, size_of(function.dtype)
    positions = range(len(arguments))
    if len(ops) == 2:
        inputs, outputs = positions[:1], [*positions[1:]]
    elif function.written == "/=":
        inputs, outputs = positions, [0]
    else:  # A pair is returned through a pointer that comes first.
        inputs = positions[-arity(ops[0]) :]
        outputs = [*positions[: -len(inputs)]]

    def address(found: Value) -> int:
        if not isinstance(found, int):
            raise steps.refusal("passes a pointer that depends on the input")
        return found

    def load(pointer: Value) -> Value:
        return memory.load(address(pointer), size * function.lanes, steps.location)

    # A pointer may be a choice, since `c ? a : b` of two halves is a reference to one of them.
    values = [
        for_each(arguments[at], load) if _is_pointer(function, at) else arguments[at]
        for at in inputs
    ]
    dtypes = [dtype, INTEGER] if function.stem in _TAKES_INTEGER else [dtype] * len(values)

    def result(op: str, output: int | None) -> Value:
        ptx, lanes = _call_text(function, inputs, output), []
        for start in range(0, size * function.lanes, size):
            pairs = zip(values, dtypes, strict=True)
            operands = [steps.step(part(value, start, size_of(own)), own) for value, own in pairs]
            own = CONDITION if op in _TESTS else dtype
            lanes.append(steps.add(op, own, operands, function.written, ptx, function.approximate))
        return join([(lane, size) for lane in lanes])

    if function.stem == "powr":  # It is defined only from zero up.
        is_negative = compare(steps, "lt", dtype, values[0], 0)
        return steps.select(is_negative, to_bits(math.nan, dtype), result(ops[0], None))
    if not outputs:
        return result(ops[0], None)
    for op, output in zip(ops, outputs, strict=True):
        memory.store(address(arguments[output]), size * function.lanes, result(op, output))
    return arguments[0]
