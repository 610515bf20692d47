"""Runs a scan's work in child processes.

Most of an audit this small is Python, which threads cannot share out. A child also takes with it
a compiler that crashes or hangs, so that the scan goes on.
"""

import contextlib
import gc
import multiprocessing
import queue
import signal
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

T = TypeVar("T")

MOST_SECONDS = 900  # That a child may take for one answer.


class WorkerLost(Exception):
    """A child crashed or took too long. The message is a sentence that says which."""


def _serve(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.set_threshold(100_000)  # Tokens are many, and have no cycles.
    with contextlib.suppress(EOFError, OSError):  # The parent has ended.
        while True:
            for answer in connection.recv()():
                connection.send([answer])
            connection.send([])


class _Child:
    def __init__(self) -> None:
        # A fork would copy the locks that other threads hold, and CUDA does not survive one.
        context = multiprocessing.get_context("spawn")
        self._connection, other = context.Pipe()
        self._process: BaseProcess = context.Process(target=_serve, args=(other,), daemon=True)
        self._process.start()
        other.close()

    def answers(self, work: Callable[[], Iterable[T]]) -> Iterator[T]:
        try:
            self._connection.send(work)
            while self._connection.poll(MOST_SECONDS):
                if not (sent := self._connection.recv()):
                    return
                yield sent[0]
        except (EOFError, OSError):
            raise WorkerLost("The process that worked on it crashed.") from None
        raise WorkerLost(f"It was given up after {MOST_SECONDS} s.")

    def end(self) -> None:
        self._process.kill()
        self._process.join()
        self._connection.close()


class Workers:
    """Children that are started when needed, one for each thread that asks at the same time."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._idle: queue.SimpleQueue[_Child] = queue.SimpleQueue()

    def run(self, work: Callable[[], Iterable[T]]) -> Iterator[T]:
        """What `work` yields. With a count of 1 it runs in this process."""
        if self.count == 1:
            yield from work()
            return
        try:
            child = self._idle.get_nowait()
        except queue.Empty:
            child = _Child()
        try:
            yield from child.answers(work)
        except BaseException:
            child.end()
            raise
        self._idle.put(child)

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: Any) -> None:
        while not self._idle.empty():
            self._idle.get().end()
