"""Scales all of a formula's arguments by a power of 2, so that no step leaves the dtype's range."""

from collections.abc import Iterator
from fractions import Fraction

from ulpcheck.floats.dtypes import Dtype
from ulpcheck.formula.terms import Term, multiply, number, substituted

_SAME_DEGREE = ("add", "negative", "abs", "hypot", "fmin", "fmax")
_ROOTS = {"sqrt": 2, "cbrt": 3}


def rescaled(term: Term, dtype: Dtype) -> Iterator[Term]:
    """Forms for huge and for tiny arguments, if scaling them only scales the result."""
    degree = _degree(term)
    if degree is None or degree.denominator > 1 or abs(degree) > 1:
        return
    reach = (dtype.max_exponent + 1) * 11 // 16  # Either end then has room for a square.
    for scale in (Fraction(1, 2**reach), Fraction(2**reach)):
        arguments = {part: multiply(part, number(scale)) for part in term.parts if part.name}
        scaled = substituted(term, arguments)
        yield multiply(scaled, number(scale ** -int(degree))) if degree else scaled


def _degree(term: Term) -> Fraction | None:
    """The k for which f(s * x, s * y) = s^k * f(x, y) at every s > 0, if there is one."""
    degrees: dict[Term, Fraction] = {}
    for part in term.parts:
        own = [degrees[operand] for operand in part.operands]
        if not any(own):
            degrees[part] = Fraction(bool(part.name))
        elif part.op in ("multiply", "divide"):
            degrees[part] = own[0] + own[1] if part.op == "multiply" else own[0] - own[1]
        elif part.op in _ROOTS:
            degrees[part] = own[0] / _ROOTS[part.op]
        elif part.op in _SAME_DEGREE and len(set(own)) == 1:
            degrees[part] = own[0]
        else:
            return None
    return degrees[term]
