"""Finds out what this machine can run, by running it."""

import functools
import importlib
import platform
from collections.abc import Callable

import numpy as np

from ulpcheck.auditor.inputs.sets import noise
from ulpcheck.auditor.sweep.scheduler import Scheduler, cores
from ulpcheck.backends.choose import MEASURED_ARCH, SHADER_BACKENDS
from ulpcheck.backends.runner import outputs
from ulpcheck.config.file import empty_config
from ulpcheck.config.selection import select
from ulpcheck.config.settings import read_settings
from ulpcheck.errors import BackendError, UlpcheckError
from ulpcheck.floats.dtypes import Array
from ulpcheck.floats.text import hex_float
from ulpcheck.frontends.builder import Builder, open_builder
from ulpcheck.frontends.table import FRONT_ENDS
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.machine import Checkup, Part
from ulpcheck.toolchain import cache, nvrtc

INPUTS = 1 << 20

# Between them, in both modes: every approximate instruction, fusion, and each dtype's arithmetic.
_TRIALS = {
    "f32": (
        *(
            f"{name}f(x)"
            for name in ("sin", "cos", "exp2", "log2", "tanh", "sqrt", "rsqrt", "erfc")
        ),
        *("1.0f / x", "x / y", "powf(x, y)", "x * y - z * x"),
    ),
    "f64": ("rsqrt(x) + 1 / y", "exp(x) * sin(y)"),
    "f16": ("hexp(x) * y + x / y",),
    "bf16": ("hlog(x) * y - hsqrt(y)",),
}


def _kernel(expr: str, dtype: str, language: str = "cuda") -> Kernel:
    keys = {"expr": expr, "dtype": dtype, "language": language}
    options = read_settings(keys, FRONT_ENDS, "A trial")
    return select((), options, empty_config(FRONT_ENDS))[0]


def _inputs(kernel: Kernel, index: int) -> Array:
    """Inputs for one argument. Half are any bits at all, and half lie from -8 to 8."""
    random = noise(index, INPUTS)
    everyday = kernel.dtype.round(random[::2].view(np.int64) * 2.0**-60)
    return np.concatenate([random[1::2].astype(kernel.dtype.unsigned), everyday])


def _difference(kernel: Kernel, builders: tuple[Builder, Builder]) -> str | None:
    dtype, args = kernel.dtype, [_inputs(kernel, i) for i in range(len(kernel.arguments))]
    for build in kernel.builds:
        one, other = (outputs(builder.runner(kernel, build), args, dtype) for builder in builders)
        if (differ := dtype.differ(one, other)).any():
            point = ", ".join(hex_float(float(dtype.widen(bits[differ][0]))) for bits in args)
            return f"{kernel.name} in {dtype.name}, {build.mode.name}, at {point}"
    return None


def _agreement(gpu: Builder) -> Part:
    builders = (gpu, open_builder("emulator", gpu.backend.device.arch))
    kernels = [_kernel(expr, dtype) for dtype, exprs in _TRIALS.items() for expr in exprs]
    found = [text for text in Scheduler().map(lambda k: _difference(k, builders), kernels) if text]
    if found:
        listed = "; ".join(found[:3])
        text = (
            f"The emulator and this GPU differ on {len(found)} of {len(kernels)} kernels: {listed}."
        )
        return Part("agreement", False, f"{text} Use --backend cuda for this GPU's verdict.")
    return Part(
        "agreement",
        True,
        f"The emulator and this {gpu.backend.device.name} agree, bit for bit, on "
        f"{len(kernels)} kernels in both modes, at {INPUTS:,} inputs each.",
    )


def _runs(name: str, arch: str | None) -> Part:
    builder, kernel = open_builder(name, arch), _kernel("x * y", "f32")
    args = [kernel.dtype.round([value]) for value in (1e-40, 1.0)]
    if outputs(builder.runner(kernel, kernel.builds[0]), args, kernel.dtype) != args[0]:
        raise BackendError("Precise mode flushed a subnormal. Please report this as a bug.")
    where = f"on {cores()} cores" if name == "emulator" else f"with {_version('cupy')}"
    device = builder.backend.device
    return Part(name, True, f"{device.name}, {device.arch}, {where}.")


def _runs_shaders(name: str, arch: str | None) -> Part:
    builder, kernel = open_builder(name, arch), _kernel("x * y", "f32", SHADER_BACKENDS[name])
    built, rounded = builder.built(kernel, kernel.builds[0]), kernel.dtype.round
    if outputs(built.runner, [rounded([1.5]), rounded([3.0])], kernel.dtype) != rounded([4.5]):
        raise BackendError(f"{built.placement.device} does not give 4.5 for 1.5 * 3.")
    return Part(name, True, f"{built.placement.device}, with {built.placement.compiler}.")


def _version(package: str) -> str:
    return f"{package} {importlib.import_module(package).__version__}"


def _try(name: str, attempt: Callable[[], Part]) -> Part:
    try:
        return attempt()
    except UlpcheckError as error:
        return Part(name, False, str(error))


def _cache() -> Part:
    name = cache.key("doctor")
    cache.write(name, b"")
    if cache.read(name) is None:
        raise BackendError(f"{cache.directory()} cannot be written. Set ULPCHECK_CACHE_DIR.")
    return Part("cache", True, str(cache.directory()))


def examine(backend: str, arch: str | None) -> Checkup:
    """Tries each part of ulpcheck. The checkup fails only if `backend` cannot be used."""
    open_builder("emulator" if backend == "cuda" else backend, arch)  # Refuses a bad name.
    python = f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    parts = [
        Part("python", True, f"{python}, {_version('numpy')}."),
        _try("compiler", lambda: Part("compiler", True, f"{nvrtc.version()}.")),
        _try("cache", _cache),
        emulator := _try("emulator", lambda: _runs("emulator", arch)),
        gpu := _try("cuda", lambda: _runs("cuda", arch)),
    ]
    if gpu.works and emulator.works:
        parts.append(_try("agreement", lambda: _agreement(open_builder("cuda", arch))))
    else:
        text = (
            f"Not measured here. The emulator has been compared only with {MEASURED_ARCH} (H100)."
        )
        parts.append(Part("agreement", None, text))
    shaders = [_try(name, functools.partial(_runs_shaders, name, arch)) for name in SHADER_BACKENDS]
    parts += shaders
    usable = (
        part.name
        for part in (gpu, emulator, *shaders)
        if part.works and backend in ("auto", part.name)
    )
    return Checkup(tuple(parts), next(usable, None))
