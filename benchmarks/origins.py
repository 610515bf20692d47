"""The time that origins add to `ulpcheck explain`, in both modes and with an empty cache.

    python -m benchmarks.origins

The kernels are the faults of tests/data/field_cases.csv, as functions in a header, and two row
kernels. The time includes the debug builds and the emulator's compiling.
"""

import csv
import os
import tempfile
import time
import tomllib
from pathlib import Path

import ulpcheck
from ulpcheck.explain.origins.find import find_origins
from ulpcheck.model.origin import ErrorOrigin

TESTS = Path(__file__).parents[1] / "tests"
ROWS = TESTS / "rows" / "kernels"


def kernels():
    with open(TESTS / "data" / "field_cases.csv") as file:
        for case in csv.DictReader(file):
            expr = case["name"] + ("(x, y)" if case["y"] else "(x)")
            header = TESTS / "explain" / "field_cases.cuh"
            keys = {"include": header, "expr": expr, "dtype": case["dtype"], "ref": case["ref"]}
            yield ulpcheck.Kernel(case["name"], **keys)
    config = tomllib.loads((ROWS / "ulpcheck.toml").read_text())["kernels"]
    for name in ("softmax_masked", "sum_half"):
        keys = config[name] | {"include": ROWS / config[name]["include"], "entry": "faulty"}
        yield ulpcheck.Kernel(name, **keys)


def main():
    print("| kernel | origins | seconds | CPU seconds |\n| --- | --- | --- | --- |")
    for kernel in kernels():
        results = ulpcheck.audit(kernel, backend="emulator").results
        start, cpu_start = time.perf_counter(), time.process_time()
        found = [each for result in results for each in find_origins(result)]
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu_start
        count = len({each.key for each in found if isinstance(each, ErrorOrigin)})
        print(f"| {kernel.name} | {count} | {seconds:.2f} | {cpu:.2f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ULPCHECK_CACHE_DIR"] = folder
        main()
