"""Reads a mode's flags as options of Apple's compiler."""

import re
from dataclasses import dataclass

from ulpcheck.errors import UsageError
from ulpcheck.model.source import Mode

MATH_MODE = "-fmetal-math-mode"
FUNCTIONS = "-fmetal-math-fp32-functions"
CONTRACTION = "-ffp-contract"

_CHOICES = {
    MATH_MODE: ("safe", "relaxed", "fast"),
    FUNCTIONS: ("precise", "fast"),
    CONTRACTION: ("off", "on", "fast"),
}
_FAST = {MATH_MODE: "fast", FUNCTIONS: "fast"}
_SAFE = {MATH_MODE: "safe", FUNCTIONS: "precise"}
_SHORTHANDS = {"--use_fast_math": _FAST, "-ffast-math": _FAST, "-fno-fast-math": _SAFE}
_STANDARD = re.compile(r"-std=(?:\w+-)?metal(\d)\.(\d)")
# Flags that a mode copied from a build file holds, and that change no result.
_IDLE = re.compile(r"-[OWg].*|-[cw]|-m\w+-version-min=.*|-f(record-sources|preserve-invariance).*")


@dataclass(frozen=True)
class Options:
    math_mode: str = "safe"
    fast_functions: bool = False
    contracts: bool = True
    version: int = 310  # As __METAL_VERSION__ has it. It is the first with bfloat.
    defines: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()


def read_options(mode: Mode) -> Options:
    """The options of a mode. If it names only one of Apple's two settings, the other is fast."""
    given: dict[str, str] = {}
    lists: dict[str, list[str]] = {"-D": [], "-I": []}
    version = Options.version
    words = iter(mode.flags)
    for word in words:
        name, _, value = word.partition("=")
        if word in _SHORTHANDS:
            given = _SHORTHANDS[word] | given
        elif name in _CHOICES and value in _CHOICES[name]:
            given[name] = value
        elif word[:2] in lists:
            lists[word[:2]].append(word[2:] or next(words, ""))
        elif standard := _STANDARD.fullmatch(word):
            version = int(f"{standard[1]}{standard[2]}0")
        elif not _IDLE.fullmatch(word):
            known = ", ".join(f"{flag}={'|'.join(values)}" for flag, values in _CHOICES.items())
            raise UsageError(
                f'mode "{mode.name}" has the flag {word}, which Metal does not take. '
                f"Its flags for arithmetic are {known}."
            )
    given = (_FAST if given.keys() & _FAST.keys() else _SAFE) | given
    return Options(
        math_mode=given[MATH_MODE],
        fast_functions=given[FUNCTIONS] == "fast",
        contracts=given.get(CONTRACTION) != "off",
        version=version,
        defines=(*lists["-D"], *mode.defines),
        folders=tuple(lists["-I"]),
    )
