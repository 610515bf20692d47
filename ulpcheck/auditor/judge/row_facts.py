"""Evaluates the reference and the noise on a batch of rows, for the judge of rows.

Every array of arguments or results has two axes. An argument is [rows, cols], or [1, cols] if all
rows share it, or [rows, 1] if each row has one value.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ulpcheck.auditor.judge.latitude import Latitude, find_latitude
from ulpcheck.auditor.judge.on_host import Facts, flush_subnormals
from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import Array
from ulpcheck.formula.expression import Expression
from ulpcheck.model.kernel import Kernel
from ulpcheck.reference import noise, opaque
from ulpcheck.reference.arbiter import enclosure_fields
from ulpcheck.reference.definition import Reference
from ulpcheck.reference.enclosure import UNJUDGED, Enclosure
from ulpcheck.reference.host import WIDEST, enclose
from ulpcheck.reference.intervals import Interval
from ulpcheck.reference.precision import working_precision
from ulpcheck.reference.row_screen import Intervals, as_enclosure, enclose_rows
from ulpcheck.reference.rows import evaluate_rows, row_count

Values = Mapping[str, Array]


@dataclass(frozen=True)
class Effort:
    """How finely to evaluate a reference."""

    quick: bool
    precision: int | None = None  # The arbiter's, for the results in `wanted`.
    wanted: Array | None = None
    coarse: bool = False  # In float64, even for an f64 result.


@dataclass(frozen=True)
class RowFacts:
    """What the reference says of some rows, whatever the mode."""

    values: Values  # The arguments, in float64.
    regime: Array  # Of each row.
    cols: int
    exact: Array  # float64 [rows, width]
    noise: Array
    holds_nan: Array  # For each row, whether it is held only to the rule on lost NaNs.
    flat: Facts


def take_rows(values: Values, rows: Array | slice) -> dict[str, Array]:
    return {name: array if len(array) == 1 else array[rows] for name, array in values.items()}


def _enclose(
    kernel: Kernel, reference: Reference, values: Values, cols: int, effort: Effort
) -> Enclosure:
    """The exact values, as [rows, width]."""
    wide, meaning = kernel.dtype.bits == 64, reference.meaning
    if not isinstance(meaning, Expression):
        if not reference.reduces:
            return enclose(reference, values, wide)
        inputs = [values[name] for name in reference.arguments]
        with np.errstate(all="ignore"):
            return as_enclosure(
                *opaque.estimate_rows(reference.text, meaning, inputs, WIDEST, wide)
            )
    in_float64 = effort.coarse or (effort.quick and not wide)
    arithmetic = Intervals(np.float64 if in_float64 else WIDEST, effort.quick)
    exact = replace(enclose_rows(meaning, values, cols, arithmetic, wide), rough=wide)
    if effort.precision is None or effort.wanted is None:
        return exact
    from ulpcheck.reference.row_arbiter import exact_results

    exact = replace(exact, lean=np.zeros(exact.hi.shape))
    for row, wanted in enumerate(effort.wanted):
        columns = np.flatnonzero(wanted).tolist()
        with working_precision(effort.precision):
            found = exact_results(meaning, take_rows(values, slice(row, row + 1)), cols, columns)
            fields = np.array([enclosure_fields(value) for value in found]).reshape(-1, 5)
        # Where a ball says nothing, as of a huge value, the interval may.
        known = np.isfinite(fields[:, 2])
        for own, column in zip(exact.fields, fields[known].T, strict=True):
            np.asarray(own)[row, np.array(columns, int)[known]] = column
    return exact


def _spread(kernel: Kernel, latitude: Latitude, variant: Values) -> Enclosure:
    """All that the results can be, when each element of a reduced rounding makes its own choice."""
    given: dict[str, Array | Interval] = {**latitude.inputs.values, **variant}
    for rounding in latitude.roundings:
        if rounding.is_reduced:
            given[rounding.nudge] = Interval(-variant[rounding.nudge], variant[rounding.nudge])
    assert latitude.reference.expression is not None
    wide = kernel.dtype.bits == 64
    arithmetic = Intervals(WIDEST if wide else np.float64, quick=True)
    return enclose_rows(
        latitude.reference.expression, given, latitude.inputs.cols, arithmetic, wide
    )


def _any_in_row(values: Values, test: Callable[[Array], Array]) -> Array:
    """For each row, whether the test holds anywhere in any argument."""
    found = np.zeros(row_count(values), bool)
    for array in values.values():
        found |= test(array).any(axis=-1)
    return found


def _with_special_rows(
    kernel: Kernel, values: Values, regime: Array, exact: Enclosure
) -> Enclosure:
    """Applies `expect`, and sets aside the rows whose infinities leave no agreed result."""
    due_nan = np.isnan(exact.hi) & np.isfinite(exact.radius)
    no_meaning = _any_in_row(values, lambda x: (x == np.inf) | (x.max(-1)[:, None] == -np.inf))
    masked = _any_in_row(values, lambda x: x == -np.inf)
    holds_nan = _any_in_row(values, np.isnan)
    set_aside = ((no_meaning | (masked & due_nan.any(-1))) & ~holds_nan)[:, None]
    if set_aside.any():
        exact = replace(exact, radius=np.where(set_aside, UNJUDGED, exact.radius))
    for index, each in enumerate(kernel.regimes):
        if each.expect is not None:
            expected = (regime == index)[:, None] & (no_meaning[:, None] | due_nan)
            exact = Enclosure.of(each.expect).where(expected, exact)
    return exact


def _bound_values(kernel: Kernel, values: Values, exact: Array) -> dict[str, Array]:
    """The flat values of the variables that the kernel's bounds name."""
    limits = (b.limit for build in kernel.builds for own in build.budgets for b in own.bounds)
    names = {name for limit in limits if isinstance(limit, Expression) for name in limit.variables}
    arrays = {name: {**values, "exact": exact}[name] for name in names}
    for name, array in arrays.items():
        if array.shape[-1] not in (1, exact.shape[-1]):
            raise UsageError(
                f'A bound of kernel "{kernel.name}" names {name}, but a result has no one {name} '
                "of its own. Write the bound in terms of exact, or use max_noise."
            )
    return {name: np.broadcast_to(array, exact.shape).ravel() for name, array in arrays.items()}


def _flushed(
    kernel: Kernel, values: Values, cols: int, effort: Effort
) -> tuple[Array, Enclosure | None]:
    """The flat indices of the rows that hold a subnormal, and their results if it is taken as 0."""
    if any(budget.allow_flush for build in kernel.builds for budget in build.budgets):
        without, is_subnormal = flush_subnormals(kernel, values)
        rows = _any_in_row(is_subnormal, np.asarray)
        if rows.any():
            exact = _enclose(kernel, kernel.reference, without, cols, effort)
            indices = np.flatnonzero(np.broadcast_to(rows[:, None], exact.hi.shape))
            return indices, exact.flat().take(indices)
    return np.arange(0), None


def _noise(
    kernel: Kernel, latitude: Latitude, exact: Array, radius: Array, effort: Effort
) -> tuple[Array, Array | None]:
    """Each result's noise, and the most that it may be if that is in doubt for any of them."""
    least, most = (np.broadcast_to(end, exact.shape) for end in latitude.noise(exact, radius))
    inputs, expression = latitude.inputs, kernel.reference.expression
    in_doubt = ~(most <= 2 * least) & np.isfinite(exact)
    if not in_doubt.any() or expression is None or noise.has_stairs(expression):
        return least, None
    if effort.precision and effort.wanted is not None:
        from ulpcheck.reference.row_arbiter import exact_changes

        least, settled = least.copy(), in_doubt & effort.wanted
        for row in np.flatnonzero(settled.any(-1)).tolist():
            columns = np.flatnonzero(settled[row]).tolist()
            own = replace(inputs, values=take_rows(inputs.values, slice(row, row + 1)))
            with working_precision(effort.precision):
                changes = exact_changes(expression, own, columns)
            least[row, columns] = np.fmax(least[row, columns], changes)
        in_doubt &= ~settled
    return least, np.where(in_doubt, np.where(np.isnan(most), np.inf, most), least).ravel()


@np.errstate(all="ignore")
def describe_with(
    kernel: Kernel, values: Values, regime: Array, cols: int, effort: Effort
) -> RowFacts:
    """The facts on these rows, evaluated as finely as `effort` says."""
    latitude = find_latitude(kernel, values, cols, effort.coarse)
    raw = [
        _enclose(kernel, latitude.reference, {**values, **variant}, cols, effort)
        for variant in latitude.variants
    ]
    choices = [_with_special_rows(kernel, values, regime, each) for each in raw]
    exact = choices[0].value
    # The changes have the error of the quick screen, however finely the values are known now.
    rough = raw[0]
    if not effort.quick:
        first = {**values, **latitude.variants[0]}
        rough = _enclose(kernel, latitude.reference, first, cols, Effort(quick=True))
    least_noise, most_noise = _noise(kernel, latitude, exact, rough.reach, effort)
    spreads = []
    if any(rounding.is_reduced for rounding in latitude.roundings):
        spreads = [_spread(kernel, latitude, variant).flat() for variant in latitude.variants]
    subnormal, flushed = _flushed(kernel, values, cols, effort)
    flat = [choice.flat() for choice in choices]
    facts = Facts(
        _bound_values(kernel, values, exact),
        np.repeat(regime, exact.shape[-1]),
        flat[0],
        subnormal,
        flushed or flat[0],
        noise=least_noise.ravel(),
        most_noise=most_noise,
        choices=tuple(flat) if latitude.roundings else (),
        spreads=tuple(spreads),
        in_rows=True,
    )
    has_expect = np.array([each.expect is not None for each in kernel.regimes])[regime]
    holds_nan = _any_in_row(values, np.isnan) & ~has_expect
    return RowFacts(values, regime, cols, exact, least_noise, holds_nan, facts)


def _widened(kernel: Kernel, args: Sequence[Array]) -> dict[str, Array]:
    pairs = zip(kernel.arguments.items(), args, strict=True)
    return {name: dtype.widen(bits) for (name, dtype), bits in pairs}


def _needs_no_digits(kernel: Kernel, values: Values, cols: int) -> bool:
    """Whether each row holds a NaN, or has infinities that leave none of its results finite."""
    if not _any_in_row(values, lambda x: ~np.isfinite(x)).all():
        return False
    has_numbers = np.isfinite(evaluate_rows(kernel.reference, values, cols)).any(axis=-1)
    return bool((_any_in_row(values, np.isnan) | ~has_numbers).all())


def describe_rows(kernel: Kernel, args: Sequence[Array], regime: Array, cols: int) -> RowFacts:
    """Evaluates the reference and the noise at these argument bits. `regime` is each row's."""
    # The quick screen does not follow the signs of zeros.
    signs = any(budget.signed_zero for build in kernel.builds for budget in build.budgets)
    values = _widened(kernel, args)
    # On x86, longdouble is a hundred times slower at infinities and NaN than at numbers.
    coarse = kernel.dtype.bits == 64 and not signs and _needs_no_digits(kernel, values, cols)
    return describe_with(kernel, values, np.asarray(regime), cols, Effort(not signs, coarse=coarse))
