"""Times a kernel's variants on a GPU, once bound by memory and once by arithmetic."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.backends.choose import Backend
from ulpcheck.backends.cuda import Gpu
from ulpcheck.backends.device import DeviceArray
from ulpcheck.backends.runner import Step, run_steps
from ulpcheck.floats.dtypes import Array
from ulpcheck.frontends.builder import Builder
from ulpcheck.frontends.protocol import Inlinable
from ulpcheck.model.kernel import Build, Kernel

ROUNDS = 15
NOISE = 0.02  # A steady difference smaller than this comes and goes between runs.
TYPICAL = (0.25, 0.95)  # Where nearly every function takes its ordinary path.
REPEATS = 128  # Evaluations to a thread. Nudged by this much, a bfloat16 stays in its binade.

# For all of a launch's arrays together: far more than any GPU's cache, and well within an H100's.
_MEMORY_BYTES, _CACHE_BYTES = 1 << 29, 1 << 24
_LOOP_ELEMENTS = 1 << 20
_PATTERN = 1 << 16


@dataclass(frozen=True)
class Speedup:
    """The median of the rounds' ratios, and the range that holds four in five of them."""

    median: float
    low: float
    high: float

    @property
    def measurable(self) -> bool:
        return self.low > 1 + NOISE or self.high < 1 - NOISE

    @property
    def gains(self) -> bool:
        return self.measurable and self.median > 1


@dataclass(frozen=True)
class Gain:
    memory_bound: Speedup
    compute_bound: Speedup


@dataclass(frozen=True)
class Timing:
    """Milliseconds in each round."""

    memory_bound: tuple[float, ...]
    compute_bound: tuple[float, ...]

    def over(self, base: "Timing") -> Gain:
        return Gain(
            speedup(base.memory_bound, self.memory_bound),
            speedup(base.compute_bound, self.compute_bound),
        )


def speedup(before: Sequence[float], after: Sequence[float]) -> Speedup:
    ratios = np.divide(before, after)
    return Speedup(*map(float, np.percentile(ratios, (50, 10, 90))))


def repeated(kernel: Kernel, build: Build) -> Build:
    """The build with its code evaluated REPEATS times in registers."""
    assert isinstance(build.source, Inlinable)
    return dataclasses.replace(build, source=build.source.repeated(kernel, REPEATS))


def typical_inputs(kernel: Kernel) -> list[Array]:
    random, found = np.random.default_rng(0), []
    for name, dtype in kernel.arguments.items():
        usual = TYPICAL if dtype.is_float else (1, 1000)
        low, high = kernel.domain.get(name, usual)
        # As near to the usual values as the kernel's own range allows.
        if low > usual[1]:
            high = min(high, 2 * low)
        elif high < usual[0]:
            low = max(low, high - max(abs(high), 1))
        else:
            low, high = max(low, usual[0]), min(high, usual[1])
        values = low + (high - low) * random.random(_PATTERN)
        found.append(dtype.round(values if dtype.is_float else np.rint(values)))
    return found


def _rounds(gpu: Gpu, steps: Sequence[Step], launches: int, ballast: DeviceArray) -> Array:
    """Each step's time in each round. They take turns, so that a drift in clocks touches all."""
    cuda = gpu.cupy.cuda
    times = np.zeros((len(steps), ROUNDS + 1))
    for turn in range(ROUNDS + 1):
        for index, step in enumerate(steps):
            start, stop = cuda.Event(), cuda.Event()
            # While the GPU is busy the launches queue up, so Python's pace is not what is timed.
            for _ in range(launches // 2):
                ballast.fill(0)
            run_steps(gpu, [step])
            start.record()
            run_steps(gpu, [step], launches)
            stop.record()
            stop.synchronize()
            times[index, turn] = cuda.get_elapsed_time(start, stop)
    return times[:, 1:]


def measure(kernel: Kernel, builds: Sequence[Build], gpu: Gpu, work: Scheduler) -> list[Timing]:
    """Time each build, bound by memory and bound by arithmetic.

    A whole kernel cannot be repeated in registers, so it is run on arrays that stay in cache.
    """
    width = sum(dtype.storage_bits // 8 for dtype in (kernel.dtype, *kernel.arguments.values()))
    large, small = (size // width // _PATTERN * _PATTERN for size in (_MEMORY_BYTES, _CACHE_BYTES))
    loops = all(isinstance(build.source, Inlinable) for build in builds)
    every = [*builds, *(repeated(kernel, build) for build in builds if loops)]
    builder = Builder(Backend(gpu))
    runners = work.map(lambda build: builder.runner(kernel, build), every)
    with work.staged_lock:
        args = [gpu.upload(np.tile(own, large // _PATTERN)) for own in typical_inputs(kernel)]
        out = gpu.zeros(large, kernel.dtype.unsigned)
        steps = [runner.bind(args, out) for runner in runners[: len(builds)]]
        memory = _rounds(gpu, steps, 4, out)
        count = _LOOP_ELEMENTS if loops else small
        args = [array[:count] for array in args]
        steps = [runner.bind(args, out[:count]) for runner in runners[-len(builds) :]]
        compute = _rounds(gpu, steps, 8 if loops else 32, out)
    return [Timing(tuple(m), tuple(c)) for m, c in zip(memory, compute, strict=True)]
