"""Turns the text of an expression into a syntax tree, within limits on its size."""

import ast
import functools
import re
import warnings
from fractions import Fraction

from ulpcheck.errors import UsageError

MAX_LENGTH = 4000
MAX_DEPTH = 100
MAX_EXPONENT = 5000

_HEX_FLOAT = re.compile(r"(?<![\w.])0x(?=\.?[0-9a-f])([0-9a-f]*)\.?([0-9a-f]*)p([-+]?\d+)\b", re.I)


@functools.lru_cache(maxsize=256)
def syntax_tree(text: str) -> tuple[ast.expr, str, dict[str, Fraction]]:
    """The syntax tree, its source, and the hex floats, which Python lacks, as names."""
    if len(text) > MAX_LENGTH:
        raise UsageError(f"it is longer than {MAX_LENGTH} characters.")
    hex_floats: dict[str, Fraction] = {}

    def name(match: re.Match[str]) -> str:
        whole, part, exponent = match.groups()
        key = f"_hex_float_{len(hex_floats)}"
        hex_floats[key] = int(whole + part, 16) * Fraction(2) ** (
            read_exponent(exponent) - 4 * len(part)
        )
        return key

    source = _HEX_FLOAT.sub(name, " ".join(re.sub(r"#.*", "", text).split()))
    if not source:
        raise UsageError("it is empty.")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source, mode="eval").body, source, hex_floats
    except (SyntaxError, ValueError) as error:
        in_c = re.search(r"\d\.?f\b|&&|\|\||\?", source)
        hint = " Write it as NumPy, not as C." if in_c else ""
        raise UsageError(f"{getattr(error, 'msg', error)}.{hint}") from None
    except (RecursionError, MemoryError):
        raise UsageError(f"it is nested more than {MAX_DEPTH} deep.") from None


def read_exponent(digits: str) -> int:
    """The exponent of a literal, which is refused if it is huge."""
    if abs(int(digits)) > MAX_EXPONENT:
        raise UsageError(f"a number's exponent is beyond {MAX_EXPONENT}.")
    return int(digits)
