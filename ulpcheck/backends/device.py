"""The protocol that a GPU and the emulator share: load compiled code, hold arrays, launch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ulpcheck.toolchain.nvrtc import Module

# A contiguous array in the device's memory: CuPy's on a GPU, NumPy's on the emulator.
DeviceArray = Any
# The size of a grid or a block: x alone, or up to three of x, y and z.
Sizes = int | tuple[int, ...]
# Gives the source of a line of PTX, such as "softmax.cu:12", or else "". It may be slow.
Locate = Callable[[int], str]


class Function(Protocol):
    """One entry point of a loaded module."""

    @property
    def max_block(self) -> int:
        """The most threads that a block may have."""

    @property
    def max_shared_bytes(self) -> int:
        """The most dynamic shared memory that a block may have."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """Sentences that say why its bits may differ from the hardware's, or from run to run.

        Read them last: the emulator adds the hazards that it meets in each launch, such as races.
        """

    @property
    def faults(self) -> tuple[str, ...]:
        """Those of the warnings that tell of undefined behaviour, such as a race."""

    @property
    def unsteady(self) -> tuple[str, ...]:
        """Those of the warnings that tell of working code whose bits vary, as atomics' do."""


def _three(sizes: Sizes) -> tuple[int, ...]:
    given = sizes if isinstance(sizes, tuple) else (sizes,)
    return tuple(map(int, given)) + (1,) * (3 - len(given))


@dataclass(frozen=True)
class Struct:
    """A struct that is passed by value, and holds pointers into one array of bytes."""

    data: bytes
    memory: DeviceArray
    pointers: Mapping[int, int]  # From a field's offset in `data` to its target's in `memory`.

    def at(self, address: int) -> np.void:
        """The struct's bytes, if `memory` starts at this address."""
        data = bytearray(self.data)
        for field, target in self.pointers.items():
            data[field : field + 8] = (address + target).to_bytes(8, "little")
        return np.void(bytes(data))


@dataclass(frozen=True)
class Launch:
    """One launch of a kernel. An argument is a device array, a NumPy scalar or a struct."""

    function: Function
    grid: Sizes
    block: Sizes
    args: tuple[DeviceArray | np.generic | Struct, ...]
    shared_bytes: int = 0  # The dynamic shared memory of each block.
    # Whether the emulator should look for races even if the kernel has no barrier or the like.
    may_race: bool = False
    # Whether it will run so often that the emulator should spend longer on compiling it.
    is_hot: bool = False

    @cached_property
    def grid_sizes(self) -> tuple[int, ...]:
        """The grid's size in x, y and z."""
        return _three(self.grid)

    @cached_property
    def block_sizes(self) -> tuple[int, ...]:
        """A block's size in x, y and z."""
        return _three(self.block)


class Device(Protocol):
    """Every method may be called from several threads at once."""

    backend: str  # "cuda" or "emulator"
    name: str
    arch: str

    def load(self, module: Module, entry: str, locate: Locate | None = None) -> Function:
        """One entry of a module. `locate` lets its warnings and errors name lines of source."""

    def zeros(self, count: int, dtype: DTypeLike) -> DeviceArray: ...

    def upload(self, values: NDArray[Any]) -> DeviceArray:
        """A copy of `values` on the device."""

    def download(self, array: DeviceArray) -> NDArray[Any]:
        """The array's values once earlier launches have finished. It may share their memory."""

    def run(self, launches: Sequence[Launch], repeat: int = 1) -> None:
        """Run the launches in order, `repeat` times over."""
