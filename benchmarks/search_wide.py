"""On a GPU: 2 s of search against 2^32 random inputs, for functions that no sweep can cover.

python -m benchmarks.search_wide [FUNCTION...]
"""

import sys
import time

import numpy as np

import ulpcheck
from benchmarks.peers import sweeper_for
from ulpcheck.auditor.inputs.sets import Boxes, domain
from ulpcheck.auditor.judge.tallying import resolve_doubts
from ulpcheck.auditor.verdict import build_result
from ulpcheck.model.result import Plan

SECONDS = 2.0

# The distances that LLVM's conformance suite found in about 2^32 random inputs on an RTX 4000 Ada:
# llvm-project, offload/unittests/Conformance/README.md, commit 12100ac2.
PUBLISHED = {
    "f32": {"atan2": 2, "hypot": 1, "pow": 2},
    "f64": {
        **dict.fromkeys(["acos", "cbrt", "exp", "exp10", "exp2", "expm1", "log", "log10"], 1),
        **dict.fromkeys(["log1p", "log2", "sin", "sincos_sin"], 1),
        **dict.fromkeys(["asin", "cos", "hypot", "sincos_cos", "tan"], 2),
    },
}


def at_random(name, dtype):
    """The result of 2^32 uniformly random bit patterns, from the function's domain."""
    ranges = {"acos": "-1:1", "asin": "-1:1", "log1p": "-1:inf"}
    limit = ranges.get(name, "0:inf" if name.startswith("log") else "-inf:inf")
    sweeper = sweeper_for("cuda", names=[name], dtype=dtype, mode="precise", range=limit)
    kernel, whole, boxes = sweeper.kernel, domain(sweeper.kernel), 4096
    starts, sizes = (
        np.array([[n] * boxes for n in t], np.uint64) for t in (whole.starts, whole.sizes)
    )
    sizes[0] //= np.uint64(boxes)
    starts[0] += sizes[0] * np.arange(boxes, dtype=np.uint64)
    (screened,) = sweeper.sweep(Boxes(starts, sizes, 20, seed=1), [0])
    build = kernel.builds[0]
    return build_result(kernel, build, resolve_doubts(kernel, build, screened), plan=Plan("sample"))


def searched(name, dtype):
    """An audit whose search is sized, from shorter ones, so that all of it takes under SECONDS."""

    def timed(effort):
        start = time.perf_counter()
        report = ulpcheck.audit(name, dtype=dtype, mode="precise", backend="cuda", search=effort)
        return report.results[0], time.perf_counter() - start

    _, (_, short), (_, longer) = map(timed, (1, 1 << 28, 1 << 30))
    effort = (1 << 28) + int((0.9 * SECONDS - short) * (3 << 28) / max(longer - short, 0.03))
    effort = max(effort, 1 << 26)
    while (outcome := timed(effort))[1] > SECONDS and effort > 1 << 24:
        effort = int(effort * 0.8 * SECONDS / outcome[1])
    return *outcome, effort


def main(only):
    print("function    dtype   inputs  seconds  search ULP  random ULP  distance  published  worst")
    for dtype, distances in PUBLISHED.items():
        for name in [name for name in distances if name in only or not only]:
            found, seconds, effort = searched(name, dtype)
            random = at_random(name, dtype)
            short = found.max_ulp < random.max_ulp or found.max_distance < distances[name]
            print(
                f"{name:11} {dtype:5} {effort:8.1e} {seconds:8.2f} {found.max_ulp:11.4f}"
                f" {random.max_ulp:11.4f} {found.max_distance:9} {distances[name]:10} ",
                *(value.hex() for value in found.worst.args),
                "SHORT" * short,
            )


if __name__ == "__main__":
    main(sys.argv[1:])
