"""Rounding in a chosen direction, and to formats that the host does not have."""

from ulpcheck.backends.emulator.ir import Code, Value
from ulpcheck.errors import BackendError
from ulpcheck.floats.dtypes import BF16, F32, Dtype

MODES = ("rn", "rm", "rp", "rz")  # in the order of x86's two rounding bits
TO_INTEGER = {"rn": "roundeven", "rm": "floor", "rp": "ceil", "rz": "trunc", "rna": "round"}

_MXCSR = 0x1F80  # every exception masked, and subnormals kept
_FPCR = {"rn": 0, "rp": 1 << 22, "rm": 2 << 22, "rz": 3 << 22}
_EMBEDDED = {"fadd": "add", "fmul": "mul", "fma": "vfmadd"}


def _is_x86(code: Code) -> bool:
    if not code.host.triple.startswith(("x86_64", "aarch64", "arm64")):
        raise BackendError(f"The emulator needs x86-64 or AArch64, and this is {code.host.triple}.")
    return code.host.triple.startswith("x86_64")


def get_environment(code: Code) -> Value:
    """The host's floating-point control register."""
    if not _is_x86(code):
        return code.value(code.call("llvm.aarch64.get.fpcr", "i64"), "i64")
    slot = code.slot("i32")
    code.emit(code.call("llvm.x86.sse.stmxcsr", "void", f"ptr {slot.pointer}"))
    return slot.get()


def set_environment(code: Code, state: Value | str) -> None:
    """Restore the control register, or set it to IEEE 754 with one of MODES."""
    if not _is_x86(code):
        value = code.constant(_FPCR[state], "i64") if isinstance(state, str) else state
        code.emit(code.call("llvm.aarch64.set.fpcr", "void", value))
        return
    slot = code.slot("i32")
    slot.set(_MXCSR | MODES.index(state) << 13 if isinstance(state, str) else state)
    code.emit(code.call("llvm.x86.sse.ldmxcsr", "void", f"ptr {slot.pointer}"))


def _embedded(operation: str, mode: str, values: list[Value]) -> Value:
    """An AVX-512 instruction, which names its own rounding."""
    first, name = values[0], f"llvm.x86.avx512.{_EMBEDDED[operation]}.ps.512"
    return first.like(first.code.call(name, first.type, *values, f"i32 {8 + MODES.index(mode)}"))


def rounded(operation: str, mode: str, *terms: Value) -> Value:
    """fadd, fmul, fdiv, fma or sqrt, on floats or doubles."""
    code = terms[0].code
    if mode == "rn":
        if operation in ("fma", "sqrt"):
            return code.intrinsic(operation, *terms)
        return code.binary(operation, *terms)
    values = code.align(*terms)
    first = values[0]
    if code.host.avx512 and first.type == "<32 x float>" and operation in _EMBEDDED:
        halves = ([value.shuffle(range(at, at + 16)) for value in values] for at in (0, 16))
        low, high = (_embedded(operation, mode, half) for half in halves)
        return low.shuffle(range(32), high)
    if code.host.avx512 and first.type == "<16 x float>" and operation in _EMBEDDED:
        return _embedded(operation, mode, values)
    # A function of its own, so that no other arithmetic can be moved to where the mode differs.
    name = f"{operation}.{mode}.{first.suffix}"
    if name not in code.shared:
        body = Code(code.host, code.shared)
        inputs = [Value(body, f"%a{i}", first.element, first.lanes) for i in range(len(values))]
        set_environment(body, mode)
        strict = ('metadata !"round.dynamic"', 'metadata !"fpexcept.strict"')
        intrinsic = f"llvm.experimental.constrained.{operation}.{first.suffix}"
        result = inputs[0].like(body.call(intrinsic, first.type, *inputs, *strict) + " strictfp")
        set_environment(body, "rn")
        body.emit(f"ret {result}")
        header = f"internal {first.type} @{name}({', '.join(map(str, inputs))}) noinline strictfp"
        code.shared[name] = body.define(header + " nounwind")
    return first.like(f"call {first.type} @{name}({', '.join(map(str, values))})")


def odd_sum(a: Value, b: Value) -> Value:
    """a + b, with an odd last bit if it is inexact. Rounding that to fewer bits rounds once."""
    total = a + b
    part = total - a
    error = (a - (total - part)) + (b - part)
    bits = total.bits()
    toward_zero = bits + (bits ^ error.bits()).sar(63)
    return error.test("one", 0.0).select(toward_zero | 1, bits).real()


def widen(bits: Value, dtype: Dtype) -> Value:
    """The float that a float16's or bfloat16's bits stand for."""
    wide = bits.resize(32)
    if dtype == BF16:
        return (wide << 16).real()
    size = wide & 0x7FFF
    normal = (size << 13) + size.test("uge", 0x7C00).select(224 << 23, 112 << 23)
    subnormal = (size.cast("sitofp", "float") * 2.0**-24).bits()
    return (size.test("ult", 0x400).select(subnormal, normal) | (wide & 0x8000) << 16).real()


def narrow(x: Value, dtype: Dtype, mode: str) -> Value:
    """The bits, in an i32, of a double rounded to a format of at most 32 bits."""
    code, fraction = x.code, dtype.precision - 1
    high = (x.bits() >> 32).resize(32)
    negative = high.test("slt", 0)
    exponent = code.intrinsic("smax", (high >> 20 & 0x7FF) - 1023, dtype.min_exponent)
    exponent = code.intrinsic("smin", exponent, dtype.max_exponent + 1)
    scale = ((1023 + fraction - exponent).resize(64) << 52).real()
    steps = abs(code.intrinsic(TO_INTEGER[mode], x * scale))
    most = 2.0**dtype.precision
    count = steps.test("olt", most).select(steps, most).cast("fptosi", "i32")
    size = (exponent - dtype.min_exponent << fraction) + count
    stays_finite = {"rz": code.constant(1, "i1"), "rp": negative, "rm": ~negative}.get(mode)
    limit = code.constant(dtype.infinity_bits, "i32")
    if stays_finite:
        limit -= (stays_finite & abs(x).test("one", float("inf"))).resize(32)
    bits = code.intrinsic("umin", size, limit) | negative.select(dtype.sign_bit, 0)
    return x.is_nan().select(dtype.sign_bit - 1, bits)


def to_single(x: Value, mode: str, ftz: bool) -> Value:
    """A double rounded to a float. `ftz` flushes what stays below 2^-126 at full precision."""

    def convert(x: Value) -> Value:
        return x.cast("fptrunc", "float") if mode == "rn" else narrow(x, F32, mode).real()

    bits = convert(x).bits()
    if ftz:
        bits = abs(convert(x * 2.0**32)).test("olt", 2.0**-94).select(bits & F32.sign_bit, bits)
    return bits.real()
