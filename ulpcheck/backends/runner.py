"""The protocol of whatever runs one kernel in one mode."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from ulpcheck.backends.device import Device, DeviceArray, Launch
from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import Array, Dtype
from ulpcheck.toolchain.nvrtc import Module

# Arrays are handed to a runner in multiples of this many elements, so vector loads fit.
TILE = 1024

Step = Launch | Callable[[], None]


class Runner(Protocol):
    """Turns arrays of arguments into an array of results."""

    @property
    def judge_device(self) -> Device | None:
        """Where its arrays are and its results are judged. The kernel itself may run elsewhere.

        With None the arrays are NumPy's, and NumPy judges them.
        """

    @property
    def module(self) -> Module | None:
        """Its compiled code, if it has any."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """Sentences for the report. They are read after the sweep."""

    def bind(self, args: Sequence[DeviceArray], out: DeviceArray) -> Step:
        """A step that fills `out` from `args`, each time it is run, on any one thread.

        The arrays hold bit patterns, as unsigned integers. The step must leave `args` unchanged.
        A row kernel's runner has no `judge_device`, and its arrays have their own shapes:
        [rows, cols], [cols] or [rows], as `kernel.rows.dimensions` gives them.
        """


def has_spare_nan(dtype: Dtype) -> bool:
    """Whether a dtype has a NaN that no arithmetic gives."""
    return dtype.is_float and dtype.bits > 8


def marker(dtype: Dtype, second: bool = False) -> int:
    """Bits that show an output that was never written: a spare NaN, if the dtype has one.

    Otherwise a kernel may well give them, and only a run with each of the two markers can tell.
    """
    if not dtype.is_float:
        return (0xA5A5A5A5 >> second) & (2 * dtype.sign_bit - 1)
    if not has_spare_nan(dtype):
        return dtype.nan_bits if second else dtype.nan_bits | dtype.sign_bit
    payload = (0xA5A5A5A5A5A5A5A5 >> second) & ((1 << (dtype.precision - 2)) - 1)
    return dtype.infinity_bits | payload


def run_steps(device: Device | None, steps: Sequence[Step], repeat: int = 1) -> None:
    """Run the steps in order, `repeat` times over."""
    launches = [step for step in steps if isinstance(step, Launch)]
    if device and len(launches) == len(steps):
        device.run(launches, repeat)
        return
    for step in list(steps) * repeat:
        if not isinstance(step, Launch):
            step()
        elif device:
            device.run([step])


def outputs(runner: Runner, args: Sequence[Array], dtype: Dtype) -> Array:
    """The result bits for argument bits, all in host memory."""
    count = len(args[0])
    if not count:
        return np.zeros(0, dtype.unsigned)
    device = runner.judge_device
    size = -(-count // TILE) * TILE
    upload = device.upload if device else np.asarray
    padded = [upload(np.pad(values, (0, size - count), "edge")) for values in args]
    unwritten = np.ones(count, bool)
    # A kernel may pass a NaN's payload through, so one marker alone proves nothing.
    for mark in (marker(dtype), marker(dtype, second=True)):
        out = upload(np.full(size, mark, dtype.unsigned))
        run_steps(device, [runner.bind(padded, out)])
        got: Array = (device.download(out) if device else out)[:count]
        unwritten &= got == mark
        if not unwritten.any():
            return got
    raise never_written(int(unwritten.sum()), count)


def row_outputs(
    runner: Runner, args: Sequence[Array], shape: tuple[int, ...], dtype: Dtype
) -> tuple[Array, Array]:
    """A row kernel's result bits, and whether each of them was never written."""
    unwritten = np.ones(shape, bool)
    for mark in (marker(dtype), marker(dtype, second=True)):
        got = np.full(shape, mark, dtype.unsigned)
        run_steps(None, [runner.bind(args, got)])
        unwritten &= got == mark
        if not unwritten.any():
            break
    return got, unwritten


def never_written(missed: int, count: int) -> UsageError:
    """The error for a kernel that left `missed` of its `count` outputs as they were."""
    return UsageError(
        f"The kernel never wrote {missed:,} of its {count:,} outputs. "
        "Check the order of `args`, and that `per_block` is what one block really handles."
    )
