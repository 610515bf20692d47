"""What a kernel is held to and how it was built, and how either differs from a baseline's."""

import ast
import dataclasses
import hashlib
import inspect
import math
import textwrap
from collections.abc import Iterator, Mapping

from ulpcheck.config.regimes import describe_range, parse_over
from ulpcheck.errors import UsageError
from ulpcheck.floats.text import shortest
from ulpcheck.formula.expression import Expression
from ulpcheck.gate.entry import Entry, RegimeTerms, Terms
from ulpcheck.model.budget import Bound, Budget
from ulpcheck.model.kernel import Build, Kernel, Regime
from ulpcheck.model.result import Environment, Result
from ulpcheck.reference.importing import import_callable

_ALLOWANCES = ("allow_flush", "allow_overflow", "accept")
_SWITCHES = (*_ALLOWANCES, "signed_zero")


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def is_callable(reference: str) -> bool:
    return ":" in reference


def _body(kernel: Kernel) -> str:
    """A callable can change under the same name. Its comments and layout do not count."""
    assert kernel.reference is not None
    if not is_callable(kernel.reference.text):
        return ""
    try:
        imported = import_callable(kernel.reference.text, kernel.builds[0].source.directory)
        return _hash(ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(imported.function)))))
    except (UsageError, OSError, TypeError, SyntaxError):  # It has no source in Python.
        return ""


def _regime_terms(regime: Regime, budget: Budget) -> RegimeTerms:
    def limit(value: float | Expression) -> str:
        return value.text if isinstance(value, Expression) else repr(value).removesuffix(".0")

    return RegimeTerms(
        regime.name,
        regime.where.text,
        "" if regime.expect is None else repr(regime.expect),
        tuple((bound.metric, limit(bound.limit)) for bound in budget.bounds),
        tuple(name for name in _SWITCHES if getattr(budget, name)),
    )


def terms_of(kernel: Kernel, build: Build) -> Terms:
    assert kernel.reference is not None
    return Terms(
        dict(kernel.arguments),
        kernel.reference.text,
        _body(kernel),
        dict(kernel.domain),
        tuple(map(_regime_terms, kernel.regimes, build.budgets)),
        (*(("require", i) for i in build.require), *(("forbid", i) for i in build.forbid)),
    )


def how_built(result: Result, environment: Environment) -> dict[str, str]:
    mode, source = result.build.mode, result.build.source
    flags = (
        *mode.flags,
        *(f"-D{define}" for define in (*source.given("defines", ()), *mode.defines)),
        *(f"{name}={value}" for name, value in mode.env),
    )
    built = {
        "source": source.fingerprint(),
        "flags": " ".join(flags),
        "compiler": environment.compiler,
        "arch": environment.arch,
        "code": result.code,
    }
    return {name: value for name, value in built.items() if value}


def other_changes(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Phrases for what differs in how a kernel was built and where it ran."""
    changed = [name for name in {**old, **new} if old.get(name) != new.get(name)]
    phrases = [
        "the source"
        if name == "source"
        else f"the {name} (from {old.get(name, 'none')} to {new.get(name, 'none')})"
        for name in changed
        if name != "code"
    ]
    if "code" in changed and set(changed) <= {"code", "device"}:
        phrases.insert(0, "the compiled code")
    return phrases


def _parse(text: str, kernel: Kernel) -> Expression:
    return parse_over(text, kernel.arguments, kernel.dtype)


def _same_meaning(old: str, new: str, kernel: Kernel) -> bool:
    try:
        return old == new or _parse(old, kernel).steps == _parse(new, kernel).steps
    except UsageError:
        return False


def _limit(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _budget(terms: RegimeTerms, kernel: Kernel) -> Budget:
    bounds = (
        Bound(metric, _parse(text, kernel) if (limit := _limit(text)) is None else limit)
        for metric, text in terms.bounds
    )
    return Budget(tuple(bounds), **{name: name in terms.switches for name in _SWITCHES})


def is_looser(old: RegimeTerms, new: RegimeTerms, kernel: Kernel) -> bool:
    """Unless it is plain that the new budget passes nothing that the old one fails."""

    def covered(metric: str, text: str) -> bool:
        for before in (limit for kind, limit in old.bounds if kind == metric):
            was, now = _limit(before), _limit(text)
            if _same_meaning(before, text, kernel) if was is None or now is None else now <= was:
                return True
        return False

    was, now = set(old.switches), set(new.switches)
    return "accept" not in was and bool(
        (now - was).intersection(_ALLOWANCES)
        or "signed_zero" in was - now
        or not all(covered(*bound) for bound in new.bounds)
    )


def same_budget(old: RegimeTerms, new: RegimeTerms, kernel: Kernel) -> bool:
    return not is_looser(old, new, kernel) and not is_looser(new, old, kernel)


def other_function(old: Terms, new: Terms, kernel: Kernel) -> str:
    """A sentence if the kernel is now meant to compute something else."""
    if old.arguments != new.arguments:
        was, now = (", ".join(f"{d.name} {n}" for n, d in t.arguments.items()) for t in (old, new))
        return f"The arguments changed from ({was}) to ({now})."
    if not _same_meaning(old.reference, new.reference, kernel):
        return f'The reference changed from "{old.reference}" to "{new.reference}".'
    return f'The code of the reference "{new.reference}" changed.' * (old.body != new.body)


def _same_set(old: RegimeTerms, new: RegimeTerms, kernel: Kernel) -> bool:
    return old.expect == new.expect and _same_meaning(old.where, new.where, kernel)


def other_cells(old: Terms, new: Terms, kernel: Kernel) -> Iterator[str]:
    """Sentences on whatever adds inputs, removes them, or moves them between regimes."""
    for name, dtype in new.arguments.items():
        ends = [terms.domain.get(name) for terms in (old, new)]
        if ends[0] != ends[1]:
            was, now = (own or (-math.inf, math.inf) for own in ends)
            wider = not ends[1] or (ends[0] and now[0] <= was[0] and was[1] <= now[1])
            texts = [describe_range(name, *(shortest(e, dtype) for e in own)) for own in (was, now)]
            yield f"The range was {'widened' if wider else 'narrowed'} from {' to '.join(texts)}."
    if len(old.regimes) == len(new.regimes) and all(
        _same_set(*pair, kernel) for pair in zip(old.regimes, new.regimes, strict=True)
    ):
        return
    before, after = ({regime.name: regime for regime in terms.regimes} for terms in (old, new))
    sentences = [
        *(f'Regime "{name}" was dropped.' for name in before if name not in after),
        *(f'Regime "{name}" is new.' for name in after if name not in before),
        *(
            f'Regime "{name}" changed from "{_defined(own)}" to "{_defined(after[name])}".'
            for name, own in before.items()
            if name in after and not _same_set(own, after[name], kernel)
        ),
    ]
    yield from sentences or ["The regimes are in another order."]


def _defined(regime: RegimeTerms) -> str:
    return regime.where + f", expect {regime.expect}" * bool(regime.expect)


def budget_changes(old: Terms, new: Terms, kernel: Kernel, looser: bool) -> Iterator[str]:
    """Sentences on the budgets that became looser, or else on those that became tighter."""
    by_name = {regime.name: regime for regime in old.regimes}
    moved = any(other_cells(old, new, kernel))
    olds = [by_name.get(regime.name) for regime in new.regimes] if moved else list(old.regimes)
    changes: dict[tuple[str, ...], list[str]] = {}
    for was, now in zip(olds, new.regimes, strict=True):
        if was and not same_budget(was, now, kernel) and is_looser(was, now, kernel) == looser:
            texts = (
                str(_budget(own, kernel)) + " with signed zeros" * ("signed_zero" in own.switches)
                for own in (was, now)
            )
            changes.setdefault(tuple(texts), []).append(now.name)
    for (before, after), names in changes.items():
        where = f" in: {', '.join(names)}" * (len(names) < len(new.regimes))
        verb = "loosened" if looser else "tightened"
        yield f"The budget was {verb} from {before} to {after}{where}."


def as_recorded(kernel: Kernel, build: Build, entry: Entry) -> Kernel:
    """Today's code in this one mode, under the baseline's range, regimes and budgets."""
    regimes = tuple(
        Regime(
            own.name,
            _parse(own.where, kernel),
            own.where,
            expect=float(own.expect) if own.expect else None,
        )
        for own in entry.terms.regimes
    )
    budgets = tuple(_budget(own, kernel) for own in entry.terms.regimes)
    builds = (dataclasses.replace(build, budgets=budgets),)
    return dataclasses.replace(kernel, builds=builds, regimes=regimes, domain=entry.terms.domain)
