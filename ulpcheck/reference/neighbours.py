"""Tells whether a function of arrays is elementwise, by changing only an input's neighbours."""

from collections.abc import Callable, Sequence

import numpy as np

from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import Array


def depends_on_neighbours(
    run: Callable[[Sequence[Array]], Array],
    args: Sequence[Array],
    differ: Callable[[Array, Array], Array],
) -> bool:
    """Whether a result changes when its own input keeps its value and its place, and others do not.

    Results that vary with their place alone, or from one run to the next, do not count.
    """
    count = len(args[0])
    half = np.random.default_rng(0).random(count) < 0.5
    # Each half may hold a copy of the largest input, so the median is also kept alone.
    median = np.arange(count) == args[0].argsort()[count // 2]
    first = run(args)
    # One input fills the other places, since a shuffle would leave a sum or a maximum as it was.
    for filler in (args[0].argmin(), args[0].argmax()):
        for places in (half, ~half, median):
            changed = [np.where(places, values, values[filler]) for values in args]
            if differ(first, run(changed))[places].any():
                return not differ(first, run(args)).any()
    return False


def not_elementwise(subject: str) -> UsageError:
    return UsageError(
        f"{subject} is not elementwise: a result changes with the inputs beside its own. "
        "A kernel that reads whole rows needs the key `cols` (--cols), the length of a row."
    )
