"""The kernels and inputs on which the emulator is compared with a GPU."""

import hashlib
import itertools
import random
from dataclasses import dataclass

import numpy as np

from ulpcheck.backends.device import Launch
from ulpcheck.floats.dtypes import DTYPES
from ulpcheck.ptx.syntax import TYPE_BITS
from ulpcheck.toolchain.nvrtc import compile_source

FAST = ("--use_fast_math",)
FLAG_SETS = (
    *((), FAST) * 2,
    ("--ftz=true",),
    ("--prec-div=false",),
    ("--prec-sqrt=false",),
    ("--fmad=false",),
    (*FAST, "--ftz=false", "--prec-div=true", "--prec-sqrt=true", "--fmad=false"),
    (*FAST, "--ftz=false"),
)
_CUDA = {name: dtype.cuda for name, dtype in DTYPES.items()} | {
    "f16x2": "__half2",
    "bf16x2": "__nv_bfloat162",
}
_RAW = {8: "unsigned short", 16: "unsigned short", 32: "unsigned", 64: "unsigned long long"}
_CONSTRAINTS = {8: "h", 16: "h", 32: "r", 64: "l"}


@dataclass(frozen=True)
class Case:
    """One kernel. It computes each of `rows` from x, y and z, whose PTX types are `arguments`."""

    rows: tuple[str, ...]
    arguments: tuple[str, ...]
    result: str
    flags: tuple[str, ...] = ()
    is_ptx: bool = False

    @property
    def name(self):
        return " ".join((self.rows[0], *self.arguments, "->", self.result, *self.flags))

    def source(self):
        def spell(kind):
            return _RAW[TYPE_BITS[kind]] if self.is_ptx or kind not in _CUDA else _CUDA[kind]

        kinds = dict(zip("xyz", self.arguments, strict=False))
        lines = [f"{spell(kind)} {name} = {name}s[i];" for name, kind in kinds.items()]
        for index, row in enumerate(self.rows):
            target = f"out[{index} * n + i]"
            if not self.is_ptx:
                lines.append(f"{target} = {row};")
                continue
            operands = ", ".join(f"%{k}" for k in range(len(kinds) + 1))
            text = f"{{ .reg .pred p, q; {row} }}" if "%" in row else f"{row} {operands};"
            inputs = ", ".join(f'"{_CONSTRAINTS[TYPE_BITS[k]]}"({n})' for n, k in kinds.items())
            output = f'"={_CONSTRAINTS[TYPE_BITS[self.result]]}"({target})'
            lines.append(f'asm("{text}" : {output} : {inputs});')
        used = "" if self.is_ptx else " ".join((*self.arguments, self.result))
        headers = ["cuda_bf16.h"] if "bf16" in used else ["cuda_fp16.h"] * ("f16" in used)
        pointers = "".join(f"const {spell(kind)}* {name}s, " for name, kind in kinds.items())
        return (
            "".join(f"#include <{header}>\n" for header in headers)
            + f'extern "C" __global__ void k({pointers}{spell(self.result)}* out, int n) {{\n'
            + "int i = blockIdx.x * blockDim.x + threadIdx.x;\nif (i >= n) return;\n"
            + "\n".join([*lines, "}"])
        )

    def compile(self, arch):
        return compile_source(self.source(), self.flags, arch)

    def inputs(self, count):
        return [values(kind, position, count) for position, kind in enumerate(self.arguments)]

    def run(self, device, module, count, hot=False):
        """The bits of each row's results, and the emulator's warnings."""
        function = device.load(module, "k")
        out = device.zeros(count * len(self.rows), _unsigned(self.result))
        arrays = [device.upload(array) for array in self.inputs(count)]
        args = (*arrays, out, np.int32(count))
        device.run([Launch(function, count // 128, 128, args, is_hot=hot)])
        return device.download(out).reshape(-1, count), function.warnings

    def one_nan(self, bits):
        """The same results, with every NaN as the same bits."""
        dtype = DTYPES.get(self.result.removesuffix("x2"))
        if not dtype:
            return bits
        parts = np.ascontiguousarray(bits).view(dtype.unsigned).copy()
        parts[parts & (dtype.sign_bit - 1) > dtype.infinity_bits] = dtype.sign_bit - 1
        return parts.view(bits.dtype)


def differences(case, device, others, count=1 << 12):
    """The name of each of `others` that disagrees with `device`, and the row where it does."""
    module = case.compile("sm_90")
    ours = case.one_nan(case.run(device, module, count)[0])
    for name, other in others.items():
        wrong = (case.one_nan(case.run(other, module, count)[0]) != ours).any(axis=1)
        yield from ((name, row) for row in itertools.compress(case.rows, wrong))


def checksum(bits):
    return hashlib.sha256(bits.tobytes()).hexdigest()[:12]


def _unsigned(kind):
    return np.dtype(f"u{max(TYPE_BITS[kind] // 8, 2)}")


def values(kind, position, count):
    """Bit patterns for one argument: special values in every combination, and a seeded mixture."""
    if kind.endswith("x2"):
        halves = (values(kind[:-2], position + shift, count) for shift in (0, 3))
        low, high = (half.astype(_unsigned(kind)) for half in halves)
        return low | high << TYPE_BITS[kind] // 2
    noise, pick = np.random.PCG64(position).random_raw((2, count))
    width, way = TYPE_BITS[kind], pick % 8
    pick >>= 8
    if dtype := DTYPES.get(kind):
        fraction, bias, top = dtype.precision - 1, dtype.max_exponent, dtype.infinity_bits
        one, normal = bias << fraction, 1 << fraction
        special = [0, 1, normal - 1, normal, normal + 1, 2 * normal - 1, one - normal, one - 1, one]
        special += [one + 1, one + normal * 3 // 2, top - 2 * normal, top - 1, top, top + 1]
        special += [top + normal // 2 + position]
        special += [value | dtype.sign_bit for value in special]
        exponent = np.select(
            [way < 3, way == 3, way == 4],
            [bias - 4 + pick % 9, bias - 12 + pick % min(78, bias + 12), pick % 3],
            2 * bias - pick % 3,
        )
        # Few bits make ties, and all ones makes carries.
        tail = (np.uint64(1) << (pick >> 16) % fraction) - 1
        ending = (pick >> 32) % 4
        noise = np.select([ending == 0, ending == 1], [noise & ~tail, noise | tail], noise)
        mixed = np.where(
            way < 6, noise & (dtype.sign_bit | normal - 1) | exponent << fraction, noise
        )
    else:
        edges = [
            0,
            1,
            2,
            7,
            8,
            15,
            16,
            31,
            32,
            33,
            63,
            64,
            255,
            256,
            2**24 + 1,
            2 ** (width - 1) - 1,
        ]
        special = [value % 2**width for edge in edges for value in (edge, ~edge)]
        mixed = np.select([way < 2, way < 5], [pick % 70, noise >> pick % 64], noise)
    bits = mixed.astype(_unsigned(kind))
    index = np.arange(1024)
    order = (index, index // 32, index * 7 + index // 32 * 5)[position % 3] % 32
    bits[:1024] = np.array(special, np.uint64)[order]
    if width == 16 and position == 0 and count >= 1 << 17:
        bits[-1 << 16 :] = np.arange(1 << 16)
    return bits


_UNARY = """acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi erf erfc erfcinv erfcx erfinv
    exp exp10 exp2 expm1 fabs floor j0 j1 lgamma log log10 log1p log2 logb nearbyint normcdf
    normcdfinv rcbrt rint round rsqrt sin sinh sinpi sqrt tan tanh tgamma trunc y0 y1
    cyl_bessel_i0 cyl_bessel_i1""".split()  # noqa: SIM905
_BINARY = "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder rhypot".split()  # noqa: SIM905
_OTHER = (
    *("fma@(x, y, z)", "norm3d@(x, y, z)", "rnorm3d@(x, y, z)", "norm4d@(x, y, z, x)"),
    *("rnorm4d@(x, y, z, y)", "ldexp@(x, (int)y)", "scalbn@(x, (int)y)", "ilogb@(x)"),
    *("scalbln@(x, (long)y)", "llrint@(x)", "llround@(x)", "lround@(x)", "lrint@(x)"),
    *("jn@(3, x)", "yn@(3, x)", "signbit(x * y)", "isnan(x) + 2 * isinf(y) + 4 * isfinite(z)"),
    "[&] { int e; return frexp@(x, &e) + e; }()",
    "[&] { int q; return remquo@(x, y, &q) + q; }()",
    "[&] { auto w = x; return modf@(x, &w) - w; }()",
    "[&] { auto s = x, c = x; sincos@(x, &s, &c); return s - c; }()",
    "[&] { auto s = x, c = x; sincospi@(x, &s, &c); return s - c; }()",
    "[&] { decltype(x) v[] = {x, y, z}; return norm@(3, v) + rnorm@(2, v); }()",
    "copysign@(y, log@(x))",
)
_INTRINSICS = (
    *(f"__{name}f(x)" for name in ("sin", "cos", "tan", "exp", "exp10", "log", "log2", "log10")),
    *("__tanhf(x)", "__saturatef(x)", "__powf(x, y)", "__fdividef(x, y)", "__frsqrt_rn(x)"),
    *("x / 3.0f", "x / sqrtf(2.0f)", "y / (1.0f / x)", "y / expf(x)", "x * y * 2.0f", "x / y + z"),
    *("x * y * 0.125f", "x / y * 4.0f", "x * y - y * z", "x * logf(10.0f)", "1.0f / (1.0f / x)"),
)
_HALF_UNARY = """hceil hcos hexp hexp10 hexp2 hfloor hlog hlog10 hlog2 hrcp hrint hrsqrt hsin hsqrt
    htrunc htanh htanh_approx __habs __hneg""".split()  # noqa: SIM905
_HALF_BINARY = "__hadd __hsub __hmul __hadd_sat __hmul_sat __hmul_rn __hmax __hmin_nan".split()  # noqa: SIM905


def library():
    """CUDA's math library, its intrinsics and the functions of its two 16-bit headers."""
    calls = [f"{name}@(x)" for name in _UNARY] + [f"{name}@(x, y)" for name in _BINARY]
    for call in (*calls, *_OTHER):
        yield Case((call.replace("@", ""),), ("f64",) * 3, "f64")
    for call, flags in itertools.product((*calls, *_OTHER, *_INTRINSICS), ((), FAST)):
        yield Case((call.replace("@", "f"),), ("f32",) * 3, "f32", flags)
    for kind, flags in itertools.product(("f16", "bf16", "f16x2", "bf16x2"), ((), FAST)):
        names = [*_HALF_UNARY, *_HALF_BINARY, "__hfma", "__hfma_sat", "__hfma_relu"]
        counts = [1] * len(_HALF_UNARY) + [2] * len(_HALF_BINARY) + [3] * 3
        if kind.endswith("x2"):
            names = [
                "h2" + name[1:]
                if name[0] == "h"
                else "__" + (name[2:] + "_").replace("_", "2_", 1)[:-1]
                for name in names
            ]
            names, counts = [*names, "__heq2", "__hltu2", "__hcmadd"], [*counts, 2, 2, 3]
        rows = [f"{name}({', '.join('xyz'[:n])})" for name, n in zip(names, counts, strict=True)]
        yield Case((*rows, "x / y"), (kind,) * 3, kind, flags)


def _forms(*parts):
    """Every way to pick one word from each part. A `-` is no word."""
    picks = itertools.product(*(part.split() for part in parts))
    return [".".join(word for word in pick if word != "-") for pick in picks]


def instructions():
    """Single instructions in each of their forms, one kernel for each signature."""
    groups = {}

    def add(result, arguments, *rows):
        groups.setdefault((result, tuple(arguments)), []).extend(itertools.chain(*rows))

    modes, whole = "rn rz rm rp", "rni rzi rmi rpi"
    tests = "eq ne lt le gt ge equ neu ltu leu gtu geu num nan"
    for kind, ftz, sat in (("f32", "- ftz", "- sat"), ("f64", "-", "-")):
        add(kind, [kind], _forms("sqrt rcp", modes, ftz, kind), _forms("abs neg", ftz, kind))
        add(kind, [kind], _forms("cvt", whole, ftz, kind, kind))
        add(
            kind, [kind] * 2, _forms("add sub mul", modes, ftz, sat, kind), _forms("copysign", kind)
        )
        add(kind, [kind] * 2, _forms("div", modes, ftz, kind), _forms("min max", ftz, kind))
        add(kind, [kind] * 3, _forms("fma", modes, ftz, sat, kind))
        add("u32", [kind] * 2, _forms("set", tests, ftz, "u32", kind))
        classes = _forms("testp", "finite infinite number notanumber normal subnormal", kind)
        add("u32", [kind], [f"{form} p, %1; selp.u32 %0, 1, 0, p;" for form in classes])
    approximate = _forms("rcp sqrt rsqrt ex2 lg2 sin cos", "approx", "- ftz", "f32")
    add("f32", ["f32"], approximate, ["tanh.approx.f32", "cvt.sat.f32.f32", "cvt.ftz.f32.f32"])
    add(
        "f32",
        ["f32"] * 2,
        _forms("div", "approx full", "- ftz", "f32"),
        _forms("min max", "NaN.f32"),
    )
    add("f64", ["f64"], ["rcp.approx.ftz.f64", "rsqrt.approx.ftz.f64", "rsqrt.approx.f64"])
    add("f32", ["f64"], _forms("cvt", modes, "- ftz", "- sat", "f32.f64"))
    add("f64", ["f32"], _forms("cvt", "- ftz", "f64.f32"))
    add("u32", ["f32"], ["cvt.rna.tf32.f32", "cvt.rn.tf32.f32", "cvt.rz.tf32.f32"])
    for half, ftz, sat in (("f16", "- ftz", "- sat"), ("bf16", "-", "-")):
        for kind in (half, half + "x2"):
            ex2 = "ex2.approx" + ".ftz" * (half == "bf16")
            add(kind, [kind], _forms("abs neg", ftz, kind), _forms(f"{ex2} tanh.approx", kind))
            add(kind, [kind] * 2, _forms("add sub mul", "rn", ftz, sat, kind))
            add(kind, [kind] * 2, _forms("min max", ftz, "- NaN", kind))
            add(kind, [kind] * 3, _forms("fma.rn", ftz, sat + " relu", kind))
            add("u32", [kind] * 2, _forms("set", "lt neu", ftz, "u32", kind))
        add(half, [half], _forms("cvt", whole, half, half))
        add(half, ["f32"], _forms("cvt", modes, half, "f32"))
        add(half, ["f32"], _forms("cvt", "rn rz", "relu satfinite", half, "f32"))
        add(half + "x2", ["f32"] * 2, _forms("cvt", "rn rz", "- relu", half + "x2", "f32"))
        add(half, ["f64"], _forms("cvt", modes, half, "f64"))
        add("f32", [half], _forms("cvt.f32", half))
        add("f64", [half], _forms("cvt.f64", half))
    add("f16", ["bf16"], ["cvt.rn.f16.bf16"])
    add("bf16", ["f16"], ["cvt.rn.bf16.f16"])
    for real, width in itertools.product(("f16", "bf16", "f32", "f64"), (16, 32, 64)):
        integers = f"s{width} u{width}"
        add(
            f"u{width}",
            [real],
            _forms("cvt", whole, "- ftz" if real == "f32" else "-", integers, real),
        )
        add(real, [f"u{width}"], _forms("cvt", modes, real, integers))
        if width == 16 and real != "bf16":
            add("u16", [real], _forms("cvt.rzi", "s8 u8", real))
    for width in (16, 32, 64):
        kind, integers, raw = f"u{width}", f"s{width} u{width}", f"b{width}"
        add(kind, [kind], _forms("abs neg", f"s{width}"), _forms("not cnot", raw))
        add(kind, [kind] * 2, _forms("add sub mul.lo mul.hi div rem min max", integers))
        add(kind, [kind] * 3, _forms("mad.lo mad.hi sad", integers))
        add(kind, [kind, "u32"], _forms("shl", raw), _forms("shr", integers))
        add("u32", [kind], _forms("cvt", "s32 u32", integers))
        add("u16", [kind], _forms("cvt.sat", "s8 u8", integers))
        if width > 16:
            add("u32", [kind], _forms("clz popc", raw), _forms("bfind", "- shiftamt", integers))
            add(kind, [kind], _forms("brev", raw))
            field = "{{ .reg .b32 a, b; and.b32 a, %2, 127; and.b32 b, %3, 127; {} a, b; }}"
            add(
                kind,
                [kind, "u32", "u32"],
                [field.format(f"bfe.{s} %0, %1,") for s in integers.split()],
            )
            add(kind, [kind, "u32", "u32"], [field.format(f"bfi.{raw} %0, %1, 12345,")])
    add("u64", ["u32"] * 2, _forms("mul.wide", "s32 u32"))
    add("u32", ["u32"] * 2, _forms("mul24", "lo hi", "s32 u32"), _forms("add sub", "sat.s32"))
    add("u32", ["u32"] * 3, _forms("shf", "l r", "clamp wrap", "b32"), ["prmt.b32", "slct.u32.s32"])
    chains = ("add.cc.u32 %0, %1, %2; addc.u32", "sub.cc.u32 %0, %1, %2; subc.u32")
    add(
        "u32",
        ["u32"] * 3,
        [f"{{ .reg .b32 t; {c.replace('%0', 't')} %0, t, %3; }}" for c in chains],
    )
    add("u32", ["u32"] * 3, ["lop3.b32 %0, %1, %2, %3, 0xb4;"])
    for (result, arguments), rows in groups.items():
        yield Case(tuple(rows), arguments, result, is_ptx=True)


_COMMON = "exp log sqrt rsqrt sin cos tanh exp2 log2 log1p expm1 erf fabs".split()  # noqa: SIM905
_CONSTANTS = ("0.5", "1.0", "2.0", "3.0", "0.25", "0.1", "1.702", "0.044715", "0.70710678", "6.0")


def expressions(count, seed):
    """Random expressions, in every dtype and set of flags. One in four subtracts a product."""
    for index in range(count):
        rng = random.Random(f"{seed} {index}")
        kind = rng.choice(("f32", "f32", "f32", "f64", "f16", "bf16"))
        variables = "xyz"[: rng.randint(1, 3)]
        text = _expression(rng, kind, variables, rng.randint(2, 3 if index % 4 == 0 else 4))
        if index % 4 == 0:
            factors = (_expression(rng, kind, variables, rng.randint(0, 1)) for _ in range(2))
            text = f"{text} - {' * '.join(factors)}"
        yield Case((text,), (kind,) * len(variables), kind, rng.choice(FLAG_SETS))


def _expression(rng, kind, variables, depth):
    def inner():
        return _expression(rng, kind, variables, depth - rng.choice((1, 1, 2)))

    def term():
        if rng.random() < 0.7:
            return inner()
        number = rng.choice(_CONSTANTS)
        return {"f32": f"{number}f", "f64": number}.get(kind, f"{_CUDA[kind]}({number}f)")

    if depth <= 0:
        return rng.choice(variables)
    half, suffix, roll = "16" in kind, "f" * (kind == "f32"), rng.random()
    if roll < 0.55:
        left, right = (inner(), term())[:: rng.choice((1, -1))]
        return f"({left} {rng.choice('++--***//')} {right})"
    if roll < 0.6:
        return f"({inner()} < {term()} ? {inner()} : -{inner()})"
    if roll < 0.68:
        name = rng.choice(_HALF_BINARY if half else _BINARY)
        return f"{name}{suffix}({inner()}, {term()})"
    name = rng.choice(_HALF_UNARY if half else rng.choice((_COMMON, _COMMON, _UNARY)))
    return f"{name}{suffix}({inner()})"


# A, B and C are earlier values, K is a constant, and T is the type.
_STATEMENTS = (
    *("A * B", "A * K", "A + B", "A - B", "A - B * C", "A * B - C * A", "K - A * A", "A / B"),
    *("T(1.0f) / A", "A / K", "-A", "A * B * K", "A < B ? A * C : B", "A * (K + B * (K + B * K))"),
    *("T(float(A) * float(B) - float(C))", "T(double(A) * 0.1 - double(B))", "T(int(A) % 7)"),
    *("T(__expf(-float(A)))", "T(fmaxf(float(A), 0.0f))", "T(float(A) / sqrtf(float(K)))"),
    "[&] { T s = A; for (int n = 1; n < 4; n++) s = s * B - C / T(float(n)); return s; }()",
    "[&] { T s = A; for (int n = int(B) & 3; n; n--) s = s * B - C; return s; }()",
    "[&] { T s = A * B; if (C > K) s = s - C; return s; }()",
)


def programs(count, seed):
    """Random functions as people write them: shared values, branches, loops and mixed types."""
    for index in range(count):
        rng = random.Random(f"program {seed} {index}")
        kind = rng.choice(("f32", "f32", "f32", "f64", "f16", "bf16"))
        known, lines = list("xyz"), [f"using T = {_CUDA[kind]};"]
        for number in range(rng.randint(2, 5)):
            words = dict(zip("ABC", [known[-1], *rng.choices(known, k=2)], strict=True))
            words["K"] = f"T({rng.choice(_CONSTANTS)}f)"
            text = rng.choice(_STATEMENTS).translate(str.maketrans(words))
            known.append(f"t{number}")
            lines.append(f"T {known[-1]} = {text};")
        text = f"[&] {{ {' '.join(lines)} return {known[-1]}; }}()"
        yield Case((text,), (kind,) * 3, kind, rng.choice(FLAG_SETS))


# A and B are earlier floats, U and V earlier words, and K and M constants of each.
_FLOAT_STEPS = (
    *("copysign(A, B)", "copysign(number(A / K), B)", "copysign(K, A)", "A * T(0.75f)", "-A"),
    *("fabs(A)", "-fabs(A)", "fmin(A, B)", "fmax(A, K)", "fmax(fmin(A, K), B)", "rint(A)"),
    *(
        "trunc(A)",
        "A + K",
        "number(A / B)",
        "T(U)",
        "T(S(U))",
        "T(float(A))",
        "T(short(U))",
        "real(U)",
    ),
    *("real(bits(A) & M | bits(B) & ~M)", "real(bits(A) ^ U & M)", "real(bits(A) | M)"),
)
_WORD_STEPS = (
    *("U & M | V & ~M", "U & V | ~U & M", "(U ^ V) & M ^ V", "U & V ^ M", "~(U | V) | M", "~U & V"),
    *("U ^ V ^ M", "U + V", "U - M", "U * V", "U >> 9", "U << 7 | V >> 8 * sizeof(W) - 7"),
    *("U << (V & 31)", "W(S(U) >> (V & 31))", "min(U, V)", "W(max(S(U), S(M)))", "U / (V | 1)"),
    *("W(A)", "W(S(A))", "W(int(A))", "W(short(U))", "U & 255", "bits(A)", "-W(A < B) & U"),
    *("U > V ? U - V : 0", "W(S(U) < 0 ? -U : U)", "W(__popcll(U))", "W(__clzll(U))"),
)
_CONDITIONS = (
    *("A < K", "A >= B", "!(A > B)", "A == B", "z != z", "fabs(A) < K", "signbit(A)", "U < V"),
    *("S(U) < 0", "U & 4", "(U & M) == 0", "A < B && U > M", "(A > K) != (S(U) > S(V))"),
)
_GUARDS = (
    "{new} = {step};",
    "{new} = {test} ? {step} : {old};",
    "{new} = {test} ? {old} : {step};",
    "{new} = {test} ? {step} : 0;",
    # The empty statement keeps the branch from becoming a select.
    '{new} = {old}; if ({test}) {{ asm volatile(""); {new} = {step}; }}',
    '{new} = {old}; if ({test}) {{ asm volatile(""); {new} = {step}; }} else {new} = {other};',
    "{new} = {old}; for (int n = {turns} & 3; n; n--) {{ {old} = {new}; {new} = {step}; }}",
)
_BIT_TYPES = {
    "f32": ("unsigned", "int", "__float_as_uint", "__uint_as_float"),
    "f64": ("unsigned long long", "long long", "__double_as_longlong", "__longlong_as_double"),
}


def selections(count, seed):
    """Random bit operations, signs, extremes and conversions, under selects and branches."""
    for index in range(count):
        rng = random.Random(f"selection {seed} {index}")
        kind = rng.choice(("f32", "f32", "f64"))
        word, signed, to_bits, to_real = _BIT_TYPES[kind]
        start = (
            f"using T = {_CUDA[kind]}; using W = {word}; using S = {signed}; "
            f"auto bits = [](T v) {{ return W({to_bits}(v)); }}; "
            # A NaN's sign and payload may differ on the GPU, so none is left to be looked at.
            "auto number = [](T v) { return v == v ? v : T(3); }; "
            f"auto real = [&](W v) {{ return number({to_real}(v)); }}; "
            "W u = bits(y), v = bits(z); T a = number(x), b = number(y), c = number(z);"
        )
        rows = [f"[&] {{ {start} {_selection(rng, TYPE_BITS[kind])} }}()" for _ in range(4)]
        yield Case(tuple(rows), (kind,) * 3, f"u{TYPE_BITS[kind]}", rng.choice(FLAG_SETS))


def _selection(rng, width):
    floats, words, lines, top = list("abc"), list("uv"), [], 1 << width - 1
    for number in range(rng.randint(2, 5)):
        names = {"A": floats[-1], "B": rng.choice(floats), "U": words[-1], "V": rng.choice(words)}
        names["K"] = f"T({rng.choice(('0.0', '-0.0', '-1.0', *_CONSTANTS))}f)"
        names["M"] = f"W({rng.choice((top, top - 1, 1, 0xFFFF, rng.getrandbits(width))):#x})"
        kind, known, steps, olds = rng.choice(
            (("T", floats, _FLOAT_STEPS, "AB"), ("W", words, _WORD_STEPS, "UV"))
        )
        step, other = (f"{kind}({text})" for text in rng.choices(steps, k=2))
        parts = {"step": step, "other": other, "old": rng.choice(olds), "turns": "V"}
        text = rng.choice(_GUARDS).format(new=f"t{number}", test=rng.choice(_CONDITIONS), **parts)
        lines.append(f"{kind} t{number}; {text.translate(str.maketrans(names))}")
        known.append(f"t{number}")
    return f"{' '.join(lines)} return bits({floats[-1]}) ^ {words[-1]};"
