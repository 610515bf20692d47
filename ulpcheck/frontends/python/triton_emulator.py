"""Stands in for Triton's CUDA driver: Triton compiles as usual, and the emulator runs its PTX."""

import contextlib
import ctypes
import functools
import importlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from ulpcheck.backends.choose import capability_of, open_backend
from ulpcheck.backends.device import Function, Launch, Locate, Struct
from ulpcheck.backends.limits import H100_SHARED_BYTES, MAX_BLOCK
from ulpcheck.errors import BackendError
from ulpcheck.floats.dtypes import BF16, F16, F32, F64
from ulpcheck.frontends.python.noticed import Noticed
from ulpcheck.frontends.python.patching import replaced
from ulpcheck.frontends.python.torch_modes import H100_PROCESSORS
from ulpcheck.toolchain.assembled import NO_FMAD
from ulpcheck.toolchain.includes import shown
from ulpcheck.toolchain.prebuilt import finished_module
from ulpcheck.toolchain.ptx_validity import read_ptx

_WARP = 32
_FLOATS = {"fp16": F16, "bf16": BF16, "fp32": F32, "f32": F32, "fp64": F64}
_PROPERTIES = {
    "max_shared_mem": H100_SHARED_BYTES,
    "max_num_regs": 1 << 16,
    "multiprocessor_count": H100_PROCESSORS,
    "warpSize": _WARP,
}
_REGISTERS = 32  # For a wrapper that sizes its grid by them. The true count is not known here.
_ON_A_GPU = "Run this kernel on a GPU."


def tensor_of(argument: Any) -> Any:
    """The tensor that an argument is, or that `triton.reinterpret` has wrapped. Else None."""
    tensor = getattr(argument, "base", argument)
    return tensor if hasattr(tensor, "untyped_storage") else None


def is_in_host_memory(tensor: Any) -> bool:
    """Whether it really is, although its `device` may pass for a GPU."""
    return bool(tensor.untyped_storage().device.type == "cpu")


def _pointer(argument: Any) -> Struct:
    """A pointer into a tensor's storage. As on a GPU, a view may reach the rest of it."""
    tensor = tensor_of(argument)
    if tensor is None or not is_in_host_memory(tensor):
        raise BackendError(f"The emulator takes only Torch's tensors on the CPU. {_ON_A_GPU}")
    storage = tensor.untyped_storage()
    memory = (ctypes.c_uint8 * storage.nbytes()).from_address(storage.data_ptr())
    offset = tensor.storage_offset() * tensor.element_size()
    return Struct(bytes(8), np.frombuffer(memory, np.uint8), {0: offset})


def _parameters(types: Sequence[Any], arguments: Sequence[Any]) -> Iterator[np.generic | Struct]:
    """What a launch passes, for arguments of these types in Triton's spelling."""
    for kind, argument in zip(types, arguments, strict=True):
        if isinstance(kind, tuple):
            yield from _parameters(kind, argument)
        elif kind.startswith("*"):
            yield _pointer(argument)
        elif kind in _FLOATS:
            yield _FLOATS[kind].round([float(argument)])[0]
        elif kind[0] in "iu" and kind[1:].isdigit():
            size = -(-int(kind[1:]) // 8)
            yield np.dtype(f"u{size}").type(int(argument) % (1 << 8 * size))
        elif kind != "constexpr":
            raise BackendError(f"The emulator cannot pass Triton's {kind}. {_ON_A_GPU}")


def _check_resources(compiled: Any) -> None:
    """Refuse what the GPU has no room for, with the error that Triton raises."""
    error = importlib.import_module("triton.runtime.errors").OutOfResources
    shared, threads = compiled.metadata.shared, compiled.metadata.num_warps * _WARP
    if shared > H100_SHARED_BYTES:
        raise error(shared, H100_SHARED_BYTES, "shared memory")
    if threads > MAX_BLOCK[0]:
        raise error(threads, MAX_BLOCK[0], "threads")
    compiled.n_regs, compiled.n_spills, compiled.n_max_threads = _REGISTERS, 0, MAX_BLOCK[0]


def _locator(ptx: str) -> Locate:
    """Gives the line of Python for a line of Triton's PTX."""

    def locate(line: int) -> str:
        routines = read_ptx(ptx).entries.values()
        items = (item for routine in routines for item in routine.instructions)
        place = next((item.location for item in items if item.line == line), None)
        while place and place.inlined_at and "triton/language/" in Path(place.file).as_posix():
            place = place.inlined_at
        return f"{shown(Path(place.file), Path())}:{place.line}" if place and place.line else ""

    return locate


class TritonEmulator:
    """Runs the kernels that one callable launches."""

    def __init__(self, arch: str, may_race: bool) -> None:
        self._arch, self._may_race = arch, may_race
        self.launches = 0
        self.capability = capability_of(arch)
        self._loaded: dict[str, tuple[Function, int]] = {}  # With the number of its parameters.

    @functools.cached_property
    def device(self) -> Any:
        return open_backend("emulator", self._arch).device

    @property
    def noticed(self) -> Noticed:
        found = Noticed()
        for own, _ in self._loaded.values():
            found |= Noticed(*map(frozenset, (own.warnings, own.faults, own.unsteady)))
        return found

    def _load(self, compiled: Any) -> tuple[Function, int]:
        metadata = compiled.metadata
        _check_resources(compiled)
        if metadata.num_ctas > 1 or metadata.global_scratch_size:
            raise BackendError(
                f"{metadata.name} needs clusters or tensor descriptors, which the emulator does "
                f"not have. {_ON_A_GPU}"
            )
        options = "" if metadata.enable_fp_fusion else NO_FMAD
        module = finished_module(compiled.asm["ptx"], metadata.name, self._arch, options)
        count = len(read_ptx(module.ptx).entries[module.entry].parameters)
        return self.device.load(module, module.entry, _locator(compiled.asm["ptx"])), count

    def _launch(self, compiled: Any, *call: Any) -> None:
        """`call` is the grid's three sizes, handles and hooks, and last the kernel's arguments."""
        if compiled.hash not in self._loaded:
            self._loaded[compiled.hash] = self._load(compiled)
        function, count = self._loaded[compiled.hash]
        grid, types = call[:3], list(compiled.src.signature.values())
        given = tuple(_parameters(types, call[len(call) - len(types) :]))
        scratch = (np.uint64(0),) * (count - len(given))  # Triton appends these pointers.
        threads, shared = compiled.metadata.num_warps * _WARP, compiled.metadata.shared
        launch = Launch(
            function, grid, threads, (*given, *scratch), shared, may_race=self._may_race
        )
        self.launches += 1
        if all(grid):
            self.device.run([launch])

    @contextlib.contextmanager
    def as_driver(self) -> Iterator[None]:
        """Be Triton's driver until the block ends."""
        number = 10 * self.capability[0] + self.capability[1]
        target = importlib.import_module("triton.backends.compiler").GPUTarget(
            "cuda", number, _WARP
        )
        driver = SimpleNamespace(
            get_current_target=lambda: target,
            # Triton keeps compiled kernels by device, and these must not mix with a real GPU's.
            get_current_device=lambda: -number,
            get_current_stream=lambda device=None: 0,
            get_device_capability=lambda device=None: self.capability,
            get_active_torch_device=lambda: importlib.import_module("torch").device("cuda", 0),
            utils=SimpleNamespace(get_device_properties=lambda device: dict(_PROPERTIES)),
        )
        drivers = importlib.import_module("triton.runtime").driver
        active = "_active" if "_active" in vars(drivers) else "active"  # Until Triton 3.4.
        compiled = importlib.import_module("triton.compiler").CompiledKernel
        run = property(lambda kernel: functools.partial(self._launch, kernel))
        with (
            replaced(drivers, **{active: driver}),
            replaced(compiled, _init_handles=_check_resources, run=run),
        ):
            yield
