"""A fused sweep for kernels that cannot be linked. It launches them, and reads their outputs."""

from collections.abc import Sequence

import numpy as np

from ulpcheck.auditor.inputs.sets import Span
from ulpcheck.auditor.sweep import device_source
from ulpcheck.auditor.sweep.device_tally import TallyBuffers
from ulpcheck.auditor.sweep.fused import BLOCK, ENTRY, FusedTally, compile_parts
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.backends.device import Device, Function, Launch
from ulpcheck.backends.runner import Runner, run_steps
from ulpcheck.errors import BackendError
from ulpcheck.model.kernel import Kernel
from ulpcheck.toolchain.link import link

# A launch ends with most of the GPU idle, so it should be long. This takes 256 MiB for each array.
CHUNK = 1 << 26
RUN = 64  # The inputs that one thread takes. Each launch waits for its slowest thread.
TILE = 32 * RUN
_CHUNKS_UNWATCHED = 8  # Between two looks at Ctrl-C.


def _plane() -> int:
    """From one mode's outputs to the next one's. The gap takes a kernel's writes past the end."""
    return CHUNK + TILE


def buffered_source(kernel: Kernel, reference: str) -> str:
    return device_source.buffered_source(kernel, reference, RUN, _plane())


def load_buffered(
    kernel: Kernel, device: Device, reference: str, scheduler: Scheduler
) -> Function | None:
    """The buffered sweep, or None if it cannot be linked here."""
    source = buffered_source(kernel, reference)
    parts = compile_parts(kernel, source, device.arch, scheduler)
    try:
        module = link(parts, device.arch)
    except BackendError:  # nvJitLink is missing, or older than NVRTC.
        return None
    return device.load(module, ENTRY)


def sweep_buffered(
    kernel: Kernel,
    device: Device,
    function: Function,
    span: Span,
    runners: Sequence[Runner],
    scheduler: Scheduler,
) -> list[TallyBuffers]:
    """Sweeps the span a chunk at a time, and returns each mode's buffers."""
    tally, warps = FusedTally.empty(kernel, device, span, RUN), CHUNK // TILE
    inputs = device.zeros(CHUNK, np.uint32)
    outputs = device.zeros(len(runners) * _plane(), np.uint32)
    steps = [
        runner.bind([inputs], outputs[mode * _plane() :][:CHUNK])
        for mode, runner in enumerate(runners)
    ]

    def judge_and_refill(next_chunk: int) -> Launch:
        args = (*tally.args, np.uint32(next_chunk * warps), inputs, outputs)
        return Launch(function, warps * 32 // BLOCK, BLOCK, args)

    device.run([judge_and_refill(0)])
    chunks = -(-tally.tiles // warps)
    for done in range(1, chunks + 1):
        run_steps(device, [*steps, judge_and_refill(done)])
        if done % _CHUNKS_UNWATCHED == 0:
            device.download(inputs[:1])
        scheduler.advance(span.count / chunks * len(runners))
    return tally.download()
