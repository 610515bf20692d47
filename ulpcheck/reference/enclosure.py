"""What every evaluator of a reference returns: a value, and how far off it may be."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ulpcheck.floats.dtypes import Array

# The radius of a NaN that only the reference's arithmetic made of an infinite input.
UNJUDGED = -1.0


@dataclass(frozen=True)
class Enclosure:
    """Each exact value lies within `radius * 2^scale` of `(hi + lo) * 2^scale`.

    `hi` is `hi + lo` rounded to float64. A radius of 0 means exact, and an exact zero has its
    sign. A radius of infinity means that nothing is known, not even whether the value is a number.
    With any other radius, a `hi` of NaN means that NaN is due, and an infinite `hi` means that
    infinity or a number that overflows the result's dtype. A radius is never NaN.
    """

    hi: Array  # float64
    lo: Array  # float64
    radius: Array  # float64
    scale: Array  # int32
    # The sign of the exact value less `hi + lo`, or 0 if unknown. With it the radius is one-sided,
    # which decides a value so near a float64 tie that `hi + lo` is the tie itself.
    lean: Array | float = 0.0
    rough: bool = False  # From a screen that is not asked for as fine a figure as the others.

    @staticmethod
    def of(value: Array | float) -> "Enclosure":
        """Values that are exactly float64 numbers."""
        return Enclosure(
            np.asarray(value, np.float64), np.zeros(()), np.zeros(()), np.zeros((), np.int32)
        )

    @property
    def fields(self) -> tuple[Array | float, ...]:
        return self.hi, self.lo, self.radius, self.scale, self.lean

    @property
    def value(self) -> Array:
        """The values in float64, and NaN where nothing is known."""
        with np.errstate(all="ignore"):
            return np.where(np.isinf(self.radius), np.nan, np.ldexp(self.hi, self.scale))

    @property
    def reach(self) -> Array:
        """The radii, with their scale applied."""
        with np.errstate(all="ignore"):
            return np.asarray(np.ldexp(self.radius, self.scale))

    def where(self, condition: Array, other: "Enclosure") -> "Enclosure":
        """This one where the condition holds, and the other elsewhere."""
        pairs = zip(self.fields, other.fields, strict=True)
        hi, lo, radius, scale, lean = (np.where(condition, *pair) for pair in pairs)
        return Enclosure(hi, lo, radius, scale, lean, other.rough)

    def flat(self) -> "Enclosure":
        return self._each(np.ravel)

    def take(self, indices: Array | slice) -> "Enclosure":
        return self._each(lambda field: field[indices])

    def _each(self, function: Callable[[Array], Array]) -> "Enclosure":
        hi, lo, radius, scale = map(function, (self.hi, self.lo, self.radius, self.scale))
        lean = function(self.lean) if isinstance(self.lean, np.ndarray) else self.lean
        return Enclosure(hi, lo, radius, scale, lean, self.rough)
