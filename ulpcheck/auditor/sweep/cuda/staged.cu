// Judges one mode's outputs for a chunk, from what `describe` wrote. It serves every kernel that
// has this result dtype.

extern "C" __global__ void __launch_bounds__(128)
    judge(const u64* cursor, u32 last, const Result::Stored* outputs, const double* planes,
          u32 stride, const u64* keys, const u32* tags, u32 limit_plane, u64* tally, u32* doubts,
          const double* budgets) {
    const TallyBuffers buffers = {tally, doubts, budgets};
    stride = aligned(stride);
    const u32 thread = thread_number(), first = thread / 32 * (32 * RUN) + thread % 32;
    const u32 start = u32(cursor[1]) + first;
#if PRECHECK
    u32 any = 0, all = ~0u;
    const auto find_extremes = [&](auto& targets, auto& errors) {
#pragma unroll 1
        for (u32 j = 0; j < RUN; j++) {
            const u32 at = first + 32 * j;
            any |= tags[at], all &= tags[at];
            const Exact exact = {planes[HI * stride + at], 0, planes[RADIUS * stride + at], 0};
            errors.add(targets.add(exact), outputs[at], keys[at]);
        }
    };
    BinadeTargets binade;
    BinadeErrors in_binade;
    find_extremes(binade, in_binade);
    if (any == all && !(any & TAG_SUBNORMAL) && start + 32 * (RUN - 1) <= last) {
        if (add_run(buffers, any, start, binade.targets(), in_binade.errors(binade))) return;
        Targets targets;
        Errors errors;
        errors.count_against(budgets + 5 * (any >> TAG_REGIME_SHIFT));
        find_extremes(targets, errors);
        if (add_run(buffers, any, start, targets, errors)) return;
    }
#endif
    judge_described(buffers, first, start, last, outputs, planes, stride, keys, tags, limit_plane);
}
