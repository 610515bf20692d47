"""Makes a kernel's source from its settings, for any table of front ends."""

from pathlib import Path

from ulpcheck.config.cases import pick
from ulpcheck.config.settings import LANGUAGES, Settings
from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.model.source import Mode, Source


def language_of(settings: Settings) -> str:
    """The language as given, or else that of the last included file whose suffix names one."""
    if settings.language:
        return settings.language
    by_suffix = {suffix: kind.LANGUAGE for kind in settings.front_ends for suffix in kind.SUFFIXES}
    suffixes = [path.suffix.lower() for path in settings.source.get("include", ())]
    return next((by_suffix[each] for each in reversed(suffixes) if each in by_suffix), LANGUAGES[0])


def kind_of(settings: Settings) -> type[Source]:
    """The front end for a kernel that has these settings."""
    language = language_of(settings)
    kinds = [kind for kind in settings.front_ends if kind.LANGUAGE in ("", language)]
    named = [kind for kind in kinds if kind.CHOSEN_BY in settings.source]
    if settings.code and not named:
        raise UsageError(f"{next(iter(settings.code))} cannot be given in the language {language}.")
    # Beside `ptx`, for example, `entry` is only one of the PTX front end's keys.
    chosen = [
        kind
        for kind in named
        if not any(kind.CHOSEN_BY in other.KEYS for other in named if other is not kind)
    ]
    if len(chosen) > 1:
        raise UsageError(f"it has both {chosen[0].CHOSEN_BY} and {chosen[1].CHOSEN_BY}. Keep one.")
    return chosen[0] if chosen else next(k for k in settings.front_ends if not k.CHOSEN_BY)


def make_source(settings: Settings, dtype: Dtype, mode: Mode, directory: Path) -> Source:
    """The kernel's code for one dtype and mode."""
    kind, given = kind_of(settings), settings.source
    values = {k: pick(given[k], dtype, mode.name) for k in settings.declared_keys() if k in given}
    for key in settings.code:
        if not str(values[key] or "").strip():
            raise UsageError(f"it has no {key} for {dtype.name} in mode {mode.name}.")
    if kind.CHOSEN_BY and not mode.env:  # With `env`, only another process may load the code.
        kind = kind.narrowed(values[kind.CHOSEN_BY], directory)
    own = {key: value for key, value in values.items() if key in kind.KEYS}
    unused = tuple((key, value) for key, value in values.items() if key not in own)
    return kind(**own, directory=directory, unused=unused)
