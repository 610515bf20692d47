"""The commands that audit nothing: init, list and doctor."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ulpcheck.cli import options
from ulpcheck.cli.output import Reports, emit
from ulpcheck.cli.streams import send
from ulpcheck.errors import BackendError

if TYPE_CHECKING:
    from ulpcheck.commands.request import Request

_NEXT_STEPS = """\
Wrote ulpcheck.toml, with two example kernels. Put your own in it, then record them:

    ulpcheck check --update
    git add ulpcheck.toml ulpcheck.baseline

Add this step to your CI, after one that installs ulpcheck. It needs no GPU.

    - name: Check kernel accuracy
      run: ulpcheck check --baseline ulpcheck.baseline

Naming the baseline makes it an error if that file goes missing."""


@click.command()
def init() -> int:
    """Write a starter ulpcheck.toml here, and print the step to add to CI.

    It overwrites nothing.
    """
    from ulpcheck.commands.init import write_starter

    write_starter()
    send(sys.stdout, f"{_NEXT_STEPS}\n")
    return 0


@click.command("list", cls=options.RequestCommand)
@click.argument("names", metavar="[KERNEL]...", nargs=-1)
@options.config
@options.json
def listing(names: Sequence[str], request: "Request", reports: Reports) -> int:
    """List the kernels and their groups."""
    from ulpcheck.config.selection import declared
    from ulpcheck.report.as_json import json_text
    from ulpcheck.report.terminal.listing import listing_document, render_listing

    document = listing_document(declared(names, request.config))
    emit(render_listing(document), reports, {"json": lambda: json_text(document)})
    return 0


@click.command()
@options.backend
@options.json
def doctor(backend: str | None, arch: str | None, json: str | None) -> int:
    """Say what this machine can run. With a GPU, compare the emulator with it."""
    from ulpcheck.auditor.doctor import examine
    from ulpcheck.commands.overwrite import check_destinations
    from ulpcheck.commands.request import or_environment
    from ulpcheck.report.as_json import json_text
    from ulpcheck.report.terminal.checkup import checkup_document, render_checkup

    reports = {"json": json} if json else {}
    check_destinations(list(reports.values()))
    checkup = examine(or_environment("backend", backend) or "auto", or_environment("arch", arch))
    emit(render_checkup(checkup), reports, {"json": lambda: json_text(checkup_document(checkup))})
    return 0 if checkup.backend else BackendError.exit_code
