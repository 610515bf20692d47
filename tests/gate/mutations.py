"""The changes to kernels in mutations.toml, and how each is put to the gate."""

import dataclasses
import tempfile
import tomllib
from pathlib import Path

import numpy as np

from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.commands.request import read_request
from ulpcheck.frontends.builder import open_builder
from ulpcheck.gate.check import check_project
from ulpcheck.gate.measure.audits import CheckContext
from ulpcheck.gate.project import open_project
from ulpcheck.gate.update import update_project

# A change of mode stands for a change of the flags that a project ships with.
FLAGS = {
    "precise": [],
    "fast": ["--use_fast_math"],
    "shipped": ["--use_fast_math"],
    "flushing": ["--ftz=true"],
    "loose_division": ["--prec-div=false"],
    "loose_root": ["--prec-sqrt=false"],
}


@dataclasses.dataclass(frozen=True)
class Mutation:
    kernel: str
    name: str
    config: str
    harmless: bool = False


def project_text(kernel, table):
    mode = tomllib.loads(table)["mode"]
    table = table.replace(f'mode = "{mode}"', 'mode = "built"')
    return f"[modes.built]\nflags = {FLAGS[mode]}\n[kernels.{kernel}]\n{table}"


def load():
    """The kernels as they were, and their changes."""
    originals, mutations = [], []
    for kernel, own in tomllib.loads(Path(__file__).with_suffix(".toml").read_text()).items():
        originals.append(Mutation(kernel, "", project_text(kernel, own["config"])))
        for name, edits in (own["changes"] | own["harmless"]).items():
            table = own["config"]
            for old, new in zip(edits[::2], edits[1::2], strict=True):
                if old not in table:
                    raise ValueError(f"{kernel}, {name}: there is no {old!r} to replace.")
                table = table.replace(old, new, 1)
            text = project_text(kernel, table)
            mutations.append(Mutation(kernel, name, text, name in own["harmless"]))
    return originals, mutations


def gate(mutation, folder, backend, exhaustive_baseline, exhaustive):
    """Records an original, and checks a change. Returns the verdict and the sweep's tally."""
    update = not mutation.name
    baseline = Path(folder) / f"{mutation.kernel}.{exhaustive_baseline}"
    with tempfile.TemporaryDirectory() as own:
        (path := Path(own) / "ulpcheck.toml").write_text(mutation.config)
        request = read_request({"exhaustive": True} if exhaustive else {}, config=path)
    project = open_project(request.config, str(baseline), True, update)
    kernels = request.kernels([])
    context = CheckContext(open_builder(backend if exhaustive else "emulator"), Scheduler(1))
    run = update_project if update else check_project
    report, changes, *_ = run(project, kernels, context)
    return not any(change.level == "failure" for change in changes), report.results[0].swept


def growth(old, new):
    """The largest ratio by which any figure of any cell grew, and which figure that is."""
    # The arbiter may move a doubtful input to a cell that only one of them has.
    old, new = (
        own.select(np.isin(own.cells, other.cells)) for own, other in ((old, new), (new, old))
    )
    inexact = new.maximum("distance") > 0
    pairs = {m: (old.maximum(m), new.maximum(m) * inexact) for m in ("ulp", "abs", "rel")}
    pairs |= {c: (old.count(c), new.count(c)) for c in ("failing", "wrong_class", "flushes")}
    with np.errstate(all="ignore"):
        return max(
            (float(np.where(now > was, now / was, 1).max()), name)
            for name, (was, now) in pairs.items()
        )
