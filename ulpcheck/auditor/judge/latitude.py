"""What a result is allowed beyond its exact value: its noise, and either side of a near tie."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ulpcheck.floats.dtypes import Array
from ulpcheck.model.budget import uses_noise
from ulpcheck.model.kernel import Kernel
from ulpcheck.reference import noise, ties
from ulpcheck.reference.definition import Reference


@dataclass(frozen=True)
class Latitude:
    """How a reference responds to small moves of some rows' inputs. Each array has two axes."""

    inputs: noise.Inputs
    reference: Reference  # Its nudged form, if it has roundings whose ties may go either way.
    roundings: tuple[ties.Rounding, ...]
    variants: list[dict[str, Array]]  # The nudges of each. With no rounding, one is empty.
    change: Array | None  # The results' root mean square change, if it was asked for.
    largest: Array | float  # In the row that the results were picked out of, if they were.

    def noise(self, exact: Array, radius: Array) -> Array:
        """The noise of results that have these exact values.

        The changes were worked out with rounding. `radius` bounds that, and is taken off them.
        """
        assert self.change is not None
        with np.errstate(all="ignore"):
            change = np.fmax(self.change - 2 * np.maximum(radius, 0), 0)
        largest = np.maximum(noise.largest_finite(exact), self.largest)
        return noise.noise(change, largest, self.inputs)


def ties_of(kernel: Kernel, rows: bool) -> ties.Ties | None:
    """None if the kernel's reference is opaque."""
    expression = kernel.reference.expression
    if expression is None:
        return None
    return ties.find_ties(expression, not kernel.dtype.is_float, rows)


def measures_noise(kernel: Kernel) -> bool:
    """Whether an elementwise kernel's results need their noise."""
    return any(uses_noise(build.budgets) for build in kernel.builds)


def has_latitude(kernel: Kernel) -> bool:
    """Whether an elementwise kernel's results are held to more than one exact value."""
    found = ties_of(kernel, rows=False)
    return measures_noise(kernel) or bool(found and found.roundings)


def find_latitude(
    kernel: Kernel, values: Mapping[str, Array], cols: int | None, coarse: bool = False
) -> Latitude:
    """`cols` is None for an elementwise kernel, whose inputs are each a row of length 1."""
    integers = [name for name, dtype in kernel.arguments.items() if not dtype.is_float]
    inputs = noise.Inputs(values, cols or 1, kernel.dtype.bits == 64, integers, coarse)
    wants_noise = cols is not None or measures_noise(kernel)
    reference, found = kernel.reference, ties_of(kernel, rows=cols is not None)
    if found is None:
        return Latitude(
            inputs, reference, (), [{}], noise.opaque_movement(reference, inputs).change, 0
        )
    last = len(found.expression.steps) - 1
    steps = {rounding.operand for rounding in found.roundings}
    if wants_noise:
        steps.add(last)
    movements = noise.movements(found.expression, inputs, steps)
    return Latitude(
        inputs,
        Reference(reference.text, reference.arguments, found.nudged),
        found.roundings,
        ties.variants(found, ties.nudge_sizes(found, movements, inputs)),
        movements[last].change if wants_noise else None,
        noise.largest_beside(found.expression, inputs),
    )
