"""Guesses how to launch a kernel on arrays, from its parameters. Each guess is tried before use."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ulpcheck.errors import UsageError
from ulpcheck.model.kernel import ARGUMENTS
from ulpcheck.scan.signatures import Form, Type
from ulpcheck.toolchain.cpp.brackets import Brackets

OTHER_INTEGER = "?"  # Stands for an integer that is not the count, such as a stride.

_COUNT = re.compile(
    r"n|k|ne|nel|dim|numel|size|count|len(gth)?|total\w*|\w*_(size|count|numel|len)"
    r"|(n|num)_?(el|elems?|elements|items|values|params|parameters)",
    re.IGNORECASE,
)
_OUTPUT = re.compile(r"\w*(out|dst|dest|res(ult)?$)\w*|y", re.IGNORECASE)
_ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=")
# For parameters such as a scale or a slope. Every dtype holds them exactly.
_CONSTANTS = ("0.75", "1.5", "2.5", "3.5")


@dataclass(frozen=True)
class Launch:
    args: tuple[str, ...]
    dtypes: dict[str, str]  # Of each argument, and of "result".


def _is_assigned(name: str, body: Brackets) -> bool:
    words = body.words
    return any(
        words[body.after(at + 1) if words[at + 1] == "[" else at + 1] in _ASSIGNMENTS
        and (words[at + 1] == "[" or words[at - 1] == "*")
        for at, word in enumerate(words)
        if word == name
    )


def _output(pointers: dict[str, Type], body: Brackets) -> str:
    """The name of the one array that the kernel writes."""
    writable = [name for name, own in pointers.items() if not own.is_const]
    assigned = [name for name in writable if _is_assigned(name, body)]
    written = assigned or list(filter(_OUTPUT.fullmatch, writable)) or writable
    if len(written) != 1:
        raise UsageError(f"It writes {len(written) or 'no'} arrays, and a scan needs exactly one.")
    if pointers[written[0]].form is not Form.FLOAT:
        raise UsageError(f"Its output {written[0]} is not an array of floats.")
    return written[0]


def _counts(integers: Sequence[str]) -> list[tuple[str, ...]]:
    """The sets of integer parameters that may be the number of elements, the likeliest first."""
    named = tuple(filter(_COUNT.fullmatch, integers))
    guesses = (named, tuple(integers[-1:]), tuple(integers[:1]), tuple(integers))
    return list(dict.fromkeys(filter(None, guesses))) or [()]


def launches(parameters: dict[str, Type], body: Brackets, switch: str) -> list[Launch]:
    """The launches to try, in order, with `switch` for each bool.

    Raises UsageError if the kernel cannot be elementwise.
    """
    pointers = {n: own for n, own in parameters.items() if own.is_pointer and n in body.words}
    out = _output(pointers, body)
    inputs = [name for name, own in pointers.items() if own.form is Form.FLOAT and name != out]
    if len(inputs) > len(ARGUMENTS):
        raise UsageError(f"It reads {len(inputs)} arrays, and an audit takes {len(ARGUMENTS)}.")
    words, integers = {}, []
    constants = itertools.cycle(_CONSTANTS)
    for name, own in parameters.items():
        if own.is_pointer:
            words[name] = "null"
        elif own.form is Form.OTHER or own.lanes > 1:
            raise UsageError(f"No value is known for its parameter {name}, a {own.name}.")
        elif own.form is Form.FLOAT:
            words[name] = "1e-5" if "eps" in name.lower() else next(constants)
        elif own.name == "bool":
            words[name] = switch
        elif "offset" in name.lower():
            words[name] = "0"
        else:
            words[name] = OTHER_INTEGER
            integers.append(name)
    count = "n" if pointers[out].lanes == 1 else f"n/{pointers[out].lanes}"
    found = []
    for read in (inputs, [*inputs, out]):  # The second is for a kernel that works in place.
        if not 0 < len(read) <= len(ARGUMENTS):
            continue
        arrays = dict(zip(read, ARGUMENTS, strict=False))
        dtypes = {word: pointers[name].dtype for name, word in arrays.items()}
        arrays[out] = f"out={arrays[out]}" if out in arrays else "out"
        for counts in _counts(integers):
            given = words | arrays | dict.fromkeys(counts, count)
            found.append(Launch(tuple(given.values()), {"result": pointers[out].dtype, **dtypes}))
    return found
