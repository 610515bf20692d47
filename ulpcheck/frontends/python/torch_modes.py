"""Changes to Torch that hold while a wrapper of Triton kernels is called."""

import contextlib
import importlib
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

from ulpcheck.backends.limits import H100_SHARED_BYTES
from ulpcheck.frontends.python.patching import replaced

H100_PROCESSORS = 132

_UNINITIALISED = ("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided")


def _intercepting(handle: Callable[..., Any]) -> Any:
    """A context in which each of Torch's functions goes to `handle(function, args, kwargs)`."""

    def torch_function(_: Any, function: Any, types: Any, args: Any = (), kwargs: Any = ()) -> Any:
        return handle(function, args, dict(kwargs or {}))

    base = importlib.import_module("torch.overrides").TorchFunctionMode
    return type("Intercepting", (base,), {"__torch_function__": torch_function})()


def marking_empty_tensors() -> Any:
    """A context in which `torch.empty` and its like set every bit, which makes a float a NaN.

    Otherwise a result that is never written could be the right one, left by an earlier call.
    """

    def handle(function: Any, args: Any, kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        if getattr(function, "__name__", "") in _UNINITIALISED:
            result.untyped_storage().fill_(0xFF)
        return result

    return _intercepting(handle)


@contextlib.contextmanager
def cpu_as_cuda(capability: tuple[int, int]) -> Iterator[None]:
    """Let code that insists on a GPU run: what it asks for on `cuda` is on the CPU."""
    torch = importlib.import_module("torch")

    def on_cpu(value: Any) -> Any:
        is_cuda = isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"
        return "cpu" if is_cuda else value

    def handle(function: Any, args: Any, kwargs: Any) -> Any:
        if function == torch.Tensor.is_cuda.__get__:
            return True
        if function is torch.Tensor.cuda:
            return args[0]
        return function(*map(on_cpu, args), **{name: on_cpu(own) for name, own in kwargs.items()})

    properties = SimpleNamespace(
        name="NVIDIA H100",
        major=capability[0],
        minor=capability[1],
        multi_processor_count=H100_PROCESSORS,
        shared_memory_per_block_optin=H100_SHARED_BYTES,
        warp_size=32,
    )
    stand_ins = replaced(
        torch.cuda,
        device=lambda device: contextlib.nullcontext(),
        current_device=lambda: 0,
        synchronize=lambda device=None: None,
        get_device_name=lambda device=None: properties.name,
        get_device_capability=lambda device=None: capability,
        get_device_properties=lambda device=None: properties,
    )
    with stand_ins, _intercepting(handle):
        yield
