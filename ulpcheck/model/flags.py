"""Reads the flags of NVIDIA's compilers and assembler."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

FAST_MATH = "use_fast_math"

# The switches of float arithmetic, as they stand with and without --use_fast_math.
_PRECISE = {FAST_MATH: False, "ftz": False, "prec-div": True, "prec-sqrt": True, "fmad": True}
_FAST = {FAST_MATH: True, "ftz": True, "prec-div": False, "prec-sqrt": False, "fmad": True}

# The compiler's flags whose value may be the next word.
_TAKES_VALUE = frozenset(
    {"ftz", "prec-div", "prec-sqrt", "fmad", "Xptxas", "ptxas-options", "maxrregcount"}
    | {"Ofc", "Ofast-compile", "split-compile", "dopt", "rdc", "relocatable-device-code"}
    | {"device-stack-protector"}
)


@dataclass(frozen=True)
class Flag:
    name: str  # Without dashes. Empty for a word that is no flag, such as a file's name.
    value: str
    words: tuple[str, ...]  # As it was written.


def parse_flags(
    words: Iterable[str], takes_value: Collection[str] = _TAKES_VALUE
) -> Iterator[Flag]:
    """Each flag, whether it is written `-name=value`, `--name value` or like `-O3`."""
    rest = iter(words)
    for word in rest:
        name, _, value = word.lstrip("-").partition("=")
        if not word.startswith("-"):
            yield Flag("", word, (word,))
        elif joined := re.fullmatch(r"-([Om])(\d+)", word):
            yield Flag(joined[1], joined[2], (word,))
        elif not value and name in takes_value:
            value = next(rest, "")
            yield Flag(name, value, (word, value))
        else:
            yield Flag(name, value, (word,))


def math_switches(words: Iterable[str]) -> dict[str, bool]:
    """Whether each switch of float arithmetic is on. Its own flag wins over --use_fast_math."""
    given = {flag.name: flag.value for flag in parse_flags(words)}
    implied = _FAST if FAST_MATH in given else _PRECISE
    # nvcc takes 1 and 0 too.
    return {
        name: given[name] in ("true", "1") if given.get(name) else default
        for name, default in implied.items()
    }


def without_math_switches(words: Iterable[str]) -> tuple[str, ...]:
    others = (flag for flag in parse_flags(words) if flag.name not in _PRECISE)
    return tuple(word for flag in others for word in flag.words)


def flushes_to_zero(words: Iterable[str]) -> bool:
    """Whether these compiler flags make float32 subnormals zero."""
    return math_switches(words)["ftz"]
