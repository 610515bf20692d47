"""Runs float32 expressions on all 2^32 inputs on the emulator, and compares with a GPU's digests.

    python -m benchmarks.digests TABLE BY_BINADE

TABLE is a CSV with the columns name, expr, mode and digest. BY_BINADE is an .npz that has 512
digests for each "name mode", and for each approximate instruction. It exits 1 on any difference.
"""

import argparse
import csv
import os
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tests.emulator.digests import binade_digest, load
from ulpcheck.backends.emulator.device import Emulator

BINADES = 512


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("by_binade", type=Path)
    parser.add_argument("--only", default="", help="a regular expression for the rows' names")
    options = parser.parse_args()
    parts, device = dict(np.load(options.by_binade)), Emulator()
    rows = {name: (name, "", sum(map(int, parts[name]))) for name in parts if ".approx" in name}
    with options.table.open() as file:
        for row in csv.DictReader(file):
            rows[f"{row['name']} {row['mode']}"] = row["expr"], row["mode"], int(row["digest"], 16)
    names, failures = [name for name in rows if re.search(options.only, name)], 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        functions = list(pool.map(lambda name: load(device, *rows[name][:2]), names))
        for name, function in zip(names, functions, strict=True):
            start = time.perf_counter()
            ours = list(
                pool.map(binade_digest, [device] * BINADES, [function] * BINADES, range(BINADES))
            )
            wrong = [
                binade for binade in range(BINADES) if ours[binade] != int(parts[name][binade])
            ]
            same = not wrong and (sum(ours) - rows[name][2]) % 2**64 == 0
            failures += not same
            verdict = "same" if same else f"DIFFERENT in binades {wrong}"
            seconds = time.perf_counter() - start
            print(f"{name:22} {seconds:5.1f} s  {verdict}", *function.warnings, flush=True)
    print(f"{len(names) - failures} of {len(names)} give the GPU's digest on all 2^32 inputs.")
    return int(failures > 0 or not names)


if __name__ == "__main__":
    sys.exit(main())
