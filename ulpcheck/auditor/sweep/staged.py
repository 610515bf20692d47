"""Sweeps on a device in stages: make a chunk of inputs, run each mode, describe, judge."""

import contextlib
import functools
import math
import queue
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ulpcheck.auditor.inputs.sets import Boxes, InputSet, Points, Span
from ulpcheck.auditor.judge.tallying import Screened
from ulpcheck.auditor.sweep import device_source
from ulpcheck.auditor.sweep.device_tally import (
    COLUMNS,
    DOUBT_WORDS,
    Results,
    TallyBuffers,
    read_scores,
    read_tally,
)
from ulpcheck.auditor.sweep.scheduler import Scheduler, once
from ulpcheck.backends.device import Device, DeviceArray, Function, Launch
from ulpcheck.backends.runner import Runner, Step, marker, run_steps
from ulpcheck.floats.dtypes import Array, Dtype
from ulpcheck.model.kernel import ARGUMENTS, Kernel
from ulpcheck.toolchain import nvrtc

BLOCK = 128
RUN = 32
FIXED_PLANES = 8  # LIMITS, in format.cuh

# The inputs in a chunk. A CPU's stay in its second-level cache, and a GPU's fill the chip. A step
# that Python takes costs time for each call, so it gets a large chunk too.
CPU_CHUNK, GPU_CHUNK = 1 << 12, 1 << 22
CALLABLE_CHUNK, COPIED_CHUNK = 1 << 18, 1 << 16
CPU_BATCH, GPU_BATCH = 1 << 20, 1 << 28  # Inputs between two looks at Ctrl-C.
# In a smaller sweep nearly every run has a new largest error, so a precheck would save nothing.
PRECHECK_FROM = 1 << 22

# One thread's own cursor, its steps for a chunk, and each mode's tally and doubts.
Worker = tuple[DeviceArray, list[Step], list[tuple[DeviceArray, DeviceArray]]]


@once
def load(device: Device, source: str, entry: str) -> Function:
    """Compiles one of the auditor's own CUDA kernels, and loads it on the device."""
    module = nvrtc.compile_source(
        source, device_source.FLAGS, device.arch, cubin=device.backend == "cuda"
    )
    return device.load(module, entry)


def scrambling_stride(count: int) -> int:
    """A stride whose multiples visit every number below `count`, far apart."""
    return next(s for s in range(int(count * 0.618) | 1, 2 * count + 2) if math.gcd(s, count) == 1)


def plane_stride(chunk: int) -> int:
    """Planes a power of two apart would compete for the same cache sets."""
    return chunk + 80


def _copy_chunk(cursor: Array, sources: Sequence[Array], targets: Sequence[Array]) -> Step:
    """A step that copies in the chunk at the cursor. The last one is padded with its last value."""

    def step() -> None:
        for source, target in zip(sources, targets, strict=True):
            chunk = source[int(cursor[1]) :][: len(target)]
            target[: len(chunk)], target[len(chunk) :] = chunk, chunk[-1]

    return step


def _drain(pending: queue.SimpleQueue[int]) -> Iterator[int]:
    """Takes items until the queue is empty. Other threads may be taking them too."""
    with contextlib.suppress(queue.Empty):
        while True:
            yield pending.get_nowait()


@dataclass(frozen=True)
class Stages:
    """Judges one kernel on a device.

    Points and recorded results are copied in, so they need a device whose arrays are NumPy's.
    """

    kernel: Kernel
    device: Device
    reference: str  # Its CUDA source.
    scheduler: Scheduler
    _describers: list[Function] = field(default_factory=list)

    @property
    def on_gpu(self) -> bool:
        return self.device.backend == "cuda"

    def screen(self, inputs: InputSet, by_mode: Mapping[int, Results]) -> list[Screened]:
        """Each of these modes' tally of the inputs, with its doubts."""
        buffers = self._sweep(inputs, by_mode, by_box=False)
        pairs = zip(by_mode.values(), buffers, strict=True)
        return [read_tally(self.kernel, inputs, results, own) for results, own in pairs]

    def probe(self, boxes: Boxes, mode: int, runner: Runner) -> tuple[Array, Array]:
        """Each box's witness ranks and their inputs' numbers, as [box, WITNESSES]."""
        (buffers,) = self._sweep(boxes, {mode: runner}, by_box=True)
        return read_scores(buffers, boxes.count >> boxes.shift)

    def _generator(self, dtype: Dtype, entry: str) -> Function:
        return load(self.device, device_source.generator_source(dtype), entry)

    def _describer(self) -> Function:
        if not self._describers:  # A search asks in every round, and the source is slow to write.
            source = device_source.describer_source(self.kernel, self.reference)
            self._describers.append(load(self.device, source, "describe"))
        return self._describers[0]

    def _judge(self, inputs: InputSet) -> Function:
        kernel = self.kernel
        precheck = (
            isinstance(inputs, Span)
            and inputs.count >= PRECHECK_FROM
            and kernel.dtype.bits in (16, 32)
            and not device_source.limits_vary(kernel)
        )
        bounded = device_source.bounded_metrics(kernel.builds) if precheck else 0
        source = device_source.staged_source(kernel.dtype, self.on_gpu, bounded, RUN)
        return load(self.device, source, "judge")

    def _generate(
        self, inputs: InputSet, cursor: DeviceArray, args: Sequence[DeviceArray]
    ) -> list[Step]:
        """The steps that fill `args` with the chunk of inputs at the cursor."""
        if isinstance(inputs, Points):
            return [_copy_chunk(cursor, inputs.args, args)]
        steps: list[Step] = []
        for index, (dtype, out) in enumerate(
            zip(self.kernel.arguments.values(), args, strict=True)
        ):
            rest: tuple[DeviceArray, ...]
            if isinstance(inputs, Span):
                divisor = math.prod(inputs.sizes[index + 1 :])
                modulus = inputs.sizes[index] % (1 << 32) if index else 0
                # With a divisor past 32 bits, this argument has only one value.
                ratio = (1, 1) if divisor >> 32 else (divisor, modulus)
                rest = (np.uint64(inputs.starts[index]), *map(np.uint32, ratio))
            else:
                word = np.uint64 if dtype.bits == 64 else np.uint32
                sides = (
                    self.device.upload(t[index].astype(word)) for t in (inputs.starts, inputs.sizes)
                )
                rest = (*sides, np.uint32(inputs.shift), inputs.salt(index), np.uint32(index == 0))
            function = self._generator(dtype, "span" if isinstance(inputs, Span) else "boxes")
            last = np.uint32(inputs.count - 1)
            steps.append(Launch(function, len(out) // BLOCK, BLOCK, (cursor, out, last, *rest)))
        return steps

    def _produce(
        self,
        mode: int,
        results: Results,
        cursor: DeviceArray,
        args: Sequence[DeviceArray],
        out: DeviceArray,
    ) -> list[Step]:
        """The steps that fill `out` with one mode's results for the chunk in `args`."""
        if isinstance(results, np.ndarray):
            return [_copy_chunk(cursor, [results], [out])]
        run = results.bind(args, out)
        if not self.kernel.builds[mode].source.has_lanes:
            return [run]
        # Such a kernel could skip an output, which the judge then knows by the marker.
        fill, mark = self._generator(self.kernel.dtype, "fill"), marker(self.kernel.dtype)
        return [Launch(fill, len(out) // BLOCK, BLOCK, (out, np.uint64(mark))), run]

    def _chunk(self, inputs: InputSet, by_mode: Mapping[int, Results]) -> int:
        """How many inputs go through the stages at a time."""
        if isinstance(inputs, Points):
            return COPIED_CHUNK
        runners = [each for each in by_mode.values() if not isinstance(each, np.ndarray)]
        calls_python = any(runner.module is None for runner in runners)
        most = GPU_CHUNK if self.on_gpu else CALLABLE_CHUNK if calls_python else CPU_CHUNK
        if self.on_gpu and device_source.limits_vary(self.kernel):
            most //= 1 << len(self.kernel.builds).bit_length()
        return min(most, max(BLOCK * RUN, 1 << (inputs.count - 1).bit_length()))

    @property
    def _batch(self) -> int:
        return GPU_BATCH if self.on_gpu else CPU_BATCH

    def _cursor(self, inputs: InputSet, chunk: int) -> tuple[DeviceArray, Launch]:
        """A new cursor, and the launch that moves it to the next chunk."""
        cursor, chunks = self.device.zeros(2, np.uint64), -(-inputs.count // chunk)
        order = map(np.uint64, (scrambling_stride(chunks), chunks, chunk))
        advance = self._generator(self.kernel.x_dtype, "advance")
        return cursor, Launch(advance, 1, BLOCK, (cursor, *order))

    @property
    def _cells(self) -> int:
        return len(self.kernel.regimes) * self.kernel.x_dtype.binades

    @functools.cached_property
    def _budget_tables(self) -> list[Array]:
        return [device_source.budget_table(build) for build in self.kernel.builds]

    def _tally(self, mode: int, cells: int) -> tuple[DeviceArray, DeviceArray, DeviceArray]:
        """An empty tally, empty queues of doubts, and the mode's budgets."""
        return (
            self.device.zeros(cells * COLUMNS, np.uint64),
            self.device.zeros(len(self.kernel.regimes) * DOUBT_WORDS, np.uint32),
            self.device.upload(self._budget_tables[mode]),
        )

    def _worker(self, inputs: InputSet, by_mode: Mapping[int, Results], by_box: bool) -> Worker:
        kernel, device, chunk = self.kernel, self.device, self._chunk(inputs, by_mode)
        (cursor, advance), grid = self._cursor(inputs, chunk), chunk // BLOCK
        args = [device.zeros(chunk, dtype.unsigned) for dtype in kernel.arguments.values()]
        out = device.zeros(chunk, kernel.dtype.unsigned)
        varying = 4 * len(kernel.builds) if device_source.limits_vary(kernel) else 0
        stride = plane_stride(chunk)
        planes = device.zeros((FIXED_PLANES + varying) * stride, np.float64)
        facts = (
            planes,
            np.uint32(stride),
            *(device.zeros(chunk, t) for t in (np.uint64, np.uint32)),
        )
        box, cells = (0, 0), self._cells
        if by_box and isinstance(inputs, Boxes):
            box, cells = (0xFFFFFFFF, inputs.shift), inputs.count >> inputs.shift
        # `describe` always takes four arrays, and reads only those that the kernel has.
        every_arg = [*args, *(args[0] for _ in ARGUMENTS[len(args) :])]
        describe = self._describer()
        steps = [
            advance,
            *self._generate(inputs, cursor, args),
            Launch(describe, grid, BLOCK, (cursor, *every_arg, *facts, *map(np.uint32, box))),
        ]
        buffers = []
        for mode, results in by_mode.items():
            tally, doubts, budgets = self._tally(mode, cells)
            limit_plane = np.uint32(FIXED_PLANES + 4 * mode if varying else 0)
            chunk_args = (cursor, np.uint32(inputs.count - 1), out, *facts, limit_plane)
            steps += [
                *self._produce(mode, results, cursor, args, out),
                Launch(
                    self._judge(inputs), grid // RUN, BLOCK, (*chunk_args, tally, doubts, budgets)
                ),
            ]
            buffers.append((tally, doubts))
        return cursor, steps, buffers

    def _sweep(
        self, inputs: InputSet, by_mode: Mapping[int, Results], *, by_box: bool
    ) -> list[list[TallyBuffers]]:
        """Every worker's buffers, for each mode. With `by_box`, a cell is a box."""
        device, chunk = self.device, self._chunk(inputs, by_mode)
        chunks = -(-inputs.count // chunk)
        per_batch = max(self._batch // chunk, 1)
        batches: queue.SimpleQueue[int] = queue.SimpleQueue()
        for first in range(0, chunks, per_batch):
            batches.put(first)
        # Compile before taking a turn at the device.
        self._describer()
        self._judge(inputs)

        def work() -> list[TallyBuffers]:
            cursor, steps, buffers = self._worker(inputs, by_mode, by_box)
            for first in _drain(batches):
                cursor[0] = first
                repeat = min(per_batch, chunks - first)
                run_steps(device, steps, repeat)
                device.download(cursor)
                self.scheduler.advance(repeat * inputs.count / chunks * len(by_mode))
            return [TallyBuffers(*map(device.download, pair)) for pair in buffers]

        if self.on_gpu:
            with self.scheduler.staged_lock:
                return [[buffers] for buffers in work()]
        workers = self.scheduler.spread(work, batches.qsize())
        return [list(buffers) for buffers in zip(*workers, strict=True)]
