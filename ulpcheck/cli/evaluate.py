"""ulpcheck eval"""

import re
from typing import Any

import click

from ulpcheck.cli import options
from ulpcheck.cli.output import check_destinations, emit

_NEGATIVE_NUMBER = re.compile(r"-(\.?\d.*|inf(inity)?|nan)", re.IGNORECASE)


class _TakesNumbers(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # A leading space keeps -88 from being read as an option, and numbers ignore it.
        spaced = [" " * bool(_NEGATIVE_NUMBER.fullmatch(word)) + word for word in args]
        return super().parse_args(ctx, spaced)


@click.command("eval", cls=_TakesNumbers)
@click.argument("words", metavar="KERNEL X...", nargs=-1, required=True)
@options.kernel_options
@options.backend_options
@options.budget_options
@options.json_option
def evaluate(words: tuple[str, ...], **given: Any) -> int:
    """Show one input: each mode's result, the exact value and the error.

    X is a decimal, a hex float, inf or nan, one for each argument. With --expr, leave KERNEL out.
    """
    from ulpcheck.auditor.point import audit_at
    from ulpcheck.config.resolve import SOURCE_KEYS
    from ulpcheck.report.as_json import json_document, json_text
    from ulpcheck.report.terminal.point import render_point

    check_destinations(given)
    request = options.Request.read(given)
    named = int(not request.keys.keys() & SOURCE_KEYS)
    report = audit_at(request.kernels(words[:named]), request.backend(), words[named:])
    emit(render_point(report), given, {"json": lambda: json_text(json_document(report))})
    return int(request.sets_budget and not report.passed)
