"""Names changes at inputs that are not judged, where the reference makes a NaN of an infinity."""

import math
from collections.abc import Iterator, Sequence

from ulpcheck.floats.text import shortest
from ulpcheck.gate.growth import example_of
from ulpcheck.gate.make_entry import unjudged_witnesses
from ulpcheck.gate.messages import point_text
from ulpcheck.gate.recheck_worst import Retried
from ulpcheck.model.result import Example, Result

_ADVICE = "To have it judged, give a regime for it an expect."


def _prefer_nan(examples: Sequence[Example]) -> Example:
    return next((each for each in examples if math.isnan(each.got)), examples[0])


def unjudged_changes(
    result: Result, retried: Sequence[Retried], new_bits: frozenset[int]
) -> Iterator[tuple[int, str, Example]]:
    """For each regime where such an input changed, or may have: its index, a text and an input."""
    kernel = result.definition
    for index, part in result.swept.by_regime().items():
        known = [r for r in retried if r.regime == index and "not_judged" in r.after.events]
        count = part.total("not_judged")
        if changed := [own for own in known if own.differs]:
            now = _prefer_nan([own.after for own in changed])
            was = next(own.before for own in changed if own.after is now)
            before, after = (shortest(each.got, kernel.dtype) for each in (was, now))
            text = (
                f"The result at {point_text(now, kernel)} changed from {before} to {after}. "
                "That input is not judged, since the reference has no value there."
            )
            yield index, f"{text} {_ADVICE}", now
        elif index in new_bits and count > len(known):
            now = _prefer_nan([example_of(result, row) for row in unjudged_witnesses(part)])
            text = (
                "The bits changed, perhaps at an input that is not judged, since the reference has "
                f"no value there. This regime has {count:,}, and {point_text(now, kernel)} now "
                f"gives {shortest(now.got, kernel.dtype)}."
            )
            yield index, f"{text} {_ADVICE}", now
