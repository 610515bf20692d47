"""Calls a reference that cannot be traced, and estimates its error. Nothing here is a proof."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import Array
from ulpcheck.formula.parser import count_arguments
from ulpcheck.reference.enclosure import UNJUDGED
from ulpcheck.reference.neighbours import depends_on_neighbours, not_elementwise

_FLOAT64_ERROR = 2.0**-44  # relative: what a careful float64 formula may lose
# A function that reshapes its argument into rows may refuse the first of these lengths.
_PROBE_LENGTHS = (96, 3 * 4096)


class _TakesNoArray(Exception):
    pass


def _require_float64(text: str, result: Array) -> None:
    if result.dtype.kind == "f" and result.itemsize < 8:
        raise UsageError(f"The reference {text} returns {result.dtype}. It must return float64.")


def call(
    text: str, function: Callable[..., Any], inputs: Sequence[Array], narrow: bool = False
) -> tuple[Array, Array]:
    """The float64 results, and where the function raised a domain or range error instead.

    `narrow` says that the function rounds its results on purpose.
    """
    failed = np.zeros(inputs[0].shape, bool)
    whole = _try(function, inputs)
    if whole is not None:
        if not narrow:
            _require_float64(text, whole)
        return whole.astype(np.float64), failed
    results = np.zeros(inputs[0].shape)
    for i, row in enumerate(zip(*(x.tolist() for x in inputs), strict=True)):
        try:
            results[i] = float(function(*row))
        except (ArithmeticError, ValueError):
            failed[i] = True
        except (Exception, SystemExit) as error:  # The user's code can raise anything.
            raise UsageError(
                f"The reference {text} failed at {', '.join(map(repr, row))}: "
                f"{type(error).__name__}: {error}. It must take "
                f"{count_arguments(len(row))}, arrays or floats, and return real numbers."
            ) from error
    return results, failed


def call_on_rows(
    text: str, function: Callable[..., Any], inputs: Sequence[Array], narrow: bool = False
) -> Array:
    """The results as [rows, width]. Each input has two axes, of which one may have length 1."""
    rows = max(len(x) for x in inputs)
    try:
        with np.errstate(all="ignore"):
            result = np.asarray(function(*(x.copy() for x in inputs)))
            widened = result.astype(np.result_type(inputs[0], np.float64), casting="same_kind")
    except (Exception, SystemExit) as error:  # The user's code can raise anything.
        shapes = ", ".join(str(x.shape) for x in inputs)
        raise UsageError(
            f"The reference {text} failed on arrays of shape {shapes}: "
            f"{type(error).__name__}: {error}. It must take whole rows, and return real numbers."
        ) from error
    if not narrow:
        _require_float64(text, result)
    if result.ndim not in (1, 2) or len(result) != rows:
        raise UsageError(
            f"The reference {text} returned shape {result.shape} for {rows} rows. It must return "
            "a value or a row for each: reduce with axis=-1."
        )
    return widened.reshape(rows, -1)


def estimate_rows(
    text: str, function: Callable[..., Any], inputs: Sequence[Array], widest: Any, wide: bool
) -> tuple[Array, Array]:
    """Values and radii for whole rows, from a second run in longdouble if the function takes it."""
    v = call_on_rows(text, function, inputs)
    with contextlib.suppress(UsageError):
        longer = call_on_rows(text, function, [x.astype(widest) for x in inputs])
        if (longer != longer.astype(np.float64))[np.isfinite(longer)].any() or not wide:
            return longer, _disagreement(v, longer, wide)
    return v, np.where(np.isfinite(v), np.abs(v) * _FLOAT64_ERROR, 0)


def require_elementwise(text: str, function: Callable[..., Any], arity: int) -> None:
    """Refuse a reference whose value at one input depends on the others in the array."""

    def run(inputs: Sequence[Array]) -> Array:
        result = _try(function, inputs)
        if result is None:
            raise _TakesNoArray
        return result

    def differ(one: Array, other: Array) -> Array:
        # An iteration that runs until every element has converged may move the last digits.
        return ~np.isclose(one, other, rtol=1e-9, atol=1e-12, equal_nan=True)

    random = np.random.default_rng(0)
    # One NaN can spoil a whole row, so the second range suits a logarithm or a root.
    for low, high in ((-4.0, 4.0), (0.1, 0.9)):
        for length in _PROBE_LENGTHS:
            with contextlib.suppress(_TakesNoArray):
                inputs = list(random.uniform(low, high, (arity, length)))
                if depends_on_neighbours(run, inputs, differ):
                    raise not_elementwise(f"The reference {text}")
                break


def estimate(
    text: str, function: Callable[..., Any], inputs: Sequence[Array], widest: Any, wide: bool
) -> tuple[Array, Array]:
    """Values and radii, from a second run in longdouble or else from runs at nearby inputs."""
    v, failed = call(text, function, inputs)
    longer = _try(function, [x.astype(widest) for x in inputs]) if widest != np.float64 else None
    if longer is not None and longer.dtype == widest:
        v, radius = longer, _disagreement(v, longer, wide)
    else:
        radius = np.abs(v) * _FLOAT64_ERROR + _steps(text, function, inputs, v)
        radius = radius + np.where(v != 0, 5e-324, 0)
        radius = np.where(np.isfinite(v), radius, 0)
    # There is no telling whether such a NaN is due, as sin(inf) is, or comes of inf * 0.
    unclear = np.isnan(v) & np.isinf(inputs).any(axis=0) & ~np.isnan(inputs).any(axis=0)
    return v, np.where(failed, np.inf, np.where(unclear, UNJUDGED, radius))


def _disagreement(v: Array, longer: Array, wide: bool) -> Array:
    gap, size = np.abs(longer - v), np.abs(longer)
    # Eleven more bits shrink a small error in proportion. A large one says little.
    radius = np.where(gap <= size * 2.0**-20, gap / 256, gap)
    radius = radius + size * (8 * np.finfo(longer.dtype).eps if wide else _FLOAT64_ERROR)
    agree = (longer.astype(np.float64) == v) | (np.isnan(v) & np.isnan(longer))
    return np.where(np.isfinite(radius), radius, np.where(agree, 0, np.inf))


def _steps(text: str, function: Callable[..., Any], inputs: Sequence[Array], v: Array) -> Array:
    """The height of the stairs that cancellation leaves: flat close by, and rough farther off."""

    def nudged(chosen: Array, by: float) -> Array:
        return call(text, function, [x[chosen] * (1 + by) for x in inputs])[0]

    flat = nudged(np.ones(v.shape, bool), 2.0**-40) == v
    height = np.zeros_like(v)
    for spacing in (2.0**-23, 2.0**-16) if flat.any() else ():
        around = np.array([nudged(flat, k * spacing) for k in (-2.1, -1.05, 0, 1.05, 2.1)])
        rough = np.nan_to_num(np.abs(np.diff(around, 4, axis=0)[0]), posinf=0)
        # Whole numbers are more likely the function's own steps.
        height[flat] += np.where((around == np.rint(around)).all(axis=0), 0, rough)
    return height


def _try(function: Callable[..., Any], inputs: Sequence[Array]) -> Array | None:
    """The results for whole arrays, if the function takes them."""
    try:
        with np.errstate(all="ignore"):
            result = np.asarray(function(*(x.copy() for x in inputs)))
    except (Exception, SystemExit):  # It may want scalars, or float64.
        return None
    return result if result.shape == inputs[0].shape and result.dtype.kind in "fiub" else None
