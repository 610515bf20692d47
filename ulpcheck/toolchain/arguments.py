"""Matches the words of `args` with a kernel's parameters."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import DTYPES, Dtype
from ulpcheck.floats.text import parse_number, parse_whole
from ulpcheck.ptx.parameters import Kind, Parameter

OUT = "out"

_WORDS = "x, y, z, w, out, out=x, n, n/4, null, numba(x) or a number"
_ARRAY = re.compile(r"[xyzw]|out|out=(?P<start>[xyzw])")
_COUNT = re.compile(r"n(?:/(1|2|4|8|16|32))?")
_NUMBA = re.compile(r"numba\((.*)\)")
_NUMBA_FIELDS, _NUMBA_DATA = 7, 4
_SPELLINGS = {"nullptr": "null", "true": "1", "false": "0"}


@dataclass(frozen=True)
class ArrayArgument:
    name: str  # An argument's, or OUT.
    starts_as: str = ""  # For a kernel that works in place, the argument that OUT is a copy of.
    is_private: bool = False  # The kernel may write to this input, so it gets a copy.


@dataclass(frozen=True)
class CountArgument:
    """The number of elements over `divisor`, as an integer of `size` bytes."""

    size: int
    divisor: int

    def value(self, elements: int) -> np.generic:
        return _integer(elements // self.divisor, self.size)


Argument = ArrayArgument | CountArgument | np.generic


def _integer(value: int, size: int) -> np.generic:
    if not -(1 << 8 * size - 1) <= value < 1 << 8 * size:
        raise UsageError(f"{value} does not fit a parameter of {size} bytes.")
    bits: np.generic = np.dtype(f"u{size}").type(value % (1 << 8 * size))
    return bits


def _number(word: str, parameter: Parameter) -> np.generic:
    kind, dtype, size = parameter.kind, parameter.dtype, parameter.size
    try:
        whole: int | None = int(word, 0)
    except ValueError:
        whole = None
    try:
        # C's suffix, but not the last letter of inf or of a hex integer.
        value = parse_number(re.sub(r"(?<=[\d.])f$", "", word)) if whole is None else float(whole)
    except (ValueError, OverflowError):
        raise UsageError(f"that is none of {_WORDS}.") from None
    if kind in (Kind.POINTER, Kind.STRUCT):
        raise UsageError("it takes an array or null." if kind == Kind.POINTER else "it takes null.")
    if kind == Kind.BITS and whole is None and size > 1:
        dtype = f"f{8 * size}"
    if dtype in DTYPES:
        bits: np.generic = DTYPES[dtype].round([value])[0]
        return bits
    try:
        exact = parse_whole(word) if whole is None else whole
    except ValueError:
        raise UsageError("it takes a whole number.") from None
    return _integer(exact, size)


def _array(word: re.Match[str], parameter: Parameter, dtypes: Mapping[str, Dtype]) -> Argument:
    name = word[0].partition("=")[0]
    dtype = dtypes[name]
    # Without C++ types, a pointer that is only passed on looks like any other 8 bytes.
    could_point = parameter.size == 8 and parameter.kind in (Kind.BITS, Kind.INTEGER)
    if parameter.kind != Kind.POINTER and not (could_point and not parameter.bounds_threads):
        raise UsageError("it is not a pointer.")
    packed = parameter.dtype == "i32" and dtype.bits == 16
    if parameter.dtype not in ("", dtype.name) and not packed:
        raise UsageError(f"{name} is {dtype.name}. Set `dtype` to match.")
    if name == OUT and not parameter.is_written:
        raise UsageError("the kernel never writes there.")
    if word["start"] and dtypes[word["start"]] != dtype:
        raise UsageError(f"out is {dtype.name} and {word['start']} is not.")
    return ArrayArgument(name, word["start"] or "", name != OUT and parameter.is_written)


def _argument(word: str, parameter: Parameter, dtypes: Mapping[str, Dtype]) -> Argument:
    if array := _ARRAY.fullmatch(word):
        return _array(array, parameter, dtypes)
    if count := _COUNT.fullmatch(word):
        if parameter.kind not in (Kind.INTEGER, Kind.BITS) or parameter.size < 4:
            raise UsageError("a count needs an integer of 4 or 8 bytes.")
        return CountArgument(parameter.size, int(count[1] or 1))
    if word == "null" or (word == "0" and parameter.kind == Kind.POINTER):
        size = parameter.size
        return _integer(0, size) if size in (1, 2, 4, 8) else np.void(bytes(size))
    return _number(word, parameter)


def _expanded(words: Sequence[str], dtypes: Mapping[str, Dtype]) -> list[str]:
    found = []
    for written in words:
        word = re.sub(r"\s", "", written).lower()
        if (inner := _NUMBA.fullmatch(word)) and _ARRAY.fullmatch(inner[1]):
            # Owner, parent, item count, item size, data, shape and stride.
            size = str(dtypes[inner[1].partition("=")[0]].bits // 8)
            found += ["null", "null", "n", size, inner[1], "n", size]
        else:
            found.append(_SPELLINGS.get(word, word))
    return found


def _listed(parameters: Sequence[Parameter]) -> str:
    return ", ".join(map(str, parameters)) or "none"


def _array_words(pointers: Sequence[Parameter], inputs: Sequence[str]) -> list[str] | None:
    """The words for a kernel's pointers, if exactly one is written and their number fits."""
    written = [item.is_written and not item.is_const for item in pointers]
    if sum(written) != 1:
        return None
    if len(pointers) == len(inputs) + 1:
        names = iter(inputs)
        return [OUT if is_out else next(names) for is_out in written]
    if len(pointers) == len(inputs) and pointers[written.index(True)].is_read:
        pairs = zip(inputs, written, strict=True)
        return [f"{OUT}={name}" if is_out else name for name, is_out in pairs]
    return None


def infer(entry: str, parameters: Sequence[Parameter], inputs: Sequence[str]) -> list[str]:
    """The words for a kernel that takes its inputs in order, one output and at most a count."""
    # Numba mangles its type Array into the name, and passes each array as seven parameters.
    if "5Array" in entry and len(parameters) % _NUMBA_FIELDS == 0:
        data = parameters[_NUMBA_DATA::_NUMBA_FIELDS]
        words = _array_words(data, inputs)
        if words and all(item.kind == Kind.POINTER for item in data):
            return [f"numba({word})" for word in words]
    used = [item for item in parameters if item.used]
    values = [item for item in used if item.kind != Kind.POINTER]
    words = _array_words([item for item in used if item.kind == Kind.POINTER], inputs)
    counts = [item.kind in (Kind.INTEGER, Kind.BITS) and item.bounds_threads for item in values]
    if not words or counts not in ([], [True]):
        raise UsageError(
            f"it is not plain how to pass {', '.join(inputs)} and out to its parameters "
            f"({_listed(parameters)}). List them in `args`, each as {_WORDS}."
        )
    arrays = iter(words)
    in_use = (next(arrays) if item.kind == Kind.POINTER else "n" for item in used)
    return [next(in_use) if item.used else "null" for item in parameters]


def match(
    written: Sequence[str], parameters: Sequence[Parameter], dtypes: Mapping[str, Dtype]
) -> tuple[Argument, ...]:
    """What to pass for each parameter, given the words of `args`.

    `dtypes` has each argument's and OUT's. Unused pointers at the end may be left out.
    """
    words = _expanded(written, dtypes)
    spare = parameters[len(words) :]
    if len(words) > len(parameters) or any(item.used or item.size != 8 for item in spare):
        raise UsageError(
            f"`args` gives {len(words)} values for {len(parameters)} parameters "
            f"({_listed(parameters)})."
        )
    words += ["null"] * len(spare)
    found = []
    for position, (word, parameter) in enumerate(zip(words, parameters, strict=True), 1):
        try:
            found.append(_argument(word, parameter, dtypes))
        except UsageError as error:
            raise UsageError(
                f'`args` gives "{word}" for parameter {position} ({parameter}), but {error}'
            ) from None
    arrays = [item for item in found if isinstance(item, ArrayArgument)]
    given = {name for item in arrays for name in (item.name, item.starts_as)}
    if missing := [name for name in dtypes if name not in given]:
        raise UsageError(f"`args` lacks {' and '.join(missing)}. In place, write out=x.")
    if sum(item.name == OUT for item in arrays) > 1:
        raise UsageError("`args` has out twice. Declare a kernel for each output.")
    return tuple(found)
