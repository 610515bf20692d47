"""Audits the whole catalogue, and writes docs/accuracy.md.

    python benchmarks/accuracy_table.py [--save report.json] [OPTIONS OF `ulpcheck run`]
    python benchmarks/accuracy_table.py --report report.json...

The second form only renders what `ulpcheck run all --json report.json` saved.
"""

import argparse
import csv
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from decimal import ROUND_CEILING, Context, Decimal
from pathlib import Path
from typing import Any

import ulpcheck
from ulpcheck.config.selection import built_in_kernels
from ulpcheck.floats.dtypes import DTYPES
from ulpcheck.frontends.table import FRONT_ENDS

HERE = Path(__file__).parent
TITLES = {"f32": "float32", "f64": "float64", "f16": "float16", "bf16": "bfloat16"}

Figures = dict[str, Any]
Results = Mapping[tuple[str, str, str], Figures]  # By kernel, dtype and mode.


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    body = [[str(cell).replace("|", r"\|").replace("*", r"\*") for cell in row] for row in rows]
    lines = [header, ["---"] * len(header), *body]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if body else ""


def number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) and value < 10**6 else f"{value:.4g}"


def largest(result: Figures, value: float) -> str:
    return "≥ " * (not result["exhaustive"]) + number(value)


def point(example: Figures | None) -> str:
    return f"`{', '.join(example['args'])}`" if example else ""


def is_documented(result: Figures) -> bool:
    settings = built_in_kernels(FRONT_ENDS)[result["kernel"]].settings
    return bool(settings.spec) and "distance" not in settings.bounds(DTYPES[result["dtype"]])


def short(budget: str) -> str:
    return re.sub(r"\d\.\d{6,}(e-\d+)?", lambda figure: f"{float(figure[0]):.4g}", budget)


def bound(result: Figures) -> str:
    """The budget of most regimes, then each other one with its inputs."""
    budgets = [regime["budget"] for regime in result["regimes"]]
    usual = max(reversed(budgets), key=budgets.count)
    others = [
        f'{regime["budget"].replace("accepted", "none")} in "{regime["name"]}"'
        for regime in result["regimes"]
        if regime["budget"] != usual
    ]
    text = short("; ".join([usual.removesuffix(" (default)"), *others]))
    return text if is_documented(result) else f"({text})"


def mode_cells(result: Figures) -> list[str]:
    return [
        largest(result, result["max_ulp"]),
        point(result["examples"].get("ulp")) if result["max_ulp"] else "",
        number(result["max_distance"]),
        f"{result['wrong_class']:,}",
    ]


def dtype_table(results: Results, dtype: str) -> str:
    rows = []
    for name in sorted(built_in_kernels(FRONT_ENDS), key=lambda name: (name.startswith("_"), name)):
        precise, fast = (results.get((name, dtype, mode)) for mode in ("precise", "fast"))
        if precise and fast:
            normal = (r["max_ulp"] for r in fast["regimes"] if "subnormal" not in r["name"])
            rows.append(
                [
                    f"`{name}`",
                    "exhaustive" if precise["exhaustive"] and fast["exhaustive"] else "sampled",
                    bound(precise),
                    *mode_cells(precise),
                    *mode_cells(fast),
                    largest(fast, max(normal, default=0.0)),
                ]
            )
    columns = ("at", "distance", "wrong")
    header = ("function", "inputs", "bound", "precise ULP", *columns, "fast ULP", *columns)
    return f"## {TITLES[dtype]}\n\n{table((*header, 'normal ULP'), rows)}" if rows else ""


def what_fails(regime: Figures, example: Figures) -> str:
    if not example["errors"]:
        return f"returns {example['got']} for {float(example['exact']):.9g}"
    metric = next((m for m in ("abs", "rel") if regime["budget"].startswith(m)), "distance")
    return f"{metric} {number(example['errors'][metric])}"


def breaches(results: Results) -> str:
    rows, undecided = [], []
    for (name, dtype, mode), result in results.items():
        if mode != "precise" or not is_documented(result):
            continue
        for regime in (regime for regime in result["regimes"] if not regime["passed"]):
            if regime["undecided"] and regime["failing"] <= regime["undecided"]:
                undecided.append(f"`{name}` in {dtype}")
                continue
            failing = (e for e in regime["examples"].values() if not e["passed"])
            example = regime["examples"].get("failing") or next(failing)
            share = f"{regime['failing']:,} of {regime['inputs']:,}"
            cells = (regime["description"], short(regime["budget"]), what_fails(regime, example))
            rows.append([f"`{name}`", dtype, *cells, point(example), share])
    header = ("function", "dtype", "inputs", "bound", "found", "at", "failing in the sweep")
    text = table(header, rows) or "Nowhere among the inputs tried."
    if undecided:
        text += f"\n\nThe arbiter left inputs undecided for {', '.join(dict.fromkeys(undecided))}."
    return text


def published(source: str, results: Results, mode: str) -> list[tuple[Figures, Figures]]:
    """Each figure of one source, with our result."""
    lines = (HERE / "published_maxima.csv").read_text(encoding="utf-8").splitlines()
    rows = csv.DictReader(line for line in lines if not line.startswith("#"))
    return [
        (row, results[key])
        for row in rows
        if row["source"] == source and (key := (row["kernel"], "f32", mode)) in results
    ]


def agrees(row: Figures, value: float) -> bool:
    return Context(3, ROUND_CEILING).create_decimal(value) == Decimal(row["figure"])


def tally(pairs: Sequence[Any], differing: Sequence[Any]) -> str:
    same = [f"`{row['kernel']}`" for row, result in pairs if (row, result) not in differing]
    return f"Ours agree for {len(same)} of {len(pairs)} functions" + (
        f": {', '.join(same)}." if same else "."
    )


def explanation(row: Figures, result: Figures, again: float) -> str:
    if not agrees(row, again):
        return "the result has changed"
    if result["max_ulp"] > again:
        return "the same error there, and a larger error elsewhere"
    return "the same error there, at an input that this audit did not judge"


def against_v100(results: Results) -> dict[str, str]:
    pairs = published("v100", results, "precise")
    differing = [(row, own) for row, own in pairs if not agrees(row, own[f"max_{row['metric']}"])]
    rows, ran_on = [], "there are none"
    for row, result in differing:
        cells = [f"`{row['kernel']}`", row["figure"]]
        cells.append(largest(result, result[f"max_{row['metric']}"]))
        if x := row["input"]:
            report = ulpcheck.audit(row["kernel"], mode="precise", range=f"{x}:{x}", search=0)
            again, ran_on = report.results[0].max_ulp, describe(vars(report.environment))
            cells += [f"`{x}`", number(again), explanation(row, result, again)]
        rows.append(cells)
    header = ("function", "11.2", "now", "worst input in 11.2", "its error now", "why")
    return {"v100": table(header, rows), "v100_agree": tally(pairs, differing), "rerun_on": ran_on}


def against_ada(results: Results) -> dict[str, str]:
    pairs = published("ada", results, "precise")
    differing = [(row, own) for row, own in pairs if own["max_distance"] != int(row["figure"])]
    rows = [
        [
            f"`{row['kernel']}`",
            row["figure"],
            largest(own, own["max_distance"]),
            point(own["examples"].get("distance")),
        ]
        for row, own in differing
    ]
    header = ("function", "published", "ours", "at")
    return {"ada": table(header, rows), "ada_agree": tally(pairs, differing)}


def against_gb300(results: Results) -> str:
    rows = []
    for row, result in published("gb300", results, "fast"):
        regimes = [r for r in result["regimes"] if r["budget"] != "accepted"]
        if row["metric"] == "abs":
            ours = max(r["max_abs"] for r in regimes) * 2**24
        else:
            ours = max(r["max_ulp"] for r in regimes if not r["flushes"])
        rows.append(
            [f"`{row['instruction']}`", f"`{row['kernel']}`", row["figure"], largest(result, ours)]
        )
    return table(("instruction", "kernel", "published", "ours"), rows)


def describe(environment: Figures) -> str:
    return ", ".join(environment[key] for key in ("device", "arch", "compiler"))


def render(documents: Sequence[Figures]) -> str:
    results = {
        (result["kernel"], result["dtype"], result["mode"]): result
        for document in documents
        for result in document["results"]
        if result["kernel"] in built_in_kernels(FRONT_ENDS)
    }
    tables = list(filter(None, (dtype_table(results, dtype) for dtype in TITLES)))
    if not tables:
        sys.exit("The report has no built-in kernel in both modes.")
    template = (HERE / "accuracy_table.md").read_text(encoding="utf-8")
    page = template.format(
        environment=" and ".join(dict.fromkeys(describe(d["environment"]) for d in documents)),
        breaches=breaches(results),
        tables="\n\n".join(tables),
        gb300=against_gb300(results),
        **against_v100(results),
        **against_ada(results),
    )
    return page.replace("\n\n\n\n", "\n\n").rstrip() + "\n"


def read(path: Path) -> Figures:
    try:
        document: Figures = json.loads(path.read_bytes())
        if document["results"]:
            return document
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"{path} is not a JSON report of `ulpcheck run`: {error}")
    sys.exit(f"{path} holds no result.")


def audit(options: Sequence[str], save: Path | None) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        path = save or Path(folder) / "report.json"
        command = [sys.executable, "-m", "ulpcheck", "run", "all", "--mode", "precise,fast"]
        done = subprocess.run([*command, "--json", path, *options], stdout=subprocess.DEVNULL)
        if done.returncode:
            sys.exit(done.returncode)
        return read(path)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--report", type=Path, nargs="+", help="saved reports; the last one wins")
    parser.add_argument("--save", type=Path, help="keep the audit's JSON report here")
    parser.add_argument("--output", type=Path, default=HERE.parent / "docs" / "accuracy.md")
    given, options = parser.parse_known_args(arguments)
    if given.report and (options or given.save):
        parser.error("--report audits nothing, so it goes only with --output")
    documents = list(map(read, given.report)) if given.report else [audit(options, given.save)]
    given.output.write_text(render(documents), encoding="utf-8")
    print(f"Wrote {given.output}")


if __name__ == "__main__":
    main()
