"""Refuses a kernel whose results depend on their neighbours, before it is swept."""

from collections.abc import Iterator, Sequence

import numpy as np

from ulpcheck.auditor.inputs.sets import InputSet, inputs_at, points_in_domain
from ulpcheck.backends.runner import TILE, Runner, outputs
from ulpcheck.floats.dtypes import Array
from ulpcheck.model.kernel import Kernel
from ulpcheck.reference.load import names_callable
from ulpcheck.reference.neighbours import depends_on_neighbours, not_elementwise

_LENGTH = 4 * TILE
# A vector library may take another path for a whole vector because of one lane, which moves the
# last bits of the others. That is still an elementwise function, and its errors are judged.
_SLIGHT_DISTANCE = 4


def require_elementwise(kernel: Kernel, runners: Sequence[Runner], part: InputSet) -> None:
    """Refuse the kernel if it reads its neighbours and its reference is a callable.

    A reference that is an expression states that each result comes from one input. A kernel that
    reads others is then wrong, and the audit fails it.
    """
    if not names_callable(kernel.reference.text):
        return
    for runner in runners:
        if any(_reads_neighbours(kernel, runner, args) for args in _probes(kernel, part)):
            raise not_elementwise(f'Kernel "{kernel.name}"')


def _reads_neighbours(kernel: Kernel, runner: Runner, args: Sequence[Array]) -> bool:
    dtype = kernel.dtype

    def differ(one: Array, other: Array) -> Array:
        a, b = dtype.ordinal(one), dtype.ordinal(other)
        far = np.maximum(a, b) - np.minimum(a, b) > _SLIGHT_DISTANCE
        return np.asarray(dtype.differ(one, other) & far)

    return depends_on_neighbours(lambda bits: outputs(runner, bits, dtype), args, differ)


def _probes(kernel: Kernel, part: InputSet) -> Iterator[list[Array]]:
    """Some of the audit's own inputs, and moderate ones, since one NaN can spoil a whole row."""
    random = np.random.default_rng(0)
    yield inputs_at(kernel, part, random.integers(0, part.count, _LENGTH))
    for low, high in ((-4, 4), (0, 4)):
        drawn = [d.round(random.uniform(low, high, _LENGTH)) for d in kernel.arguments.values()]
        if (points := points_in_domain(kernel, drawn)).count:
            yield inputs_at(kernel, points, random.integers(0, points.count, _LENGTH))
