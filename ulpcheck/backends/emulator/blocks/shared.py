"""Loads and stores in shared memory. They go lane by lane, and races.py watches each."""

from ulpcheck.backends.emulator.blocks import races
from ulpcheck.backends.emulator.blocks.record import Hazard, Row, Word
from ulpcheck.backends.emulator.blocks.state import BlockState, element
from ulpcheck.backends.emulator.blocks.survey import Survey
from ulpcheck.backends.emulator.ir import Code, Slot, Value
from ulpcheck.backends.emulator.memory import Access, Memory, region_field
from ulpcheck.ptx import layout
from ulpcheck.ptx.flatten import FlatKernel
from ulpcheck.ptx.layout import Region

_MOST_BYTES = 32  # What one lane moves at once.
_PASS_BYTES = 128  # What an H100's shared memory takes in at once.


class BlockMemory(Memory):
    """The memory of one warp of a block."""

    def __init__(self, code: Code, kernel: FlatKernel, survey: Survey) -> None:
        super().__init__(code, kernel)
        self.state = BlockState(code)
        self._survey = survey
        self.windows["shared"] = self.shared
        # Offsets and values pass to the functions below through these, a row for each element.
        self._offsets = code.slot("i32", code.lanes)
        self._values = Value(code, code.slot("i8", _MOST_BYTES * code.lanes).pointer, "ptr")

    def local_frame(self) -> Value:
        size = self.kernel.local_bytes * self.code.lanes
        return super().local_frame() + self.state[Word.WARP] * size

    def lanes_reversed(self) -> Value:
        return self.state[Word.REVERSED].test("ne", 0)

    def uniform(self, access: Access, address: Value, values: list[Value]) -> list[Value]:
        """As for any memory, but it notes lanes that store different values."""
        state, kept = self.state, []
        last = 31 - self.code.intrinsic("ctlz", access.mask, extra=["i1 true"])
        for value in values:
            agree, first = access.common(value)
            with self.code.when(~agree, rare=True):
                state.note(Hazard.RIVAL_STORES, self._survey.sites[access.line])
            is_probed = state[Word.PROBED].test("eq", Hazard.RIVAL_STORES)
            kept.append(is_probed.select(value.lane(last), first))
        return super().uniform(access, address, kept)

    def shared(self, access: Access, offsets: Value, values: list[Value]) -> list[Value]:
        code = self.code
        limit = region_field(code, layout.SHARED_REGION, Region.READABLE)
        misaligned = (offsets & access.size - 1).test("ne", 0)
        access.check(offsets.test("uge", limit) | (offsets + access.size).test("ugt", limit))
        access.check(misaligned)
        rows = [
            element(self._values, index * code.lanes, access.element, code.lanes)
            for index in range(access.count)
        ]
        for row, value in zip(rows, values, strict=False):
            row.set(value)
        # Where all lanes load from one address, the first does so for all.
        is_single = offsets.lanes == 1 and not values
        mask = access.mask & -access.mask if is_single else access.mask
        is_strong = access.is_strong and self._survey.has_signals
        kind = races.Kind.STRONG if is_strong else races.Kind.PLAIN
        self._each_lane("store" if values else "load", access, mask, offsets, kind)
        if is_strong:
            self._signal(sends=access.write, receives=not access.write)
        if is_single:
            starts = (Value(code, row.pointer, "ptr") for row in rows)
            return [element(start, access.first_lane, access.element).get() for start in starts]
        return [row.get().frozen() for row in rows if not values]

    def after_atomic(self, access: Access, addresses: Value, *, commutes: bool) -> None:
        if not commutes:
            self.state.note(Hazard.ORDER, self._survey.sites[access.line])
        offsets = addresses - layout.WINDOWS["shared"]
        mask = offsets.test("ule", layout.OFFSET_MASK).pack() & access.mask
        kind = races.Kind.COMMUTING if commutes else races.Kind.STRONG
        with self.code.when(mask.test("ne", 0)):
            self._each_lane("atomic", access, mask, offsets, kind)
        if self._survey.has_signals:
            self._signal(sends=True, receives=not commutes)

    def after_flag(self, access: Access) -> None:
        if not access.write:
            self.state.note(Hazard.ORDER, self._survey.sites[access.line])
        if self._survey.has_signals:
            self._signal(sends=access.write, receives=not access.write)

    def after_float_sum(self, access: Access, old: Value) -> None:
        # A sum that only ever adds to zero has one term, and so has no order.
        has_terms = ~access.everywhere((old << 1).test("eq", 0))
        with self.code.when(has_terms):
            self.state.note(Hazard.FLOAT_SUM, self._survey.sites[access.line])

    def _signal(self, *, sends: bool, receives: bool) -> None:
        """A warp that reads a flag comes after all that others did before they set one."""
        state = self.state
        if sends:
            state.publish(Row.SIGNAL_CLOCK)
        if receives:
            state.merge(state[Word.WARP] + Row.WARP_CLOCKS, state.row(Row.SIGNAL_CLOCK).get())

    def _each_lane(
        self, how: str, access: Access, mask: Value, offsets: Value, kind: races.Kind
    ) -> None:
        self._offsets.set(offsets.resize(32))
        site, is_volatile = self._survey.sites[access.line], access.is_strong or how == "atomic"
        stamp = races.stamp(self.state, site, kind, is_volatile=is_volatile)
        arguments = (Value(self.code, self._offsets.pointer, "ptr"), self._values, mask, stamp)
        # After a butterfly the lanes agree but for rounding, and Triton has them all store.
        notes_rivals = how == "store" and access.line not in self._survey.butterfly_stores
        mover = _Mover(how, access.width, access.count, self._survey.piece_bytes, notes_rivals)
        name = f"shared.{how}.{access.width}.{access.count}.{notes_rivals:d}"
        self.state.call(name, mover.emit, *arguments)


class _Mover:
    """Emits the function that makes one kind of access, for each lane of a mask."""

    def __init__(
        self, how: str, width: int, count: int, piece_bytes: int, notes_rivals: bool
    ) -> None:
        self._how, self._count, self._notes_rivals = how, count, notes_rivals
        self._kind, self._bytes, self._piece_bytes = f"i{width}", width // 8, piece_bytes

    def emit(
        self, state: BlockState, offsets: Value, values: Value, mask: Value, stamp: Value
    ) -> None:
        code = state.code
        host = region_field(code, layout.SHARED_REGION, Region.HOST).cast("inttoptr", "ptr")
        elements = code.constant((1 << self._count) - 1, "i32")

        def places(lane: Value, index: Value) -> tuple[Value, Slot, Slot]:
            """An element's offset, its place in shared memory, and its place in `values`."""
            offset = (element(offsets, lane, "i32").get() + index * self._bytes).resize(64)
            memory = Slot(code, element(host, offset, "i8").pointer, self._kind, 1)
            return offset, memory, element(values, index * code.lanes + lane, self._kind)

        def watch(offset: Value, lane: Value, moved: Slot, changes: Value) -> None:
            first = offset >> self._piece_bytes.bit_length() - 1
            pieces = code.constant((1 << self._bytes // self._piece_bytes) - 1, "i32")
            with code.each_lane(pieces) as index:
                piece = races.Piece(state, first + index.resize(64), stamp, lane, moved)
                if self._how != "store":
                    piece.read()
                if self._how != "load":
                    piece.write(changes)

        if self._how != "store":
            with code.each_lane(mask) as lane, code.each_lane(elements) as index:
                offset, memory, own = places(lane, index)
                if self._how == "load":
                    own.set(memory.get())
                watch(offset, lane, own, code.constant(1, "i1"))
            return
        # Lanes may store at one address, so only the value that stays there counts as a change.
        before = Value(code, code.slot(self._kind, self._count * code.lanes).pointer, "ptr")
        with code.each_lane(mask) as lane, code.each_lane(elements) as index:
            element(before, index * code.lanes + lane, self._kind).set(places(lane, index)[1].get())
        # An H100 stores in passes over the lanes, and in each pass the lowest lane wins.
        flip = min(_PASS_BYTES // (self._count * self._bytes), code.lanes) - 1
        turns = mask.unpack().shuffle([lane ^ flip for lane in range(code.lanes)]).pack()
        is_probed = state[Word.PROBED].test("eq", Hazard.RIVAL_STORES)
        with code.each_lane(turns, is_probed) as turn, code.each_lane(elements) as index:
            _, memory, own = places(turn ^ flip, index)
            memory.set(own.get())
        with code.each_lane(mask) as lane, code.each_lane(elements) as index:
            offset, memory, own = places(lane, index)
            old, new = element(before, index * code.lanes + lane, self._kind).get(), memory.get()
            watch(offset, lane, memory, old.test("ne", new))
            if self._notes_rivals:
                with code.when(new.test("ne", own.get()), rare=True):
                    state.note(Hazard.RIVAL_STORES, races.site_of(stamp))
