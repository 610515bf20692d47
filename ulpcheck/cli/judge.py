"""ulpcheck judge"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ulpcheck.cli import options
from ulpcheck.cli.inputs import FORMATS, subject_options
from ulpcheck.cli.output import Reports, publish
from ulpcheck.cli.progress import progress
from ulpcheck.errors import UsageError

if TYPE_CHECKING:
    from ulpcheck.commands.request import Request


def _files(
    words: Sequence[str], inputs: Sequence[str], outputs: Sequence[str]
) -> tuple[Path, Path]:
    """The inputs and the outputs. Words take the places that the options leave."""
    files = [*inputs, *words, *outputs]
    if not 1 <= len(files) <= 2 or len(inputs) > 1 or len(outputs) > 1:
        raise UsageError("Give --inputs FILE and --outputs FILE, or one table that holds both.")
    return Path(files[0]), Path(files[-1])


@click.command(cls=options.RequestCommand, sections=("budget",))
@click.argument("words", metavar="[KERNEL] [FILE]...", nargs=-1)
@click.option("--inputs", "input_files", metavar="FILE", multiple=True, help="What was run.")
@click.option("--outputs", "output_files", metavar="FILE", multiple=True, help="What it gave.")
@click.option("--format", type=FORMATS, help="Where a file's name and contents cannot tell.")
@subject_options
@click.option("--range", metavar="[ARG=]LO:HI", multiple=True, help="Leave out the other inputs.")
@options.threads
@options.reports
def judge(
    words: Sequence[str],
    input_files: Sequence[str],
    output_files: Sequence[str],
    format: str | None,
    request: "Request",
    reports: Reports,
) -> int:
    """Audit outputs that were recorded elsewhere.

    The files are .npy, raw binary or text. One table may hold both inputs and outputs. It exits 1
    only if a budget given as an option is broken.
    """
    from ulpcheck.commands import recordings
    from ulpcheck.report.terminal.run import render

    names, paths = recordings.names_and_files(request, words)
    files = _files(paths, input_files, output_files)
    with progress() as note:
        report = recordings.judge(request, names, files, format or "", note)
    publish(report, render(report, strips=True), reports)
    return int(request.sets_budget and not report.passed)
