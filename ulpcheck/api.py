"""The public functions."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ulpcheck.auditor.rows.running import all_written
from ulpcheck.backends.runner import Runner, outputs
from ulpcheck.commands.audits import run
from ulpcheck.commands.request import Request, Selection, read_request
from ulpcheck.config.selection import on_the_spot
from ulpcheck.config.settings import read_settings
from ulpcheck.errors import UsageError
from ulpcheck.floats import error
from ulpcheck.floats.dtypes import Array, Dtype, find_dtype
from ulpcheck.floats.split import split
from ulpcheck.floats.text import integer_name
from ulpcheck.frontends.table import FRONT_ENDS
from ulpcheck.model.kernel import Kernel as Definition
from ulpcheck.model.result import Report
from ulpcheck.model.rows import MAX_COLS, OUT, PER_ROW, SHARED, WHOLE


class Kernel:
    """A kernel or group by its name, or a kernel made of a config's keys.

    >>> Kernel("expm1", dtype="f64")
    Kernel('expm1')
    >>> Kernel(expr="hexp(x)", ref="np.exp(x)", dtype="f16")
    Kernel('hexp(x)')
    """

    def __init__(self, name: str = "", **declared: Any) -> None:
        if not isinstance(name, str):
            raise UsageError(
                f"A kernel is a name or a Kernel, not {name!r}. "
                'For a function, write Kernel(python=function, ref="np.exp(x)").'
            )
        self._settings = read_settings(_plain(declared), FRONT_ENDS, "Kernel")
        self._is_named = bool(name) and not self._settings.code
        self.name = on_the_spot(self._settings, name).name

    def __repr__(self) -> str:
        return f"Kernel({self.name!r})"


def _plain(value: Any) -> Any:
    """The value with Python's numbers and lists in place of NumPy's."""
    if isinstance(value, np.ndarray | np.generic):
        return float(value) if isinstance(value, np.floating) else value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _request(
    kernel: Kernel | str, keywords: Mapping[str, Any], threads: int | None = None
) -> tuple[Request, Selection]:
    """What a call asks for, in the form that the commands take."""
    keys = _plain(keywords)
    config, backend, arch = (keys.pop(name, None) for name in ("config", "backend", "arch"))
    if not isinstance(config, str | os.PathLike | None):
        raise UsageError(f"config must be the path of a file, not {config!r}.")
    own = kernel if isinstance(kernel, Kernel) else Kernel(kernel)
    request = read_request(
        keys,
        "The call",
        config=config or None,
        backend=backend,
        arch=str(arch) if arch else None,
        threads=threads,
    )
    if not own._is_named:
        return request, on_the_spot(own._settings, own.name)
    options = request.options.with_only(own._settings.given() | request.options.given())
    return dataclasses.replace(request, options=options), [own.name]


def audit(kernel: Kernel | str, *, threads: int | None = None, **options: Any) -> Report:
    """Audit a kernel. The options are those of `ulpcheck run`, such as mode="fast" or max_ulp=2."""
    threads = _plain(threads)
    if threads is not None and not (type(threads) is int and 1 <= threads <= 1024):
        raise UsageError(f"threads must be a whole number from 1 to 1024, not {threads!r}.")
    return run(*_request(kernel, options, threads))


def _broadcast(*args: ArrayLike) -> tuple[Array, ...]:
    try:
        return tuple(np.broadcast_arrays(*map(np.asarray, args)))
    except ValueError as error:
        raise UsageError(f"The arrays do not fit one shape: {error}") from None


def _bits(name: str, dtype: Dtype, values: Array) -> Array:
    if values.dtype == dtype.numpy:
        return dtype.to_bits(values)
    try:
        wide = values.astype(
            np.float64, casting="same_kind" if values.dtype.kind == "c" else "unsafe"
        )
    except (OverflowError, TypeError, ValueError):
        raise UsageError(f"{name} must hold real numbers that fit float64.") from None
    bits = dtype.round(wide)
    if not dtype.is_float and len(others := wide[dtype.widen(bits) != wide]):
        raise UsageError(f"{name} is {dtype.name}, and {others[0]} is not {integer_name(dtype)}.")
    return bits


def _evaluate_rows(kernel: Definition, runner: Runner, arrays: Sequence[Array]) -> Array:
    """A row kernel's results. All axes of x but the last count as rows."""
    assert kernel.rows
    shapes, whole = kernel.rows.shapes, arrays[0].shape
    if not whole or not arrays[0].size or whole[-1] > MAX_COLS:
        raise UsageError(f"x must hold rows of 1 to {MAX_COLS:,} entries, not the shape {whole}.")
    leading, cols = whole[:-1], whole[-1]
    args = []
    for (name, dtype), array in zip(kernel.arguments.items(), arrays, strict=True):
        due = {WHOLE: whole, SHARED: (cols,), PER_ROW: leading}[shapes[name]]
        if shapes[name] == PER_ROW and array.shape == (*leading, 1):
            array = array[..., 0]
        try:
            values = np.broadcast_to(array, due)
        except ValueError:
            raise UsageError(f"{name} has the shape {array.shape}, where {due} is due.") from None
        args.append(_bits(name, dtype, values.ravel()).reshape(-1, kernel.rows.width(name, cols)))
    got = all_written(kernel, runner, args).view(kernel.dtype.numpy)
    return got.reshape(leading if shapes[OUT] == PER_ROW else (*leading, -1))


def evaluate(kernel: Kernel | str, *args: ArrayLike, **options: Any) -> Array:
    """A kernel's results for arrays of arguments, which are broadcast and rounded to their dtypes.

    A row kernel takes and returns whole rows, along the last axis.
    The mode is the kernel's first, precise by default, unless `mode` names another.
    """
    request, selection = _request(kernel, options)
    kernels, backend = request.kernels(selection), request.builder()
    arrays = tuple(map(np.asarray, args)) if kernels[0].rows else _broadcast(*args)
    given = [str(array.dtype) for array in arrays]
    fitting = [k for k in kernels if [d.numpy_name for d in k.arguments.values()] == given]
    if len(kernels) > 1 and len(fitting) != 1:
        raise UsageError("evaluate takes one kernel at one dtype. Name one, or pass dtype.")
    chosen = (fitting or kernels)[0]
    if len(arrays) != len(chosen.arguments):
        raise UsageError(
            f'Kernel "{chosen.name}" takes {", ".join(chosen.arguments)}; it got {len(args)}.'
        )
    if chosen.rows:
        return _evaluate_rows(chosen, backend.runner(chosen, chosen.builds[0]), arrays)
    bits = [
        _bits(name, dtype, array.ravel())
        for (name, dtype), array in zip(chosen.arguments.items(), arrays, strict=True)
    ]
    got = outputs(backend.runner(chosen, chosen.builds[0]), bits, chosen.dtype)
    return got.view(chosen.dtype.numpy).reshape(arrays[0].shape)


def _results(got: ArrayLike, other: ArrayLike) -> tuple[Dtype, Array, error.Target, Array, Array]:
    """The dtype and bits of `got`, `other` on its grid, where both are finite, and where alike."""
    results, values = _broadcast(got, other)
    dtype = find_dtype(str(results.dtype))
    if not (dtype and dtype.is_float):
        raise UsageError(f"got must be float16, bfloat16, float32 or float64, not {results.dtype}.")
    bits = dtype.to_bits(results.ravel())
    hi, lo, scale = split(values.ravel())
    target = error.place(dtype, hi, lo, scale)
    own = dtype.widen(bits)
    numeric = np.isfinite(own) & (target.rounded <= dtype.largest_bits)
    infinite = np.isinf(own) & (target.rounded > dtype.largest_bits) & (np.sign(own) == np.sign(hi))
    alike = infinite | (np.isnan(own) & np.isnan(hi))
    return dtype, bits, target, numeric.reshape(results.shape), alike.reshape(results.shape)


@np.errstate(all="ignore")
def ulp_error(got: ArrayLike, exact: ArrayLike) -> Array:
    """`abs(got - exact) / ulp(exact)`, in the ULP of got's dtype.

    It is 0 for a NaN or an infinity that is due, and infinity for a wrong class.
    """
    dtype, bits, target, numeric, alike = _results(got, exact)
    errors = np.abs(error.excess(dtype, bits, target) - target.low).reshape(numeric.shape)
    return np.where(numeric, errors, np.where(alike, 0, np.inf))


@np.errstate(all="ignore")
def ulp_distance(got: ArrayLike, expected: ArrayLike) -> Array:
    """How many values of got's dtype lie from `got` to `expected`, rounded to it, as uint64.

    +0 and -0 are one value, and infinity follows the largest. Two NaNs are 0 apart, and a NaN is
    2^64 - 1 from any number.
    """
    dtype, bits, target, numeric, alike = _results(got, expected)
    steps = error.distance(dtype, bits, target.negative, target.rounded).reshape(numeric.shape)
    values = np.asarray(expected)
    has_nan = np.isnan(np.asarray(got)) | np.isnan(split(values.ravel())[0]).reshape(values.shape)
    return np.where(alike, np.uint64(0), np.where(has_nan, ~np.uint64(0), steps))
