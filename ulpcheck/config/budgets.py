"""Makes each regime's budget from the spec's, the kernel's and the regime's own limits."""

import dataclasses
from collections.abc import Mapping, Sequence

from ulpcheck.config import values
from ulpcheck.config.cases import Cases, pick
from ulpcheck.config.regimes import RegimeRow, parse_over
from ulpcheck.config.settings import BOUND_KEYS, Limit, RegimeSettings, Settings
from ulpcheck.config.spec import Rule, SpecLimits
from ulpcheck.errors import within
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.formula.functions import ROUNDINGS
from ulpcheck.model.budget import METRICS, ROW_NOISE, Bound, Budget
from ulpcheck.model.rows import RowLayout
from ulpcheck.model.source import Source
from ulpcheck.reference.host import evaluate

# By the result's width. In fp8, 1 ULP would pass a conversion that truncates, and 0.6 still leaves
# room for a value that has been through bfloat16.
_DEFAULT_ULP = {8: 0.6, 16: 1.0, 32: 4.0, 64: 4.0}


def without_replaced_budget(declared: Settings, options: Settings) -> Settings:
    """The declared settings, without those that a budget given as an option replaces."""
    if not options.sets_bounds:
        return declared
    replaced = [*BOUND_KEYS, "accept"]
    if options.spec is not None:  # A spec also says what may be flushed or may overflow.
        replaced += ["allow_flush", "allow_overflow"]
    regimes = {name: own.without(replaced) for name, own in (declared.regimes or {}).items()}
    return declared.with_only(declared.without(replaced).given() | {"regimes": regimes})


def budgets(
    settings: Settings,
    rows: Sequence[RegimeRow],
    rule: Rule,
    source: Source,
    arguments: Mapping[str, Dtype],
    dtype: Dtype,
    mode: str,
    layout: RowLayout | None = None,
) -> tuple[Budget, ...]:
    """One budget for each regime."""
    flushes = any(own.name in source.flushed_dtypes for own in (dtype, *arguments.values()))

    def allowed(*owners: Cases[bool], by_spec: bool) -> bool:
        """The first owner that has the key decides. If it has no value here, the spec does."""
        own = pick(next((value for value in owners if value is not None), None), dtype, mode)
        return by_spec if own is None else own

    def budget(regime: RegimeSettings, spec: SpecLimits) -> Budget:
        owners = [spec.bounds, settings.bounds(dtype, mode), regime.bounds(dtype, mode)]
        bounds = dict.fromkeys(
            _bound(metric, limits[metric], arguments, dtype)
            for metric in METRICS
            for limits in owners
            if metric in limits
        )
        return Budget(
            bounds=tuple(bounds) or _default_bounds(dtype, layout),
            is_default=not bounds,
            allow_flush=allowed(
                regime.allow_flush, settings.allow_flush, by_spec=spec.allow_flush or flushes
            ),
            allow_overflow=allowed(
                regime.allow_overflow, settings.allow_overflow, by_spec=spec.allow_overflow
            ),
            signed_zero=allowed(regime.signed_zero, settings.signed_zero, by_spec=False),
            # The user's bounds hold where the spec has none.
            accept=allowed(regime.accept, by_spec=spec.unspecified and not bounds),
            allow_zero=spec.allow_zero,
        )

    usual = budget(RegimeSettings(), rule.limits_in(""))

    def budget_of(row: RegimeRow) -> Budget:
        has_own = row.has_settings or row.clause
        own = budget(row.settings, rule.limits_in(row.clause)) if has_own else usual
        # A device may flush before it rounds, and so give 0 for a value that rounds up to MIN.
        is_subnormal = row.regime.is_default and row.regime.name == "subnormal result"
        if is_subnormal and own.allow_flush and dtype.name in source.flushed_dtypes:
            return dataclasses.replace(own, allow_zero=True)
        return own

    return tuple(map(budget_of, rows))


def _ends_by_rounding(layout: RowLayout, dtype: Dtype) -> bool:
    """Whether the reference's last step rounds to this dtype."""
    expression = layout.reference.expression if layout.reference else None
    rounded = ROUNDINGS.get(expression.steps[-1].op) if expression else None
    return rounded is not None and rounded.name == dtype.name


def _default_bounds(dtype: Dtype, layout: RowLayout | None) -> tuple[Bound, ...]:
    # A reference that has done the rounding leaves no room for another: 1 ULP is a wrong value.
    if not dtype.is_float or (layout and dtype.bits <= 16 and _ends_by_rounding(layout, dtype)):
        usual = Bound("distance", 0.0)
    else:
        usual = Bound("ulp", _DEFAULT_ULP[dtype.bits])
    return (usual, Bound("noise", ROW_NOISE)) if layout else (usual,)


def _bound(metric: str, limit: Limit, arguments: Mapping[str, Dtype], dtype: Dtype) -> Bound:
    """A bound whose expression is parsed, or worked out if it is a constant."""
    if not isinstance(limit, str):
        return Bound(metric, limit)
    with within(f"max_{metric}"):
        expression = parse_over(limit, arguments, dtype)
        if expression.variables:
            return Bound(metric, expression)
        return Bound(metric, float(values.bound(float(evaluate(expression, {})))))
