"""ulpcheck judge"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ulpcheck.cli import options
from ulpcheck.cli.inputs import FORMATS, names_and_files, one_kernel, subject_options
from ulpcheck.cli.output import check_destinations, publish, report_destinations
from ulpcheck.cli.overwrite import spare
from ulpcheck.cli.progress import progress
from ulpcheck.errors import UsageError


def _files(
    words: Sequence[str], inputs: Sequence[str], outputs: Sequence[str]
) -> tuple[Path, Path]:
    """The inputs and the outputs. Words take the places that the options leave."""
    files = [*inputs, *words, *outputs]
    if not 1 <= len(files) <= 2 or len(inputs) > 1 or len(outputs) > 1:
        raise UsageError("Give --inputs FILE and --outputs FILE, or one table that holds both.")
    return Path(files[0]), Path(files[-1])


def _with_dtype(
    request: options.Request, names: Sequence[str], files: Sequence[Path]
) -> options.Request:
    """With the dtype that the files state, if neither an option nor the config gives one."""
    from ulpcheck.config.selection import declared
    from ulpcheck.frontends.recorded.files import stated_dtype

    tables, config = [request.keys], request.config
    if names or (config.kernels and not request.keys.keys() & {"ref", "expr"}):
        chosen = declared(names or list(config.kernels), config)
        tables += [kernel.keys for kernel in chosen if not kernel.built_in]
    if any("result" in table.get("dtype", {}) for table in tables):
        return request
    if not (dtype := stated_dtype(files)):
        return request
    dtypes = request.keys.get("dtype", {}) | {"result": (dtype,)}
    return dataclasses.replace(request, keys=request.keys | {"dtype": dtypes})


@click.command()
@click.argument("words", metavar="[KERNEL] [FILE]...", nargs=-1)
@click.option("--inputs", "input_files", metavar="FILE", multiple=True, help="What was run.")
@click.option("--outputs", "output_files", metavar="FILE", multiple=True, help="What it gave.")
@click.option("--format", type=FORMATS, help="Where a file's name and contents cannot tell.")
@subject_options
@click.option("--range", metavar="[ARG=]LO:HI", multiple=True, help="Leave out the other inputs.")
@click.option("--threads", metavar="N", type=click.IntRange(1, 1024), help="[one for each core]")
@options.budget_options
@options.report_options
def judge(
    words: tuple[str, ...],
    input_files: tuple[str, ...],
    output_files: tuple[str, ...],
    **given: Any,
) -> int:
    """Audit outputs that were recorded elsewhere.

    The files are .npy, raw binary or text. One table may hold both inputs and outputs. It exits 1
    only if a budget given as an option is broken.
    """
    from ulpcheck.auditor.recorded.audit_recorded import Recording, audit_recorded
    from ulpcheck.auditor.sweep.scheduler import Scheduler
    from ulpcheck.report.terminal.run import render

    check_destinations(given)
    request = options.Request.read(given)
    names, paths = names_and_files(request, words)
    files = _files(paths, input_files, output_files)
    spare(report_destinations(given), files, "is the recording")
    if len(request.keys.get("mode", ())) > 1:
        raise UsageError("A recording is of one mode. Give one --mode.")
    kernel = one_kernel(_with_dtype(request, names, files), names)
    with progress() as note:
        recording = Recording(*files, given["format"] or "")
        report = audit_recorded(kernel, recording, Scheduler(given["threads"], note))
    publish(report, render(report, strips=True), given)
    return int(request.sets_budget and not report.passed)
