"""A Numba kernel and a device function. ulpcheck compiles them, so neither needs a launch."""

import math

from numba import cuda, float32


@cuda.jit
def divide(x, y, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = x[i] / y[i]


@cuda.jit(device=True)
def softsign(x):
    wide = float32(x)
    return wide / (float32(1) + math.fabs(wide))
