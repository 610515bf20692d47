"""ulpcheck doctor"""

from typing import Any

import click

from ulpcheck.cli import options
from ulpcheck.cli.output import check_destinations, emit
from ulpcheck.errors import BackendError


@click.command()
@options.backend_options
@options.json_option
def doctor(**given: Any) -> int:
    """Say what this machine can run. With a GPU, compare the emulator with it."""
    from ulpcheck.auditor.doctor import examine
    from ulpcheck.report.as_json import json_text
    from ulpcheck.report.terminal.checkup import checkup_document, render_checkup

    check_destinations(given)
    checkup = examine(given["backend"] or "auto", given["arch"])
    emit(render_checkup(checkup), given, {"json": lambda: json_text(checkup_document(checkup))})
    return 0 if checkup.backend else BackendError.exit_code
