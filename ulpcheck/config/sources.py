"""Makes a kernel's source from its keys, for any table of front ends."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from ulpcheck.errors import UsageError
from ulpcheck.model.key import Key
from ulpcheck.model.source import FrontEnds, Mode, Source


def source_keys(front_ends: FrontEnds) -> dict[str, Key]:
    """Every key that some front end reads."""
    return {name: key for kind in front_ends for name, key in kind.KEYS.items()}


def choosing_keys(front_ends: FrontEnds) -> list[str]:
    """The keys of which any one says where a kernel's code is."""
    return [kind.CHOSEN_BY for kind in front_ends if kind.CHOSEN_BY]


def kind_of(keys: Collection[str], front_ends: FrontEnds) -> type[Source]:
    """The front end for a kernel that has these keys."""
    named = [kind for kind in front_ends if kind.CHOSEN_BY in keys]
    # Beside `ptx`, for example, `entry` is only one of the PTX front end's keys.
    chosen = [
        kind
        for kind in named
        if not any(kind.CHOSEN_BY in other.KEYS for other in named if other is not kind)
    ]
    if len(chosen) > 1:
        raise UsageError(f"it has both {chosen[0].CHOSEN_BY} and {chosen[1].CHOSEN_BY}. Keep one.")
    return chosen[0] if chosen else next(kind for kind in front_ends if not kind.CHOSEN_BY)


def make_source(kind: type[Source], values: Mapping[str, Any], directory: Path) -> Source:
    """A source from the checked values that its keys have for one dtype and mode."""
    own = {key: value for key, value in values.items() if key in kind.KEYS}
    unused = tuple((key, value) for key, value in values.items() if key not in own)
    return kind(**own, directory=directory, unused=unused)


def idle_keys(source: Source, mode: Mode, front_ends: FrontEnds) -> Iterator[str]:
    """A sentence for each key that means nothing to this kind of kernel."""
    if not source.has_code:
        return
    for key, value in source.unused:
        if value and not source_keys(front_ends)[key].shared:
            yield f"The key {key} has no effect on {source.TITLE}."
    # A mode with flags or defines too may well serve kernels of both kinds.
    if mode.env and not (source.takes_env or mode.flags or mode.defines):
        takers = " or ".join(kind.TITLE for kind in front_ends if kind.takes_env)
        yield f'The env of mode "{mode.name}" has no effect on {source.TITLE}, only on {takers}.'


def command_words(kind: type[Source], values: Mapping[str, Any]) -> list[str]:
    """The options that give these values in a command, with the kind's own keys first."""
    words = []
    for key in dict.fromkeys([*kind.KEYS, *values]):
        value = values.get(key)
        if value is None:
            continue
        if key == "args" and value:
            value = ",".join(value)
        short = kind.KEYS[key].short if key in kind.KEYS else ""
        for item in value if isinstance(value, tuple | list) else [value]:
            words += [short or f"--{key.replace('_', '-')}", str(item)]
    return words
