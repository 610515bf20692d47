"""Integer expressions for a launch, such as `(rows + 3) / 4` or `min(cols, 1024)`."""

import ast
import operator
from collections.abc import Callable, Mapping

from ulpcheck.errors import UsageError

NAMES = ("rows", "cols", "n")  # n is the number of elements.

_LARGEST = 1 << 64
_OPERATORS: Mapping[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.LShift: lambda value, places: value << min(places, 65),
    ast.RShift: operator.rshift,
}
_FUNCTIONS: Mapping[str, Callable[..., int]] = {
    "min": min,
    "max": max,
    "cdiv": lambda value, divisor: -(-value // divisor),
    "next_power_of_2": lambda value: 1 << max(value - 1, 0).bit_length(),
}


def _value(node: ast.expr, sizes: Mapping[str, int]) -> int:
    match node:
        case ast.Constant(int() as number):
            return number
        case ast.Name(name) if name in sizes:
            return sizes[name]
        case ast.Name(name) if name in NAMES:
            raise UsageError(
                f"only a row kernel has {name}. Give it row lengths, such as --cols 1024."
            )
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand, sizes)
        case ast.BinOp(left, symbol, right) if type(symbol) in _OPERATORS:
            return _OPERATORS[type(symbol)](_value(left, sizes), _value(right, sizes))
        case ast.Call(ast.Name(name), operands, []) if name in _FUNCTIONS:
            return _FUNCTIONS[name](*(_value(operand, sizes) for operand in operands))
    raise ValueError(node)


def size_of(text: str, sizes: Mapping[str, int]) -> int:
    """The value of an integer expression. Division rounds down."""
    try:
        value = _value(ast.parse(text.strip(), mode="eval").body, sizes)
    except ZeroDivisionError:
        known = ", ".join(f"{name} = {size}" for name, size in sizes.items())
        raise UsageError(f'"{text}" divides by zero at {known}.') from None
    except (SyntaxError, ValueError, TypeError, RecursionError):
        raise UsageError(
            f'"{text}" is not an integer expression. It may have whole numbers, '
            f"{', '.join(sizes)}, + - * / % << >>, and {', '.join(_FUNCTIONS)}."
        ) from None
    if abs(value) >= _LARGEST:
        raise UsageError(f'"{text}" does not fit 64 bits.')
    return value


def row_sizes(rows: int, cols: int) -> dict[str, int]:
    """The names that a row kernel's expressions may use."""
    return {"rows": rows, "cols": cols, "n": rows * cols}


def split_list(text: str) -> list[str]:
    """The parts of a list between its commas. A comma inside brackets or braces stays."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "({") - (character in ")}")
        if character == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += character
    return parts
