"""Budgets from a platform's published bounds. The figures and their sources are in specs/."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ulpcheck.config.inherited import bound_name, inherits
from ulpcheck.config.keys import Table
from ulpcheck.config.settings import Limit
from ulpcheck.config.spec_function import arity, functions
from ulpcheck.config.spec_tables import Bounds, clause_condition, row_bounds, spec_document
from ulpcheck.errors import UsageError, suggest
from ulpcheck.floats.dtypes import DTYPES, F32, Dtype
from ulpcheck.model.flags import math_switches

SPECS = ("cuda", "cuda-precise", "opencl", "metal", "metal-fast", "wgsl", "torch")


class NoBound(UsageError):
    """The spec has nothing to hold this kernel to."""


# The regime just above the subnormals, where a result may be flushed.
FIRST_VALUES = "first values"


@dataclass(frozen=True)
class SpecLimits:
    """What a spec allows at some inputs."""

    bounds: Bounds = field(default_factory=dict)
    unspecified: bool = False  # It allows any result.
    allow_flush: bool = False
    allow_overflow: bool = False
    allow_zero: bool = False


@dataclass(frozen=True)
class Clause:
    """Inputs that a spec treats apart."""

    where: str
    limits: SpecLimits  # These replace the function's.
    reason: str = ""
    text: str = ""  # For a reader, where the condition is no help.


@dataclass(frozen=True)
class Rule:
    """What a spec asks of one function at one dtype. The first clause that matches applies."""

    bounds: Bounds = field(default_factory=dict)
    clauses: Mapping[str, Clause] = field(default_factory=dict)
    allow_flush: bool = False
    reason: str = ""

    def limits_in(self, clause: str) -> SpecLimits:
        """The limits in the clause of this name, or the function's if it has no such clause."""
        own = self.clauses[clause].limits if clause in self.clauses else SpecLimits(self.bounds)
        return dataclasses.replace(own, allow_flush=self.allow_flush)


def spec_name(given: str) -> str:
    name = given.strip().lower().replace("_", "-")
    if name not in SPECS:
        raise UsageError(f'there is no spec "{given}". {suggest(name, SPECS)}')
    return name


def tolerance_rule(spec: str, dtype: Dtype) -> Rule | None:
    """The rule of a spec that holds every function to one tolerance. Any other spec has None."""
    document = spec_document(spec)
    if "tolerances" not in document:
        return None
    own = document["tolerances"].get(dtype.name)
    return Rule({"abs": f"{own['atol']} + {own['rtol']}*abs(exact)"} if own else {"distance": 0.0})


def _settings(flags: Sequence[str]) -> set[str]:
    """The switches of float arithmetic, spelt as the keys of a spec's `substitutes` spell them."""
    return {name if on else f"{name}=false" for name, on in math_switches(flags).items()}


def _missing(spec: str, name: str, row: Table, dtype: Dtype) -> NoBound:
    title = spec_document(spec)["title"]
    dtypes = [
        other.name
        for other in DTYPES.values()
        if row_bounds(row, other) or inherits(spec, name, other)
    ]
    if dtypes:
        return NoBound(
            f"spec {spec} has no bound for {name} in {dtype.name}, only in {', '.join(dtypes)}."
        )
    if "derived" in row:
        return NoBound(
            f"{title} bounds {name} only by the formula {row['derived']}, which is not supported."
        )
    return NoBound(f"{title} gives no bound for {name}.")


def _check_arguments(function: str, arguments: Mapping[str, Dtype], dtype: Dtype) -> None:
    if (count := arity(function)) not in (None, len(arguments)):
        raise NoBound(f"{function} takes {count} arguments, and the kernel {len(arguments)}.")
    for name, own in arguments.items():
        fits = 0 < own.precision <= dtype.precision and own.max_exponent <= dtype.max_exponent
        if not fits and (function, name) != ("ldexp", "y"):
            raise NoBound(f"no spec bounds {function} from {own.name} to {dtype.name}.")


def find_rule(
    spec: str,
    names: tuple[str, str] | None,
    arguments: Mapping[str, Dtype],
    dtype: Dtype,
    flags: Sequence[str],
) -> Rule:
    """`names` are the function as it was spelt, which may be an intrinsic, and its plain name."""
    if names is None:
        raise NoBound("neither its reference nor its name is a function that a spec bounds.")
    document, (name, function) = spec_document(spec), names
    _check_arguments(function, arguments, dtype)
    settings = _settings(flags) if spec == "cuda" and dtype == F32 else set()
    if name == function or name not in document["functions"]:
        # An intrinsic with a rounding mode has its function's bound, whatever the flags.
        substitutes = {} if name.endswith("_rn") else document.get("substitutes", {})
        applying = (table for when, table in substitutes.items() if {*when.split()} <= settings)
        name = next((table[function] for table in applying if function in table), function)
    row = spec_document(document.get("borrows", {}).get(dtype.name, spec))["functions"].get(
        name, {}
    )
    bounds = row_bounds(row, dtype)
    if inherited := inherits(spec, name, dtype):
        formula, figure = bound_name(spec, name), bounds.get("abs")
        bounds = {"abs": f"max({figure}, {formula})" if figure else formula}
    if not bounds:
        raise _missing(spec, name, row, dtype)
    title, clauses = document["title"], {}
    if document.get("finite_only"):
        finite = " and ".join(f"abs({each}) <= MAX" for each in ("exact", *arguments))
        reason = f"{title} leaves infinities, NaN and overflow unspecified"
        text = "an argument or exact is not finite"
        clauses["not finite"] = Clause(
            f"not ({finite})", SpecLimits(unspecified=True), reason, text
        )
    if inherited:
        clauses["formula unbounded"] = Clause(
            f"isnan({formula})",
            SpecLimits(unspecified=True),
            f"{title} gives {name} no bound here",
            f"a step of {row['derived']} has no bound",
        )
    for label, clause in row.get("clauses", {}).items():
        own, allow_zero = row_bounds(clause, dtype), clause.get("allow_zero", False)
        limits = SpecLimits(own, unspecified=not (own or allow_zero), allow_zero=allow_zero)
        where = clause_condition(clause, dtype)
        no_bound = f"{title} gives {name} no bound here"
        clauses[label] = Clause(
            where, limits, no_bound if limits.unspecified else clause.get("reason", "")
        )
    flushes = dtype.name in document.get("flushes", ()) or "ftz" in settings
    flushes = row.get("allow_flush", flushes)
    if flushes:
        clauses |= _flush_clause(bounds, dtype)
    if "ulp" in bounds:
        clauses |= _ulp_clauses(document, function, bounds["ulp"], dtype)
    reason = f"{title} allows {name} the error of {row['derived']}" if inherited else ""
    return Rule(bounds, clauses, flushes, reason)


def _flush_clause(bounds: Bounds, dtype: Dtype) -> dict[str, Clause]:
    """Where a normal result is due, but a subnormal is within the bound and so may be flushed."""
    limit = bounds.get("ulp", bounds.get("distance"))
    if limit is None:
        return {}
    gap = f"2**{dtype.least_exponent}"
    clause = Clause(
        f"MIN - {gap} / 2 <= abs(exact) < MIN + ({limit}) * {gap}",
        SpecLimits(bounds | {"abs": f"MIN + (({limit}) + 1) * {gap}"}),
        text="exact is within the bound of a subnormal",
    )
    return {FIRST_VALUES: clause}


def _ulp_clauses(document: Table, function: str, limit: Limit, dtype: Dtype) -> dict[str, Clause]:
    """The two places where a spec's ULP is not ours."""
    clauses = {}
    if document.get("overflow_within_bound"):
        last_ulp = dtype.max_exponent - dtype.precision + 1
        clauses["last values"] = Clause(
            f"({limit}) * -(2**{last_ulp}) <= (abs(exact) - MAX) - 2**{last_ulp} < 0",
            SpecLimits({"ulp": limit}, allow_overflow=True),
            text="exact is within the bound of overflow",
        )
    inputs = functions()[function].get("power_of_two")
    if inputs and document.get("smaller_gap"):
        clauses["power of two"] = Clause(
            f"({inputs}) and MIN < abs(exact) <= MAX and abs(exact) == exp2(logb(exact))",
            SpecLimits({"ulp": f"({limit}) / 2"}),
            f"{document['title']} takes the smaller gap as the ULP here",
            "exact is a power of two",
        )
    return clauses
