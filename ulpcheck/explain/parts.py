"""The five parts of fast math, and the flags that switch each."""

from collections.abc import Iterable, Sequence

from ulpcheck.model.flags import FAST_MATH, math_switches

FLUSH, DIVIDE, SQRT, CONTRACTION, FUNCTIONS = "ftz", "divide", "sqrt", "contraction", "functions"

# From the one that usually saves least time to the one that saves most.
NAMES = {
    FLUSH: "flush to zero",
    CONTRACTION: "contraction",
    SQRT: "approximate square root",
    DIVIDE: "approximate divide",
    FUNCTIONS: "swapped functions",
}

Parts = frozenset[str]

STRICT: Parts = frozenset()
PRECISE: Parts = frozenset({CONTRACTION})
FAST: Parts = frozenset(NAMES)

# Each option, and the value of it that turns the part on.
_SWITCHES = {
    FUNCTIONS: (FAST_MATH, True),
    FLUSH: ("ftz", True),
    DIVIDE: ("prec-div", False),
    SQRT: ("prec-sqrt", False),
    CONTRACTION: ("fmad", True),
}


def ordered(parts: Iterable[str]) -> list[str]:
    return sorted(parts, key=list(NAMES).index)


def switch(part: str, on: bool = True) -> str:
    """The flag that turns one part on or off. The swapped functions have none of their own."""
    if part == FUNCTIONS:
        return f"--{FAST_MATH}"
    option, value = _SWITCHES[part]
    return f"--{option}={str(value == on).lower()}"


def flags_for(parts: Parts) -> tuple[str, ...]:
    """The fewest flags that give exactly these parts."""
    given = FAST if FUNCTIONS in parts else PRECISE
    changed = (parts ^ given) | (parts & {FUNCTIONS})
    return tuple(switch(part, part in parts) for part in _SWITCHES if part in changed)


def parts_of(flags: Sequence[str]) -> Parts:
    """The parts that a mode's flags turn on."""
    switches = math_switches(flags)
    return frozenset(part for part, (name, on) in _SWITCHES.items() if switches[name] == on)
