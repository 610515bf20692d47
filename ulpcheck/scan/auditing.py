"""Audits some functions of one unit, which are compiled together."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ulpcheck.auditor.audit import audit_kernel
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.config.file import Declaration
from ulpcheck.config.resolve import resolve
from ulpcheck.config.settings import Settings, read_settings
from ulpcheck.errors import UlpcheckError, UsageError
from ulpcheck.frontends.builder import open_builder
from ulpcheck.frontends.protocol import compile_kernel
from ulpcheck.frontends.table import FRONT_ENDS
from ulpcheck.model.flags import without_math_switches
from ulpcheck.model.formula import Formula
from ulpcheck.model.formula_text import numpy_text
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.location import Location
from ulpcheck.model.result import Result, Skipped
from ulpcheck.model.scan import AuditedFunction
from ulpcheck.model.source import Mode
from ulpcheck.scan import findings
from ulpcheck.scan.calls import Call
from ulpcheck.scan.languages import LANGUAGES
from ulpcheck.scan.reasons import is_compile_error, reason_for
from ulpcheck.scan.targets import Target
from ulpcheck.scan.trials import Trials
from ulpcheck.scan.units import Unit
from ulpcheck.toolchain.assembled import allows_fusion
from ulpcheck.toolchain.assembler import list_together

# Few enough for NumPy to judge, which spares compiling a judge for each reference. Every input of
# a 16-bit function is still tried.
SAMPLES = 1 << 14


@dataclass(frozen=True)
class Options:
    """What a scan was asked for, as a worker is handed it."""

    keys: Mapping[str, Any]  # Those of the budget and the coverage.
    backend: str
    arch: str
    keeps_tallies: bool  # Only plots need them, and those of one result may take megabytes.
    command_words: tuple[str, ...] = ()  # What a printed command needs to run as the scan did.


@dataclass(frozen=True)
class Outcome:
    """What became of one target. Overloads that are called alike make it several functions."""

    functions: tuple[AuditedFunction, ...] = ()
    skipped: tuple[Skipped, ...] = ()


@dataclass(frozen=True)
class _Ready:
    """A call whose formula is known, and whose launch has been tried."""

    keys: Mapping[str, Any]
    location: Location


@dataclass(frozen=True)
class _Audit:
    ready: _Ready
    kernel: Kernel  # As it would be compiled alone.
    results: Sequence[Result]  # One for each mode.


def _narrows_an_argument(formula: Formula) -> bool:
    """Whether the code converts an argument that is a double to float."""
    steps = formula.steps
    return any(
        (step.op, step.dtype) == ("convert", "f32") and (own.op, own.dtype) == ("variable", "f64")
        for step in steps
        for own in (steps[at] for at in step.operands)
    )


class _Auditor:
    def __init__(self, unit: Unit, targets: Sequence[Target], options: Options) -> None:
        self._unit, self._options = unit, options
        # Fast math changes how the code rounds, and not what it means.
        first = unit.modes[0]
        plain = without_math_switches(first.flags)
        self._plain = first if plain == first.flags else Mode("precise", plain, first.defines)
        self._builder = open_builder(options.backend, options.arch)
        # A launch that is guessed wrong could leave a GPU unusable.
        on_emulator = self._builder.backend.device.backend == "emulator"
        self._emulator = self._builder if on_emulator else open_builder("emulator", options.arch)
        modes = list(dict.fromkeys([self._plain, *unit.modes]))
        self._drafts = {}
        for call in (call for target in targets for call in target.calls):
            with contextlib.suppress(UlpcheckError):  # It is raised again in its own turn.
                self._drafts[id(call)] = [
                    self._resolved("", call.keys(call.launches[0]), [mode]) for mode in modes
                ]
        drafts = [kernel for own in self._drafts.values() for kernel in own]
        self._together = LANGUAGES[unit.language].together(drafts)
        # A call that has no formula is left out of the compiles that are still to come.
        self._trials: dict[int, Trials | UsageError] = {}
        for target in targets:
            for call in target.calls:
                try:
                    self._trials[id(call)] = Trials(
                        call, functools.partial(self._draft, target.name)
                    )
                except Exception as error:
                    self._trials[id(call)] = self._given_up(call, error)
        if on_emulator:
            calls = (call for target in targets for call in target.calls)
            self._list_machine_code(list(filter(self._has_formula, calls)))

    def _has_formula(self, call: Call) -> bool:
        return isinstance(self._trials[id(call)], Trials)

    def _given_up(self, call: Call, error: Exception) -> UsageError:
        for kernel in self._drafts.get(id(call), ()):
            self._together.drop(kernel)
        return reason_for(error)

    def _list_machine_code(self, calls: Sequence[Call]) -> None:
        """Disassemble the kernels all at once, as the emulator would otherwise do for each."""
        arch, texts = self._options.arch, defaultdict(list)
        for kernel in (own for call in calls for own in self._drafts.get(id(call), ())):
            if kernel.builds[0].mode in self._unit.modes:
                with contextlib.suppress(UlpcheckError):
                    build = self._together.joined(kernel.builds[0])
                    module = compile_kernel(kernel, build, arch)
                    texts[allows_fusion(module)].append(module.ptx)
        for fuses, own in texts.items():
            with contextlib.suppress(UlpcheckError):
                list_together(own, arch, fuses)

    def _resolved(self, name: str, keys: Mapping[str, Any], modes: Sequence[Mode]) -> Kernel:
        """The kernel with these keys. One that has no `ref` yet is only to be compiled and run."""
        table = {**self._unit.keys, "ref": "x", **keys, "mode": [mode.name for mode in modes]}
        declaration = Declaration(name, read_settings(table, FRONT_ENDS, "The scan"))
        no_options = Settings(front_ends=FRONT_ENDS)
        (kernel,) = resolve(declaration, no_options, {mode.name: mode for mode in modes})
        return kernel

    def _joined(self, kernel: Kernel) -> Kernel:
        return replace(kernel, builds=tuple(map(self._together.joined, kernel.builds)))

    def _draft(self, name: str, keys: Mapping[str, Any]) -> Kernel:
        return self._joined(self._resolved(name, keys, [self._plain]))

    def _prepare(self, target: Target, call: Call) -> _Ready | UsageError:
        """The keys that audit a call against its formula, or why there are none."""
        trials = self._trials[id(call)]
        if isinstance(trials, UsageError):
            return trials
        try:
            keys, formula = trials.settle(self._emulator)
            is_template = any(other.dtype != call.dtype for other in target.calls)
            if is_template and call.dtype == "f64" and _narrows_an_argument(formula):
                raise UsageError("It computes in float, so it is taken not to be meant for double.")
            used = (d for d in call.definitions for s in formula.steps if d.holds(s.location))
            location = next(used, call.definitions[0]).location
            return _Ready({**keys, "ref": numpy_text(formula)}, location)
        except Exception as error:
            return self._given_up(call, error)

    def _audit(self, name: str, ready: _Ready) -> _Audit:
        keys = {"samples": SAMPLES, "search": 0, **self._options.keys, **ready.keys}
        kernel = replace(self._resolved(name, keys, self._unit.modes), reference_is_formula=True)
        words = (*kernel.origin.words, *self._options.command_words)
        kernel = replace(kernel, origin=replace(kernel.origin, words=words))
        is_complete = len(kernel.arguments) == 1 and kernel.x_dtype.bits <= 16
        extra = None if is_complete else findings.everyday_inputs
        results = audit_kernel(self._joined(kernel), self._builder, Scheduler(1), extra)
        return _Audit(ready, kernel, self._builder.report(results).results)

    def _slimmed(self, result: Result) -> Result:
        slim = replace(result, singled_out=None, other_finds=None)
        if self._options.keeps_tallies:
            return slim
        return replace(slim, swept=result.swept.emptied(), found=result.swept.emptied())

    def _function(self, name: str, location: Location, audits: Sequence[_Audit]) -> AuditedFunction:
        finding = findings.find([each for own in audits for each in own.results], self._builder)
        # Results are sent to another process and kept to the end, so they let go of the batch.
        kept = []
        for audit in audits:
            for result, build in zip(audit.results, audit.kernel.builds, strict=True):
                kept.append(self._slimmed(replace(result, definition=audit.kernel, build=build)))
                if finding and finding.result is result:
                    finding = replace(finding, result=kept[-1])
        tables = tuple({**self._unit.keys, **own.ready.keys} for own in audits)
        return AuditedFunction(name, location, tuple(kept), tables, finding)

    def _chosen(self, target: Target) -> list[Call]:
        """A target's calls as it is declared, or if none has a formula, the guesses that have."""
        ready = [call for call in target.calls if self._has_formula(call)]
        if ready and all(call.is_guess for call in ready):
            return ready
        return [call for call in target.calls if not call.is_guess]

    def outcome(self, target: Target) -> Outcome:
        """Audit one target in each of its dtypes."""
        audits = defaultdict(list)
        errors: dict[str, UsageError] = {}
        for call in self._chosen(target):
            ready = self._prepare(target, call)
            if isinstance(ready, UsageError):
                errors.setdefault(call.dtype, ready)
                continue
            try:
                audits[ready.location].append(self._audit(target.name, ready))
            except Exception as error:
                errors.setdefault(call.dtype, reason_for(error))
        functions = []
        for location, own in audits.items():
            if own:
                functions.append(self._function(target.name, location, own))
        # That a template does not compile for some types is no news, if it does for another.
        telling = {dtype: error for dtype, error in errors.items() if not is_compile_error(error)}
        if not functions:
            telling = dict(list((telling or errors).items())[:1])
        skipped = (Skipped(target.name, d, target.location, e) for d, e in telling.items())
        return Outcome(tuple(functions), tuple(skipped))


def _failed(target: Target, error: Exception) -> Outcome:
    return Outcome(skipped=(Skipped(target.name, "", target.location, reason_for(error)),))


def audit_targets(unit: Unit, options: Options, targets: Sequence[Target]) -> Iterator[Outcome]:
    """An outcome for each target, in order. Even a bug in ulpcheck costs only the one target."""
    try:
        auditor = _Auditor(unit, targets, options)
    except Exception as error:
        yield from (_failed(target, error) for target in targets)
        return
    for target in targets:
        try:
            yield auditor.outcome(target)
        except Exception as error:
            yield _failed(target, error)
