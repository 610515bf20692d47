"""Turns a declaration and the options into kernels, one for each dtype."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ulpcheck.config import spec_function
from ulpcheck.config.budgets import budgets, without_replaced_budget
from ulpcheck.config.cases import ByCase, every_value, pick
from ulpcheck.config.clauses import with_clauses
from ulpcheck.config.file import Declaration
from ulpcheck.config.idle import idle_bounds, idle_keys
from ulpcheck.config.keys import option_words
from ulpcheck.config.regimes import build_regimes, fit_ranges
from ulpcheck.config.rows import row_layout
from ulpcheck.config.saturation import with_saturation
from ulpcheck.config.settings import BOUND_KEYS, Settings
from ulpcheck.config.sources import kind_of, make_source
from ulpcheck.config.spec import NoBound, Rule, find_rule, spec_name, tolerance_rule
from ulpcheck.errors import UlpcheckError, UsageError, suggest, within
from ulpcheck.floats.dtypes import F32, Dtype
from ulpcheck.model.flags import without_math_switches
from ulpcheck.model.formula import NoFormula
from ulpcheck.model.kernel import ARGUMENTS, BUILT_IN_MODES, Build, Coverage, Kernel, Origin
from ulpcheck.model.location import Location
from ulpcheck.model.source import Mode, Source, split_tuning
from ulpcheck.reference.definition import Reference
from ulpcheck.reference.load import expression_code, load_reference

LeaveOut = Callable[[str, str, str], None]  # Takes the names of a kernel, a dtype and a mode.

_WAYS_OUT = "Give a bound of your own, or choose another --function, --dtype or --mode."


def resolve(
    declaration: Declaration,
    options: Settings,
    modes: Mapping[str, Mode],
    leave_out: LeaveOut | None = None,
) -> list[Kernel]:
    """The declaration's kernels, in which the options win over its own settings.

    A dtype or mode for which the spec has no bound is an error, unless `leave_out` takes it.
    """
    place = f'kernel "{declaration.name}"'
    if declaration.file and not declaration.built_in:
        place = f"{declaration.file}: {place}"
    settings = options.inheriting(without_replaced_budget(declaration.settings, options))
    with within(place):
        settings.check_cases(modes)
        chosen = _modes(settings, modes, declaration.directory)
        kernels = (
            _kernel(declaration, settings, options, dtype, chosen, leave_out)
            for dtype in dict.fromkeys(settings.dtypes.result or (F32,))
        )
        return [kernel for kernel in kernels if kernel.builds]


def supports(declaration: Declaration, dtype: Dtype) -> bool:
    """Whether the kernel has code for this dtype in any of its modes."""
    modes = declaration.settings.mode or BUILT_IN_MODES
    code = declaration.settings.code.values()
    return all(any(pick(value, dtype, mode) for mode in modes) for value in code)


def _kernel(
    declaration: Declaration,
    settings: Settings,
    options: Settings,
    dtype: Dtype,
    modes: Sequence[Mode],
    leave_out: LeaveOut | None,
) -> Kernel:
    directory = declaration.directory
    sources = [make_source(settings, dtype, mode, directory) for mode in modes]
    ref = pick(settings.ref, dtype)
    names = _argument_names(settings, sources, ref or "")
    arguments = {name: settings.dtypes.arguments.get(name, dtype) for name in names}
    folder = directory if options.ref is None else Path()
    has_cols = settings.cols is not None
    reference, formula_error = None, None
    if ref is not None:
        with within("ref"):
            reference = load_reference(ref, tuple(arguments), folder, has_cols)
    elif not has_cols:
        try:
            builds_of = zip(sources, modes, strict=True)
            reference = _formula(declaration.name, dtype, arguments, builds_of)
        except UlpcheckError as error:  # It can still be listed and run. Only an audit fails.
            formula_error = error
    result, reference = with_saturation(pick(settings.saturate, dtype), dtype, reference)
    layout = row_layout(settings.cols, settings.shape, names, reference)
    rules: dict[str, Rule] = {}
    for mode, source in zip(modes, sources, strict=True):
        try:
            rules[mode.name] = _rule(
                declaration.name, settings, reference, source, arguments, dtype, mode
            )
        except NoBound as error:
            if leave_out is None:
                only_here = f"in mode {mode.name}, " if rules else ""
                raise UsageError(f"{only_here}{error} {_WAYS_OUT}") from None
            leave_out(declaration.name, dtype.name, mode.name)
    declared = build_regimes(settings.regimes or {}, arguments, dtype, is_row=bool(layout))
    rows = with_clauses(declared, list(rules.values()), arguments, dtype)
    builds = tuple(
        Build(
            mode=mode.in_tuning(mode.tuning),
            source=source,
            budgets=budgets(
                settings, rows, rules[mode.name], source, arguments, dtype, mode.name, layout
            ),
            require=pick(settings.require, dtype, mode.name) or (),
            forbid=pick(settings.forbid, dtype, mode.name) or (),
            warnings=(
                *idle_bounds(settings, rows, rules[mode.name], dtype, mode.name),
                *idle_keys(settings, source, mode),
            ),
        )
        for mode, source in zip(modes, sources, strict=True)
        if mode.name in rules
    )
    own_regimes = tuple(row.regime.name for row in declared if not row.regime.is_default)
    return Kernel(
        name=declaration.name,
        dtype=result,
        arguments=arguments,
        known_reference=reference,
        builds=builds,
        regimes=tuple(row.regime for row in rows),
        domain=fit_ranges(settings.range or {}, arguments),
        coverage=_coverage(settings),
        allow_growth=bool(settings.allow_growth),
        origin=_origin(declaration, settings, options, dtype),
        own_regimes=() if declaration.built_in else own_regimes,
        rows=layout,
        reference_is_formula=ref is None and reference is not None,
        formula_error=formula_error,
    )


def _coverage(settings: Settings) -> Coverage:
    if settings.exhaustive and settings.samples is not None:
        raise UsageError("exhaustive and samples rule each other out. Keep one.")
    given = settings.given()
    return Coverage(
        **{f.name: given[f.name] for f in dataclasses.fields(Coverage) if f.name in given}
    )


def _modes(settings: Settings, modes: Mapping[str, Mode], directory: Path) -> list[Mode]:
    """The modes to audit. One such as precise.2 keeps the name precise, which settings go by."""
    kind = kind_of(settings)
    code = settings.source.get(kind.CHOSEN_BY or "")
    cases = code.cases if isinstance(code, ByCase) else ()
    if code and not settings.mode and not set(cases) & modes.keys():
        kind = kind.narrowed(next(every_value(code)), directory)
    names = settings.mode or kind.default_modes([case for case in cases if case in modes])
    chosen = []
    for name in names:
        own, tuning = (name, 0) if name in modes else split_tuning(name)
        if own not in modes:
            raise UsageError(f'there is no mode "{name}". {suggest(name, modes)}')
        chosen.append(dataclasses.replace(modes[own], tuning=tuning))
    return chosen


def _argument_names(settings: Settings, sources: Sequence[Source], ref: str) -> tuple[str, ...]:
    """x, up to the last of x, y, z and w that the code, the reference or a dtype names."""
    of_code = [source.argument_text() for source in sources]
    texts = [*of_code, expression_code(ref), *settings.dtypes.arguments]
    if not any(of_code):
        texts += settings.range or {}
    used = re.findall(r"(?<![\w.])(?<!->)(?<!::)([xyzw])\b", " ".join(texts))
    return ARGUMENTS[: 1 + max(map(ARGUMENTS.index, used), default=0)]


def _formula(
    name: str,
    dtype: Dtype,
    arguments: Mapping[str, Dtype],
    builds: Iterable[tuple[Source, Mode]],
) -> Reference | None:
    """The formula that the code has in every mode. None if this kind of source has none."""
    distinct: list[tuple[Source, Mode]] = []
    for source, mode in builds:
        # Fast math changes how the code rounds, and not what it means.
        plain = Mode("precise", without_math_switches(mode.flags), mode.defines)
        if (source, plain) not in distinct:
            distinct.append((source, plain))
    texts = {source.default_reference(name, dtype, arguments, mode) for source, mode in distinct}
    if len(texts) > 1:
        raise NoFormula("computes something else in each mode")
    text = texts.pop()
    try:
        return None if text is None else load_reference(text, tuple(arguments))
    except UsageError:
        raise NoFormula("is too long, or nested too deeply, to serve as a reference") from None


def _rule(
    name: str,
    settings: Settings,
    reference: Reference | None,
    source: Source,
    arguments: Mapping[str, Dtype],
    dtype: Dtype,
    mode: Mode,
) -> Rule:
    """What the spec asks. It may lack a bound where the kernel has one of its own."""
    if settings.spec is None:
        return Rule()
    spec = spec_name(settings.spec)
    if rule := tolerance_rule(spec, dtype):
        return rule
    if settings.cols or (reference and reference.reduces):
        if settings.bounds(dtype, mode.name):
            return Rule()
        raise NoBound("only the spec torch has a bound for a row kernel.")
    if settings.function is None:
        expression = reference.as_written().expression if reference else None
        function = spec_function.inferred(name, source.expression, expression)
    else:
        function = spec_function.named(settings.function)
    try:
        return find_rule(spec, function, arguments, dtype, mode.flags)
    except NoBound:
        if not settings.bounds(dtype, mode.name):
            raise
    return Rule()


def _origin(declaration: Declaration, merged: Settings, options: Settings, dtype: Dtype) -> Origin:
    """Where the kernel was declared, and the words that select it again at this dtype."""
    if declaration.file:
        words, stated = [declaration.name], options
        usual = declaration.settings.dtypes.result or (F32,)
    else:
        words, stated, usual = [], merged, (F32,)
    given, keys = stated.given(), merged.declared_keys()

    def spelt(*names: str) -> Iterator[str]:
        for name in dict.fromkeys(names):
            if (value := pick(given.get(name), dtype)) is not None:
                yield from option_words(name, keys[name], value)

    source_keys = (*kind_of(merged).KEYS, *stated.source)
    words += spelt("language", *source_keys, "ref", "saturate", "cols", "shape")
    types = [f"{name}={own.name}" for name, own in stated.dtypes.arguments.items()]
    if types or usual != (dtype,):
        words += ["--dtype", ",".join([dtype.name, *types])]
    file = None if declaration.built_in else declaration.file
    location = Location(str(file), max(declaration.line, 1)) if file else Location()
    budget_words = spelt(*BOUND_KEYS, "spec", "function", "allow_flush", "signed_zero")
    return Origin(location, tuple(words), tuple(budget_words))
