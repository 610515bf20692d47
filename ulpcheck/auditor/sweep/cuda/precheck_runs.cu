// Adds each run of one mode's outputs that a precheck can settle, from what describe_runs.cu wrote.
// It serves every kernel.

// True if `own` is, and maybe if it is for another thread of the emulator's vector. The emulator
// sees that the answer is the same in every lane, so the code that it guards needs no masks.
INLINE bool in_any_lane(bool own, volatile u32* scratch) {
    *scratch = 0;
    if (own) *scratch = 1;
    return *scratch;
}

INLINE bool differs(const u32* outputs, const u32* others, u32 first) {
    u32 bits = 0;
#pragma unroll 4
    for (u32 j = 0; j < RUN; j++) bits |= outputs[first + 32 * j] ^ others[first + 32 * j];
    return bits;
}

// Notes what BinadeErrors would find, in the instructions that are quickest on a CPU. An error that
// is NaN counts as the largest here, which at worst fails the precheck.
INLINE void note_errors(const Notes& notes, u32 first, const u32* x, const u32* outputs,
                        const double* exact) {
    u32 least = 0x7f000000, most = 0, any = 0, all = ~0u;
    u64 digest = 0;
#pragma unroll 1
    for (u32 j = 0; j < RUN; j++) {
        const u32 at = first + 32 * j, got = outputs[at];
        any |= got, all &= got;
        digest += digest_summand(u64(x[at]) << 32, got);
        const u32 word = __double2hiint(Result::widen(got) - exact[at]) & 0x7fffffff;
        least = min(least, word), most = max(most, word);
    }
    notes[Notes::LEAST_ERROR] = least, notes[Notes::MOST_ERROR] = most;
    notes[Notes::ANY_GOT] = any, notes[Notes::ALL_GOT] = all;
    notes[Notes::DIGEST_LOW] = digest, notes[Notes::DIGEST_HIGH] = digest >> 32;
}

// `earlier` holds the outputs of the mode that was judged last, or is null for the chunk's first.
extern "C" __global__ void precheck(const u64* cursor, const u32* x, const u32* outputs,
                                    const double* planes, u32 stride, u32* note_words, u64* tally,
                                    const double* budgets, const u32* earlier, u32* scratch) {
    const TallyBuffers buffers = {tally, nullptr, budgets};
    const Notes notes = {note_words};
    stride = aligned(stride);
    const u32 first = run_first(), start = u32(cursor[1]) + first, tag = notes[Notes::TAG];
    if (!earlier || in_any_lane(differs(outputs, earlier, first), scratch))
        note_errors(notes, first, x, outputs, planes + HI * stride);
    const u64 digest = u64(notes[Notes::DIGEST_HIGH]) << 32 | notes[Notes::DIGEST_LOW];

    const bool checks = tag != Notes::MIXED;
    bool added = false;
    if (checks) {
        // With two signs, these are not in one binade.
        const BinadeTargets binade = {notes[Notes::LEAST] | notes[Notes::ALL] & 0x80000000,
                                      notes[Notes::MOST] | notes[Notes::ANY] & 0x80000000,
                                      notes[Notes::RADIUS]};
        const BinadeErrors errors = {__uint_as_float(notes[Notes::MOST_ERROR]),
                                     __uint_as_float(notes[Notes::LEAST_ERROR]),
                                     notes[Notes::ANY_GOT], notes[Notes::ALL_GOT], digest};
        added = add_run(buffers, tag, start, binade.targets(), errors.errors(binade));
    }
    if (in_any_lane(checks && !added, scratch)) {
        Targets targets;
        Errors errors;
        errors.count_against(budgets + 5 * (checks ? tag >> TAG_REGIME_SHIFT : 0));
#pragma unroll 1
        for (u32 j = 0; j < RUN; j++) {
            const u32 at = first + 32 * j;
            const Exact exact = {planes[HI * stride + at], 0, planes[RADIUS * stride + at], 0};
            errors.add(targets.add(exact), outputs[at], 0);
        }
        // These are known already, so the compiler leaves them out of the loop.
        targets.least = notes[Notes::LEAST], targets.most = notes[Notes::MOST];
        targets.any = notes[Notes::ANY], targets.all = notes[Notes::ALL];
        errors.least[ABS] = notes[Notes::LEAST_ERROR], errors.most[ABS] = notes[Notes::MOST_ERROR];
        errors.any = notes[Notes::ANY_GOT], errors.all = notes[Notes::ALL_GOT];
        errors.digest = digest;
        if (checks && !added) added = add_run(buffers, tag, start, targets, errors);
    }
    notes[Notes::ADDED] = added;
}
