"""Sweeps every float32 input in one GPU launch, with the kernels linked into the judge."""

from collections.abc import Sequence

import numpy as np

from ulpcheck.auditor.inputs.sets import Span
from ulpcheck.auditor.sweep import device_source
from ulpcheck.auditor.sweep.device_tally import COLUMNS, DOUBT_WORDS, TallyBuffers
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.auditor.sweep.staged import scrambling_stride
from ulpcheck.backends.device import Device, Function, Launch
from ulpcheck.backends.runner import Runner, outputs
from ulpcheck.errors import UlpcheckError
from ulpcheck.floats.dtypes import F32
from ulpcheck.frontends.protocol import Inlinable
from ulpcheck.model.kernel import Kernel
from ulpcheck.toolchain import nvrtc
from ulpcheck.toolchain.link import link

# Tuned on an H100.
RUN, BLOCK, REGISTERS = 64, 64, 64

MOST_MODES = 4  # Each takes a dozen registers.


def compile_parts(
    kernel: Kernel, arch: str, source: str, scheduler: Scheduler
) -> list[nvrtc.Module]:
    """Each mode's function and then the sweep's `source`, compiled apart and ready to link."""

    def compile_part(mode: int) -> nvrtc.Module:
        if mode < len(kernel.builds):
            build, name = kernel.builds[mode], device_source.mode_function(mode)
            assert isinstance(build.source, Inlinable)
            return build.source.compile_function(kernel, build, arch, name)
        flags = (
            *device_source.FLAGS,
            "--relocatable-device-code=true",
            f"--maxrregcount={REGISTERS}",
        )
        return nvrtc.compile_source(source, flags, arch)

    # On a branch, since a failure here must not end the audit.
    return scheduler.branch().map(compile_part, range(len(kernel.builds) + 1))


def compile_linked(
    kernel: Kernel, arch: str, reference: str, scheduler: Scheduler
) -> nvrtc.Module | None:
    """The sweep with every mode linked in, or None for a kernel that has to be swept in stages."""
    source = device_source.linked_source(kernel, reference, scheduler.digest, RUN)
    if not source or len(kernel.builds) > MOST_MODES:
        return None
    try:
        return link(compile_parts(kernel, arch, source, scheduler), arch)
    except UlpcheckError:
        # Such as a kernel that is no expression, or that only nvcc compiles.
        return None


def same_bits(device: Device, module: nvrtc.Module, runners: Sequence[Runner]) -> bool:
    """Whether linking left the kernels' bits alone. The assembler might fuse other products."""
    x = np.arange(1 << 18, dtype=np.uint32) * np.uint32(0x9E3779B1)  # Spread over all of float32.
    function, args = (
        device.load(module, "ulpcheck_outputs"),
        (device.upload(x), device.zeros(len(x), x.dtype)),
    )
    for mode, runner in enumerate(runners):
        device.run([Launch(function, len(x) // 4 // BLOCK, BLOCK, (np.int32(mode), *args))])
        if not np.array_equal(device.download(args[1]), outputs(runner, [x], F32)):
            return False
    return True


def load_linked(device: Device, module: nvrtc.Module, runners: Sequence[Runner]) -> Function | None:
    """The linked sweep, or None if it would not judge the bits that the kernels give alone."""
    return device.load(module, "ulpcheck_sweep") if same_bits(device, module, runners) else None


def sweep_linked(
    kernel: Kernel, device: Device, function: Function, span: Span
) -> list[TallyBuffers]:
    """Sweeps the span in one launch, and returns each mode's buffers."""
    modes, regimes = len(kernel.builds), len(kernel.regimes)
    tally = device.zeros(modes * regimes * kernel.x_dtype.binades * COLUMNS, np.uint64)
    doubts = device.zeros(modes * regimes * DOUBT_WORDS, np.uint32)
    budgets = device.upload(np.concatenate([device_source.budget_table(b) for b in kernel.builds]))
    misses = device.zeros(kernel.x_dtype.binades, np.int32)
    warps = BLOCK // 32
    tiles = max(1 << ((span.count - 1) // (32 * RUN)).bit_length(), warps)
    numbers = (span.starts[0], span.count - 1, tiles, scrambling_stride(tiles), regimes)
    args = (*map(np.uint32, numbers), tally, doubts, budgets, misses)
    device.run([Launch(function, tiles // warps, BLOCK, args)])
    by_mode = (np.split(device.download(array), modes) for array in (tally, doubts))
    return [TallyBuffers(*pair) for pair in zip(*by_mode, strict=True)]
