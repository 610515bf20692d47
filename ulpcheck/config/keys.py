"""The keys of a config, and the check that each holds what it should."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ulpcheck.config import values
from ulpcheck.config.sources import source_keys
from ulpcheck.config.values import table as table
from ulpcheck.errors import UsageError, suggest
from ulpcheck.errors import within as within
from ulpcheck.floats.dtypes import DTYPES, Dtype, find_dtype
from ulpcheck.frontends.table import FRONT_ENDS
from ulpcheck.model.budget import METRICS

Table = dict[str, Any]

MAX_SAMPLES = 1 << 40
BACKENDS = ("auto", "cuda", "emulator")
BOUND_KEYS = tuple(f"max_{metric}" for metric in METRICS)


@dataclass(frozen=True)
class ByCase:
    """A value that differs by dtype or by mode."""

    cases: Mapping[str, Any]


def pick(value: Any, dtype: Dtype, mode: str = "") -> Any:
    """The value for this dtype and mode, or None."""
    if not isinstance(value, ByCase):
        return value
    # A mode's entry is the exception that a user writes beside the dtypes' entries.
    chosen = (pick(value.cases.get(case), dtype, mode) for case in (mode, dtype.name, "default"))
    return next((found for found in chosen if found is not None), None)


def _by_case(check: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def each(value: Any) -> Any:
        if not isinstance(value, Mapping):
            return check(value)
        names: dict[str, Any] = {case: getattr(find_dtype(case), "name", case) for case in value}
        return ByCase({names[case]: each(item) for case, item in value.items()})

    return each


def _regimes(value: Any) -> dict[str, Table]:
    return {
        name: checked(keys, REGIME_KEYS, f'regime "{name}"') for name, keys in table(value).items()
    }


Schema = Mapping[str, Callable[[Any], Any]]

_SOURCE_KEYS = source_keys(FRONT_ENDS)

BUDGET_KEYS: Schema = {
    **dict.fromkeys(BOUND_KEYS, _by_case(values.bound)),
    **dict.fromkeys(("allow_flush", "allow_overflow", "signed_zero"), _by_case(values.switch)),
}
REGIME_KEYS: Schema = {
    "range": values.ranges,
    "where": _by_case(values.text),
    "reason": values.text,
    "accept": _by_case(values.switch),
    "expect": values.number,
    **BUDGET_KEYS,
}
# At the top of a file, these apply to each of its kernels.
SHARED_KEYS: Schema = {
    **{name: key.check for name, key in _SOURCE_KEYS.items() if key.shared},
    "dtype": values.dtypes,
    "mode": values.names,
    "range": values.ranges,
    "regimes": _regimes,
    "group": values.names,
    "spec": values.text,
    "exhaustive": values.switch,
    "samples": values.whole(1, MAX_SAMPLES),
    "seed": values.whole(0, (1 << 64) - 1),
    "search": values.whole(0, MAX_SAMPLES),
    "inputs": values.paths,
    "allow_growth": values.switch,
    **BUDGET_KEYS,
}
KERNEL_KEYS: Schema = {
    "description": values.text,
    **{n: _by_case(key.check) if key.by_case else key.check for n, key in _SOURCE_KEYS.items()},
    "ref": _by_case(values.text),
    "function": values.text,
    "require": _by_case(values.texts),
    "forbid": _by_case(values.texts),
    **SHARED_KEYS,
}
MODE_KEYS: Schema = {"flags": values.flags, "defines": values.defines, "env": values.environment}
FILE_KEYS: Schema = {
    "kernels": table,
    "modes": table,
    "backend": values.choice(*BACKENDS),
    "arch": values.text,
    "baseline": values.path,
    **SHARED_KEYS,
}

_SYNONYMS = {"i": "include_dirs", "d": "defines", "define": "defines"}


def checked(keys: Any, schema: Schema, owner: str, directory: Path | None = None) -> Table:
    """`keys` with each value checked and in one form, and its paths taken from `directory`."""
    with within(owner):
        given = table(keys)
    found: Table = {}
    for written, value in given.items():
        key = written.strip().lower().replace("-", "_").lstrip("_")
        key = _SYNONYMS.get(key, key)
        if key not in schema:
            raise UsageError(f'{owner} has no key "{written}". {suggest(key, schema)}')
        if key in found:
            raise UsageError(f'{owner} has "{key}" twice. Remove one.')
        with within(f"{owner}, {key}"):
            found[key] = _rooted(schema[key](value), directory or Path())
    return found


def _rooted(value: Any, directory: Path) -> Any:
    if isinstance(value, Path):
        return directory / value.expanduser()
    if isinstance(value, ByCase):
        return ByCase({case: _rooted(item, directory) for case, item in value.cases.items()})
    if isinstance(value, tuple):
        return tuple(_rooted(item, directory) for item in value)
    return value


def check_cases(value: Any, modes: Mapping[str, object]) -> None:
    """Refuse an entry for a dtype or mode that does not exist: it would silently never apply."""
    if isinstance(value, ByCase):
        known = [*DTYPES, *modes, "default"]
        for case in value.cases.keys() - known:
            raise UsageError(f'"{case}" is no dtype or mode. {suggest(case, known)}')
        value = value.cases
    if isinstance(value, Mapping):
        for item in value.values():
            check_cases(item, modes)
