"""Reads and writes .npy files and raw little-endian records."""

import os
import tokenize
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from ulpcheck.floats.dtypes import BF16, Array, Dtype
from ulpcheck.frontends.recorded.reading import Reading, Rows

NPY_MAGIC = npy.MAGIC_PREFIX

_CHUNK_BYTES = 1 << 22


def _record(dtypes: Mapping[str, Dtype]) -> np.dtype[Any]:
    return np.dtype([(name, dtype.unsigned.newbyteorder("<")) for name, dtype in dtypes.items()])


def _chunks(
    file: IO[bytes], start: int, item: np.dtype[Any], count: int, step: int
) -> Iterator[Array]:
    """Read, not mapped, since mapped pages stay resident."""
    for first in range(0, count, step):
        file.seek(start + first * item.itemsize)
        size = min(step, count - first)
        data = file.read(size * item.itemsize)
        if len(data) < size * item.itemsize:
            raise OSError(0, "it shrank while it was read")
        yield np.frombuffer(data, item)


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def read_raw(reading: Reading, file: IO[bytes]) -> tuple[int, Iterator[Rows]]:
    """How many rows there are, and the rows."""
    record = _record(reading.columns)
    count, rest = divmod(_size(file), record.itemsize)
    if rest:
        layout = ", ".join(dtype.name for dtype in reading.columns.values())
        raise reading.error(
            f"its {_size(file):,} bytes are not whole rows of {record.itemsize} bytes ({layout}). "
            "It is truncated, or holds another dtype."
        )
    chunks = _chunks(file, 0, record, count, _CHUNK_BYTES // record.itemsize)
    columns = reading.columns.items()
    return count, ({name: rows[name].astype(d.unsigned) for name, d in columns} for rows in chunks)


def _header(reading: Reading, file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    try:
        first = npy.read_magic(file) == (1, 0)
        shape, fortran, item = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(
            file
        )
    except (ValueError, TypeError, SyntaxError, RecursionError, tokenize.TokenError):
        raise reading.error("its .npy header is truncated or damaged. Save it again.") from None
    if item.hasobject or not item.itemsize:
        raise reading.error(f"it holds {item.name} values. Save an array of numbers.")
    return shape, fortran, item


def _bits(reading: Reading, values: Array, dtype: Dtype) -> Array:
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    kind, fits = values.dtype.kind, values.itemsize * 8 == dtype.bits
    # NumPy has no bfloat16: ml_dtypes' is saved as 2 bytes, and Torch's is viewed as int16.
    as_bits = "uVi" if dtype == BF16 and reading.is_recording else "uV" if dtype == BF16 else "u"
    if values.ndim == 1 and fits and (kind in as_bits or values.dtype == dtype.numpy):
        return values.view(dtype.unsigned)
    widened = dtype == BF16 and values.dtype == np.float32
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
    """How many rows there are, and the rows."""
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
    start, size = file.tell(), count * width * item.itemsize
    if (held := _size(file) - start) != size:
        cause = "It is truncated." if held < size else "Was more than one array saved to it?"
        raise reading.error(f"its shape {shape} needs {size:,} bytes, and it has {held:,}. {cause}")
    names = item.names or ()
    places = reading.place(range(len(names) or width), names)
    step = max(_CHUNK_BYTES // (item.itemsize * width), 1)
    chunks: Iterable[Sequence[Array] | Array]
    if names:
        chunks = (
            [rows[name] for name in names] for rows in _chunks(file, start, item, count, step)
        )
    elif fortran:
        starts = (start + column * count * item.itemsize for column in range(width))
        chunks = zip(*(_chunks(file, at, item, count, step) for at in starts), strict=True)
    else:
        flat = _chunks(file, start, item, count * width, step * width)
        chunks = (values.reshape(-1, width).T for values in flat)
    dtypes = reading.dtypes
    return count, (
        {name: _bits(reading, chunk[at], dtypes[name]) for name, at in places.items()}
        for chunk in chunks
    )


def npy_header(dtypes: Mapping[str, Dtype], count: int, file: IO[bytes]) -> None:
    """What makes a .npy file of raw records. bfloat16, which NumPy lacks, is saved as its bits."""
    fields = [
        (name, (dtype.unsigned if dtype == BF16 else dtype.numpy).newbyteorder("<").str)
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
