"""Runs and judges one row that the caller names, and saves it."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

from ulpcheck.auditor.rows.audit import row_result
from ulpcheck.auditor.rows.examples import row_examples
from ulpcheck.auditor.rows.making import RowMaker
from ulpcheck.auditor.rows.patterns import PATTERNS, Detail
from ulpcheck.auditor.rows.running import RowSweeper
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.errors import UsageError, counted
from ulpcheck.floats.dtypes import Array
from ulpcheck.floats.text import parse_number
from ulpcheck.frontends.builder import Builder
from ulpcheck.frontends.recorded.rows import GivenRows, open_given_rows, write_given_rows
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.recipe import GIVEN, Recipe, parse_recipe
from ulpcheck.model.result import Plan, Result


def _spelled_row(kernel: Kernel, words: Sequence[str]) -> GivenRows:
    """The row that one list of numbers for each argument spells."""
    assert kernel.rows
    if len(words) != len(kernel.arguments):
        raise UsageError(
            f'Kernel "{kernel.name}" takes a row: a list such as 1,2,-inf for each of '
            f"{', '.join(kernel.arguments)}, or a .npy file, or a row's name from a report."
        )
    args: list[Array] = []
    for word, (name, dtype) in zip(words, kernel.arguments.items(), strict=True):
        parts = re.split(r"\s*,\s*|\s+", word.strip("[](), \t\r\n"))  # As Python or NumPy prints.
        try:
            args.append(dtype.round([[parse_number(part) for part in parts]]))
        except ValueError:
            raise UsageError(f'"{word}" is not a list of numbers such as 1,2.5,-inf.') from None
        if args[-1].size != (due := kernel.rows.width(name, args[0].size)):
            raise UsageError(f"{name} needs {counted(due, 'number')}, not {args[-1].size}.")
    return GivenRows(kernel, "", 1, args[0].size, lambda _: args)


def _find_row(kernel: Kernel, words: Sequence[str]) -> tuple[RowMaker, Recipe]:
    """The row that the words name: a recipe, FILE or FILE:NUMBER, or lists of numbers."""
    word = words[0].strip() if len(words) == 1 else ""
    file, _, number = word.rpartition(":")
    if not (file and number.isdecimal()):
        file, number = word, "0"
    if Path(file).suffix.lower() in (".npy", ".bin", ".raw"):
        given = open_given_rows(kernel, Path(file))
        if int(number) >= given.count:
            raise UsageError(f"{file} has {counted(given.count, 'row')}, numbered from 0.")
    elif ":" in word or (word in PATTERNS and word != "nan"):
        if (recipe := parse_recipe(word)).pattern == GIVEN:
            raise UsageError("Name a row of your own by its file, such as rows.npy:0.")
        counts_entries = PATTERNS[recipe.pattern].detail in (Detail.COUNT, Detail.POSITION)
        if counts_entries and recipe.detail >= recipe.cols:
            raise UsageError(f'The detail of "{word}" must be less than its length.')
        return RowMaker(kernel, ()), recipe
    else:
        given = _spelled_row(kernel, words)
    return RowMaker(kernel, [given]), Recipe(GIVEN, given.cols, seed=int(number))


def audit_row(kernel: Kernel, builder: Builder, words: Sequence[str]) -> list[Result]:
    """Each mode's result for one row. Its `worst` is the result that is furthest off."""
    kernel.require_reference()
    maker, recipe = _find_row(kernel, words)
    runners = [builder.runner(kernel, build) for build in kernel.builds]
    sweeper = RowSweeper(maker, runners, Scheduler(1))
    (modes,) = sweeper.figures([recipe], range(len(runners)))
    results = []
    for mode, figures in enumerate(modes):
        tally = figures.tally()
        result = row_result(sweeper, mode, tally, None, Plan("one input"))
        worst = result.examples.get("failing") or result.examples.get("noise") or result.worst
        if not worst:  # No result is a number, and none is wrong.
            (worst,) = row_examples(maker, result.build, [tally.witness("noise", 0)])
        regimes = tuple(dataclasses.replace(own, worst=worst) for own in result.regimes)
        results.append(dataclasses.replace(result, worst=worst, regimes=regimes))
    return results


def save_row(kernel: Kernel, words: Sequence[str], destination: str) -> None:
    """Write the row that the words name, as a file of inputs that holds it alone."""
    maker, recipe = _find_row(kernel, words)
    write_given_rows(kernel, destination, "", (1, recipe.cols), [maker.make([recipe]).args])
