"""Has the arbiter judge the inputs that a report will show."""

from ulpcheck.auditor.judge.tallying import arbitrated, columns
from ulpcheck.floats.dtypes import Array
from ulpcheck.model.budget import METRICS
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.result import Example
from ulpcheck.reference.arbiter import DIGITS, decimal


def confirm(kernel: Kernel, build: Build, rows: Array) -> list[Example]:
    """An example for each row of argument bits and result bits."""
    assert kernel.reference is not None
    args, got = columns(kernel, rows)
    values = [
        dtype.widen(bits) for dtype, bits in zip(kernel.arguments.values(), args, strict=True)
    ]
    results = kernel.dtype.widen(got)
    examples = {}
    for pending, verdicts, _ in arbitrated(kernel, build, rows):
        for at, row in enumerate(pending):
            point = tuple(float(value[row]) for value in values)
            undecided = bool(verdicts.doubtful[at])
            events = [name for name, flags in verdicts.events.items() if flags[at]]
            regime = kernel.regimes[verdicts.regime[at]]
            exact = decimal(kernel.reference, dict(zip(kernel.arguments, point, strict=True)))
            if exact == "nan" and regime.expect is not None:
                exact = f"{regime.expect:.{DIGITS}g}"
            examples[row] = Example(
                point,
                float(results[row]),
                exact,
                {m: verdicts.errors[m][at].item() for m in METRICS if verdicts.numeric[at]},
                not (verdicts.failing[at] or undecided),
                regime.name,
                (*events, *["undecided"] * undecided),
            )
    return [examples[row] for row in range(len(rows))]
