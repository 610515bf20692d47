"""Times a sweep of all 2^32 float32 inputs in both modes on a GPU, beside two peers.

python -m benchmarks.gpu_sweep
"""

import resource
from statistics import geometric_mean

import cupy
import numpy as np

from benchmarks.peers import FUNCTIONS, array_audit, seconds, sweeper_for
from ulpcheck.auditor.inputs.sets import domain
from ulpcheck.auditor.sweep.scheduler import Scheduler

CUPY_CHUNK = 1 << 26
NUMPY_CHUNK, NUMPY_CHUNKS = 1 << 16, 128  # A slice, spread evenly over the inputs.


def peer(sweeper, name, xp, starts, chunk):
    outs = [cupy.empty(chunk, cupy.uint32) for _ in sweeper.runners]
    offsets = cupy.arange(chunk, dtype=cupy.uint32)
    for start in starts:
        x = offsets + np.uint32(start)
        for runner, out in zip(sweeper.runners, outs, strict=True):
            runner.device.run([runner.bind([x], out)])
        x, *results = (
            a.view(np.float32) if xp is cupy else a.get().view(np.float32) for a in (x, *outs)
        )
        array_audit(xp, name, x, results)
    cupy.cuda.Device().synchronize()


def measure(name):
    ours, with_digest = (
        sweeper_for("cuda", Scheduler(digest=digest), expr=f"{name}f(x)")
        for digest in (False, True)
    )
    span = domain(ours.kernel)
    cupy.get_default_memory_pool().free_all_blocks()
    times = [seconds(lambda s=s: s.sweep(span, [0, 1]), 7) for s in (ours, with_digest)]
    times.append(seconds(lambda: ours.staged(span, [0, 1]), 1))
    memory = cupy.get_default_memory_pool().total_bytes()
    times.append(
        seconds(lambda: peer(ours, name, cupy, range(0, 2**32, CUPY_CHUNK), CUPY_CHUNK), 1)
    )
    starts = range(0, 2**32, 2**32 // NUMPY_CHUNKS)
    share = NUMPY_CHUNK * NUMPY_CHUNKS / 2**32
    times.append(seconds(lambda: peer(ours, name, np, starts, NUMPY_CHUNK), 1) / share)
    return times, memory


def main():
    print(sweeper_for("cuda", expr="x").stages.device.name)
    print("function  ulpcheck  with digest    staged      CuPy     NumPy  device memory")
    rows = []
    for name in FUNCTIONS:
        (ours, digest, staged, by_cupy, by_numpy), memory = measure(name)
        rows.append((by_cupy / ours, by_numpy / ours))
        print(
            f"{name:8} {ours * 1e3:6.1f} ms {digest * 1e3:9.1f} ms {staged * 1e3:6.0f} ms"
            f" {by_cupy * 1e3:6.0f} ms {by_numpy:7.0f} s {memory / 2**20:10.0f} MiB"
        )
    over_cupy, over_numpy = map(geometric_mean, zip(*rows, strict=True))
    print(f"Geometric mean: {over_cupy:.1f} times CuPy, {over_numpy:,.0f} times NumPy.")
    print(f"Host memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB.")


if __name__ == "__main__":
    main()
