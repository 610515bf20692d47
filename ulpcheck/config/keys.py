"""The keys of a config, and the check that each holds what it should."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ulpcheck.errors import UsageError, suggest
from ulpcheck.floats.dtypes import DTYPES, Dtype, find_dtype
from ulpcheck.floats.text import parse_number, parse_whole
from ulpcheck.model.budget import METRICS
from ulpcheck.model.kernel import ARGUMENTS, GivenCallable

Table = dict[str, Any]

MAX_SAMPLES = 1 << 40
BACKENDS = ("auto", "cuda", "emulator")
BOUND_KEYS = tuple(f"max_{metric}" for metric in METRICS)


@contextlib.contextmanager
def within(place: str) -> Iterator[None]:
    """Put `place` before the message of any UsageError."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from None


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


def _expect(value: Any, kind: type | tuple[type, ...], wanted: str) -> Any:
    if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
        raise UsageError(f"expected {wanted}, not {value!r}.")
    return value


def _text(value: Any) -> str:
    return str(_expect(value, str, "text in quotes"))


def _callable(value: Any) -> str:
    if not callable(value):
        return _text(value)
    name = getattr(value, "__name__", type(value).__name__)
    given = GivenCallable(f"{getattr(value, '__module__', type(value).__module__)}:{name}")
    given.function = value
    return given


def _switch(value: Any) -> bool:
    return bool(_expect(value, bool, "true or false"))


def table(value: Any) -> Table:
    return dict(_expect(value, Mapping, "a table"))


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(_text(item) for item in _items(value))


def _names(value: Any) -> tuple[str, ...]:
    names = [name.strip() for text in _texts(value) for name in text.split(",") if name.strip()]
    if not names:
        raise UsageError("expected at least one name.")
    return tuple(dict.fromkeys(names))


def _paths(value: Any) -> tuple[Path, ...]:
    return tuple(_path(item) for item in _items(value))


def _path(value: Any) -> Path:
    return value if isinstance(value, Path) else Path(_text(value).replace("\\", "/"))


def _number(value: Any) -> float:
    _expect(value, (str, int, float), "a number")
    try:
        return parse_number(str(value))
    except ValueError:
        raise UsageError(f'"{value}" is not a number such as 0.5, 1e-3, 0x1p-8 or inf.') from None


def _whole(least: int, most: int) -> Callable[[Any], int]:
    def check(value: Any) -> int:
        _expect(value, (str, int, float), "a whole number")
        with contextlib.suppress(ValueError):
            number = parse_whole(value.hex() if isinstance(value, float) else str(value))
            if least <= number <= most:
                return number
        raise UsageError(f"expected a whole number from {least} to {most:,}, not {value}.")

    return check


def _choice(*choices: str) -> Callable[[Any], str]:
    def check(value: Any) -> str:
        if (word := _text(value).strip().lower()) not in choices:
            raise UsageError(f'"{value}" is not known. {suggest(word, choices)}')
        return word

    return check


def _bound(value: Any) -> float | str:
    _expect(value, (str, int, float), "a number or an expression")
    try:
        number = parse_number(str(value))
    except ValueError:
        return str(value)
    if not number >= 0:
        raise UsageError(f"a bound must be 0 or more, not {value}.")
    return number


def _pairs(value: Any, unnamed: str) -> Table:
    """A table, given as one or as words of the form [NAME=]VALUE."""
    if isinstance(value, Mapping):
        return dict(value)
    words = (word.rpartition("=") for word in _texts(value))
    return {name.strip() or unnamed: rest for name, _, rest in words}


def _interval(value: Any) -> tuple[float, float]:
    ends = value.split(":") if isinstance(value, str) else _items(value)
    if len(ends) != 2:
        raise UsageError(f'expected LO:HI, such as "-1:1" or "0:inf", not {value!r}.')
    low, high = _number(ends[0]), _number(ends[1])
    if not low <= high:
        raise UsageError(f"{value!r} holds no number. Put the lower end first.")
    return low, high


def _ranges(value: Any) -> dict[str, tuple[float, float]]:
    """By argument. "all" is the range of every argument that has none of its own."""
    bare = isinstance(value, list | tuple) and not all(":" in str(item) for item in value)
    ranges = {"all": value} if bare else _pairs(value, "all")
    return {_choice(*ARGUMENTS, "all")(name): _interval(ends) for name, ends in ranges.items()}


def _dtype(value: Any) -> Dtype:
    spelling = str(getattr(value, "__name__", value))
    if not (found := find_dtype(spelling)):
        raise UsageError(f'"{spelling}" is not a dtype. {suggest(spelling, DTYPES)}')
    return found


def _dtypes(value: Any) -> dict[str, Any]:
    """An argument's own dtype by its name, and under "result" the dtypes that cover the rest."""
    found: dict[str, Any] = {}
    for item in _items(value):
        for word in _names(item) if isinstance(item, str) else [item]:
            named = isinstance(word, str | Mapping)
            for name, dtypes in (_pairs(word, "result") if named else {"result": word}).items():
                part = _choice(*ARGUMENTS, "result")(name)
                if part == "result":
                    found[part] = (*found.get(part, ()), *map(_dtype, _items(dtypes)))
                elif found.setdefault(part, _dtype(dtypes)) != _dtype(dtypes):
                    raise UsageError(f"{part} has two dtypes. Declare a kernel for each.")
    if not found or not all(dtype.is_float for dtype in found.get("result", ())):
        raise UsageError("a result must be f16, bf16, f32 or f64. For an argument, write x=i32.")
    return found


def _defines(value: Any) -> tuple[str, ...]:
    if not isinstance(value, Mapping):
        return _texts(value)
    return tuple(f"{name}={setting}" for name, setting in _environment(value))


def _environment(value: Any) -> tuple[tuple[str, str], ...]:
    settings = table(value).items()
    return tuple((name, str(int(v) if isinstance(v, bool) else v)) for name, v in settings)


def _words(value: Any) -> tuple[str, ...]:
    items = value.split(",") if isinstance(value, str) else _items(value)
    return tuple(str(_expect(i, (str, int, float), "a name or a number")).strip() for i in items)


def _flags(value: Any) -> tuple[str, ...]:
    return tuple(value.split()) if isinstance(value, str) else _texts(value)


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

BUDGET_KEYS: Schema = {
    **dict.fromkeys(BOUND_KEYS, _by_case(_bound)),
    **dict.fromkeys(("allow_flush", "allow_overflow", "signed_zero"), _by_case(_switch)),
}
REGIME_KEYS: Schema = {
    "range": _ranges,
    "where": _by_case(_text),
    "reason": _text,
    "accept": _by_case(_switch),
    "expect": _number,
    **BUDGET_KEYS,
}
# At the top of a file, these apply to each of its kernels.
SHARED_KEYS: Schema = {
    "include": _paths,
    "include_dirs": _paths,
    "defines": _defines,
    "compiler": _choice("auto", "nvrtc", "nvcc"),
    "dtype": _dtypes,
    "mode": _names,
    "range": _ranges,
    "regimes": _regimes,
    "group": _names,
    "spec": _text,
    "exhaustive": _switch,
    "samples": _whole(1, MAX_SAMPLES),
    "seed": _whole(0, (1 << 64) - 1),
    "search": _whole(0, MAX_SAMPLES),
    "inputs": _paths,
    "allow_growth": _switch,
    **BUDGET_KEYS,
}
KERNEL_KEYS: Schema = {
    "description": _text,
    "expr": _by_case(_text),
    "code": _text,
    "ptx": _by_case(_path),
    "entry": _by_case(_text),
    "args": _words,
    "block": _whole(1, 1 << 20),
    "per_block": _whole(1, 1 << 20),
    "python": _by_case(_callable),
    "arrays": _choice("numpy", "torch", "cupy", "jax"),
    "ref": _by_case(_text),
    "function": _text,
    "require": _by_case(_texts),
    "forbid": _by_case(_texts),
    **SHARED_KEYS,
}
MODE_KEYS: Schema = {"flags": _flags, "defines": _defines, "env": _environment}
FILE_KEYS: Schema = {
    "kernels": table,
    "modes": table,
    "backend": _choice(*BACKENDS),
    "arch": _text,
    "baseline": _path,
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
