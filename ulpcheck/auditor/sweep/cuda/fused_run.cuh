// One thread's share of a fused sweep. Generated before it: REGIMES.

// The bits of four inputs or outputs. They are taken together, to share the cost of a call or a load.
struct Four {
    u32 at[4];

    INLINE bool operator==(const Four& o) const {
        return !((at[0] ^ o.at[0]) | (at[1] ^ o.at[1]) | (at[2] ^ o.at[2]) | (at[3] ^ o.at[3]));
    }
};

// A warp takes a tile of consecutive inputs, and each of its threads a run of every 32nd.
constexpr u32 TILE = 32 * RUN;

// The number of the first input of this thread's run. In scrambled order, a steadily growing error
// seldom sets a record.
INLINE u32 run_start(u32 warp, u32 tiles, u32 stride) {
    return u32(u64(warp) * stride % tiles) * TILE + threadIdx.x % 32;
}

struct Run {
    u32 origin, last;  // The ordinal of the sweep's first input, and the number of its last.
    u32 start;
    TallyBuffers all;     // Each holds the modes one after the other.
    const u32* outputs;   // The run's first output in the first mode, if they are in memory.

    INLINE u32 input(u32 j) const { return X::from_ordinal(origin + start + 32 * j); }
    INLINE u32 padded_input(u32 j) const { return X::from_ordinal(origin + min(start + 32 * j, last)); }

    INLINE TallyBuffers buffers(int mode) const {
        return {all.tally + u64(mode) * REGIMES * X::BINADES * COLUMNS,
                all.doubts + mode * REGIMES * DOUBT_WORDS, all.budgets + mode * REGIMES * 5};
    }
};

INLINE void sweep_run(const Run& run, int* misses);
