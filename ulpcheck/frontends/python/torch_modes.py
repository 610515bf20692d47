"""Changes to Torch that hold while a wrapper of Triton kernels is called."""

import contextlib
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

from ulpcheck.backends.limits import H100_SHARED_BYTES
from ulpcheck.frontends.python.patching import replaced

H100_PROCESSORS = 132

_UNINITIALISED = ("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided")


def _custom_op_body(function: Any, args: Any) -> Any:
    """The Python function behind a `torch.library.custom_op` for these tensors. Else None."""
    known = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {})
    name = getattr(function, "_qualified_op_name", None) or getattr(function, "_name", None)
    if not isinstance(name, str) or name not in known:
        return None
    place = "cuda" if any(getattr(each, "is_cuda", False) for each in args) else "cpu"
    bodies = known[name]._backend_fns
    body = bodies.get(place, bodies.get(None))
    return body and inspect.unwrap(body)  # Its wrapper takes seconds to import Torch's compiler.


def _intercepting(handle: Callable[..., Any]) -> Any:
    """A context in which each of Torch's functions goes to `handle(function, args, kwargs)`."""

    def torch_function(mode: Any, function: Any, _: Any, args: Any = (), kwargs: Any = ()) -> Any:
        kwargs = dict(kwargs or {})
        with mode:  # Torch's dispatcher would run a custom op's body outside this context.
            if body := _custom_op_body(function, args):
                return body(*args, **kwargs)
        return handle(function, args, kwargs)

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


def _ignoring(*names: str, result: object = None) -> dict[str, Callable[..., Any]]:
    """Functions that do nothing. Each is its own object, which Torch's compiler insists on."""
    return {name: lambda *_, **__: result for name in names}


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
        if function == torch.Tensor.is_cpu.__get__:
            return False
        if function == torch.Tensor.device.__get__ and function(*args).type == "cpu":
            return torch.device("cuda", 0)
        if function is torch.Tensor.get_device:
            return 0
        if function is torch.device:
            return function(*args, **kwargs)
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
    stream = SimpleNamespace(cuda_stream=0, **_ignoring("synchronize", "wait_stream", "wait_event"))
    no_context = contextlib.nullcontext()
    is_really_available = torch.cuda.is_available

    def is_available() -> bool:
        """Torch itself is told the truth, or it would start a GPU that is not there."""
        caller = sys._getframe(1).f_globals.get("__name__", "")
        return caller.partition(".")[0] != "torch" or bool(is_really_available())

    stand_ins = replaced(
        torch.cuda,
        is_available=is_available,
        **_ignoring("device", "device_of", "stream", result=no_context),
        **_ignoring("current_stream", "default_stream", result=stream),
        **_ignoring("set_device", "synchronize"),
        current_device=lambda: 0,
        get_device_name=lambda device=None: properties.name,
        get_device_capability=lambda device=None: capability,
        get_device_properties=lambda device=None: properties,
    )
    marks = _ignoring("range_push", "range_pop") | _ignoring("range", result=no_context)
    with stand_ins, replaced(torch.cuda.nvtx, **marks), _intercepting(handle):
        yield
