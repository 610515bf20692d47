"""Sorts the flags of a project's nvcc command by what they mean to device code."""

import re
from collections.abc import Iterable, Iterator

from ulpcheck.model.flags import Flag, parse_flags

# In these tables a name ends in `=` if the flag takes a value.
_FOLDERS = "I= include-path= isystem= system-include="
_FILES = "include= pre-include="
_MACROS = "D= define-macro= U= undefine-macro="
_TARGETS = "arch= gpu-architecture= code= gpu-code= gencode= generate-code="
# They choose what nvcc writes, or what ulpcheck sets itself. Neither compiler gets them.
_OUTPUT = """
    c compile dc device-c dw device-w cubin ptx fatbin lib shared link dlink device-link run
    o= output-file= odir= output-directory= x= keep save-temps keep-dir= M MM MD MMD MP MF= MT=
    generate-dependencies-with-compile dependency-output= dependency-target-name=
    O= optimize= g debug lineinfo generate-line-info
    expt-relaxed-constexpr expt-extended-lambda extended-lambda
"""
# They concern host code, the linker, diagnostics or nvcc's own running. NVRTC does not get them.
_HOST = """
    Xcompiler= compiler-options= ccbin= compiler-bindir= allow-unsupported-compiler
    forward-unknown-to-host-compiler forward-unknown-to-host-linker forward-unknown-opts
    l= library= L= library-path= Xlinker= linker-options= Xnvlink= nvlink-options= Xarchive=
    cudart= cudadevrt= Xfatbin= compress-mode= no-compress no-device-link nodlink pg profile
    t= threads= v verbose time= res-usage resource-usage src-in-ptx source-in-ptx m= machine=
    default-stream= static-global-template-stub= device-entity-has-hidden-visibility=
    Werror= Wreorder Wdefault-stream-launch Wext-lambda-captures-this Wmissing-launch-bounds
    Wno-deprecated-gpu-targets Wno-deprecated-declarations Xcudafe= display-error-number err-no
    diag-suppress= diag-warn= diag-error= objtemp objdir-as-tempdir no-exceptions noeh
"""
# NVRTC has these too, but takes their values only after an `=`.
_SHARED = """
    std= ftz= prec-div= prec-sqrt= fmad= Xptxas= ptxas-options= maxrregcount= Ofc= Ofast-compile=
    split-compile= dopt= rdc= relocatable-device-code= device-stack-protector=
"""


def _names(table: str) -> frozenset[str]:
    return frozenset(table.replace("=", "").split())


FOLDERS, FILES, TARGETS, OUTPUT = map(_names, (_FOLDERS, _FILES, _TARGETS, _OUTPUT))
_HOST_NAMES = _names(_HOST)
_TAKES_VALUE = frozenset(
    re.findall(r"(\S+)=", f"{_FOLDERS} {_FILES} {_MACROS} {_TARGETS} {_OUTPUT} {_HOST} {_SHARED}")
)
_JOINED = re.compile(
    r"-([IDULl]|isystem|include|t(?=\d))(?!ib$|ink$|ineinfo$|ibrary|-path)=?(.+)", re.S
)
# CMake hands nvcc the host compiler's own warnings and code options.
_FORWARDED = re.compile(r"-(W[a-z].*|f(no-)?(PIC|pic|PIE|openmp|visibility.*)|pthread|march=.*)")
_SWITCHES = {"1": "true", "0": "false"}


def read_flags(words: Iterable[str]) -> Iterator[Flag]:
    """Each flag with its value, also where that is joined to it, as in -Iinclude."""
    for flag in parse_flags(words, _TAKES_VALUE):
        joined = _JOINED.fullmatch(flag.words[0]) if flag.name not in _TAKES_VALUE else None
        yield Flag(joined[1], joined[2], flag.words) if joined else flag


def macro_flags(flag: Flag) -> list[str]:
    """The flag as -D and -U flags. nvcc hands those for the host compiler to device code too."""
    if flag.name in ("D", "define-macro"):
        return [f"-D{flag.value}"]
    if flag.name in ("U", "undefine-macro"):
        return [f"-U{flag.value}"]
    if flag.name in ("Xcompiler", "compiler-options"):
        return [word for word in re.split(r"[,\s]+", flag.value) if word[:2] in ("-D", "-U")]
    return []


def for_nvrtc(words: Iterable[str]) -> Iterator[str]:
    """nvcc's flags as NVRTC takes them. One that is not known is left for NVRTC to refuse."""
    for flag in read_flags(words):
        if macros := macro_flags(flag):
            yield from macros
        elif flag.name in _HOST_NAMES or _FORWARDED.fullmatch(flag.words[0]):
            continue
        elif flag.name in ("ftz", "prec-div", "prec-sqrt", "fmad"):
            yield f"{flag.words[0].partition('=')[0]}={_SWITCHES.get(flag.value, flag.value)}"
        else:
            yield "=".join(flag.words)


def serves(targets: Iterable[Flag], arch: str) -> bool:
    """Whether flags such as -arch and -gencode include this architecture."""
    values = " ".join(flag.value for flag in targets)
    own = arch.removeprefix("sm_")
    return bool(re.search(rf"\b(native|all|(sm|compute|lto)_{own})\b", values))
