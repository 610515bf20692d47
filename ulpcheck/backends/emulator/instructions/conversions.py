"""The `cvt` instruction."""

from ulpcheck.backends.emulator.instructions.floats import (
    FLOATS,
    dtype_of,
    flush,
    join,
    read_floats,
    rectify,
    saturate,
)
from ulpcheck.backends.emulator.instructions.integers import INTEGERS
from ulpcheck.backends.emulator.instructions.packed_integers import pack
from ulpcheck.backends.emulator.instructions.rounding import (
    MODES,
    TO_INTEGER,
    narrow,
    odd_sum,
    rounded,
    to_single,
    widen,
)
from ulpcheck.backends.emulator.ir import Value
from ulpcheck.backends.emulator.operation import Operation
from ulpcheck.backends.emulator.registers import RegisterValue
from ulpcheck.floats.dtypes import DTYPES, F16, F32, Dtype
from ulpcheck.ptx.syntax import TYPE_BITS

_INTEGERS = ("s8", "u8", *INTEGERS)
_WHOLE = tuple(mode + "i" for mode in MODES)
_TF32 = Dtype("tf32", 19, 11, "", "")
_FP8_PAIRS = ("e4m3x2", "e5m2x2")


def convert(op: Operation) -> None:
    if op.take("pack"):
        return pack(op)
    if pair := op.take(*_FP8_PAIRS):
        convert_pair = _from_fp8 if op.instruction.modifiers[-1] == pair else _to_fp8
        return op.result(convert_pair(op, DTYPES[pair.removesuffix("x2")]))
    target = op.need(*_INTEGERS, *FLOATS, "tf32")
    source = op.need(*_INTEGERS, "f16", "bf16", "f32", "f64")
    if source in _INTEGERS and target in _INTEGERS:
        op.result(_integer_to_integer(op, source, target), target)
    elif target in _INTEGERS:
        op.result(_float_to_integer(op, source, target), target)
    else:
        op.result(_to_float(op, source, target))


def _to_fp8(op: Operation, dtype: Dtype) -> Value:
    """Two fp8 numbers. The hardware always rounds to nearest, and saturates."""
    op.need("rn")
    op.need("satfinite")
    source, rectifies = op.need("f32", "f16x2"), op.take("relu")
    operands = op.operands(3 if source == "f32" else 2)[:0:-1]
    parts = []
    for x in (x for item in operands for x in read_floats(op, item, source, ftz=False)):
        parts.append(_fp8_bits(rectify(x) if rectifies else x, dtype))
    return (parts[0] | parts[1] << 8).resize(16)


def _fp8_bits(x: Value, dtype: Dtype) -> Value:
    code, dropped = x.code, F32.precision - dtype.precision
    size = x.bits() & F32.sign_bit - 1
    to_even = (size >> dropped & 1) + ((1 << dropped - 1) - 1)
    normal = (size + to_even - (F32.bias - dtype.bias << 23)) >> dropped
    # Adding this power of two leaves the number of subnormal steps in the last bits.
    steps = (size.real() + 2.0 ** (dtype.least_exponent + 23)).bits() & 0xFF
    bits = size.real().test("olt", 2.0**dtype.min_exponent).select(steps, normal)
    bits = code.intrinsic("umin", bits, dtype.largest_bits) | x.bits() >> 24 & dtype.sign_bit
    return x.is_nan().select(dtype.sign_bit - 1, bits)


def _from_fp8(op: Operation, dtype: Dtype) -> Value:
    """Two float16 numbers, which hold any fp8 number exactly."""
    op.need("rn")
    op.need("f16x2")
    rectifies, parts = op.take("relu"), []
    for byte in op.sources("b16")[0].split(8):
        bits = byte.resize(32)
        size = bits & dtype.sign_bit - 1
        as_half = size << F16.precision - dtype.precision | (bits & dtype.sign_bit) << 8
        x = widen(as_half, F16) * 2.0 ** (F16.bias - dtype.bias)
        half = narrow((rectify(x) if rectifies else x).double(), F16, "rn")
        parts.append(size.test("eq", dtype.sign_bit - 1).select(F16.sign_bit - 1, half))
    return join(parts)


def _limits(kind: str) -> tuple[int, int]:
    size = 1 << TYPE_BITS[kind]
    return (-size // 2, size // 2 - 1) if kind[0] == "s" else (0, size - 1)


def _integer_to_integer(op: Operation, source: str, target: str) -> Value:
    (a,) = op.sources(source)
    if op.take("sat"):
        (low, high), (least, most) = _limits(target), _limits(source)
        a = op.code.intrinsic("smax", a, low) if low > least else a
        a = op.code.intrinsic(source[0] + "min", a, high) if high < most else a
    return a.resize(TYPE_BITS[target], source[0] == "s")


def _float_to_integer(op: Operation, source: str, target: str) -> Value:
    op.take("sat")  # these conversions saturate in any case
    (x,) = read_floats(op, op.operands(2)[1], source, bool(op.take("ftz")) and source == "f32")
    whole = op.code.intrinsic(TO_INTEGER[op.need(*_WHOLE)[:2]], x)
    (low, high), width = _limits(target), TYPE_BITS[target]
    inside = whole.test("ogt", float(low)).select(whole, float(low))
    how = "fptoui" if target in ("u32", "u64") else "fptosi"
    result = inside.cast(how, f"i{max(width, 32)}").resize(width)
    result = whole.test("oge", float(high + 1)).select(high, result)
    return x.is_nan().select(1 << width - 1 if source == "f64" or width == 64 else 0, result)


def _from_integer(op: Operation, source: str, target: str, mode: str) -> Value:
    """A float or double that rounds to the target as the integer does."""
    (a,) = op.sources(source)
    how = "sitofp" if source[0] == "s" else "uitofp"
    if target == "f32" and mode == "rn":
        return a.cast(how, "float")
    # Only AVX-512 converts a vector of 64-bit integers.
    if a.width < 64 or ((target, mode) == ("f64", "rn") and op.code.host.avx512):
        return a.cast(how, "double")
    high = (a >> 32).resize(32).cast(how, "double") * 2.0**32
    low = a.resize(32).cast("uitofp", "double")
    return rounded("fadd", mode, high, low) if target == "f64" else odd_sum(high, low)


def _narrow_nan(x: Value, dtype: Dtype) -> Value:
    """A float64 NaN keeps its sign and the top of its payload, and becomes quiet."""
    high, fraction = (x.bits() >> 32).resize(32), dtype.precision - 1
    payload = high >> 20 - fraction & (1 << fraction) - 1 | 1 << fraction - 1
    return high >> 16 & dtype.sign_bit | dtype.infinity_bits | payload


def _to_tf32(x: Value, mode: str, *, finite: bool) -> Value:
    bits = narrow(x.double(), _TF32, mode) << 13
    if mode == "rna":
        bits = x.is_nan().select(x.bits() & ~0x1FFF, bits)
    if not finite:
        return bits
    # The assembler builds .rna from integer instructions, which take a step off a NaN too.
    beyond = (bits & F32.sign_bit - 1).test("uge" if mode == "rna" else "eq", F32.infinity_bits)
    return beyond.select(bits - (1 << 13), bits)


def _to_float(op: Operation, source: str, target: str) -> Value | RegisterValue:
    ftz = bool(op.take("ftz"))
    whole = op.take(*_WHOLE) if source == target else ""
    modes = (*MODES, "rna") if target == "tf32" else MODES
    mode = op.take(*modes) or "rn"
    if source in _INTEGERS:
        values = [_from_integer(op, source, target, mode)]
    else:
        operands = op.operands(3 if target.endswith("x2") else 2)[:0:-1]
        values = [read_floats(op, item, source, ftz and source == "f32")[0] for item in operands]
    if whole:
        values = [op.code.intrinsic(TO_INTEGER[whole[:2]], x) for x in values]
    if clamp := op.take("sat", "relu"):
        values = [saturate(x) if clamp == "sat" else rectify(x) for x in values]
    x = values[0]
    if target == "f64":
        return (RegisterValue(x.bits(), any_nan=True).exact().real() if ftz else x).double()
    if target == "tf32":
        return _to_tf32(x, mode, finite=bool(op.take("satfinite")))
    if target != "f32":
        parts = [narrow(x.double(), dtype_of(target), mode) for x in values]
        if op.take("satfinite"):
            infinity = dtype_of(target).infinity_bits
            parts = [part - (part & 0x7FFF).test("eq", infinity).resize(32) for part in parts]
        if source == "f64":
            parts = [x.is_nan().select(_narrow_nan(x, dtype_of(target)), parts[0])]
        return join(parts)
    if x.width == 64:
        x = to_single(x, mode, ftz)
    bits = flush(x.bits(), F32) if ftz and source == "bf16" else x.bits()
    return RegisterValue(bits, source in ("f32", "f16"), ftz or source in _INTEGERS)
