"""Finds races in shared memory, and reads of what nothing wrote, as the accesses happen.

Shared memory is cut into pieces as small as the kernel's smallest access. Each piece has *stamps*
of its last write and reads: the time, the site, the kind of access and the warp. Two accesses by
different warps conflict if one changes the value and no barrier or signal lies between them.
That does not depend on which warp the emulator happened to run first.
"""

from enum import IntEnum

from ulpcheck.backends.emulator.blocks import record
from ulpcheck.backends.emulator.blocks.record import Hazard, Row, Word
from ulpcheck.backends.emulator.blocks.state import BlockState, element
from ulpcheck.backends.emulator.ir import Slot, Value

_KIND_SHIFT, _SITE_SHIFT, _TIME_SHIFT = 5, 8, 32


class Kind(IntEnum):
    """How an access may overlap with another warp's."""

    PLAIN = 0  # Not at all.
    STRONG = 1  # On purpose, as an atomic or a flag does. The outcome may depend on the order.
    COMMUTING = 3  # An atomic whose result is not used. Two of them give the same in any order.


def stamp(state: BlockState, site: int, kind: Kind) -> Value:
    """The stamp of an access that the running warp makes now."""
    fixed = site << _SITE_SHIFT | kind << _KIND_SHIFT
    return state[Word.NOW] << _TIME_SHIFT | state[Word.WARP] | fixed


def site_of(stamp: Value) -> Value:
    return stamp.resize(_TIME_SHIFT).resize(64) >> _SITE_SHIFT


def _warp_of(stamp: Value) -> Value:
    return stamp & record.MAX_WARPS - 1


class Piece:
    """The stamps of one piece of shared memory, as an access with the stamp `own` finds them."""

    def __init__(self, state: BlockState, index: Value, own: Value) -> None:
        self._state, self._code, self._own = state, state.code, own
        shadow, start = state.pointer(Word.SHADOW), index * record.SHADOW_WORDS
        self._write, self._read, self._other_read = (
            element(shadow, start + word, "i64") for word in range(record.SHADOW_WORDS)
        )

    def read(self) -> None:
        with self._code.when(self._is_unwritten(), rare=True):
            self._state.note(Hazard.UNWRITTEN, site_of(self._own))
        self._check(self._write)
        self._add_reader()

    def write(self, changes: Value) -> None:
        """Many kernels let every warp store the same value, so only a change can conflict."""
        changes |= self._is_unwritten()
        with self._code.when(changes):
            for slot in (self._write, self._read, self._other_read):
                self._check(slot)
        # After a repeated store this warp may read the value, whenever the first store happens.
        is_writer = changes | self._is_unordered(self._write.get())
        self._write.set(is_writer.select(self._own, self._write.get()))
        with self._code.when(~is_writer):
            self._add_reader()

    def _is_unwritten(self) -> Value:
        return (self._write.get() >> _TIME_SHIFT).test("ult", self._state[Word.STARTED])

    def _is_unordered(self, other: Value) -> Value:
        state, warp, time = self._state, _warp_of(self._own), other >> _TIME_SHIFT
        known = state.entry(warp + Row.WARP_CLOCKS, _warp_of(other)).get().resize(64)
        is_recent = time.test("uge", known) & time.test("uge", state[Word.STARTED])
        return is_recent & _warp_of(other).test("ne", warp)

    def _check(self, slot: Slot) -> None:
        code, other = self._code, slot.get()
        with code.when(self._is_unordered(other), rare=True):
            kinds = [each >> _KIND_SHIFT & 3 for each in (self._own, other)]
            are_plain = (kinds[0] | kinds[1]).test("eq", Kind.PLAIN)
            commute = (kinds[0] & kinds[1]).test("eq", Kind.COMMUTING)
            for hazard, holds in ((Hazard.RACE, are_plain), (Hazard.ORDER, ~are_plain & ~commute)):
                with code.when(holds):
                    self._state.note(hazard, site_of(self._own), site_of(other))

    def _add_reader(self) -> None:
        last = self._read.get()
        is_same_warp = _warp_of(last).test("eq", _warp_of(self._own))
        self._other_read.set(is_same_warp.select(self._other_read.get(), last))
        self._read.set(self._own)
