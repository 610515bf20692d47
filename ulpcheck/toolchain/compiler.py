"""Compiles a user's source with whichever compiler can read it."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ulpcheck.errors import UsageError
from ulpcheck.model.source import Mode
from ulpcheck.toolchain import cache, nvcc, nvrtc
from ulpcheck.toolchain.diagnostics import blames_a_flag, tidy
from ulpcheck.toolchain.host_code import device_words, without_host_functions
from ulpcheck.toolchain.includes import Unit, gather, include_lines, stand_ins
from ulpcheck.toolchain.nvrtc import CompileError, Module

LINE_INFO = "--generate-line-info"

# Headers that a kernel gets unasked, but only if its text seems to need them: each takes time.
_IMPLIED = {
    "cuda_fp16.h": r"half|__h[a-z]|\bh2?(exp|log|sin|cos|r?sqrt|rcp|tanh|floor|ceil|rint|trunc)",
    "cuda_bf16.h": r"bfloat",
    "math_constants.h": r"CUDART_",
    "cstdint": r"int(\d+|ptr|max)_t|INT\d+_|SIZE_MAX|\bu(int|short)\b|\bstd\b",
    "cmath": r"\bstd\b|#[ \t]*include <(c?math|cuda_runtime)",
    "limits": r"numeric_limits",
    "algorithm": r"\bstd\b",
    "cstring": r"std::(mem|printf|array)",
}
# Code written for NVRTC declares these itself, and the header would clash with it.
_HOMEMADE = {
    "cstdint": r"typedef\b[^;]*\bu?int\d+_t\s*;|using\s+u?int\d+_t\s*=",
    "cmath": r"namespace\s+std\s*\{[^}]*\bstruct\s+(enable_if|is_same)\b",
    "limits": r"\b(struct|class)\s+numeric_limits\s*[{;]",
}
_OWN_HALF = r"\b(float|double|auto|struct|class|using)\s+half\b|typedef\b[^;]*\bhalf\s*;"
_SHOW_KERNELS = "#undef __global__\n#define __global__ __location__(global)\n"
_NVCC_PRELUDE = ("cfloat", "climits", "cmath", "cstdint", "cassert")

_FOLDER_FLAG = re.compile(r"(?:-I=?|--include-path=?|-isystem=?)(.*)", re.DOTALL)
_FILE_FLAG = re.compile(r"(?:-include=?|--pre-include=?)(.*)", re.DOTALL)
_ARCH_FLAG = re.compile(r"-(arch|-gpu-architecture|gencode|-generate-code)\b")
# nvcc's flags for host code, which a mode copied from a build file holds, and NVRTC refuses.
_HOST_FLAG = re.compile(r"-O[0-3]|-g|--?expt-(relaxed-constexpr|extended-lambda)|--extended-lambda")
_LINE_FLAGS = ("-lineinfo", LINE_INFO)


@dataclass(frozen=True, kw_only=True)
class UserCode:
    """A user's CUDA. Each field but the last is the config key of that name."""

    code: str = ""
    include: tuple[Path, ...] = ()
    include_dirs: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()
    compiler: str = "auto"
    directory: Path = Path()  # Where relative names are looked for.


@dataclass(frozen=True)
class Tail:
    """The code that ulpcheck puts after the user's, around the value of one key."""

    text: str
    key: str  # `text` has a #line directive with this name, so that an error can quote `value`.
    value: str
    needs_kernels: bool  # If not, the user's __global__ functions are left out, to save time.


def _split_flags(source: UserCode, mode: Mode) -> tuple[list[str], list[Path], list[Path]]:
    """The compiler's flags, the folders to search, and the files to include."""
    flags, folders = [], [*source.include_dirs]
    files: list[Path] = []
    words = iter(mode.flags)
    for word in words:
        if path := _FOLDER_FLAG.fullmatch(word) or _FILE_FLAG.fullmatch(word):
            found = folders if path.re is _FOLDER_FLAG else files
            found.append(source.directory / (path[1] or next(words, "")))
        elif _ARCH_FLAG.match(word):
            raise UsageError(f'Mode "{mode.name}" has the flag {word}. Use --arch instead.')
        elif not _HOST_FLAG.fullmatch(word) and word not in _LINE_FLAGS:
            flags.append(word)
    for define in (*source.defines, *mode.defines):
        if not re.fullmatch(r"[A-Za-z_]\w*(\([\w\s,.]*\))?(=.*)?", define):
            raise UsageError(f'"{define}" is not a macro. Write NAME or NAME=VALUE.')
        flags.append(f"-D{define}")
    for folder in folders:
        if not folder.is_dir():
            raise UsageError(f"The include folder {folder} does not exist.")
    files += [_find_include(path, source.directory, folders) for path in source.include]
    return flags, [folder.absolute() for folder in folders], [path.absolute() for path in files]


def _find_include(path: Path, base: Path, folders: Sequence[Path]) -> Path:
    name = path.relative_to(base) if path.is_relative_to(base) else path
    for found in (path, *(folder / name for folder in folders)):
        if found.is_file():
            return found
    raise UsageError(f"The include file {path} does not exist.")


def _implied(text: str) -> Iterator[str]:
    """The lines that give the text the headers that it seems to need."""
    if re.search(_OWN_HALF, text):
        yield "#define CUDA_NO_HALF\n"
    for header, sign in _IMPLIED.items():
        is_homemade = header in _HOMEMADE and re.search(_HOMEMADE[header], text)
        if re.search(sign, text) and not is_homemade:
            yield f"#include <{header}>\n"


def _host_code_version() -> list[bytes]:
    """The code that finds host functions, so that a change to it makes a new cache key."""
    return [Path(__file__).with_name(f"{n}.py").read_bytes() for n in ("declarations", "host_code")]


def _with_nvrtc(unit: Unit, flags: Sequence[str], arch: str) -> Module:
    # PTX with lines is only read. It names the working folder, and a quote there stops ptxas.
    cubin = LINE_INFO not in flags

    def attempt(text: str, headers: dict[str, str]) -> Module:
        return nvrtc.compile_source(text, flags, arch, cubin=cubin, headers=stand_ins() | headers)

    # The second attempt drops host functions, and has the overloads that sqrt(2) needs. Its source
    # is stored once it has compiled, which spares later runs both the failure and the parsing.
    name = cache.key("second attempt", unit, flags, arch, stand_ins(), _host_code_version())
    if stored := cache.read(name):
        return attempt(*json.loads(stored))
    try:
        return attempt(unit.text, dict(unit.headers))
    except CompileError as error:
        if blames_a_flag(str(error)):
            raise
    defines = (f"#define {flag[2:].replace('=', ' ', 1)}" for flag in flags if flag[:2] == "-D")
    device = device_words([unit.text, *unit.headers.values(), *defines])
    text = "#include <cmath>\n" + without_host_functions(unit.text, device)
    headers = {key: without_host_functions(own, device) for key, own in unit.headers.items()}
    module = attempt(text, headers)
    cache.write(name, json.dumps([text, headers]).encode())
    return module


def _described(error: CompileError, mode: Mode, tail: Tail) -> str:
    if blames_a_flag(str(error)):
        return f'{error}\nCheck the flags of mode "{mode.name}".'
    return tidy(str(error), tail.key, tail.value)


def _which_log(from_nvrtc: str, from_nvcc: str) -> str:
    """The log to show when both compilers fail: nvcc's if it reached the code, as it reads more."""
    if from_nvrtc.partition("\n")[0] == from_nvcc.partition("\n")[0]:
        return from_nvrtc  # It quotes the text as written, and nvcc as preprocessed.
    if not from_nvrtc or re.search(r"\(\d+\): error", from_nvcc):
        return from_nvcc
    return f"{from_nvrtc}\nnvcc failed too:\n{from_nvcc}"


def included_files(source: UserCode, mode: Mode) -> Sequence[Path]:
    """The files that the code could include. Empty if it has an error that stops that."""
    try:
        flags, folders, files = _split_flags(source, mode)
        text = include_lines(files) + source.code
        return gather(text, folders, source.directory.absolute(), flags).files
    except UsageError:  # Compiling reports it, with the kernel's name.
        return ()


def compile_code(
    source: UserCode, mode: Mode, tail: Tail, arch: str, extra: Sequence[str] = ()
) -> Module:
    """Compile the user's files and code, followed by `tail`. A CompileError's log is tidied."""
    base = source.directory.absolute()
    flags, folders, files = _split_flags(source, mode)
    flags += [*extra, "--disable-warnings"]
    own = include_lines(files)
    own += f'#line 1 "code"\n{source.code}\n\n#line 1 "{nvrtc.MAIN_FILE}"\n'
    unit = gather(own + tail.text, folders, base, flags)
    implied = "".join(_implied("\n".join([unit.text, *unit.headers.values(), *flags])))
    plain = not files and not source.code
    refusal = ""
    if source.compiler != "nvcc":
        nvrtc.check_arch(arch)
        hidden = f"#include <ulpcheck/hide_kernels.cuh>\n{own}{_SHOW_KERNELS}"
        body = own if tail.needs_kernels or plain else hidden
        # Gathered again: the user's folders may hold CUDA's headers, and one copy must serve all.
        unit = gather(
            f"#include <ulpcheck/prelude.cuh>\n{implied}{body}{tail.text}", folders, base, flags
        )
        dialect = nvrtc.quick_flags() if plain else ["--device-as-default-execution-space"]
        try:
            return _with_nvrtc(unit, [*flags, *dialect], arch)
        except CompileError as error:
            refusal = _described(error, mode, tail)
        if plain or source.compiler == "nvrtc":
            raise CompileError(refusal)
        if not nvcc.find():
            if "cannot open" in refusal or "std" in refusal:
                refusal += "\nIf it needs headers that NVRTC lacks, put nvcc on PATH."
            raise CompileError(refusal)
    prelude = "".join(f"#include <{header}>\n" for header in _NVCC_PRELUDE) + implied
    try:
        return nvcc.compile_source(prelude + own + tail.text, flags, arch, folders, base)
    except CompileError as error:
        log = _described(error, mode, tail).replace(f"{base}/", "")
        raise CompileError(_which_log(refusal, log)) from None
