"""Shows on standard error how far long work has come."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ulpcheck.cli.streams import send_if_possible

_QUIET_FOR = 1.0  # Seconds before a terminal shows anything.
_REDRAW_EVERY, _LOG_EVERY = 0.2, 20.0
_CELLS = 30


@dataclass
class Meter:
    done: float = 0
    expected: float = 0
    grew: bool = False
    counted: str = ""  # What the work is counted in, such as "files read", if not in inputs.

    def note(self, done: float, expected: float, counted: str = "") -> None:
        self.counted = counted
        self.grew |= bool(self.done) and expected > self.expected
        self.done, self.expected = done, expected

    def text(self, with_bar: bool) -> str:
        """The share done, or the count done if the total has grown, as it may with each kernel."""
        if self.counted:
            return f"{self.done:,.0f} of {self.expected:,.0f} {self.counted}"
        if self.grew or self.done >= self.expected:
            return f"{self.done:,.0f} inputs" if self.done else "preparing"
        percent = int(100 * self.done / self.expected)
        bar = ("#" * (percent * _CELLS // 100)).ljust(_CELLS, ".")
        return f"[{bar}] {percent}%" if with_bar else f"{percent}%"


@contextlib.contextmanager
def progress() -> Iterator[Callable[..., None]]:
    """Yields `Meter.note`, which takes the work done and the work expected."""
    terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    meter, start, finished = Meter(), time.monotonic(), threading.Event()

    def show() -> None:
        pause = _QUIET_FOR if terminal else _LOG_EVERY
        while not finished.wait(pause):
            text = f"{meter.text(with_bar=terminal)}, {time.monotonic() - start:.0f} s so far"
            send_if_possible(sys.stderr, f"\r{text}\x1b[K" if terminal else f"ulpcheck: {text}\n")
            pause = _REDRAW_EVERY if terminal else _LOG_EVERY

    painter = threading.Thread(target=show, daemon=True)
    painter.start()
    try:
        yield meter.note
    finally:
        finished.set()
        painter.join()
        if terminal:
            send_if_possible(sys.stderr, "\r\x1b[K")
