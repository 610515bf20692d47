"""Turns a declaration and the options into kernels, one for each dtype."""

import dataclasses
import functools
import re
from collections.abc import Mapping
from pathlib import Path

from ulpcheck.config import keys, spec_function
from ulpcheck.config.clauses import Row, with_clauses
from ulpcheck.config.file import Declaration, inherit
from ulpcheck.config.idle import idle_bounds
from ulpcheck.config.keys import ByCase, Table, pick
from ulpcheck.config.regimes import build_regimes, fit_ranges, parse_over
from ulpcheck.config.sources import (
    choosing_keys,
    command_words,
    idle_keys,
    kind_of,
    make_source,
    source_keys,
)
from ulpcheck.config.spec import NoBound, Rule, find_rule, spec_name
from ulpcheck.errors import UsageError, suggest, within
from ulpcheck.floats.dtypes import F32, Dtype
from ulpcheck.frontends.table import FRONT_ENDS
from ulpcheck.model.budget import METRICS, Bound, Budget
from ulpcheck.model.kernel import (
    ARGUMENTS,
    BUILT_IN_MODES,
    Build,
    Coverage,
    Kernel,
    Origin,
    Regime,
)
from ulpcheck.model.source import Mode, Source
from ulpcheck.reference.definition import Reference
from ulpcheck.reference.host import evaluate
from ulpcheck.reference.load import expression_code, load_reference

# Any one of these says where a kernel's code is; `entry` goes with `ptx` or stands alone.
SOURCE_KEYS = choosing_keys(FRONT_ENDS)

LeftOut = list[tuple[str, str, str]]  # Each a kernel, a dtype and a mode.

_BUDGET_SOURCES = (*keys.BOUND_KEYS, "spec")
_WAYS_OUT = "Give a bound of your own, or choose another --function, --dtype or --mode."


def resolve(
    declaration: Declaration,
    options: Table,
    modes: Mapping[str, Mode],
    left_out: LeftOut | None = None,
) -> list[Kernel]:
    """`options` are checked kernel keys, which win over the declaration's.

    A dtype or mode for which the spec has no bound is an error, unless `left_out` collects it.
    """
    place = f'kernel "{declaration.name}"'
    if declaration.file and not declaration.built_in:
        place = f"{declaration.file}: {place}"
    table = inherit(_unbudgeted(declaration.keys, options), options)
    with within(place):
        keys.check_cases(table, modes)
        dtypes = dict.fromkeys(table.get("dtype", {}).get("result", (F32,)))
        kernels = (_kernel(declaration, table, options, d, modes, left_out) for d in dtypes)
        return [kernel for kernel in kernels if kernel.builds]


def _unbudgeted(declared: Table, options: Table) -> Table:
    """The declared keys, without those that a budget given as an option replaces."""
    if not options.keys() & _BUDGET_SOURCES:
        return declared
    # A spec also says what may be flushed or may overflow.
    allowances = ("allow_flush", "allow_overflow") if "spec" in options else ()

    def without(table: Table) -> Table:
        replaced = (*keys.BOUND_KEYS, "accept", *allowances)
        return {key: value for key, value in table.items() if key not in replaced}

    regimes = {name: without(regime) for name, regime in declared.get("regimes", {}).items()}
    return without(declared) | {"regimes": regimes}


def supports(declaration: Declaration, dtype: Dtype) -> bool:
    """False if the kernel's code is given by dtype, and not for this one."""
    names = declaration.keys.get("mode", BUILT_IN_MODES)
    given = [declaration.keys[key] for key in SOURCE_KEYS if key in declaration.keys]
    return all(any(pick(value, dtype, mode) for mode in names) for value in given)


def _kernel(
    declaration: Declaration,
    table: Table,
    options: Table,
    dtype: Dtype,
    modes: Mapping[str, Mode],
    left_out: LeftOut | None,
) -> Kernel:
    directory = declaration.file.parent if declaration.file else Path()
    chosen = _modes(table, modes)
    sources = [_source(table, dtype, mode, directory) for mode in chosen]
    ref = pick(table.get("ref"), dtype)
    names = _argument_names(table, sources, ref or "")
    arguments = {name: table.get("dtype", {}).get(name, dtype) for name in names}
    reference = _reference(ref, sources, arguments, Path() if "ref" in options else directory)
    rules: dict[str, Rule] = {}
    for mode, source in zip(chosen, sources, strict=True):
        try:
            rules[mode.name] = _rule(declaration, table, reference, source, arguments, dtype, mode)
        except NoBound as error:
            if left_out is None:
                only_here = f"in mode {mode.name}, " * bool(rules)
                raise UsageError(f"{only_here}{error} {_WAYS_OUT}") from None
            left_out.append((declaration.name, dtype.name, mode.name))
    declared = (
        build_regimes(table["regimes"], arguments, dtype)
        if table.get("regimes")
        else _default_regimes(tuple(arguments.items()), dtype)
    )
    regimes = with_clauses(declared, list(rules.values()), arguments, dtype)
    builds = (
        Build(
            mode,
            source,
            _budgets(table, regimes, rules[mode.name], arguments, dtype, mode),
            pick(table.get("require"), dtype, mode.name) or (),
            pick(table.get("forbid"), dtype, mode.name) or (),
            (
                *idle_bounds(table, regimes, rules[mode.name], dtype, mode),
                *idle_keys(source, mode, FRONT_ENDS),
            ),
        )
        for mode, source in zip(chosen, sources, strict=True)
        if mode.name in rules
    )
    coverage = {f.name: table[f.name] for f in dataclasses.fields(Coverage) if f.name in table}
    if coverage.get("exhaustive") and "samples" in coverage:
        raise UsageError("exhaustive and samples rule each other out. Keep one.")
    return Kernel(
        declaration.name,
        dtype,
        arguments,
        reference,
        tuple(builds),
        tuple(regime for regime, _, _ in regimes),
        fit_ranges(table.get("range", {}), arguments),
        Coverage(**coverage),
        table.get("allow_growth", False),
        _origin(declaration, table, options, dtype),
        () if declaration.built_in else tuple(r.name for r, _ in declared if not r.is_default),
    )


@functools.cache
def _default_regimes(
    arguments: tuple[tuple[str, Dtype], ...], dtype: Dtype
) -> tuple[tuple[Regime, Table], ...]:
    """Most of the catalogue shares these, and parsing them is most of the work of resolving."""
    return tuple(build_regimes({}, dict(arguments), dtype))


def _modes(table: Table, modes: Mapping[str, Mode]) -> list[Mode]:
    kind = kind_of(table, FRONT_ENDS)
    code = table.get(kind.CHOSEN_BY or "")
    cases = code.cases if isinstance(code, ByCase) else ()
    default = kind.default_modes([case for case in cases if case in modes])
    names = table.get("mode", default)
    for name in names:
        if name not in modes:
            raise UsageError(f'there is no mode "{name}". {suggest(name, modes)}')
    return [modes[name] for name in names]


def _source(table: Table, dtype: Dtype, mode: Mode, directory: Path) -> Source:
    given = [key for key in source_keys(FRONT_ENDS) if key in table]
    values = {key: pick(table[key], dtype, mode.name) for key in given}
    for key in values.keys() & SOURCE_KEYS:
        if not str(values[key] or "").strip():
            raise UsageError(f"it has no {key} for {dtype.name} in mode {mode.name}.")
    return make_source(kind_of(table, FRONT_ENDS), values, directory)


def _argument_names(table: Table, sources: list[Source], ref: str) -> tuple[str, ...]:
    """x, up to the last of x, y, z and w that the code, the reference or a dtype names."""
    texts = [source.argument_text() for source in sources]
    texts += [expression_code(ref), *table.get("dtype", {})]
    if not any(source.argument_text() for source in sources):
        texts += table.get("range", {})
    used = re.findall(r"(?<![\w.])(?<!->)(?<!::)([xyzw])\b", " ".join(texts))
    return ARGUMENTS[: 1 + max(map(ARGUMENTS.index, used), default=0)]


def _reference(
    ref: str | None, sources: list[Source], arguments: Mapping[str, Dtype], directory: Path
) -> Reference | None:
    if ref is None:
        integers = [name for name, dtype in arguments.items() if not dtype.is_float]
        meanings = {source.default_reference(integers) for source in sources}
        ref = meanings.pop() if len(meanings) == 1 else None
    with within("ref"):
        return None if ref is None else load_reference(ref, tuple(arguments), directory)


def _rule(
    declaration: Declaration,
    table: Table,
    reference: Reference | None,
    source: Source,
    arguments: Mapping[str, Dtype],
    dtype: Dtype,
    mode: Mode,
) -> Rule:
    """What the spec asks. It may lack a bound where the kernel has one of its own."""
    if "spec" not in table:
        return Rule()
    spec = spec_name(table["spec"])
    expression = reference.expression if reference else None
    names = (
        spec_function.named(table["function"])
        if "function" in table
        else spec_function.inferred(declaration.name, source.expression, expression)
    )
    try:
        return find_rule(spec, names, arguments, dtype, mode.flags)
    except NoBound:
        if all(pick(table.get(key), dtype, mode.name) is None for key in keys.BOUND_KEYS):
            raise
    return Rule()


def _budgets(
    table: Table,
    regimes: list[Row],
    rule: Rule,
    arguments: Mapping[str, Dtype],
    dtype: Dtype,
    mode: Mode,
) -> tuple[Budget, ...]:
    usual = _budget(table, {}, rule.budget_keys(""), arguments, dtype, mode)
    return tuple(
        _budget(table, own, rule.budget_keys(clause), arguments, dtype, mode)
        if own or clause
        else usual
        for _, own, clause in regimes
    )


def _budget(
    table: Table,
    regime: Table,
    spec: Table,
    arguments: Mapping[str, Dtype],
    dtype: Dtype,
    mode: Mode,
) -> Budget:
    bounds = []
    for metric, key in zip(METRICS, keys.BOUND_KEYS, strict=True):
        for limit in (pick(owner.get(key), dtype, mode.name) for owner in (spec, table, regime)):
            if isinstance(limit, str):
                with within(key):
                    limit = parse_over(limit, arguments, dtype)
                    if not limit.variables:
                        limit = keys.BUDGET_KEYS[key](float(evaluate(limit, {})))
            if limit is not None:
                bounds.append(Bound(metric, limit))
    # The user's bounds hold where the spec has none.
    granted = spec | {"accept": spec["accept"] and not bounds}
    allowances = {}
    for key in ("allow_flush", "allow_overflow", "signed_zero", "accept", "allow_zero"):
        own = pick(regime.get(key, table.get(key)), dtype, mode.name)
        allowances[key] = bool(granted.get(key) if own is None else own)
    default = Bound("ulp", 1.0 if dtype.bits <= 16 else 4.0)
    return Budget(tuple(dict.fromkeys(bounds)) or (default,), not bounds, **allowances)


def _origin(declaration: Declaration, table: Table, options: Table, dtype: Dtype) -> Origin:
    named = declaration.file is not None
    words = [declaration.name] if named else []
    given = options if named else table
    identifying = {key: pick(given.get(key), dtype) for key in (*source_keys(FRONT_ENDS), "ref")}
    words += command_words(kind_of(table, FRONT_ENDS), identifying)
    types = [f"{name}={d.name}" for name, d in given.get("dtype", {}).items() if name != "result"]
    usual = declaration.keys.get("dtype", {}).get("result", (F32,)) if named else (F32,)
    if types or usual != (dtype,):
        words += ["--dtype", ",".join([dtype.name, *types])]
    file = None if declaration.built_in else declaration.file
    return Origin(file, declaration.line, tuple(words))
