"""A fused sweep in one GPU launch, with the kernels linked into the judge."""

import functools
from collections.abc import Sequence

import numpy as np

from ulpcheck.auditor.inputs.sets import Span
from ulpcheck.auditor.sweep import device_source
from ulpcheck.auditor.sweep.device_tally import TallyBuffers
from ulpcheck.auditor.sweep.fused import BLOCK, ENTRY, FusedTally, can_fuse, compile_parts
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.backends.device import Device, Function, Launch
from ulpcheck.backends.runner import Runner, run_steps
from ulpcheck.errors import UlpcheckError
from ulpcheck.frontends.protocol import Inlinable
from ulpcheck.model.kernel import Kernel
from ulpcheck.toolchain import nvrtc
from ulpcheck.toolchain.link import link

RUN = 128  # The inputs that one thread takes.
_COMPARED = 1 << 18  # The inputs on which linked code must give the kernel's own bits.


def linked_parts(
    kernel: Kernel, arch: str, reference: str, scheduler: Scheduler
) -> list[nvrtc.Module]:
    """Each mode's function and then the sweep's parts, compiled apart and ready to link."""

    def compile_mode(mode: int) -> nvrtc.Module:
        build = kernel.builds[mode]
        assert isinstance(build.source, Inlinable)
        return build.source.compile_function(kernel, build, arch, device_source.mode_function(mode))

    source = device_source.linked_source(kernel, reference, RUN)
    modes = [functools.partial(compile_mode, mode) for mode in range(len(kernel.builds))]
    return compile_parts(kernel, source, arch, scheduler, modes)


def compile_linked(
    kernel: Kernel, arch: str, reference: str, scheduler: Scheduler
) -> nvrtc.Module | None:
    """The sweep with every mode linked in, or None for a kernel that has to be launched."""
    if not (can_fuse(kernel) and all(isinstance(b.source, Inlinable) for b in kernel.builds)):
        return None
    try:
        return link(linked_parts(kernel, arch, reference, scheduler), arch)
    except UlpcheckError:  # Such as a kernel that only nvcc compiles.
        return None


def same_bits(device: Device, module: nvrtc.Module, runners: Sequence[Runner]) -> bool:
    """Whether linking left the kernels' bits alone. The assembler might fuse other products."""
    # Spread over all of float32.
    x = device.upload(np.arange(_COMPARED, dtype=np.uint32) * np.uint32(0x9E3779B1))
    function = device.load(module, "ulpcheck_outputs")
    linked, alone = (device.zeros(_COMPARED, np.uint32) for _ in range(2))
    for mode, runner in enumerate(runners):
        launch = Launch(function, _COMPARED // 4 // BLOCK, BLOCK, (np.int32(mode), x, linked))
        run_steps(device, [launch, runner.bind([x], alone)])
        if not np.array_equal(device.download(linked), device.download(alone)):
            return False
    return True


def load_linked(device: Device, module: nvrtc.Module, runners: Sequence[Runner]) -> Function | None:
    """The linked sweep, or None if it would not judge the bits that the kernels give alone."""
    return device.load(module, ENTRY) if same_bits(device, module, runners) else None


def sweep_linked(
    kernel: Kernel, device: Device, function: Function, span: Span
) -> list[TallyBuffers]:
    """Sweeps the span in one launch, and returns each mode's buffers."""
    tally = FusedTally.empty(kernel, device, span, RUN)
    device.run([Launch(function, -(-tally.tiles * 32 // BLOCK), BLOCK, tally.args)])
    return tally.download()
