"""Matches the words of `args` with a WGSL entry's buffers."""

import functools
import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ulpcheck.backends.shader import Filling, is_out
from ulpcheck.backends.webgpu import Slot
from ulpcheck.errors import UsageError, counted, within
from ulpcheck.floats.dtypes import DTYPES, Dtype
from ulpcheck.floats.text import parse_number
from ulpcheck.frontends.fields import field_values
from ulpcheck.frontends.wgsl.layout import Layout, Member
from ulpcheck.model.sizes import size_of
from ulpcheck.toolchain.arguments import OUT, SCRATCH, ZEROS, ArrayArgument

_WORDS = "x, y, z, w, out, out=x, scratch, null, n, n/4, a number, or several numbers in braces"
_ARRAY = re.compile(r"[xyzw]|out|out=(?P<start>[xyzw0])|cat\((?P<parts>[xyzw](?:,[xyzw])+)\)")
_SIZE_NAME = re.compile(r"\b(n|rows|cols)\b")
_INTEGERS = {"u32": range(1 << 32), "i32": range(-(1 << 31), 1 << 31)}
_MOST_NUMBERS = 1 << 16


@dataclass(frozen=True)
class Buffer:
    slot: Slot
    name: str
    type: str  # As written.
    layout: Layout
    is_assigned: bool  # The entry has a statement that stores to it.

    def __str__(self) -> str:
        return f"{self.name}: {self.type}"

    @property
    def numbers(self) -> list[Member]:
        """Its scalars, or those of one element if it is an array of any length."""
        array = self.layout.unsized_array
        layout = array.element if array and array.element else self.layout
        return self.numbers_of(layout)

    def numbers_of(self, layout: Layout) -> list[Member]:
        """The scalars of a layout, by the names that `args` may give them."""
        numbers = layout.numbers("" if layout.members else self.name)
        return list(itertools.islice(numbers, _MOST_NUMBERS))

    def per_element(self, dtype: Dtype) -> int:
        """How many values of this dtype one element of its array holds, such as 4 for a vec4."""
        array = self.layout.unsized_array
        assert array and array.element
        return 8 * array.element.stride // dtype.bits


def _array(word: re.Match[str], buffer: Buffer, dtypes: Mapping[str, Dtype]) -> ArrayArgument:
    name, start = word[0].partition("=")[0], word["start"] or ""
    parts = tuple(word["parts"].split(",")) if word["parts"] else ()
    named = [each for each in parts or (name, start) if each not in ("", ZEROS)]
    if missing := set(named) - dtypes.keys():
        raise UsageError(f"the kernel has no argument {missing.pop()}.")
    dtype, array = dtypes[named[0]], buffer.layout.unsized_array
    if not (array and array.element) or len(buffer.layout.members) > 1:
        raise UsageError(f"that is not an array of any length, such as array<{dtype.name}>.")
    numbers = buffer.numbers
    # A shader may take any dtype's bits from an array of u32.
    if {number.layout.scalar for number in numbers} not in ({dtype.name}, {"u32"}):
        raise UsageError(f"{name} is {dtype.name}. Set `dtype` to match.")
    if sum(number.layout.size for number in numbers) != array.element.stride:
        raise UsageError("its elements have gaps between them, as those of a vec3 do.")
    if name == OUT and buffer.slot.kind != "storage":
        raise UsageError("the shader cannot write there.")
    if any(dtypes[each] != dtype for each in named):
        raise UsageError(f"{' and '.join(named)} differ in dtype.")
    return ArrayArgument(name, start, parts=parts)


def _number_bytes(word: str, scalar: str, sizes: Mapping[str, int]) -> bytes:
    try:
        if _SIZE_NAME.search(word) or re.fullmatch(r"-?0x[\da-f]+", word):
            value = float(size_of(word, sizes))
        else:
            value = parse_number(re.sub(r"(?<=[\d.])[hiu]$", "", word))
    except ValueError:
        raise UsageError(f'"{word}" is none of {_WORDS}.') from None
    if scalar not in _INTEGERS:
        return bytes(DTYPES[scalar].round([value]).tobytes())
    if not (math.isfinite(value) and value.is_integer() and int(value) in _INTEGERS[scalar]):
        raise UsageError(f"{word} is not a whole number that fits {scalar}.")
    return int(value).to_bytes(4, "little", signed=scalar == "i32")


def _packed(
    words: Sequence[str], numbers: Sequence[Member], size: int, sizes: Mapping[str, int]
) -> bytes:
    data = bytearray(size)
    for word, number in zip(words, numbers, strict=True):
        own = _number_bytes(word, number.layout.scalar, sizes)
        data[number.offset : number.offset + len(own)] = own
    return bytes(data)


def _values(word: str, buffer: Buffer) -> Filling:
    """The filling of a buffer that holds numbers."""
    given = field_values(word, [number.name for number in buffer.numbers])
    word, words, layout = word.lower(), [each.lower() for each in given], buffer.layout
    array = layout.unsized_array
    if array and array.element:
        if word == "null":
            return functools.partial(
                _packed, (), (), layout.size + layout.align + array.element.stride
            )
        if layout.members:
            raise UsageError("a struct that ends in an array of any length takes an array or null.")
        count = max(len(words) // len(buffer.numbers), 1)
        layout = Layout(
            count * array.element.stride, array.align, element=array.element, count=count
        )
    if word == "null":
        return functools.partial(_packed, (), (), layout.size)
    numbers = buffer.numbers_of(layout)
    if len(words) != len(numbers):
        names = ", ".join(number.name for number in numbers[:32])
        raise UsageError(
            f"it holds {counted(len(numbers), 'number')}: {{{names}}}. Give them all in order, or "
            "some by name, as in {size=n}. The others are then 0."
        )
    return functools.partial(_packed, words, numbers, layout.size)


def _filling(
    word: str, buffer: Buffer, dtypes: Mapping[str, Dtype], sizes: Mapping[str, int]
) -> Filling:
    if array := _ARRAY.fullmatch(word.lower()):
        if array["parts"] and "cols" not in sizes:
            raise UsageError("only a row kernel takes that. Give it `cols`, such as 1024.")
        return _array(array, buffer, dtypes)
    if word.lower() == SCRATCH:
        if not buffer.layout.unsized_array:
            raise UsageError("that is not an array of any length. Write null for zeros.")
        return ArrayArgument(SCRATCH)
    filling = _values(word, buffer)
    assert callable(filling)
    filling(sizes)
    return filling


def _listed(buffers: Sequence[Buffer]) -> str:
    return "; ".join(map(str, buffers)) or "none"


def infer(buffers: Sequence[Buffer], inputs: Sequence[str], count: str) -> list[str]:
    """The words for an entry that takes its inputs in order, one output and at most a count.

    `count` is the word for that: n, or cols for a row kernel.
    """
    arrays = [each for each in buffers if each.layout.unsized_array]
    written = [each for each in arrays if each.slot.kind == "storage"]
    if len(written) > 1:
        written = [each for each in written if each.is_assigned]
    scalars = [n.layout.scalar for each in buffers if each not in arrays for n in each.numbers]
    counts: list[list[str]] = [[], ["u32"], ["i32"]]
    if len(written) != 1 or len(arrays) - len(inputs) not in (0, 1) or scalars not in counts:
        raise UsageError(
            f"it is not plain how to put {', '.join(inputs)} and out in its buffers "
            f"({_listed(buffers)}). List them in `args`, each as {_WORDS}."
        )
    names, words = iter(inputs), []
    for buffer in buffers:
        if buffer not in arrays:
            words.append(count)
        elif buffer not in written:
            words.append(next(names))
        else:
            words.append(f"{OUT}={next(names)}" if len(arrays) == len(inputs) else OUT)
    return words


def match(
    words: Sequence[str],
    buffers: Sequence[Buffer],
    dtypes: Mapping[str, Dtype],
    sizes: Mapping[str, int],
) -> tuple[Filling, ...]:
    """What to put in each buffer. `dtypes` has each argument's and OUT's.

    Each number is tried with these `sizes`, so that a wrong one is refused before the sweep.
    """
    if len(words) != len(buffers):
        raise UsageError(
            f"`args` gives {counted(len(words), 'value')} for {counted(len(buffers), 'buffer')} "
            f"({_listed(buffers)}). The numbers of a struct go in braces, such as {{n, 0.5}}."
        )
    found = []
    for word, buffer in zip(words, buffers, strict=True):
        with within(f'`args` gives "{word}" for the buffer {buffer.name} ({buffer.type})'):
            found.append(_filling("".join(word.split()), buffer, dtypes, sizes))
    arrays = [each for each in found if isinstance(each, ArrayArgument)]
    given = {name for each in arrays for name in (each.name, each.starts_as, *each.parts)}
    if missing := [name for name in dtypes if name not in given]:
        raise UsageError(f"`args` lacks {' and '.join(missing)}. In place, write out=x.")
    if sum(map(is_out, found)) > 1:
        raise UsageError("`args` has out twice. Declare a kernel for each output.")
    return tuple(found)
