"""Turns the words of `args` into what fills each of a kernel's buffers."""

import enum
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ulpcheck.errors import UsageError, counted, within
from ulpcheck.frontends.fields import field_values
from ulpcheck.frontends.metal.kernels import Parameter
from ulpcheck.frontends.metal.layout import Field, Layout, Types

_ARRAY = re.compile(r"[xyzw]|out(=.)?|scratch|cat\(.*\)")
_NULL = ("null", "nullptr")
_TRUTHS = {"true": "1", "false": "0"}
_SHOWN_FIELDS = 40


class Form(enum.Enum):
    ARRAY = enum.auto()  # One of the audit's arrays, or a null pointer.
    VALUE = enum.auto()  # One number, or all zeros.
    BYTES = enum.auto()  # Several numbers, which `word` lists with their types and padding.


@dataclass(frozen=True)
class Filling:
    buffer: Parameter
    form: Form
    word: str = ""  # As toolchain/arguments.py reads it. Empty if `args` is not given.
    size: int = 0  # Of one element, for BYTES.
    count: int = 1


def _listed(fields: Sequence[Field]) -> str:
    names = [field.name or "a number" for field in fields[:_SHOWN_FIELDS]]
    return "{" + ", ".join([*names, *(["..."] if fields[_SHOWN_FIELDS:] else [])]) + "}"


def _packed(numbers: Sequence[str], layout: Layout) -> str:
    """The numbers with their types, and a zero for each byte of padding."""
    parts, end = [], 0
    for number, field in zip(numbers, layout.fields, strict=True):
        parts += ["i8(0)"] * (field.offset - end)
        parts.append(f"{field.cast}({_TRUTHS.get(number, number)})")
        end = field.offset + field.size
    return "{" + ",".join([*parts, *["i8(0)"] * (layout.size - end)]) + "}"


def _filling(buffer: Parameter, word: str, types: Types) -> Filling:
    if _ARRAY.fullmatch(word.lower()) or (buffer.is_pointer and word.lower() in _NULL):
        return Filling(buffer, Form.ARRAY, word)
    if not (word.startswith("{") and word.endswith("}")):
        return Filling(buffer, Form.VALUE, word)
    element = types.layout(buffer.type)
    numbers = field_values(word, [field.name for field in element.fields])
    count = max(len(numbers) // max(len(element.fields), 1), 1) if buffer.is_pointer else 1
    if len(numbers) != count * len(element.fields):
        raise UsageError(
            f"it holds {counted(len(element.fields), 'number')}: {_listed(element.fields)}. Give "
            "them all in order, or some by name, as in {size=n}. The others are then 0."
        )
    return Filling(buffer, Form.BYTES, _packed(numbers, element.times(count)), element.size, count)


def fill(buffers: Sequence[Parameter], words: Sequence[str], types: Types) -> list[Filling]:
    """What fills each buffer. With no words, a pointer is an array and a reference a value."""
    if not words:
        return [Filling(each, Form.ARRAY if each.is_pointer else Form.VALUE) for each in buffers]
    if len(words) != len(buffers):
        raise UsageError(
            f"`args` gives {counted(len(words), 'value')} for {counted(len(buffers), 'buffer')} "
            f"({', '.join(map(str, buffers))}). The fields of a struct go in braces."
        )
    found = []
    for buffer, word in zip(buffers, words, strict=True):
        with within(f'`args` gives "{word}" for the buffer {buffer}'):
            found.append(_filling(buffer, "".join(word.split()), types))
    return found
