"""Sweeps consecutive float32 inputs with the reference and the judge in one launch.

This is what the linked and the buffered sweep share. They differ in where the outputs come from.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ulpcheck.auditor.inputs.sets import Span
from ulpcheck.auditor.sweep import device_source
from ulpcheck.auditor.sweep.device_tally import COLUMNS, DOUBT_WORDS, TallyBuffers
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.auditor.sweep.staged import scrambling_stride
from ulpcheck.backends.device import Device, DeviceArray
from ulpcheck.model.kernel import Kernel
from ulpcheck.toolchain import nvrtc

# Tuned on an H100.
BLOCK, REGISTERS = 64, 64

MOST_MODES = 4  # Each takes a dozen registers.
ENTRY = "ulpcheck_sweep"

_PARTS = (1, 2, 4)  # As in fused.cu.

Compile = Callable[[], nvrtc.Module]


def can_fuse(kernel: Kernel) -> bool:
    return len(kernel.builds) <= MOST_MODES and device_source.suits_fused_sweep(kernel)


@functools.lru_cache(maxsize=64)
def _compile_part(source: str, arch: str, part: int) -> nvrtc.Module:
    flags = (
        *device_source.FLAGS,
        *nvrtc.quick_flags(),
        "--relocatable-device-code=true",
        f"--maxrregcount={REGISTERS}",
        f"-DPARTS={part}",
    )
    return nvrtc.compile_source(source, flags, arch)


def _side_by_side(kernel: Kernel) -> int:
    """How many copies of the reference's code the sweep's loop has.

    Copies of a long one overflow the instruction cache. A lone sine gains, as it waits for a table.
    """
    assert kernel.reference.expression
    operations = {step.op for step in kernel.reference.expression.steps} - {"variable"}
    return 4 if operations in ({"sin"}, {"cos"}, {"tan"}) else 1


def compile_parts(
    kernel: Kernel, source: str, arch: str, scheduler: Scheduler, others: Sequence[Compile] = ()
) -> list[nvrtc.Module]:
    """`others`, and then the parts of the sweep's source, compiled side by side, ready to link."""
    source = f"constexpr int SIDE_BY_SIDE = {_side_by_side(kernel)};\n{source}"
    parts: list[Compile] = [functools.partial(_compile_part, source, arch, p) for p in _PARTS]
    # On a branch, since a failure here must not end the audit.
    return scheduler.branch().map(lambda job: job(), [*others, *parts])


@dataclass(frozen=True)
class FusedTally:
    """The arrays in which one sweep of a span keeps every mode's tally."""

    device: Device
    modes: int
    tiles: int
    args: tuple[DeviceArray, ...]  # The entry's first arguments.
    tally: DeviceArray
    doubts: DeviceArray

    @classmethod
    def empty(cls, kernel: Kernel, device: Device, span: Span, run: int) -> "FusedTally":
        """`run` is the number of inputs that a thread takes. A tile is the runs of one warp."""
        modes, regimes, binades = len(kernel.builds), len(kernel.regimes), kernel.x_dtype.binades
        tally = device.zeros(modes * regimes * binades * COLUMNS, np.uint64)
        doubts = device.zeros(modes * regimes * DOUBT_WORDS, np.uint32)
        budgets = np.concatenate([device_source.budget_table(build) for build in kernel.builds])
        tiles = -(-span.count // (32 * run))
        numbers = map(np.uint32, (span.starts[0], span.count - 1, tiles, scrambling_stride(tiles)))
        args = (*numbers, tally, doubts, device.upload(budgets), device.zeros(binades, np.int32))
        return cls(device, modes, tiles, args, tally, doubts)

    def download(self) -> list[TallyBuffers]:
        """Each mode's buffers, once the launches so far have finished."""
        arrays = (self.device.download(array) for array in (self.tally, self.doubts))
        by_mode = (np.split(array, self.modes) for array in arrays)
        return [TallyBuffers(*pair) for pair in zip(*by_mode, strict=True)]
