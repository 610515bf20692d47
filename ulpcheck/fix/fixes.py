"""Finds a fix for each kernel that fails, and says what it costs."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from ulpcheck.auditor.audit import audit_kernels
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.backends.cuda import Gpu
from ulpcheck.errors import UsageError
from ulpcheck.explain.listing import listing
from ulpcheck.explain.speed import Gain, measure
from ulpcheck.fix.languages import LANGUAGES
from ulpcheck.fix.mend import Audited, mend
from ulpcheck.fix.simplify import with_c_functions
from ulpcheck.fix.trials import Bench, Progress
from ulpcheck.floats.dtypes import F32, F64
from ulpcheck.formula.expression import Expression
from ulpcheck.formula.parser import parse
from ulpcheck.formula.terms import Term, to_term
from ulpcheck.frontends.builder import Builder
from ulpcheck.frontends.protocol import HasPtx
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import Report, Result

MOST_STEPS = 200  # Of a formula that is worth rewriting. No one would read a longer fix.


class Outcome(StrEnum):
    ALREADY_PASSES = "already passes"
    MENDED = "mended"
    IMPROVED = "improved"  # It still fails somewhere.
    NOT_FOUND = "nothing better"
    NO_FORMULA = "no formula"
    OTHER_LANGUAGE = "other language"
    OTHER_DTYPE = "other dtype"
    ROW_KERNEL = "row kernel"


@dataclass(frozen=True)
class Cost:
    """What the fix costs in one mode."""

    mode: str
    instructions_before: int  # Floating-point instructions in the PTX, in all of its branches.
    instructions_after: int
    speedup: Gain | None  # Of the fix over the kernel. It is measured only on a GPU.


@dataclass(frozen=True)
class Fix:
    """The answer for one kernel at one dtype. Only two of the outcomes come with code."""

    kernel: Kernel
    outcome: Outcome
    before: tuple[Result, ...]
    after: tuple[Result, ...] = ()
    code: str = ""
    changes: tuple[str, ...] = ()  # The kinds of change that the code has.
    float64: bool = False  # It had to resort to float64.
    without_float64: Audited | None = None  # Then, the best code that does without.
    costs: tuple[Cost, ...] = ()

    @property
    def results(self) -> tuple[Result, ...]:
        """The audit of the code, or of the kernel if there is none."""
        return self.after or self.before

    @property
    def passed(self) -> bool:
        return all(result.passed for result in self.results)

    @property
    def exhaustive(self) -> bool:
        return all(result.exhaustive for result in self.results)


def _own_formula(kernel: Kernel) -> Expression | None:
    build = kernel.builds[0]
    try:
        text = build.source.default_reference(
            kernel.name, kernel.dtype, kernel.arguments, build.mode
        )
    except UsageError:  # The code has no formula.
        return None
    return parse(text, tuple(kernel.arguments)) if text else None


def _seeds(kernel: Kernel) -> list[Term]:
    """The formulas to start from: the reference's and the code's own."""
    formulas = (kernel.reference.as_written().expression, _own_formula(kernel))
    usable = (each for each in formulas if each and len(each.steps) <= MOST_STEPS)
    return list(dict.fromkeys(with_c_functions(to_term(each)) for each in usable))


def _changes(kernel: Kernel, found: Audited) -> tuple[str, ...]:
    program, style = found.trial.program, found.trial.style
    kinds = [kind for piece in program.pieces for kind in piece.kinds]
    extras = {
        "a branch": bool(program.thresholds),
        "forms that fast math leaves alone": bool(style.precise),
        "steps that keep subnormals": bool(style.unflushed) or style.unflushed_conversions,
        "float32 for 16-bit steps": style.dtype is F32 and kernel.dtype.bits == 16,
        "float64": style.dtype is F64 and kernel.dtype is not F64,
    }
    kinds += [name for name, applies in extras.items() if applies]
    return tuple(dict.fromkeys(kinds)) or ("the plain formula, with library functions",)


def _costs(bench: Bench, after: Sequence[Result]) -> list[Cost]:
    device, costs = bench.builder.backend.device, []
    for pair in zip(bench.before, after, strict=True):
        builds = [result.build for result in pair]
        if not all(isinstance(build.source, HasPtx) for build in builds):
            continue
        if not bench.builder.runner(bench.kernel, builds[0]).module:  # Metal on a Mac has no PTX.
            continue
        old, new = (
            sum(use.count for use in listing(bench.kernel, build, device.arch)) for build in builds
        )
        speedup = None
        if isinstance(device, Gpu):
            was, now = measure(bench.kernel, builds, device, bench.scheduler)
            speedup = now.over(was)
        costs.append(Cost(pair[0].mode, old, new, speedup))
    return costs


def _fix(
    kernel: Kernel,
    before: tuple[Result, ...],
    builder: Builder,
    scheduler: Scheduler,
    progress: Progress | None,
) -> Fix:
    language = LANGUAGES.get(kernel.builds[0].source.LANGUAGE)
    dtypes = (kernel.dtype, *kernel.arguments.values())
    if all(result.passed for result in before):
        return Fix(kernel, Outcome.ALREADY_PASSES, before)
    if kernel.rows:
        return Fix(kernel, Outcome.ROW_KERNEL, before)
    if language is None:
        return Fix(kernel, Outcome.OTHER_LANGUAGE, before)
    if not kernel.dtype.is_float or any(dtype.name not in language.types for dtype in dtypes):
        return Fix(kernel, Outcome.OTHER_DTYPE, before)
    seeds = _seeds(kernel)
    if not seeds:
        return Fix(kernel, Outcome.NO_FORMULA, before)
    bench = Bench(kernel, before, language, builder, scheduler, progress)
    found, narrow = mend(bench, seeds)
    if found is None:
        return Fix(kernel, Outcome.NOT_FOUND, before)
    return Fix(
        kernel,
        Outcome.MENDED if found.passed else Outcome.IMPROVED,
        before,
        found.results,
        found.trial.code,
        _changes(kernel, found),
        float64=found.trial.style.dtype is F64 and F64 not in dtypes,
        without_float64=narrow,
        costs=tuple(_costs(bench, found.results)),
    )


def fix_kernels(
    kernels: Sequence[Kernel], builder: Builder, threads: int | None, progress: Progress | None
) -> tuple[Report, list[Fix]]:
    """The usual audit of the kernels as they stand, and a fix for each."""
    scheduler = Scheduler(threads, progress)
    report = audit_kernels(kernels, builder, scheduler)
    fixes = []
    for kernel in kernels:
        before = tuple(result for result in report.results if result.definition is kernel)
        fixes.append(_fix(kernel, before, builder, scheduler, progress))
    return report, fixes
