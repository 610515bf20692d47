"""Runs a Python callable as a kernel."""

import contextlib
import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from ulpcheck.backends.device import Device, DeviceArray
from ulpcheck.backends.runner import Step, has_spare_nan, marker
from ulpcheck.frontends.python.call import CallSetup, Site
from ulpcheck.frontends.python.noticed import Noticed
from ulpcheck.frontends.python.opening import open_caller
from ulpcheck.frontends.python.process import Child
from ulpcheck.model.kernel import Kernel

T = TypeVar("T")

# Fills its second argument from its first, which it leaves unchanged. It returns what the
# callable's calls have shown so far.
Call = Callable[[Sequence[DeviceArray], DeviceArray], Noticed]


_STARTING = threading.Lock()


@functools.cache
def _thread_of(process_id: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "ulpcheck-callable")


def _thread() -> ThreadPoolExecutor:
    """The one thread on which every callable is imported and called. A fork gets its own.

    So a callable need not be thread-safe, and if it sets its thread to flush subnormals, as
    `torch.set_flush_denormal` does, that holds for all of its calls and never for the judge.
    """
    with _STARTING:
        return _thread_of(os.getpid())


@functools.cache
def _c_library() -> Any:
    return ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)


@contextlib.contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """Send what is printed to standard error, a native printf too. The output may be JSON."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # One of the two is closed.
            saved = os.dup(1)
            stack.callback(os.close, saved)
            stack.callback(os.dup2, saved, 1)
            stack.callback(_c_library().fflush, None)
            os.dup2(2, 1)
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        yield


def on_its_thread(function: Callable[..., T], *args: Any) -> T:
    """Call the user's code, or import it, on the thread that all such code has."""
    return _thread().submit(_printing_to_stderr()(function), *args).result()


def open_callable(setup: CallSetup, env: Mapping[str, str]) -> tuple[Call, Site, bool]:
    """How to call it, what runs it, and whether its arguments are on the GPU."""
    if env:
        child = Child(setup, env)
        return child, child.site, bool(child.site.gpu)
    caller, site = on_its_thread(open_caller, setup)

    def call(args: Sequence[DeviceArray], out: DeviceArray) -> Noticed:
        copies = [array.copy() for array in args]  # So it may work in place.
        if not isinstance(out, np.ndarray):
            # The callable is free to use any stream, so none may still be writing its arguments.
            sys.modules["cupy"].cuda.get_current_stream().synchronize()
        return on_its_thread(caller, copies, out)

    return call, site, bool(caller.gpu)


@dataclass(frozen=True)
class PythonRunner:
    """Calls a callable, and collects the warnings that its calls earn."""

    kernel: Kernel
    call: Call
    judge_device: Device | None
    notes: tuple[str, ...]
    module: None = None
    _earned: set[Noticed] = field(default_factory=set, compare=False, init=False)

    @property
    def noticed(self) -> Noticed:
        return functools.reduce(Noticed.__or__, list(self._earned), Noticed())

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*self.notes, *sorted(self.noticed.warnings))

    def bind(self, args: Sequence[DeviceArray], out: DeviceArray) -> Step:
        result = self.kernel.dtype
        converts = any(dtype != result for dtype in self.kernel.arguments.values())

        def step() -> None:
            self._earned.add(self.call(args, out))
            if converts and has_spare_nan(result):
                # A converted NaN can have the payload that marks an output as never written.
                out[...] ^= out == marker(result)

        return step
