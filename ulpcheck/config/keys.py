"""Reads a table of keys against their declarations, and spells keys as options."""

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ulpcheck.config import values
from ulpcheck.config.cases import read_cases
from ulpcheck.errors import UsageError, suggest, within
from ulpcheck.model.key import Key

Table = dict[str, Any]

_SYNONYMS = {"i": "include_dirs", "d": "defines", "define": "defines"}


def setting(*args: Any, **traits: Any) -> Any:
    """A dataclass field that is a key, and None unless it is given. It takes Key's arguments."""
    return dataclasses.field(default=None, metadata={"key": Key(*args, **traits)})


def keys_of(settings: Any) -> dict[str, Key]:
    """The keys of a dataclass or of an instance: the fields that `setting` made."""
    return {f.name: f.metadata["key"] for f in dataclasses.fields(settings) if f.metadata}


def checked(written: Any, keys: Mapping[str, Key], owner: str, directory: Path = Path()) -> Table:
    """A table with each value checked and in one form, and its paths taken from `directory`.

    A value of None, which only Python can give, means that the key is not given.
    """
    with within(owner):
        given = {name: value for name, value in values.table(written).items() if value is not None}
    found: Table = {}
    for spelling, value in given.items():
        name = spelling.strip().lower().replace("-", "_").lstrip("_")
        name = _SYNONYMS.get(name, name)
        if name not in keys:
            raise UsageError(f'{owner} has no key "{spelling}". {suggest(name, keys)}')
        if name in found:
            raise UsageError(f'{owner} has "{name}" twice. Remove one.')
        check = functools.partial(_checked_value, keys[name], directory)
        with within(f"{owner}, {name}"):
            found[name] = read_cases(value, check) if keys[name].by_case else check(value)
    return found


def _checked_value(key: Key, directory: Path, written: Any) -> Any:
    def rooted(item: Any) -> Any:
        return directory / item.expanduser() if isinstance(item, Path) else item

    value = key.check(written)
    return tuple(map(rooted, value)) if isinstance(value, tuple) else rooted(value)


def option_name(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def option_words(name: str, key: Key, value: Any) -> list[str]:
    """The words that give a key this value in a command."""
    option = key.short or option_name(name)
    if isinstance(value, bool):
        if value:
            return [option]
        return [option_name(f"no_{name}")] if key.negatable else []
    if isinstance(value, Mapping):
        value = [f"{part}={own}" for part, own in value.items()]
    items = [str(item) for item in values.items(value)]
    if key.repeats:
        return [word for item in items for word in (option, item)]
    return [option, ",".join(items)] if items else []
