"""Floating-point arithmetic in every format, packed pairs included."""

from collections.abc import Callable, Sequence
from functools import reduce

from ulpcheck.backends.emulator.instructions import approximate
from ulpcheck.backends.emulator.instructions.rounding import (
    MODES,
    narrow,
    odd_sum,
    rounded,
    to_single,
    widen,
)
from ulpcheck.backends.emulator.ir import Value
from ulpcheck.backends.emulator.operation import Handler, Operation
from ulpcheck.backends.emulator.registers import RegisterValue
from ulpcheck.floats.dtypes import DTYPES, F16, F32, F64, Dtype
from ulpcheck.ptx.expansion import FOLDED, SCALED
from ulpcheck.ptx.refusals import unsupported
from ulpcheck.ptx.syntax import Operand

HALVES = ("f16", "bf16", "f16x2", "bf16x2")
FLOATS = ("f32", "f64", *HALVES)


def dtype_of(kind: str) -> Dtype:
    return DTYPES[kind.removesuffix("x2")]


def flush(bits: Value, dtype: Dtype) -> Value:
    return (bits & dtype.infinity_bits).test("eq", 0).select(bits & dtype.sign_bit, bits)


def read_floats(
    op: Operation, operand: Operand, kind: str, ftz: bool, *, exact_nan: bool = False
) -> list[Value]:
    """An operand's value, or a pair's two. A 16-bit one is widened to a float.

    With `exact_nan`, a NaN has the bits that it has on the GPU.
    """
    dtype, held = dtype_of(kind), op.held(operand, kind)
    if kind == "f32x2":
        return [(flush(part, F32) if ftz else part).real() for part in held.exact().split(32)]
    if dtype.bits > 16:
        bits = held.exact() if exact_nan else held.value
        needed = ftz and dtype == F32 and not held.is_flushed
        return [(flush(bits, dtype) if needed else bits).real()]
    bits = held.exact()
    parts = [bits] if bits.width == 16 else [bits & 0xFFFF, bits >> 16]
    return [widen(flush(part, dtype) if ftz else part, dtype) for part in parts]


def join(parts: Sequence[Value]) -> Value:
    """One or two 16-bit results, each in an i32, as a register holds them."""
    return parts[0].resize(16) if len(parts) == 1 else parts[0] | parts[1] << 16


def saturate(x: Value) -> Value:
    """Clamp to [0, 1]. NaN and -0 give +0."""
    x = x.test("ogt", 0.0).select(x, 0.0)
    return x.test("olt", 1.0).select(x, 1.0)


def rectify(x: Value) -> Value:
    return x.test("ole", 0.0).select(0.0, x)


def narrow_half(x: Value, dtype: Dtype, mode: str, ftz: bool) -> Value:
    bits = narrow(x, dtype, mode)
    if not ftz:
        return bits
    # As in `_flushed`: twice the value is rounded at full precision.
    tiny = (narrow(x + x, dtype, mode) & 0x7FFF).test("ult", 1 << dtype.precision)
    return tiny.select(bits & dtype.sign_bit, bits)


def _quiet(x: Value) -> Value:
    return (x.bits() | 1 << 51).real()


def _apply(
    op: Operation,
    kind: str,
    sources: Sequence[str],
    function: Callable[..., Value],
    *,
    ftz: bool,
    mode: str = "rn",
    exact_nan: bool = False,
) -> None:
    """Write `function` of the operands, whose types are `sources`, as a result of type `kind`.

    A float32 result must come flushed, if `ftz`. A 16-bit one is rounded here.
    """
    dtype = dtype_of(kind)
    columns = [
        read_floats(op, item, source, ftz, exact_nan=exact_nan)
        for item, source in zip(op.operands(len(sources) + 1)[1:], sources, strict=True)
    ]
    results = [function(*row) for row in zip(*columns, strict=True)]
    if dtype.bits == 16:
        op.result(join([narrow_half(result.double(), dtype, mode, ftz) for result in results]))
    elif kind == "f32x2":
        op.result(
            op.code.join([RegisterValue(result.bits(), any_nan=True).exact() for result in results])
        )
    elif dtype == F32:
        op.result(RegisterValue(results[0].bits(), True, ftz))
    else:
        op.result(results[0])


_ARITHMETIC = {
    "add": ("fadd", 2),
    "sub": ("fadd", 2),
    "mul": ("fmul", 2),
    "fma": ("fma", 3),
    "mad": ("fma", 3),
    "div": ("fdiv", 2),
    "rcp": ("fdiv", 1),
    "sqrt": ("sqrt", 1),
}


def _flushed(operation: str, mode: str, *terms: Value) -> Value:
    """A result is flushed if it is below 2^-126 when rounded as if exponents had no lower limit."""
    result = rounded(operation, mode, *terms)
    addends = {"fadd": terms, "fma": terms[2:]}.get(operation, ())
    # A sum with a large constant is zero or is large too.
    if operation == "sqrt" or any((term.magnitude or 0) > 2.0**-60 for term in addends):
        return result
    if operation == "fmul" and any((term.magnitude or 0) >= 1 for term in terms):
        return result

    def flushed() -> Value:
        if operation == "fadd":  # a subnormal sum is exact
            return flush(result.bits(), F32).real()
        a, b, *rest = terms
        scaled = rounded(operation, mode, a * 2.0**32, b, *(c * 2.0**32 for c in rest))
        tiny = abs(scaled).test("olt", 2.0**-94)
        return tiny.select(result.bits() & F32.sign_bit, result.bits()).real()

    # Only a result above 0 and up to 2^-126 can change. The sum moves those to the least integers.
    at_risk = ((result.bits() << 1) + 0x7FFFFFFF).test("slt", -(1 << 31) + (1 << 24))
    return result.code.replaced_when(at_risk, result, flushed, rare=True)


def _scaled_product(op: Operation) -> None:
    op.take("rn")
    ftz, clamp = bool(op.take("ftz")), op.take("sat")

    def compute(a: Value, b: Value, scale: Value) -> Value:
        result = to_single(a.double() * b.double() * scale.double(), "rn", ftz)
        return saturate(result) if clamp else result

    _apply(op, op.need("f32"), ["f32"] * 3, compute, ftz=ftz)


def _arithmetic(op: Operation) -> None:
    if op.take(SCALED):
        return _scaled_product(op)
    if "approx" in op.instruction.modifiers or FOLDED in op.instruction.modifiers:
        return _approximate(op)
    operation, count = _ARITHMETIC[op.opcode]
    kind = op.need("f32", "f64") if operation in ("fdiv", "sqrt") else op.need(*FLOATS, "f32x2")
    sources = [kind] * count
    # In mixed precision, all operands but the last have 16 bits.
    if kind == "f32" and op.opcode in ("add", "sub", "fma") and (mixed := op.take("f16", "bf16")):
        sources[:-1] = [mixed] * (count - 1)
    half = kind in HALVES
    if half or op.opcode in ("add", "sub", "mul"):
        mode = op.take(*MODES[: 1 if half else 4]) or "rn"
    else:
        mode = op.need(*MODES)
    ftz = kind != "f64" and sources[0] == kind and bool(op.take("ftz"))
    clamp = op.take("sat", "relu") if half else op.take("sat") if kind == "f32" else ""

    def compute(*terms: Value) -> Value:
        if op.opcode == "sub":
            terms = (terms[0], -terms[1])
        if op.opcode == "rcp":
            terms = (op.code.constant(1.0, terms[0].element), terms[0])
        if half:
            # A product of two 16-bit floats is exact in a double.
            a, b, *rest = (term.double() for term in terms)
            result = odd_sum(a, b) if operation == "fadd" else reduce(odd_sum, rest, a * b)
        else:
            result = (_flushed if ftz else rounded)(operation, mode, *terms)
        return saturate(result) if clamp == "sat" else rectify(result) if clamp else result

    _apply(op, kind, sources, compute, ftz=ftz)


def _approximate(op: Operation) -> None:
    name, folded = f"{op.opcode}.approx", op.need("approx", FOLDED) == FOLDED
    kind, ftz = op.need(*FLOATS), bool(op.take("ftz"))
    dtype = dtype_of(kind)
    if folded:
        accurate = approximate.ACCURATE[op.opcode]
        _apply(op, kind, [kind], lambda x: to_single(accurate(x.double()), "rn", ftz), ftz=ftz)
    elif dtype == F64 and (name, ftz) in approximate.DOUBLE:
        op.result(approximate.DOUBLE[name, ftz](op.sources(kind)[0].real()))
    elif dtype == F32 and name in approximate.SINGLE:
        # With .ftz, each takes a subnormal as zero by itself.
        (x,) = read_floats(op, op.operands(2)[1], kind, ftz and name == "tanh.approx")
        op.result(RegisterValue(approximate.SINGLE[name](x, ftz).bits(), True, ftz))
    elif dtype.bits == 16 and name in ("ex2.approx", "tanh.approx"):

        def truncated(x: Value) -> Value:
            result = approximate.SINGLE[name](x, True)
            return (
                result.test("oge", 65536.0).select(float("inf"), result) if dtype == F16 else result
            )

        _apply(op, kind, [kind], truncated, ftz=ftz, mode="rz")
    else:
        raise unsupported(op.instruction, "this form of the instruction")


def _sign(op: Operation) -> None:
    def compute(x: Value) -> Value:
        result = abs(x) if op.opcode == "abs" else -x
        # The GPU does this with an addition, so a float64 NaN keeps its sign.
        matters = x.width == 64 and op.readers() != {"setp"}
        return x.is_nan().select(x, result) if matters else result

    kind = op.need(*FLOATS)
    _apply(op, kind, [kind], compute, ftz=bool(op.take("ftz")))


def _copysign(op: Operation) -> None:
    kind = op.need("f32", "f64")
    sign, size = op.sources(kind, kind)
    bit = dtype_of(kind).sign_bit
    op.result(sign & bit | size & bit - 1)


def _extreme(op: Operation) -> None:
    kind, ftz, keep_nan = op.need(*FLOATS), bool(op.take("ftz")), op.take("NaN")
    least = op.opcode == "min"
    count = 3 if kind == "f32" and len(op.instruction.operands) == 4 else 2
    xor_signs = kind != "f64" and count == 2 and bool(op.take("xorsign") and op.need("abs"))
    of_sizes = xor_signs or (count == 3 and bool(op.take("abs")))

    def of_two(a: Value, b: Value) -> Value:
        if (a.magnitude or 0) > 0:
            a, b = b, a
        if not keep_nan and (b.magnitude or 0) > 0:
            return a.test("olt" if least else "ogt", b).select(a, b)
        # Equal values differ at most in the sign of zero, and -0 is the lesser.
        tie = (a.bits() | b.bits() if least else a.bits() & b.bits()).real()
        first = a.test("olt" if least else "ogt", b) | (a if keep_nan else b).is_nan()
        result = a.test("oeq", b).select(tie, first.select(a, b))
        return result.is_nan().select(_quiet(b), result) if kind == "f64" else result

    def compute(*terms: Value) -> Value:
        result = reduce(of_two, [abs(term) for term in terms] if of_sizes else terms)
        if not xor_signs:
            return result
        return (result.bits() | (terms[0].bits() ^ terms[1].bits()) & F32.sign_bit).real()

    # The sign of a NaN counts, even where the other operand gives the size.
    _apply(op, kind, [kind] * count, compute, ftz=ftz, exact_nan=xor_signs)


def _classify(op: Operation) -> None:
    kind = op.need("f32", "f64")
    dtype = dtype_of(kind)
    size = op.sources(kind)[0] & dtype.sign_bit - 1
    normal, infinity = 1 << dtype.precision - 1, dtype.infinity_bits
    ranges = {
        "finite": (0, infinity),
        "infinite": (infinity, infinity + 1),
        "number": (0, infinity + 1),
        "notanumber": (infinity + 1, dtype.sign_bit),
        "normal": (normal, infinity),
        "subnormal": (1, normal),
    }
    which = op.need(*ranges)
    low, high = ranges[which]
    inside = (size - low).test("ult", high - low)
    op.result(inside | size.test("eq", 0) if which == "normal" else inside)  # PTX counts zero


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
    **dict.fromkeys(("rsqrt", "ex2", "lg2", "sin", "cos", "tanh"), _approximate),
    **dict.fromkeys(("abs", "neg"), _sign),
    **dict.fromkeys(("min", "max"), _extreme),
    "copysign": _copysign,
    "testp": _classify,
}
