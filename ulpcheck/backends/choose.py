"""Chooses where kernels run."""

import functools
import importlib.util
import re
import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ulpcheck.backends.cuda import Gpu, find_gpu
from ulpcheck.backends.device import Device
from ulpcheck.backends.runner import Runner
from ulpcheck.config.keys import FILE_KEYS, within
from ulpcheck.errors import BackendError, UsageError
from ulpcheck.frontends.compiled import compiled_runner
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.result import Environment
from ulpcheck.toolchain import nvrtc

if TYPE_CHECKING:
    from ulpcheck.frontends.python.call import Placement

# The only architecture on which the emulator has been compared with hardware.
MEASURED_ARCH = "sm_90"

_CHOOSING = threading.Lock()


@dataclass(frozen=True)
class Backend:
    device: Device
    note: str = ""
    may_use_gpu: bool = True  # A callable brings its own library, so it needs no CuPy for that.
    # What ran each callable, by its kernel's name, dtype and mode.
    _placements: "dict[tuple[str, str, str], Placement]" = field(
        default_factory=dict, compare=False, init=False
    )
    # What compiled each of the other builds, likewise: nvcc's release, or "" for NVRTC.
    _compilers: dict[tuple[str, str, str], str] = field(
        default_factory=dict, compare=False, init=False
    )

    def runner(self, kernel: Kernel, build: Build) -> Runner:
        source = build.source
        if source.python:
            return self._python_runner(kernel, build)
        if not (source.expr or source.ptx or source.entry):
            raise UsageError(
                f'Kernel "{kernel.name}" has no code. Give it an expr, entry, ptx or python, or '
                "run it elsewhere with `ulpcheck inputs` and `ulpcheck judge`."
            )
        runner = compiled_runner(kernel, build, self.device)
        self._compilers[kernel.name, kernel.dtype.name, build.mode.name] = runner.module.nvcc
        return runner

    def _python_runner(self, kernel: Kernel, build: Build) -> Runner:
        from ulpcheck.frontends.python.runner import PythonRunner, open_callable, unheeded

        call, placement, takes_gpu_arrays = open_callable(kernel, build, self.may_use_gpu)
        self._placements[kernel.name, kernel.dtype.name, build.mode.name] = placement
        # The judge runs where the arrays are.
        shared = takes_gpu_arrays and self.device.backend == "cuda" and _can_compile()
        device = self.device if shared else host_device()
        return PythonRunner(kernel, call, device, unheeded(kernel, build))

    def environment(self, kernels: list[Kernel]) -> Environment:
        device, names = self.device, {kernel.name for kernel in kernels}
        placements = [own for key, own in sorted(self._placements.items()) if key[0] in names]
        ran = " and ".join(dict.fromkeys(map(str, placements)))
        notes = list(dict.fromkeys(own.note for own in placements if own.note))
        if placements and all(b.source.python for kernel in kernels for b in kernel.builds):
            on_gpu = any(own.gpu for own in placements)
            if on_gpu and device.backend != "cuda":
                notes.append("Its results were copied to the CPU and judged there.")
            arch = device.arch if on_gpu and device.backend == "cuda" else ""
            return Environment("python", ran, arch, "", " ".join(notes))
        if placements:
            notes.insert(0, f"That is for compiled kernels; Python callables ran with {ran}.")
        note = " ".join(filter(None, [self.note, *notes]))
        return Environment(device.backend, device.name, device.arch, self._compiler(kernels), note)

    def _compiler(self, kernels: list[Kernel]) -> str:
        wanted = {(kernel.name, kernel.dtype.name) for kernel in kernels}
        used = {nvcc for key, nvcc in list(self._compilers.items()) if key[:2] in wanted}
        return " and ".join(nvcc or nvrtc.version() for nvcc in sorted(used or {""}))


def _can_compile() -> bool:
    try:
        nvrtc.version()
    except BackendError:
        return False
    return True


@functools.cache
def _made(backend: str, arch: str) -> Device:
    if backend == "cuda":
        return Gpu(arch)
    from ulpcheck.backends.emulator.device import Emulator

    return Emulator(arch)


def _device(backend: str, arch: str) -> Device:
    """Always the same one, since what is loaded on a device is kept for as long as it lives."""
    with _CHOOSING:
        return _made(backend, arch)


def host_device() -> Device | None:
    """What runs the compiled judge on arrays in host memory. With no NVRTC, NumPy judges."""
    return _device("emulator", MEASURED_ARCH) if _can_compile() else None


def _check_compiles_for(own: str) -> None:
    """Each release of NVRTC drops the oldest GPUs, and knows none that came after it."""
    if not _can_compile():
        return  # A callable needs no compiler.
    try:
        nvrtc.check_arch(own)
    except UsageError:
        raise UsageError(
            f"{nvrtc.version()} cannot compile for the GPU, which is {own}. Install a release of "
            "NVRTC that can, or use --backend emulator."
        ) from None


def _gpu(arch: str | None) -> Device:
    _, own = find_gpu()
    _check_compiles_for(own)
    if not importlib.util.find_spec("cupy"):
        raise BackendError(
            "CuPy is not installed. Install ulpcheck's extra `cuda`, or use --backend emulator."
        )
    if arch and arch.rstrip("af") != own:
        raise BackendError(f"The GPU is {own}. For {arch}, use --backend emulator.")
    return _device("cuda", arch or own)


def open_backend(name: str = "auto", arch: str | None = None) -> Backend:
    with within("backend"):
        name = FILE_KEYS["backend"](name)
    if arch:
        if not (number := re.fullmatch(r"(?:sm|compute)?_?(\d{2,3}[af]?)", arch.strip().lower())):
            raise UsageError(f'"{arch}" is not an architecture. Write it like {MEASURED_ARCH}.')
        arch = f"sm_{number[1]}"
    notes = []
    if name != "emulator":
        try:
            return Backend(_gpu(arch))
        except (BackendError, UsageError) as error:
            if name == "cuda":
                raise
            notes.append(f"{str(error).partition('. ')[0]}, so the emulator ran it.")
    if arch and arch.rstrip("af") != MEASURED_ARCH:
        notes.append(f"The emulator's bits were measured on an H100; {arch} may differ.")
    return Backend(_device("emulator", arch or MEASURED_ARCH), " ".join(notes), name != "emulator")
