"""What a scan needs to know of CUDA and of Metal."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from ulpcheck.floats.dtypes import DTYPES
from ulpcheck.frontends.cuda.together import CudaTogether
from ulpcheck.frontends.metal.entry import MetalEntry
from ulpcheck.frontends.metal.together import MetalTogether
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.scan.units import Unit
from ulpcheck.toolchain.cpp.outline import Declaration
from ulpcheck.toolchain.cpp.tokens import Token
from ulpcheck.toolchain.pruning.reading import read
from ulpcheck.toolchain.user_code import UserCode, make_job


@dataclass(frozen=True)
class Code:
    """A unit after macros."""

    tokens: Sequence[Token]
    declarations: Sequence[Declaration]
    texts: Mapping[str, str]  # Of the files that were read, by the names that tokens have.
    # The tokens that followed a missing header's macro for device code, such as CUTLASS_DEVICE.
    marked: frozenset[int] = frozenset()


class Together(Protocol):
    """Kernels that are compiled together."""

    def joined(self, build: Build) -> Build: ...

    def drop(self, kernel: Kernel) -> None: ...


@dataclass(frozen=True)
class Language:
    read: Callable[[Unit, str], Code]  # Takes the architecture too.
    together: Callable[[Sequence[Kernel]], Together]
    floats: Mapping[str, str]  # The dtype of each name of a type.
    template_types: tuple[str, ...]  # The types that a template is tried with.
    bit_casts: Mapping[str, tuple[str, str]]  # What gives a dtype's bits, and what takes them.
    marks_device_code: bool  # If not, every function is one that kernels call.
    cooperation: re.Pattern[str]  # The names through which threads exchange values.


def _read_cuda(unit: Unit, arch: str) -> Code:
    code = UserCode(include=unit.include, include_dirs=unit.include_dirs, defines=unit.defines)
    reading = read(make_job(code, unit.modes[0], arch))
    marked = frozenset(at for macro, at in reading.dropped if "DEVICE" in macro.text)
    return Code(reading.tokens, reading.declarations, reading.state.texts, marked)


def _read_metal(unit: Unit, arch: str) -> Code:
    source = MetalEntry(include=unit.include, include_dirs=unit.include_dirs, defines=unit.defines)
    program = source.program(unit.modes[0])
    return Code(program.code.tokens, program.declarations, program.preprocessor.texts)


LANGUAGES = {
    "cuda": Language(
        _read_cuda,
        CudaTogether,
        {dtype.cuda: name for name, dtype in DTYPES.items() if dtype.is_float}
        | {"half": "f16", "nv_half": "f16", "__nv_half": "f16", "nv_bfloat16": "bf16"},
        ("float", "__half", "__nv_bfloat16", "double"),
        {
            "f16": ("__half_as_ushort", "__ushort_as_half"),
            "bf16": ("__bfloat16_as_ushort", "__ushort_as_bfloat16"),
        },
        True,
        re.compile(
            r"__shfl\w*|__syncthreads\w*|__shared__|__reduce_\w+_sync|atomic[A-Z]\w+|cub|wmma"
            r"|tiled_partition|__builtin_amdgcn_(update_dpp|mov_dpp|permlane|ds_|read\w*lane)\w*"
        ),
    ),
    "metal": Language(
        _read_metal,
        MetalTogether,
        {"float": "f32", "half": "f16", "bfloat": "bf16"},
        ("float", "half", "bfloat"),
        {
            "f16": ("as_type<ushort>", "as_type<half>"),
            "bf16": ("as_type<ushort>", "as_type<bfloat>"),
        },
        False,
        re.compile(
            r"(__metal_)?(simd|quad)_(sum|product|min|max|xor|all|any|(shuffle|prefix|broadcast)\w*)"
            r"|threadgroup|simdgroup_(barrier|load|matrix)|threadgroup_barrier|atomic_\w+"
        ),
    ),
}
