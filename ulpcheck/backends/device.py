"""The protocol that a GPU and the emulator share: load compiled code, hold arrays, launch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ulpcheck.toolchain.nvrtc import Module

# A contiguous array in the device's memory: CuPy's on a GPU, NumPy's on the emulator.
DeviceArray = Any


class Function(Protocol):
    """One entry point of a loaded module."""

    @property
    def max_block(self) -> int:
        """The most threads that a block may have."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """Sentences that say why its bits may differ from the hardware's."""


@dataclass(frozen=True)
class Launch:
    """A one-dimensional launch. An argument is a device array or a NumPy scalar."""

    function: Function
    grid: int
    block: int
    args: tuple[DeviceArray | np.generic, ...]


class Device(Protocol):
    """Every method may be called from several threads at once."""

    backend: str  # "cuda" or "emulator"
    name: str
    arch: str

    def load(self, module: Module, entry: str) -> Function: ...

    def zeros(self, count: int, dtype: DTypeLike) -> DeviceArray: ...

    def upload(self, values: NDArray[Any]) -> DeviceArray:
        """A copy of `values` on the device."""

    def download(self, array: DeviceArray) -> NDArray[Any]:
        """The array's values once earlier launches have finished. It may share their memory."""

    def run(self, launches: Sequence[Launch], repeat: int = 1) -> None:
        """Run the launches in order, `repeat` times over."""
