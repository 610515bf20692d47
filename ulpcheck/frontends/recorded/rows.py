"""Reads and writes files of whole rows.

A file of inputs has one record for each row, with every argument's values for that row. For one
argument that is a plain [rows, cols] array. A file of results is [rows, cols] or [rows].
"""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import Array, Dtype
from ulpcheck.frontends.recorded import binary
from ulpcheck.frontends.recorded.files import created, format_to_write
from ulpcheck.frontends.recorded.reading import GOT, Reading
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.rows import MAX_COLS, OUT, PER_ROW, SHARED

_RAW_SUFFIXES = (".bin", ".raw")


@dataclass(frozen=True)
class GivenRows:
    """Rows that the user gave, all of one length."""

    kernel: Kernel
    source: str  # The file's name. Empty for numbers on the command line.
    count: int
    cols: int
    read: Callable[[Sequence[int]], list[Array]]  # Each argument's bits, as [row, width].

    @functools.cached_property
    def _shared(self) -> list[bool]:
        assert self.kernel.rows
        return [self.kernel.rows.shapes[name] == SHARED for name in self.kernel.arguments]

    def launch_of(self, row: int) -> int:
        """A number that rows have in common only if their shared arguments are the same."""
        if not any(self._shared):
            return 0
        pairs = zip(self.read([row]), self._shared, strict=True)
        return hash(b"".join(bits.tobytes() for bits, shared in pairs if shared))

    def take(self, rows: Sequence[int]) -> list[Array]:
        """The arguments for these rows of one launch."""
        pairs = zip(self.read(rows), self._shared, strict=True)
        return [bits[:1] if shared else bits for bits, shared in pairs]


def _stored(dtype: Dtype) -> np.dtype[Any]:
    """NumPy's own type for a dtype. One that it lacks is stored as its bits."""
    return (dtype.numpy if hasattr(np, dtype.numpy_name) else dtype.unsigned).newbyteorder("<")


def _record(kernel: Kernel, cols: int) -> np.dtype[Any]:
    assert kernel.rows
    shapes = kernel.rows.shapes
    return np.dtype(
        [
            (name, _stored(dtype), () if shapes[name] == PER_ROW else (cols,))
            for name, dtype in kernel.arguments.items()
        ]
    )


def _mapped(reading: Reading, raw_record: Callable[[], np.dtype[Any]]) -> Array:
    """A file's array. It is mapped anew for each use, so that its pages do not stay in memory."""
    path = reading.path
    try:
        with open(path, "rb") as file:
            is_npy = file.read(len(binary.NPY_MAGIC)) == binary.NPY_MAGIC
        if is_npy:
            return np.asarray(np.load(path, mmap_mode="r"))
        if path.suffix.lower() not in _RAW_SUFFIXES and reading.format != "raw":
            raise reading.error("rows are read from .npy or raw .bin. Save them with np.save.")
        return np.asarray(np.memmap(path, raw_record(), "r"))
    except OSError as error:
        raise reading.error(f"it cannot be read ({error.strerror}).") from None
    except binary.NPY_ERRORS:
        raise reading.error(
            "it is empty, truncated or damaged, or does not hold whole rows of numbers. Check the "
            "dtype and --cols."
        ) from None


def _as_rows(array: Array) -> Array:
    """The array with two axes. All but its last count as rows, as in [batch, tokens, hidden]."""
    return (
        np.atleast_2d(array)
        if array.ndim <= 2
        else array.reshape(math.prod(array.shape[:-1]), array.shape[-1])
    )


def _bits(reading: Reading, values: Array, dtype: Dtype) -> Array:
    return binary.as_bits(reading, values.reshape(-1), dtype).reshape(len(values), -1)


def open_given_rows(
    kernel: Kernel, path: Path, format: str = "", is_recording: bool = False
) -> GivenRows:
    """Open a file of inputs. Only a recording must have the kernel's own dtypes."""
    layout, names = kernel.rows, tuple(kernel.arguments)
    assert layout
    reading = Reading(path, kernel.arguments, format, is_recording)

    def raw_record() -> np.dtype[Any]:
        if len(layout.cols) > 1:
            raise reading.error("a raw file does not say how long its rows are. Give one --cols.")
        return _record(kernel, layout.cols[0])

    def fields() -> list[Array]:
        array = _mapped(reading, raw_record)
        if array.dtype.names is None and len(names) == 1:
            return [_as_rows(array)]
        if not set(names) <= set(array.dtype.names or ()):
            raise reading.error(
                f"it must be a structured array with the fields {', '.join(names)}, and one "
                "record for each row. `ulpcheck inputs` writes such a file."
            )
        return [np.atleast_1d(array)[name] for name in names]

    shapes = [field.shape for field in fields()]
    count, cols = shapes[0][0], shapes[0][-1]
    for name, shape in zip(names, shapes, strict=True):
        due = (count,) if layout.shapes[name] == PER_ROW else (count, cols)
        if shape != due or not count or not cols:
            raise reading.error(f"{name} has the shape {shape}, which is not one of whole rows.")
    if cols > MAX_COLS:
        raise reading.error(f"its rows have {cols:,} entries, and the limit is {MAX_COLS:,}.")

    def read(rows: Sequence[int]) -> list[Array]:
        pairs = zip(fields(), kernel.arguments.values(), strict=True)
        return [_bits(reading, field[list(rows)], dtype) for field, dtype in pairs]

    return GivenRows(kernel, str(path), count, cols, read)


def open_results(inputs: GivenRows, path: Path, format: str) -> Callable[[Sequence[int]], Array]:
    """Open a file of results. The function gives those of some rows, as [row, width] bits."""
    kernel = inputs.kernel
    assert kernel.rows
    reading = Reading(path, {GOT: kernel.dtype}, format, is_recording=True)
    due = (inputs.count, kernel.rows.width(OUT, inputs.cols))

    def array() -> Array:
        return _mapped(reading, lambda: _stored(kernel.dtype))

    shape = array().shape
    is_flat = len(shape) == 1 or due[1] == 1
    if math.prod(shape) != math.prod(due) or not (is_flat or shape[-1] == due[1]):
        raise reading.error(
            f"its shape is {shape}, and the rows of {inputs.source} have results of the shape "
            f"{due}. Is it truncated, or of other inputs?"
        )
    return lambda rows: _bits(reading, array().reshape(due)[list(rows)], kernel.dtype)


def write_given_rows(
    kernel: Kernel,
    destination: str,
    format: str,
    shape: tuple[int, int],
    batches: Iterable[Sequence[Array]],
) -> str:
    """Write `shape` rows and columns of inputs, and return the name of the format."""
    format = format_to_write(destination, format)
    if format not in ("npy", "raw"):
        raise UsageError("Rows are written as .npy or as raw .bin. Name such a file.")
    record = _record(kernel, shape[1])
    header: dict[str, Any] = {
        "descr": npy.dtype_to_descr(record),
        "fortran_order": False,
        "shape": shape[:1],
    }
    if len(kernel.arguments) == 1:
        header |= {"descr": _stored(kernel.x_dtype).str, "shape": shape}
    with created(destination) as file:
        if format == "npy":
            npy.write_array_header_1_0(file, header)
        for args in batches:
            rows = np.empty(len(args[0]), record)
            for (name, dtype), bits in zip(kernel.arguments.items(), args, strict=True):
                values = bits.view(_stored(dtype))
                rows[name] = values if rows[name].ndim == 2 else values[:, 0]
            file.write(rows.tobytes())
    return format
