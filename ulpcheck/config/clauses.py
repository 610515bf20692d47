"""Fits a spec's clauses in among a kernel's regimes, so that each regime has one budget."""

import dataclasses
from collections.abc import Mapping, Sequence

from ulpcheck.config.keys import Table
from ulpcheck.config.regimes import MAX_REGIMES, build_regimes, parse_over
from ulpcheck.config.spec import Clause, Rule
from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.model.kernel import Regime

# A regime, its own keys, and the name of the clause that it lies in, if any.
Row = tuple[Regime, Table, str]


def _as_regimes(
    clauses: Mapping[str, Clause], arguments: Mapping[str, Dtype], dtype: Dtype
) -> list[Regime]:
    tables = {name: {"where": c.where, "reason": c.reason} for name, c in clauses.items()}
    built = build_regimes(tables, arguments, dtype) if clauses else []
    return [
        dataclasses.replace(regime, text=clause.text or regime.text)
        for clause, (regime, _) in zip(clauses.values(), built, strict=False)
    ]


def with_clauses(
    regimes: Sequence[tuple[Regime, Table]],
    rules: Sequence[Rule],
    arguments: Mapping[str, Dtype],
    dtype: Dtype,
) -> list[Row]:
    """The user's regimes, each split by the clauses; then the clauses; then the other defaults."""
    merged = {name: clause for rule in rules for name, clause in rule.clauses.items()}
    clauses = _as_regimes(merged, arguments, dtype)
    reason = next((rule.reason for rule in rules if rule.reason), "")
    # A default that the user amended keeps its inputs only if those before it keep their places.
    own = max((index + 1 for index, (_, table) in enumerate(regimes) if table), default=0)
    taken = {regime.name for regime, _ in regimes}
    rows: list[Row] = []
    for index, (regime, table) in enumerate(regimes):
        if index == own:
            rows += [
                (dataclasses.replace(c, name=c.name + " (spec)" * (c.name in taken)), {}, c.name)
                for c in clauses
            ]
        if index < own:
            rows += [(_overlap(regime, c, arguments, dtype), table, c.name) for c in clauses]
        rows.append((dataclasses.replace(regime, reason=regime.reason or reason), table, ""))
    if len(rows) > MAX_REGIMES:
        raise UsageError(
            f"the spec's ranges split its regimes into {len(rows)}; the limit is {MAX_REGIMES}. "
            "Declare fewer regimes."
        )
    return rows


def _overlap(
    regime: Regime, clause: Regime, arguments: Mapping[str, Dtype], dtype: Dtype
) -> Regime:
    return dataclasses.replace(
        regime,
        name=f"{regime.name}, {clause.name}",
        where=parse_over(f"({regime.where.text}\n) and ({clause.where.text})", arguments, dtype),
        text=f"{regime.text}, {clause.text}",
        reason="; ".join(filter(None, (regime.reason, clause.reason))),
    )
