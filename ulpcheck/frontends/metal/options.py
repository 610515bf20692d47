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
# As `explain` tries them. Fast functions come first, since they usually save the most time.
SETTINGS = [
    [f"{name}={own}" for own in reversed(_CHOICES[name])] for name in (FUNCTIONS, MATH_MODE)
]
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

    @property
    def settings(self) -> list[str]:
        """The flags that give Apple's two settings."""
        functions = "fast" if self.fast_functions else "precise"
        return [f"{FUNCTIONS}={functions}", f"{MATH_MODE}={self.math_mode}"]


def read_options(mode: Mode) -> Options:
    """The options of a mode. A setting that it does not name is fast, as in Apple's compiler.

    The mode `precise` is the exception. Of two flags for one setting, the later holds.
    """
    given = dict(_SAFE if mode.name == "precise" else _FAST)
    lists: dict[str, list[str]] = {"-D": [], "-I": []}
    version = Options.version
    words = iter(mode.flags)
    for word in words:
        name, _, value = word.partition("=")
        if word in _SHORTHANDS:
            given |= _SHORTHANDS[word]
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
    return Options(
        math_mode=given[MATH_MODE],
        fast_functions=given[FUNCTIONS] == "fast",
        contracts=given.get(CONTRACTION) != "off",
        version=version,
        defines=(*lists["-D"], *mode.defines),
        folders=tuple(lists["-I"]),
    )
