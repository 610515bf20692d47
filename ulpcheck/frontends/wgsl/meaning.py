"""What a WGSL expression means in real numbers. It is respelt as C, whose grammar it shares."""

import re
from collections.abc import Collection
from decimal import Decimal

from ulpcheck.floats.dtypes import F16
from ulpcheck.formula.syntax import MAX_LENGTH
from ulpcheck.frontends import c_expression
from ulpcheck.frontends.wgsl.declarations import closing, split_list, without_comments

# The built-ins that C lacks, or gives another meaning, with their numbers of arguments.
_IN_C = {
    "f32": (1, "float({0})"),
    "f16": (1, "half({0})"),
    "inverseSqrt": (1, "rsqrt({0})"),
    "round": (1, "rint({0})"),
    "saturate": (1, "__saturatef({0})"),
    "fract": (1, "({0} - floor({0}))"),
    "sign": (1, "({0} > 0 ? 1.0 : {0} < 0 ? -1.0 : {0})"),
    "degrees": (1, "({0} * 180.0 / M_PI)"),
    "radians": (1, "({0} * M_PI / 180.0)"),
    "step": (2, "({0} <= {1} ? 1.0 : 0.0)"),
    "clamp": (3, "min(max({0}, {1}), {2})"),
    "mix": (3, "({0} * (1.0 - {2}) + {1} * {2})"),
    "select": (3, "({2} ? {1} : {0})"),
}
_CALL = re.compile(rf"\b({'|'.join(_IN_C)})\s*\(")
_HALF_LITERAL = re.compile(r"(?<![\w.])((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)h\b")
_REMAINDER = re.compile(r"\s*x\s*%\s*y\s*")


def _exact_half(literal: re.Match[str]) -> str:
    return f"{Decimal(float(F16.widen(F16.round(float(literal[1]))))):e}"


def meaning(expr: str, integers: Collection[str] = ()) -> str | None:
    """The expression with every rounding left out, or None if that has no clear meaning."""
    text = _HALF_LITERAL.sub(_exact_half, without_comments(expr))
    if _REMAINDER.fullmatch(text):
        text = "fmod(x, y)"
    while len(text) <= MAX_LENGTH and (calls := list(_CALL.finditer(text))):
        innermost = calls[-1]
        end = closing(text, innermost.end() - 1)
        operands = split_list(text[innermost.end() : end])
        count, template = _IN_C[innermost[1]]
        if len(operands) != count:
            return None
        respelt = template.format(*(f"({operand})" for operand in operands))
        text = text[: innermost.start()] + respelt + text[end + 1 :]
    return c_expression.meaning(text, integers)
