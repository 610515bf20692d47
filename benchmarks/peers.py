"""What the benchmarks share: the functions, a timer, and the audit as array operations."""

import statistics
import time

import numpy as np

from ulpcheck.auditor.sweep.dispatch import Sweeper
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.commands.request import read_request
from ulpcheck.frontends.builder import open_builder

FUNCTIONS = ("expm1", "sin", "log", "tanh")


def sweeper_for(backend, names=(), **given):
    (kernel,) = read_request(given, "The benchmark").kernels(names)
    opened = open_builder(backend)
    return Sweeper(kernel, [opened.runner(kernel, b) for b in kernel.builds], Scheduler())


def seconds(action, repeats=3, warm=True):
    """The median time of `action`, after a run to warm up."""
    if warm:
        action()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


@np.errstate(all="ignore")
def array_audit(xp, name, x, results):
    """Each result's largest error with its place, wrong classes and failures, in NumPy or CuPy.

    It does less than ulpcheck: one metric, and no regimes, binades, flushes or digest.
    """
    exact = getattr(xp, name)(x, dtype=xp.float64)
    rounded = exact.astype(xp.float32)
    nan = xp.isnan(rounded)
    # The inverse of a ULP, made from the exponent's bits, which is quicker than frexp and ldexp.
    binade = xp.maximum(rounded.view(xp.uint32) & 0x7F800000, 0x00800000).view(xp.float32)
    per_ulp = xp.divide(2.0**23, binade, dtype=xp.float64)
    wide, errors, found = xp.empty_like(exact), xp.empty_like(rounded), []
    for got in results:
        xp.multiply(xp.subtract(got, exact, out=wide), per_ulp, out=errors, casting="same_kind")
        # A wrong class is left as an error that is NaN or infinite.
        right = (got == rounded) | (nan & xp.isnan(got))
        sizes = xp.where(right, xp.float32(0), xp.abs(errors, out=errors))
        worst = sizes.argmax()
        found.append((sizes[worst], worst, (sizes <= 4).sum()))
    return found
