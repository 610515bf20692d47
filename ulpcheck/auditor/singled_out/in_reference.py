"""Reads the comparisons in a kernel's reference."""

from collections.abc import Sequence
from types import FunctionType

import numpy as np

from ulpcheck.auditor.singled_out.flips import Comparisons
from ulpcheck.floats.dtypes import Array
from ulpcheck.model.kernel import Kernel
from ulpcheck.reference import numpy_ops
from ulpcheck.reference.importing import Imported
from ulpcheck.reference.scipy_calls import ScipyFormula

# Every other way to choose, such as ==, clip or sign, is defined by these. The last two compare
# their one operand with zero.
_COMPARING = ("less", "less_equal", "minimum", "abs", "signbit")


def _numbers_in(opaque: object) -> list[float]:
    """The numbers in an opaque reference's body, its defaults and the globals that it names."""
    if isinstance(opaque, ScipyFormula):
        return opaque.numbers
    function = opaque.function if isinstance(opaque, Imported) else opaque
    if isinstance(function, np.vectorize):
        function = function.pyfunc
    if not isinstance(function, FunctionType):
        return []
    code = function.__code__
    named = (function.__globals__.get(name) for name in code.co_names)
    values = [*code.co_consts, *(function.__defaults__ or ()), *named]
    return [float(n) for n in values if isinstance(n, int | float) and abs(n) < 2**1023]


def reference_comparisons(kernel: Kernel) -> Comparisons:
    """What the reference compares. Of an opaque callable, only its own numbers are known."""
    expression = kernel.reference.as_written().expression
    if expression is None:
        return Comparisons(lambda _: [], _numbers_in(kernel.reference.meaning))

    steps = expression.steps
    compared = [
        step.operands
        for index, step in enumerate(steps)
        if step.op in _COMPARING and expression.part(index).variables
    ]
    # A divisor is compared with zero, where a formula such as sin(x - a) / (x - a) has a hole.
    divisors = [step.operands[1] for step in steps if step.op == "divide"]
    compared += [(i,) for i in divisors if steps[i].operands and expression.part(i).variables]
    needed = {operand for operands in compared for operand in operands}
    for index in reversed(range(len(steps))):
        if index in needed:
            needed.update(steps[index].operands)

    def sides(args: Sequence[Array]) -> list[tuple[Array, Array]]:
        given = dict(zip(kernel.arguments, args, strict=True))
        results: dict[int, Array] = {}
        for index in sorted(needed):
            step = steps[index]
            if step.operands:
                results[index] = numpy_ops.compute(step.op, [results[i] for i in step.operands])
            elif step.name:
                results[index] = kernel.arguments[step.name].widen(given[step.name])
            else:
                results[index] = np.array(numpy_ops.leaf(step))
        return [
            (results[left], results[right[0]] if right else np.zeros(()))
            for left, *right in compared
        ]

    return Comparisons(sides, [])
