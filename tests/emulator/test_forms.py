"""The less common forms of instructions, against the PTX manual's definitions.

Those that sm_90 has are run on a GPU too, where there is one.
"""

import numpy as np
import pytest

from tests.emulator.cases import Case
from tests.emulator.test_rounding import TO_WHOLE, check, rounded
from ulpcheck.backends.cuda import Gpu
from ulpcheck.floats.dtypes import DTYPES, F32

COUNT = 2048


@pytest.fixture
def device(backend, emulator):
    if backend == "emulator":
        return emulator
    gpu = Gpu()
    if int(gpu.arch[3:]) < 90:
        pytest.skip("These forms need sm_90.")
    return gpu


def run(device, rows, arguments, result, arch=None):
    """The bits of the inputs, and those of each row's results."""
    case = Case(tuple(rows), arguments, result, is_ptx=True)
    module = case.compile(arch or device.arch)
    return case.inputs(COUNT), case.run(device, module, COUNT)[0]


def field(word, index, width, sign):
    value = word >> index * width & (1 << width) - 1
    return value - (value >> width - 1 << width) if sign == "s" else value


def clamp(value, width, sign):
    least = -(2 ** (width - 1)) if sign == "s" else 0
    return min(max(value, least), least + 2**width - 1)


def pairwise(function, sign):
    return lambda a, b, _: sum(
        function(field(a, k, 16, sign), field(b, k, 16, sign)) % 2**16 << 16 * k for k in (0, 1)
    )


def dot(count, first, s, t):
    return lambda a, b, c: (
        c + sum(field(a, k, 32 // count, s) * field(b, first + k, 8, t) for k in range(count))
    )


def limited(count, mode):
    return min(count, 32) if mode == "clamp" else count % 32


def nth_bit(mask, base, offset):
    base, offset = base % 32, field(offset, 0, 4, "s")
    places = range(base, 32) if offset > 0 else range(base, -1, -1) if offset else [base]
    found = [place for place in places if mask >> place & 1]
    return next(iter(found[max(abs(offset), 1) - 1 :]), -1)


def permuted(source):
    return lambda a, b, c: sum(
        field(b << 32 | a, source(k, c % 4), 8, "u") << 8 * k for k in range(4)
    )


def packed(width, sign):
    def due(a, b, c):
        a, b = (clamp(field(x, 0, 32, "s"), width, sign) % 2**width for x in (a, b))
        return (c << width | a) << width | b

    return due


def saturated_high(width, shift):
    return lambda a, b, c: clamp(
        (field(a, 0, width, "s") * field(b, 0, width, "s") >> shift) + field(c, 0, 32, "s"), 32, "s"
    )


TWO = " %0, %1, %2;"
FLAG = "setp.lt.u32 q, %2, 64; lop3.{}.b32 _|p, %1, %2, %3, 0x80, q; selp.u32 %0, 1, 0, p;"
BYTE_SOURCES = {
    "f4e": lambda k, c: c + k,
    "b4e": lambda k, c: (c - k) % 8,
    "rc8": lambda k, c: c,
    "ecl": max,
    "ecr": min,
    "rc16": lambda k, c: c % 2 * 2 + k % 2,
}
INTEGER_FORMS = {
    "mad.hi.sat.s32": saturated_high(32, 32),
    "mad24.hi.sat.s32": saturated_high(24, 16),
    "min.relu.s16x2" + TWO: pairwise(lambda x, y: max(min(x, y), 0), "s"),
    "max.relu.s16x2" + TWO: pairwise(lambda x, y: max(x, y, 0), "s"),
    ".reg .b32 b, n; and.b32 b, %2, 31; bfe.s32 n, %3, 0, 4; fns.b32 %0, %1, b, n;": nth_bit,
    FLAG.format("or"): lambda a, b, c: bool(a & b & c) or b < 64,
    FLAG.format("and"): lambda a, b, c: bool(a & b & c) and b < 64,
    "setp.eq.u32 q, %1, 0; lop3.or.b32 %0|p, %1, %2, %3, 0x96, q;": lambda a, b, c: a ^ b ^ c,
    ".reg .b32 a, b; mov.v2.b32 {a, b}, {%1, %2}; sub.u32 %0, a, b;": lambda a, b, _: a - b,
    **{f"prmt.b32.{mode}": permuted(source) for mode, source in BYTE_SOURCES.items()},
}
for s in "su":
    for name, function in {"add": int.__add__, "min": min, "max": max}.items():
        INTEGER_FORMS[f"{name}.{s}16x2{TWO}"] = pairwise(function, s)
    for t in "su":
        INTEGER_FORMS[f"dp4a.{s}32.{t}32"] = dot(4, 0, s, t)
        INTEGER_FORMS[f"dp2a.lo.{s}32.{t}32"] = dot(2, 0, s, t)
        INTEGER_FORMS[f"dp2a.hi.{s}32.{t}32"] = dot(2, 2, s, t)
    for width in (2, 4, 8):
        INTEGER_FORMS[f"cvt.pack.sat.{s}{width}.s32.b32"] = packed(width, s)
    INTEGER_FORMS[f"cvt.pack.sat.{s}16.s32{TWO}"] = packed(16, s)
    for mode in ("clamp", "wrap"):
        INTEGER_FORMS[f"szext.{mode}.{s}32{TWO}"] = lambda a, b, _, m=mode, s=s: (
            limited(b, m) and field(a, 0, limited(b, m), s)
        )
        INTEGER_FORMS[f"bmsk.{mode}.b32{TWO}"] = lambda a, b, _, m=mode: (
            2 ** limited(b, m) - 1 << limited(a, m)
        )


def test_integer_forms_follow_the_manual(device):
    inputs, results = run(device, INTEGER_FORMS, ("u32",) * 3, "u32")
    rows = list(zip(*(column.tolist() for column in inputs), strict=True))
    wrong = [
        form
        for (form, due), got in zip(INTEGER_FORMS.items(), results, strict=True)
        if got.tolist() != [due(*row) % 2**32 for row in rows]
    ]
    assert wrong == []


def extreme(words, dtype, *terms):
    """The bits of a `min` or `max`, from those of its operands."""
    sign, infinity = dtype.sign_bit, dtype.infinity_bits
    if "ftz" in words:
        terms = [x if x & infinity else x & sign for x in terms]
    kept = [x & sign - 1 if "abs" in words else x for x in terms if x & sign - 1 <= infinity]
    if not kept or ("NaN" in words and len(kept) < len(terms)):
        return sign - 1
    pick = min if words[0] == "min" else max
    result = pick(kept, key=lambda x: sign - 1 - x if x & sign else x)
    return result | (terms[0] ^ terms[1]) & sign if "xorsign" in words else result


def check_extremes(device, kind, count, endings, arch=None):
    dtype = DTYPES[kind.removesuffix("x2")]
    flags = ("", ".NaN") if "bf16" in kind else ("", ".NaN", ".ftz", ".ftz.NaN")
    rows = [f"{op}{flag}{end}.{kind}" for op in ("min", "max") for flag in flags for end in endings]
    inputs, results = run(device, rows, (kind,) * count, kind, arch)
    columns = [column.view(dtype.unsigned).tolist() for column in inputs]
    for row, got in zip(rows, results, strict=True):
        due = [extreme(row.split("."), dtype, *terms) for terms in zip(*columns, strict=True)]
        assert got.view(dtype.unsigned).tolist() == due, row


@pytest.mark.parametrize("kind", ["f32", "f16", "bf16", "f16x2", "bf16x2"])
def test_xorsign_takes_the_extreme_size_and_the_product_of_the_signs(device, kind):
    check_extremes(device, kind, 2, [".xorsign.abs"])


def test_xorsign_sees_a_computed_nan_as_positive(device):
    row = ".reg .f32 n; sub.rn.f32 n, %1, %1; min.xorsign.abs.f32 %0, n, 0f40000000;"
    (x,), (got,) = run(device, [row], ("f32",), "f32")
    assert set(got.view(np.float32)[np.isinf(x.view(np.float32))]) == {2.0}


def test_min_and_max_take_three_operands(emulator):
    check_extremes(emulator, "f32", 3, ["", ".abs"], "sm_100")


def test_satfinite_turns_a_tf32_infinity_into_the_largest_value(device):
    check_satfinite(device, ["rna"])


def test_satfinite_goes_with_the_other_roundings_to_tf32(emulator):
    check_satfinite(emulator, ["rn", "rz"], "sm_100")


def check_satfinite(device, modes, arch=None):
    rows = [f"cvt.{mode}{sat}.tf32.f32" for mode in modes for sat in ("", ".satfinite")]
    (x,), results = run(device, rows, ("f32",), "f32", arch)
    plain, finite = (results[k::2, ~np.isnan(x.view(np.float32))].view(np.float32) for k in (0, 1))
    largest = (2 - 2.0**-10) * 2.0**127
    assert np.isinf(plain).any()
    assert (finite == np.clip(plain, -largest, largest)).all()


@pytest.mark.parametrize("names", [("add", "sub", "mul"), ("fma",)])
def test_a_float32_pair_is_two_scalar_results(emulator, names):
    count = 3 if names == ("fma",) else 2
    forms = [f"{name}.{mode}{ftz}" for name in names for mode in TO_WHOLE for ftz in ("", ".ftz")]
    rows = [f"{form}.f32x2" for form in forms]
    _, got = run(emulator, rows, ("f32x2",) * count, "f32x2", "sm_100")
    # The scalar forms are checked against a GPU's recorded bits.
    halves = [", ".join(f"{letter}{k}" for letter in "dabc"[: count + 1]) for k in (0, 1)]
    unpack = "".join(f"mov.b64 {{{x}0, {x}1}}, %{k};" for k, x in enumerate("abc"[:count], 1))
    scalar = [
        f".reg .b32 a<2>, b<2>, c<2>, d<2>; {unpack} {form}.f32 {halves[0]}; "
        f"{form}.f32 {halves[1]}; mov.b64 %0, {{d0, d1}};"
        for form in forms
    ]
    assert (got == run(emulator, scalar, ("f32x2",) * count, "f32x2", "sm_100")[1]).all()


@pytest.mark.parametrize("kind", ["f16", "bf16"])
@pytest.mark.parametrize("names", [("add", "sub"), ("fma",)])
def test_mixed_precision_rounds_once_to_float32(emulator, kind, names):
    exact = {"add": lambda a, c: a + c, "sub": lambda a, c: a - c, "fma": lambda a, b, c: a * b + c}

    def due(words, *inputs):
        value = exact[words[0]](*inputs)
        value = value and rounded(value, F32, words[1])
        return min(max(value, 0), 1) if "sat" in words else value

    modes = (*TO_WHOLE, "rn.sat")
    rows = [f"{name}.{mode}.f32.{kind}" for name in names for mode in modes]
    arguments = (kind, kind, "f32") if names == ("fma",) else (kind, "f32")
    check(emulator, rows, arguments, "f32", due, "sm_100")


@pytest.mark.parametrize(("first", "count"), [("mul", 1), ("add", 0)])
def test_a_pair_that_the_assembler_may_fuse_is_warned_of(emulator, first, count):
    row = f".reg .b64 t, u; {first}.rn.f32x2 t, %1, %1; mov.b64 u, t; add.rn.f32x2 %0, u, %2;"
    module = Case((row,), ("f32x2",) * 2, "f32x2", is_ptx=True).compile("sm_100")
    warnings = emulator.load(module, "k").warnings
    assert sum("may fuse a product into add.rn.f32x2" in text for text in warnings) == count
