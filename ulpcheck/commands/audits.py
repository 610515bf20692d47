"""`ulpcheck run`, `eval`, `explain` and `fix`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ulpcheck.auditor.audit import audit_kernel, audit_kernels
from ulpcheck.auditor.many import audit_or_skip
from ulpcheck.auditor.point import audit_at
from ulpcheck.auditor.rows.point import save_row
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.commands import overwrite
from ulpcheck.commands.request import Progress, Request, Selection
from ulpcheck.errors import UsageError
from ulpcheck.model.result import Example, Report, Result

if TYPE_CHECKING:
    from ulpcheck.explain.explanation import Explanation
    from ulpcheck.fix.fixes import Fix
    from ulpcheck.model.origin import ErrorOrigin, Trace


def run(request: Request, selection: Selection, progress: Progress | None = None) -> Report:
    """Audit kernels. An error in any of them is raised."""
    scheduler = Scheduler(request.threads, progress)
    return audit_kernels(request.kernels(selection), request.builder(), scheduler)


def run_or_skip(request: Request, names: Sequence[str], progress: Progress | None = None) -> Report:
    """Audit kernels, and go on past any that cannot be audited."""
    kernels, builder = request.kernels(names), request.builder()
    return audit_or_skip(
        kernels,
        builder,
        Scheduler(request.threads, progress),
        lambda kernel, scheduler: audit_kernel(kernel, builder, scheduler, None),
    )


def _saving_row(request: Request, words: Sequence[str], destination: str) -> Request:
    """The request with one more file to write, which must not be one that it reads."""
    overwrite.refuse_by_suffix([destination])
    overwrite.refuse_project_files([destination], request.config, request.options)
    read = [Path(name) for word in words for name in (word, word.rpartition(":")[0]) if name]
    overwrite.refuse([destination], read, "holds the row")
    return dataclasses.replace(request, destinations=[*request.destinations, destination])


def run_one_input(request: Request, words: Sequence[str], save: str | None = None) -> Report:
    """Audit one input. `words` are a kernel's name, unless an option gives code, and numbers."""
    names, numbers = ([], words) if request.options.code else (words[:1], words[1:])
    if save:
        request = _saving_row(request, numbers, save)
    kernels = request.kernels(names)
    if save:
        if len(kernels) > 1 or not kernels[0].rows:
            raise UsageError("--save writes the row of one row kernel, at one --dtype.")
        save_row(kernels[0], numbers, save)
    return audit_at(kernels, request.builder(), numbers)


def trace(report: Report) -> "list[Trace]":
    """The steps of each result of `run_one_input`."""
    from ulpcheck.explain.origins.find import OriginFinder

    return [OriginFinder(result).trace() for result in report.results]


def origin_at(result: Result, example: Example) -> "ErrorOrigin | None":
    """Where the error at one input is born, if that can be found."""
    from ulpcheck.explain.origins.find import OriginFinder

    found = OriginFinder(result).origin_at(example)
    return None if isinstance(found, str) else found


def explain(
    request: Request, names: Sequence[str], progress: Progress | None = None
) -> "tuple[Report, list[Explanation]]":
    """Audit kernels with each flag on its own, to find those that cost the accuracy."""
    from ulpcheck.explain.explanation import explain as explain_kernels

    if not (names or request.options.code):
        raise UsageError("Name a kernel to explain, or give --expr. `ulpcheck list` shows them.")
    scheduler = Scheduler(request.threads, progress)
    kernels, builder = request.kernels(names), request.builder()
    return explain_kernels(list(map(builder.in_each_tuning, kernels)), builder, scheduler)


def fix(
    request: Request, names: Sequence[str], progress: Progress | None = None
) -> "tuple[Report, list[Fix]]":
    """Audit kernels, and find more accurate code for those that fail."""
    from ulpcheck.fix.fixes import fix_kernels

    if not (names or request.options.code):
        raise UsageError("Name a kernel to fix, or give --expr. `ulpcheck list` shows them.")
    kernels, builder = request.kernels(names), request.builder()
    tuned = list(map(builder.in_each_tuning, kernels))
    return fix_kernels(tuned, builder, request.threads, progress)
