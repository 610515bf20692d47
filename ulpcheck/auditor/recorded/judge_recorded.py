"""Takes recorded outputs through the compiled judge, which is many times quicker than NumPy's."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ulpcheck.auditor.inputs.plan import Points
from ulpcheck.auditor.judge.tallying import Screened
from ulpcheck.auditor.sweep.device_tally import read_tally
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.auditor.sweep.staged import Feed, Stages
from ulpcheck.backends.device import Device, DeviceArray
from ulpcheck.backends.runner import Step, marker
from ulpcheck.floats.dtypes import Array
from ulpcheck.model.kernel import Kernel

_CHUNK = 1 << 16  # Python copies each one in, which costs time for each call.


@dataclass(frozen=True)
class _Playback:
    """A runner whose outputs are the last of the recorded columns."""

    columns: Sequence[Array]
    judge_device: None = None
    module: None = None
    warnings: tuple[str, ...] = ()
    _worker: threading.local = field(default_factory=threading.local)

    def _copy(self, cursor: Array, sources: Sequence[Array], targets: Sequence[Array]) -> Step:
        def step() -> None:
            for source, target in zip(sources, targets, strict=True):
                chunk = source[int(cursor[1]) :][: len(target)]
                target[: len(chunk)], target[len(chunk) :] = chunk, chunk[-1]

        return step

    def arguments(self, cursor: Array, args: Sequence[Array]) -> Step:
        """A worker asks for this step first, and then binds its output."""
        self._worker.cursor = cursor
        return self._copy(cursor, self.columns[:-1], args)

    def bind(self, args: Sequence[DeviceArray], out: DeviceArray) -> Step:
        if len(args) == len(self.columns):  # Witnesses, which bring their outputs with them.
            return lambda: np.copyto(out, args[-1])
        return self._copy(self._worker.cursor, self.columns[-1:], [out])


def _in_order(kernel: Kernel, x: Array, got: Array) -> list[Array]:
    """In order within each binade: the judge takes a failing range's ends from inputs' numbers."""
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
    got = got ^ (got == marker(kernel.dtype))  # Another NaN, which does not say "never written".
    playback, points = _Playback([*args, got]), Points((*args, got))
    stages = Stages(kernel, device, [playback], reference, scheduler)
    (buffers,) = stages.sweep(Feed(points.count, _CHUNK, playback.arguments), [0])
    # The witnesses' outputs are the last of the points' columns.
    return read_tally(kernel, points, playback, buffers)
