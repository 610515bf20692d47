"""Sweeps on a device in stages: make a chunk of inputs, run each mode, describe, judge."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ulpcheck.auditor.inputs.plan import Boxes, Span
from ulpcheck.auditor.sweep import device_source
from ulpcheck.auditor.sweep.device_tally import COLUMNS, DOUBT_WORDS, TallyBuffers
from ulpcheck.auditor.sweep.scheduler import Scheduler, once
from ulpcheck.backends.device import Device, DeviceArray, Function, Launch
from ulpcheck.backends.runner import Runner, Step, marker, run_steps
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.model.kernel import ARGUMENTS, Kernel
from ulpcheck.toolchain import nvrtc

BLOCK = 128
RUN = 32
FIXED_PLANES = 8  # LIMITS, in format.cuh

# A CPU's chunk stays in its second-level cache. A GPU's fills the chip, and so does the chunk of a
# Python callable, which costs time for each call.
CPU_CHUNK, CALLABLE_CHUNK, GPU_CHUNK = 1 << 12, 1 << 18, 1 << 22
CPU_BATCH, GPU_BATCH = 1 << 20, 1 << 28  # Inputs between two looks at Ctrl-C.
PRECHECK_FROM = 1 << 22  # In a smaller sweep nearly every run sets a record.


@once
def load(device: Device, source: str, entry: str) -> Function:
    module = nvrtc.compile_source(
        source, device_source.FLAGS, device.arch, cubin=device.backend == "cuda"
    )
    return device.load(module, entry)


def scrambling_stride(count: int) -> int:
    """Its multiples visit every number below `count`, far apart."""
    return next(s for s in range(int(count * 0.618) | 1, 2 * count + 2) if math.gcd(s, count) == 1)


@dataclass(frozen=True)
class Feed:
    """Inputs that the host copies in, and the device does not make."""

    count: int
    chunk: int
    fill: Callable[[DeviceArray, Sequence[DeviceArray]], Step]  # Given the cursor and arguments.


Inputs = Span | Boxes | Feed


@dataclass(frozen=True)
class Stages:
    kernel: Kernel
    device: Device
    runners: Sequence[Runner]
    reference: str
    scheduler: Scheduler
    _describers: list[Function] = field(default_factory=list)

    @property
    def on_gpu(self) -> bool:
        return self.device.backend == "cuda"

    def _generator(self, dtype: Dtype, entry: str) -> Function:
        return load(self.device, device_source.generator_source(dtype), entry)

    def _describer(self) -> Function:
        if not self._describers:  # A search asks in every round, and the source is slow to write.
            source = device_source.describer_source(self.kernel, self.reference)
            self._describers.append(load(self.device, source, "describe"))
        return self._describers[0]

    def _judge(self, part: Inputs) -> Function:
        kernel = self.kernel
        precheck = isinstance(part, Span) and part.count >= PRECHECK_FROM and kernel.dtype.bits < 64
        bounded = (
            device_source.bounded_metrics(kernel.builds)
            * precheck
            * (not device_source.limits_vary(kernel))
        )
        source = device_source.staged_source(
            kernel.dtype, self.on_gpu, self.scheduler.digest, bounded, RUN
        )
        return load(self.device, source, "judge")

    def _generate(
        self, part: Inputs, cursor: DeviceArray, args: Sequence[DeviceArray]
    ) -> list[Step]:
        if isinstance(part, Feed):
            return [part.fill(cursor, args)]
        steps: list[Step] = []
        for index, (dtype, out) in enumerate(
            zip(self.kernel.arguments.values(), args, strict=True)
        ):
            rest: tuple[DeviceArray, ...]
            if isinstance(part, Span):
                divisor = math.prod(part.sizes[index + 1 :])
                modulus = part.sizes[index] % (1 << 32) if index else 0
                # With a divisor past 32 bits, this argument has only one value.
                ratio = (1, 1) if divisor >> 32 else (divisor, modulus)
                rest = (np.uint64(part.starts[index]), *map(np.uint32, ratio))
            else:
                word = np.uint64 if dtype.bits == 64 else np.uint32
                sides = (
                    self.device.upload(t[index].astype(word)) for t in (part.starts, part.sizes)
                )
                rest = (*sides, np.uint32(part.shift), part.salt(index), np.uint32(index == 0))
            function = self._generator(dtype, "span" if isinstance(part, Span) else "boxes")
            last = np.uint32(part.count - 1)
            steps.append(Launch(function, len(out) // BLOCK, BLOCK, (cursor, out, last, *rest)))
        return steps

    def _chunk(self, part: Inputs) -> int:
        if isinstance(part, Feed):
            return part.chunk
        calls_python = any(runner.module is None for runner in self.runners)
        most = GPU_CHUNK if self.on_gpu else CALLABLE_CHUNK if calls_python else CPU_CHUNK
        if self.on_gpu and device_source.limits_vary(self.kernel):
            most //= 1 << len(self.kernel.builds).bit_length()
        return min(most, max(BLOCK * RUN, 1 << (part.count - 1).bit_length()))

    def _worker(
        self, part: Inputs, modes: Sequence[int], by_box: bool
    ) -> tuple[DeviceArray, list[Step], list[tuple[DeviceArray, DeviceArray]]]:
        """One thread's own cursor, its steps for a chunk, and each mode's tally and doubts."""
        kernel, device, chunk = self.kernel, self.device, self._chunk(part)
        chunks, grid = -(-part.count // chunk), chunk // BLOCK
        cursor = device.zeros(2, np.uint64)
        args = [device.zeros(chunk, dtype.unsigned) for dtype in kernel.arguments.values()]
        out = device.zeros(chunk, kernel.dtype.unsigned)
        varying = 4 * len(kernel.builds) * device_source.limits_vary(kernel)
        # Planes a power of two apart would compete for the same cache sets.
        stride = chunk + 80
        planes = device.zeros((FIXED_PLANES + varying) * stride, np.float64)
        facts = (
            planes,
            np.uint32(stride),
            *(device.zeros(chunk, t) for t in (np.uint64, np.uint32)),
        )
        box, cells = (0, 0), len(kernel.regimes) * kernel.x_dtype.binades
        if by_box and isinstance(part, Boxes):
            box, cells = (0xFFFFFFFF, part.shift), part.count >> part.shift
        order = map(np.uint64, (scrambling_stride(chunks), chunks, chunk))
        every_arg = (args * len(ARGUMENTS))[: len(ARGUMENTS)]
        describe = self._describer()
        steps = [
            Launch(self._generator(kernel.x_dtype, "advance"), 1, BLOCK, (cursor, *order)),
            *self._generate(part, cursor, args),
            Launch(describe, grid, BLOCK, (cursor, *every_arg, *facts, *map(np.uint32, box))),
        ]
        buffers = []
        for mode in modes:
            build = kernel.builds[mode]
            if build.source.has_lanes:
                fill = self._generator(kernel.dtype, "fill")
                steps.append(Launch(fill, grid, BLOCK, (out, np.uint64(marker(kernel.dtype)))))
            tally = device.zeros(cells * COLUMNS, np.uint64)
            doubts = device.zeros(len(kernel.regimes) * DOUBT_WORDS, np.uint32)
            limit_plane = np.uint32(FIXED_PLANES + 4 * mode if varying else 0)
            budgets = device.upload(device_source.budget_table(build))
            inputs = (cursor, np.uint32(part.count - 1), out, *facts, limit_plane)
            steps += [
                self.runners[mode].bind(args, out),
                Launch(self._judge(part), grid // RUN, BLOCK, (*inputs, tally, doubts, budgets)),
            ]
            buffers.append((tally, doubts))
        return cursor, steps, buffers

    def sweep(
        self, part: Inputs, modes: Sequence[int], by_box: bool = False
    ) -> list[list[TallyBuffers]]:
        """For each of `modes`, every worker's buffers."""
        device, chunk = self.device, self._chunk(part)
        chunks = -(-part.count // chunk)
        per_batch = max((GPU_BATCH if self.on_gpu else CPU_BATCH) // chunk, 1)
        batches = iter(range(0, chunks, per_batch))
        # Compile before taking a turn at the device.
        self._describer()
        self._judge(part)

        def work() -> list[TallyBuffers]:
            cursor, steps, buffers = self._worker(part, modes, by_box)
            for first in batches:
                cursor[0] = first
                repeat = min(per_batch, chunks - first)
                run_steps(device, steps, repeat)
                device.download(cursor)
                self.scheduler.advance(repeat * part.count / chunks * len(modes))
            return [TallyBuffers(*map(device.download, pair)) for pair in buffers]

        if self.on_gpu:
            with self.scheduler.staged_lock:
                return [[buffers] for buffers in work()]
        workers = self.scheduler.spread(work, -(-chunks // per_batch))
        return [list(buffers) for buffers in zip(*workers, strict=True)]
