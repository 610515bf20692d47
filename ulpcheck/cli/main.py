"""The `ulpcheck` command. Each subcommand imports the heavy parts only when it runs."""

import gc
import os
import signal
import sys
import threading
from typing import Any, NoReturn

import click

from ulpcheck.cli.audits import check, evaluate, explain, fix, run
from ulpcheck.cli.failures import end_on_thread_failure, reporting_failures
from ulpcheck.cli.options import OWN_PROCESS
from ulpcheck.cli.recordings import inputs, judge
from ulpcheck.cli.scan import scan
from ulpcheck.cli.setting_up import doctor, init, listing
from ulpcheck.cli.streams import prepare_streams


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with reporting_failures():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> NoReturn:
        """A command returns its exit code."""
        with reporting_failures():
            code = super().invoke(ctx)
        ctx.exit(code)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="ulpcheck")
def cli() -> None:
    """Audit the accuracy of GPU math kernels, with or without a GPU.

    Exit codes: 0 fine; 1 the gate failed; 2 bad usage, config or source; 3 the backend cannot run,
    or an unexpected error.
    """


for command in (scan, run, check, init, evaluate, explain, fix, listing, inputs, judge, doctor):
    cli.add_command(command)


def main() -> Any:
    # Python would handle Ctrl-C only once a kernel or a compiler returned. Every file that matters
    # is written atomically, so the process may simply end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Nothing here multiplies matrices, and starting BLAS's threads takes time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.setswitchinterval(0.0005)  # A thread that is back from a sweep soon starts the next.
    gc.set_threshold(100_000)  # Imports make many objects that live to the end, and few cycles.
    prepare_streams()
    threading.excepthook = end_on_thread_failure
    return cli(prog_name="ulpcheck", obj=OWN_PROCESS)
