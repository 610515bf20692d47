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
    movement: noise.Movement | None  # That of the results, if it was asked for.
    largest: Array | float  # In the row that the results were picked out of, if they were.

    def noise(self, exact: Array, radius: Array) -> tuple[Array, Array]:
        """The least and the most that the noise can be, for results that have these exact values.

        The changes were worked out with rounding, which `radius` bounds. Where it says nothing, as
        of p log(p) when p underflows, the error that was seen stands in.
        """
        assert self.movement is not None
        with np.errstate(all="ignore"):
            seen = 4 * np.abs(self.movement.value - exact)
            error = np.where(np.isinf(radius), seen, np.maximum(radius, 0))
            change = np.fmax(self.movement.change - 2 * error, 0)
            largest = np.maximum(noise.largest_finite(exact), self.largest)
            least = noise.noise(change, largest, self.inputs)
            return least, np.maximum(least, self.movement.change + 2 * error)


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
        return Latitude(inputs, reference, (), [{}], noise.opaque_movement(reference, inputs), 0)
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
        movements[last] if wants_noise else None,
        noise.largest_beside(found.expression, inputs),
    )
