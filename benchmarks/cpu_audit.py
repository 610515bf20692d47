"""Times whole audits and whole commands on two cores, beside the same audit in NumPy.

    python -m benchmarks.cpu_audit

It keeps the emulator and NumPy to AVX2. docs/internals/benchmarks.md has the method.
"""

import os

# NumPy reads the first of these when it is imported.
os.environ["NPY_DISABLE_CPU_FEATURES"] = "X86_V4 AVX512_ICL AVX512_SPR"
os.environ["ULPCHECK_NO_AVX512"] = "1"
os.environ["CUDA_VISIBLE_DEVICES"] = ""

import compileall
import itertools
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import ulpcheck
from benchmarks.peers import FUNCTIONS, array_audit, seconds
from ulpcheck.floats.dtypes import F32

PACKAGE = Path(ulpcheck.__file__).parent

# A quarter of float32, in eight ranges of 16 binades that are evenly spaced, as ordinals.
BINADE, SPAN = 1 << 23, 1 << 27
STARTS = range(3 * SPAN - BINADE, 2**32, 4 * SPAN)
# NumPy takes a piece from the middle of each of those binades, in chunks of each of these sizes.
PIECE, CHUNKS = 1 << 17, (1 << 12, 1 << 13, 1 << 14, 1 << 15)
PIECES = [start + within for start in STARTS for within in range(BINADE // 2, SPAN, BINADE)]


@np.errstate(all="ignore")
def numpy_audit(name, chunk):
    function, offsets = getattr(np, name), np.arange(chunk, dtype=np.uint32)
    for piece in F32.from_ordinal(PIECES).tolist():
        for first in range(piece, piece + PIECE, chunk):
            x = (offsets + np.uint32(first)).view(np.float32)
            array_audit(np, name, x, [function(x), function(x)])


def numpy_time(name):
    """NumPy's seconds for each input, with its best chunk."""
    best = min(seconds(lambda c=c: numpy_audit(name, c), 1, warm=False) for c in CHUNKS)
    return best / (len(PIECES) * PIECE)


def audit(name, threads, **options):
    """Audits every input in the range in both modes, and returns how many there are."""
    kernel = ulpcheck.Kernel(expr=f"{name}f(x)", ref=f"np.{name}(x)")
    precise, fast = ulpcheck.audit(kernel, threads=threads, exhaustive=True, **options).results
    assert precise.exhaustive and fast.exhaustive
    return precise.inputs


def audit_times(name):
    """The seconds for each input of whole audits, on one core and on two."""
    ranges = [F32.widen(F32.from_ordinal([start, start + SPAN - 1])) for start in STARTS]

    def one_audit(ends, threads):
        assert audit(name, threads, range=ends) == SPAN

    one_audit(ranges[0], 2)  # Compiles it.
    times = [
        [seconds(lambda e=ends, t=threads: one_audit(e, t), 1, warm=False) for threads in (1, 2)]
        for ends in ranges
    ]
    return np.mean(times, axis=0) / SPAN


def time_audits():
    print("ns for each input   one core  two cores     NumPy")
    rows = []
    for name in FUNCTIONS:
        (one, two), peer = audit_times(name), numpy_time(name)
        rows.append((peer / one, one / two))
        print(f"{name:17}", *(f"{t * 1e9:10.2f}" for t in (one, two, peer)), flush=True)
    ratio, scaling = map(geometric_mean, zip(*rows, strict=True))
    print(f"Geometric mean: one core is {ratio:.2f} times as fast as NumPy.")
    print(f"Two cores give {scaling:.2f} times one.")
    whole = seconds(lambda: audit("expm1", 2), 1, warm=False)
    print(f"All 2^32 inputs of expm1, on two cores: {whole:.1f} s.")
    print(f"Memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB.")


def time_commands(folder):
    compileall.compile_dir(PACKAGE, quiet=1)  # As pip does.
    cutoffs = itertools.count(120)

    def run(*words):
        command = [sys.executable, "-m", "ulpcheck", "run", *words]
        environment = os.environ | {"PYTHONPATH": str(PACKAGE.parent)}
        subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True)

    def cold():
        os.environ["ULPCHECK_CACHE_DIR"] = tempfile.mkdtemp(dir=folder)
        run()

    def edited(*reference):
        run("--expr", f"x < -{next(cutoffs)} ? -0.0f : x / (1 + expf(-x))", *reference)

    actions = {
        "ulpcheck run --help": lambda: run("--help"),
        "ulpcheck run, cold": cold,
        "ulpcheck run, warm": run,
        "an edited expression": lambda: edited("--ref", "x / (1 + np.exp(-x))"),
        "the same with no --ref": edited,
    }
    for title, action in actions.items():
        print(f"{title:24} {seconds(action, warm=action is not cold):5.2f} s", flush=True)


def main():
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as folder:
        time_commands(folder)
        time_audits()


if __name__ == "__main__":
    main()
