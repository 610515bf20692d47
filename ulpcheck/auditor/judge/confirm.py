"""Has the arbiter judge the inputs that a report will show."""

from collections.abc import Sequence

import numpy as np

from ulpcheck.auditor.judge.latitude import ties_of
from ulpcheck.auditor.judge.on_host import variants_at
from ulpcheck.auditor.judge.tallying import arbitrated, argument_bits
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.result import Example
from ulpcheck.model.tally import Witness
from ulpcheck.reference.arbiter import DIGITS, PRECISIONS, arbitrate, decimal
from ulpcheck.reference.ties import nearest


def _exact_text(kernel: Kernel, point: Sequence[float], got: float) -> str:
    """The exact value. Where a tie may go either way, it is the choice nearest to the result."""
    values = dict(zip(kernel.arguments, point, strict=True))
    found = ties_of(kernel, rows=False)
    if not (found and found.roundings):
        return decimal(kernel.reference, values)
    latitude, variants = variants_at(kernel, {name: np.array([x]) for name, x in values.items()})
    choices = [arbitrate(latitude.reference, each, PRECISIONS[0]) for each in variants]
    best = variants[nearest(choices, np.array([got]))[0]]
    return decimal(latitude.reference, {name: x[0] for name, x in best.items()})


def exact_examples(kernel: Kernel, build: Build, witnesses: Sequence[Witness]) -> list[Example]:
    """An example for each witness, with its exact value and the arbiter's verdict."""
    args = argument_bits(kernel, witnesses)
    got = np.array([witness.got for witness in witnesses], kernel.dtype.unsigned)
    values = [
        dtype.widen(bits) for dtype, bits in zip(kernel.arguments.values(), args, strict=True)
    ]
    results = kernel.dtype.widen(got)
    examples = {}
    for pending, verdicts, _ in arbitrated(kernel, build, args, got):
        for at, row in enumerate(pending):
            point = tuple(float(value[row]) for value in values)
            undecided = bool(verdicts.doubtful[at])
            events = [name for name, flags in verdicts.events.items() if flags[at]]
            if undecided:
                events.append("undecided")
            regime = kernel.regimes[verdicts.regime[at]]
            exact = _exact_text(kernel, point, float(results[row]))
            if exact == "nan" and regime.expect is not None:
                exact = f"{regime.expect:.{DIGITS}g}"
            examples[row] = Example(
                point,
                float(results[row]),
                exact,
                {m: own[at].item() for m, own in verdicts.errors.items() if verdicts.numeric[at]},
                not (verdicts.failing[at] or undecided),
                regime.name,
                tuple(events),
                witness=witnesses[row],
                largest=kernel.dtype.largest,
            )
    return [examples[row] for row in range(len(witnesses))]
