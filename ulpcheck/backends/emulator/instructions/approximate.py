"""The approximate instructions, as an H100 computes them. See docs/internals/emulator.md."""

from collections.abc import Callable
from itertools import accumulate

from ulpcheck.backends.emulator.instructions.interpolator import (
    LOW_BITS,
    TANH_SHIFT,
    interpolate,
    look_up,
)
from ulpcheck.backends.emulator.instructions.rounding import rounded
from ulpcheck.backends.emulator.ir import Value

_SIGN, _INFINITY, _NAN, _ONE = 1 << 31, 0x7F800000, 0x7FFFFFFF, 0x3F800000
_FRACTION, _OFFSET = (1 << 23) - 1, (1 << 17) - 1
_TINY = 2.0**-126
_INVERSE_TWO_PI = float.fromhex("0x1.45f306p-3")
# How many bits of the fraction tanh uses in each binade from 2^-8 to 8.
_TANH_BITS = (17, 17, 17, 18, 18, 19, 19, 19, 20, 21, 20)


def _fields(x: Value) -> tuple[Value, Value, Value]:
    bits = x.bits()
    return bits & _SIGN, bits >> 23 & 255, bits & _FRACTION


def _truncate(x: Value) -> Value:
    """A double cut to a float's 24 bits."""
    return (x.bits() & -(1 << 29)).real().cast("fptrunc", "float")


def _sum(high: Value, low: Value) -> Value:
    return high.cast("sitofp", "double") * 2.0**LOW_BITS + low.cast("sitofp", "double")


def _quick_at_zero(function: Callable[[Value], Value], fraction: Value) -> Value:
    """A function of a fraction. Tiny and huge arguments leave a zero, and LLVM works that out."""
    at_zero = function(fraction.code.constant(0, "i32"))
    return fraction.code.replaced_when(fraction.test("ne", 0), at_zero, lambda: function(fraction))


def _reciprocal_significand(fraction: Value) -> Value:
    """1 / (1 + fraction / 2^23), times 2^24."""
    return _quick_at_zero(lambda m: interpolate("rcp", m >> 16, m & 0xFFFF)[0] >> 5, fraction)


def _rcp(x: Value) -> Value:
    sign, exponent, fraction = _fields(x)
    size = (252 - exponent << 23) + _reciprocal_significand(fraction)
    size = exponent.test("eq", 0).select(_INFINITY, size.test("slt", 1 << 23).select(0, size))
    return x.is_nan().select(_NAN, size | sign).real()


def _root_significand(table: str, odd: Value, fraction: Value) -> Value:
    """The root of (1 + fraction / 2^23) * 2^odd times 2^23, or its inverse times 2^24."""
    high, _ = interpolate(table, odd << 6 | fraction >> 17, fraction & _OFFSET)
    return (
        high >> 7 if table == "sqrt" else (odd | fraction).test("eq", 0).select(1 << 24, high >> 6)
    )


def _root(x: Value, table: str) -> Value:
    sign, exponent, fraction = _fields(x)
    half = (exponent - 127).sar(1)
    size = _root_significand(table, ~exponent & 1, fraction)
    size += (half + 126 if table == "sqrt" else 125 - half) << 23
    at_zero, at_infinity = (0, _INFINITY) if table == "sqrt" else (_INFINITY, 0)
    size = exponent.test("eq", 255).select(at_infinity, size)
    size = x.bits().test("ugt", _INFINITY).select(_NAN, size)
    return exponent.test("eq", 0).select(sign | at_zero, size).real()


def _ex2(x: Value) -> Value:
    size = abs(x)
    fixed = (size.test("olt", 255.0).select(size, 255.0) * 2.0**23).cast("fptosi", "i32")
    negated = ~fixed + (fixed & _FRACTION).test("eq", 0).resize(32)
    fixed = x.bits().test("slt", 0).select(negated, fixed)
    # The math library often raises 2 to whole numbers.
    significand = x.code.replaced_when(
        (fixed & _FRACTION).test("ne", 0),
        x.code.constant(1 << 23, "i32"),
        lambda: interpolate("ex2", fixed >> 17 & 63, fixed & _OFFSET)[0] >> 5,
    )
    bits = (fixed & ~_FRACTION) + (126 << 23) + significand
    bits = x.test("oge", 128.0).select(_INFINITY, x.test("olt", -126.0).select(0, bits))
    return x.is_nan().select(_NAN, bits).real()


def _lg2(x: Value) -> Value:
    _, exponent, fraction = _fields(x)

    def of_positive() -> Value:
        high, low = interpolate("lg2", fraction >> 17, fraction & _OFFSET)
        # The magnitude of a negative sum is its one's complement, which is one step smaller.
        low = (low & ~3) + exponent.test("ult", 127).select(4, 0)
        total = _sum(high, low) * 2.0**-38 + (exponent - 127).cast("sitofp", "double")
        bits = x.bits().test("eq", _ONE).select(0, _truncate(total).bits())
        bits = exponent.test("eq", 255).select(_INFINITY, bits)
        return x.bits().test("ugt", _INFINITY).select(_NAN, bits)

    bits = x.code.replaced_when(x.bits().test("sgt", 0), x.code.constant(_NAN, "i32"), of_positive)
    return exponent.test("eq", 0).select(_SIGN | _INFINITY, bits).real()


def _sine(x: Value, quadrants: int) -> Value:
    code = x.code
    size = abs(x).test("olt", 2.0**-40).select(0.0, abs(x))
    if code.host.avx512 and x.lanes > 1:
        turns = rounded("fmul", "rz", size, code.constant(_INVERSE_TWO_PI, "float"))
    else:
        turns = _truncate(size.double() * _INVERSE_TWO_PI)
    part = turns - code.intrinsic("trunc", turns)

    def of_turn(fixed: Value) -> Value:
        fixed += quadrants << 23
        folded = (fixed & 1 << 23).test("ne", 0).select(~fixed, fixed)
        size = _truncate(_sum(*interpolate("sin", folded >> 17 & 63, folded & _OFFSET))) * 2.0**-37
        return size.bits() | fixed << 7 & _SIGN

    bits = _quick_at_zero(
        of_turn, (part.is_nan().select(0.0, part) * 2.0**25).cast("fptosi", "i32")
    )
    return part.is_nan().select(_NAN, bits if quadrants else bits ^ x.bits() & _SIGN).real()


def _tanh(x: Value) -> Value:
    sign, exponent, fraction = _fields(x)
    in_table = (exponent - 119).test("ult", len(_TANH_BITS))

    def from_table() -> Value:
        # One lookup gives the binade's first row and how many low bits of the fraction it drops.
        first = accumulate((1 << bits - 17 for bits in _TANH_BITS), initial=0)
        words = [row << 17 | 23 - bits for row, bits in zip(first, _TANH_BITS, strict=False)]
        (word,) = look_up("tanh.binades", [words + [0] * (32 - len(words))], exponent - 119)
        used = (fraction >> (word & 7)) + (word & ~7)
        total = _sum(*interpolate("tanh", used >> 17, used & _OFFSET))
        return in_table.select(_truncate(total) * 2.0 ** (TANH_SHIFT - 48), 1.0)

    size = x.code.replaced_when(in_table, x.code.constant(1.0, "float"), from_table)
    return (exponent.test("ult", 119) | x.is_nan()).select(x, (size.bits() | sign).real())


def _prescaled(
    function: Callable[[Value], Value], correct: Callable[[Value], Value]
) -> Callable[[Value, bool], Value]:
    """The hardware takes no subnormals, so without .ftz they are scaled by 2^24 first."""

    def compute(x: Value, ftz: bool) -> Value:
        if ftz:
            return function(x)
        tiny = abs(x).test("olt", _TINY)
        result = function(tiny.select(x * 2.0**24, x))
        return tiny.select(correct(result), result)

    return compute


def _exp2(x: Value, ftz: bool) -> Value:
    if ftz:
        return _ex2(x)
    low = x.test("olt", -126.0)
    result = _ex2(low.select(x * 0.5, x))
    return result * low.select(result, 1.0)


SINGLE: dict[str, Callable[..., Value]] = {
    "rcp.approx": lambda x, _: _rcp(x),  # the form without .ftz has been expanded
    "sqrt.approx": _prescaled(lambda x: _root(x, "sqrt"), lambda y: y * 2.0**-12),
    "rsqrt.approx": _prescaled(lambda x: _root(x, "rsqrt"), lambda y: y * 2.0**12),
    "lg2.approx": _prescaled(_lg2, lambda y: y - 24.0),
    "ex2.approx": _exp2,
    "sin.approx": lambda x, _: _sine(x, 0),
    "cos.approx": lambda x, _: _sine(x, 1),
    "tanh.approx": lambda x, _: _tanh(x),
}

_HIGH_INFINITY = 0x7FF00000


def _high_fields(x: Value) -> tuple[Value, Value, Value, Value]:
    """A double's high word, and its sign, exponent and fraction, the last as 23 bits."""
    high = (x.bits() >> 32).resize(32)
    return high, high & _SIGN, high >> 20 & 0x7FF, high << 3 & _FRACTION


def _rcp_seed(x: Value) -> Value:
    high, sign, exponent, fraction = _high_fields(x)
    size = (2044 - exponent << 20) + (_reciprocal_significand(fraction) >> 3)
    size = exponent.test("eq", 0).select(_HIGH_INFINITY, size.test("slt", 1 << 20).select(0, size))
    result = (high & _NAN).test("ugt", _HIGH_INFINITY).select(_NAN, size | sign)
    return (result.resize(64) << 32).real()


def _rsqrt_seed(x: Value) -> Value:
    high, sign, exponent, fraction = _high_fields(x)
    size = _root_significand("rsqrt", ~exponent & 1, fraction) >> 3
    size = exponent.test("eq", 0x7FF).select(0, size + (1021 - (exponent - 1023).sar(1) << 20))
    size = high.test("ugt", _HIGH_INFINITY).select(_NAN, size)
    return (exponent.test("eq", 0).select(sign | _HIGH_INFINITY, size).resize(64) << 32).real()


def _rsqrt_double(x: Value) -> Value:
    """The seed and one step of third order, as the assembler writes it out."""
    code = x.code
    tiny = abs(x).test("olt", 2.0**-1022)
    scaled = tiny.select(x * 2.0**54, x)
    seed = _rsqrt_seed(scaled)
    error = code.intrinsic("fma", scaled, -(seed * seed), 1.0)
    result = code.intrinsic("fma", code.intrinsic("fma", error, 0.375, 0.5), seed * error, seed)
    result = tiny.select(result * 2.0**27, result)
    result = (x.test("oeq", 0.0) | x.test("oeq", float("inf"))).select(seed, result)
    result = x.test("olt", 0.0).select(0xFFF8 << 48, result.bits()).real()
    return x.is_nan().select(x + x, result)


# What the assembler computes, in float64, when the operand is a constant.
ACCURATE: dict[str, Callable[[Value], Value]] = {
    "rcp": lambda x: x.code.binary("fdiv", 1.0, x),
    "sqrt": lambda x: x.code.intrinsic("sqrt", x),
    "rsqrt": lambda x: x.code.binary("fdiv", 1.0, x.code.intrinsic("sqrt", x)),
    "ex2": lambda x: x.code.intrinsic("exp2", x),
    "lg2": lambda x: x.code.intrinsic("log2", x),
    "sin": lambda x: x.code.intrinsic("sin", x),
    "cos": lambda x: x.code.intrinsic("cos", x),
}

DOUBLE: dict[tuple[str, bool], Callable[[Value], Value]] = {
    ("rcp.approx", True): _rcp_seed,
    ("rsqrt.approx", True): _rsqrt_seed,
    ("rsqrt.approx", False): _rsqrt_double,
}
