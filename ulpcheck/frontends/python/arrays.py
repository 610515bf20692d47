"""Passes bits to and from the array libraries that a callable may take. None is a dependency.

Bits are unsigned integers in a NumPy or a CuPy array. They are only ever reinterpreted, since a
cast on a GPU may flush subnormals.
"""

import contextlib
import importlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulpcheck.backends.device import DeviceArray
from ulpcheck.floats.dtypes import Dtype

CPU = "the CPU"


@dataclass(frozen=True)
class Library:
    module: str
    title: str
    gpu: Callable[[], str | None]  # The name of the GPU that it can use.
    wrap: Callable[[DeviceArray, Dtype, bool], Any]  # The flag asks for an array on the GPU.
    unwrap: Callable[[Any], DeviceArray]  # A finished result as integers that DLPack can carry.
    has_cpu: bool = True

    @property
    def version(self) -> str:
        return f"{self.title} {_module(self.module).__version__}"


def _module(name: str) -> Any:
    return importlib.import_module(name)


def _signed(bits: DeviceArray) -> DeviceArray:
    """Torch has few operations on unsigned integers."""
    return bits.view(f"i{bits.itemsize}")


def _torch_gpu() -> str | None:
    cuda = _module("torch").cuda
    return cuda.get_device_name() if cuda.is_available() else None


def _to_torch(bits: DeviceArray, dtype: Dtype, on_gpu: bool) -> Any:
    torch = _module("torch")
    share = torch.from_numpy if isinstance(bits, np.ndarray) else torch.from_dlpack
    tensor = share(_signed(bits))
    return (tensor.cuda() if on_gpu else tensor).view(getattr(torch, dtype.numpy_name))


def _from_torch(tensor: Any) -> DeviceArray:
    torch = _module("torch")
    if tensor.is_cuda:
        torch.cuda.synchronize()  # Every stream, since the callable may have used its own.
    integers = getattr(torch, f"int{8 * tensor.element_size()}")
    return tensor.detach().resolve_neg().contiguous().view(integers)


def _jax_gpu() -> str | None:
    device = _module("jax").devices()[0]
    return None if device.platform == "cpu" else str(device.device_kind)


def _to_jax(bits: DeviceArray, dtype: Dtype, on_gpu: bool) -> Any:
    jax = _module("jax")
    if isinstance(bits, np.ndarray):
        return jax.device_put(bits.view(dtype.numpy), jax.devices(None if on_gpu else "cpu")[0])
    return jax.lax.bitcast_convert_type(jax.dlpack.from_dlpack(_signed(bits)), dtype.numpy)


def _from_jax(array: Any) -> DeviceArray:
    integers = np.dtype(f"i{array.dtype.itemsize}")
    return _module("jax").lax.bitcast_convert_type(array, integers).block_until_ready()


def _cupy_gpu() -> str | None:
    runtime = _module("cupy").cuda.runtime
    try:
        return str(runtime.getDeviceProperties(runtime.getDevice())["name"].decode())
    except runtime.CUDARuntimeError:
        return None


def _from_cupy(array: Any) -> DeviceArray:
    cupy = _module("cupy")
    cupy.cuda.runtime.deviceSynchronize()
    return _signed(cupy.asarray(array))


LIBRARIES = {
    "torch": Library("torch", "Torch", _torch_gpu, _to_torch, _from_torch),
    "jax": Library("jax", "JAX", _jax_gpu, _to_jax, _from_jax),
    "cupy": Library(
        "cupy",
        "CuPy",
        _cupy_gpu,
        lambda bits, dtype, _: _module("cupy").asarray(bits).view(dtype.numpy),
        _from_cupy,
        has_cpu=False,
    ),
    "numpy": Library(
        "numpy",
        "NumPy",
        lambda: None,
        lambda bits, dtype, _: bits.view(dtype.numpy),
        lambda array: _signed(np.asarray(array)),
    ),
}


def library_of(value: object) -> Library | None:
    """Whose array this is. CuPy reads Numba's device arrays."""
    packages = {base.__module__.partition(".")[0] for base in type(value).__mro__}
    if not (hasattr(value, "shape") and hasattr(value, "dtype")):
        return None
    for name, library in LIBRARIES.items():
        if packages & {name, f"{name}lib"}:
            return library
    return LIBRARIES["cupy"] if hasattr(value, "__cuda_array_interface__") else None


def is_on_cpu(integers: DeviceArray) -> bool:
    return bool(integers.__dlpack_device__()[0] in (1, 3))  # DLPack's CPU and pinned memory.


def store(integers: DeviceArray, out: DeviceArray) -> None:
    """Copy an unwrapped result into `out`, and wait, since its memory may then be reused."""
    if isinstance(out, np.ndarray) or is_on_cpu(integers):
        # Torch and CuPy each have a word of their own for a copy to the host.
        download = getattr(integers, "cpu", None) or getattr(integers, "get", lambda: integers)
        integers = np.asarray(download())
    if isinstance(out, np.ndarray):
        out[...] = integers.view(out.dtype)
        return
    cupy = _module("cupy")
    share = cupy.asarray if isinstance(integers, np.ndarray | cupy.ndarray) else cupy.from_dlpack
    out[...] = share(integers).view(out.dtype)
    cupy.cuda.get_current_stream().synchronize()


@contextlib.contextmanager
def settings(library: Library, dtypes: Collection[Dtype]) -> Iterator[None]:
    """What a call needs: overflow is expected, and JAX narrows float64 unless it is told not to."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(np.errstate(all="ignore"))
        if library.module == "jax" and any(dtype.bits == 64 for dtype in dtypes):
            jax = _module("jax")
            owner = jax if hasattr(jax, "enable_x64") else _module("jax.experimental")
            stack.enter_context(owner.enable_x64(True))
        yield
