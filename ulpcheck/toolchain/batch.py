"""Compiles many kernels of the same files in one run of the compiler, on first use."""

import threading
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import fields

from ulpcheck.model.source import Mode
from ulpcheck.toolchain.compiler import compile_each
from ulpcheck.toolchain.nvrtc import CompileError, Module
from ulpcheck.toolchain.user_code import Tail, UserCode


def _group(source: UserCode, mode: Mode) -> Hashable:
    return mode, *(getattr(source, each.name) for each in fields(UserCode))


class Batch:
    """The first kernel to be compiled with some flags compiles all that share its code and mode."""

    def __init__(self, members: Iterable[tuple[UserCode, Mode, Tail]]) -> None:
        self._tails: defaultdict[Hashable, dict[Tail, None]] = defaultdict(dict)
        for source, mode, tail in members:
            self._tails[_group(source, mode)][tail] = None
        self._outcomes: dict[Hashable, dict[Tail, Module | CompileError]] = {}
        self._locks: defaultdict[Hashable, threading.Lock] = defaultdict(threading.Lock)

    def holds(self, source: UserCode, mode: Mode, tail: Tail) -> bool:
        return source.compiler != "nvcc" and tail in self._tails.get(_group(source, mode), ())

    def drop(self, source: UserCode, mode: Mode, tail: Tail) -> None:
        """Leave a member out of the compiles that are still to come."""
        self._tails[_group(source, mode)].pop(tail, None)

    def compile(
        self, source: UserCode, mode: Mode, tail: Tail, arch: str, extra: Sequence[str]
    ) -> Module:
        """As `compile_code`, for a member."""
        group = _group(source, mode)
        key = (group, arch, tuple(extra))
        with self._locks[key]:
            if key not in self._outcomes:
                tails = list(self._tails[group])
                outcomes = compile_each(source, mode, tails, arch, extra)
                self._outcomes[key] = dict(zip(tails, outcomes, strict=True))
        outcome = self._outcomes[key][tail]
        if isinstance(outcome, CompileError):
            raise CompileError(str(outcome))
        return outcome
