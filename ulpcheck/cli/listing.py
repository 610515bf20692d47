"""ulpcheck list"""

from typing import Any

import click

from ulpcheck.cli import options
from ulpcheck.cli.output import check_destinations, emit


@click.command("list")
@click.argument("names", metavar="[KERNEL]...", nargs=-1)
@options.config_option
@options.json_option
def listing(names: tuple[str, ...], **given: Any) -> int:
    """List the kernels and their groups."""
    from ulpcheck.config.selection import declared
    from ulpcheck.report.as_json import json_text
    from ulpcheck.report.terminal.listing import listing_document, render_listing

    check_destinations(given)
    document = listing_document(declared(names, options.Request.read(given).config))
    emit(render_listing(document), given, {"json": lambda: json_text(document)})
    return 0
