"""Compiles CUDA source with NVRTC, which needs no GPU and no toolkit."""

import contextlib
import functools
import importlib.metadata
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ulpcheck.errors import BackendError, UsageError
from ulpcheck.toolchain import assembler_flags, cache, libraries

MAIN_FILE = "ulpcheck.cu"


@dataclass(frozen=True)
class Module:
    """Compiled code. `cubin` is empty where only PTX was asked for, or given."""

    ptx: str
    cubin: bytes = b""
    entry: str = ""  # The one to launch, in a kernel's module.
    nvcc: str = ""  # Its release, if nvcc compiled this.
    parameter_codes: tuple[int, ...] = ()  # The entry's C++ types, as signature.cuh spells them.
    arch: str = ""  # What it is to run on, which PTX alone does not say.
    assembler_options: str = ""  # Those that made the cubin, as assembler_flags writes them.
    parameter_names: tuple[str, ...] = ()  # The entry's, where the source shows them.
    null_parameters: tuple[int, ...] = ()  # The positions of pointers that every launch gives null.
    warnings: tuple[str, ...] = ()  # On what was left out of the source, and could matter.
    left_out: tuple[str, ...] = ()  # All that was left out, each with the reason.


class CompileError(UsageError):
    """The compiler refused the source. The message is its log."""


@functools.cache
def _library() -> Any:
    try:
        from cuda.bindings import nvrtc

        libraries.match_driver()
        nvrtc.nvrtcVersion()
    except Exception as error:  # The loader's exception types vary with its version.
        raise BackendError(
            "NVRTC, the CUDA compiler, cannot be loaded. On Linux or Windows, reinstall ulpcheck "
            "with its dependencies. Elsewhere, run Metal or WGSL, --python or `ulpcheck judge`."
        ) from error
    return nvrtc


@functools.cache
def _release() -> tuple[int, int]:
    _, major, minor = _library().nvrtcVersion()
    return major, minor


def version() -> str:
    return "NVRTC {}.{}".format(*_release())


@functools.cache
def toolkit() -> tuple[str, ...]:
    """The patch releases of NVIDIA's tools and headers, for cache keys. `version` omits them."""
    found = [version()]
    suffix = "-cu12" if _release()[0] == 12 else ""
    paired = (
        f"nvidia-{name}{suffix}"
        for name in ("cuda-nvrtc", "cuda-runtime", "nvjitlink", "cuda-cccl")
    )
    for wheel in (*paired, "nvidia-cuda-nvdisasm"):
        try:
            found.append(importlib.metadata.version(wheel))
        except importlib.metadata.PackageNotFoundError:
            found.append("")
    return tuple(found)


@functools.cache
def cuda_headers() -> Path:
    """The folder of cuda_fp16.h and cuda_bf16.h, from the runtime wheel that matches NVRTC."""
    # cuda.pathfinder would take the newest that is installed, whichever NVRTC is loaded.
    major = _release()[0]
    folder, suffix = ("cuda_runtime", "-cu12") if major == 12 else (f"cu{major}", "")
    if header := libraries.in_wheels(f"{folder}/include/cuda_fp16.h"):
        return header.parent
    raise BackendError(f"CUDA's headers are missing. Run: pip install nvidia-cuda-runtime{suffix}")


@functools.cache
def header_folders() -> list[Path]:
    """The folders in which NVRTC finds CUDA's own headers."""
    # CCCL has CUB, and what cooperative groups need.
    major = _release()[0]
    folder = "cuda_cccl/include" if major == 12 else f"cu{major}/include/cccl"
    cccl = libraries.in_wheels(f"{folder}/nv/target")
    return [cuda_headers(), cccl.parents[1]] if cccl else [cuda_headers()]


def compile_source(
    source: str,
    flags: Sequence[str],
    arch: str,
    *,
    cubin: bool = True,
    headers: Mapping[str, str] | None = None,
    errors: bool = False,
) -> Module:
    """Compile `source` for `arch` (such as sm_90), or take it from the cache.

    It may include CUDA's own headers and those in `headers`, by name. The cache would not notice
    an edit to any other file. With `errors`, the cache keeps a refusal too.
    """
    target = arch if cubin else arch.replace("sm_", "compute_")
    options = [f"--gpu-architecture={target}", *flags]
    name = cache.key(source, options, sorted((headers or {}).items()), toolkit())
    make = functools.partial(_compile, source, options, arch, headers or {})
    if names_a_file_of_flags(options):
        module = make()
    else:
        module = cached_with_errors(name, make) if errors else cache.cached(name, make)
    ptx, _, binary = module.partition(b"\0")
    passed = assembler_flags.from_nvrtc(flags) if cubin else ""
    return Module(ptx.decode(errors="replace"), binary, arch=arch, assembler_options=passed)


def cached_with_errors(name: str, make: Callable[[], bytes]) -> bytes:
    """As `cache.cached`, and an error at a line of the source is kept and raised again."""
    refused = cache.key("refused", name)
    if log := cache.read(refused):
        raise CompileError(log.decode())
    try:
        return cache.cached(name, make)
    except CompileError as error:
        # A header that is missing now may be installed later.
        if re.search(r"\(\d+\): error", str(error)) and "catastrophic" not in str(error):
            cache.write(refused, str(error).encode())
        raise


def names_a_file_of_flags(flags: Sequence[str]) -> bool:
    """Whether the assembler reads flags from a file. No cache key would see an edit to that."""
    return any(re.search(r"-(optf|options-file)\b", flag) for flag in flags)


def quick_flags() -> list[str]:
    """Flags that leave out textures and runtime types, and save a third of a small compile."""
    return ["--minimal"] if _release() >= (12, 4) else []


def checking_flags() -> list[str]:
    """Flags with which NVRTC only looks for errors, and makes no code."""
    return ["--fdevice-syntax-only"] if _release() >= (12, 8) else []


def check_arch(arch: str) -> None:
    """Raise UsageError unless this NVRTC can compile for `arch`."""
    known = [f"sm_{number}" for number in _library().nvrtcGetSupportedArchs()[1]]
    # Variants with features of their own began with sm_90a and sm_100f.
    variants = [f"{name}a" for name in known if int(name[3:]) >= 90]
    variants += [f"{name}f" for name in known if int(name[3:]) >= 100]
    if arch not in known + variants:
        raise UsageError(f"{version()} cannot compile for {arch}. Choose from: {', '.join(known)}.")


def _needs_neighbours(text: str) -> bool:
    """Whether to look beside a header for those that it includes, as cooperative groups need.

    NVRTC would then look in the working folder too, unseen by the cache. It does not for an include
    in angle brackets, which all of the user's are by now, unless a macro makes the name.
    """
    return "cooperative_groups" in text and not re.search(r"#[ \t]*include[ \t]+\w", text)


def _compile(source: str, options: list[str], arch: str, headers: Mapping[str, str]) -> bytes:
    nvrtc = _library()
    check_arch(arch)
    options = [*options]
    if not _needs_neighbours("\n".join([source, *headers.values()])):
        options.append("--no-source-include")
    # Only a source that includes one of CUDA's headers needs them installed.
    with contextlib.suppress(BackendError):
        options += [f"-I{folder}" for folder in header_folders()]
    if _release() >= (12, 9):
        # With a driver present, NVRTC's own cache ignores --use_fast_math.
        options.append("--no-cache")
    _, program = nvrtc.nvrtcCreateProgram(
        _encoded(source),
        MAIN_FILE.encode(),
        len(headers),
        [_encoded(text) for text in headers.values()],
        [_encoded(name) for name in headers],
    )

    def take(what: str) -> bytes:
        _, size = getattr(nvrtc, f"nvrtcGet{what}Size")(program)
        buffer = bytearray(size)
        if size:
            getattr(nvrtc, f"nvrtcGet{what}")(program, buffer)
        return bytes(buffer)

    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [*map(_encoded, options)])
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = take("ProgramLog").rstrip(b"\0").decode(errors="replace").strip()
            if 'open source file "cuda' in log:
                cuda_headers()  # It says how to install them, if they are what is missing.
            raise CompileError(log)
        return take("PTX").rstrip(b"\0") + b"\0" + take("CUBIN")
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _encoded(text: str) -> bytes:
    # A NUL would end the text early, and silently.
    return text.replace("\0", " ").encode(errors="replace")
