"""How each language that `fix` writes spells a function, a conversion and a precise step."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ulpcheck.explain.parts import FLUSH, parts_of
from ulpcheck.model.source import Mode


@dataclass(frozen=True)
class Spelling:
    """A template for the operands, and what must be declared before it is used."""

    template: str
    declaration: str = ""


@dataclass(frozen=True)
class Language:
    title: str
    qualifier: str  # Comes before a function's type.
    types: Mapping[str, str]  # By dtype.
    functions: Mapping[str, str]  # By operation, in double if the language has it.
    float_suffix: str  # What a function's name gains in float.
    flushes: Callable[[Mode], bool]
    conversions: Mapping[tuple[str, str], str] = field(default_factory=dict)  # Others are casts.
    # Forms of float32 operations that fast math leaves alone, and that keep subnormals.
    precise: Mapping[str, Spelling] = field(default_factory=dict)
    unflushed: Mapping[str, Spelling] = field(default_factory=dict)

    @property
    def operations(self) -> frozenset[str]:
        """All that it can spell."""
        return frozenset({*self.functions, *TESTS, *OPERATORS, "variable", "negative", "where"})


# Each operator, and how tightly it binds.
OPERATORS = {
    "logical_or": ("||", 1),
    "logical_and": ("&&", 2),
    "equal": ("==", 3),
    "less": ("<", 3),
    "less_equal": ("<=", 3),
    "add": ("+", 4),
    "multiply": ("*", 5),
    "divide": ("/", 5),
}
TESTS = {"isnan": "isnan", "isinf": "isinf", "signbit": "signbit", "logical_not": "!"}

_IN_BOTH = (
    "sqrt exp exp2 exp10 log log2 log10 sin cos tan sinpi cospi sinh cosh tanh floor ceil trunc "
    "rint fmod fmin fmax copysign fma"
)
_COMMON = {
    **{name: name for name in _IN_BOTH.split()},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    "abs": "fabs",
    "power": "pow",
    "round_away": "round",
}
_ONLY_CUDA = "expm1 log1p cbrt hypot erf erfc erfcx erfinv erfcinv logb j0 j1 y0 y1"
# The functions that --use_fast_math replaces by intrinsics.
_SWAPPED = ("exp", "exp10", "log", "log2", "log10", "sin", "cos", "tan", "tanh", "power")


def _call(name: str, count: int) -> str:
    return f"{name}({', '.join(['{}'] * count)})"


def _from_libdevice(op: str) -> Spelling:
    """The function that CUDA's own name stands for when fast math is off."""
    name, count = f"__nv_{_COMMON[op]}f", 2 if op == "power" else 1
    declaration = f'extern "C" __device__ float {name}({", ".join(["float"] * count)});'
    return Spelling(_call(name, count), f"{declaration}  // Precise under fast math too.")


def _in_ptx(
    instruction: str, count: int, result: str = "float", operand: str = "float"
) -> Spelling:
    """One PTX instruction. Only there can code say that a step has no .ftz."""
    names, letters = "abc"[:count], {"float": "f", "double": "d"}
    stem = instruction.partition(".")[0] if result == operand else f"to_{result}"
    name = f"{stem}_no_ftz"
    parameters = ", ".join(f"{operand} {each}" for each in names)
    places = ", ".join(f"%{i}" for i in range(count + 1))
    inputs = ", ".join(f'"{letters[operand]}"({each})' for each in names)
    return Spelling(
        _call(name, count),
        f"__device__ inline {result} {name}({parameters}) {{  // Never flushes a subnormal.\n"
        f"    {result} r;\n"
        f'    asm("{instruction} {places};" : "={letters[result]}"(r) : {inputs});\n'
        "    return r;\n}",
    )


CUDA = Language(
    title="CUDA",
    qualifier="__device__",
    types={"f16": "__half", "bf16": "__nv_bfloat16", "f32": "float", "f64": "double", "i32": "int"},
    functions={
        **_COMMON,
        **{name: name for name in _ONLY_CUDA.split()},
        "ndtr": "normcdf",
        "gamma": "tgamma",
        "gammaln": "lgamma",
        "ieee_remainder": "remainder",
        "i0": "cyl_bessel_i0",
        "i1": "cyl_bessel_i1",
    },
    float_suffix="f",
    flushes=lambda mode: FLUSH in parts_of(mode.flags),
    # PyTorch's builds turn the casts of 16-bit floats off, but not these.
    conversions={
        ("f16", "f32"): "__half2float({})",
        ("f32", "f16"): "__float2half({})",
        ("bf16", "f32"): "__bfloat162float({})",
        ("f32", "bf16"): "__float2bfloat16({})",
        ("f16", "f64"): "double(__half2float({}))",
        ("f64", "f16"): "__double2half({})",
        ("bf16", "f64"): "double(__bfloat162float({}))",
        ("f64", "bf16"): "__double2bfloat16({})",
    },
    precise={
        "divide": Spelling("__fdiv_rn({}, {})"),
        "sqrt": Spelling("__fsqrt_rn({})"),
        **{op: _from_libdevice(op) for op in _SWAPPED},
    },
    unflushed={
        "add": _in_ptx("add.rn.f32", 2),
        "multiply": _in_ptx("mul.rn.f32", 2),
        "divide": _in_ptx("div.rn.f32", 2),
        "fma": _in_ptx("fma.rn.f32", 3),
        "sqrt": _in_ptx("sqrt.rn.f32", 1),
        "negative": _in_ptx("neg.f32", 1),
        "abs": _in_ptx("abs.f32", 1),
        "widen": _in_ptx("cvt.f64.f32", 1, result="double"),
        "narrow": _in_ptx("cvt.rn.f32.f64", 1, operand="double"),
    },
)

_METAL_HAS_FAST = "sqrt exp exp2 exp10 log log2 log10 sin cos tan sinpi cospi sinh cosh tanh"
METAL = Language(
    title="Metal",
    qualifier="inline",
    types={"f16": "half", "bf16": "bfloat", "f32": "float", "i32": "int"},
    functions=_COMMON,
    float_suffix="",
    flushes=lambda mode: True,
    precise={
        "divide": Spelling("precise::divide({}, {})"),
        **{
            op: Spelling(_call(f"precise::{name}", 2 if op in ("power", "arctan2") else 1))
            for op, name in _COMMON.items()
            if op in _METAL_HAS_FAST.split() or op.startswith("arc") or op == "power"
        },
    },
)

# By the `LANGUAGE` of a source.
LANGUAGES = {"cuda": CUDA, "metal": METAL}
