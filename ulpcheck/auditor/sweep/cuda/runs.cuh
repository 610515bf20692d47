// What the launches of a sweep by runs share. A thread has the same run in each of them.

// The place in the chunk of this thread's first input.
INLINE u32 run_first() {
    return thread_number() / 32 * (32 * RUN) + thread_number() % 32;
}

// Words that one launch leaves for the next, about this thread's run.
struct Notes {
    enum Name {
        TAG,          // The tag of all its inputs, or MIXED if no precheck may take it.
        DESCRIBED,    // Whether each input's own tag and key were written.
        LEAST, MOST,  // High words of the exact values' magnitudes.
        ANY, ALL,     // Of their high words, for the signs.
        RADIUS,       // The high word of their largest radius.
        // What the latest mode's outputs gave, as in BinadeErrors.
        LEAST_ERROR, MOST_ERROR, ANY_GOT, ALL_GOT, DIGEST_LOW, DIGEST_HIGH,
        ADDED  // Whether a precheck added them to the tally.
    };
    static constexpr u32 MIXED = ~0u;

    u32* words;

    INLINE u32& operator[](Name name) const {
        return words[name * gridDim.x * blockDim.x + thread_number()];
    }
};
