"""What `ulpcheck fix` prints."""

from collections.abc import Sequence

from rich.text import Text

from ulpcheck.config.regimes import describe_range
from ulpcheck.fix.fixes import MOST_STEPS, Cost, Fix, Outcome
from ulpcheck.floats.text import shortest
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import RegimeResult, Report, Result
from ulpcheck.report.tables import INPUTS, MODE, REGIME, Column, Row, Verdict
from ulpcheck.report.terminal.explanation import speedup_text
from ulpcheck.report.terminal.layout import BLANK, paragraph, paragraphs, table
from ulpcheck.report.wording import numbers, results
from ulpcheck.report.wording.commands import command
from ulpcheck.report.wording.notes import formula_note
from ulpcheck.report.wording.text import brief, listed, printable

_BEFORE, _AFTER = Column("max ULP before"), Column("max ULP after")

_LAST_RESORT = "It computes in float64. That is the last resort, and is slow on most GPUs."
_KEEP_FORMULA = "Give that as ref when you take this code, or it will be judged against itself."
_NO_CODE = {
    Outcome.ALREADY_PASSES: "It meets its budget as it stands, so there is nothing to fix.",
    Outcome.NOT_FOUND: "No code was found that does better without making a passing regime fail.",
    Outcome.NO_FORMULA: (
        "There is no formula to rewrite. Give --ref as an expression of the built-in functions, "
        f"with at most {MOST_STEPS} operations."
    ),
    Outcome.OTHER_LANGUAGE: (
        "fix writes CUDA and Metal, and this kernel's source is neither. To get a form that you "
        "can translate, give its formula as --expr."
    ),
    Outcome.OTHER_DTYPE: "fix writes no code for a result that is an integer, or for fp8.",
    Outcome.ROW_KERNEL: "fix rewrites elementwise kernels, and this one reads whole rows.",
}


def _cell(regime: RegimeResult | None) -> Verdict | str:
    if regime is None:
        return "-"
    figure = numbers.largest_error(regime)
    if regime.passed:
        return Verdict(f"pass  {figure}", "pass")
    wrong = f", {regime.wrong_class:,} wrong class" if regime.wrong_class else ""
    return Verdict(f"FAIL  {figure}{wrong}", "fail")


def _regimes(fix: Fix) -> list[Row]:
    rows: list[Row] = []
    for before, after in zip(fix.before, fix.after, strict=True):
        now = {regime.name: regime for regime in after.regimes}
        rows += [
            {
                MODE: printable(before.mode),
                REGIME: printable(regime.name),
                INPUTS: results.regime_text(regime.regime),
                _BEFORE: _cell(regime),
                _AFTER: _cell(now.get(regime.name)),
            }
            for regime in before.regimes
        ]
    return rows


def _failing(audit: Sequence[Result]) -> str:
    """The regimes that fail, by mode."""
    parts = []
    for result in audit:
        if names := [printable(own.name) for own in result.regimes if not own.passed]:
            parts.append(f"{listed(names)} in {printable(result.mode)} mode")
    return "; ".join(parts)


def _proof(fix: Fix) -> str:
    modes = listed([printable(result.mode) for result in fix.after])
    judged = min(result.inputs - result.counts["doubtful"] for result in fix.after)
    audited = f"This very text was compiled and audited in {modes} mode."
    if fix.exhaustive:
        return f"{audited} The proof is exhaustive: all {judged:,} inputs were judged."
    return f"{audited} The proof is sampled: {judged:,} inputs were judged, and others may fail."


def _limits(kernel: Kernel) -> str:
    """The kernel's range. Code may rely on it, as a series with no branch does."""
    ranges = [
        describe_range(name, *(shortest(end, kernel.arguments[name]) for end in ends))
        for name, ends in kernel.domain.items()
    ]
    return f"It may be wrong outside the range: {listed(ranges)}." if ranges else ""


def _cost(cost: Cost) -> str:
    text = (
        f"Cost in {printable(cost.mode)} mode: {cost.instructions_after} floating-point "
        f"instructions in all its branches, where the kernel has {cost.instructions_before}."
    )
    if not cost.speedup:
        return text
    return (
        f"{text} Its speed over the kernel's: {speedup_text(cost.speedup.compute_bound)} when "
        f"compute-bound, and {speedup_text(cost.speedup.memory_bound)} when memory-bound."
    )


def _without_float64(fix: Fix) -> list[Text]:
    """The best code that needs no float64, for a reader who would rather live with its faults."""
    if not fix.without_float64:
        return []
    audit = fix.without_float64.results
    largest = numbers.largest_error(max(audit, key=lambda result: result.max_ulp))
    text = (
        "The best code without float64 was audited too. It makes no passing regime fail, and it "
        f"still fails in {_failing(audit)}. Its largest error is {largest} ULP. It may pass with "
        "a wider budget, a narrower --range or --allow-flush."
    )
    code = fix.without_float64.trial.code
    return [BLANK, *paragraph(text), BLANK, *map(Text, code.splitlines())]


def _with_code(fix: Fix) -> list[Text]:
    budget = results.budget(fix.after[0])
    verdict = f"This code meets the budget of {budget}."
    if not fix.passed:
        verdict = f"No code was found that meets the budget of {budget}. This is the best."
    still = _failing(fix.after)
    rules = [rule for result in fix.after for rule in result.broken_rules]
    sentences = [
        f"It still fails in {still}." if still else "",
        *map(printable, dict.fromkeys(rules)),
        _LAST_RESORT if fix.float64 else "",
        _proof(fix),
        _limits(fix.kernel),
        formula_note(fix.kernel),
        _KEEP_FORMULA if fix.kernel.reference_is_formula else "",
        *map(_cost, fix.costs),
    ]
    return [
        *paragraph(f"{verdict} It uses {listed(fix.changes)}."),
        BLANK,
        *map(Text, fix.code.splitlines()),
        BLANK,
        *table(_regimes(fix)),
        BLANK,
        *paragraphs(sentences),
        *_without_float64(fix),
    ]


def _without_code(fix: Fix, options: Sequence[str]) -> list[Text]:
    lines = paragraphs([_NO_CODE[fix.outcome], formula_note(fix.kernel)])
    if fix.passed:
        return lines
    if failing := _failing(fix.before):
        lines += paragraph(f"It fails in {failing}.")
    return [*lines, Text(f"See why: {command('explain', fix.kernel, *options)}")]


def render(report: Report, fixes: Sequence[Fix], options: Sequence[str] = ()) -> list[Text]:
    """`options` are the words that `explain` needs, to have the same modes, inputs and budget."""
    lines = [Text(results.heading(report))]
    for fix in fixes:
        lines += [BLANK, Text(f"{brief(fix.kernel.name)} · {fix.kernel.dtype.name}", "bold")]
        lines += _with_code(fix) if fix.code else _without_code(fix, options)
        warnings = (warning for result in fix.results for warning in result.warnings)
        lines += paragraphs(map(printable, dict.fromkeys(warnings)), "yellow")
    return lines
