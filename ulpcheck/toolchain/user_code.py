"""A user's CUDA, and all that one mode's compile of it depends on."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ulpcheck.errors import UsageError
from ulpcheck.model.source import Mode
from ulpcheck.toolchain import flags as nvcc_flags
from ulpcheck.toolchain.includes import include_lines
from ulpcheck.toolchain.nvrtc import MAIN_FILE

LINE_INFO = "--generate-line-info"

# Headers that a kernel gets unasked, but only if its text seems to need them: each takes time.
_IMPLIED = {
    "cuda_fp16.h": r"half|__h[a-z]|\bh2?(exp|log|sin|cos|r?sqrt|rcp|tanh|floor|ceil|rint|trunc)",
    "cuda_bf16.h": r"bfloat",
    "cuda_fp8.h": r"__nv_(cvt_\w*)?fp8",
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


@dataclass(frozen=True, kw_only=True)
class UserCode:
    """A user's CUDA. Each field but the last two is the config key of that name."""

    code: str = ""
    include: tuple[Path, ...] = ()
    include_dirs: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()
    compiler: str = "auto"
    directory: Path = Path()  # Where relative names are looked for.
    pruned: bool = False  # To save time, compile only what the kernel reaches of a large file.


@dataclass(frozen=True)
class Tail:
    """The code that ulpcheck puts after the user's, around the value of one key."""

    text: str
    key: str  # `text` has a #line directive with this name, so that an error can quote `value`.
    value: str
    needs_kernels: bool  # If not, the user's __global__ functions are left out, to save time.
    # A tail that is the same for every kernel of a file, with which the file is compiled only once.
    shared: "Tail | None" = None
    preamble: str = ""  # The start of `text`, which tails that share a compile need only once.


@dataclass(frozen=True)
class Job:
    """A user's CUDA in one mode, for one architecture. Its paths are absolute."""

    files: tuple[Path, ...]
    code: str
    folders: tuple[Path, ...]
    base: Path
    flags: tuple[str, ...]  # As nvcc takes them.
    arch: str

    @property
    def own_text(self) -> str:
        return f'{include_lines(self.files)}#line 1 "code"\n{self.code}\n\n#line 1 "{MAIN_FILE}"\n'

    @property
    def nvrtc_flags(self) -> list[str]:
        return list(nvcc_flags.for_nvrtc(self.flags))

    @property
    def defines(self) -> list[str]:
        """The macros that its flags define, each as NAME or NAME=VALUE."""
        found = {}
        for word in self.nvrtc_flags:
            name = re.split(r"[=(]", word[2:])[0]
            if word.startswith("-D") and name:
                found[name] = word[2:]
            elif word.startswith("-U"):
                found.pop(name, None)
        return list(found.values())

    @property
    def wants_cubin(self) -> bool:
        # PTX with lines is only read. It names the working folder, and a quote there stops ptxas.
        return LINE_INFO not in self.flags


def make_job(source: UserCode, mode: Mode, arch: str, extra: Sequence[str] = ()) -> Job:
    """Sort the mode's flags, and find the files. `extra` are flags of ulpcheck's own."""
    flags: list[str] = []
    folders = [*source.include_dirs]
    files, targets = [], []
    for flag in nvcc_flags.read_flags(mode.flags):
        if flag.name in nvcc_flags.FOLDERS:
            # nvcc passes over a folder that does not exist, and build systems name many.
            if (source.directory / flag.value).is_dir():
                folders.append(source.directory / flag.value)
        elif flag.name in nvcc_flags.FILES:
            files.append(source.directory / flag.value)
        elif flag.name in nvcc_flags.TARGETS:
            targets.append(flag)
        elif flag.name not in nvcc_flags.OUTPUT:
            flags += flag.words
    if targets and arch and not nvcc_flags.serves(targets, arch):
        raise UsageError(
            f'Mode "{mode.name}" has the flag {" ".join(targets[0].words)}, and the audit is for '
            f"{arch}. Use --arch to choose the architecture."
        )
    for define in (*source.defines, *mode.defines):
        if not re.fullmatch(r"[A-Za-z_]\w*(\([\w\s,.]*\))?(=.*)?", define):
            raise UsageError(f'"{define}" is not a macro. Write NAME or NAME=VALUE.')
        flags.append(f"-D{define}")
    for folder in folders:
        if not folder.is_dir():
            raise UsageError(f"The include folder {folder} does not exist.")
    files += [find_include(path, source.directory, folders) for path in source.include]
    return Job(
        files=tuple(path.absolute() for path in files),
        code=source.code,
        folders=tuple(folder.absolute() for folder in folders),
        base=source.directory.absolute(),
        flags=(*flags, *extra, "--disable-warnings"),
        arch=arch,
    )


def find_include(path: Path, base: Path, folders: Sequence[Path]) -> Path:
    """The file that the key `include` names: as it is given, or else in one of the folders."""
    name = path.relative_to(base) if path.is_relative_to(base) else path
    for found in (path, *(folder / name for folder in folders)):
        if found.is_file():
            return found
    raise UsageError(f"The include file {path} does not exist.")


@functools.lru_cache(maxsize=32)
def implied_includes(text: str) -> str:
    """The lines that give the text the headers that it seems to need."""
    lines = ["#define CUDA_NO_HALF\n"] if re.search(_OWN_HALF, text) else []
    for header, sign in _IMPLIED.items():
        is_homemade = header in _HOMEMADE and re.search(_HOMEMADE[header], text)
        if re.search(sign, text) and not is_homemade:
            lines.append(f"#include <{header}>\n")
    return "".join(lines)
