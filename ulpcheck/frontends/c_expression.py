"""What an expression in the grammar of C means in real numbers, as a NumPy expression.

WGSL, and Metal on a Mac, have no debug build to read a formula from, so they are read as text.
"""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction

from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import F32
from ulpcheck.formula.expression import ARGUMENTS
from ulpcheck.formula.parser import parse
from ulpcheck.formula.syntax import MAX_EXPONENT, MAX_LENGTH

_TOKEN = re.compile(
    r"\s*(0[xX][\da-fA-F.]+[pP][-+]?\d+[fFlL]?|0[xX][\da-fA-F]+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
    r"[fFlL]*|[A-Za-z_]\w*|[<>=!]=|&&|\|\||[-+*/%<>!?:(),])"
)
_INTEGER_MARK = "int "  # Put before the token of an argument that is an integer.
_FLOAT_TYPES = ("float", "half")
# C's precedence, which Python shares for these. 7 is a unary operator's, and 8 an atom's.
_LEVELS = {"||": 1, "&&": 2, "==": 3, "!=": 3, "<": 4, "<=": 4, ">": 4, ">=": 4}
_LEVELS |= {"+": 5, "-": 5, "*": 6, "/": 6, "%": 6}
_UNARY, _ATOM = 7, 8

_IN_NUMPY = "sqrt exp exp2 log log2 sin cos tan sinh cosh tanh floor ceil trunc rint fmod ldexp abs"
_FUNCTIONS = {
    **{name: f"np.{name}" for name in _IN_NUMPY.split()},
    **{f"a{n}": f"np.arc{n}" for n in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    "rsqrt": "rsqrt",
    "fma": "fma",
    "pow": "np.power",
    "min": "np.fmin",
    "max": "np.fmax",
}
_CONSTANTS = {"M_PI": "np.pi", **{name: name for name in ARGUMENTS}}


class _NoMeaning(Exception):
    pass


@dataclass(frozen=True)
class _Term:
    text: str
    level: int = _ATOM
    integer: bool = False  # of an integer type, so that C would truncate a quotient
    condition: bool = False
    unsigned: bool = False  # such as 0x80000000, beside which C wraps a negative integer round

    def within(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"

    @property
    def truth(self) -> "_Term":
        return self if self.condition else _binary("!=", self, _Term("0"))


def meaning(c_expr: str, integers: Collection[str] = ()) -> str | None:
    """The expression with every rounding left out, or None if that has no clear meaning.

    `integers` names the arguments of an integer type, whose arithmetic is C's.
    """
    if len(c_expr) > MAX_LENGTH:
        return None
    source = c_expr.strip()
    tokens = _TOKEN.findall(source)
    if "".join(tokens) != "".join(source.split()) or "--" in source or "++" in source:
        return None
    words = reversed(tokens)
    stack = ["", *(_INTEGER_MARK + word if word in integers else word for word in words)]
    try:
        text = _conditional(stack).text
        _expect(stack, "")
        parse(text, ARGUMENTS)
    except (_NoMeaning, UsageError, RecursionError, IndexError, ValueError, OverflowError):
        return None
    return text


def _expect(stack: list[str], token: str) -> None:
    if stack.pop() != token:
        raise _NoMeaning


def _take(stack: list[str], token: str) -> bool:
    if found := stack[-1] == token:
        stack.pop()
    return found


def _conditional(stack: list[str]) -> _Term:
    test = _operation(stack, 1)
    if not _take(stack, "?"):
        return test
    a = _conditional(stack)
    _expect(stack, ":")
    b = _conditional(stack)
    return _Term(f"np.where({test.truth.text}, {a.text}, {b.text})", integer=_all_integers(a, b))


def _all_integers(*terms: _Term) -> bool:
    """Whether C combines these as integers. Unsigned arithmetic wraps, and so has no meaning."""
    if not all(term.integer for term in terms):
        return False
    if any(term.unsigned for term in terms):
        raise _NoMeaning
    return True


def _integer(text: str) -> _Term:
    """An integer that floating point could give as -0. Adding 0 makes that +0."""
    return _Term(f"({text} + 0)", integer=True)


def _is_nonzero_literal(term: _Term) -> bool:
    return bool(re.fullmatch(r"-?[1-9]\d*", term.text))


def _may_give_negative_zero(a: _Term, b: _Term) -> bool:
    """Whether the product of two integers could be zero times a negative number."""
    if _is_nonzero_literal(a) and _is_nonzero_literal(b):
        return False
    return not any(_is_nonzero_literal(term) and int(term.text) > 0 for term in (a, b))


def _operation(stack: list[str], level: int) -> _Term:
    left = _operand(stack)
    while _LEVELS.get(stack[-1], 0) >= level:
        op = stack.pop()
        left = _binary(op, left, _operation(stack, _LEVELS[op] + 1))
    return left


def _binary(op: str, a: _Term, b: _Term) -> _Term:
    level = _LEVELS[op]
    if op in ("&&", "||"):
        text = f"{a.truth.within(_UNARY)} {op[0]} {b.truth.within(_UNARY)}"
        return _Term(text, level, integer=True, condition=True)
    integer = _all_integers(a, b)
    if level < _LEVELS["+"]:
        text = f"{a.within(_LEVELS['+'])} {op} {b.within(_LEVELS['+'])}"
        return _Term(text, level, integer=True, condition=True)
    if op == "%":
        if not integer:
            raise _NoMeaning
        return _integer(f"np.fmod({a.text}, {b.text})")
    text = f"{a.within(level)} {op} {b.within(level + 1)}"
    if op == "/" and integer:
        return _integer(f"np.trunc({text})")
    if op == "*" and integer and _may_give_negative_zero(a, b):
        return _integer(text)
    return _Term(text, level, integer)


def _operand(stack: list[str]) -> _Term:
    token = stack.pop()
    if token in ("-", "+", "!"):
        inner = _operand(stack)
        if token == "!":
            return _Term(f"~{inner.truth.within(_ATOM)}", _UNARY, integer=True, condition=True)
        if token == "+" or (inner.text == "0" and inner.integer):
            return inner
        negated = f"-{inner.within(_UNARY)}"
        if _all_integers(inner) and not _is_nonzero_literal(inner):
            return _integer(negated)
        return _Term(negated, _UNARY, inner.integer)
    if token.startswith(_INTEGER_MARK):
        return _Term(token.removeprefix(_INTEGER_MARK), integer=True)
    if token == "(":
        inner = _conditional(stack)
        _expect(stack, ")")
        return inner
    if _take(stack, "("):
        operands = [_conditional(stack)]
        while _take(stack, ","):
            operands.append(_conditional(stack))
        _expect(stack, ")")
        return _call(token, operands)
    return _Term(_CONSTANTS[token]) if token in _CONSTANTS else _literal(token)


def _as_float(term: _Term) -> _Term:
    return _Term(term.text, term.level, condition=term.condition)


def _call(name: str, operands: list[_Term]) -> _Term:
    texts = ", ".join(operand.text for operand in operands)
    if name in _FLOAT_TYPES and len(operands) == 1:
        return _as_float(operands[0])
    if name == "__saturatef":
        return _Term(f"np.fmin(np.fmax({texts}, 0), 1)")
    if name not in _FUNCTIONS:
        raise _NoMeaning
    integer = name in ("abs", "min", "max") and _all_integers(*operands)
    return _Term(f"{_FUNCTIONS[name]}({texts})", _ATOM, integer)


def _literal(token: str) -> _Term:
    token = token.lower()
    if re.fullmatch(r"0x[\da-f]+|\d+l*", token):
        digits = token.rstrip("l")
        base = 16 if "x" in digits else 8 if digits.startswith("0") else 10
        whole = int(digits, base)
        # A hex or octal literal is unsigned if it needs the sign bit of its type.
        widths = (32, 64) if digits == token else (64,)
        unsigned = base != 10 and whole.bit_length() in widths
        return _Term(str(whole), integer=True, unsigned=unsigned)
    digits = token.rstrip("fl")
    exponent = digits.partition("p" if "x" in digits else "e")[2]
    if not re.match(r"[\d.]", digits) or abs(int(exponent or 0)) > MAX_EXPONENT:
        raise _NoMeaning
    if not token.endswith("f"):
        return _Term(digits)
    value = float.fromhex(digits) if "x" in digits else float(digits)
    written = Fraction(value) if "x" in digits else Fraction(digits)
    if written != value and F32.round(value * (1 + 2**-52)) != F32.round(value * (1 - 2**-52)):
        # Rounding to float64 may have landed on a tie of float32.
        value = math.nextafter(value, math.inf if written > value else 0)
    single = float(F32.widen(F32.round(value)))
    if math.isinf(single):
        return _Term("np.inf")
    if Fraction(repr(single)) == single:
        return _Term(repr(single).removesuffix(".0"))
    return _Term(re.sub(r"\.?0*p", "p", single.hex()))
