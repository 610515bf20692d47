"""Sweeps consecutive float32 inputs on the emulator, in stages that each take a run at a time."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from ulpcheck.auditor.inputs.sets import InputSet, Span
from ulpcheck.auditor.sweep import device_source
from ulpcheck.auditor.sweep.device_tally import Results
from ulpcheck.auditor.sweep.staged import FIXED_PLANES, Stages, Worker, load, plane_stride
from ulpcheck.backends.device import Function, Launch
from ulpcheck.backends.runner import Step

RUN, WARP = 128, 32
BATCH = 1 << 22  # Python binds the launches anew for each, which takes about a millisecond.
_NOTES = 14  # Notes::Name, in runs.cuh


def suits_runs(stages: Stages) -> bool:
    """Whether a span of this kernel, on this device, can be swept by runs."""
    kernel = stages.kernel
    has_bounds = device_source.bounded_metrics(kernel.builds) > 0
    fixed = not device_source.limits_vary(kernel)
    return not stages.on_gpu and device_source.is_unary_f32(kernel) and has_bounds and fixed


def _hot(step: Step) -> Step:
    return dataclasses.replace(step, is_hot=True) if isinstance(step, Launch) else step


class RunStages(Stages):
    """Stages for a span. They leave out what a precheck has no need of, until it fails."""

    @property
    def _batch(self) -> int:
        return BATCH

    def _describer(self) -> Function:
        source = device_source.run_describer_source(self.kernel, self.reference, RUN)
        return load(self.device, source, "describe")

    def _precheck(self) -> Function:
        bounded = device_source.bounded_metrics(self.kernel.builds)
        source = device_source.run_judge_source(bounded, RUN)
        return load(self.device, source, "precheck")

    def _judge(self, inputs: InputSet) -> Function:
        source = device_source.run_judge_source(0, RUN)
        return load(self.device, source, "judge")

    def _worker(self, inputs: InputSet, by_mode: Mapping[int, Results], by_box: bool) -> Worker:
        assert isinstance(inputs, Span)
        device, chunk = self.device, self._chunk(inputs, by_mode)
        cursor, advance = self._cursor(inputs, chunk)
        runs, stride, last = chunk // RUN, plane_stride(chunk), np.uint32(inputs.count - 1)
        x, scratch = device.zeros(chunk, np.uint32), device.zeros(1, np.uint32)
        planes = device.zeros(FIXED_PLANES * stride, np.float64)
        facts = (planes, np.uint32(stride), device.zeros(_NOTES * runs, np.uint32))
        keys, tags = device.zeros(chunk, np.uint64), device.zeros(chunk, np.uint32)

        def for_each_run(function: Function, *args: object) -> Launch:
            return Launch(function, runs // WARP, WARP, (cursor, *args))

        origin = np.uint32(inputs.starts[0])
        describe = for_each_run(self._describer(), origin, last, x, *facts, keys, tags)
        steps: list[Step] = [advance, _hot(describe)]
        earlier, buffers = np.uint64(0), []
        for mode, results in by_mode.items():
            out = device.zeros(chunk, np.uint32)
            tally, doubts, budgets = self._tally(mode, self._cells)
            shared = (x, out, *facts, tally, budgets)
            steps += [
                *map(_hot, self._produce(mode, results, cursor, [x], out)),
                _hot(for_each_run(self._precheck(), *shared, earlier, scratch)),
                for_each_run(self._judge(inputs), *shared, doubts, last, keys, tags),
            ]
            buffers.append((tally, doubts))
            earlier = out
        return cursor, steps, buffers
