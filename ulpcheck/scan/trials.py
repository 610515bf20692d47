"""Reads a call's formula, and tries the launches of a kernel until one is elementwise.

A launch gives 1 for each integer that is not the count. A row kernel then has rows of one element,
and would pass for elementwise. So each launch is also tried with 2 in their place.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping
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
_NO_RESULT = "stores no result"


class Trials:
    """Settles one call. Making it reads a formula, or raises UsageError. `settle` runs it.

    `draft` gives the kernel that has some keys, in one mode.
    """

    def __init__(self, call: Call, draft: Callable[[Keys], Kernel]) -> None:
        self._call, self._draft = call, draft
        self._errors: list[UsageError] = []
        self._readable = self._launches_with_a_formula()
        first = next(self._readable, None)
        if first is None:
            raise self._refusal()
        self._first = first

    def _formula(self, keys: Keys) -> Formula:
        kernel = self._draft(keys)
        try:
            return formula_of(kernel, kernel.builds[0])
        except NoFormula as error:
            # One thread goes through a whole array. Each further guess would take as long.
            if "entry" in keys and _LONG_LOOP in error.reason:
                raise NeedsReference(ROW_KERNEL) from None
            raise

    def _launch_formula(self, launch: Launch) -> Formula:
        if OTHER_INTEGER in launch.args:
            try:
                self._formula(self._call.keys(launch, other_integers="2"))
            except NoFormula as error:
                if _OTHER_ELEMENTS in error.reason:
                    raise NeedsReference(ROW_KERNEL) from None
        formula = self._formula(self._call.keys(launch))
        if launch.args and all(step.op != "variable" for step in formula.steps):
            raise UsageError("Its result depends on no array of floats.")
        return formula

    def _launches_with_a_formula(self) -> Iterator[tuple[Launch, Formula]]:
        for launch in self._call.launches:
            try:
                yield launch, self._launch_formula(launch)
            except UsageError as error:
                if isinstance(error, NeedsReference) or is_compile_error(error):
                    raise
                self._errors.append(error)

    def _refusal(self) -> UsageError:
        """The most telling of the reasons why no launch would do."""
        reasons = [own.reason if isinstance(own, NoFormula) else "" for own in self._errors]
        first = self._errors[0]
        if self._call.key == "entry" and any(_OTHER_ELEMENTS in own for own in reasons):
            return NeedsReference(ROW_KERNEL)
        if self._call.key == "expr" and _NO_RESULT in reasons[0]:
            return UsageError("It always traps, as code for another architecture may.")
        if isinstance(first, NoFormula) and _UNWRITTEN in first.reason:
            reason = "reads data that a scan has no values for, such as indices"
            return NoFormula(reason, first.location)
        return first

    def _runs_elementwise(self, keys: Keys, emulator: Builder) -> bool:
        """Whether a trial writes every result, and each stays the same in a shuffle."""
        random, count = np.random.default_rng(0), 4 * TILE
        try:
            kernel = self._draft(keys)
            args = [own.round(random.uniform(0.25, 2, count)) for own in kernel.arguments.values()]
            order, runner = random.permutation(count), emulator.runner(kernel, kernel.builds[0])
            got = outputs(runner, args, kernel.dtype)
            shuffled = outputs(runner, [bits[order] for bits in args], kernel.dtype)
        except UlpcheckError:
            return False
        return not kernel.dtype.differ(got[order], shuffled).any()

    def settle(self, emulator: Builder) -> tuple[Keys, Formula]:
        """The keys that make the call, and its formula. Raises UsageError if there are none."""
        call = self._call
        for launch, formula in itertools.chain([self._first], self._readable):
            keys, wider = call.keys(launch), call.keys(launch, other_integers="2")
            if call.key == "expr":
                return keys, formula
            for count in _PER_THREAD:
                more = {"per_block": count * BLOCK} if count > 1 else {}
                if not self._runs_elementwise(keys | more, emulator):
                    continue
                # The formula is the first thread's, whose row has one element under a causal mask.
                may_reduce = call.has_loop and wider != keys
                if may_reduce and not self._runs_elementwise(wider | more, emulator):
                    raise NeedsReference(ROW_KERNEL)
                return keys | more, formula
            self._errors.append(
                UsageError(
                    "No launch was found that computes each element from its own inputs. The first "
                    f"tried was --args {','.join(keys['args'])}."
                )
            )
        raise self._refusal()
