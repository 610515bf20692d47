"""Reads a word of `args` that fills a shader's struct, such as {n, 0.5} or {count=n}."""

import re
from collections.abc import Sequence

from ulpcheck.errors import UsageError, counted, suggest
from ulpcheck.model.sizes import split_list


def _in_order(word: str) -> list[str]:
    """The numbers between braces. Inner braces are only for the reader."""
    return [part for part in split_list(re.sub(r"[{}]", "", word)) if part]


def field_values(word: str, names: Sequence[str]) -> list[str]:
    """The numbers that a word gives, in order. `names` has each number's, such as "shape[1]".

    In a list by name, such as {size=n, shape={1, n}}, the fields that are left out are 0.
    """
    if not (word.startswith("{") and "=" in word):
        return _in_order(word)
    values = dict.fromkeys(names, "0")
    for part in filter(None, split_list(word[1:-1])):
        name, equals, value = part.removeprefix(".").partition("=")
        if not equals:
            raise UsageError("name either all of the fields that are given, or none.")
        own = [key for key in values if re.fullmatch(rf"{re.escape(name)}([.\[].*)?", key)]
        if not own:
            raise UsageError(f'it has no field "{name}". {suggest(name, values)}')
        numbers = _in_order(value)
        if len(numbers) != len(own):
            raise UsageError(f"{name} holds {counted(len(own), 'number')}.")
        values |= zip(own, numbers, strict=True)
    return list(values.values())
