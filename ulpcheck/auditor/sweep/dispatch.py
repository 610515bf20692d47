"""Takes a set of inputs through a kernel's modes and the fastest judge that can serve it."""

import functools
from collections.abc import Sequence

import numpy as np

from ulpcheck.auditor.inputs.plan import Boxes, Part, Points, Span, inputs_at
from ulpcheck.auditor.judge import device_source
from ulpcheck.auditor.judge.on_host import describe, judge, screen
from ulpcheck.auditor.judge.tallying import Screened, contest, join, screen_outputs
from ulpcheck.auditor.sweep.device_tally import read_books, read_scores
from ulpcheck.auditor.sweep.linked import compile_fused, same_bits, sweep_fused
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.auditor.sweep.staged import Stages
from ulpcheck.backends.device import Function
from ulpcheck.backends.runner import Runner, outputs
from ulpcheck.floats.dtypes import Array
from ulpcheck.model.kernel import Kernel

HOST_CHUNK = 1 << 16
DEVICE_FROM = 1 << 17  # NumPy judges fewer inputs than this sooner than a judge compiles.
FUSED_FROM = 1 << 26


class Sweeper:
    def __init__(self, kernel: Kernel, runners: Sequence[Runner], work: Scheduler) -> None:
        """There is a runner for each build."""
        self.kernel, self.runners, self.work = kernel, runners, work
        device = runners[0].judge_device
        shared = device and all(runner.judge_device is device for runner in runners)
        with work.host:
            reference = device_source.reference_source(kernel) if shared else None
        # None if only NumPy can judge this kernel.
        self.stages = (
            Stages(kernel, device, runners, reference, work) if device and reference else None
        )
        self.fused_function = functools.cache(self._load_fused)

    def sweep(self, part: Part, modes: Sequence[int]) -> list[Screened]:
        if isinstance(part, Points) or part.count < DEVICE_FROM or not self.stages:
            return self.on_host(part, modes)
        if isinstance(part, Span) and part.count >= FUSED_FROM and self.fused_function():
            fused = self.fused(part)
            return [fused[mode] for mode in modes]
        return self.staged(part, modes)

    def staged(self, part: Span | Boxes, modes: Sequence[int]) -> list[Screened]:
        assert self.stages
        return [
            read_books(self.kernel, part, self.runners[mode], books)
            for mode, books in zip(modes, self.stages.sweep(part, modes), strict=True)
        ]

    def _load_fused(self) -> Function | None:
        if not (self.stages and self.stages.on_gpu):
            return None
        device = self.stages.device
        module = compile_fused(self.kernel, device.arch, self.stages.reference, self.work)
        return (
            device.load(module, "ulpcheck_sweep")
            if module and same_bits(device, module, self.runners)
            else None
        )

    def fused(self, span: Span) -> list[Screened]:
        function = self.fused_function()
        assert self.stages and function
        with self.work.queue:
            books = sweep_fused(self.kernel, self.stages.device, function, span)
        self.work.advance(span.count * len(books))
        pairs = zip(self.runners, books, strict=True)
        return [read_books(self.kernel, span, runner, [own]) for runner, own in pairs]

    def on_host(self, part: Part, modes: Sequence[int]) -> list[Screened]:
        kernel = self.kernel
        so_far: list[list[Screened]] = [[] for _ in modes]
        for start in range(0, part.count, HOST_CHUNK):
            args = inputs_at(kernel, part, np.arange(start, min(start + HOST_CHUNK, part.count)))
            facts = describe(kernel, args, screen(kernel))
            for own, mode in zip(so_far, modes, strict=True):
                got = outputs(self.runners[mode], args, kernel.dtype)
                latest = screen_outputs(kernel, kernel.builds[mode], args, got, facts)
                own[:] = [join(kernel, [*own, latest])]
                self.work.advance(len(got))
        return [screened for (screened,) in so_far]

    def probe(self, boxes: Boxes, mode: int) -> tuple[Array, Array]:
        """Each box's witness ranks and their inputs' numbers, as [box, WITNESSES]."""
        kernel, count = self.kernel, boxes.count >> boxes.shift
        if self.stages:
            return read_scores(self.stages.sweep(boxes, [mode], by_box=True)[0], count)
        found = []
        step = max(HOST_CHUNK, 1 << boxes.shift)
        for start in range(0, boxes.count, step):
            numbers = np.arange(start, min(start + step, boxes.count))
            args = inputs_at(kernel, boxes, numbers)
            got = outputs(self.runners[mode], args, kernel.dtype)
            facts = describe(kernel, args, screen(kernel))
            verdicts = judge(kernel.dtype, kernel.builds[mode].budgets, facts, got)
            ranks, winners = contest(kernel, args[0], verdicts, (numbers - start) >> boxes.shift)
            found.append((ranks, (winners + start).astype(np.uint64)))
            self.work.advance(len(got))
        return np.concatenate([r for r, _ in found]), np.concatenate([n for _, n in found])
