"""Checks of a setting's value, which may come from TOML, from an option or from Python.

Each returns the value in one form, or raises a UsageError that says what was expected.
"""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ulpcheck.errors import UsageError, suggest
from ulpcheck.floats.dtypes import DTYPES, Dtype, find_dtype
from ulpcheck.floats.text import parse_number, parse_whole
from ulpcheck.model.kernel import ARGUMENTS
from ulpcheck.model.sizes import row_sizes, size_of, split_list


def expect(value: Any, kind: type | tuple[type, ...], wanted: str) -> Any:
    if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
        raise UsageError(f"expected {wanted}, not {value!r}.")
    return value


def text(value: Any) -> str:
    return str(expect(value, str, "text in quotes"))


def switch(value: Any) -> bool:
    return bool(expect(value, bool, "true or false"))


def table(value: Any) -> dict[str, Any]:
    return dict(expect(value, Mapping, "a table"))


def items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def texts(value: Any) -> tuple[str, ...]:
    return tuple(text(item) for item in items(value))


def names(value: Any) -> tuple[str, ...]:
    found = [name.strip() for item in texts(value) for name in item.split(",") if name.strip()]
    if not found:
        raise UsageError("expected at least one name.")
    return tuple(dict.fromkeys(found))


def paths(value: Any) -> tuple[Path, ...]:
    return tuple(path(item) for item in items(value))


def path(value: Any) -> Path:
    return value if isinstance(value, Path) else Path(text(value).replace("\\", "/"))


def number(value: Any) -> float:
    expect(value, (str, int, float), "a number")
    try:
        return parse_number(str(value))
    except ValueError:
        raise UsageError(f'"{value}" is not a number such as 0.5, 1e-3, 0x1p-8 or inf.') from None


def whole(least: int, most: int) -> Callable[[Any], int]:
    def check(value: Any) -> int:
        expect(value, (str, int, float), "a whole number")
        with contextlib.suppress(ValueError):
            parsed = parse_whole(value.hex() if isinstance(value, float) else str(value))
            if least <= parsed <= most:
                return parsed
        raise UsageError(f"expected a whole number from {least} to {most:,}, not {value}.")

    return check


def choice(*choices: str) -> Callable[[Any], str]:
    def check(value: Any) -> str:
        if (word := text(value).strip().lower()) not in choices:
            raise UsageError(f'"{value}" is not known. {suggest(word, choices)}')
        return word

    return check


def bound(value: Any) -> float | str:
    expect(value, (str, int, float), "a number or an expression")
    try:
        parsed = parse_number(str(value))
    except ValueError:
        return str(value)
    if not parsed >= 0:
        raise UsageError(f"a bound must be 0 or more, not {value}.")
    return parsed


def _pairs(value: Any, unnamed: str) -> dict[str, Any]:
    """A table, given as one or as words of the form [NAME=]VALUE."""
    if isinstance(value, Mapping):
        return dict(value)
    parts = (word.rpartition("=") for word in texts(value))
    return {name.strip() or unnamed: rest for name, _, rest in parts}


def _interval(value: Any) -> tuple[float, float]:
    ends = value.split(":") if isinstance(value, str) else items(value)
    if len(ends) != 2:
        raise UsageError(f'expected LO:HI, such as "-1:1" or "0:inf", not {value!r}.')
    low, high = number(ends[0]), number(ends[1])
    if not low <= high:
        raise UsageError(f"{value!r} holds no number. Put the lower end first.")
    return low, high


def ranges(value: Any) -> dict[str, tuple[float, float]]:
    """By argument. "all" is the range of every argument that has none of its own."""
    bare = isinstance(value, list | tuple) and not all(":" in str(item) for item in value)
    named = {"all": value} if bare else _pairs(value, "all")
    return {choice(*ARGUMENTS, "all")(name): _interval(ends) for name, ends in named.items()}


def _dtype(value: Any) -> Dtype:
    spelling = str(getattr(value, "__name__", value))
    if not (found := find_dtype(spelling)):
        raise UsageError(f'"{spelling}" is not a dtype. {suggest(spelling, DTYPES)}')
    return found


@dataclass(frozen=True)
class Dtypes:
    """The value of the key `dtype`."""

    result: tuple[Dtype, ...] = ()  # There is one kernel for each.
    arguments: Mapping[str, Dtype] = field(default_factory=dict)  # The others have the result's.

    def updated(self, other: "Dtypes") -> "Dtypes":
        return Dtypes(other.result or self.result, {**self.arguments, **other.arguments})


def dtypes(value: Any) -> Dtypes:
    """Dtypes of the result, and words such as "x=i32" that give an argument its own."""
    result: list[Dtype] = []
    arguments: dict[str, Dtype] = {}
    for item in items(value):
        for word in names(item) if isinstance(item, str) else [item]:
            named = _pairs(word, "result") if isinstance(word, str | Mapping) else {"result": word}
            for name, given in named.items():
                part = choice(*ARGUMENTS, "result")(name)
                if part == "result":
                    result += map(_dtype, items(given))
                elif arguments.setdefault(part, _dtype(given)) != _dtype(given):
                    raise UsageError(f"{part} has two dtypes. Declare a kernel for each.")
    if not (result or arguments):
        raise UsageError("name a dtype, such as f32. For an argument, write x=i32.")
    return Dtypes(tuple(result), arguments)


def defines(value: Any) -> tuple[str, ...]:
    if not isinstance(value, Mapping):
        return texts(value)
    return tuple(f"{name}={setting}" for name, setting in environment(value))


def environment(value: Any) -> tuple[tuple[str, str], ...]:
    settings = table(value).items()
    return tuple((name, str(int(v) if isinstance(v, bool) else v)) for name, v in settings)


def words(value: Any) -> tuple[str, ...]:
    parts = split_list(value) if isinstance(value, str) else items(value)
    return tuple(str(expect(i, (str, int, float), "a name or a number")).strip() for i in parts)


def size(value: Any) -> str:
    """An integer expression in rows and cols."""
    written = str(expect(value, (str, int), "a whole number or an expression")).strip().lower()
    size_of(written, row_sizes(1 << 20, 1 << 20))
    return written


def sizes(value: Any) -> tuple[str, ...]:
    """The sizes of a grid or a block, in x, y and z."""
    found = tuple(map(size, words(value)))
    if not 1 <= len(found) <= 3:
        raise UsageError(f"expected one to three sizes, such as 32,4, not {len(found)}.")
    return found


def block(value: Any) -> int | tuple[str, ...]:
    """A number of threads, or else the sizes of a block."""
    first, *others = words(value) or ("",)
    with contextlib.suppress(ValueError):
        if not others:
            parse_number(first)
            return whole(1, 1 << 20)(first)
    return sizes(value)


def flags(value: Any) -> tuple[str, ...]:
    return tuple(value.split()) if isinstance(value, str) else texts(value)
