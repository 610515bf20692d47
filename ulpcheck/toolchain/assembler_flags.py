"""Works out the assembler's options from the flags that a compiler was given.

They are written one way however they were spelt: short names, in the order in which CUDA 13's
ptxas lists them. That text is part of the code hash in baselines, so neither may change.
"""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ulpcheck.model.flags import parse_flags

# Each is `short name[:long name]`, and ends in `=` if it takes a value.
_TABLE = """
    suppress-stack-size-warning e:entry= no-bb-merge:dont-merge-basicblocks ret-end:return-at-end
    disable-optimizer-consts:disable-optimizer-constants maxrregcount= minnctapersm= maxntid=
    override-directive-values func-maxrregcount:device-function-maxrregcount=
    regUsageLevel:register-usage-level= g:device-debug suppress-debug-info sp-bounds-check
    device-stack-protector= O:opt-level= Ofc:Ofast-compile= o:output-file=
    suppress-double-demote-warning dlcm:def-load-cache= dscm:def-store-cache= flcm:force-load-cache=
    fscm:force-store-cache= Werror:warning-as-error c:compile-only
    opt-fp-atomics:optimize-float-atomics preserve-relocs make-errors-visible-at-exit
    legacy-bar-warp-wide-behavior suppress-async-bulk-multicast-advisory-warning
    suppress-sparse-mma-advisory-info sanitize= split-compile= fmad= allow-expensive-optimizations=
    ewp:extensible-whole-program pic:position-independent-code=
    gno-tmem-access-check:gno-tensor-memory-access-check annotate:compiler-annotations
    arch:gpu-name= m:machine= w:disable-warnings v:verbose lineinfo:generate-line-info
    optf:options-file=
"""
_NAMES = [entry.rstrip("=").split(":") for entry in _TABLE.split()]
_SHORT = {name: names[0] for names in _NAMES for name in names}
_TAKES_VALUE = {
    name for entry in _TABLE.split() if entry.endswith("=") for name in entry[:-1].split(":")
}
_FILE = ""  # In place of a name, for the word that is no option: the file to assemble.
_ORDER = [_FILE, *(names[0] for names in _NAMES)]
_NO_EFFECT = re.compile(r"-(arch \S+|m 64|O 3|w|v|lineinfo|warn-\S+)")


def _settings(words: Iterable[str]) -> dict[str, str]:
    """The last value given for each of the assembler's options, by its short name."""
    found: dict[str, str] = {}
    for flag in parse_flags(words, _TAKES_VALUE):
        name = _SHORT.get(flag.name, flag.name)
        if name == "optf":
            for path in flag.value.split(","):
                found |= _settings(shlex.split(Path(path).read_text(errors="replace")))
        else:
            found[name] = flag.value
    return found


def from_ptxas(words: Iterable[str]) -> str:
    """Those of the words on ptxas's command line that may change the machine code."""
    settings = _settings(words)
    if "g" not in settings:  # Only a debug build holds the names of its files.
        settings = {name: value for name, value in settings.items() if name not in (_FILE, "o")}
    names = [name for name in _ORDER if name in settings] + sorted(settings.keys() - set(_ORDER))
    written = (f"-{name} {settings[name]}".strip() if name else settings[name] for name in names)
    return " ".join(option for option in written if not _NO_EFFECT.fullmatch(option))


def _implied(flags: Mapping[str, str]) -> Iterator[str]:
    """What NVRTC tells its assembler because of flags of its own."""
    for name in ("maxrregcount", "Ofc", "Ofast-compile", "split-compile"):
        if name in flags:
            yield f"-{name}={flags[name]}"
    if flags.get("fmad") == "false":
        yield "-fmad=false"
    if flags.get("device-stack-protector") == "true":
        yield "-device-stack-protector=true"
    if flags.keys() & {"G", "device-debug"} and "dopt" not in flags:
        yield from ("-g", "-no-bb-merge", "-ret-end")
    relocatable = "true" in (flags.get("rdc"), flags.get("relocatable-device-code"))
    if relocatable or flags.keys() & {"dc", "device-c"}:
        yield "-c"


def from_nvrtc(flags: Sequence[str]) -> str:
    """Like `from_ptxas`, for NVRTC's flags. What `-Xptxas` hands on overrides the rest."""
    pairs = [(flag.name, flag.value) for flag in parse_flags(flags)]
    handed_on = [value for name, value in pairs if name in ("Xptxas", "ptxas-options")]
    return from_ptxas([*_implied(dict(pairs)), *handed_on])


def optimises_fully(options: str) -> bool:
    """Whether options that `from_ptxas` wrote leave the assembler's optimisation at its highest."""
    return _settings(options.split()).keys().isdisjoint({"g", "O", "Ofc"})


def command_line(options: str) -> list[str]:
    """The words that give `options` to the assembler again."""
    settings = _settings(options.split()).items()
    return [f"-{name}={value}" if value else f"-{name}" for name, value in settings]
