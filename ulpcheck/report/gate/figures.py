"""Sentences on a figure that moved, on an input that shows it, and on a changed build."""

from ulpcheck.floats.dtypes import Dtype
from ulpcheck.floats.error import OFF_SCALE, is_off_scale
from ulpcheck.floats.text import shortest
from ulpcheck.gate.baseline.entry import COUNTED, Binades
from ulpcheck.gate.baseline.text import edge
from ulpcheck.gate.changes import BuildChanges, FigureChange, Quantity
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import Example
from ulpcheck.report.wording.rows import row_phrase
from ulpcheck.report.wording.text import listed

# One for each of the baseline's FIGURES.
FIGURE_NAMES = {
    "ulp": "largest ULP error",
    "abs": "largest absolute error",
    "rel": "largest relative error",
    "noise": "largest error in units of noise",
    "failing": "failing inputs",
    "wrong_class": "wrong classes",
    "flushes": "flushes or other lost subnormals",
    "typical": "typical ULP error",
}


def _where(binades: Binades | None, dtype: Dtype) -> str:
    if binades is None:
        return ""
    if binades.first == dtype.infinite_binade:
        return " for infinite or NaN x"
    name = {"+": "x", "-": "-x" if dtype.is_float else "-1 - x", "+-": "|x|"}[binades.signs]
    return f" for {edge(binades.first, dtype)} ≤ {name} < {edge(binades.last + 1, dtype)}"


def _figure_text(change: FigureChange, value: float | None) -> str:
    if value is None:
        return "correct rounding"
    if is_off_scale(value):
        return OFF_SCALE
    if change.quantity is Quantity.SHARE:
        return f"{value:.4g}%"
    return f"{value:,.0f}" if change.figure in COUNTED else f"{value:.4g}"


def figure_sentence(change: FigureChange, kernel: Kernel) -> str:
    name, where = FIGURE_NAMES[change.figure], _where(change.binades, kernel.x_dtype)
    if kernel.rows:
        name, where = name.replace("inputs", "rows"), ""
    if change.quantity is Quantity.FOUND:
        somewhere = "" if kernel.rows else " at an input"
        return f"There are {name}{where or somewhere}, where the baseline has none."
    before, after = (_figure_text(change, value) for value in (change.before, change.after))
    verb = "grew" if change.before is None or change.after > change.before else "fell"
    return f"The {name} {verb} from {before} to {after}{where}."


def point_text(example: Example, kernel: Kernel) -> str:
    if example.row:
        return row_phrase(example.row)
    values = zip(kernel.arguments.items(), example.args, strict=True)
    return ", ".join(f"{name} = {shortest(value, dtype)}" for (name, dtype), value in values)


def example_sentence(example: Example, kernel: Kernel) -> str:
    digits, e, exponent = example.exact.partition("e")
    kept = 20 if kernel.dtype.bits == 64 else 12
    if "." in digits[:kept]:
        leading_zeros = len(digits) - len(digits.lstrip("-0."))
        digits = digits[: kept + leading_zeros].rstrip("0").rstrip(".")
    point, got = point_text(example, kernel), shortest(example.got, kernel.dtype)
    if example.row:
        point = point[0].upper() + point[1:]
    return f"{point} gives {got}, and the exact value is {digits}{e}{exponent}."


def build_sentence(changes: BuildChanges) -> str:
    """What differs in how a kernel was built and where it ran. It is empty if nothing does."""
    phrases = []
    # Any change but that of the device already explains why the compiled code differs.
    if "code" in changes and changes.keys() <= {"code", "device"}:
        phrases.append("the compiled code")
    for name, (before, after) in changes.items():
        if name == "source":
            phrases.append("the source")
        elif name != "code":
            phrases.append(f"the {name} (from {before or 'none'} to {after or 'none'})")
    return f"What changed: {listed(phrases)}." if phrases else ""
