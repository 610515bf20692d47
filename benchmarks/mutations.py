"""How many of the changes in tests/gate/mutations.toml does the gate catch?

    python -m benchmarks.mutations --truth cuda    # or emulator, at a minute or so a change
    python -m benchmarks.mutations                 # only the default gate, and so no truth

A change is worse if an exhaustive sweep shows any growth at all in a largest error or a count, in
any binade of a regime. It exits 1 if the default gate catches under 95% of those, if the
exhaustive gate misses one, or if any gate fails a harmless change.
"""

import argparse
import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, as_completed

from tests.gate.mutations import gate, growth, load
from ulpcheck.auditor.sweep.scheduler import cores

# Each gate, and whether its baseline and its check are exhaustive.
GATES = {
    "default": (False, False),
    "default, exhaustive baseline": (True, False),
    "--exhaustive": (True, True),
}


def measure(originals, mutations, truth, jobs):
    """Each gate's outcomes, by mutation. An original's is under the gate that recorded it."""
    gates = list(GATES) if truth else ["default"]
    outcomes = {}
    # A process that has forked cannot use CUDA.
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"))
    with tempfile.TemporaryDirectory() as folder, pool:
        recordings = {
            pool.submit(gate, original, folder, truth, *GATES[name]): (original, name)
            for original in originals
            for name in gates
            if len(set(GATES[name])) == 1
        }
        checks = {}
        for done in as_completed(recordings):
            original, recorded = recordings[done]
            outcomes[original.kernel, recorded] = done.result()
            checks |= {
                (mutation, name): pool.submit(gate, mutation, folder, truth, *GATES[name])
                for mutation in mutations
                for name in gates
                if mutation.kernel == original.kernel and GATES[name][0] == GATES[recorded][0]
            }
        return gates, outcomes | {key: future.result() for key, future in checks.items()}


def summarise(gates, outcomes, mutations, truth):
    """Prints the figures, and returns whether they are good enough."""
    harmless = [m for m in mutations if m.harmless]
    worse, sizes, good = [m for m in mutations if not m.harmless], {}, True
    if truth:
        for m in mutations:
            old, new = (outcomes[key, "--exhaustive"][1] for key in (m.kernel, m))
            sizes[m] = growth(old, new)
            if m.harmless and old.total("digest") != new.total("digest"):
                print(f"Called harmless, but its bits differ: {m.kernel}, {m.name}")
                good = False
        worse = [m for m in worse if sizes[m][0] > 1]
    neutral = [m for m in mutations if m not in worse and m not in harmless]
    what = f"worse on {truth}" if truth else "not known to be harmless"
    print(f"{len(mutations)} changes: {len(worse)} {what}, {len(harmless)} harmless", end="")
    print(f", {len(neutral)} no worse" if truth else "")
    print(f"\n{'gate':30}{'caught':>10}{'harmless passed':>18}")
    surprises = []
    for name in gates:
        escaped = [m for m in worse if outcomes[m, name][0]]
        blamed = [m for m in harmless + neutral if not outcomes[m, name][0]]
        passed = len(harmless) - sum(m.harmless for m in blamed)
        caught = f"{len(worse) - len(escaped)} of {len(worse)}"
        print(f"{name:30}{caught:>10}{f'{passed} of {len(harmless)}':>18}")
        allowed = 0 if GATES[name][1] else 0.05 * len(worse)
        good &= passed == len(harmless) and not (truth and len(escaped) > allowed)
        for m in escaped:
            size = " ({1} grew by a factor of {0:.4g})".format(*sizes[m]) if truth else ""
            surprises.append(f"escaped {name}: {m.kernel}, {m.name}{size}")
        surprises += [f"failed {name}, though no worse: {m.kernel}, {m.name}" for m in blamed]
    print("", *surprises, sep="\n")
    return good


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("kernels", nargs="*", help="only these")
    parser.add_argument("--truth", choices=["cuda", "emulator"], help="what sweeps exhaustively")
    parser.add_argument("--jobs", type=int, default=cores())
    given = parser.parse_args()
    originals, mutations = (
        [m for m in group if m.kernel in given.kernels or not given.kernels] for group in load()
    )
    if not mutations:
        parser.error("mutations.toml has no such kernel")
    gates, outcomes = measure(originals, mutations, given.truth, given.jobs)
    return int(not summarise(gates, outcomes, mutations, given.truth))


if __name__ == "__main__":
    sys.exit(main())
