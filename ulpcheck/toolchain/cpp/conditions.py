"""Evaluates the condition of an #if whose macros have been expanded."""

import operator
import re
from collections.abc import Callable, Sequence

from ulpcheck.toolchain.cpp.tokens import is_name


def _quotient(a: int, b: int) -> int:
    """As in C, towards zero. A division by zero is only legal where its value goes unused."""
    if b == 0:
        return 0
    return abs(a) // abs(b) if (a < 0) == (b < 0) else -(abs(a) // abs(b))


# From the loosest binding to the tightest.
_LEVELS: list[dict[str, Callable[[int, int], int]]] = [
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": lambda a, b: a << (b & 63), ">>": lambda a, b: a >> (b & 63)},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _quotient, "%": lambda a, b: a - b * _quotient(a, b)},
]
_UNARY: dict[str, Callable[[int], int]] = {
    "!": operator.not_,
    "-": operator.neg,
    "+": operator.pos,
    "~": lambda a: -a - 1,
}
SYNONYMS = {"and": "&&", "or": "||", "not": "!", "not_eq": "!=", "true": "1", "false": "0"}


def _expect(stack: list[str], word: str) -> None:
    if stack.pop() != word:
        raise ValueError(word)


def _operand(stack: list[str]) -> int:
    word = stack.pop()
    if word in _UNARY:
        return _UNARY[word](_operand(stack))
    if word == "(":
        value = _choice(stack)
        _expect(stack, ")")
        return value
    if is_name(word):  # An unknown macro is 0, and so is a test such as __has_feature(x).
        depth = 0
        while depth or stack[-1:] == ["("]:
            depth += {"(": 1, ")": -1}.get(stack.pop(), 0)
        return 0
    if re.fullmatch(r"'.'", word):
        return ord(word[1])
    digits = word.replace("'", "").rstrip("uUlL")
    return int(digits, 8 if re.fullmatch(r"0\d+", digits) else 0)


def _binary(stack: list[str], level: int) -> int:
    if level == len(_LEVELS):
        return _operand(stack)
    value = _binary(stack, level + 1)
    while stack and stack[-1] in _LEVELS[level]:
        apply = _LEVELS[level][stack.pop()]
        value = apply(value, _binary(stack, level + 1))
    return value


def _choice(stack: list[str]) -> int:
    value = _binary(stack, 0)
    if stack[-1:] != ["?"]:
        return value
    stack.pop()
    if_true = _choice(stack)
    _expect(stack, ":")
    if_false = _choice(stack)
    return if_true if value else if_false


def value_of(words: Sequence[str]) -> int:
    """An integer expression's value, with every number signed. Raises ValueError if malformed."""
    stack = list(reversed(words))
    try:
        value = _choice(stack)
    except IndexError:
        raise ValueError("It ends early.") from None
    if stack:
        raise ValueError(stack[-1])
    return value


def holds(words: Sequence[str]) -> bool:
    return bool(value_of(words))
