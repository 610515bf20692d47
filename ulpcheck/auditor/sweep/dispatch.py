"""Takes a set of inputs through a kernel's modes and the fastest judge that can serve it."""

from collections.abc import Sequence

import numpy as np

from ulpcheck.auditor.inputs.sets import Boxes, InputSet, Points, Span, inputs_at
from ulpcheck.auditor.judge.on_host import describe, judge, screen
from ulpcheck.auditor.judge.tallying import Screened, join, pick_witnesses, screen_outputs
from ulpcheck.auditor.sweep import device_source
from ulpcheck.auditor.sweep.buffered import load_buffered, sweep_buffered
from ulpcheck.auditor.sweep.by_runs import RunStages, suits_runs
from ulpcheck.auditor.sweep.device_tally import TallyBuffers, read_tally
from ulpcheck.auditor.sweep.fused import can_fuse
from ulpcheck.auditor.sweep.linked import compile_linked, load_linked, sweep_linked
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.auditor.sweep.staged import Stages
from ulpcheck.backends.device import Function
from ulpcheck.backends.runner import Runner, outputs
from ulpcheck.floats.dtypes import Array
from ulpcheck.model.kernel import Kernel

HOST_CHUNK = 1 << 16
DEVICE_FROM = 1 << 17  # NumPy judges fewer inputs than this sooner than a judge compiles.
FUSED_FROM = 1 << 26
RUNS_FROM = 1 << 27  # A shorter sweep would not win back the time that its code takes to compile.


class Sweeper:
    """Sweeps one kernel. It has a runner for each of the kernel's builds."""

    def __init__(self, kernel: Kernel, runners: Sequence[Runner], scheduler: Scheduler) -> None:
        self.kernel, self.runners, self.scheduler = kernel, runners, scheduler
        device = runners[0].judge_device
        shared = device and all(runner.judge_device is device for runner in runners)
        with scheduler.python_lock:
            reference = device_source.reference_source(kernel) if shared else None
        # None if only NumPy can judge this kernel.
        self.stages = Stages(kernel, device, reference, scheduler) if device and reference else None
        # Not functools.cache: its cycle would keep the runners, and a callable's process, alive.
        self._linked: Function | None = None
        self._tried_linking = False

    def sweep(self, inputs: InputSet, modes: Sequence[int]) -> list[Screened]:
        """Each of these modes' tally of the inputs, with its doubts."""
        if isinstance(inputs, Points) or inputs.count < DEVICE_FROM or not self.stages:
            return self.on_host(inputs, modes)
        if isinstance(inputs, Span) and inputs.count >= FUSED_FROM:
            if self.linked_function():
                linked = self.linked(inputs)
                return [linked[mode] for mode in modes]
            if function := self.buffered_function():
                buffered = self.buffered(function, inputs)
                return [buffered[mode] for mode in modes]
        if isinstance(inputs, Span) and inputs.count >= RUNS_FROM and suits_runs(self.stages):
            return self.by_runs(inputs, modes)
        return self.staged(inputs, modes)

    def by_runs(self, span: Span, modes: Sequence[int]) -> list[Screened]:
        assert self.stages
        stages = RunStages(self.kernel, self.stages.device, self.stages.reference, self.scheduler)
        return stages.screen(span, {mode: self.runners[mode] for mode in modes})

    def staged(self, inputs: Span | Boxes, modes: Sequence[int]) -> list[Screened]:
        assert self.stages
        return self.stages.screen(inputs, {mode: self.runners[mode] for mode in modes})

    def linked_function(self) -> Function | None:
        """The linked sweep, loaded on first use. None if this kernel cannot have one."""
        if not self._tried_linking:
            self._linked, self._tried_linking = self._load_linked(), True
        return self._linked

    def _load_linked(self) -> Function | None:
        if not (self.stages and self.stages.on_gpu):
            return None
        device = self.stages.device
        module = compile_linked(self.kernel, device.arch, self.stages.reference, self.scheduler)
        return load_linked(device, module, self.runners) if module else None

    def linked(self, span: Span) -> list[Screened]:
        function = self.linked_function()
        assert self.stages and function
        with self.scheduler.linked_slots:
            buffers = sweep_linked(self.kernel, self.stages.device, function, span)
        self.scheduler.advance(span.count * len(buffers))
        return self._read(span, buffers)

    def buffered_function(self) -> Function | None:
        """The buffered sweep, or None if this kernel cannot have one."""
        stages = self.stages
        if not (stages and stages.on_gpu and can_fuse(self.kernel)):
            return None
        return load_buffered(self.kernel, stages.device, stages.reference, self.scheduler)

    def buffered(self, function: Function, span: Span) -> list[Screened]:
        assert self.stages
        kernel, device, scheduler = self.kernel, self.stages.device, self.scheduler
        with scheduler.staged_lock:
            buffers = sweep_buffered(kernel, device, function, span, self.runners, scheduler)
        return self._read(span, buffers)

    def _read(self, span: Span, buffers: Sequence[TallyBuffers]) -> list[Screened]:
        pairs = zip(self.runners, buffers, strict=True)
        return [read_tally(self.kernel, span, runner, [own]) for runner, own in pairs]

    def on_host(self, inputs: InputSet, modes: Sequence[int]) -> list[Screened]:
        """Sweeps with NumPy's judge, a chunk at a time."""
        kernel = self.kernel
        so_far: list[list[Screened]] = [[] for _ in modes]
        for start in range(0, inputs.count, HOST_CHUNK):
            args = inputs_at(
                kernel, inputs, np.arange(start, min(start + HOST_CHUNK, inputs.count))
            )
            facts = describe(kernel, args, screen(kernel))
            for own, mode in zip(so_far, modes, strict=True):
                got = outputs(self.runners[mode], args, kernel.dtype)
                latest = screen_outputs(kernel, kernel.builds[mode], args, got, facts)
                own[:] = [join(kernel, [*own, latest])]
                self.scheduler.advance(len(got))
        return [screened for (screened,) in so_far]

    def probe(self, boxes: Boxes, mode: int) -> tuple[Array, Array]:
        """Each box's witness ranks and their inputs' numbers, as [box, WITNESSES]."""
        kernel = self.kernel
        if self.stages:
            return self.stages.probe(boxes, mode, self.runners[mode])
        found = []
        step = max(HOST_CHUNK, 1 << boxes.shift)
        for start in range(0, boxes.count, step):
            numbers = np.arange(start, min(start + step, boxes.count))
            args = inputs_at(kernel, boxes, numbers)
            got = outputs(self.runners[mode], args, kernel.dtype)
            facts = describe(kernel, args, screen(kernel))
            verdicts = judge(kernel.dtype, kernel.builds[mode].budgets, facts, got)
            ranks, winners = pick_witnesses(
                kernel, args[0], verdicts, (numbers - start) >> boxes.shift
            )
            found.append((ranks, (winners + start).astype(np.uint64)))
            self.scheduler.advance(len(got))
        return np.concatenate([r for r, _ in found]), np.concatenate([n for _, n in found])
