"""Compares the emulator with a GPU, bit for bit: random expressions, the library, instructions.

With a GPU, --record saves its checksums. With none, --against compares with such a record.
It exits 1 if there is a difference that the emulator did not warn of.
"""

import argparse
import json
import multiprocessing
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from tests.emulator import cases
from ulpcheck.backends.cuda import Gpu
from ulpcheck.backends.emulator.device import Emulator
from ulpcheck.errors import UlpcheckError

COUNTS = {"instructions": 1 << 13}
COUNTS |= dict.fromkeys(("expressions", "programs", "selections", "library"), 1 << 17)
EXAMPLES = 12


def emulate(job):
    suite, case = job
    module = case.compile("sm_90")
    try:
        return suite, case, module, *case.run(Emulator(), module, COUNTS[suite])
    except UlpcheckError as error:
        return suite, case, module, None, (str(error),)


def examples(case, count, ours, theirs):
    """Where two rows differ, as hex: the inputs, the emulator's result, then the GPU's."""
    places = np.flatnonzero(case.one_nan(ours) != case.one_nan(theirs))
    places = places if len(places) else np.flatnonzero(ours != theirs)
    columns = [*case.inputs(count), ours, theirs] if len(places) else []
    shown = places[:: -(-len(places) // EXAMPLES) or 1]
    return len(places), [" ".join(f"{column[at]:x}" for column in columns) for at in shown]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", default=",".join(COUNTS))
    parser.add_argument("--expressions", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a regular expression for the kernels' names")
    parser.add_argument("--record", type=Path)
    parser.add_argument("--against", type=Path)
    options = parser.parse_args()
    suites = {
        "instructions": cases.instructions(),
        "expressions": cases.expressions(options.expressions, options.seed),
        "programs": cases.programs(options.expressions, options.seed),
        "selections": cases.selections(options.expressions // 2, options.seed),
        "library": cases.library(),
    }
    jobs = [
        (suite, case)
        for suite in options.suites.split(",")
        for case in suites[suite]
        if re.search(options.only, case.name)
    ]
    lines = options.against.read_text().splitlines() if options.against else []
    recorded = {entry["kernel"]: entry["checksums"] for entry in map(json.loads, lines)}
    totals = defaultdict(Counter)
    if options.record:
        options.record.write_text("")
    # The workers start first, since a process that has opened the GPU cannot fork.
    with multiprocessing.Pool() as pool:
        gpu = None if options.against else Gpu()
        print(f"Against {gpu.name if gpu else options.against}")
        for suite, case, module, ours, warnings in pool.imap_unordered(emulate, jobs):
            entry = {"kernel": case.name, "checksums": recorded.get(case.name), "differences": {}}
            if gpu:
                theirs, _ = case.run(gpu, module, COUNTS[suite])
                entry["checksums"] = [checksums(case, row) for row in theirs]
            for index, row in enumerate(case.rows):
                got = None if ours is None else checksums(case, ours[index])
                outcome = judge(got, entry["checksums"][index], warnings)
                totals[suite].update([outcome, *["warned"] * bool(warnings)])
                if outcome != "same" and got and gpu:
                    entry["differences"][row] = examples(
                        case, COUNTS[suite], ours[index], theirs[index]
                    )
                if outcome not in ("same", "same but for NaN bits") or warnings:
                    print(
                        f"{outcome}: {row} [{case.arguments[0]}]",
                        *case.flags,
                        *warnings,
                        flush=True,
                    )
            if options.record:
                with options.record.open("a") as file:
                    print(json.dumps(entry), file=file)
    for suite, counts in totals.items():
        print(f"{suite}: {dict(counts)}")
    return int(not totals or any(c["DIFFERENT"] or c["REFUSED"] for c in totals.values()))


def checksums(case, bits):
    return [cases.checksum(case.one_nan(bits)), cases.checksum(bits)]


def judge(ours, theirs, warnings):
    if not ours:
        return "REFUSED"
    if ours[0] == theirs[0]:
        return "same" if ours == theirs else "same but for NaN bits"
    return "different, with a warning" if warnings else "DIFFERENT"


if __name__ == "__main__":
    sys.exit(main())
