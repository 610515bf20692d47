"""Reads and writes .npy files and raw little-endian records."""

import os
import tokenize
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any, Literal

import numpy as np
from numpy.lib import format as npy

from ulpcheck.floats.dtypes import Array, Dtype
from ulpcheck.frontends.recorded.reading import Reading, Rows

NPY_MAGIC = npy.MAGIC_PREFIX
# What NumPy raises for a damaged file.
NPY_ERRORS = (ValueError, TypeError, EOFError, SyntaxError, RecursionError, tokenize.TokenError)

_CHUNK_BYTES = 1 << 22


def _record(dtypes: Mapping[str, Dtype]) -> np.dtype[Any]:
    return np.dtype([(name, dtype.unsigned.newbyteorder("<")) for name, dtype in dtypes.items()])


def _chunks(
    file: IO[bytes], item: np.dtype[Any], count: int, width: int, order: Literal["C", "F"] = "C"
) -> Iterator[Array]:
    """The rest of the file as an array of shape (count, width), some rows at a time."""
    start, step = file.tell(), max(_CHUNK_BYTES // (item.itemsize * width), 1)
    for first in range(0, count, step):
        try:
            # Mapped anew for each chunk, since pages stay resident for as long as their map lasts.
            mapped = np.memmap(file, item, "r", start, (count, width), order)
        except ValueError:
            raise OSError(0, "it shrank while it was read") from None
        yield np.array(mapped[first : first + step])


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def read_raw(reading: Reading, file: IO[bytes]) -> tuple[int, Iterator[Rows]]:
    """Read a file with no header. Returns how many rows there are, and the rows."""
    record = _record(reading.columns)
    count, rest = divmod(_size(file), record.itemsize)
    if rest:
        layout = ", ".join(dtype.name for dtype in reading.columns.values())
        raise reading.error(
            f"its {_size(file):,} bytes are not whole rows of {record.itemsize} bytes ({layout}). "
            "It is truncated, or holds another dtype."
        )
    columns = reading.columns.items()
    return count, (
        {name: chunk[name][:, 0].astype(dtype.unsigned) for name, dtype in columns}
        for chunk in _chunks(file, record, count, 1)
    )


def _header(reading: Reading, file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The array's shape, whether it is in Fortran's order, and the type of its items."""
    try:
        version = npy.read_magic(file)
        read = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        shape, fortran, item = read(file)
    except NPY_ERRORS:
        raise reading.error("its .npy header is truncated or damaged. Save it again.") from None
    if item.hasobject or not item.itemsize:
        raise reading.error(f"it holds {item.name} values. Save an array of numbers.")
    return shape, fortran, item


def as_bits(reading: Reading, values: Array, dtype: Dtype) -> Array:
    """The values as bit patterns of `dtype`. Only a list of hard cases may be rounded to it."""
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    kind, fits = values.dtype.kind, values.itemsize * 8 == dtype.bits
    kinds_of_bits = "u"
    if not dtype.is_in_numpy:
        # ml_dtypes' bfloat16 and fp8 are saved as bytes, and Torch's are viewed as integers.
        kinds_of_bits = "uVi" if reading.is_recording else "uV"
    if values.ndim == 1 and fits and (kind in kinds_of_bits or values.dtype == dtype.numpy):
        return values.view(dtype.unsigned)
    widened = not dtype.is_in_numpy and values.dtype == np.float32
    if values.ndim == 1 and kind in "fiu" and (widened or not reading.is_recording):
        bits = dtype.round(values)
        may_round = dtype.is_float and not reading.is_recording
        if may_round or np.array_equal(dtype.widen(bits), values, equal_nan=True):
            return bits
    raise reading.error(
        f"it holds {values.dtype.name} values, and the kernel's are {dtype.numpy_name}. Save them "
        f"as that (or their bits as {dtype.unsigned.name}), or name their dtype with --dtype."
    )


def read_npy(reading: Reading, file: IO[bytes]) -> tuple[int, Iterator[Rows]]:
    """Read a .npy file. Returns how many rows there are, and the rows."""
    shape, fortran, item = _header(reading, file)
    count, width = (*shape, 1)[:2] if shape else (1, 1)
    wanted = len(reading.columns)
    widths = (1,) if item.names else (wanted, len(reading.dtypes))
    if len(shape) > 2 or width not in widths or count < 0:
        expected = "(N,)" if wanted == 1 or item.names else f"(N, {wanted})"
        raise reading.error(
            f"its shape is {shape}, and must be {expected}: one row for each input, with "
            f"{', '.join(reading.columns)}."
        )
    size = count * width * item.itemsize
    if (held := _size(file) - file.tell()) != size:
        cause = "It is truncated." if held < size else "Was more than one array saved to it?"
        raise reading.error(f"its shape {shape} needs {size:,} bytes, and it has {held:,}. {cause}")
    names = item.names or ()
    places = reading.place(range(len(names) or width), names)

    def rows(chunk: Array) -> Rows:
        columns = [chunk[name][:, 0] for name in names] if names else chunk.T
        return {
            name: as_bits(reading, columns[at], reading.dtypes[name]) for name, at in places.items()
        }

    return count, map(rows, _chunks(file, item, count, width, "F" if fortran else "C"))


def write_npy_header(dtypes: Mapping[str, Dtype], count: int, file: IO[bytes]) -> None:
    """Write the header that makes raw records a .npy file. What NumPy lacks is saved as bits."""
    fields = [
        (name, (dtype.numpy if dtype.is_in_numpy else dtype.unsigned).newbyteorder("<").str)
        for name, dtype in dtypes.items()
    ]
    alike = len(set(dtypes.values())) == 1
    shape = (count, len(fields)) if alike and len(fields) > 1 else (count,)
    header = {"descr": fields[0][1] if alike else fields, "fortran_order": False, "shape": shape}
    npy.write_array_header_1_0(file, header)


def records(dtypes: Mapping[str, Dtype], columns: Sequence[Array]) -> bytes:
    rows = np.empty(len(columns[0]), _record(dtypes))
    for name, bits in zip(dtypes, columns, strict=True):
        rows[name] = bits
    return rows.tobytes()
