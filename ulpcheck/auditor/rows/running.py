"""Runs a row kernel's modes on rows, and judges the results."""

import itertools
import threading
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ulpcheck.auditor.judge.row_facts import describe_rows
from ulpcheck.auditor.judge.rows import judge_rows
from ulpcheck.auditor.rows.making import BATCH, Batch, RowMaker
from ulpcheck.auditor.rows.tallying import RowFigures, row_figures
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.backends.runner import Runner, row_outputs
from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import Array
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.recipe import Recipe
from ulpcheck.model.rows import OUT
from ulpcheck.model.tally import Tally, merge

_MOST_AT_ONCE = 8  # Batches. This bounds the memory, however many rows and cores there are.

UNSTEADY = (
    "The same rows gave other bits when they were run again, so each figure here is of one run "
    "among several that are possible."
)

IN_COMPANY = (
    "The row {} failed among other rows, and does not fail so when it is run alone, as `eval` runs "
    "it. Check how the kernel finds its row, and what it carries from one row to the next."
)


def run_rows(kernel: Kernel, runner: Runner, args: Sequence[Array]) -> tuple[Array, Array]:
    """The result bits for a batch's arguments, and which were never written, as [row, result]."""
    assert kernel.rows
    rows, cols = args[0].shape
    shaped = [
        bits.reshape(kernel.rows.dimensions(name, rows, cols))
        for name, bits in zip(kernel.arguments, args, strict=True)
    ]
    got, unwritten = row_outputs(
        runner, shaped, kernel.rows.dimensions(OUT, rows, cols), kernel.dtype
    )
    return got.reshape(rows, -1), unwritten.reshape(rows, -1)


def all_written(kernel: Kernel, runner: Runner, args: Sequence[Array]) -> Array:
    """The result bits for a batch's arguments. It is an error if the kernel leaves any out."""
    got, unwritten = run_rows(kernel, runner, args)
    if unwritten.any():
        row, column = np.argwhere(unwritten)[0].tolist()
        raise UsageError(
            f'Kernel "{kernel.name}" never wrote {unwritten.sum():,} of the {got.size:,} results '
            f"for rows of {args[0].shape[1]:,}; the first is result {column} of row {row}. Check "
            "`args`, `grid` and `block`, and list in `cols` only lengths that it takes."
        )
    return got


def judge_batch(kernel: Kernel, batch: Batch, results: dict[int, Array]) -> list[RowFigures]:
    """The figures for each mode's results. `results` has them by the mode's index."""
    facts = describe_rows(kernel, batch.args, batch.regime, batch.cols)
    found = []
    for mode, got in results.items():
        build = kernel.builds[mode]
        found.append(row_figures(kernel, build, batch, got, judge_rows(kernel, build, facts, got)))
    return found


class RowSweeper:
    """Runs and judges one kernel, and keeps what it notices about each mode."""

    def __init__(self, maker: RowMaker, runners: Sequence[Runner], scheduler: Scheduler) -> None:
        self.maker, self.kernel = maker, maker.kernel
        self.runners, self.scheduler = runners, scheduler
        self.unsteady: set[int] = set()
        self.fails_in_company: dict[int, Recipe] = {}  # By mode.
        self._unwritten: dict[int, list[Recipe]] = {}
        # A kernel may keep its state in a variable of its module.
        self._launching = [threading.Lock() for _ in runners]

    def try_out(self) -> None:
        """Launch each mode twice at each length, so that a wrong launch is refused at once."""
        for cols in self.maker.layout.cols:
            count = min(max(BATCH // 8 // cols, 2), 16)
            recipes = [self.maker.fitted(Recipe("ordinary", cols, seed=n)) for n in range(count)]
            batch = self.maker.make([recipe for recipe in recipes if recipe])
            for mode, runner in enumerate(self.runners):
                first, second = (all_written(self.kernel, runner, batch.args) for _ in range(2))
                if self.kernel.dtype.differ(first, second).any():
                    self.unsteady.add(mode)

    def faults(self, mode: int) -> list[str]:
        """A sentence on results that were left unwritten, which fails the audit."""
        if mode not in self._unwritten:
            return []
        recipe = min(self._unwritten[mode], key=Recipe.words)
        return [f"It leaves results unwritten for some rows, such as the row {recipe}."]

    def run(self, mode: int, args: Sequence[Array]) -> tuple[Array, Array]:
        """What `run_rows` gives for one mode."""
        self.scheduler.advance()
        with self._launching[mode]:
            return run_rows(self.kernel, self.runners[mode], args)

    def _judge(self, recipes: Sequence[Recipe], modes: Sequence[int]) -> list[RowFigures]:
        batch, results = self.maker.make(recipes), {}
        for mode in modes:
            results[mode], unwritten = self.run(mode, batch.args)
            if unwritten.any():
                first = recipes[int(unwritten.any(axis=1).argmax())]
                self._unwritten.setdefault(mode, []).append(first)
        return judge_batch(self.kernel, batch, results)

    def threads_for(self, cols: int) -> int:
        """How many threads may work on rows of this length. Very long ones take much memory."""
        return 1 if cols > 2 * BATCH else self.scheduler.threads

    def figures(
        self, recipes: Iterable[Recipe], modes: Sequence[int]
    ) -> Iterator[list[RowFigures]]:
        """Each mode's figures, for one batch after another."""
        groups = self.maker.groups(recipes)
        while wave := list(itertools.islice(groups, _MOST_AT_ONCE)):
            threads = self.threads_for(max(group[0].cols for group in wave))
            yield from self.scheduler.map(lambda group: self._judge(group, modes), wave, threads)


def add_up(tallies: Iterable[Tally]) -> Tally | None:
    """All the tallies as one, in bounded memory. None if there is none."""
    total = None
    for tally in tallies:
        total = merge([total, tally]) if total else tally
    return total
