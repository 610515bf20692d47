"""Matches the words of `args` with a kernel's parameters."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import DTYPES, Dtype
from ulpcheck.floats.text import parse_number, parse_whole
from ulpcheck.model.rows import OUT as OUT
from ulpcheck.model.sizes import NAMES, row_sizes, size_of, split_list
from ulpcheck.ptx.parameters import Kind, Parameter

SCRATCH = "scratch"
ZEROS = "0"  # What OUT starts as for a kernel that adds to it.

_WORDS = "x, y, z, w, out, out=x, n, n/4, null, numba(x) or a number"
_ROW_WORDS = "rows, cols, scratch, cat(x, y), out=0 and {...}"
_ARRAY = re.compile(r"[xyzw]|out|out=(?P<start>[xyzw0])")
_SIDE_BY_SIDE = re.compile(r"cat\(([xyzw](?:,[xyzw])+)\)")
_SIZE = re.compile(rf"\b({'|'.join(NAMES)})\b")
_CAST = re.compile(r"(i8|i16|i32|i64|f16|bf16|f32|f64)\((.*)\)")
_NUMBA = re.compile(r"numba\((.*)\)")
_NUMBA_FIELDS, _NUMBA_DATA = 7, 4
_SPELLINGS = {"nullptr": "null", "true": "1", "false": "0"}


@dataclass(frozen=True)
class ArrayArgument:
    name: str  # An argument's, or OUT.
    starts_as: str = ""  # For a kernel that works in place, the argument that OUT is a copy of.
    is_private: bool = False  # The kernel may write to this input, so it gets a copy.
    parts: tuple[str, ...] = ()  # For cat(x, y), the arguments that are side by side in each row.


@dataclass(frozen=True)
class SizeArgument:
    """An integer expression in n, rows and cols, passed in `size` bytes."""

    text: str
    size: int
    dtype: str = ""  # That of a float parameter.

    def value(self, sizes: Mapping[str, int]) -> np.generic:
        number = size_of(self.text, sizes)
        if self.dtype:
            bits: np.generic = DTYPES[self.dtype].round([number])[0]
            return bits
        return _integer(number, self.size)


@dataclass(frozen=True)
class StructArgument:
    """A struct that is passed by value."""

    size: int
    fields: Mapping[int, ArrayArgument | SizeArgument | np.generic]  # By offset.

    @property
    def pointers(self) -> dict[int, ArrayArgument]:
        return {at: item for at, item in self.fields.items() if isinstance(item, ArrayArgument)}

    def value(self, sizes: Mapping[str, int]) -> np.generic:
        """Its bytes, with zeros for the pointers."""
        data = bytearray(self.size)
        for at, item in self.fields.items():
            if not isinstance(item, ArrayArgument):
                number = item.value(sizes) if isinstance(item, SizeArgument) else item
                data[at : at + number.nbytes] = number.tobytes()
        return np.void(bytes(data))


Argument = ArrayArgument | SizeArgument | StructArgument | np.generic


def arrays_among(arguments: Iterable[Argument]) -> list[ArrayArgument]:
    """The arrays that are passed, those inside structs too."""
    found: list[ArrayArgument] = []
    for item in arguments:
        if isinstance(item, StructArgument):
            found += item.pointers.values()
        elif isinstance(item, ArrayArgument):
            found.append(item)
    return found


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
        raise UsageError(f"that is none of {_WORDS}. A row kernel also has {_ROW_WORDS}.") from None
    if kind in (Kind.POINTER, Kind.STRUCT):
        raise UsageError(
            "it takes an array or null."
            if kind == Kind.POINTER
            else "it takes null, or its fields in braces."
        )
    if kind == Kind.BITS and whole is None and size > 1:
        dtype = f"f{8 * size}"
    if dtype in DTYPES and DTYPES[dtype].is_float:
        bits: np.generic = DTYPES[dtype].round([value])[0]
        return bits
    try:
        exact = parse_whole(word) if whole is None else whole
    except ValueError:
        raise UsageError("it takes a whole number.") from None
    return _integer(exact, size)


def _require_pointer(parameter: Parameter) -> None:
    # Without C++ types, a pointer that is only passed on looks like any other 8 bytes.
    could_point = parameter.size == 8 and parameter.kind in (Kind.BITS, Kind.INTEGER)
    if parameter.kind != Kind.POINTER and not (could_point and not parameter.bounds_threads):
        raise UsageError("it is not a pointer.")


def _array(word: str, parameter: Parameter, dtypes: Mapping[str, Dtype]) -> ArrayArgument:
    name, _, start = word.partition("=")
    dtype = dtypes[name]
    _require_pointer(parameter)
    packed = parameter.dtype == "i32" and dtype.bits <= 16
    if parameter.dtype not in ("", dtype.name) and not packed:
        raise UsageError(f"{name} is {dtype.name}. Set `dtype` to match.")
    if name == OUT and not parameter.is_written:
        raise UsageError("the kernel never writes there.")
    if dtypes.get(start, dtype).name != dtype.name:
        raise UsageError(f"out is {dtype.name} and {start} is not.")
    return ArrayArgument(name, start, name != OUT and parameter.is_written)


def _fields(word: str, integer_bytes: int) -> tuple[dict[int, tuple[str, Parameter]], int, int]:
    """A struct's words and types by offset, with its size and alignment, as C lays it out."""
    found: dict[int, tuple[str, Parameter]] = {}
    end, alignment = 0, 1
    for part in split_list(word[1:-1]):
        if part.startswith("{") and part.endswith("}"):
            inner, size, step = _fields(part, integer_bytes)
        else:
            inner = {0: _field(_SPELLINGS.get(part, part), integer_bytes)}
            size = step = inner[0][1].size
        start = end + -end % step
        found |= {start + at: field for at, field in inner.items()}
        end, alignment = start + size, max(alignment, step)
    return found, end + -end % alignment, alignment


def _field(word: str, integer_bytes: int) -> tuple[str, Parameter]:
    """A field's word without its cast, and the type that the word implies."""
    if cast := _CAST.fullmatch(word):
        size = int(cast[1].lstrip("ibf")) // 8
        is_integer = cast[1].startswith("i")
        return cast[2], Parameter(size, Kind.INTEGER) if is_integer else Parameter(
            size, Kind.FLOAT, cast[1]
        )
    if word == "null" or word.startswith((SCRATCH, "cat(")) or _ARRAY.fullmatch(word):
        return word, Parameter(8, Kind.POINTER, is_written=True)
    if _SIZE.search(word) or re.fullmatch(r"[+-]?(\d+|0x[\da-f]+)", word):
        return word, Parameter(integer_bytes, Kind.INTEGER)
    return word, Parameter(4, Kind.FLOAT, "f32")


def _struct(word: str, parameter: Parameter, dtypes: Mapping[str, Dtype]) -> StructArgument:
    """PTX keeps only a struct's size, so its integers take the width that gives that size."""
    layouts = [_fields(word, integer_bytes) for integer_bytes in (4, 8)]
    for fields, size, _ in layouts:
        if size == parameter.size:
            values = {at: _argument(part, own, dtypes) for at, (part, own) in fields.items()}
            plain = {at: v for at, v in values.items() if not isinstance(v, StructArgument)}
            return StructArgument(size, plain)
    raise UsageError(
        f"those fields take {layouts[0][1]} bytes, or {layouts[1][1]} with 64-bit integers. List "
        "every field, and give the types where they differ, as in {i64(cols), i32(1), f64(0.5)}."
    )


def _argument(word: str, parameter: Parameter, dtypes: Mapping[str, Dtype]) -> Argument:
    if _ARRAY.fullmatch(word):
        return _array(word, parameter, dtypes)
    if word.startswith("{") and word.endswith("}"):
        return _struct(word, parameter, dtypes)
    if re.fullmatch(rf"{SCRATCH}\d+", word):
        _require_pointer(parameter)
        return ArrayArgument(word)
    if side_by_side := _SIDE_BY_SIDE.fullmatch(word):
        parts = tuple(side_by_side[1].split(","))
        if len({dtypes[name] for name in parts}) > 1:
            raise UsageError("arrays that are side by side need the same dtype.")
        return ArrayArgument(word, "", _array(parts[0], parameter, dtypes).is_private, parts)
    if _SIZE.search(word):
        size_of(word, row_sizes(1 << 20, 1 << 20))
        if parameter.kind == Kind.FLOAT and word != "n":
            return SizeArgument(word, parameter.size, parameter.dtype)
        if parameter.kind not in (Kind.INTEGER, Kind.BITS) or parameter.size < 4:
            raise UsageError("a count needs an integer of 4 or 8 bytes.")
        return SizeArgument(word, parameter.size)
    if word == "null" or (word == "0" and parameter.kind == Kind.POINTER):
        size = parameter.size
        return _integer(0, size) if size in (1, 2, 4, 8) else np.void(bytes(size))
    return _number(word, parameter)


def _expanded(words: Sequence[str], dtypes: Mapping[str, Dtype]) -> list[str]:
    found = []
    numbers = itertools.count()
    for written in words:
        word = re.sub(r"\s", "", written).lower()
        # Each is an array of its own.
        word = re.sub(rf"\b{SCRATCH}\b", lambda _: f"{SCRATCH}{next(numbers)}", word)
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


def infer_for_rows(parameters: Sequence[Parameter], inputs: Sequence[str]) -> list[str]:
    """The words for a row kernel that takes its inputs in order, one output and the row length."""
    used = [item for item in parameters if item.used]
    words = _array_words([item for item in used if item.kind == Kind.POINTER], inputs)
    kinds = [item.kind for item in used if item.kind != Kind.POINTER]
    if not words or kinds not in ([], [Kind.INTEGER], [Kind.BITS]):
        raise UsageError(
            f"it is not plain how to pass {', '.join(inputs)} and out to its parameters "
            f"({_listed(parameters)}). List them in `args`, such as x,out,rows,cols,1e-5."
        )
    arrays = iter(words)
    in_use = (next(arrays) if item.kind == Kind.POINTER else "cols" for item in used)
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
            shown = re.sub(rf"(?<={SCRATCH})\d+", "", word)
            raise UsageError(
                f'`args` gives "{shown}" for parameter {position} ({parameter}), but {error}'
            ) from None
    arrays = arrays_among(found)
    given = {name for item in arrays for name in (item.name, item.starts_as, *item.parts)}
    if missing := [name for name in dtypes if name not in given]:
        raise UsageError(f"`args` lacks {' and '.join(missing)}. In place, write out=x.")
    if sum(item.name == OUT for item in arrays) > 1:
        raise UsageError("`args` has out twice. Declare a kernel for each output.")
    # An array that is given twice is one array, since a kernel may compare the pointers.
    private = {item.name: item for item in arrays if item.is_private}
    return tuple(
        private.get(item.name, item) if isinstance(item, ArrayArgument) else item for item in found
    )
