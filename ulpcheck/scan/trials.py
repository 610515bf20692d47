"""Reads a call's formula, and tries the launches of a kernel until one is elementwise.

A launch gives 1 for each integer that is not the count. A row kernel then has rows of one element,
and would pass for elementwise. So each launch is also tried with 2 in their place.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulpcheck.backends.runner import TILE, outputs
from ulpcheck.errors import UlpcheckError, UsageError
from ulpcheck.frontends.builder import Builder
from ulpcheck.frontends.compiled import BLOCK
from ulpcheck.frontends.lifting import formula_of
from ulpcheck.model.formula import Formula, NoFormula
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.scan import NeedsReference
from ulpcheck.scan.calls import ROW_KERNEL, Call
from ulpcheck.scan.launches import OTHER_INTEGER, Launch
from ulpcheck.scan.reasons import is_compile_error

Keys = Mapping[str, Any]

_PER_THREAD = (1, 2, 4, 8)  # The elements that one thread may handle.
# Words of the reasons for having no formula.
_OTHER_ELEMENTS, _LONG_LOOP, _UNWRITTEN = "other elements", "runs more than", "has not written"


@dataclass(frozen=True)
class Trials:
    draft: Callable[[Keys], Kernel]  # The kernel with these keys, in one mode.
    emulator: Builder

    def _formula(self, keys: Keys) -> Formula:
        kernel = self.draft(keys)
        try:
            return formula_of(kernel, kernel.builds[0])
        except NoFormula as error:
            # One thread goes through a whole array. Each further guess would take as long.
            if "entry" in keys and _LONG_LOOP in error.reason:
                raise NeedsReference(ROW_KERNEL) from None
            raise

    def _runs_elementwise(self, keys: Keys) -> bool:
        """Whether a trial writes every result, and each stays the same in a shuffle."""
        random, count = np.random.default_rng(0), 4 * TILE
        try:
            kernel = self.draft(keys)
            args = [own.round(random.uniform(0.25, 2, count)) for own in kernel.arguments.values()]
            order = random.permutation(count)
            runner = self.emulator.runner(kernel, kernel.builds[0])
            got = outputs(runner, args, kernel.dtype)
            shuffled = outputs(runner, [bits[order] for bits in args], kernel.dtype)
        except UlpcheckError:
            return False
        return not kernel.dtype.differ(got[order], shuffled).any()

    def _launched(self, call: Call, launch: Launch) -> tuple[Keys, Formula]:
        keys, wider = call.keys(launch), call.keys(launch, other_integers="2")
        if OTHER_INTEGER in launch.args:
            try:
                self._formula(wider)
            except NoFormula as error:
                if _OTHER_ELEMENTS in error.reason:
                    raise NeedsReference(ROW_KERNEL) from None
        formula = self._formula(keys)
        if all(step.op != "variable" for step in formula.steps):
            raise UsageError("Its result depends on no array of floats.")
        for count in _PER_THREAD:
            more = {"per_block": count * BLOCK} if count > 1 else {}
            if not self._runs_elementwise(keys | more):
                continue
            # The formula is the first thread's, whose row has one element under a causal mask.
            if call.has_loop and wider != keys and not self._runs_elementwise(wider | more):
                raise NeedsReference(ROW_KERNEL)
            return keys | more, formula
        raise UsageError(
            f"No launch was found that computes each element from its own inputs. The first tried "
            f"was --args {','.join(keys['args'])}."
        )

    def settle(self, call: Call) -> tuple[Keys, Formula]:
        """The keys that make the call, and its formula. Raises UsageError if there are none."""
        if call.key == "expr":
            keys = call.keys(call.launches[0])
            return keys, self._formula(keys)
        errors = []
        for launch in call.launches:
            try:
                return self._launched(call, launch)
            except UsageError as error:
                if isinstance(error, NeedsReference) or is_compile_error(error):
                    raise
                errors.append(error)
        if any(isinstance(own, NoFormula) and _OTHER_ELEMENTS in own.reason for own in errors):
            raise NeedsReference(ROW_KERNEL)
        first = errors[0]
        if isinstance(first, NoFormula) and _UNWRITTEN in first.reason:
            reason = "reads data that a scan has no values for, such as indices"
            raise NoFormula(reason, first.location)
        raise first
