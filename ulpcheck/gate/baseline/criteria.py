"""What a kernel is held to and how it was built, in the form that a baseline stores."""

import ast
import dataclasses
import hashlib
import inspect
import textwrap

from ulpcheck.config.regimes import parse_over
from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import DTYPES
from ulpcheck.formula.expression import Expression
from ulpcheck.gate.baseline.entry import Criteria, RegimeCriteria
from ulpcheck.model.budget import Bound, Budget
from ulpcheck.model.kernel import Build, Kernel, Regime
from ulpcheck.model.result import Environment, Result
from ulpcheck.model.rows import WHOLE, RowLayout
from ulpcheck.reference.importing import import_callable
from ulpcheck.reference.load import names_callable

ALLOWANCES = ("allow_flush", "allow_overflow", "accept")
_SWITCHES = (*ALLOWANCES, "signed_zero")


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _body(kernel: Kernel) -> str:
    """A hash of a callable reference's code, leaving out its comments and layout."""
    if not names_callable(kernel.reference.text):
        return ""
    try:
        imported = import_callable(kernel.reference.text, kernel.builds[0].source.directory)
        return _hash(ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(imported.function)))))
    except (UsageError, OSError, TypeError, SyntaxError):  # It has no source in Python.
        return ""


def regime_criteria(regime: Regime, budget: Budget) -> RegimeCriteria:
    def limit(value: float | Expression) -> str:
        return value.text if isinstance(value, Expression) else repr(value).removesuffix(".0")

    return RegimeCriteria(
        regime.name,
        regime.where.text,
        "" if regime.expect is None else repr(regime.expect),
        tuple((bound.metric, limit(bound.limit)) for bound in budget.bounds),
        tuple(name for name in _SWITCHES if getattr(budget, name)),
    )


def _saturates(kernel: Kernel) -> bool:
    expression = kernel.reference.expression
    steps = expression.steps if expression else ()
    in_reference = any(step.op.endswith("_unsaturated") for step in steps)
    return kernel.dtype == DTYPES[kernel.dtype.name] and not in_reference


def _row_words(layout: RowLayout | None) -> tuple[str, ...]:
    if layout is None:
        return ()
    shapes = (f"{name}={shape}" for name, shape in layout.shapes.items() if shape != WHOLE)
    return (f"cols={','.join(map(str, layout.cols))}", *shapes)


def criteria_of(kernel: Kernel, build: Build) -> Criteria:
    return Criteria(
        dict(kernel.arguments),
        kernel.reference.text,
        _body(kernel),
        dict(kernel.domain),
        tuple(map(regime_criteria, kernel.regimes, build.budgets)),
        (*(("require", i) for i in build.require), *(("forbid", i) for i in build.forbid)),
        _row_words(kernel.rows),
        _saturates(kernel),
    )


def how_built(result: Result, environment: Environment) -> dict[str, str]:
    mode, source = result.build.mode, result.build.source
    flags = (
        *mode.flags,
        *(f"-D{define}" for define in (*source.given("defines", ()), *mode.defines)),
        *(f"{name}={value}" for name, value in mode.env),
    )
    built = {
        "backend": environment.family,
        "source": source.fingerprint(),
        "flags": " ".join(flags),
        "compiler": environment.compiler,
        "arch": environment.arch,
        "code": result.code,
    }
    return {name: value for name, value in built.items() if value}


def parse(text: str, kernel: Kernel) -> Expression:
    return parse_over(text, kernel.arguments, kernel.dtype)


def as_number(text: str) -> float | None:
    """A bound's limit, or None if that is an expression."""
    try:
        return float(text)
    except ValueError:
        return None


def budget_of(criteria: RegimeCriteria, kernel: Kernel) -> Budget:
    bounds = (
        Bound(metric, parse(text, kernel) if (limit := as_number(text)) is None else limit)
        for metric, text in criteria.bounds
    )
    return Budget(tuple(bounds), **{name: name in criteria.switches for name in _SWITCHES})


def as_recorded(kernel: Kernel, criteria: Criteria) -> Kernel:
    """A kernel that has one mode, under a baseline's range, regimes and budgets."""
    regimes = tuple(
        Regime(
            own.name,
            parse(own.where, kernel),
            own.where,
            expect=float(own.expect) if own.expect else None,
        )
        for own in criteria.regimes
    )
    budgets = tuple(budget_of(own, kernel) for own in criteria.regimes)
    builds = (dataclasses.replace(kernel.builds[0], budgets=budgets),)
    return dataclasses.replace(kernel, builds=builds, regimes=regimes, domain=criteria.domain)
