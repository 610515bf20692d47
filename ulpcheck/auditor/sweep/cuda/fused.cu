// Sweeps consecutive float32 inputs. A thread evaluates the reference and judges every mode in its
// own registers. linked.cuh or buffered.cuh comes before it, and says where the outputs come from.
//
// It can be compiled whole, or as three parts side by side: PARTS has a bit for each.
// Generated before it: MODES, STEADY, SIDE_BY_SIDE and PARTS.

// Each of these takes a bit for each mode that has yet to add the run, and returns those still left.
__device__ u32 check_range(Run run, u32 left);
__device__ u32 judge_fully(Run run, u32 left);

INLINE Exact exact_of(double x) {
    const double args[4] = {x};
    return exact_at(args);
}

INLINE u32 tag_of(u32 x, double exact) {
    const double args[4] = {X::widen(x)};
    const u32 regime = regime_at(args, exact);
    return regime << TAG_REGIME_SHIFT | regime * X::BINADES + X::binade(x);
}

// Whether no regime's threshold lies within the run.
INLINE bool steady(const Run& run, const Targets& t) {
    const u32 first = run.input(0) & X::SIZE, final = run.input(RUN - 1) & X::SIZE;
    const auto x_avoids = [&](u32 size) { return size < min(first, final) || size > max(first, final); };
    const auto exact_avoids = [&](u32 word, bool is_signed) {
        return word > t.most || (word < t.least && (!is_signed || t.one_sign()));
    };
    return STEADY;
}

// Finds the extremes of the run in every mode. With SHARE, a mode takes the first one's figures for
// as long as it gives the same bits.
template <bool SHARE, typename Shared, typename Own>
INLINE void find_extremes(const Run& run, Shared& targets, Own (&errors)[MODES]) {
    const u32 first = run.input(0), step = first & X::SIGN ? -32 : 32;
    bool alike[MODES];
    for (int mode = 0; mode < MODES; mode++) alike[mode] = SHARE && mode;
#pragma unroll 1
    for (u32 x = first, j = 0; x != first + RUN * step; x += 4 * step, j += 4) {
        const Four inputs = {x, x + step, x + 2 * step, x + 3 * step};
        Four got[MODES];
        for (int mode = 0; mode < MODES; mode++) got[mode] = outputs_of(run, mode, j, inputs);
        decltype(targets.add(Exact{})) target[4];
#pragma unroll (SIDE_BY_SIDE)
        for (int k = 0; k < 4; k++) target[k] = targets.add(exact_of(X::widen(inputs.at[k])));
        // The first mode goes last, so that another can still take over its figures.
#pragma unroll
        for (int mode = MODES - 1; mode >= 0; mode--) {
            if (alike[mode]) {
                if (got[mode] == got[0]) continue;
                KEEP_BRANCH;
                errors[mode] = errors[0], alike[mode] = false;
            }
#pragma unroll
            for (int k = 0; k < 4; k++)
                errors[mode].add(target[k], got[mode].at[k], u64(inputs.at[k]) << 32);
        }
    }
    for (int mode = 1; mode < MODES; mode++)
        if (alike[mode]) errors[mode] = errors[0];
}

// Adds the run in each mode whose extremes allow it, and returns the modes still left.
template <typename ErrorsOf>
INLINE u32 add_runs(const Run& run, u32 left, const Targets& targets, ErrorsOf errors_of) {
    if (!steady(run, targets)) return left;
    const double exact = __hiloint2double(targets.most | targets.any & 0x80000000, 0);
    const u32 tag = tag_of(run.input(0), exact);
    double due;
    if (expects(tag >> TAG_REGIME_SHIFT, due)) return left;
    // Extremes say nothing against a limit that varies, unless no result is a number.
    if (VARYING_MODES && targets.least <= high_word(Result::MAX_EXPONENT + 1)) return left;
#pragma unroll
    for (int mode = 0; mode < MODES; mode++)
        if (left >> mode & 1 && add_run(run.buffers(mode), tag, run.start, targets, errors_of(mode)))
            left &= ~(1 << mode);
    return left;
}

#if PARTS & 1
// Where more than one run in MISS + 1 needs the range precheck too, a binade of x stops trying the
// binade precheck first.
constexpr int MISS = 2, PATIENCE = 64;

// `misses` starts as a zero for each binade. It decides how fast the sweep is, never what it finds.
INLINE void sweep_run(const Run& run, int* misses) {
    if (run.start > run.last) return;
    const u32 first = run.input(0), final = run.input(RUN - 1);
    const u32 least = min(first & X::SIZE, final & X::SIZE);
    const bool whole = run.start + 32 * (RUN - 1) <= run.last;
    u32 left = (1 << MODES) - 1;
    if (whole && X::binade(first) == X::binade(final) && least >= X::NORMAL && least != X::INF) {
        int* missed = misses + X::binade(first);
        if (*static_cast<volatile int*>(missed) < PATIENCE) {
            BinadeTargets binade;
            BinadeErrors in_binade[MODES];
            find_extremes<true>(run, binade, in_binade);
            const auto errors_of = [&](int mode) { return in_binade[mode].errors(binade); };
            left = add_runs(run, left, binade.targets(), errors_of);
        }
        const u32 left_by_binade = left;
        if (left && !VARYING_MODES) left = check_range(run, left);
        if (threadIdx.x % 32 == 0 && (!left_by_binade || left != left_by_binade))
            atomicAdd(missed, left_by_binade ? MISS : -1);
    }
    if (left) judge_fully(run, left);
}
#endif

#if PARTS & 2
__device__ __noinline__ u32 check_range(Run run, u32 left) {
    if (VARYING_MODES) return left;
    Targets targets;
    Errors errors[MODES];
    // The last regime has the kernel's own budget.
    for (int mode = 0; mode < MODES; mode++)
        errors[mode].count_against(run.buffers(mode).budgets + 5 * (REGIMES - 1));
    find_extremes<false>(run, targets, errors);
    return add_runs(run, left, targets, [&](int mode) { return errors[mode]; });
}
#endif

#if PARTS & 4
INLINE void judge_mode(const Run& run, int mode) {
    const TallyBuffers buffers = run.buffers(mode);
    Four next;
    judge_run(buffers, run.start, run.last, [&](u32 j) {
        const u32 x = run.input(j);
        if (j % 4 == 0) {
            for (int k = 0; k < 4; k++) next.at[k] = run.padded_input(j + k);
            next = outputs_of(run, mode, j, next);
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
        Verdict verdict = verdict_on(got, X::is_subnormal(x), budget,
                                     [&](int pass) { return pass ? exact[1] : exact[0]; });
        if (MARKED && got == MARKER && (x & X::SIZE) != MARKER) verdict.events |= UNWRITTEN;
        return Entry{verdict, tag, digest_summand(u64(x) << 32, got)};
    });
}

__device__ __noinline__ u32 judge_fully(Run run, u32 left) {
#pragma unroll 1
    for (int mode = 0; mode < MODES; mode++)
        if (left >> mode & 1) judge_mode(run, mode);
    return 0;
}
#endif
