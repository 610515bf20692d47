"""Turns what a launch noted into warnings, after a test of whether it reaches a result."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.backends.emulator.blocks.record import Hazard


@dataclass(frozen=True)
class Conditions:
    """What a GPU leaves open, and one run of the emulator has to settle."""

    fill: int = 0xFF  # Undefined values are made of this byte, so that they are NaN as floats.
    reversed: bool = False
    rotated: bool = False
    # A race of this kind gives an undefined value. Of rival stores, the usual loser wins.
    probed: Hazard | None = None


# These give huge numbers of each sign in every float format, since a maximum ignores a NaN.
_FILLS = (0x7B, 0xFB)
_OTHER_FILLS = tuple(Conditions(fill) for fill in _FILLS)
# The runs that must give another result before a hazard is reported. Compilers move a load out of
# its branch, so even a race may be harmless. A read that precedes a write follows it in reverse.
_TRIALS = {
    Hazard.RACE: tuple(
        Conditions(fill, reversed=way, probed=Hazard.RACE)
        for way in (False, True)
        for fill in _FILLS
    ),
    Hazard.LANE_RACE: tuple(Conditions(fill, probed=Hazard.LANE_RACE) for fill in _FILLS),
    Hazard.ORDER: (Conditions(reversed=True), Conditions(rotated=True)),
    Hazard.UNWRITTEN: _OTHER_FILLS,
    Hazard.ABSENT_SOURCE: _OTHER_FILLS,
    Hazard.RIVAL_STORES: (Conditions(probed=Hazard.RIVAL_STORES),),
    Hazard.GLOBAL_RACE: (Conditions(reversed=True),),
}
_SENTENCES = {
    Hazard.RACE: (
        "Threads race for shared memory at {}, so results depend on the order in which warps "
        "run. A barrier such as __syncthreads() may be missing."
    ),
    Hazard.BARRIER: (
        "Not all threads of a block reach the same barrier, at {}. On a GPU that is undefined, "
        "and may hang."
    ),
    Hazard.ABSENT_MEMBER: (
        "Not all threads that the mask names reach the warp operation at {}. On a GPU that is "
        "undefined, and may hang."
    ),
    Hazard.FLOAT_SUM: (
        "Floats are added atomically at {}. On a GPU the terms come in any order, so the sum can "
        "round differently in each run."
    ),
    Hazard.LANE_RACE: (
        "A thread reads shared memory that another of its warp has just written, at {}. A GPU may "
        "do the read first. A __syncwarp() or __syncthreads() may be missing."
    ),
    Hazard.RIVAL_STORES: (
        "Threads of a warp store different values at one address, at {}. A result depends on "
        "which of them is kept, and CUDA leaves that open."
    ),
    Hazard.ORDER: "A result depends on the order in which threads, warps or blocks run, at {}.",
    Hazard.GLOBAL_RACE: (
        "Threads race for global memory: results change when warps and blocks run in another "
        "order. A barrier or an atomic may be missing."
    ),
    Hazard.UNWRITTEN: (
        "A result depends on shared memory that nothing wrote, which is read at {}. On a GPU it "
        "holds whatever was left there."
    ),
    Hazard.ABSENT_SOURCE: (
        "A result depends on a shuffle from a thread that takes no part in it, at {}. On a GPU "
        "that value is undefined."
    ),
}
# A hazard that accounts for whatever the trials of these others would show.
_EXPLAINS = {Hazard.RACE: tuple(_TRIALS), Hazard.FLOAT_SUM: (Hazard.ORDER, Hazard.GLOBAL_RACE)}
# These can make bits vary in a kernel that works. The rest are faults.
_UNSTEADY = (Hazard.FLOAT_SUM, Hazard.LANE_RACE, Hazard.ORDER, Hazard.RIVAL_STORES)
_MOST_PLACES = 4


class Findings:
    """The hazards that one kernel's launches have shown so far."""

    def __init__(self) -> None:
        self._lines: dict[Hazard, frozenset[int]] = {}  # In the PTX.
        self._seen: Counter[Hashable] = Counter()
        self._lock = threading.Lock()

    def add(
        self,
        noted: NDArray[Any],
        site_lines: Sequence[int],
        shape: Hashable,
        differs: Callable[[Conditions], bool],
    ) -> None:
        """Take in a launch's notes. `differs` runs it again, and compares the results.

        `shape` is equal for launches that differ only in their data.
        """
        explained: set[Hazard] = set()
        for hazard in Hazard:
            column = noted[:, hazard]
            sites = (*np.flatnonzero(column), *(column[column > 0] - 1))
            lines = frozenset(site_lines[site] for site in sites)
            # With no atomic or flag to account for it, an order that matters shows a race.
            may_race = hazard == Hazard.GLOBAL_RACE and not noted[:, Hazard.ORDER].any()
            if hazard in explained or not (lines or may_race):
                continue
            is_known = hazard in self._lines and lines <= self._lines[hazard]
            if not is_known and hazard in _TRIALS:
                is_due = self._is_due((hazard, lines, shape))
                if not (is_due and any(map(differs, _TRIALS[hazard]))):
                    continue
            explained.update(_EXPLAINS.get(hazard, ()))
            with self._lock:
                self._lines[hazard] = lines | self._lines.get(hazard, frozenset())

    def _is_due(self, case: Hashable) -> bool:
        """Count a case. Trials take time, so only its 1st, 4th, 16th and so on get them."""
        with self._lock:
            self._seen[case] += 1
            count = self._seen[case]
        return count.bit_count() == 1 and count.bit_length() % 2 == 1

    def sentences(self, place: Callable[[int], str], *, faults: bool) -> tuple[str, ...]:
        """One for each hazard that is a fault, or is not. `place` puts a line of PTX in words."""
        with self._lock:
            found = sorted(self._lines.items())
        return tuple(
            _SENTENCES[hazard].format(listed([place(line) for line in sorted(lines)]))
            for hazard, lines in found
            if (hazard in _UNSTEADY) != faults
        )


def listed(places: Sequence[str]) -> str:
    """Places in the code as a phrase, such as "a.cu:3, a.cu:5 and a.cu:9"."""
    distinct = list(dict.fromkeys(places))
    if len(distinct) > _MOST_PLACES:
        distinct[_MOST_PLACES - 1 :] = [f"{len(distinct) - _MOST_PLACES + 1} more places"]
    *others, last = distinct or [""]
    return f"{', '.join(others)} and {last}" if others else last
