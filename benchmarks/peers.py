"""What the benchmarks share: the functions, a timer, and the audit as array operations."""

import statistics
import time

import numpy as np

from ulpcheck.auditor.sweep.dispatch import Sweeper
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.commands.request import read_request
from ulpcheck.frontends.builder import open_builder

FUNCTIONS = ("expm1", "sin", "log", "tanh")


def sweeper_for(backend, work=None, names=(), **given):
    (kernel,) = read_request(given, "The benchmark").kernels(names)
    opened = open_builder(backend)
    return Sweeper(kernel, [opened.runner(kernel, b) for b in kernel.builds], work or Scheduler())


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
    exact = x.astype(xp.float64)
    getattr(xp, name)(exact, out=exact)
    rounded = exact.astype(xp.float32)
    finite, nan = xp.isfinite(rounded), xp.isnan(rounded)
    # The inverse of a ULP, made from the exponent's bits, which is quicker than frexp and ldexp.
    per_ulp = exact.view(xp.int64) & 0x7FF << 52
    xp.maximum(per_ulp, 1023 - 126 << 52, out=per_ulp)
    per_ulp = xp.subtract(xp.uint64(2046 + 23 << 52), per_ulp.view(xp.uint64)).view(xp.float64)
    found = []
    for got in results:
        numeric = finite & xp.isfinite(got)
        errors = got - exact
        errors *= per_ulp
        errors = xp.where(numeric, xp.abs(errors, out=errors), 0)
        wrong = ~(numeric | (got == rounded) | (nan & xp.isnan(got)))
        worst = errors.argmax()
        found.append((errors[worst], worst, xp.count_nonzero(wrong), xp.count_nonzero(errors > 4)))
    return found
