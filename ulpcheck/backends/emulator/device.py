"""The emulator as a device: it runs PTX on the CPU, and gives an H100's bits."""

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ulpcheck.backends.device import Launch, Struct
from ulpcheck.backends.emulator import native
from ulpcheck.backends.emulator.build import build, build_driver
from ulpcheck.backends.emulator.host import Host
from ulpcheck.backends.limits import H100_SHARED_BYTES, check_launch
from ulpcheck.errors import BackendError, UsageError
from ulpcheck.ptx import layout
from ulpcheck.ptx.layout import Fault, Field
from ulpcheck.toolchain.nvrtc import Module

_CACHE_LINE = 64
_SPARE_BYTES = 256  # a small table is read as whole vectors
_FAULTS = {
    Fault.ACCESS: "made an access that is out of bounds or misaligned",
    Fault.TRAP: "trapped, or failed an assertion,",
    Fault.ENDLESS: "was stopped in a loop that does not seem to end",
}


def _aligned_zeros(size: int) -> NDArray[np.uint8]:
    """Bytes that start a cache line, so that no vector straddles two."""
    block = np.zeros(size + _CACHE_LINE + _SPARE_BYTES, np.uint8)
    start = -block.ctypes.data % _CACHE_LINE
    return block[start : start + size]


_Driver = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)


@functools.cache
def _driver(host: Host) -> native.LoadedCode:
    return native.link(build_driver(host), host)


class EmulatedFunction:
    def __init__(self, module: Module, entry: str, arch: str, host: Host) -> None:
        self.entry = entry
        self._build = functools.partial(build, module, entry, arch, host)
        self._host = host
        self._built = self._build(False)
        self.max_block = self._built.max_block
        self.max_shared_bytes = H100_SHARED_BYTES
        self.warnings = tuple(self._built.warnings)
        self._whole = native.link(self._built.machine_code, host)
        self._variables = []
        for start, size, writable in self._built.variables:
            memory = _aligned_zeros(size)
            memory[: len(start) // 2] = np.frombuffer(bytes.fromhex(start), np.uint8)
            memory.flags.writeable = writable
            self._variables.append(memory)

    @functools.cached_property
    def _ragged(self) -> native.LoadedCode:
        """Slower code, for blocks that do not fill whole vectors."""
        return native.link(self._build(True).machine_code, self._host)

    def _check(self, launch: Launch) -> None:
        built = self._built
        if len(launch.args) != len(built.parameters):
            wanted = len(built.parameters)
            raise UsageError(f"{self.entry} takes {wanted} arguments, not {len(launch.args)}.")
        for index, (value, (_, size)) in enumerate(zip(launch.args, built.parameters, strict=True)):
            if isinstance(value, np.ndarray):
                fits = size == 8 and value.flags.c_contiguous and not value.dtype.hasobject
            elif isinstance(value, Struct):
                fits = len(value.data) == size
            else:
                fits = isinstance(value, np.generic) and value.nbytes == size
            if not fits:
                raise UsageError(
                    f"Argument {index + 1} of {self.entry} must be a NumPy scalar of {size} bytes"
                    + (" or a contiguous array." if size == 8 else ".")
                )
        check_launch(launch, self.entry, (built.required_block,) if built.required_block else ())
        if launch.grid_sizes[1:] + launch.block_sizes[1:] != (1, 1, 1, 1):
            raise BackendError("The emulator runs only launches of one dimension.")

    def bind(self, launch: Launch) -> tuple[NDArray[np.uint64], object]:
        """The launch record, and the memory and code that must outlive it."""
        self._check(launch)
        built = self._built
        count = layout.region_count(len(self._variables), len(built.parameters))
        start = Field.REGIONS + count * layout.REGION_WORDS
        size = sum(built.parameters[-1]) if built.parameters else 0
        record = np.zeros(start + size // 8 + 1, np.uint64)
        parameters = record[start:].view(np.uint8)[:size]
        regions: dict[int, NDArray[Any]] = {layout.PARAMETER_REGION: parameters}
        regions |= enumerate(self._variables, layout.FIRST_VARIABLE_REGION)
        first = layout.FIRST_VARIABLE_REGION + len(self._variables)
        for region, (value, (offset, length)) in enumerate(
            zip(launch.args, built.parameters, strict=True), first
        ):
            if isinstance(value, np.ndarray):
                regions[region], value = value, np.uint64(region << layout.REGION_SHIFT)
            elif isinstance(value, Struct):
                regions[region], value = value.memory, value.at(region << layout.REGION_SHIFT)
            parameters.data[offset : offset + length] = value.tobytes()
        for region, array in regions.items():
            row = Field.REGIONS + region * layout.REGION_WORDS
            writable = array.flags.writeable and region != layout.PARAMETER_REGION
            record[row : row + 3] = array.ctypes.data, array.nbytes, array.nbytes if writable else 0
        frame = _aligned_zeros(built.local_bytes * self._host.lanes)
        record[Field.REGIONS + layout.LOCAL_REGION * layout.REGION_WORDS] = frame.ctypes.data
        code = self._ragged if launch.block_sizes[0] % self._host.lanes else self._whole
        record[Field.CODE] = code.address
        record[Field.GRID], record[Field.BLOCK] = launch.grid_sizes[0], launch.block_sizes[0]
        return record, (frame, code)


class Emulator:
    """Runs PTX on the CPU. It compiles for `host`: this processor, or one with fewer features."""

    backend = "emulator"

    def __init__(self, arch: str = "sm_90", host: Host | None = None) -> None:
        self.name = "Emulated NVIDIA H100"
        self.arch = arch
        self._host = host or native.this_host()

    def load(self, module: Module, entry: str) -> EmulatedFunction:
        return EmulatedFunction(module, entry, self.arch, self._host)

    def zeros(self, count: int, dtype: DTypeLike) -> NDArray[Any]:
        return _aligned_zeros(count * np.dtype(dtype).itemsize).view(dtype)

    def upload(self, values: NDArray[Any]) -> NDArray[Any]:
        copy = self.zeros(values.size, values.dtype).reshape(values.shape)
        copy[...] = values
        return copy

    def download(self, array: NDArray[Any]) -> NDArray[Any]:
        return array

    def run(self, launches: Sequence[Launch], repeat: int = 1) -> None:
        """Runs on the calling thread, without the GIL."""
        names, bound = [], []
        for launch in launches:
            assert isinstance(launch.function, EmulatedFunction)
            names.append(launch.function.entry)
            bound.append(launch.function.bind(launch))
        records = np.array([record.ctypes.data for record, _ in bound], np.uint64)
        done, total = ctypes.c_int64(), len(launches) * repeat
        advance = _Driver(_driver(self._host).address)
        while done.value < total:
            advance(records.ctypes.data, len(launches), total, ctypes.addressof(done))
            last = done.value % len(launches)
            if fault := int(bound[last][0][Field.FAULT]):
                what = _FAULTS[Fault(fault & 255)]
                raise BackendError(f"The kernel {names[last]} {what} at PTX line {fault >> 8}.")
