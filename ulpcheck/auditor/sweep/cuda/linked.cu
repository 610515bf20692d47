// Sweeps consecutive float32 inputs with no memory traffic. Each mode's kernel is compiled alone,
// to machine code, and linked in, so that no flag and no optimisation crosses between the two.
// Generated before it: MODES, RUN_MODE and STEADY.

// A call takes four inputs, which share its cost and the loading of its constants.
struct Four { u32 at[4]; };

INLINE Four outputs_of(int mode, const Four& bits) {
    const float4 x = {__uint_as_float(bits.at[0]), __uint_as_float(bits.at[1]),
                      __uint_as_float(bits.at[2]), __uint_as_float(bits.at[3])};
    const float4 got = RUN_MODE;
    return {__float_as_uint(got.x), __float_as_uint(got.y), __float_as_uint(got.z),
            __float_as_uint(got.w)};
}

// Lets the host check that the linked kernels give the bits of the kernels launched alone.
extern "C" __global__ void ulpcheck_outputs(int mode, const Four* x, Four* out) {
    out[thread_number()] = outputs_of(mode, x[thread_number()]);
}

// Whether no regime's threshold lies within a run, whose x has these least and most magnitudes.
INLINE bool steady(u32 least, u32 most, const Targets& t) {
    const auto x_avoids = [&](u32 size) { return size < least || size > most; };
    const auto exact_avoids = [&](u32 word, bool is_signed) {
        return word > t.most || (word < t.least && (!is_signed || t.one_sign()));
    };
    return STEADY;
}

INLINE Exact exact_of(double x) {
    const double args[4] = {x};
    return exact_at(args);
}

INLINE u32 tag_of(u32 x, double exact) {
    const double args[4] = {X::widen(x)};
    const u32 regime = regime_at(args, exact);
    return regime << TAG_REGIME_SHIFT | regime * X::BINADES + X::binade(x);
}

// Kept out of line: it is rare, and needs many registers.
__device__ __noinline__ void judge_fully(TallyBuffers buffers, int mode, u32 origin, u32 start, u32 last) {
    Four next;
    judge_run(buffers, start, last, [&](u32 j) {
        const u32 x = X::from_ordinal(origin + start + 32 * j);
        if (j % 4 == 0) {
            for (int k = 0; k < 4; k++) next.at[k] = X::from_ordinal(origin + min(start + 32 * (j + k), last));
            next = outputs_of(mode, next);
        }
        const Word got = next.at[0];
        next = {next.at[1], next.at[2], next.at[3]};
        Exact exact[2];
#pragma unroll 1
        for (int pass = X::is_subnormal(x); pass >= 0; pass--) {
            exact[1] = exact[0];
            exact[0] = exact_of(X::widen(pass ? x & X::SIGN : x));
        }
        const double args[4] = {X::widen(x)}, value = value_of(exact[0]);
        const u32 tag = tag_of(x, value), regime = tag >> TAG_REGIME_SHIFT;
        expect_in(regime, exact[0]);
        Budget budget = budget_of(buffers.budgets, regime);
        for (int metric = 0; metric < 4 * (VARYING_MODES > 0); metric++)
            budget.limit[metric] = limit_at(4 * mode + metric, regime, args, value);
        const Verdict verdict = verdict_on(got, X::is_subnormal(x), budget,
                                           [&](int pass) { return pass ? exact[1] : exact[0]; });
        return Entry{verdict, tag, digest_summand(u64(x) << 32, got)};
    });
}

// Finds the extremes of the run that starts at the bits `first`, in every mode.
template <typename Shared, typename Own>
INLINE void find_extremes(u32 first, Shared& targets, Own (&errors)[MODES]) {
    const u32 step = first & X::SIGN ? -32 : 32;
#pragma unroll 1
    for (u32 x = first; x != first + RUN * step; x += 4 * step) {
        const Four inputs = {x, x + step, x + 2 * step, x + 3 * step};
        Four got[MODES];
        for (int mode = 0; mode < MODES; mode++) got[mode] = outputs_of(mode, inputs);
        Exact exact[4];
#pragma unroll
        for (int k = 0; k < 4; k++) exact[k] = exact_of(X::widen(inputs.at[k]));
#pragma unroll
        for (int k = 0; k < 4; k++) {
            const auto target = targets.add(exact[k]);
            for (int mode = 0; mode < MODES; mode++)
                errors[mode].add(target, got[mode].at[k], u64(inputs.at[k]) << 32);
        }
    }
}

// Where more than one run in MISS + 1 needs the range precheck too, a binade of x stops trying the
// binade precheck first.
constexpr int MISS = 2, PATIENCE = 64;

// `origin` is the first input's ordinal. `tiles` is a power of two, and a warp takes one tile.
// `misses` starts as a zero for each binade. It decides how fast the sweep is, never what it finds.
extern "C" __global__ void ulpcheck_sweep(u32 origin, u32 last, u32 tiles, u32 stride, u32 regimes,
                                          u64* tally, u32* doubts, const double* budgets,
                                          int* misses) {
    // In scrambled order, a steadily growing error seldom sets a record.
    const u32 tile = thread_number() / 32 * stride & tiles - 1;
    const u32 start = tile * (32 * RUN) + threadIdx.x % 32, end = start + 32 * (RUN - 1);
    if (start > last) return;
    const u32 first = X::from_ordinal(origin + start), final = X::from_ordinal(origin + end);
    const u32 least = min(first & X::SIZE, final & X::SIZE);
    const u32 most = max(first & X::SIZE, final & X::SIZE);
    const auto buffers_of = [&](int mode) {
        return TallyBuffers{tally + u64(mode) * regimes * X::BINADES * COLUMNS,
                     doubts + mode * regimes * DOUBT_WORDS,
                     budgets + mode * regimes * 5};
    };
    u32 left = (1 << MODES) - 1;  // A bit for each mode that has yet to add this run.
    const auto add_runs = [&](const Targets& targets, auto errors_of) {
        if (!steady(least, most, targets)) return;
        const u32 tag = tag_of(first, __hiloint2double(targets.most | targets.any & 0x80000000, 0));
        double due;
        if (expects(tag >> TAG_REGIME_SHIFT, due)) return;
        // Extremes say nothing against a limit that varies, unless no result is a number.
        if (VARYING_MODES && targets.least <= high_word(Result::MAX_EXPONENT + 1)) return;
#pragma unroll
        for (int mode = 0; mode < MODES; mode++)
            if (left >> mode & 1 && add_run(buffers_of(mode), tag, start, targets, errors_of(mode)))
                left &= ~(1 << mode);
    };

    if (end <= last && X::binade(first) == X::binade(final) && least >= X::NORMAL && least != X::INF) {
        int* missed = misses + X::binade(first);
        if (*static_cast<volatile int*>(missed) < PATIENCE) {
            BinadeTargets binade;
            BinadeErrors in_binade[MODES];
            find_extremes(first, binade, in_binade);
            add_runs(binade.targets(), [&](int mode) { return in_binade[mode].errors(binade); });
        }
        const u32 left_by_binade = left;
        if (left && !VARYING_MODES) {
            Targets targets;
            Errors errors[MODES];
            // The last regime has the kernel's own budget.
            for (int mode = 0; mode < MODES; mode++)
                errors[mode].count_against(buffers_of(mode).budgets + 5 * (regimes - 1));
            find_extremes(first, targets, errors);
            add_runs(targets, [&](int mode) { return errors[mode]; });
        }
        if (threadIdx.x % 32 == 0 && (!left_by_binade || left != left_by_binade))
            atomicAdd(missed, left_by_binade ? MISS : -1);
    }
#pragma unroll 1
    for (int mode = 0; mode < MODES; mode++)
        if (left >> mode & 1) judge_fully(buffers_of(mode), mode, origin, start, last);
}
