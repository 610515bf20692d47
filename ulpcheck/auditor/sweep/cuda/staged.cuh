// Judges a run input by input, from what `describe_at` wrote. The run starts at the input numbered
// `start`, which is at `first` in the chunk.

INLINE void judge_described(const TallyBuffers& buffers, u32 first, u32 start, u32 last,
                            const Result::Stored* outputs, const double* planes, u32 stride,
                            const u64* keys, const u32* tags, u32 limit_plane) {
    Budget budget;
    u32 regime = ~0u;
    judge_run(buffers, start, last, [&](u32 j) {
        const u32 at = first + 32 * j, tag = tags[at];
        if (tag >> TAG_REGIME_SHIFT != regime)
            budget = budget_of(buffers.budgets, regime = tag >> TAG_REGIME_SHIFT);
        if (limit_plane)
            for (int metric = 0; metric < 4; metric++)
                budget.limit[metric] = planes[(limit_plane + metric) * stride + at];
        const Word got = outputs[at];
        Verdict verdict = verdict_on(got, tag & TAG_SUBNORMAL, budget, [&](int pass) {
            const auto load = [&](const double* plane) {
                return Exact{plane[HI * stride + at], WIDE ? plane[LO * stride + at] : 0,
                             plane[RADIUS * stride + at], WIDE ? int(plane[SCALE * stride + at]) : 0};
            };
            // Two branches, since an address that depends on the pass would need a gather.
            if (!pass) return load(planes);
            const Exact flushed = load(planes + FLUSHED * stride);
            KEEP_BRANCH;
            return flushed;
        });
        // With no spare NaN, an unwritten output is a wrong class, and shows when it is run again.
        if (MARKER_IS_SPARE && got == MARKER && !(tag & TAG_MARKER)) verdict.events |= UNWRITTEN;
        return Entry{verdict, tag, digest_summand(keys[at], got)};
    });
}
