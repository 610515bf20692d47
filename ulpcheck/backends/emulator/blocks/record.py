"""The block record: what Python and the translated code know of the block that is running."""

from enum import IntEnum

WARP_SIZE = 32
MAX_WARPS = 32
BARRIERS = 16


class Word(IntEnum):
    """The 64-bit words at the start of the record. Python sets those before BLOCK_INDEX."""

    GRID = 0  # Three words: x, y and z.
    BLOCK = 3  # Three words.
    DYNAMIC_BYTES = 6
    FILL = 7  # The byte that undefined values are made of.
    REVERSED = 8  # Whether blocks, warps and the lanes of an atomic take their turns backward.
    ROTATED = 9  # Whether blocks and warps start from the middle one.
    PROBED = 10  # The Hazard whose effect a trial brings out, or -1. See hazards.Conditions.
    THREADS = 11  # Points to each warp's %tid.x, %tid.y and %tid.z.
    FRAMES = 12  # Points to what each warp keeps while it waits.
    SHADOW = 13  # Points to the last accesses to each piece of shared memory.
    HAZARDS = 14  # Points to a row for each site, with a column for each Hazard.
    BLOCK_INDEX = 15  # Three words.
    WARP = 18  # The one that is running.
    WARPS = 19  # How many there are.
    LIVE = 20  # A bit for each warp that has not ended.
    READY = 21  # A bit for each warp that can run.
    BUSY = 22  # A bit for each barrier at which a warp has arrived.
    SKIPPED = 23  # A bit for each barrier instruction that a thread has gone past for good.
    LOOPED = 24  # The steps that the block has spent in loops.
    NOW = 25  # The time, which advances whenever a warp synchronises.
    STARTED = 26  # The time at which the block began.


class Barrier(IntEnum):
    """The words that describe one of a block's barriers."""

    ARRIVED = 0  # How many warps.
    EXPECTED = 1  # How many warps release it, or 0 for all that have not ended.
    WAITING = 2  # A bit for each warp.
    SITE = 3  # One more than the site that all threads must be at, or 0 if any will do.
    SITE_BIT = 4  # That instruction's bit in Word.SKIPPED.
    THREADS = 5
    VOTES = 6  # How many threads of a reducing barrier gave true.
    LINE = 7  # In the PTX.


class Row(IntEnum):
    """The rows that follow the barriers. Each has a 32-bit number for each warp."""

    WARP_CLOCKS = 0
    BARRIER_CLOCKS = MAX_WARPS
    ENDED_CLOCK = MAX_WARPS + BARRIERS
    SIGNAL_CLOCK = ENDED_CLOCK + 1
    THREADS = ENDED_CLOCK + 2  # These two are the totals of the barrier that a warp last left.
    VOTES = ENDED_CLOCK + 3


class Hazard(IntEnum):
    """What the code notes at a site, which is one line of PTX."""

    RACE = 0
    BARRIER = 1
    ABSENT_MEMBER = 2
    FLOAT_SUM = 3
    LANE_RACE = 4
    ORDER = 5
    UNWRITTEN = 6
    ABSENT_SOURCE = 7
    RIVAL_STORES = 8
    GLOBAL_RACE = 9  # Global memory is not watched, so this is never noted. Only a trial shows it.


FIRST_BARRIER_WORD = 32
FIRST_ROW_WORD = FIRST_BARRIER_WORD + BARRIERS * len(Barrier)
ROW_WORDS = MAX_WARPS // 2
RECORD_WORDS = FIRST_ROW_WORD + (max(Row) + 1) * ROW_WORDS
# The last write to a piece of shared memory, and the last reads by two different warps.
SHADOW_WORDS = 3
# The size of the widest vector, which LLVM takes to be aligned.
ALIGNMENT = 8 * WARP_SIZE
