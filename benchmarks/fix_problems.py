"""What `ulpcheck fix` makes of textbook problems and of faults that real projects shipped.

    python -m benchmarks.fix_problems [--code] [hamming] [others] [field]

`hamming` is the 18 one-argument problems of chapter 3 of Hamming's "Numerical Methods for
Scientists and Engineers", as FPBench lists them, with float32 ranges of ours. `others` is more
of the same kind. Both get a budget of 8 ULP in precise and fast mode. `field` is the faults of
tests/data/field_cases.csv, each in the mode that shows it, with no range and the default budget.

Each runs as a command of its own, so its time includes starting Python and compiling.
"""

import argparse
import csv
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

DATA = Path(__file__).parents[1] / "tests" / "data"
SETS = {"hamming": "hamming.csv", "others": "cancellations.csv", "field": "field_cases.csv"}


def options(row):
    if "range" in row:
        return ["--expr", row["expr"], f"--range={row['range']}", "--max-ulp", "8"]
    return [word for key in ("expr", "ref", "dtype", "mode") for word in (f"--{key}", row[key])]


def run_fix(row):
    command = [sys.executable, "-m", "ulpcheck", "fix", *options(row), "--json", "-"]
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, check=True)
    (fix,) = json.loads(done.stdout)["fixes"]
    return fix, time.perf_counter() - start


def table_row(name, fix, seconds):
    results = fix["results"]
    largest = f"{max(result['max_ulp'] for result in results):.3g}" if results else "-"
    failing = {own["name"]: None for r in results for own in r["regimes"] if not own["passed"]}
    cells = [name, fix["outcome"], largest, ", ".join(fix["changes"]), ", ".join(failing)]
    return f"| {' | '.join(cells)} | {seconds:.1f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sets", nargs="*", metavar="SET", help=", ".join(SETS))
    parser.add_argument("--code", action="store_true", help="print each fix too")
    arguments = parser.parse_args()
    for name in arguments.sets or SETS:
        with (DATA / SETS[name]).open(encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        print("| problem | outcome | max ULP | it uses | still fails | seconds |")
        print("| --- | --- | --- | --- | --- | --- |")
        mended, times = 0, []
        for row in rows:
            fix, seconds = run_fix(row)
            mended += fix["passed"] and not fix["float64"]
            times.append(seconds)
            print(table_row(row["name"], fix, seconds), flush=True)
            if arguments.code:
                print(fix["code"])
        print(f"\n{name}: {mended} of {len(rows)} meet the budget with no float64.")
        print(f"Seconds: {statistics.median(times):.1f} at the median, {max(times):.1f} at most.\n")


if __name__ == "__main__":
    main()
