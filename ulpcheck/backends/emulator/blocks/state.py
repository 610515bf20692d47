"""Emits the code that reads and writes the block record."""

from collections.abc import Callable

from ulpcheck.backends.emulator.blocks import record
from ulpcheck.backends.emulator.blocks.record import Barrier, Hazard, Row, Word
from ulpcheck.backends.emulator.ir import Code, Slot, Value, ValueOrNumber


def element(base: Value, index: Value | int, kind: str, lanes: int = 1) -> Slot:
    """The variable that starts `index` numbers of type `kind` after a pointer."""
    at = index if isinstance(index, Value) else f"i64 {index}"
    pointer = base.code.pure(f"getelementptr {kind}, {base}, {at}", "ptr")
    return Slot(base.code, pointer.text, kind, lanes)


class BlockState:
    """The block record, in a function that has it as its argument `%block`."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self._base = Value(code, "%block", "ptr")

    def __getitem__(self, word: int) -> Value:
        return element(self._base, word, "i64").get()

    def __setitem__(self, word: int, value: ValueOrNumber) -> None:
        element(self._base, word, "i64").set(value)

    def pointer(self, word: Word) -> Value:
        return self[word].cast("inttoptr", "ptr")

    def barrier(self, number: Value, word: Barrier) -> Slot:
        index = number * len(Barrier) + (record.FIRST_BARRIER_WORD + word)
        return element(self._base, index, "i64")

    def row(self, row: Value | int) -> Slot:
        start = (row * record.ROW_WORDS + record.FIRST_ROW_WORD) * 2
        return element(self._base, start, "i32", record.MAX_WARPS)

    def entry(self, row: Value | int, warp: Value) -> Slot:
        """One warp's number in a row."""
        return element(Value(self.code, self.row(row).pointer, "ptr"), warp, "i32")

    def warp_bit(self) -> Value:
        return self.code.constant(1, "i64") << self[Word.WARP]

    def undefined(self, kind: str) -> Value:
        """What stands for an undefined value of an integer type."""
        return (self[Word.FILL] * 0x0101010101010101).resize(int(kind[1:]))

    def note(self, hazard: Hazard, site: Value | int, other: Value | None = None) -> None:
        """Record a hazard at a site. `other` is the second site, if two take part."""
        cell = element(self.pointer(Word.HAZARDS), site * len(Hazard) + hazard, "i64")
        cell.set((other or site) + 1)

    def publish(self, clock: Value | int) -> None:
        """Put all that the running warp has done, and all that it comes after, into a clock.

        A clock has a time for each warp. It comes after that warp's accesses before that time.
        """
        warp, now = self[Word.WARP], self[Word.NOW] + 1
        self[Word.NOW] = now
        is_own = self.code.vector(range(record.MAX_WARPS), "i32").test("eq", warp.resize(32))
        own = is_own.select(now.resize(32), self.row(warp + Row.WARP_CLOCKS).get())
        self.merge(clock, own)

    def gather_lanes(self) -> None:
        """The running warp's lanes synchronise, so each comes after all that the others did."""
        self[Word.NOW] = now = self[Word.NOW] + 1
        self.entry(self[Word.WARP] + Row.WARP_CLOCKS, self[Word.WARP]).set(now.resize(32))

    def merge(self, clock: Value | int, times: Value) -> None:
        row = self.row(clock)
        row.set(self.code.intrinsic("umax", row.get(), times))

    def call(self, name: str, body: Callable[..., None], *arguments: Value) -> None:
        """Call a function that returns nothing. `body(state, *arguments)` emits it, once."""
        if name not in self.code.shared:
            code = Code(self.code.host, self.code.shared)
            inputs = [Value(code, f"%a{n}", x.element, x.lanes) for n, x in enumerate(arguments)]
            body(BlockState(code), *inputs)
            code.emit("ret void")
            listed = ", ".join(["ptr %launch, ptr %block", *map(str, inputs)])
            code.shared[name] = code.define(f"internal void @{name}({listed}) noinline nounwind")
        listed = ", ".join(["ptr %launch, ptr %block", *map(str, arguments)])
        self.code.emit(f"call void @{name}({listed})")
