"""Tells a kernel that is wrong from a recording that was read wrongly.

Raw binary does not state its dtype or byte order, and no file says whether its rows are in step
with another's. A sample that fits the reference when read another way gives that away.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ulpcheck.auditor.judge.on_host import screen
from ulpcheck.floats.dtypes import DTYPES, Array, Dtype
from ulpcheck.model.kernel import Kernel

RUN = 8  # A sample is made of runs of so many rows, from a multiple of it.

_CLOSE = 0.01
_FEWEST_TELLING = 6
_LEAST_GAIN = 0.3  # The share of all rows that another reading must put right.


def _fits(kernel: Kernel, dtypes: Sequence[Dtype], columns: Sequence[Array]) -> Array:
    """Where the output is near the exact value."""
    *args, got = (dtype.widen(bits) for dtype, bits in zip(dtypes, columns, strict=True))
    enclosure = screen(kernel)(dict(zip(kernel.arguments, args, strict=True)))
    with np.errstate(all="ignore"):
        exact = dtypes[-1].widen(dtypes[-1].round(np.ldexp(enclosure.hi, enclosure.scale)))
        close = np.isclose(got, exact, rtol=_CLOSE, atol=dtypes[-1].smallest_normal, equal_nan=True)
    return np.asarray(close)


def _readings(
    dtypes: Sequence[Dtype], columns: Sequence[Array]
) -> Iterator[tuple[str, Sequence[Dtype], Sequence[Array]]]:
    """Other ways to read the columns, each with what to say if it is the right one."""
    *args, got = columns
    swapped = [column.byteswap() for column in columns]
    for what, alternative in (
        ("outputs are", [*args, swapped[-1]]),
        ("inputs are", [*swapped[:-1], got]),
        ("inputs and outputs are", swapped),
    ):
        yield f"The {what} in the wrong byte order. Record little-endian.", dtypes, alternative
    for other in DTYPES.values():
        if other.is_float and other != dtypes[-1] and other.bits == dtypes[-1].bits:
            cause = f"The outputs are {other.name}, not {dtypes[-1].name}. Check --dtype."
            yield cause, [*dtypes[:-1], other], columns
        if other.is_float and other != dtypes[0] and len(columns) == 2 and len(set(dtypes)) == 1:
            cause = (
                f"Both files hold {other.name}, not {dtypes[0].name}. Pass --dtype {other.name}."
            )
            yield cause, [other] * 2, [column.view(other.unsigned) for column in columns]


def likely_cause(kernel: Kernel, sample: Sequence[Array]) -> str | None:
    """The cause, if these argument bits and result bits were clearly misread."""
    dtypes = [*kernel.arguments.values(), kernel.dtype]
    columns = [column[: len(column) // 4 * 4] for column in sample]
    if not len(columns[0]):
        return None
    own = _fits(kernel, dtypes, columns)
    misses = (~own).mean()
    # The kernel may be wrong as well, so the right reading need not put every row right.
    gain = max(_LEAST_GAIN, misses / 2, _FEWEST_TELLING / len(own))
    for cause, other_dtypes, other in _readings(dtypes, columns):
        if _fits(kernel, other_dtypes, other).mean() - own.mean() >= gain:
            return cause
    inner = np.isin(np.arange(len(own)) % RUN, range(1, RUN - 1))
    for shift, word in ((1, "before"), (-1, "after")):
        fits = _fits(kernel, dtypes, [*columns[:-1], np.roll(columns[-1], shift)])
        if fits[inner].mean() - own[inner].mean() >= gain:
            return f"Each output is one row {word} its input. Was a row lost or added?"
    return None
