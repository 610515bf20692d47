"""The command `scan`."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ulpcheck.cli import options
from ulpcheck.cli.output import Reports, emit, report_formats
from ulpcheck.cli.progress import progress
from ulpcheck.errors import UsageError

if TYPE_CHECKING:
    from ulpcheck.commands.request import Request

_KEYS = (
    *("include_dirs", "defines", "mode", "dtype", "samples", "seed"),
    *("max_ulp", "max_abs", "max_rel", "allow_flush", "spec"),
)


@click.command(cls=options.RequestCommand, keys=_KEYS)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--write", metavar="FILE", help="Save the functions as a new config for the gate.")
@options.config
@options.backend
@options.threads
@click.option("--verbose", is_flag=True, help="Also show each cause, and all that was skipped.")
@options.reports
def scan(
    paths: Sequence[str], write: str | None, verbose: bool, request: "Request", reports: Reports
) -> int:
    """Find the inaccurate functions in CUDA and Metal files, with no config.

    Each scalar device function and elementwise kernel is audited against its own formula. Flags
    come from a compile_commands.json, where there is one. It exits 0 whatever it finds, or 2 if
    nothing could be audited.
    """
    from ulpcheck.commands import scan as commands
    from ulpcheck.report.as_json import json_text
    from ulpcheck.report.scan_json import document
    from ulpcheck.report.terminal.scan import render

    if write:
        commands.check_new_config(write, list(reports.values()))
    with progress() as note:
        found = commands.scan(request, paths, note, plots="html" in reports, saved_as=write)
    formats = report_formats(found.report) | {"json": lambda: json_text(document(found))}
    try:
        emit(render(found, verbose), reports, formats)
    finally:
        if write and found.functions:
            commands.write_config(request, found, write)
    if not found.functions:
        raise UsageError(
            "Nothing could be audited."
            if found.report.skipped
            else "No CUDA or Metal function that computes with floats was found there."
        )
    if write:
        command = shlex.join(["ulpcheck", "check", "--update", "--config", write])
        request.tell(f"Wrote {write}. Next, run: {command}")
    elif verbose and any(own.mode not in request.config.modes for own in found.report.results):
        request.tell(
            "The commands above need the project's own mode, which only a config can hold. Scan "
            "with --write FILE, and they will name that file."
        )
    return 0
