"""ulpcheck doctor"""

import click

from ulpcheck.cli import options
from ulpcheck.cli.output import emit
from ulpcheck.errors import BackendError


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
