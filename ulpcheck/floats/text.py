"""Numbers to and from text, without losing a bit."""

import math
import re
from decimal import Decimal

from ulpcheck.floats.dtypes import Dtype

_POWER_OF_TWO = re.compile(r"([+-]?)2(?:\^|\*\*)([+-]?\d{1,4})")


def parse_number(text: str) -> float:
    """A decimal, a C99 hex float, 2^N, inf or nan. Raises ValueError for anything else."""
    word = text.strip().lower().replace("−", "-")
    if power := _POWER_OF_TWO.fullmatch(word):
        word = f"{power[1]}0x1p{power[2]}"
    if "0x" not in word:
        return float(re.sub(r"(?<=[\d.])f$", "", word))
    try:
        return float.fromhex(re.sub(r"(p[+-]?\d+)f$", r"\1", word))
    except OverflowError:
        return -math.inf if word.startswith("-") else math.inf


def parse_whole(text: str) -> int:
    """A whole number in any notation of `parse_number`, exactly. Raises ValueError otherwise."""
    rounded = parse_number(text)
    if not rounded.is_integer():
        raise ValueError(f"{text} is not a whole number")
    if abs(rounded) < 2**53:  # Beyond this a float loses digits.
        return int(rounded)
    word = text.strip().lower().replace("−", "-")
    if re.fullmatch(r"[+-]?0x[0-9a-f]+", word):
        return int(word, 16)
    if "0x" in word or _POWER_OF_TWO.fullmatch(word):
        return int(rounded)
    exact = Decimal(word.removesuffix("f"))
    if exact != int(exact):
        raise ValueError(f"{text} is not a whole number")
    return int(exact)


def hex_float(value: float) -> str:
    """C99's %a: `0x1.8p+1`, `inf`, `-inf` or `nan`."""
    return re.sub(r"\.?0*p", "p", value.hex()) if math.isfinite(value) else str(value)


def shortest(value: float, dtype: Dtype) -> str:
    """The shortest decimal that `dtype` reads back as `value`."""
    if not dtype.is_float:
        return str(int(value))
    texts = [f"{value:.{digits}g}" for digits in range(1, 18)]
    text = texts[(dtype.widen(dtype.round([float(text) for text in texts])) == value).argmax()]
    return f"{float(text):.0f}" if "e+0" in text and abs(value) < 1e6 else text


def integer_name(dtype: Dtype) -> str:
    return "an 8-bit integer" if dtype.bits == 8 else f"a {dtype.bits}-bit integer"
