// The range precheck, for results of up to 32 bits. It keeps only the least and the most of a run's
// exact values and errors. Often these prove that the run has no event, no doubt and no error above
// its cell's largest so far, and show how many of its inputs fail. Then only its counts are added.
// Any other run is judged input by input, so a precheck never changes a tally.
// BOUNDED has a bit for each metric that some budget bounds.

INLINE constexpr bool bounded(int metric) { return BOUNDED >> metric & 1; }
INLINE constexpr u32 high_word(int exponent) { return u32(exponent + 1023) << 20; }

constexpr u32 INFINITE_WORD = 0x7ff00000;
constexpr int WIDEST_RADIUS = -20;  // log2, in ULP
// Keys are rounded and exact values uncertain, each by less than this.
constexpr double SLACK = 0x1p-19;

INLINE double per_ulp(u32 binade) {
    return __hiloint2double(high_word(1023 + Result::FRACTION) - binade, 0);
}

// A minimum and a maximum that skip a NaN in `b`, and a magnitude. PTX's own take a CPU several
// instructions, for the signs of zeros and NaNs, which do not matter here.
#if ON_GPU
INLINE float lesser(float a, float b) { return fminf(a, b); }
INLINE float greater(float a, float b) { return fmaxf(a, b); }
INLINE double magnitude(double a) { return fabs(a); }
#else
INLINE float lesser(float a, float b) { return b < a ? b : a; }
INLINE float greater(float a, float b) { return b > a ? b : a; }
INLINE double magnitude(double a) {
    asm("and.b64 %0, %0, 0x7fffffffffffffff;" : "+d"(a));
    return a;
}
#endif

// One exact value on the result's grid.
struct GridValue {
    double value, per_ulp;
    u32 sign, rounded;
    float share;
};

struct Targets {
    u32 least = ~0u, most = 0;  // High words of magnitudes.
    u32 any = 0, all = ~0u;     // Of high words, for their signs.
    u32 radius = 0;
    float lowest = 0x1p60f, highest = 0, off_grid = 0;

    INLINE GridValue add(const Exact& exact) {
        const u32 word = __double2hiint(exact.hi), size = word & 0x7fffffff;
        least = min(least, size), most = max(most, size);
        any |= word, all &= word;
        const u32 binade = max(word & INFINITE_WORD, high_word(Result::MIN_EXPONENT));
        const double per_ulp = ::per_ulp(binade);
        radius = max(radius, u32(__double2hiint(exact.radius * per_ulp)));
        // Half precision's least ULP is too large to lift every radius into the high word.
        if (Result::LEAST_EXPONENT > -32) radius |= exact.radius != 0;
        const double high = magnitude(exact.hi) * per_ulp, whole = high + 0x1p52;
        if (bounded(DISTANCE))
            off_grid = greater(off_grid, fabsf(__int_as_float(__double2hiint(high - (whole - 0x1p52)))));
        const float scaled = high;
        if (bounded(ULP)) lowest = lesser(lowest, scaled), highest = greater(highest, scaled);
        const u32 above = binade - high_word(Result::MIN_EXPONENT);
        constexpr int up = Result::FRACTION > 20 ? Result::FRACTION - 20 : 0;
        constexpr int down = Result::FRACTION < 20 ? 20 - Result::FRACTION : 0;
        return {exact.hi, per_ulp, word & 0x80000000,
                (above << up >> down) + __double2loint(whole), inverse(fmaxf(scaled, 1))};
    }

    INLINE bool one_sign() const { return !((any ^ all) >> 31); }
};

struct Errors {
    u32 most[4] = {}, least[4] = {~0u, ~0u, ~0u, ~0u};  // Keys, but a distance is itself.
    u32 any = 0, all = ~0u;                              // Of the results' bits.
    u64 digest = 0;

    // A run's regime is known only afterwards, so its failures are counted against a likely budget.
    const double* likely = nullptr;
    u32 may_fail_from, must_fail_from, far_from, may_fail = 0, must_fail = 0;

    INLINE void count_against(const double* limit) {
        likely = limit;
        may_fail_from = __float_as_uint(fmax(limit[ULP] * (1 - SLACK) - SLACK, 0.0));
        must_fail_from = limit[ULP] < 0 ? 0 : __float_as_uint(limit[ULP] * (1 + SLACK) + SLACK);
        far_from = fmin(fmax(floor(limit[DISTANCE]) + 1, 0.0), 4294967295.0);
    }

    INLINE bool counted_for(const double* limit) const {
        return likely && limit[ULP] == likely[ULP] && limit[DISTANCE] == likely[DISTANCE] &&
               limit[ABS] < 0 && limit[REL] < 0 && (!bounded(ULP) || may_fail == must_fail);
    }

    INLINE void add(const GridValue& target, u32 got, u64 key) {
        any |= got, all &= got;
        digest += digest_summand(key, got);
        const double absolute = Result::widen(got) - target.value;
        const float ulp = magnitude(absolute) * target.per_ulp;
        const u32 turned = got ^ target.sign >> (32 - Result::BITS);
        const int place = turned & Result::SIGN ? Result::SIGN - turned : turned;
        const u32 keys[4] = {__float_as_uint(ulp), __sad(place, target.rounded, 0),
                             __double2hiint(absolute) & 0x7fffffffu, __float_as_uint(ulp * target.share)};
        for (int metric = 0; metric < 4; metric++) {
            most[metric] = max(most[metric], keys[metric]);
            if (bounded(metric)) least[metric] = min(least[metric], keys[metric]);
        }
        const bool far = !bounded(DISTANCE) || keys[DISTANCE] >= far_from;
        must_fail += far && (!bounded(ULP) || keys[ULP] >= must_fail_from);
        if (bounded(ULP)) may_fail += far && keys[ULP] >= may_fail_from;
    }

    INLINE bool always(u32 bits) const { return any == bits && all == bits; }
};

// Whether the run was added. All its inputs have this tag, and none is subnormal.
INLINE bool add_run(const TallyBuffers& buffers, u32 tag, u32 start, const Targets& t, const Errors& e) {
    if (t.radius >= high_word(WIDEST_RADIUS)) return false;
    u64* row = buffers.row(tag);
    const u32 sign = t.any >> 31 ? Result::SIGN : 0;
    u32 failing = 0;
    if (t.least > high_word(Result::MAX_EXPONENT + 1)) {
        const bool nan = t.least > INFINITE_WORD && e.always(e.any) && e.any != MARKER &&
                         (e.any & Result::SIZE) > Result::INF;
        const bool overflow = t.most <= INFINITE_WORD && t.one_sign() && e.always(sign | Result::INF);
        if (!nan && !overflow) return false;
    } else {
        const u32 largest = __double2hiint(Result::widen(Result::INF - 1));
        const bool normal = t.least > high_word(Result::MIN_EXPONENT) && t.most < largest;
        const bool zero = t.most < high_word(Result::LEAST_EXPONENT - 2) && t.one_sign() && e.always(sign);
        if (!(normal || zero) || e.most[ULP] >= WIDE_KEY) return false;

        const Budget budget = budget_of(buffers.budgets, tag >> TAG_REGIME_SHIFT);
        const double* limit = budget.limit;
        constexpr double up = 1 + SLACK, down = 1 - SLACK;
        const int top = max(int(t.most >> 20) - 1023, Result::MIN_EXPONENT);
        const double abs_slack = SLACK * power_of_two(top - Result::FRACTION);
        const double rel_slack = normal ? SLACK / FIRST : SLACK;
        const bool on_edge = normal && t.lowest <= float(FIRST * up);
        const bool near_tie = t.off_grid >= __int_as_float(high_word(-1) - 8);
        bool passes = false, fails = true;
        if (bounded(ULP)) {
            passes |= (__uint_as_float(e.most[ULP]) * up + SLACK) * (on_edge ? 2 : 1) <= limit[ULP];
            fails &= __uint_as_float(e.least[ULP]) * down - SLACK > 2 * limit[ULP];
        }
        if (bounded(DISTANCE)) {
            passes |= double(e.most[DISTANCE]) + near_tie <= limit[DISTANCE];
            fails &= double(e.least[DISTANCE]) - near_tie > limit[DISTANCE];
        }
        if (bounded(ABS)) {
            passes |= __hiloint2double(e.most[ABS] + 1, 0) + abs_slack <= limit[ABS];
            fails &= __hiloint2double(e.least[ABS], 0) - abs_slack > limit[ABS];
        }
        if (bounded(REL)) {
            passes |= __uint_as_float(e.most[REL]) * up + rel_slack <= limit[REL];
            fails &= __uint_as_float(e.least[REL]) * down - rel_slack > limit[REL];
        }
        if (zero && budget.allowances & SIGNED_ZERO && t.radius) return false;
        passes |= bool(budget.allowances & ACCEPT);
        const bool on_grid = !(bounded(ULP) && (on_edge || t.highest >= float(2 * FIRST * down))) &&
                             !(bounded(DISTANCE) && near_tie);
        if (!passes && !fails && !(on_grid && e.counted_for(limit))) return false;
        failing = passes ? 0 : fails ? RUN : e.must_fail;
        if (failing && budget.allowances & ALLOW_ZERO) return false;  // Some of them may be zeros.

        const u32 end = start + 32 * (RUN - 1);
        bool sets_record = failing && witness(e.most[ULP] + 1, start) > record(row, WITNESS_FAILING);
        if (failing && failing < RUN)
            sets_record |= witness(1, start) > record(row, WITNESS_FIRST_FAILING) ||
                           witness(1, ~end) > record(row, WITNESS_LAST_FAILING);
        for (int metric = 0; metric < 4; metric++) {
            const u32 key = metric == DISTANCE ? __float_as_uint(e.most[metric]) : e.most[metric];
            sets_record |= witness(key + 1, start) > record(row, metric);
        }
        if (sets_record) return false;
        if (failing == RUN) add_failing_ends(row, start, end);
    }
    add_counts(row, RUN, failing, e.digest);
    return true;
}
