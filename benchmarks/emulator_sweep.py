"""Times a float32 sweep in both modes on the emulator, beside the audit in NumPy.

python -m benchmarks.emulator_sweep
"""

import resource
from statistics import geometric_mean

import numpy as np

from benchmarks.peers import FUNCTIONS, array_audit, seconds, sweeper_for
from ulpcheck.auditor.inputs.sets import Span
from ulpcheck.auditor.sweep.scheduler import Scheduler

# Both take one binade in 16, spread evenly over float32. NumPy takes a part of each, in chunks of
# whichever size is quickest.
BINADE, NUMPY_CHUNKS = 1 << 23, (1 << 12, 1 << 13, 1 << 14, 1 << 16)
STARTS = range(7 * BINADE, 2**32, 16 * BINADE)
NUMPY_STARTS = [start + within for start in STARTS for within in range(0, BINADE, BINADE // 8)]


@np.errstate(all="ignore")
def numpy_audit(name, chunk):
    function, offsets = getattr(np, name), np.arange(chunk, dtype=np.uint32)
    for start in NUMPY_STARTS:
        x = (offsets + np.uint32(start)).view(np.float32)
        array_audit(np, name, x, [function(x), function(x)])


def numpy(name):
    times = (seconds(lambda c=c: numpy_audit(name, c), 1) / c for c in NUMPY_CHUNKS)
    return min(times) / len(NUMPY_STARTS)


def ours(name, threads, digest=False):
    sweeper = sweeper_for("emulator", Scheduler(threads, digest=digest), expr=f"{name}f(x)")
    spans = [Span((start,), (BINADE,)) for start in STARTS]
    sweeper.sweep(spans[0], [0, 1])  # Compiles it.
    time = seconds(
        lambda: sweeper.scheduler.map(lambda s: sweeper.sweep(s, [0, 1]), spans), 1, warm=False
    )
    return time / (len(spans) * BINADE)


def main():
    print("ns for each input: one core  with digest  two cores  NumPy")
    rows = []
    for name in FUNCTIONS:
        one, digest, two, peer = ours(name, 1), ours(name, 1, True), ours(name, 2), numpy(name)
        rows.append((peer / one, peer / digest, one / two))
        print(
            f"{name:18} {one * 1e9:8.1f} {digest * 1e9:12.1f} {two * 1e9:10.1f} {peer * 1e9:6.1f}"
        )
    like, with_digest, scaling = map(geometric_mean, zip(*rows, strict=True))
    print(f"Geometric mean: {like:.2f} times NumPy, and {with_digest:.2f} with the digest.")
    print(f"Two cores give {scaling:.2f} times one.")
    print(f"Memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB.")


if __name__ == "__main__":
    main()
