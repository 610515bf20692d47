"""The threads, progress and interruption that one audit's kernels share."""

import copy
import functools
import os
import threading
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")

# Takes the number of results so far, and the number expected.
Progress = Callable[[float, float], None]

_WAKE_SECONDS = 0.1


class _Abandoned(Exception):
    """Ends a thread whose audit was interrupted, or has failed elsewhere."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def once(function: Callable[P, T]) -> Callable[P, T]:
    """A cache under which a second thread waits for the first one's answer."""
    locks: dict[Hashable, threading.Lock] = {}
    answers: dict[Hashable, T] = {}

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        key = (args, tuple(kwargs.items()))
        with locks.setdefault(key, threading.Lock()):
            if key not in answers:
                answers[key] = function(*args, **kwargs)
            return answers[key]

    return wrapper


@dataclass
class _Totals:
    done: float = 0.0
    expected: float = 0.0


class Scheduler:
    """Runs an audit's work on threads, and holds the locks at which they take turns."""

    def __init__(self, threads: int | None = None, progress: Progress | None = None) -> None:
        self.threads = threads or cores()
        # One staged or buffered sweep at a time bounds the device's memory.
        self.staged_lock = threading.Lock()
        # With more linked sweeps queued, every thread would wait for all of them, and then all
        # would leave the GPU idle together. Two keep it busy.
        self.linked_slots = threading.Semaphore(2)
        # NumPy lets go of the GIL at each small step, and threads that fight over it are slower
        # than one alone. Long stretches of Python take turns.
        self.python_lock = threading.Lock()
        self._cores = threading.Semaphore(self.threads)
        self._progress = progress
        self._lock = threading.Lock()
        self._totals = _Totals()
        self._abandoned = [threading.Event()]  # Those of the schedulers above it, then its own.

    def branch(self) -> "Scheduler":
        """A scheduler with the same locks and progress, whose failure ends only its own work."""
        branch = copy.copy(self)
        branch._abandoned = [*self._abandoned, threading.Event()]
        return branch

    def expect(self, results: float) -> None:
        with self._lock:
            self._totals.expected += results

    def advance(self, results: float = 0) -> None:
        if any(event.is_set() for event in self._abandoned):
            raise _Abandoned
        with self._lock:
            self._totals.done += results
            if self._progress:
                self._progress(self._totals.done, self._totals.expected)

    def map(self, function: Callable[[S], T], items: Iterable[S], threads: int = 0) -> list[T]:
        """Calls `function` on each item in threads, and returns the results in order.

        The first error, or Ctrl-C, ends the rest and is raised at once.
        """
        items = list(items)
        if len(items) < 2 or (threads or self.threads) == 1:
            return [function(item) for item in items]
        pool = ThreadPoolExecutor(threads or self.threads)
        try:
            futures: list[Future[T]] = [pool.submit(function, item) for item in items]
            running = set(futures)
            while running:
                # A wait with no timeout can sleep through Ctrl-C, as it does after a compile.
                ended, running = wait(running, _WAKE_SECONDS, FIRST_EXCEPTION)
                for future in ended:
                    if not isinstance(future.exception(), _Abandoned):
                        future.result()
            return [future.result() for future in futures]
        except BaseException:
            self._abandoned[-1].set()
            raise
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def spread(self, function: Callable[[], T], most: int) -> list[T]:
        """Run `function` on up to `most` cores. All kernels together keep to `threads` of them."""
        with self._cores:
            spare = 0
            while spare + 1 < most and self._cores.acquire(blocking=False):
                spare += 1
            try:
                return self.map(lambda _: function(), range(spare + 1))
            finally:
                if spare:
                    self._cores.release(spare)
