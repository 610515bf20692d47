"""The commands for a kernel that runs elsewhere: inputs and judge."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ulpcheck.cli import options
from ulpcheck.cli.output import Reports, publish
from ulpcheck.cli.progress import progress
from ulpcheck.cli.streams import tell
from ulpcheck.errors import UsageError
from ulpcheck.model.writing import STANDARD_OUTPUT

if TYPE_CHECKING:
    from ulpcheck.commands.request import Request

_FORMATS = click.Choice(["npy", "raw", "decimal", "hex", "bits"], case_sensitive=False)

# These keys mean something else for a kernel that runs elsewhere.
_kernel_options = options.bundle(
    click.option(
        "--ref", metavar="NUMPY", help="The reference: an expression, or MODULE:CALLABLE."
    ),
    click.option(
        "--expr", metavar="CUDA", help="Not run: its meaning is the reference by default."
    ),
    click.option(
        "--dtype",
        metavar="NAME",
        multiple=True,
        help="Such as f32, bf16, e4m3 or i8; or ARG=DTYPE.",
    ),
    click.option(
        "--mode", metavar="NAME", help="The mode whose budgets apply. [the kernel's first]"
    ),
    click.option("--cols", metavar="N", help="A row kernel's row length."),
    click.option("--shape", metavar="ARG=SHAPE", multiple=True, help="rows,cols or cols or rows."),
    options.config,
)


@click.command(cls=options.RequestCommand, sections=("coverage",))
@click.argument("words", metavar="[KERNEL] [FILE]", nargs=-1)
@click.option("-o", "--output", metavar="FILE", help=".npy, .bin, .txt or .csv. [standard output]")
@click.option("--format", type=_FORMATS, help="[by the file's name; decimal for text]")
@_kernel_options
def inputs(words: Sequence[str], output: str | None, format: str | None, request: "Request") -> int:
    """Write the inputs of an audit, to run them elsewhere.

    Record one output for each, in order, and give both files to `ulpcheck judge`.
    """
    from ulpcheck.commands.recordings import names_and_files, write_inputs

    names, files = names_and_files(request, words)
    if output:
        files.append(output)
    if len(files) > 1:
        raise UsageError(f"Give one file to write, not both {files[0]} and {files[1]}.")
    destination = files[0] if files else STANDARD_OUTPUT
    with progress() as note:
        summary = write_inputs(request, names, destination, format or "", note)
    tell(summary)
    return 0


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
@click.option("--format", type=_FORMATS, help="Where a file's name and contents cannot tell.")
@_kernel_options
@click.option("--range", metavar="[ARG=]LO:HI", multiple=True, help="Leave out the other inputs.")
@options.threads
@options.verbose
@options.reports
def judge(
    words: Sequence[str],
    input_files: Sequence[str],
    output_files: Sequence[str],
    format: str | None,
    verbose: bool,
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
    publish(report, render(report, strips=True, verbose=verbose), reports)
    return int(request.sets_budget and not report.passed)
