"""Has the arbiter judge the inputs that a report will show."""

from collections.abc import Sequence

import numpy as np

from ulpcheck.auditor.judge.tallying import arbitrated, argument_bits
from ulpcheck.model.budget import METRICS
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.result import Example
from ulpcheck.model.tally import Witness
from ulpcheck.reference.arbiter import DIGITS, decimal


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
                tuple(events),
                witness=witnesses[row],
            )
    return [examples[row] for row in range(len(witnesses))]
