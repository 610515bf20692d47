"""Fits a spec's clauses in among a kernel's regimes, so that each regime has one budget."""

import dataclasses
from collections.abc import Mapping, Sequence

from ulpcheck.config.regimes import MAX_REGIMES, RegimeRow, build_regimes, parse_over
from ulpcheck.config.settings import RegimeSettings
from ulpcheck.config.spec import Clause, Rule
from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.model.kernel import Regime


def _as_regimes(
    clauses: Mapping[str, Clause], arguments: Mapping[str, Dtype], dtype: Dtype
) -> list[Regime]:
    declared = {name: RegimeSettings(where=c.where, reason=c.reason) for name, c in clauses.items()}
    rows = build_regimes(declared, arguments, dtype)
    return [
        dataclasses.replace(row.regime, text=clause.text or row.regime.text)
        for clause, row in zip(clauses.values(), rows, strict=False)
    ]


def with_clauses(
    declared: Sequence[RegimeRow],
    rules: Sequence[Rule],
    arguments: Mapping[str, Dtype],
    dtype: Dtype,
) -> list[RegimeRow]:
    """The user's regimes, each split by the clauses; then the clauses; then the other defaults."""
    merged = {name: clause for rule in rules for name, clause in rule.clauses.items()}
    clauses = _as_regimes(merged, arguments, dtype)
    reason = next((rule.reason for rule in rules if rule.reason), "")
    # A default that the user amended keeps its inputs only if those before it keep their places.
    own = max((index + 1 for index, row in enumerate(declared) if row.has_settings), default=0)
    taken = {row.regime.name for row in declared}
    rows: list[RegimeRow] = []
    for index, row in enumerate(declared):
        regime = row.regime
        for clause in clauses:
            if index < own:
                overlap = _overlap(regime, clause, arguments, dtype)
                rows.append(RegimeRow(overlap, row.settings, clause.name))
            elif index == own:
                name = f"{clause.name} (spec)" if clause.name in taken else clause.name
                rows.append(RegimeRow(dataclasses.replace(clause, name=name), clause=clause.name))
        explained = dataclasses.replace(regime, reason=regime.reason or reason)
        rows.append(RegimeRow(explained, row.settings))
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
        reason="; ".join(reason for reason in (regime.reason, clause.reason) if reason),
    )
