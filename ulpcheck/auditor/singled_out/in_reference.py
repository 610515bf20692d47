"""Reads the comparisons in a kernel's reference."""

from collections.abc import Sequence

import numpy as np

from ulpcheck.auditor.singled_out.flips import Comparisons
from ulpcheck.floats.dtypes import Array
from ulpcheck.model.kernel import Kernel
from ulpcheck.reference import numpy_ops
from ulpcheck.reference.importing import Imported

# Every other way to choose, such as ==, clip or sign, is defined by these. The last two compare
# their one operand with zero.
_COMPARING = ("less", "less_equal", "minimum", "abs", "signbit")


def reference_comparisons(kernel: Kernel) -> Comparisons:
    """What the reference compares. Of an opaque callable, only its own numbers are known."""
    assert kernel.reference is not None
    expression = kernel.reference.expression
    if expression is None:
        meaning = kernel.reference.meaning
        function = meaning.function if isinstance(meaning, Imported) else meaning
        code = getattr(function, "__code__", None)
        numbers = [n for n in (code.co_consts if code else ()) if isinstance(n, int | float)]
        return Comparisons(lambda _: [], [n for n in numbers if abs(n) < 2**1023])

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
