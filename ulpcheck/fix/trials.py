"""Compiles a program in the kernel's own modes, and runs it on the probe."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ulpcheck.auditor.judge.on_host import judge
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.backends.runner import outputs
from ulpcheck.fix.branches import Program, errors_of
from ulpcheck.fix.code import NAME, Style, write
from ulpcheck.fix.languages import Language
from ulpcheck.fix.machine import ARITHMETIC, Machine, loss
from ulpcheck.fix.probe import Probe
from ulpcheck.floats.dtypes import F32, F64
from ulpcheck.formula.terms import Term
from ulpcheck.frontends.builder import Builder
from ulpcheck.frontends.table import FRONT_ENDS
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.result import Result

# The probe is small, so an error above this share of the budget may well be over it elsewhere.
SAFE_SHARE = 0.8

Progress = Callable[..., None]  # Takes the work done and expected, and perhaps what they count.


@dataclass(frozen=True)
class Trial:
    """How the compiled code of one program did on the probe."""

    program: Program
    style: Style
    code: str
    failing: float  # The weighted loss, over all modes. It is 0 if every input passed.
    worst: float  # The largest error of an input that passed, as a share of its budget.
    regresses: bool  # It fails in a regime that passed before.


def with_code(kernel: Kernel, code: str) -> Kernel:
    """The kernel with the function `fixed` for its source, and all else as it was."""
    call = f"{NAME}({', '.join(kernel.arguments)})"

    def rebuilt(build: Build) -> Build:
        old = build.source
        (kind,) = (k for k in FRONT_ENDS if (k.LANGUAGE, k.CHOSEN_BY) == (old.LANGUAGE, "expr"))
        keys = {"expr": call, "code": code}
        if "compiler" in old.KEYS:
            keys["compiler"] = old.given("compiler")
        return dataclasses.replace(build, source=kind(**keys))  # type: ignore[arg-type]

    return dataclasses.replace(kernel, builds=tuple(map(rebuilt, kernel.builds)))


@dataclass(frozen=True)
class Bench:
    """All that trying a program on one kernel needs."""

    kernel: Kernel
    before: Sequence[Result]  # One for each of the kernel's modes.
    language: Language
    builder: Builder
    scheduler: Scheduler
    progress: Progress | None

    def note_search(self, tried: int, most: float) -> None:
        if self.progress:
            self.progress(tried, most, "rewrites tried")

    @property
    def flushing(self) -> list[Build]:
        """The modes that flush float32 subnormals."""
        return [build for build in self.kernel.builds if self.language.flushes(build.mode)]

    def run(self, probe: Probe, program: Program, style: Style) -> Trial:
        code = write(self.kernel, self.language, program, style)
        kernel = with_code(self.kernel, code)
        runners = self.scheduler.map(lambda b: self.builder.runner(kernel, b), kernel.builds)
        total, worst, regresses = 0.0, 0.0, False
        for build, runner, before in zip(self.kernel.builds, runners, self.before, strict=True):
            got = outputs(runner, probe.args, kernel.dtype)
            fails = judge(kernel.dtype, build.budgets, probe.facts, got).failing
            errors = probe.errors(kernel.dtype.widen(got), build in self.flushing)
            total += float(loss(np.where(fails, np.fmax(errors, 1.01), 0), probe)[0].sum())
            worst = max(worst, float(errors[errors <= 1].max(initial=0)))
            failed = {kernel.regimes[index].name for index in np.unique(probe.facts.regime[fails])}
            regresses |= any(own.passed and own.name in failed for own in before.regimes)
            self.scheduler.advance(len(got))
        return Trial(program, style, code, total, worst, regresses)

    def careful_style(self, machine: Machine, program: Program) -> Style:
        """The style in which fast math changes none of the program's steps that matter."""
        if machine.dtype is F64:
            keeps = bool(self.language.unflushed and self.flushing)
            return Style(F64, unflushed_conversions=keeps)
        used = {part.op for part in program.parts if part.varies}
        precise = frozenset(used & self.language.precise.keys())
        return Style(F32, precise, self._unflushed(machine.probe, program))

    def _unflushed(self, probe: Probe, program: Program) -> frozenset[Term]:
        """The fewest steps that must keep subnormals, by the model."""
        if not (self.language.unflushed and self.flushing):
            return frozenset()

        def failing(kept: frozenset[Term]) -> float:
            errors = errors_of(Machine(probe, F32, True, kept), program)
            return float(loss(errors, probe)[0].sum())

        steps = [part for part in program.parts if part.op in ARITHMETIC and part.varies]
        kept = frozenset(steps)
        least = failing(kept)
        if failing(frozenset()) <= least * 1.25:
            return frozenset()
        for step in steps:
            if failing(kept - {step}) <= least * 1.02:
                kept -= {step}
        return kept

    def plainest(self, probe: Probe, careful: Trial) -> Trial:
        """The same program without each special spelling that it does as well without."""

        def serves(other: Trial) -> bool:
            as_good = other.failing <= careful.failing * 1.02 and not other.regresses
            return as_good and (
                careful.failing > 0 or other.worst <= max(careful.worst, SAFE_SHARE)
            )

        def without(trial: Trial, **changes: object) -> Trial:
            style = dataclasses.replace(trial.style, **changes)  # type: ignore[arg-type]
            other = trial if style == trial.style else self.run(probe, trial.program, style)
            return other if serves(other) else trial

        best = without(careful, unflushed_conversions=False)
        best = without(best, precise=frozenset())
        for op in sorted(best.style.precise) if len(best.style.precise) > 1 else ():
            best = without(best, precise=best.style.precise - {op})
        return best
