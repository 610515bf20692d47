"""Tries a baseline's worst inputs again."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ulpcheck.auditor.judge.confirm import exact_examples
from ulpcheck.auditor.judge.tallying import argument_bits, witnesses_of
from ulpcheck.backends.runner import outputs
from ulpcheck.frontends.builder import Builder
from ulpcheck.gate.entry import Entry
from ulpcheck.gate.growth import Change, slack
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import Example
from ulpcheck.model.tally import WRONG_CLASSES, Witness


@dataclass(frozen=True)
class Retried:
    """A baseline's worst input. The arbiter judged both results, with today's reference."""

    regime: int
    recorded_ulp: float | None
    before: Example
    after: Example
    witness: Witness

    @property
    def differs(self) -> bool:
        return repr(self.before.got) != repr(self.after.got)  # Any NaN is the same, but not zeros.

    @property
    def judged_otherwise(self) -> bool:
        """Whether the reference now gives the recorded result another error."""
        was, now = self.recorded_ulp, self.before.errors.get("ulp")
        if was is None or now is None:
            return was is not now
        return not math.isclose(was, now, rel_tol=1e-3, abs_tol=0.02)


def retry(kernel: Kernel, entry: Entry, builder: Builder) -> list[Retried]:
    """`kernel` has the entry's one mode."""
    kept = [(index, witness) for index, own in entry.worst.items() for witness in own]
    if not kept:
        return []
    (build,) = kernel.builds
    old = [stored.witness for _, stored in kept]
    args = argument_bits(kernel, old)
    new = witnesses_of(args, outputs(builder.runner(kernel, build), args, kernel.dtype))
    before = exact_examples(kernel, build, old)
    after = before if old == new else exact_examples(kernel, build, new)
    return [
        Retried(index, stored.ulp, was, now, witness)
        for (index, stored), was, now, witness in zip(kept, before, after, new, strict=True)
    ]


def largest_before(retried: Sequence[Retried], regime: int, name: str) -> float:
    return max((r.before.errors.get(name, 0) for r in retried if r.regime == regime), default=0)


def worse_again(retried: Sequence[Retried]) -> Iterator[Change]:
    for own in retried:
        before, after = own.before, own.after
        if not before.errors:
            continue
        if set(after.events).intersection(WRONG_CLASSES):
            yield Change(own.regime, "wrong_class", 0, 1, None, after.passed, own.witness, "found")
        for name in ("ulp", "abs") if after.errors else ():
            most = largest_before(retried, own.regime, name)
            if after.errors[name] > most * slack(after.errors["ulp"]):
                now = after.errors[name]
                yield Change(own.regime, name, most, now, None, after.passed, own.witness)
