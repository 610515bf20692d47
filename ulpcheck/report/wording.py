"""The words and figures that every format of report shares."""

import dataclasses
import math
import re
from collections.abc import Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal

from ulpcheck.config.spec import flushes_to_zero
from ulpcheck.floats.dtypes import F32, Dtype
from ulpcheck.floats.error import OFF_SCALE, is_off_scale
from ulpcheck.model import phrases
from ulpcheck.model.budget import Budget
from ulpcheck.model.kernel import Kernel, Regime
from ulpcheck.model.result import Example, Figures, RegimeResult, Report, Result
from ulpcheck.model.tally import WRONG_CLASSES

MOST_DIGITS = 19  # Enough to tell a float64 from an exact value half a ULP away.
LONGEST_NAME = 48
RARE = "rare"

EVENT_PHRASES = {
    "nan_for_number": "returns NaN",
    "number_for_nan": "misses a NaN",
    "inf_for_finite": "overflows",
    "missed_inf": "misses an inf",
    "flushes": "flushes",
    "wrong_zero_sign": "wrong sign of 0",
    "not_judged": "not judged",
    "undecided": "undecided",
}


def printable(text: str) -> str:
    """Users' text on one line, with nothing that a terminal would obey."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)


def brief(name: str) -> str:
    """A name for a heading or a sentence. That of a kernel given as --expr may be very long."""
    text, half = printable(name), LONGEST_NAME // 2
    return text if len(text) <= LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}"


def compact(text: str) -> str:
    """1e+07 as 1e7. It is what lets a regime's row fit on one line."""
    return re.sub(r"(?<=\d)e(?:\+|(-))0*(?=\d)", r"e\1", text)


def figure(value: float) -> str:
    return compact(phrases.figure(value))


def listed(words: Sequence[str], most: int = 12) -> str:
    shown = [*words[: most - 1], f"{len(words) - most + 1} more"] if len(words) > most else words
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _context(digits: int) -> Context:
    return Context(digits, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[])


def _rounded(value: Decimal, digits: int) -> str:
    """The value may be beyond float64."""
    if not value.is_finite() or not value:
        return figure(float(value))
    if digits <= value.adjusted() < 5:
        return f"{value:.0f}"
    short = _context(digits).normalize(value)
    return f"{short:f}" if -3 <= short.adjusted() < max(digits, 5) else compact(f"{short:e}")


def _told_apart(value: Decimal, others: Sequence[Decimal], digits: int) -> bool:
    return value.is_nan() or _rounded(value, digits) not in (_rounded(o, digits) for o in others)


def got_and_exact(example: Example) -> tuple[str, str]:
    """Both, with enough digits to show how they differ."""
    context = _context(MOST_DIGITS)
    got, exact = Decimal(example.got), Decimal(example.exact, context)
    if exact.is_nan() and example.exact != "nan":  # Its exponent is beyond even a Decimal's.
        return figure(example.got), re.sub(r"(\.\d\d)\d+", r"\1", example.exact)
    digits = 3
    if got.is_finite() and exact.is_finite() and got and exact and got != exact:
        agreed = exact.adjusted() - context.subtract(got, exact).adjusted()
        digits = min(max(agreed, digits), MOST_DIGITS)
        while digits < MOST_DIGITS and not _told_apart(got, [exact], digits):
            digits += 1
    return _rounded(got, digits), _rounded(exact, digits)


def point(kernel: Kernel, example: Example) -> str:
    """An example's arguments, none of which looks like a small integer or another unless it is."""

    def text(value: float, dtype: Dtype) -> str:
        if not dtype.is_float:
            return str(int(value))
        own = Decimal(abs(value))
        near = [*example.args, *([round(value)] if abs(value) < 100 else [])]
        others = [Decimal(abs(v)) for v in near if abs(v) != abs(value)]
        digits = next((n for n in range(3, 17) if _told_apart(own, others, n)), 17)
        return _rounded(Decimal(value), digits)

    return ", ".join(map(text, example.args, kernel.arguments.values()))


def error_figure(error: float, passed: bool) -> str:
    """An error that fails by a hair, such as 4.0002, must not look like its bound."""
    if is_off_scale(error):
        return OFF_SCALE
    texts = [figure(error), *(f"{error:.{digits}g}" for digits in range(4, 10))]
    hidden = (not passed and float(t) < error < 100 and float(t) % 0.5 == 0 for t in texts)
    return next((text for text, hides in zip(texts, hidden, strict=True) if not hides), texts[0])


def largest_error(figures: Figures) -> str:
    """A sampled maximum is a lower bound, and is shown as one."""
    if "ulp" not in figures.examples:
        return "-"
    text = error_figure(figures.max_ulp, figures.passed)
    if figures.exhaustive or text == OFF_SCALE:
        return text
    return f"≥ {text}" if figures.max_ulp else "0 seen"


def share(regime: RegimeResult) -> str:
    """How much of a regime fails. Only none is 0% and only all is 100%."""
    judged = regime.inputs - regime.counts["doubtful"]
    if not regime.failing:
        return "0%" if regime.passed else RARE
    percent = 100 * regime.failing / judged
    if percent < 0.1:
        return counted(regime.failing, "input") if regime.failing < 100 else "<0.1%"
    return "100%" if regime.failing == judged else f"{min(percent, 99.9):.1f}%"


def _mode_flushes(result: Result, example: Example) -> bool:
    """Whether the kernel was compiled to flush a subnormal that this input involves.

    A result alone cannot show it: an intermediate that overflows or cancels gives the same zero.
    """
    source, kernel = result.build.source, result.definition
    if source.ptx or source.python or not flushes_to_zero(result.build.mode.flags):
        return False
    values = (*example.args, float(Decimal(example.exact, _context(MOST_DIGITS))))
    dtypes = (*kernel.arguments.values(), kernel.dtype)
    # The flag is for float32, whose subnormals are those of bfloat16 too.
    return any(
        0 < abs(value) < dtype.smallest_normal == F32.smallest_normal
        for value, dtype in zip(values, dtypes, strict=True)
        if dtype.is_float
    )


def what_happens(result: Result, example: Example) -> str:
    for event in ("undecided", *WRONG_CLASSES, "flushes"):
        if event in example.events:
            if event == "flushes" and not _mode_flushes(result, example):
                return "returns 0" if example.got == 0 else "subnormal as 0"
            return EVENT_PHRASES[event]
    if not example.errors.get("distance"):
        return EVENT_PHRASES[example.events[0]] if example.events else "rounds"
    if example.got == 0:
        return "returns 0"
    if example.exact.strip("-") != "0" and (example.got < 0) != example.exact.startswith("-"):
        return "wrong sign"
    lost = math.ceil(math.log2(max(example.errors["ulp"], 1))) + 1
    return (
        "no right digit" if example.errors["rel"] > 0.5 else f"loses {lost} bit{'s' * (lost > 1)}"
    )


def shown_example(figures: Figures) -> Example | None:
    """The input that best shows why these figures fail."""
    failing = (example for example in figures.examples.values() if not example.passed)
    return figures.examples.get("failing") or next(failing, figures.worst)


def budget_text(budget: Budget) -> str:
    """Without the bounds that a looser one of the same kind makes idle."""
    fixed = [(b.metric, b.limit) for b in budget.bounds if isinstance(b.limit, int | float)]
    idle = {(metric, a) for metric, a in fixed for other, b in fixed if metric == other and a < b}
    kept = (b for b in budget.bounds if not any((b.metric, b.limit) == pair for pair in idle))
    return printable(str(dataclasses.replace(budget, bounds=tuple(kept))))


def regime_text(regime: Regime) -> str:
    return compact(printable(regime.text))


def usual_budget(result: Result) -> Budget:
    """The kernel's own, which is the one that most regimes have."""
    budgets = result.build.budgets
    return max(reversed(budgets), key=budgets.count)


def budget(result: Result) -> str:
    """The usual budget, starred if some regimes have another."""
    usual = usual_budget(result)
    return budget_text(usual) + " *" * any(regime.budget != usual for regime in result.regimes)


def coverage(result: Result) -> str:
    judged = counted(result.inputs - result.counts["doubtful"], "input")
    return f"{'exhaustive' if result.exhaustive else 'sampled'}, {judged}"


def title(result: Result) -> str:
    return f"{brief(result.kernel)} · {result.dtype} · {printable(result.mode)}"


def _extent(results: Sequence[Result]) -> str:
    """What was tried, where one phrase is true of every result."""
    if not results or not all(result.exhaustive for result in results):
        return ""
    if any(result.definition.domain for result in results):
        return "every input in range"
    dtypes = {
        d.numpy_name: None for result in results for d in result.definition.arguments.values()
    }
    return f"every {listed(list(dtypes))} input"


def heading(report: Report) -> str:
    where = report.environment
    device = re.sub(r"^Emulated ", "emulator of ", where.device)
    if where.backend not in device.lower():
        device = f"{where.backend}: {device}"
    parts = [device, where.arch, where.compiler, _extent(report.results)]
    return printable(" · ".join(part for part in parts if part))


def _zero_sign_note(result: Result) -> str:
    """A sentence on zeros of the wrong sign that the budget lets pass, if there are any."""
    regimes = [
        regime
        for regime in result.regimes
        if "wrong_zero_sign" in regime.examples
        and not (regime.budget.signed_zero or regime.budget.accept)
    ]
    if not regimes:
        return ""
    example = regimes[0].examples["wrong_zero_sign"]
    # The search may find one where the fixed sample has none.
    count = max(sum(regime.counts["wrong_zero_sign"] for regime in regimes), 1)
    return (
        f"A zero has the wrong sign for {counted(count, 'input')}: "
        f"{point(result.definition, example)} gives {figure(example.got)}, not "
        f"{figure(-example.got)}. That fails only with --signed-zero, or signed_zero in the config."
    )


def notes(result: Result) -> list[str]:
    """Sentences on what the figures leave out."""
    found = [*result.broken_rules, *result.warnings]
    if doubtful := result.counts["doubtful"]:
        names = ", ".join(regime.name for regime in result.regimes if regime.counts["doubtful"])
        found.append(
            f"The reference is not accurate enough in fixed precision for {doubtful:,} inputs, so "
            f"the arbiter judged a sample in: {names}."
        )
    if undecided := result.counts["undecided"]:
        found.append(
            f"{undecided:,} inputs were undecided at the arbiter's limit, and do not pass."
        )
    if note := _zero_sign_note(result):
        found.append(note)
    if example := result.examples.get("not_judged"):
        found.append(
            f"Not judged where the reference makes a NaN of an infinity: "
            f"{point(result.definition, example)} gives {figure(example.got)}. "
            "A regime's `expect` sets the value that is due."
        )
    found += [
        f'Regime "{regime.name}" is accepted: {regime.regime.reason}'
        for regime in result.regimes
        if regime.budget.accept
    ]
    return [printable(note) for note in found]
