"""The gate's small measurements of a row kernel."""

import dataclasses
import hashlib
from collections.abc import Sequence

import numpy as np

from ulpcheck.auditor.rows.making import RowMaker
from ulpcheck.auditor.rows.running import RowSweeper, run_rows
from ulpcheck.auditor.rows.sample import default_rows, fixed_rows
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.backends.runner import Runner
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.recipe import RowWitness
from ulpcheck.model.result import InputErrors
from ulpcheck.model.tally import WITNESSES, Witness


def can_run_again(kernel: Kernel, witness: Witness) -> bool:
    """Whether a witness's row is still there. A file of the user's may have lost it."""
    return RowMaker(kernel).can_make(RowWitness.of(witness).recipe)


def run_rows_again(kernel: Kernel, runner: Runner, witnesses: Sequence[Witness]) -> list[Witness]:
    """The same results of the same rows, as this runner gives them."""
    maker, found = RowMaker(kernel), []
    for old in map(RowWitness.of, witnesses):
        (got,), _ = run_rows(kernel, runner, maker.make([old.recipe]).args)
        has_nan = bool(np.isnan(kernel.dtype.widen(got)).any())
        found.append(dataclasses.replace(old, has_nan=has_nan, got=int(got[old.column])).witness)
    return found


def own_rows_checksum(kernel: Kernel) -> tuple[int, str]:
    """How many rows the kernel's files hold, and a checksum that ignores their order."""
    count = checksum = 0
    for given in RowMaker(kernel).given:
        for row in range(given.count):
            hashed = hashlib.sha256(b"".join(bits.tobytes() for bits in given.read([row])))
            checksum += int.from_bytes(hashed.digest()[:8])
        count += given.count
    return count, f"{checksum % (1 << 64):x}"


def survey_rows(kernel: Kernel, runner: Runner, samples: int) -> InputErrors:
    """Each row's typical error on a small fixed sample, for a kernel that has one mode."""
    maker = RowMaker(kernel)
    samples = min(samples, default_rows(maker.layout))
    sweeper = RowSweeper(maker, [runner], Scheduler(1))
    parts = [figures for (figures,) in sweeper.figures(fixed_rows(maker, samples, 0), [0])]
    # The first result stands for its row, since the worst one's place depends on the code.
    first = WITNESSES.index("first_failing")
    inputs = np.concatenate([own.rows.inputs[:, first] for own in parts])
    inputs[:, -1] = 0
    return InputErrors(
        axis=kernel.x_dtype,
        samples=samples,
        complete=False,
        inputs=inputs,
        got=np.concatenate([own.rows.results[:, first] for own in parts]),
        regime=np.concatenate([own.rows.regime for own in parts]),
        binade=np.concatenate([own.rows.binade for own in parts]),
        ulp=np.concatenate([own.typical for own in parts]),
        failing=np.concatenate([own.rows.count("failing") > 0 for own in parts]),
    )
