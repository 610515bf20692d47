"""What one `check` works with: its backend, its options, and the commands that it suggests."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ulpcheck.auditor.audit import Extra, audit_kernel
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.frontends.builder import Builder
from ulpcheck.model.gate import Finding
from ulpcheck.model.kernel import Coverage, Kernel
from ulpcheck.model.phrases import command
from ulpcheck.model.result import Result

Level = Literal["failure", "note", "improvement"]


@dataclass(frozen=True)
class Trial:
    builder: Builder
    work: Scheduler
    options: Mapping[str, tuple[str, ...]]  # The words of each option that a command must repeat.

    def again(self, kernel: Kernel, coverage: Coverage, extra: Extra | None = None) -> list[Result]:
        other = dataclasses.replace(kernel, coverage=coverage)
        return audit_kernel(other, self.builder, self.work, extra)

    def words(self, exhaustive: bool = False) -> list[str]:
        options = dict(self.options)
        if exhaustive:
            options |= {"samples": (), "exhaustive": ("--exhaustive",)}
        return [word for words in options.values() for word in words]

    def check_command(self, result: Result, *words: str, exhaustive: bool = False) -> str:
        chosen = ("--mode", result.mode, *self.words(exhaustive))
        return command("check", result.definition, *chosen, *words)


def finding(level: Level, result: Result, text: str, regime: str = "", run: str = "") -> Finding:
    origin = result.definition.origin
    return Finding(level, text, result.kernel, result.dtype, result.mode, regime, run, origin)
