"""Compiles a @cuda.jit function to PTX as a launch would, with no GPU."""

import contextlib
import importlib
import importlib.util
import linecache
import math
import sys
import threading
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from ulpcheck.backends.choose import capability_of
from ulpcheck.errors import BackendError
from ulpcheck.frontends.python.patching import replaced

_DISPATCHER = "numba.cuda.dispatcher"
_PATCHING = threading.RLock()

_MAP_FILE = "entry"  # Reports leave out the lines of a file of this name.
# A kernel that applies a device function to each element.
_MAP = """
def ulpcheck_map({names}, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = function({elements})
"""


def is_imported() -> bool:
    return _DISPATCHER in sys.modules


def is_dispatcher(value: object) -> bool:
    """Whether this is what @cuda.jit makes of a function."""
    module = sys.modules.get(_DISPATCHER)
    return isinstance(value, getattr(module, "CUDADispatcher", ()))


@contextlib.contextmanager
def without_gpu(arch: str) -> Iterator[Any]:
    """Let Numba compile for this architecture, and load nothing. Yields its dispatcher module."""
    capability = capability_of(arch)
    dispatcher = importlib.import_module(_DISPATCHER)
    library = importlib.import_module("numba.cuda.codegen").CUDACodeLibrary
    device = SimpleNamespace(compute_capability=capability)
    with (
        _PATCHING,
        # numba-cuda 0.30 names this as it first compiles, and NumPy 2.5 has removed it.
        replaced(np, row_stack=getattr(np, "row_stack", np.vstack)),
        replaced(dispatcher, get_current_device=lambda: device),
        replaced(dispatcher.CUDADispatcher, enable_caching=lambda jitted: None),
        replaced(dispatcher._Kernel, bind=lambda kernel: None),
        replaced(library, _ensure_cc=lambda library, given: given or capability),
    ):
        yield dispatcher


def declared_signatures(jitted: Any) -> list[Sequence[Any]]:
    """The argument types that @cuda.jit lists. It is empty if the function takes any."""
    return [] if jitted._can_compile else list(jitted.overloads)


def as_kernel(
    jitted: Any, names: Sequence[str], given: Sequence[str], fastmath: bool, arch: str, lines: bool
) -> Any:
    """A kernel for a device function. It takes an array for each of `names`, and then `out`.

    `given` is what the function is called with, each as one of those names or as a number.
    """
    cuda = importlib.import_module("numba.cuda")
    options = {**jitted.targetoptions, "fastmath": fastmath, "device": True, "lineinfo": lines}
    declared = [own.signature for own in jitted.overloads.values() if not jitted._can_compile]
    with without_gpu(arch):
        function = cuda.jit(declared or None, **options)(jitted.py_func)
    scope = {"cuda": cuda, "function": function, "__name__": "ulpcheck", "inf": math.inf}
    elements = ", ".join(f"{word}[i]" if word in names else word for word in given)
    text = _MAP.format(names=", ".join(names), elements=elements)
    # Numba reads a function's source for its line numbers, and warns if there is none.
    linecache.cache[_MAP_FILE] = (len(text), None, text.splitlines(keepends=True), _MAP_FILE)
    exec(compile(text, _MAP_FILE, "exec"), scope)
    return cuda.jit(scope["ulpcheck_map"])


def compile_ptx(jitted: Any, types: Sequence[Any], fastmath: bool, arch: str, lines: bool) -> str:
    """The PTX of a kernel for these argument types, with all that it calls linked in."""
    if not importlib.util.find_spec("numba_cuda"):
        raise BackendError("A Numba kernel needs numba-cuda. Install ulpcheck's extra `compilers`.")
    options = {**jitted.targetoptions, "fastmath": fastmath, "lineinfo": lines}
    with without_gpu(arch) as dispatcher:
        library = dispatcher._Kernel(jitted.py_func, tuple(types), **options).library
        # A launch optimises at link time by default, and that changes which instructions flush.
        # Half precision calls C++, which only this way becomes one piece of PTX.
        if options.get("lto") or library._linking_files:
            library._lto = True
            return str(library.get_lto_ptx()).rstrip("\0")
        return str(library.get_asm_str())
