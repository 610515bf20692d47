"""Turns every exception into a message and an exit code. None is 1, which is the gate's verdict."""

import contextlib
import io
import os
import sys
import threading
from collections.abc import Iterator

import click

from ulpcheck.cli.streams import send_if_possible, tell
from ulpcheck.errors import ReaderLeft, UlpcheckError, UsageError

UNEXPECTED = 3
_LONGEST_CAUSE = 300


def _report_unexpected(error: BaseException) -> None:
    import traceback

    if os.environ.get("ULPCHECK_TRACEBACK", "0") not in ("", "0"):
        tell("".join(traceback.format_exception(error)).rstrip())
        return
    cause = " ".join("".join(traceback.format_exception_only(error)).split())
    tell(
        f"ulpcheck: Unexpected error ({cause[:_LONGEST_CAUSE]}). "
        "Run it again with ULPCHECK_TRACEBACK=1 for the traceback."
    )


def _report(error: BaseException) -> int:
    """Print what a user should see of an exception, and return its exit code."""
    if isinstance(error, ReaderLeft):
        return 0
    if isinstance(error, UlpcheckError):
        tell(f"ulpcheck: {error}")
        return error.exit_code
    if isinstance(error, click.ClickException):
        error.show(shown := io.StringIO())
        tell(shown.getvalue().rstrip())
        return UsageError.exit_code
    _report_unexpected(error)
    return UNEXPECTED


@contextlib.contextmanager
def reporting_failures() -> Iterator[None]:
    """End the command on any exception in the block."""
    try:
        yield
    except click.exceptions.Exit:
        raise
    # SystemExit too: a callable that calls sys.exit must not choose the verdict.
    except BaseException as error:
        code = _report(error)
        send_if_possible(sys.stdout, "")  # A flush that failed at exit would change the code.
        raise click.exceptions.Exit(code) from None


def end_on_thread_failure(failure: threading.ExceptHookArgs) -> None:
    """End the process for an exception in a thread whose result nothing waits for."""
    if failure.exc_value and failure.exc_type is not SystemExit:
        _report_unexpected(failure.exc_value)
        os._exit(UNEXPECTED)
