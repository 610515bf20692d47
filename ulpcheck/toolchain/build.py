"""Compiles a kernel in one mode."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from ulpcheck.errors import UsageError
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.ptx import edit
from ulpcheck.toolchain.compiler import LINE_INFO, compile_build
from ulpcheck.toolchain.link import exporting_only
from ulpcheck.toolchain.nvrtc import MAIN_FILE, CompileError, Module
from ulpcheck.toolchain.prebuilt import read_ptx_file
from ulpcheck.toolchain.signature import read_probe

# The entry that wraps an `expr`. It takes each argument's array, then the output, and then a count
# if `takes_count`. A thread computes one element.
ENTRY = "ulpcheck_map"

_PROBE = "ulpcheck_probe"
_HERE = Path(__file__).parent


def takes_count(build: Build) -> bool:
    """Arrays come in multiples of 1024, which a block that is a power of two divides."""
    return (build.source.block or 1).bit_count() > 1


def _expression(kernel: Kernel, build: Build) -> str:
    parameters = ", ".join(f"{dtype.cuda} {name}" for name, dtype in kernel.arguments.items())
    return (
        f"static __device__ __forceinline__ {kernel.dtype.cuda} ulpcheck_expr({parameters}) {{\n"
        f'return (\n#line 1 "expr"\n{build.source.expr}\n);}}\n#line 1 "{MAIN_FILE}"\n'
    )


def _wrapper(kernel: Kernel, build: Build) -> str:
    macros = {
        "ARRAYS": ", ".join(f"const {d.cuda}* ulpcheck_{n}" for n, d in kernel.arguments.items()),
        "ELEMENTS": ", ".join(f"ulpcheck_{name}[ulpcheck_i]" for name in kernel.arguments),
        "RESULT": kernel.dtype.cuda,
        "COUNTED": int(takes_count(build)),
    }
    defined = "".join(f"#define ULPCHECK_{name} {value}\n" for name, value in macros.items())
    return _expression(kernel, build) + defined + (_HERE / "wrapper.cu").read_text()


def _probe(entry: str) -> str:
    return (
        (_HERE / "signature.cuh").read_text()
        + f'extern "C" __global__ void {_PROBE}(void** ulpcheck_address) {{\n'
        f'ulpcheck_types::describe(\n#line 1 "entry"\n{entry}\n, ulpcheck_address);}}\n'
    )


def _compile(kernel: Kernel, build: Build, tail: str, arch: str, flags: Sequence[str]) -> Module:
    try:
        return compile_build(build, tail, arch, flags)
    except CompileError as error:
        raise CompileError(f'Kernel "{kernel.name}" does not compile:\n{error}') from None


def compile_kernel(kernel: Kernel, build: Build, arch: str, *, lines: bool = False) -> Module:
    """With `lines`, the PTX says where each instruction comes from, and is not for running."""
    flags = [LINE_INFO] * lines
    source = build.source
    if source.ptx:
        return read_ptx_file(source.ptx, source.entry, arch, lines=lines)
    if source.expr:
        module = _compile(kernel, build, _wrapper(kernel, build), arch, flags)
        return dataclasses.replace(module, ptx=edit.with_only_entry(module.ptx, ENTRY), entry=ENTRY)
    if not source.entry or not (source.include or source.code):
        raise UsageError(
            f'Kernel "{kernel.name}" has no code. An `entry` needs `include`, `code` or `ptx`.'
        )
    module = _compile(kernel, build, _probe(source.entry), arch, flags)
    entries, codes = read_probe(module.ptx, _PROBE)
    if len(entries) != 1:
        raise UsageError(
            f'Kernel "{kernel.name}": {source.entry} is not a __global__ function with a body. '
            "For a __device__ function, call it in `expr`."
        )
    (entry,) = entries
    ptx = edit.with_only_entry(module.ptx, entry)
    return dataclasses.replace(module, ptx=ptx, entry=entry, parameter_codes=codes)


def compile_function(kernel: Kernel, build: Build, arch: str, name: str) -> Module:
    """A float32 `expr` of x as the device function `name`, of four inputs at once, for `link`."""
    source = build.source
    own_code = source.include or source.code or source.compiler == "nvcc"
    if not source.expr or (own_code and compile_kernel(kernel, build, arch).nvcc):
        raise UsageError(f'Kernel "{kernel.name}" can only be launched, not linked.')
    results = ", ".join(f"ulpcheck_expr(ulpcheck_v.{lane})" for lane in "xyzw")
    tail = f'extern "C" __device__ float4 {name}(float4 ulpcheck_v) {{ return {{{results}}}; }}\n'
    # The compiler must be the one whose bits every other path sees.
    build = dataclasses.replace(build, source=dataclasses.replace(source, compiler="nvrtc"))
    flags = ["--relocatable-device-code=true"]
    module = _compile(kernel, build, _expression(kernel, build) + tail, arch, flags)
    return exporting_only(module, name)
