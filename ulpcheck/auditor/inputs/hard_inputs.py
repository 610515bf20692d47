"""Inputs where math functions go wrong, and that chance would not find."""

import functools

import numpy as np

from ulpcheck.auditor.inputs.sample import bisect
from ulpcheck.auditor.inputs.sets import Points, points_in_domain
from ulpcheck.auditor.judge.on_host import screen_as_written
from ulpcheck.floats.dtypes import Array, Dtype
from ulpcheck.model.kernel import Kernel
from ulpcheck.reference.precision import working_precision

_PERIODIC = {"sin", "cos", "tan"}
_BESSEL = {"j0", "j1", "y0", "y1"}
_PER_BINADE = 24
_FRACTION_BITS = 256


def _two_over_pi(bits: int) -> int:
    """2^bits * 2/pi, to within 1."""
    from flint import arb

    with working_precision(bits + 64):
        return int((arb(2) ** (bits + 1) / arb.pi()).mid().floor().unique_fmpz())


@functools.cache
def near_quarter_turns(dtype: Dtype) -> Array:
    """In each binade from 1 up, the bits of the values that lie nearest to multiples of pi/2."""
    one, top = 1 << _FRACTION_BITS, 1 << dtype.precision
    spare = dtype.max_exponent
    turns = _two_over_pi(_FRACTION_BITS + spare)
    i, j = (grid.ravel() for grid in np.mgrid[-12:13, -12:13])
    found = []
    for exponent in range(1 - dtype.precision, dtype.max_exponent - dtype.precision + 2):
        # m * 2^exponent is m * step quarter turns. Euclid's algorithm gives the two small m that
        # miss a whole number by least, and every good larger m is a small combination of them.
        step = (turns >> spare - exponent) % one
        (m0, miss0), (m1, miss1) = (0, one), (1, step)
        while miss1 and abs(m2 := m0 - miss0 // miss1 * m1) < top // 4:
            (m0, miss0), (m1, miss1) = (m1, miss1), (m2, miss0 % miss1)
        # Where m1 is tiny beside the binade, start from the multiple of it that enters the binade.
        base = (top // 2) // abs(m1) * (1 if m1 > 0 else -1)
        m = i * m0 + (j + base) * m1
        m, miss = (
            np.concatenate([m, i * m0 + j * m1]),
            np.concatenate([j + base, j]) * (miss1 / one),
        )
        miss = np.abs(miss + np.tile(i, 2) * (miss0 / one))
        inside = (m >= top // 2) & (m < top)
        best = m[inside][np.argsort(miss[inside], kind="stable")[:_PER_BINADE]]
        found.append(np.ldexp(best.astype(np.float64), exponent))
    sizes = np.concatenate(found)
    return dtype.round(np.concatenate([sizes, -sizes]))


def _crossings(kernel: Kernel, uses: set[str]) -> Array:
    """The x on each side of the reference's zeros and poles, for |x| from 1/16 to 4096."""
    dtype = kernel.x_dtype
    sizes = np.ldexp(1 + np.arange(32) / 32, np.arange(-4, 12)[:, None]).ravel()
    if uses & _BESSEL:
        # Their zeros are about pi apart, and no formula gives them. These reach 8192.
        sizes = np.append(sizes, np.arange(64, 8192, 3))
    (grid,) = points_in_domain(kernel, [dtype.round(np.concatenate([sizes, -sizes]))]).args

    def negative(ordinals: Array) -> Array:
        x = dtype.widen(dtype.from_ordinal(ordinals[0]))
        return screen_as_written(kernel)({"x": x}).hi < 0

    ordinals = dtype.ordinal(grid)[None]
    ends = bisect(ordinals[:, :-1], ordinals[:, 1:], negative)
    return dtype.from_ordinal(np.concatenate(ends, axis=1)[0])


def with_hard_inputs(kernel: Kernel, points: Points) -> Points:
    """Adds the reference's zeros and poles to `points`, and the hard inputs of trigonometry.

    It does so only for a kernel of one float argument.
    """
    if len(kernel.arguments) > 1 or not kernel.x_dtype.is_float:
        return points
    expression = kernel.reference.as_written().expression
    uses = {step.op for step in expression.steps} if expression else set()
    found = [*points.args, _crossings(kernel, uses)]
    if uses & _PERIODIC:
        found.append(near_quarter_turns(kernel.x_dtype))
    return points_in_domain(kernel, [np.concatenate(found)])
