"""What a PTX register holds, as a formula of the kernel's arguments that NumPy can evaluate.

It is only a guide to where a comparison flips, and no verdict rests on it. So it knows the common
instructions, and takes an approximate one for the function that it approximates.
"""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ulpcheck.floats.dtypes import DTYPES, Array
from ulpcheck.ptx.syntax import TYPE_BITS

Operations = Mapping[str, Callable[..., Array]]

_ARITHMETIC: Operations = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "mad": lambda a, b, c: a * b + c,
    "neg": np.negative,
    "abs": np.abs,
    "min": np.fmin,
    "max": np.fmax,
}
_ON_FLOATS: Operations = {
    **_ARITHMETIC,
    "fma": _ARITHMETIC["mad"],
    "div": np.divide,
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "ex2": np.exp2,
    "lg2": np.log2,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "copysign": lambda sign, size: np.copysign(size, sign),
}
_ON_INTEGERS: Operations = {
    **_ARITHMETIC,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shl": np.left_shift,
    "shr": np.right_shift,
}
_TO_WHOLE: Operations = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}
_TESTS: Operations = {
    spelling: test
    for spellings, test in (
        (("eq", "equ"), np.equal),
        (("ne", "neu"), np.not_equal),
        (("lt", "ltu", "lo"), np.less),
        (("le", "leu", "ls"), np.less_equal),
        (("gt", "gtu", "hi"), np.greater),
        (("ge", "geu", "hs"), np.greater_equal),
    )
    for spelling in spellings
}


@dataclass(frozen=True, eq=False)
class Term:
    """An argument, a number, or an instruction on other terms. Its value is bits, as uint64."""

    opcode: str  # An instruction's, or "argument", "number", "slice" or "pair".
    modifiers: tuple[str, ...] = ()  # For an argument, its name.
    operands: tuple["Term", ...] = ()
    bits: int = 0  # A number's, or the place at which a slice or a pair's upper half starts.

    @functools.cached_property
    def varies(self) -> bool:
        return self.opcode == "argument" or any(each.varies for each in self.operands)

    @functools.cached_property
    def depth(self) -> int:
        return 1 + max((each.depth for each in self.operands), default=0)


def types_in(modifiers: tuple[str, ...]) -> list[str]:
    """An instruction's types, with a pair taken as its lower element."""
    return [word.removesuffix("x2") for word in modifiers if word in TYPE_BITS]


def is_known(opcode: str, modifiers: tuple[str, ...], operands: int) -> bool:
    """Whether `evaluate` can compute this instruction."""
    types = types_in(modifiers)
    if not types or {"tf32", "b128"} & set(types):
        return False
    if opcode == "setp":
        return operands == 2 and modifiers[0] in _TESTS
    if opcode == "cvt":
        return len(types) == 2
    if opcode in ("min", "max") and operands != 2:
        return False
    table = _ON_FLOATS if types[-1] in DTYPES else _ON_INTEGERS
    return opcode == "selp" or (opcode in table and "hi" not in modifiers)


def read_as(kind: str, bits: Array) -> Array:
    """The numbers that the low bits of registers stand for in a PTX type."""
    if kind in DTYPES:
        return DTYPES[kind].widen(bits.astype(DTYPES[kind].unsigned))
    if kind == "pred":
        return np.asarray(bits & np.uint64(1), np.int64)
    letter = "i" if kind[0] == "s" else "u"
    return bits.astype(f"{letter}{TYPE_BITS[kind] // 8}").astype(f"{letter}8")


def _bits_of(kind: str, numbers: Array) -> Array:
    if kind in DTYPES:
        # The sign of a NaN from NumPy depends on the processor, and on its place in the array.
        steady = np.where(np.isnan(numbers), np.nan, numbers)
        return DTYPES[kind].round(steady).astype(np.uint64)
    if numbers.dtype.kind == "f":
        most = 2.0 ** min(TYPE_BITS[kind] - (kind[0] == "s"), 52)
        numbers = np.clip(np.nan_to_num(numbers), -most if kind[0] == "s" else 0, most - 1)
    return numbers.astype(np.int64).astype(np.uint64)


def _compute(term: Term, operands: list[Array]) -> Array:
    if term.opcode == "slice":
        return np.asarray(operands[0] >> np.uint64(term.bits))
    if term.opcode == "pair":
        lower = operands[0] & np.uint64((1 << term.bits) - 1)
        return np.asarray(lower | operands[1] << np.uint64(term.bits))
    if term.opcode == "selp":
        return np.where(read_as("pred", operands[2]), operands[0], operands[1])
    types = types_in(term.modifiers)
    numbers = [read_as(types[-1], bits) for bits in operands]
    if term.opcode == "setp":
        return _TESTS[term.modifiers[0]](*numbers).astype(np.uint64)
    if term.opcode == "cvt":
        result = _TO_WHOLE.get(term.modifiers[0], np.asarray)(numbers[-1])
    else:
        result = (_ON_FLOATS if types[-1] in DTYPES else _ON_INTEGERS)[term.opcode](*numbers)
    if "sat" in term.modifiers and types[0] in DTYPES:
        result = np.clip(result, 0, 1)
    return _bits_of(types[0], result)


def evaluate(term: Term, args: Mapping[str, Array], known: dict[Term, Array]) -> Array:
    """The term's bits for these arguments' bits. `known` keeps what terms have in common."""
    if term not in known:
        if term.opcode == "argument":
            known[term] = args[term.modifiers[0]].astype(np.uint64)
        elif term.opcode == "number":
            known[term] = np.array([term.bits], np.uint64)
        else:
            known[term] = _compute(term, [evaluate(each, args, known) for each in term.operands])
    return known[term]
