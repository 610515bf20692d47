"""The emulator as a device: it runs PTX on the CPU, and gives an H100's bits."""

import ctypes
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ulpcheck.backends.device import Launch, Locate, Struct
from ulpcheck.backends.emulator import native
from ulpcheck.backends.emulator.binding import BoundLaunch, aligned_zeros, bind
from ulpcheck.backends.emulator.blocks.hazards import Conditions, Findings
from ulpcheck.backends.emulator.blocks.record import WARP_SIZE
from ulpcheck.backends.emulator.build import Translation, Variant, build, build_driver
from ulpcheck.backends.emulator.host import Host
from ulpcheck.backends.limits import H100_SHARED_BYTES, check_launch
from ulpcheck.errors import BackendError, UsageError
from ulpcheck.ptx.layout import Fault, Field
from ulpcheck.toolchain.nvrtc import Module

_FAULTS = {
    Fault.ACCESS: "made an access that is out of bounds or misaligned",
    Fault.TRAP: "trapped, or failed an assertion,",
    Fault.ENDLESS: "was stopped in a loop that does not seem to end",
    Fault.DEADLOCK: "is in a deadlock: its threads wait at a barrier that the rest never reach,",
    Fault.BARRIER: "names a barrier past 15, or a count of threads that is no multiple of 32,",
}
_USUAL = Conditions()
_Driver = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)


@functools.cache
def _driver(host: Host) -> native.LoadedCode:
    return native.link(build_driver(host), host)


def _is_zero(value: object) -> bool:
    return isinstance(value, np.integer) and not value


class EmulatedFunction:
    def __init__(
        self, module: Module, entry: str, arch: str, host: Host, locate: Locate | None
    ) -> None:
        self.entry, self._nulls = entry, module.null_parameters
        self._host, self._locate = host, locate or (lambda _: "")

        @functools.cache
        def translated(variant: Variant) -> tuple[Translation, native.LoadedCode]:
            built = build(module, entry, arch, host, variant)
            return built, native.link(built.machine_code, host)

        self._translated = translated
        self._built = translated(Variant())[0]
        self._findings = Findings()
        self.max_block = self._built.max_block
        self.max_shared_bytes = H100_SHARED_BYTES - self._built.shared_bytes
        self._variables = []
        for start, size, writable in self._built.variables:
            memory = aligned_zeros(size)
            memory[: len(start) // 2] = np.frombuffer(bytes.fromhex(start), np.uint8)
            memory.flags.writeable = writable
            self._variables.append(memory)

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*self.faults, *self.unsteady, *self._built.warnings)

    @property
    def faults(self) -> tuple[str, ...]:
        return self._findings.sentences(self._place, faults=True)

    @property
    def unsteady(self) -> tuple[str, ...]:
        return self._findings.sentences(self._place, faults=False)

    def _place(self, line: int) -> str:
        return self._locate(line) or f"PTX line {line}"

    def runs_blocks(self, launch: Launch) -> bool:
        """Whether a launch needs the code that runs whole blocks."""
        has_dimensions = math.prod(launch.grid_sizes[1:] + launch.block_sizes[1:]) > 1
        return self._built.runs_blocks or has_dimensions or launch.may_race

    def _code_for(self, launch: Launch) -> tuple[Translation, native.LoadedCode]:
        runs_blocks = self.runs_blocks(launch)
        ragged = launch.block_sizes[0] % (WARP_SIZE if runs_blocks else self._host.lanes) != 0
        whole_warps = launch.is_hot and not runs_blocks and launch.block_sizes[0] % WARP_SIZE == 0
        whole_blocks = runs_blocks and not self._built.runs_blocks
        return self._translated(Variant(ragged, whole_warps, whole_blocks))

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
        assert all(_is_zero(launch.args[at]) for at in self._nulls), "The code relies on nulls."
        check_launch(launch, self.entry, tuple(built.required_block))

    def bind(self, launch: Launch, conditions: Conditions = _USUAL) -> BoundLaunch:
        self._check(launch)
        lanes = WARP_SIZE if launch.is_hot else self._host.lanes
        return bind(launch, *self._code_for(launch), lanes, self._variables, conditions)

    def check_fault(self, bound: BoundLaunch) -> None:
        """Raise the error that stopped a launch, if one did."""
        if fault := int(bound.record[Field.FAULT]):
            what, line = _FAULTS[Fault(fault & 255)], fault >> 8
            source = self._locate(line)
            place = f"{source} (PTX line {line})" if source else f"PTX line {line}"
            raise BackendError(f"The kernel {self.entry} {what} at {place}.")

    def run_watched(self, launch: Launch) -> None:
        """Run whole blocks, and take note of what would make their bits unsteady on a GPU."""
        bound = self.bind(launch)
        before = _Contents(bound.writable)
        _execute([bound], 1, self._host)
        self.check_fault(bound)
        results = functools.cache(lambda: _Contents(bound.writable))

        def differs(conditions: Conditions) -> bool:
            after, trial = results(), self.bind(launch, conditions)
            before.restore()
            _execute([trial], 1, self._host)
            return after.restore() or bool(trial.record[Field.FAULT])

        scalars = tuple(x.tobytes() for x in launch.args if isinstance(x, np.generic))
        shape = (launch.block_sizes, launch.shared_bytes, scalars)
        self._findings.add(bound.noted, self._code_for(launch)[0].site_lines, shape, differs)


class _Contents:
    """A copy of what some arrays hold."""

    def __init__(self, arrays: Sequence[NDArray[Any]]) -> None:
        self._arrays = [
            array.reshape(-1).view(np.uint8 if array.nbytes % 8 else np.uint64) for array in arrays
        ]
        self._copies = [array.copy() for array in self._arrays]

    def restore(self) -> bool:
        """Put it back, and say whether any had changed. Other threads may be reading the rest."""
        changed = False
        for array, copy in zip(self._arrays, self._copies, strict=True):
            if not np.array_equal(array, copy):
                array[:], changed = copy, True
        return changed


def _execute(bound: Sequence[BoundLaunch], repeat: int, host: Host) -> None:
    """Run launches in order, `repeat` times over or until one faults. The GIL is released."""
    records = np.array([each.record.ctypes.data for each in bound], np.uint64)
    done, total = ctypes.c_int64(), len(bound) * repeat
    advance = _Driver(_driver(host).address)
    while done.value < total and not bound[done.value % len(bound)].record[Field.FAULT]:
        advance(records.ctypes.data, len(bound), total, ctypes.addressof(done))


class Emulator:
    """Runs PTX on the CPU. It compiles for `host`: this processor, or one with fewer features."""

    backend = "emulator"

    def __init__(self, arch: str = "sm_90", host: Host | None = None) -> None:
        self.name = "Emulated NVIDIA H100"
        self.arch = arch
        self._host = host or native.this_host()

    def load(self, module: Module, entry: str, locate: Locate | None = None) -> EmulatedFunction:
        return EmulatedFunction(module, entry, self.arch, self._host, locate)

    def zeros(self, count: int, dtype: DTypeLike) -> NDArray[Any]:
        return aligned_zeros(count * np.dtype(dtype).itemsize).view(dtype)

    def upload(self, values: NDArray[Any]) -> NDArray[Any]:
        copy = self.zeros(values.size, values.dtype).reshape(values.shape)
        copy[...] = values
        return copy

    def download(self, array: NDArray[Any]) -> NDArray[Any]:
        return array

    def run(self, launches: Sequence[Launch], repeat: int = 1) -> None:
        """Runs on the calling thread, without the GIL."""
        pairs = []
        for launch in launches:
            assert isinstance(launch.function, EmulatedFunction)
            pairs.append((launch.function, launch))
        if not any(function.runs_blocks(launch) for function, launch in pairs):
            return self._run_plain(pairs, repeat)
        for function, launch in pairs * repeat:
            if function.runs_blocks(launch):
                function.run_watched(launch)
            else:
                self._run_plain([(function, launch)], 1)

    def _run_plain(self, pairs: Sequence[tuple[EmulatedFunction, Launch]], repeat: int) -> None:
        bound = [function.bind(launch) for function, launch in pairs]
        _execute(bound, repeat, self._host)
        for (function, _), each in zip(pairs, bound, strict=True):
            function.check_fault(each)
