"""Compiles a user's files whole, as their own build does.

The compiler inlines and numbers code by all that is in a file, so this gives the bits that the
user ships, and the code hashes that baselines hold.
"""

import dataclasses
import json
from pathlib import Path

from ulpcheck.toolchain import cache, nvcc, nvrtc
from ulpcheck.toolchain.diagnostics import blames_a_flag
from ulpcheck.toolchain.host_code import device_words, host_functions, without_host_functions
from ulpcheck.toolchain.includes import Unit, gather, stand_ins
from ulpcheck.toolchain.nvrtc import CompileError, Module
from ulpcheck.toolchain.user_code import Job, Tail, implied_includes

_SHOW_KERNELS = "#undef __global__\n#define __global__ __location__(global)\n"
_NVCC_PRELUDE = ("cfloat", "climits", "cmath", "cstdint", "cassert")


def _host_code_version() -> list[bytes]:
    """The code that finds host functions, so that a change to it makes a new cache key."""
    return [Path(__file__).with_name(f"{n}.py").read_bytes() for n in ("declarations", "host_code")]


def _implied(job: Job, tail: Tail) -> str:
    unit = gather(job.own_text + tail.text, job.folders, job.base, job.flags)
    return implied_includes("\n".join([unit.text, *unit.headers.values(), *job.flags]))


def own_code_key(job: Job, tail: Tail) -> str:
    """A name for all that the compiler reads before the tail."""
    unit = gather(job.own_text, job.folders, job.base, job.flags)
    return cache.key(job, unit, implied_includes(tail.text), tail.needs_kernels)


def _without_host_code(unit: Unit, job: Job) -> tuple[str, dict[str, str], list[str]]:
    """The unit's text and headers with no host functions, and the names of those."""
    defines = (f"#define {define.replace('=', ' ', 1)}" for define in job.defines)
    texts = [unit.text, *unit.headers.values()]
    device = device_words([*texts, *defines])
    # It also gets the overloads that sqrt(2) needs.
    text = "#include <cmath>\n" + without_host_functions(unit.text, device)
    headers = {key: without_host_functions(own, device) for key, own in unit.headers.items()}
    return text, headers, [found.name for own in texts for found in host_functions(own, device)]


def with_nvrtc(job: Job, tail: Tail, *, cubin: bool) -> Module:
    """Compile the files as they are, or else without their host functions."""
    is_plain = not job.files and not job.code
    hidden = f"#include <ulpcheck/hide_kernels.cuh>\n{job.own_text}{_SHOW_KERNELS}"
    body = job.own_text if tail.needs_kernels or is_plain else hidden
    # Gathered again: the user's folders may hold CUDA's headers, and one copy must serve all.
    whole = f"#include <ulpcheck/prelude.cuh>\n{_implied(job, tail)}{body}{tail.text}"
    unit = gather(whole, job.folders, job.base, job.flags)
    dialect = nvrtc.quick_flags() if is_plain else ["--device-as-default-execution-space"]
    flags = [*job.nvrtc_flags, *dialect]

    def attempt(text: str, headers: dict[str, str], removed: list[str]) -> Module:
        every = stand_ins() | headers
        module = nvrtc.compile_source(
            text, flags, job.arch, cubin=cubin, headers=every, errors=True
        )
        names = ", ".join(dict.fromkeys(removed))
        return dataclasses.replace(module, left_out=(f"{names}: host code",) if names else ())

    try:
        return attempt(unit.text, dict(unit.headers), [])
    except CompileError as error:
        if blames_a_flag(str(error)) or "cannot open source file" in str(error):
            raise
    # The second attempt's source is stored, which spares later runs the parsing.
    name = cache.key("without host code", unit, job.defines, _host_code_version())
    stored = cache.cached(name, lambda: json.dumps(_without_host_code(unit, job)).encode())
    return attempt(*json.loads(stored))


def with_nvcc(job: Job, tail: Tail) -> Module:
    prelude = "".join(f"#include <{header}>\n" for header in _NVCC_PRELUDE) + _implied(job, tail)
    text = prelude + job.own_text + tail.text
    return nvcc.compile_source(text, job.flags, job.arch, job.folders, job.base)
