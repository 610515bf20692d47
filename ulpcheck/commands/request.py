"""The one path from options to kernels, a backend and a scheduler."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ulpcheck.commands.overwrite import refuse_included_files, refuse_project_files
from ulpcheck.config.file import Config, Declaration, find_config
from ulpcheck.config.keys import option_words
from ulpcheck.config.resolve import resolve
from ulpcheck.config.selection import select
from ulpcheck.config.settings import Settings, read_settings
from ulpcheck.frontends.builder import Builder, open_builder
from ulpcheck.frontends.table import FRONT_ENDS
from ulpcheck.model.kernel import Kernel

Progress = Callable[[float, float], None]  # Takes the work done and the work expected.
Selection = Sequence[str] | Declaration  # The names of kernels and groups, or a kernel itself.


@dataclass(frozen=True)
class Request:
    """The options of a command or a call, checked, and the config that they go with."""

    config: Config
    options: Settings
    written: Mapping[str, Any] = field(default_factory=dict)  # `options` before they were checked.
    backend: str | None = None
    arch: str | None = None
    threads: int | None = None
    destinations: Sequence[str] = ()  # The files that will be written.
    tell: Callable[[str], None] = warnings.warn  # Gets a sentence on kernels that are left out.

    @property
    def sets_budget(self) -> bool:
        return self.options.sets_bounds or self.options.signed_zero is not None

    def criteria_words(self, *others: str) -> dict[str, tuple[str, ...]]:
        """The words of the given options on inputs and budgets, and of these other keys."""
        keys = self.options.declared_keys()
        sections = ("coverage", "search", "budget")
        names = (name for own in sections for name, key in keys.items() if key.section == own)
        return {
            name: tuple(option_words(name, keys[name], self.written[name]))
            for name in (*others, *names)
            if self.written.get(name) is not None
        }

    def kernels(self, selection: Selection) -> list[Kernel]:
        if isinstance(selection, Declaration):
            kernels = resolve(selection, self.options, self.config.modes)
        else:
            kernels = select(selection, self.options, self.config, self.tell)
        refuse_included_files(self.destinations, kernels)
        return kernels

    def builder(self) -> Builder:
        backend = or_environment("backend", self.backend) or self.config.backend
        return open_builder(
            backend or "auto", or_environment("arch", self.arch) or self.config.arch
        )


def or_environment(option: str, given: str | None) -> str | None:
    """An option's value, or else that of its variable, such as ULPCHECK_BACKEND."""
    return given or os.environ.get(f"ULPCHECK_{option.upper()}")


def read_request(
    keys: Mapping[str, Any],
    owner: str = "The command",
    *,
    config: str | os.PathLike[str] | None = None,
    backend: str | None = None,
    arch: str | None = None,
    threads: int | None = None,
    runs_kernels: bool = True,
    destinations: Sequence[str] = (),
    tell: Callable[[str], None] = warnings.warn,
) -> Request:
    """Find the config and check the keys. `owner` names the keys in an error.

    ULPCHECK_MODE chooses what to run, so it applies only if the command runs kernels.
    """
    found = find_config(FRONT_ENDS, None if config is None else Path(config))
    if runs_kernels and not keys.get("mode"):
        keys = {**keys, "mode": os.environ.get("ULPCHECK_MODE", "").split() or None}
    options = read_settings(keys, FRONT_ENDS, owner)
    refuse_project_files(destinations, found, options)
    return Request(found, options, keys, backend, arch, threads, destinations, tell)
