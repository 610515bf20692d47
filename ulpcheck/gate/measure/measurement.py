"""All that a comparison needs to know of today's code."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ulpcheck.gate.baseline.entry import Criteria, Entry, Record, TypicalErrors
from ulpcheck.gate.baseline.make_entry import digests, recorded_digests, same_code
from ulpcheck.gate.baseline.typical import Survey
from ulpcheck.model.result import Example, Result
from ulpcheck.model.tally import Witness


@dataclass(frozen=True)
class Rechecked:
    """One of a baseline's worst inputs, run again. Today's reference judged both results."""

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


def _sum_of(digests: Mapping[int, str]) -> int:
    return sum(int(digest, 16) for digest in digests.values()) % 2**64


def is_new_code(entry: Entry, built: Mapping[str, str], rechecked: Sequence[Rechecked]) -> bool:
    """Whether the code is not the entry's, as its hash or a result at a worst input shows."""
    return not same_code(entry, built) or any(own.differs for own in rechecked)


@dataclass(frozen=True)
class Measurement:
    """An entry, and today's code on the inputs of one of its records."""

    entry: Entry
    record: Record
    result: Result  # The check's own audit.
    on_record: Result  # An audit of the record's inputs. It is `result` if those are the same.
    fullest: Result  # `result`, or `on_record` if only that has the entry's range and regimes.
    rechecked: Sequence[Rechecked]
    criteria: Criteria  # Today's.
    built: Mapping[str, str]  # As in an entry.
    device: str
    can_sweep: bool  # The kernel has few enough inputs to try them all.
    exact: Callable[[Witness], Example]  # Judges a result exactly. It does not run the kernel.
    # Both are None if nothing changed, or if there is no pair of surveys of the same inputs.
    typical_before: TypicalErrors | None = None
    typical_after: Survey | None = None

    @property
    def same_inputs(self) -> bool:
        """False if this machine or this release cannot draw the record's sample."""
        return self.on_record.plan.name == self.record.plan

    @property
    def new_code(self) -> bool:
        return is_new_code(self.entry, self.built, self.rechecked)

    @functools.cached_property
    def new_bits(self) -> frozenset[int]:
        """The regimes in which a result on the record's inputs changed."""
        if not self.same_inputs:
            return frozenset()
        was, now = recorded_digests(self.record), digests(self.on_record.swept)
        # An input at the very edge of a regime may fall on either side as the screen improves.
        # Digests add up, so an equal sum says that every input still has its result.
        if _sum_of(was) == _sum_of(now):
            return frozenset()
        return frozenset(index for index in {*was, *now} if was.get(index) != now.get(index))

    @property
    def changed(self) -> bool:
        return self.new_code or bool(self.new_bits)

    def name(self, regime: int) -> str:
        return self.fullest.definition.regimes[regime].name

    def names(self, regimes: frozenset[int]) -> tuple[str, ...]:
        return tuple(map(self.name, sorted(regimes)))

    def largest_before(self, regime: int, metric: str) -> float:
        """The largest error that the baseline's worst inputs had in a regime."""
        examples = (own.before for own in self.rechecked if own.regime == regime)
        return max((example.errors.get(metric, 0) for example in examples), default=0)
