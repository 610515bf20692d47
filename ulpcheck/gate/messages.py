"""Puts changes into sentences."""

from collections.abc import Sequence

from ulpcheck.floats.dtypes import Dtype
from ulpcheck.floats.error import OFF_SCALE, is_off_scale
from ulpcheck.floats.text import shortest
from ulpcheck.gate.entry import COUNTED, Binades
from ulpcheck.gate.growth import Change
from ulpcheck.gate.text import edge
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import Example

# The most telling comes first.
_FIGURES = {
    "wrong_class": "wrong classes",
    "ulp": "largest ULP error",
    "abs": "largest absolute error",
    "rel": "largest relative error",
    "failing": "failing inputs",
    "flushes": "flushes or other lost subnormals",
    "typical": "typical ULP error",
}


def listed(phrases: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def _where(binades: Binades | None, dtype: Dtype) -> str:
    if binades is None:
        return ""
    if dtype.is_float and binades.first == dtype.binades // 2 - 1:
        return " for infinite or NaN x"
    name = {"+": "x", "-": "-x" if dtype.is_float else "-1 - x", "+-": "|x|"}[binades.signs]
    return f" for {edge(binades.first, dtype)} ≤ {name} < {edge(binades.last + 1, dtype)}"


def most_telling(changes: Sequence[Change]) -> list[Change]:
    """The largest change of each figure, with those that break the budget first."""

    def weight(change: Change) -> tuple[bool, int, bool, float, float]:
        size = max(change.ratio, 1 / max(change.ratio, 1e-300))
        kind = list(_FIGURES).index(change.figure)
        return change.in_budget, kind, bool(change.unit), -size, -change.after

    best: dict[str, Change] = {}
    for change in sorted(changes, key=weight):
        best.setdefault(change.figure, change)
    return list(best.values())


def _figure_text(change: Change, value: float | None) -> str:
    if value is None:
        return "correct rounding"
    if is_off_scale(value):
        return OFF_SCALE
    whole = change.figure in COUNTED and not change.unit
    return f"{value:,.0f}" if whole else f"{value:.4g}{change.unit}"


def change_sentence(change: Change, kernel: Kernel) -> str:
    name, where = _FIGURES[change.figure], _where(change.binades, kernel.x_dtype)
    if change.unit == "found":
        return f"There are {name}{where or ' at an input'}, where the baseline has none."
    before, after = (_figure_text(change, value) for value in (change.before, change.after))
    verb = "grew" if change.before is None or change.after > change.before else "fell"
    return f"The {name} {verb} from {before} to {after}{where}."


def others_sentence(changes: Sequence[Change]) -> str:
    """What else got worse in the regime."""
    names = [_FIGURES[change.figure] for change in most_telling(changes)[1:]]
    places = {c.binades for c in changes if c.binades and c.figure != "typical"}
    count = sum(own.first == own.last and len(own.signs) == 1 for own in places)
    more = [*names, *[f"{count - 1} more binade{'s' * (count > 2)}"] * (count > 1)]
    return f"Also worse: {', '.join(more)}." if more else ""


def point_text(example: Example, kernel: Kernel) -> str:
    values = zip(kernel.arguments.items(), example.args, strict=True)
    return ", ".join(f"{name} = {shortest(value, dtype)}" for (name, dtype), value in values)


def example_sentence(example: Example, kernel: Kernel) -> str:
    point = point_text(example, kernel)
    digits, e, exponent = example.exact.partition("e")
    if "." in digits[: (kept := 20 if kernel.dtype.bits == 64 else 12)]:
        digits = digits[: kept + len(digits) - len(digits.lstrip("-0."))].rstrip("0").rstrip(".")
    got = shortest(example.got, kernel.dtype)
    return f"{point} gives {got}, and the exact value is {digits}{e}{exponent}."
