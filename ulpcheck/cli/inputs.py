"""ulpcheck inputs"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ulpcheck.cli import options
from ulpcheck.cli.overwrite import spare_by_suffix, spare_headers, spare_project
from ulpcheck.cli.progress import progress
from ulpcheck.cli.streams import tell
from ulpcheck.errors import UsageError

if TYPE_CHECKING:
    from ulpcheck.model.kernel import Kernel

FORMATS = click.Choice(["npy", "raw", "decimal", "hex", "bits"], case_sensitive=False)

# For a kernel that runs elsewhere.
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
    options.config_option,
)


def names_and_files(request: options.Request, words: Sequence[str]) -> tuple[list[str], list[str]]:
    from ulpcheck.config.selection import built_in_kernels

    known = {*request.config.kernels, *built_in_kernels()}
    files = [
        w for w in words if w not in known and (w == "-" or Path(w).suffix or os.path.exists(w))
    ]
    return [word for word in words if word not in files], files


def one_kernel(request: options.Request, names: Sequence[str]) -> "Kernel":
    if not (names or request.config.kernels or request.keys.keys() & {"ref", "expr"}):
        raise UsageError('Name a kernel, or give its reference, such as --ref "np.expm1(x)".')
    kernels = request.kernels(names)
    if len(kernels) > 1:
        listed = ", ".join(f"{kernel.name} in {kernel.dtype.name}" for kernel in kernels[:4])
        raise UsageError(
            f"A file holds one kernel in one dtype, not {listed}{', ...' * (len(kernels) > 4)}. "
            "Name one kernel, and give one --dtype."
        )
    return kernels[0]


@click.command()
@click.argument("words", metavar="[KERNEL] [FILE]", nargs=-1)
@click.option("-o", "--output", metavar="FILE", help=".npy, .bin, .txt or .csv. [standard output]")
@click.option("--format", type=FORMATS, help="[by the file's name; decimal for text]")
@subject_options
@options.coverage_options
def inputs(words: tuple[str, ...], output: str | None, format: str | None, **given: Any) -> int:
    """Write the inputs of an audit, to run them elsewhere.

    Record one output for each, in order, and give both files to `ulpcheck judge`.
    """
    from ulpcheck.auditor.recorded.export import export_inputs
    from ulpcheck.auditor.sweep.scheduler import Scheduler

    request = options.Request.read(given)
    names, files = names_and_files(request, words)
    destination, *others = [*files, *filter(None, [output])] or ["-"]
    if others:
        raise UsageError(f"Give one file to write, not both {destination} and {others[0]}.")
    spare_by_suffix([destination])
    spare_project([destination], request.config, request.keys)
    kernel = one_kernel(request, names)
    spare_headers([destination], [kernel])
    with progress() as note:
        summary = export_inputs(kernel, destination, format or "", Scheduler(progress=note))
    tell(summary)
    return 0
