"""An NVIDIA GPU, through CuPy."""

import contextlib
import functools
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from ulpcheck.backends.device import DeviceArray, Launch, Locate, Struct
from ulpcheck.backends.limits import DEFAULT_SHARED_BYTES, check_launch
from ulpcheck.errors import BackendError
from ulpcheck.floats.dtypes import Array
from ulpcheck.toolchain import libraries
from ulpcheck.toolchain.nvrtc import Module

_OR_EMULATE = "or use --backend emulator."


def find_gpu() -> tuple[str, str]:
    """The first GPU's name and architecture, from the driver alone: CuPy is slow to import."""
    try:
        from cuda.bindings import driver

        (status,) = driver.cuInit(0)
    except (ImportError, RuntimeError):  # macOS has no bindings, and they raise with no driver.
        raise BackendError(f"No NVIDIA driver was found. Install one, {_OR_EMULATE}") from None

    def checked(status: Any, value: Any = None) -> Any:
        if status != driver.CUresult.CUDA_SUCCESS:
            raise BackendError(
                f"The NVIDIA driver sees no GPU. Check what nvidia-smi says, {_OR_EMULATE}"
            )
        return value

    checked(status)
    device = checked(*driver.cuDeviceGet(0))
    name = checked(*driver.cuDeviceGetName(256, device)).partition(b"\0")[0]
    major, minor = (
        checked(*driver.cuDeviceGetAttribute(attribute, device))
        for attribute in (
            driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        )
    )
    return name.decode(), f"sm_{major}{minor}"


@dataclass(frozen=True)
class GpuFunction:
    kernel: Any  # cupy.RawKernel
    entry: str
    max_block: int
    max_shared_bytes: int
    warnings: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()
    unsteady: tuple[str, ...] = ()


class Gpu:
    backend = "cuda"

    def __init__(self, arch: str | None = None) -> None:
        """`arch` may be a variant of the GPU's own, such as sm_90a."""
        self.name, own = find_gpu()
        self.arch = arch or own
        self._lock = threading.Lock()
        self._module: Any = None

    @property
    def cupy(self) -> Any:
        """Imported on first use, so that other threads can compile meanwhile."""
        with self._lock:
            if self._module is None:
                try:
                    libraries.match_driver()  # CuPy loads NVRTC too, and the first choice holds.
                    with warnings.catch_warnings(action="ignore"):
                        import cupy
                except Exception as error:  # A CuPy for another CUDA fails in many ways.
                    raise BackendError(
                        "CuPy cannot be imported. Install ulpcheck's extra `cuda` (`cuda12` for "
                        f"a driver before 580), {_OR_EMULATE}"
                    ) from error
                self._module = cupy
        return self._module

    @contextlib.contextmanager
    def _driver(self) -> Iterator[Any]:
        cupy = self.cupy
        try:
            yield cupy
        except (
            cupy.cuda.driver.CUDADriverError,
            cupy.cuda.runtime.CUDARuntimeError,
            cupy.cuda.memory.OutOfMemoryError,
        ) as error:
            raise BackendError(
                f"The GPU failed: {error}. If a kernel is at fault, --backend emulator names why."
            ) from error

    def load(self, module: Module, entry: str, locate: Locate | None = None) -> GpuFunction:
        with self._driver() as cupy:
            kernel = _loaded(cupy, module.cubin, "" if module.cubin else module.ptx, entry)
            room = _most_shared_bytes(cupy) - kernel.shared_size_bytes
            return GpuFunction(kernel, entry, kernel.max_threads_per_block, room)

    def zeros(self, count: int, dtype: DTypeLike) -> DeviceArray:
        with self._driver() as cupy:
            return cupy.zeros(count, dtype)

    def upload(self, values: Array) -> DeviceArray:
        with self._driver() as cupy:
            return cupy.asarray(np.ascontiguousarray(values))

    def download(self, array: DeviceArray) -> Array:
        with self._driver():
            return np.asarray(array.get())

    def run(self, launches: Sequence[Launch], repeat: int = 1) -> None:
        with self._driver():
            calls = [_prepare(launch) for launch in launches]
            for call in calls * repeat:
                call()


@functools.lru_cache(maxsize=64)
def _loaded(cupy: Any, cubin: bytes, ptx: str, entry: str) -> Any:
    """An entry on the GPU. Loading takes milliseconds, so later audits of it share one copy."""
    # CuPy appends -ftz=true to whatever it compiles, so it only ever gets finished code.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / ("kernel.cubin" if cubin else "kernel.ptx")
        path.write_bytes(cubin or ptx.encode())
        return cupy.RawModule(path=str(path)).get_function(entry)


@functools.cache
def _most_shared_bytes(cupy: Any) -> int:
    """The shared memory that a block may ask for. Cached, as CuPy reads every attribute at once."""
    limit: int = cupy.cuda.Device().attributes["MaxSharedMemoryPerBlockOptin"]
    return max(limit, DEFAULT_SHARED_BYTES)


def _argument(value: Any) -> Any:
    """An argument as CuPy takes it. It passes a NumPy array of one element by value."""
    if isinstance(value, Struct):
        value = value.at(value.memory.data.ptr)
    return np.array([value]) if isinstance(value, np.void) else value


def _prepare(launch: Launch) -> Callable[[], None]:
    """Check a launch, and return a call that makes it."""
    function = cast(GpuFunction, launch.function)
    check_launch(launch, function.entry)
    kernel, shared = function.kernel, launch.shared_bytes
    if shared and shared > kernel.max_dynamic_shared_size_bytes:
        # All that there is, so that another thread's launch never finds the limit lowered.
        kernel.max_dynamic_shared_size_bytes = function.max_shared_bytes
    sizes = launch.grid_sizes, launch.block_sizes
    args = tuple(map(_argument, launch.args))
    return functools.partial(kernel, *sizes, args, shared_mem=shared)
