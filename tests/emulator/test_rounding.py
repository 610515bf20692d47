"""Rounding modes and conversions, against exact rational arithmetic."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest

from tests.emulator.cases import Case
from ulpcheck.floats.dtypes import DTYPES

TO_WHOLE = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}
COUNT, CHECKED = 2048, range(0, 2048, 5)


def rounded(exact, dtype, mode):
    size = abs(exact)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    step = Fraction(2) ** (max(exponent, dtype.min_exponent) - dtype.precision + 1)
    result, sign = TO_WHOLE[mode](exact / step) * step, 1 if exact > 0 else -1
    if abs(result) > dtype.largest:
        return sign * (math.inf if mode in ("rn", "rp" if sign > 0 else "rm") else dtype.largest)
    return float(result)


def numbers(kind, bits):
    if kind in DTYPES:
        return DTYPES[kind].widen(bits).tolist()
    return bits.view(f"{'i' if kind[0] == 's' else 'u'}{bits.itemsize}").tolist()


def check(device, rows, arguments, result, due, arch="sm_90"):
    """`due(row, *exact inputs)` is the value, or None where exact arithmetic does not define it."""
    case = Case(tuple(rows), arguments, result, is_ptx=True)
    results, _ = case.run(device, case.compile(arch), COUNT)
    columns = [numbers(*pair) for pair in zip(arguments, case.inputs(COUNT), strict=True)]
    inputs = {at: [column[at] for column in columns] for at in CHECKED}
    finite = {at: list(map(Fraction, x)) for at, x in inputs.items() if all(map(math.isfinite, x))}
    for row, bits in zip(rows, results, strict=True):
        got = numbers(result, bits)
        pairs = {at: (got[at], due(row.split("."), *x)) for at, x in finite.items()}
        wrong = [
            (inputs[at], *pair) for at, pair in pairs.items() if pair[1] not in (None, pair[0])
        ]
        assert not wrong, row
        assert sum(pair[1] is not None for pair in pairs.values()) > 100


def root(x):
    """Close enough to the square root to round as it does."""
    scaled = x * 4**1200
    below = math.isqrt(int(scaled))
    return Fraction(2 * below + (below * below != scaled), 2**1201) if x > 0 else None


EXACT = {
    1: {"sqrt": lambda x: root(x) if x > 0 else None, "rcp": lambda x: 1 / x if x else None},
    2: {"add": operator.add, "mul": operator.mul, "div": lambda x, y: x / y if y else None},
    3: {"fma": lambda x, y, z: x * y + z},
}


@pytest.mark.parametrize("kind", ["f32", "f64"])
@pytest.mark.parametrize("count", EXACT)
def test_arithmetic_rounds_once_in_each_direction(any_emulator, kind, count):
    def due(words, *inputs):
        exact = EXACT[count][words[0]](*inputs)
        return exact and rounded(exact, DTYPES[kind], words[1])

    rows = [f"{name}.{mode}.{kind}" for name in EXACT[count] for mode in TO_WHOLE]
    check(any_emulator, rows, (kind,) * count, kind, due)


@pytest.mark.parametrize("kind", ["f16", "bf16"])
def test_a_half_fma_rounds_once(any_emulator, kind):
    def due(_, x, y, z):
        return (x * y + z) and rounded(x * y + z, DTYPES[kind], "rn")

    check(any_emulator, [f"fma.rn.{kind}"], (kind,) * 3, kind, due)


@pytest.mark.parametrize(
    "pair", ["f32.f64", "f16.f64", "bf16.f32", "f32.s64", "f64.u64", "bf16.u64"]
)
def test_a_conversion_to_a_float_rounds_once(any_emulator, pair):
    target, source = pair.split(".")
    rows = [f"cvt.{mode}.{pair}" for mode in TO_WHOLE]
    check(
        any_emulator, rows, (source,), target, lambda w, x: x and rounded(x, DTYPES[target], w[1])
    )


@pytest.mark.parametrize("pair", ["s32.f32", "u32.f64", "u64.f32", "s64.f64"])
def test_a_conversion_to_an_integer_saturates(any_emulator, pair):
    target, source = pair.split(".")
    limits = np.iinfo(target.replace("s", "int").replace("u", "uint"))

    def due(words, x):
        return min(max(TO_WHOLE[words[1][:2]](x), limits.min), limits.max)

    check(any_emulator, [f"cvt.{mode}i.{pair}" for mode in TO_WHOLE], (source,), target, due)
