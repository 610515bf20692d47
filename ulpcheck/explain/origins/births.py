"""Finds the line where a NaN or an infinity first appears, in code that has no formula.

The kernel runs again on the emulator, with its arithmetic watched. Some infinities are harmless, as
one inside exp(-FLT_MAX) is. So all are healed, and then each is let be, to see which matters.
"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from ulpcheck.auditor.rows.making import RowMaker
from ulpcheck.auditor.rows.running import run_rows
from ulpcheck.backends.device import Launch
from ulpcheck.backends.emulator.device import Emulator
from ulpcheck.backends.runner import outputs
from ulpcheck.errors import UsageError
from ulpcheck.explain.origins import exact
from ulpcheck.floats.dtypes import DTYPES, Array
from ulpcheck.frontends.builder import Builder
from ulpcheck.frontends.compiled import CompiledRunner
from ulpcheck.frontends.compiled_rows import CompiledRowRunner
from ulpcheck.frontends.protocol import compile_kernel
from ulpcheck.frontends.source_lines import SourceLines
from ulpcheck.model.formula import Operation
from ulpcheck.model.location import Location
from ulpcheck.model.origin import Cause, ErrorOrigin, TracedStep
from ulpcheck.model.recipe import RowWitness
from ulpcheck.model.result import Example, Result
from ulpcheck.ptx.lift.floats import ARITHMETIC, CASTS
from ulpcheck.ptx.reader import read
from ulpcheck.ptx.watch import HEAL_ALL, HEAL_NONE, ROW_BYTES, with_watch
from ulpcheck.reference import balls
from ulpcheck.reference.precision import working_precision

_MOST_SITES = 500  # Each makes the emulator's code longer, and slower to compile.
_MOST_SUSPECTS = 16


class _LoggingEmulator(Emulator):
    """Gives each launch the array that a watched kernel takes last."""

    log: Array

    def run(self, launches: Sequence[Launch], repeat: int = 1) -> None:
        super().run([dataclasses.replace(own, args=(*own.args, self.log)) for own in launches])


class BirthFinder:
    """Watches one kernel in one mode. Making one raises a UsageError if it cannot be watched."""

    def __init__(self, result: Result, builder: Builder) -> None:
        self._result, kernel = result, result.definition
        runner = builder.runner(kernel, result.build)
        if not isinstance(runner, CompiledRunner | CompiledRowRunner):
            raise UsageError("it is not launched from PTX.")
        self._device = _LoggingEmulator(runner.device.arch)
        module = compile_kernel(kernel, result.build, runner.device.arch, lines=True)
        ptx, self._sites = with_watch(module.ptx, module.entry)
        if len(self._sites) > _MOST_SITES:
            raise UsageError(f"it has over {_MOST_SITES} instructions of arithmetic.")
        self._lines = SourceLines(read(module.ptx), result.build.source)
        function = self._device.load(dataclasses.replace(module, ptx=ptx), module.entry)
        self._runner = dataclasses.replace(runner, device=self._device, function=function)

    def _arguments(self, example: Example) -> Sequence[Array]:
        kernel = self._result.definition
        if kernel.rows:
            return RowMaker(kernel).make([RowWitness.of(example.witness).recipe]).args
        pairs = zip(example.witness.input, kernel.arguments.values(), strict=True)
        return [np.array([bits], np.uint64).astype(dtype.unsigned) for bits, dtype in pairs]

    def _run(self, example: Example, healing: int) -> tuple[float, dict[int, list[float]]]:
        """The example's result, and the result and operands of a birth at each site with one."""
        kernel, args = self._result.definition, self._arguments(example)
        self._device.log = self._device.zeros((len(self._sites) + 1) * ROW_BYTES, np.uint8)
        rows = self._device.log.reshape(-1, ROW_BYTES)
        rows[-1].view(np.int32)[0] = healing
        if kernel.rows:
            got = run_rows(kernel, self._runner, args)[0][0, RowWitness.of(example.witness).column]
        else:
            got = outputs(self._runner, args, kernel.dtype)[0]
        births = {}
        for index in np.flatnonzero(rows[:-1].any(axis=1)).tolist():
            wide = self._sites[index].logged_as
            births[index] = wide.widen(rows[index].view(wide.unsigned)).tolist()
        return float(kernel.dtype.widen(got)), births

    def _is_near(self, value: float, other: float) -> bool:
        """Watching a product may keep it from being fused, which moves a finite result a little."""
        tolerance = 2.0 ** (-self._result.definition.dtype.precision / 2)
        return repr(value) == repr(other) or math.isclose(value, other, rel_tol=tolerance)

    def origin_at(self, example: Example) -> ErrorOrigin | None:
        """The birth that makes the example's result wrong, if one does."""
        got, born = self._run(example, HEAL_NONE)
        if not (born and self._is_near(got, example.got)):
            return None
        # With all healed, what is still born does not come from another birth.
        healed, still_born = self._run(example, HEAL_ALL)
        roots = [site for site in born if site in still_born]
        if not roots or (math.isfinite(got) and self._is_near(healed, got)):
            return None
        suspects = roots[:_MOST_SUSPECTS] if len(roots) > 1 else []
        guilty = (own for own in suspects if repr(self._run(example, own)[0]) != repr(healed))
        site = next(guilty, roots[0])
        return self._origin(example, site, still_born[site])

    def _place(self, location: Location | None) -> Location:
        while (
            location
            and location.inlined_at
            and self._lines.defers_to(location, location.inlined_at)
        ):
            location = location.inlined_at
        return self._lines.place(location)

    def _origin(self, example: Example, index: int, logged: Sequence[float]) -> ErrorOrigin:
        site = self._sites[index]
        item, count = site.instruction, len(site.operand_dtypes)
        op, symbol = ARITHMETIC.get(item.opcode, ("convert", CASTS[site.dtype]))
        place = self._place(item.location)
        operation = Operation(op, site.dtype, tuple(range(count)), symbol or op, location=place)
        operands, got = tuple(logged[1 : 1 + count]), logged[0]
        with working_precision(exact.PRECISION):
            value = exact.apply(operation, [balls.from_float(own) for own in operands])
            due, size = exact.to_decimal(value), abs(exact.to_float(value))
        step = TracedStep(operation, operands, site.operand_dtypes, got, due, due, None)
        overflows = not exact.is_special(value) and size > DTYPES[site.dtype].largest
        cause = Cause.OVERFLOW if overflows else Cause.SPECIAL_VALUE
        return ErrorOrigin(self._result.mode, example.regime, example, cause, step, watched=True)
