"""Takes a kernel's steps again on the emulator, to see the value that each has at one input."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ulpcheck.backends.device import Launch
from ulpcheck.backends.emulator.device import Emulator
from ulpcheck.explain.origins import exact
from ulpcheck.floats.dtypes import DTYPES, Array
from ulpcheck.frontends.lifting import FORMULA_ARCH, debug_build_of, lift_entry
from ulpcheck.model.formula import CONDITION, Formula, Operation
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.origin import TracedStep
from ulpcheck.model.result import Example
from ulpcheck.ptx.replay import ENTRY, Fusion, possible_fusions, replay_ptx
from ulpcheck.reference import balls
from ulpcheck.reference.balls import Value
from ulpcheck.toolchain.nvrtc import Module

_THREADS = 256  # Each tries one choice of the sums to fuse.


@dataclass(frozen=True)
class Replay:
    """The value of each step at one input. Its methods need `working_precision`."""

    formula: Formula
    got: tuple[float, ...]
    fusions: tuple[Fusion, ...]  # Those that were made.

    def fusion(self, index: int) -> Fusion | None:
        return next((own for own in reversed(self.fusions) if own.sum == index), None)

    def exact_step(self, index: int, values: Sequence[Value]) -> Value:
        """The exact result of one step, if the earlier ones have these values."""
        steps = self.formula.steps
        if steps[index].op == "variable":
            return balls.from_float(self.got[index])
        operands = [values[at] for at in steps[index].operands]
        if fusion := self.fusion(index):
            product = self.exact_step(fusion.product, values)
            negative = balls.apply("negative", (product,))
            operands[fusion.position] = negative if fusion.negated else product
        return exact.apply(steps[index], operands)

    def as_computed(self) -> list[Value]:
        return [balls.from_float(value) for value in self.got]

    def all_exact(self) -> list[Value]:
        values: list[Value] = []
        for index in range(len(self.got)):
            values.append(self.exact_step(index, values))
        return values

    def changed(self, values: Sequence[Value], index: int, value: Value) -> list[Value]:
        """The values with another for one step, and the steps that depend on it exact."""
        found, moved = list(values), {index}
        found[index] = value
        for at in range(index + 1, len(found)):
            if moved.intersection(self.formula.steps[at].operands):
                found[at] = self.exact_step(at, found)
                moved.add(at)
        return found

    def taken(self) -> list[int]:
        """The steps that this input takes, which leaves out the other side of each branch."""
        used = {len(self.got) - 1}
        for index in reversed(range(len(self.got))):
            step = self.formula.steps[index]
            if index in used and step.op == "where":
                test, yes, no = step.operands
                used |= {test, yes if self.got[test] else no}
            elif index in used:
                used.update(step.operands)
        return sorted(used)

    def _factors(self, index: int) -> tuple[int, float, float] | None:
        fusion = self.fusion(index)
        if fusion is None:
            return None
        a, b = (self.got[at] for at in self.formula.steps[fusion.product].operands)
        return fusion.position, -a if fusion.negated else a, b

    def _shown_operands(self, step: Operation) -> tuple[int, ...]:
        """A step's operands. The conversion that ends a function of halves shows the function's."""
        if step.op == "convert" and step.written[:1].isalpha():
            inner = self.formula.steps[step.operands[0]]
            if (inner.written, inner.location) == (step.written, step.location):
                return inner.operands
        return step.operands

    def traced(self, index: int, all_exact: Sequence[Value]) -> TracedStep:
        step, computed = self.formula.steps[index], self.as_computed()
        operands = self._shown_operands(step)
        return TracedStep(
            step,
            tuple(self.got[at] for at in operands),
            tuple(self.formula.steps[at].dtype for at in operands),
            self.got[index],
            exact.to_decimal(self.exact_step(index, computed)),
            exact.to_decimal(all_exact[index]),
            exact.ulps(computed[index], all_exact[index], step.dtype),
            fused=self._factors(index),
        )


def _value(step: Operation, word: int) -> float:
    if step.dtype == CONDITION:
        return float(word)
    dtype = DTYPES[step.dtype]
    return float(dtype.widen(word % (1 << dtype.bits)))


def _switches(count: int) -> Array:
    """Which sums each thread fuses. The first fuses all, as a compiler usually does."""
    if 2**count <= _THREADS:
        every = np.array(list(itertools.product((1, 0), repeat=count)), np.uint64)
        return every[np.arange(_THREADS) % len(every)]
    found = (np.random.default_rng(0).random((_THREADS, count)) < 0.8).astype(np.uint64)
    found[0], found[1] = 1, 0
    return found


class Replayer:
    """Replays one kernel in one mode. Making one raises NoFormula if its code has none."""

    def __init__(self, kernel: Kernel, build: Build) -> None:
        debug = debug_build_of(kernel, build)
        self.formula = lift_entry(debug, build.source, kernel.dtype, kernel.arguments)
        self._kernel = kernel
        self._fusions = possible_fusions(self.formula)
        self._device = Emulator(FORMULA_ARCH)
        ptx = replay_ptx(self.formula, list(kernel.arguments), debug.ptx)
        self._function = self._device.load(Module(ptx, arch=FORMULA_ARCH), ENTRY)

    def replay(self, example: Example) -> Replay:
        """The steps of an example, with the sums fused that bring the result nearest to its own."""
        steps, device, dtype = self.formula.steps, self._device, self._kernel.dtype
        switches = _switches(len(self._fusions))
        arguments = np.tile(np.array(example.witness.input, np.uint64), (_THREADS, 1))
        inputs = device.upload(np.hstack([arguments, switches]))
        results = device.zeros(_THREADS * len(steps), np.uint64)
        device.run([Launch(self._function, 1, _THREADS, (inputs, results))])
        words = device.download(results).reshape(_THREADS, len(steps))
        last, real = words[:, -1].astype(dtype.unsigned), np.array([example.witness.got])
        gaps = np.abs(dtype.ordinal(last).astype(object) - dtype.ordinal(real).astype(object))
        best = int(np.argmin(np.where(dtype.differ(last, real.astype(dtype.unsigned)), gaps, 0)))
        return Replay(
            self.formula,
            tuple(map(_value, steps, words[best].tolist())),
            tuple(itertools.compress(self._fusions, switches[best])),
        )
