"""A config and its baseline."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ulpcheck.config.file import Config
from ulpcheck.config.selection import config_kernels
from ulpcheck.errors import UsageError
from ulpcheck.gate.baseline.entry import Baseline, Entry, Key
from ulpcheck.gate.baseline.make_entry import key_of
from ulpcheck.gate.baseline.store import read_baseline
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import Report
from ulpcheck.model.source import split_tuning


@dataclass(frozen=True)
class Project:
    config: Config
    path: Path  # The baseline's.
    baseline: Baseline | None
    whole: bool  # The command speaks for all of the config's kernels.

    @functools.cached_property
    def declared(self) -> Mapping[Key, Kernel]:
        """What the config asks for, whatever a command selects."""
        kernels = config_kernels(self.config)
        return {(k.name, k.dtype.name, build.mode.name): k for k in kernels for build in k.builds}

    def declaration(self, key: Key) -> Kernel | None:
        """The config's kernel for a key. Its mode stands for each config of an autotuned kernel."""
        return self.declared.get(key) or self.declared.get(untuned(key))

    def groups(self, key: Key) -> tuple[str, ...]:
        """The groups that the config puts a kernel in."""
        declaration = self.config.kernels.get(key[0])
        return tuple(sorted(set(declaration.settings.group or ()))) if declaration else ()


def untuned(key: Key) -> Key:
    """The key with its mode's own name, such as precise for precise.2."""
    name, dtype, mode = key
    return name, dtype, split_tuning(mode)[0]


def open_project(config: Config, chosen: str | None, whole: bool, update: bool) -> Project:
    """Find and read the baseline. One that is named must exist, unless it is to be written."""
    named = Path(chosen) if chosen is not None else config.baseline
    path = named or config.default_baseline
    baseline = read_baseline(path)
    if baseline is None and named and not update:
        raise UsageError(
            f"The baseline {path} does not exist. Check the path, or record it with --update."
        )
    if update and not path.parent.is_dir():
        raise UsageError(f"{path} cannot be written. Name a file in a folder that exists.")
    return Project(config, path, baseline, whole)


def selected(report: Report, keys: Iterable[Key]) -> set[Key]:
    """Those of the keys that the run audited, or tried to."""
    audited = set(map(key_of, report.results))
    skipped = {(each.name, each.dtype) for each in report.skipped}
    return {key for key in keys if key in audited or key[:2] in skipped}


def absent(project: Project, report: Report) -> tuple[list[Entry], list[Entry]]:
    """The entries that the config has dropped, and those that it never had, if not audited now."""
    baseline = project.baseline or {}
    tried = selected(report, baseline)
    others = [entry for key, entry in baseline.items() if key not in tried]
    # A run of an autotuned kernel's mode has every config that the kernel still has.
    outside = [e for e in others if not project.declaration(e.key) or untuned(e.key) in tried]
    return [e for e in outside if e.declared], [e for e in outside if not e.declared]
