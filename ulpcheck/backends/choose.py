"""Chooses where kernels run."""

import dataclasses
import functools
import importlib.util
import re
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass

from ulpcheck.backends.cuda import Gpu, find_gpu
from ulpcheck.backends.device import Device
from ulpcheck.config import values
from ulpcheck.errors import BackendError, UsageError, within
from ulpcheck.toolchain import nvrtc

# The only architecture on which the emulator has been compared with hardware.
MEASURED_ARCH = "sm_90"

# The backends that run only one language, and which.
SHADER_BACKENDS = {"metal": "metal", "metal-model": "metal", "wgpu": "wgsl"}

_CHOOSING = threading.Lock()


@dataclass(frozen=True)
class Backend:
    """The device that runs CUDA, and why it was chosen. A shader's front end opens its own."""

    device: Device
    note: str = ""  # A sentence for the report.
    may_use_gpu: bool = True  # A callable brings its own library, so it needs no CuPy for that.
    name: str = "auto"  # As it was asked for.

    @property
    def metal_is_native(self) -> bool:
        """Whether Metal source runs on Apple's driver. If not, its model runs on `device`."""
        return self.name == "metal" or (self.name == "auto" and sys.platform == "darwin")

    def check_runs(self, language: str) -> None:
        """Refuse source in another language than the one that this backend is for."""
        own = SHADER_BACKENDS.get(self.name)
        if own and language and language != own:
            raise UsageError(
                f"the backend {self.name} runs the language {own}, and this is {language}. "
                f"Use --backend auto, or --language {own} if that is what the code is."
            )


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


def _open_cuda(arch: str | None) -> Backend:
    return Backend(_gpu(arch))


def _open_emulator(arch: str | None) -> Backend:
    note = ""
    if arch and arch.rstrip("af") != MEASURED_ARCH:
        note = f"The emulator's bits were measured on an H100; {arch} may differ."
    return Backend(_device("emulator", arch or MEASURED_ARCH), note, may_use_gpu=False)


def _open_best(arch: str | None) -> Backend:
    """The GPU if it can be used, or else the emulator with a note that says why."""
    try:
        return _open_cuda(arch)
    except (BackendError, UsageError) as error:
        reason = str(error).partition(". ")[0]
    emulator = _open_emulator(arch)
    return Backend(emulator.device, f"{reason}, so the emulator ran it. {emulator.note}".strip())


# How to open each backend, for an architecture or for its own.
BACKENDS: dict[str, Callable[[str | None], Backend]] = {
    "auto": _open_best,
    "cuda": _open_cuda,
    "emulator": _open_emulator,
    **dict.fromkeys(SHADER_BACKENDS, _open_best),  # For the judge, and for Metal's model.
}


def _architecture(text: str) -> str:
    number = re.fullmatch(r"(?:sm|compute)?_?(\d{2,3}[af]?)", text.strip().lower())
    if not number:
        raise UsageError(f'"{text}" is not an architecture. Write it like {MEASURED_ARCH}.')
    return f"sm_{number[1]}"


def capability_of(arch: str) -> tuple[int, int]:
    """The compute capability, such as (9, 0) for sm_90a."""
    return divmod(int(arch.removeprefix("sm_").rstrip("af")), 10)


def open_backend(name: str = "auto", arch: str | None = None) -> Backend:
    with within("backend"):
        name = values.choice(*BACKENDS)(name)
    opened = BACKENDS[name](_architecture(arch) if arch else None)
    return dataclasses.replace(opened, name=name)
