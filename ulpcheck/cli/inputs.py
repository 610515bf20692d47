"""ulpcheck inputs"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ulpcheck.cli import options
from ulpcheck.cli.progress import progress
from ulpcheck.cli.streams import tell
from ulpcheck.errors import UsageError
from ulpcheck.model.writing import STANDARD_OUTPUT

if TYPE_CHECKING:
    from ulpcheck.commands.request import Request


FORMATS = click.Choice(["npy", "raw", "decimal", "hex", "bits"], case_sensitive=False)

# These keys mean something else for a kernel that runs elsewhere.
subject_options = options.bundle(
    click.option(
        "--ref", metavar="NUMPY", help="The reference: an expression, or MODULE:CALLABLE."
    ),
    click.option(
        "--expr", metavar="CUDA", help="Not run: its meaning is the reference by default."
    ),
    click.option(
        "--dtype", metavar="NAME", multiple=True, help="f16, bf16, f32, f64; or ARG=DTYPE."
    ),
    click.option(
        "--mode", metavar="NAME", help="The mode whose budgets apply. [the kernel's first]"
    ),
    options.config,
)


@click.command(cls=options.RequestCommand, sections=("coverage",))
@click.argument("words", metavar="[KERNEL] [FILE]", nargs=-1)
@click.option("-o", "--output", metavar="FILE", help=".npy, .bin, .txt or .csv. [standard output]")
@click.option("--format", type=FORMATS, help="[by the file's name; decimal for text]")
@subject_options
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
