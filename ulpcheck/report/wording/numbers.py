"""Numbers, with as many digits as the reader needs and no more."""

import re
from collections.abc import Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal

from ulpcheck.errors import counted
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.floats.error import OFF_SCALE, is_off_scale
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import Example, Figures, RegimeResult
from ulpcheck.report.wording.text import printable

MOST_DIGITS = 19  # Enough to tell a float64 from an exact value half a ULP away.
RARE = "rare"


def compact(text: str) -> str:
    """Shorten exponents, as in 1e7 for 1e+07, so that a regime's row fits on one line."""
    return re.sub(r"(?<=\d)e(?:\+|(-))0*(?=\d)", r"e\1", text)


def figure(value: float) -> str:
    """Write a value to three digits, or as a whole number if it has four or five."""
    return f"{value:.0f}" if 999.5 <= abs(value) < 1e5 else compact(f"{value:.3g}")


def _context(digits: int) -> Context:
    return Context(digits, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[])


def _rounded(value: Decimal, digits: int) -> str:
    """Write a value, which may be beyond float64, to this many significant digits."""
    if not value.is_finite() or not value:
        return figure(float(value))
    if digits <= value.adjusted() < 5:
        return f"{value:.0f}"
    short = _context(digits).normalize(value)
    return f"{short:f}" if -3 <= short.adjusted() < max(digits, 5) else compact(f"{short:e}")


def _told_apart(value: Decimal, others: Sequence[Decimal], digits: int) -> bool:
    return value.is_nan() or _rounded(value, digits) not in (_rounded(o, digits) for o in others)


def decimal(exact: str) -> Decimal:
    """An exact value, which may be beyond float64. It is NaN if it cannot be read."""
    return Decimal(exact, _context(MOST_DIGITS))


def decimal_text(exact: str, digits: int) -> str:
    """Write an exact value to this many significant digits."""
    if decimal(exact).is_nan() and exact != "nan":  # Its exponent is beyond even a Decimal's.
        return re.sub(r"(\.\d\d)\d+", r"\1", exact)
    return _rounded(decimal(exact), digits)


def exact_value(example: Example) -> Decimal:
    return decimal(example.exact)


def got_and_exact(example: Example) -> tuple[str, str]:
    return told_apart(example.got, example.exact)


def told_apart(value: float | str, due: str) -> tuple[str, str]:
    """Write a result and the exact value, with enough digits to show how they differ."""
    context = _context(MOST_DIGITS)
    got, exact = Decimal(value, context), decimal(due)
    digits = 3
    if got.is_finite() and exact.is_finite() and got and exact and got != exact:
        agreed = exact.adjusted() - context.subtract(got, exact).adjusted()
        digits = min(max(agreed, digits), MOST_DIGITS)
        while digits < MOST_DIGITS and not _told_apart(got, [exact], digits):
            digits += 1
    return _rounded(got, digits), decimal_text(due, digits)


def point(kernel: Kernel, example: Example) -> str:
    """An example's arguments, none of which looks like a small integer or another unless it is."""
    if example.row:
        return printable(example.row.name)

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
    """Write an error. One that fails by a hair, such as 4.0002, never looks like its bound."""
    if is_off_scale(error):
        return OFF_SCALE
    texts = [figure(error), *(f"{error:.{digits}g}" for digits in range(4, 10))]
    hidden = (not passed and float(t) < error < 100 and float(t) % 0.5 == 0 for t in texts)
    return next((text for text, hides in zip(texts, hidden, strict=True) if not hides), texts[0])


def largest_error(figures: Figures, metric: str = "ulp") -> str:
    """Write the largest error. A sampled maximum is a lower bound, and is marked as one."""
    if metric not in figures.examples:
        return "-"
    largest = getattr(figures, f"max_{metric}")
    text = error_figure(largest, figures.passed)
    if figures.exhaustive or text == OFF_SCALE:
        return text
    return f"≥ {text}" if largest else "0 seen"


def share(regime: RegimeResult, noun: str = "input") -> str:
    """How much of a regime fails. Only none is 0% and only all is 100%."""
    judged = regime.inputs - regime.counts["doubtful"]
    if not regime.failing:
        return "0%" if regime.passed else RARE
    percent = 100 * regime.failing / judged
    if percent < 0.1:
        return counted(regime.failing, noun) if regime.failing < 100 else "<0.1%"
    return "100%" if regime.failing == judged else f"{min(percent, 99.9):.1f}%"
