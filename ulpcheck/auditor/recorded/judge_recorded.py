"""Takes recorded outputs through the compiled judge, which is many times quicker than NumPy's."""

from collections.abc import Sequence

import numpy as np

from ulpcheck.auditor.inputs.sets import Points
from ulpcheck.auditor.judge.tallying import Screened
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.auditor.sweep.staged import Stages
from ulpcheck.backends.device import Device
from ulpcheck.backends.runner import has_spare_nan, marker
from ulpcheck.floats.dtypes import Array
from ulpcheck.model.kernel import Kernel


def _in_order(kernel: Kernel, x: Array, got: Array) -> list[Array]:
    """Sorts the rows by x within each binade.

    The compiled judge takes the first and last failing inputs to be those with the extreme numbers.
    """
    if max(x.itemsize, got.itemsize) == 8:
        order = np.argsort(x)
        x, got = x[order], got[order]
    else:  # Sorting values is several times quicker than sorting indices.
        pairs = x.astype(np.uint64)
        pairs <<= np.uint64(32)
        pairs |= got
        pairs.sort()
        got = pairs.astype(got.dtype)
        pairs >>= np.uint64(32)
        x = pairs.astype(x.dtype)
    if kernel.x_dtype.is_float:
        negative = slice(np.searchsorted(x, x.dtype.type(kernel.x_dtype.sign_bit)), None)
        x[negative], got[negative] = x[negative][::-1], got[negative][::-1]
    return [x, got]


def judge_recorded(
    kernel: Kernel, device: Device, reference: str, columns: Sequence[Array], scheduler: Scheduler
) -> Screened:
    """Judge the arguments' bits and the result's, on a device whose arrays are NumPy's."""
    *args, got = _in_order(kernel, *columns) if len(columns) == 2 else columns
    if has_spare_nan(kernel.dtype):
        # The marker would mean "never written". Flipping its last bit gives another NaN.
        got = got ^ (got == marker(kernel.dtype))
    stages = Stages(kernel, device, reference, scheduler)
    return stages.screen(Points(tuple(args)), {0: got})[0]
