"""A block's 16 barriers. As on the GPU they count warps, and one that has ended has arrived."""

from ulpcheck.backends.emulator.blocks import record
from ulpcheck.backends.emulator.blocks.record import Barrier, Hazard, Row, Word
from ulpcheck.backends.emulator.blocks.state import BlockState
from ulpcheck.backends.emulator.ir import Value


def join(state: BlockState, number: Value, words: dict[Barrier, Value]) -> None:
    """Count some lanes in at a barrier. `words` has each word from EXPECTED on, but WAITING."""

    def body(state: BlockState, number: Value, *values: Value) -> None:
        given = dict(zip(words, values, strict=True))
        site, earlier = given[Barrier.SITE], state.barrier(number, Barrier.SITE).get()
        apart = site.test("ne", earlier) & site.test("ne", 0) & earlier.test("ne", 0)
        with state.code.when(apart, rare=True):
            state.note(Hazard.BARRIER, earlier - 1, site - 1)
        for word, value in given.items():
            slot = state.barrier(number, word)
            is_total = word in (Barrier.THREADS, Barrier.VOTES)
            slot.set(slot.get() + value if is_total else value)

    state.call("barrier.join", body, number, *words.values())


def arrive(state: BlockState, number: Value, *, waits: bool) -> None:
    """The running warp arrives at a barrier that all its lanes have joined."""

    def body(state: BlockState, number: Value) -> None:
        state.publish(number + Row.BARRIER_CLOCKS)
        arrived, waiting = (state.barrier(number, x) for x in (Barrier.ARRIVED, Barrier.WAITING))
        arrived.set(arrived.get() + 1)
        state[Word.BUSY] |= state.code.constant(1, "i64") << number
        if waits:
            waiting.set(waiting.get() | state.warp_bit())
            state[Word.READY] &= ~state.warp_bit()
        state.call("barrier.release", _release_if_complete, number)

    state.call(f"barrier.arrive.{waits:d}", body, number)


def end_warp(state: BlockState) -> None:
    """The running warp has ended, which may be all that a barrier was waiting for."""
    for word in (Word.LIVE, Word.READY):
        state[word] &= ~state.warp_bit()
    state.publish(Row.ENDED_CLOCK)
    busy = state[Word.BUSY]
    with state.code.when(busy.test("ne", 0)), state.code.each_lane(busy) as number:
        state.call("barrier.release", _release_if_complete, number.resize(64))


def clear(state: BlockState, number: Value) -> None:
    for word in Barrier:
        state.barrier(number, word).set(0)
    state[Word.BUSY] &= ~(state.code.constant(1, "i64") << number)


def _release_if_complete(state: BlockState, number: Value) -> None:
    code = state.code
    words = {word: state.barrier(number, word).get() for word in Barrier}
    expected, waiting = words[Barrier.EXPECTED], words[Barrier.WAITING]
    is_for_all = expected.test("eq", 0) | expected.test("eq", state[Word.WARPS])
    all_wait = is_for_all & waiting.test("eq", state[Word.LIVE])
    enough = expected.test("ne", 0) & words[Barrier.ARRIVED].test("uge", expected)
    with code.when(all_wait | enough):
        with code.when((state[Word.SKIPPED] & words[Barrier.SITE_BIT]).test("ne", 0), rare=True):
            state.note(Hazard.BARRIER, words[Barrier.SITE] - 1)
        clock = number + Row.BARRIER_CLOCKS
        state.merge(clock, all_wait.select(state.row(Row.ENDED_CLOCK).get(), 0))
        times = state.row(clock).get()
        state.row(clock).set(0)
        with code.when(waiting.test("ne", 0)), code.each_lane(waiting) as warp:
            state.merge(warp.resize(64) + Row.WARP_CLOCKS, times)
        released = waiting.resize(record.MAX_WARPS).unpack()
        for row, word in ((Row.THREADS, Barrier.THREADS), (Row.VOTES, Barrier.VOTES)):
            state.row(row).set(released.select(words[word].resize(32), state.row(row).get()))
        state[Word.READY] |= waiting
        clear(state, number)
