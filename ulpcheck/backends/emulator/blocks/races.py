"""Finds races in shared memory, and reads of what nothing wrote, as the accesses happen.

Shared memory is cut into pieces as small as the kernel's smallest access. Each piece has *stamps*
of its last write and reads: the time, the site, the kind of access and the thread. Two accesses by
different warps conflict if one changes the value and no barrier or signal lies between them.
That does not depend on which warp the emulator happened to run first.

Within a warp, only a read of another lane's write counts, with no warp operation between them.
The assembler may move such a read before the write, unless one of them is volatile.
"""

from enum import IntEnum

from ulpcheck.backends.emulator.blocks import record
from ulpcheck.backends.emulator.blocks.record import Hazard, Row, Word
from ulpcheck.backends.emulator.blocks.state import BlockState, element
from ulpcheck.backends.emulator.ir import Slot, Value

_KIND_SHIFT, _LANE_SHIFT, _SITE_SHIFT, _TIME_SHIFT = 5, 8, 13, 32
_WHOLE_WARP = 1 << 7  # The access cannot race with another lane's.


class Kind(IntEnum):
    """How an access may overlap with another warp's."""

    PLAIN = 0  # Not at all.
    STRONG = 1  # On purpose, as an atomic or a flag does. The outcome may depend on the order.
    COMMUTING = 3  # An atomic whose result is not used. Two of them give the same in any order.


def stamp(state: BlockState, site: int, kind: Kind, *, is_volatile: bool) -> Value:
    """The stamp of an access that the running warp makes now. A Piece adds the lane."""
    fixed = site << _SITE_SHIFT | kind << _KIND_SHIFT | (_WHOLE_WARP if is_volatile else 0)
    return state[Word.NOW] << _TIME_SHIFT | state[Word.WARP] | fixed


def site_of(stamp: Value) -> Value:
    return stamp.resize(_TIME_SHIFT).resize(64) >> _SITE_SHIFT


def _warp_of(stamp: Value) -> Value:
    return stamp & record.MAX_WARPS - 1


class Piece:
    """The stamps of one piece of shared memory, as an access with the stamp `own` finds them."""

    def __init__(
        self, state: BlockState, index: Value, own: Value, lane: Value, moved: Slot
    ) -> None:
        """`moved` is where the access has put its value, which a trial spoils if it races."""
        self._state, self._code, self._moved = state, state.code, moved
        self._own = own | lane.resize(64) << _LANE_SHIFT
        shadow, start = state.pointer(Word.SHADOW), index * record.SHADOW_WORDS
        self._write, self._read, self._other_read = (
            element(shadow, start + word, "i64") for word in range(record.SHADOW_WORDS)
        )

    def read(self) -> None:
        with self._code.when(self._is_unwritten(), rare=True):
            self._state.note(Hazard.UNWRITTEN, site_of(self._own))
        self._check(self._write, spoils=True)
        written = self._write.get()
        may_move = ((written | self._own) & _WHOLE_WARP).test("eq", 0)
        with self._code.when(self._is_by_other_lane(written) & may_move, rare=True):
            self._state.note(Hazard.LANE_RACE, site_of(self._own), site_of(written))
            self._spoil(Hazard.LANE_RACE)
        self._add_reader()

    def write(self, changes: Value) -> None:
        """Many kernels let every warp store the same value, so only a change can conflict."""
        changes |= self._is_unwritten()
        with self._code.when(changes):
            for slot in (self._write, self._read, self._other_read):
                self._check(slot, spoils=slot is self._write)
        # After a repeated store this warp may read the value, whenever the first store happens.
        last = self._write.get()
        is_writer = changes | self._is_recent(last)
        own = self._is_by_other_lane(last).select(self._own | _WHOLE_WARP, self._own)
        self._write.set(is_writer.select(own, last))
        with self._code.when(~is_writer):
            self._add_reader()

    def _is_unwritten(self) -> Value:
        return (self._write.get() >> _TIME_SHIFT).test("ult", self._state[Word.STARTED])

    def _is_recent(self, other: Value) -> Value:
        """Whether nothing has synchronised this warp with an access since it was made."""
        state, warp, time = self._state, _warp_of(self._own), other >> _TIME_SHIFT
        known = state.entry(warp + Row.WARP_CLOCKS, _warp_of(other)).get().resize(64)
        return time.test("uge", known) & time.test("uge", state[Word.STARTED])

    def _is_unordered(self, other: Value) -> Value:
        return self._is_recent(other) & _warp_of(other ^ self._own).test("ne", 0)

    def _is_by_other_lane(self, other: Value) -> Value:
        apart = other ^ self._own
        is_neighbour = _warp_of(apart).test("eq", 0) & (apart >> _LANE_SHIFT & 31).test("ne", 0)
        return is_neighbour & self._is_recent(other)

    def _spoil(self, hazard: Hazard) -> None:
        with self._code.when(self._state[Word.PROBED].test("eq", hazard)):
            self._moved.set(self._state.undefined(self._moved.element))

    def _check(self, slot: Slot, *, spoils: bool) -> None:
        code, other = self._code, slot.get()
        with code.when(self._is_unordered(other), rare=True):
            kinds = [each >> _KIND_SHIFT & 3 for each in (self._own, other)]
            are_plain = (kinds[0] | kinds[1]).test("eq", Kind.PLAIN)
            commute = (kinds[0] & kinds[1]).test("eq", Kind.COMMUTING)
            for hazard, holds in ((Hazard.RACE, are_plain), (Hazard.ORDER, ~are_plain & ~commute)):
                with code.when(holds):
                    self._state.note(hazard, site_of(self._own), site_of(other))
                    if spoils and hazard == Hazard.RACE:
                        self._spoil(hazard)

    def _add_reader(self) -> None:
        last = self._read.get()
        is_same_warp = _warp_of(last).test("eq", _warp_of(self._own))
        self._other_read.set(is_same_warp.select(self._other_read.get(), last))
        self._read.set(self._own)
