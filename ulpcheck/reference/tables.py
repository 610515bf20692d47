"""Constants that the evaluators need, computed with Arb so that none is copied by hand."""

import functools
import math
import struct
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any

from ulpcheck.reference.precision import working_precision

_BITS = 2600
_MAX_ANGLE_EXPONENT = 2100  # of a product of two doubles


@functools.cache
def hankel(order: int) -> list[list[float]]:
    """Hankel's P and x * Q for x >= 8, as polynomials in 64 / x^2."""

    def both(t: Any) -> list[Any]:
        x = 8 / t.sqrt()
        sin, cos = (x - t.pi() * (2 * order + 1) / 4).sin_cos()
        size = (t.pi() * x / 2).sqrt()
        j, y = x.bessel_j(order) * size, x.bessel_y(order) * size
        return [j * cos + y * sin, x * (y * cos - j * sin)]

    return _interpolate(both, 1, 16)


def _interpolate(
    functions: Callable[[Any], list[Any]], end: float, terms: int
) -> list[list[float]]:
    """Polynomials through Chebyshev's nodes on [0, end], highest power first."""
    from flint import arb, arb_mat

    with working_precision(640):
        nodes = [end * (1 + (arb(2 * i + 1) / (2 * terms)).cos_pi()) / 2 for i in range(terms)]
        powers = arb_mat([[node**k for k in reversed(range(terms))] for node in nodes])
        solution = powers.solve(arb_mat([functions(node) for node in nodes]))
        return [[float(c) for c in row] for row in solution.transpose().tolist()]


def _constant(compute: Callable[[Any], Any]) -> Fraction:
    from flint import arb

    with working_precision(_BITS):
        mantissa, exponent = compute(arb).mid().man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)


def _pair(number: Fraction) -> str:
    return f"{{{float(number).hex()}, {float(number - Fraction(float(number))).hex()}}}"


def _array(kind: str, name: str, items: Iterable[str]) -> str:
    return f"__device__ constexpr {kind} {name}[] = {{{', '.join(items)}}};\n"


def _doubles(name: str, numbers: Sequence[float]) -> str:
    return _array("double", name, map(float.hex, numbers))


def _pairs(**constants: Callable[[Any], Any]) -> str:
    return "".join(
        f"ULPREF Pair {name}() {{ return {_pair(_constant(compute))}; }}\n"
        for name, compute in constants.items()
    )


def for_bessel(name: str) -> str:
    p, q = hankel(int(name[1]))
    return _doubles(f"P_{name}", p) + _doubles(f"Q_{name}", q)


def for_f32_trig() -> str:
    inverse = _constant(lambda arb: 1 / arb.pi())

    @functools.cache
    def row(last_bit: int) -> str:
        period = Fraction(2) ** (1 - last_bit)
        rest = inverse - period * round(inverse / period)
        # A positive low part keeps the sign of sin(-0).
        head = float(rest) if float(rest) < rest else math.nextafter(float(rest), -math.inf)
        return f"{{{head.hex()}, {float(rest - Fraction(head)).hex()}}}"

    # The index is the low 9 bits of a double's biased exponent.
    exponents = ((index + 257) % 512 - 256 for index in range(512))
    rows = (row(max(0, min(exponent, 127) - 23)) for exponent in exponents)
    (sinpi,) = _interpolate(lambda t: [t.sqrt().sin_pi() / t.sqrt()], 0.25, 8)
    return _array("double2", "HALF_TURNS", rows) + _doubles("SINPI", sinpi)


def for_f32_log() -> str:
    first = 0x3FE60000  # the high word of the lowest centre

    def row(high: int) -> str:
        inverse = 1 / struct.unpack("<d", struct.pack("<II", 0, high))[0]
        return f"{{{inverse.hex()}, {(0 - math.log(inverse)).hex()}}}"

    rows = (row(first + (i << 13)) for i in range(128))
    return f"constexpr int FIRST_CENTRE = {first:#x};\n" + _array("double2", "LOGARITHMS", rows)


def for_double_double_exp() -> str:
    factorials = (Fraction(1, math.factorial(k)) for k in range(28))
    return (
        _array("Pair", "INVERSE_FACTORIALS", map(_pair, factorials))
        + _array("Pair", "ODD_RECIPROCALS", (_pair(Fraction(1, 2 * k + 1)) for k in range(20)))
        + _pairs(
            LN_2=lambda arb: arb(2).log(),
            LN_10=lambda arb: arb(10).log(),
            LOG2_E=lambda arb: 1 / arb(2).log(),
            PI=lambda arb: arb.pi(),
            SQRT_PI=lambda arb: arb.pi().sqrt(),
        )
    )


def for_double_double_trig() -> str:
    bits = _constant(lambda arb: 2 / arb.pi())
    count = _MAX_ANGLE_EXPONENT // 64 + 10
    words = (math.floor(bits * Fraction(2) ** (64 * (i - 3))) % 2**64 for i in range(count))
    limit = f"constexpr int MAX_ANGLE_EXPONENT = {_MAX_ANGLE_EXPONENT};\n"
    return limit + _array("unsigned long long", "TWO_OVER_PI", (f"{w:#x}ULL" for w in words))


def for_double_double_special() -> str:
    from flint import fmpq

    terms = (fmpq.bernoulli(n) / (n * (n - 1)) for n in range(2, 32, 2))
    return _array(
        "Pair", "STIRLING", (_pair(Fraction(int(t.p), int(t.q))) for t in terms)
    ) + _pairs(
        EULER=lambda arb: arb.const_euler(), LN_SQRT_2_PI=lambda arb: (2 * arb.pi()).log() / 2
    )
