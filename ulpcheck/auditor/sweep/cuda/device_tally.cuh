// Adds verdicts to a tally. A thread judges a run: RUN inputs whose numbers are 32 apart.
//
// A tally has a row for each cell: the counts, then the witnesses. A witness is a rank in the top
// word and an input's number, inverted, in the other, so that the largest wins and ties go to the
// first input whatever the order of the threads.

constexpr int COLUMNS = COUNT_COLUMNS + WITNESS_COLUMNS;
constexpr int QUEUE_WORDS = 1 + MOST_DOUBTS + DOUBT_SAMPLE, DOUBT_WORDS = 2 * QUEUE_WORDS;

struct TallyBuffers {
    u64* tally;
    // Two queues for each regime, the second for suspects. A queue is its length, its first
    // MOST_DOUBTS doubts, and DOUBT_SAMPLE slots that each keep the doubt with the largest hash.
    u32* doubts;
    const double* budgets;

    INLINE u64* row(u32 tag) const { return tally + u64(tag & TAG_CELL) * COLUMNS; }
};

INLINE u64 witness(u32 rank, u32 number) { return u64(rank) << 32 | ~number; }

// Other threads raise it meanwhile. A stale value only costs time.
INLINE u64 record(const u64* row, int column) {
    return static_cast<const volatile u64*>(row)[COUNT_COLUMNS + column];
}

INLINE void challenge(u64* row, int column, u64 entry) {
    if (entry > record(row, column)) atomicMax(row + COUNT_COLUMNS + column, entry);
}

INLINE void add_counts(u64* row, u32 inputs, u32 failing, u64 digest) {
#if ON_GPU && __CUDA_ARCH__ >= 800
    // A warp nearly always adds to one row, and atomics on one address take turns.
    const u32 lanes = __activemask();
    int same;
    __match_all_sync(lanes, u64(row), &same);
    if (same) {
        const u32 both = __reduce_add_sync(lanes, inputs | failing << 16);
        inputs = both & 0xffff;
        failing = both >> 16;
        digest = __reduce_add_sync(lanes, u32(digest) & 0xffff) +
                 (u64(__reduce_add_sync(lanes, u32(digest) >> 16)) << 16) +
                 (u64(__reduce_add_sync(lanes, u32(digest >> 32))) << 32);
        if (threadIdx.x % 32 != __ffs(lanes) - 1) return;
    }
#endif
    atomicAdd(row + COUNT_INPUTS, u64(inputs));
    atomicAdd(row + COUNT_DIGEST, digest);
    if (failing) atomicAdd(row + COUNT_FAILING, u64(failing));
}

INLINE void add_failing_ends(u64* row, u32 first, u32 last) {
    challenge(row, WITNESS_FIRST_FAILING, witness(1, first));
    challenge(row, WITNESS_LAST_FAILING, witness(1, ~last));
}

INLINE void add_doubt(const TallyBuffers& buffers, u32 tag, bool suspect, u32 number) {
    u32* own = buffers.doubts + (tag >> TAG_REGIME_SHIFT) * DOUBT_WORDS + suspect * QUEUE_WORDS;
    const volatile u32* seen = own;
    if (seen[0] < MOST_DOUBTS) {
        const u32 at = atomicAdd(own, 1);
        if (at < MOST_DOUBTS) own[1 + at] = number;
    }
    const u32 hash = number * DOUBT_HASH, slot = 1 + MOST_DOUBTS + mix(number) % DOUBT_SAMPLE;
    if (hash > seen[slot]) atomicMax(own + slot, hash);
}

// Sums up consecutive inputs that share a tag and their events, in registers, until either changes.
struct RunAccumulator {
    u32 tag, events, first, inputs, failing, first_failing, last_failing;
    u32 rank[5], best[5];  // By metric, and then among the failing.
    u64 digest;

    INLINE void open(u32 new_tag, u32 new_events, u32 number) {
        tag = new_tag, events = new_events, first = number;
        inputs = failing = 0;
        digest = 0;
        for (int i = 0; i < 5; i++) rank[i] = 0;
    }

    INLINE void add(const Verdict& verdict, u32 number, u64 summand) {
        inputs++;
        digest += summand;
        for (int i = 0; i < 5; i++) {
            u32 entry = i < 4 ? verdict.key[i] + 1 : verdict.key[ULP] + 1;
            if (i == 4 && events & WRONG_CLASS) entry = WRONG_CLASS_RANK;
            const bool wins = (i < 4 ? verdict.numeric : verdict.failing) && entry > rank[i];
            rank[i] = wins ? entry : rank[i];
            best[i] = wins ? number : best[i];
        }
        first_failing = failing ? first_failing : number;
        last_failing = verdict.failing ? number : last_failing;
        failing += verdict.failing;
    }

    INLINE void close(const TallyBuffers& buffers) const {
        u64* row = buffers.row(tag);
        add_counts(row, inputs, failing, digest);
        for (int i = 0; i < 5; i++)
            if (rank[i]) challenge(row, i < 4 ? i : WITNESS_FAILING, witness(rank[i], best[i]));
        if (failing) add_failing_ends(row, first_failing, last_failing);
#pragma unroll 1
        for (u32 left = events; left; left &= left - 1) {
            const int which = __ffs(left) - 1;
            atomicAdd(row + COUNT_NAN_FOR_NUMBER + which, u64(inputs));
            if (WITNESS_NAN_FOR_NUMBER + which < WITNESS_COLUMNS)
                challenge(row, WITNESS_NAN_FOR_NUMBER + which, witness(1, first));
        }
    }
};

struct Entry {
    Verdict verdict;
    u32 tag;
    u64 summand;
};

// `entry_of(j)` judges the run's input j. No number is above `last`.
template <typename Judge>
INLINE void judge_run(const TallyBuffers& buffers, u32 start, u32 last, Judge entry_of) {
    RunAccumulator run = {};
    // One more turn than there are inputs, so that the code that closes an accumulator is there once.
#pragma unroll 1
    for (u32 j = 0; j <= RUN; j++) {
        const u32 number = start + 32 * j;
        const bool live = j < RUN && number <= last;
        // The emulator needs no masks while all lanes go one way. So there a thread goes on through
        // the chunk's padding, and leaves it out of the count.
        const bool goes_on = ON_GPU ? live : j < RUN;
        Entry entry = {};
        if (goes_on) entry = entry_of(j);
        const bool changed = !live || entry.tag != run.tag || entry.verdict.events != run.events;
        if (changed && run.inputs) run.close(buffers);
        if (!goes_on) break;
        if (changed || j == 0) run.open(entry.tag, entry.verdict.events, number);
        run.add(entry.verdict, number, entry.summand);
        if (!live) run.inputs = run.events = 0;
        if (run.events & DOUBTFUL) add_doubt(buffers, entry.tag, run.events & SUSPECT, number);
    }
}
