"""ulpcheck eval"""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ulpcheck.cli import options
from ulpcheck.cli.output import Reports, emit

if TYPE_CHECKING:
    from ulpcheck.commands.request import Request


_NEGATIVE_NUMBER = re.compile(r"-(\.?\d.*|inf(inity)?|nan)", re.IGNORECASE)


class _TakesNumbers(options.RequestCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # A leading space keeps -88 from being read as an option, and numbers ignore it.
        spaced = [f" {word}" if _NEGATIVE_NUMBER.fullmatch(word) else word for word in args]
        return super().parse_args(ctx, spaced)


@click.command("eval", cls=_TakesNumbers, sections=("kernel", "budget"))
@click.argument("words", metavar="KERNEL X...", nargs=-1, required=True)
@options.config
@options.backend
@options.json
def evaluate(words: Sequence[str], request: "Request", reports: Reports) -> int:
    """Show one input: each mode's result, the exact value and the error.

    X is a decimal, a hex float, inf or nan, one for each argument. With --expr, leave KERNEL out.
    """
    from ulpcheck.commands.audits import run_one_input
    from ulpcheck.report.as_json import json_document, json_text
    from ulpcheck.report.terminal.point import render_point

    report = run_one_input(request, words)
    emit(render_point(report), reports, {"json": lambda: json_text(json_document(report))})
    return int(request.sets_budget and not report.passed)
