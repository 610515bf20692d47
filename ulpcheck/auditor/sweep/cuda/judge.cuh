// The verdict on one input. judge/on_host.py is the definition, and tests hold this equal to it.
// Generated before it: the Format `Result`, and the columns COUNT_* and WITNESS_* of a tally.

typedef Result::Word Word;
constexpr bool WIDE = Result::BITS == 64;
constexpr double HUGE_ERROR = 0x1.fffffffffffffp1023;
constexpr double FIRST = Result::NORMAL;  // The least magnitude of a normal number, in its ULP.

enum Metric { ULP, DISTANCE, ABS, REL };
enum Allowance { ALLOW_FLUSH = 1, ALLOW_OVERFLOW = 2, SIGNED_ZERO = 4, ACCEPT = 8, ALLOW_ZERO = 16 };

// Events are bits, in the order of their columns.
INLINE constexpr u32 event(int column) { return 1 << (column - COUNT_NAN_FOR_NUMBER); }
constexpr u32 NAN_FOR_NUMBER = event(COUNT_NAN_FOR_NUMBER);
constexpr u32 NUMBER_FOR_NAN = event(COUNT_NUMBER_FOR_NAN);
constexpr u32 INF_FOR_FINITE = event(COUNT_INF_FOR_FINITE), MISSED_INF = event(COUNT_MISSED_INF);
constexpr u32 WRONG_CLASS = NAN_FOR_NUMBER | NUMBER_FOR_NAN | INF_FOR_FINITE | MISSED_INF;
constexpr u32 FLUSH = event(COUNT_FLUSHES), WRONG_ZERO_SIGN = event(COUNT_WRONG_ZERO_SIGN);
constexpr u32 NOT_JUDGED = event(COUNT_NOT_JUDGED), DOUBTFUL = event(COUNT_DOUBTFUL);
constexpr u32 UNWRITTEN = event(COUNT_UNWRITTEN), SUSPECT = event(COUNT_SUSPECT);

struct Budget {
    double limit[4];
    u32 allowances;
};

// A table holds five doubles for each regime.
INLINE Budget budget_of(const double* table, u32 regime) {
    const double* row = table + 5 * regime;
    return {{row[0], row[1], row[2], row[3]}, u32(row[4])};
}

constexpr u32 WIDE_KEY = 0x71800000;  // 2^100

INLINE u32 key_of(double error) {
    return error < 0x1p100 ? __float_as_uint(error)
                           : WIDE_KEY + ((__double2hiint(error) - 0x46300000) << 1);
}

// 1 / size, correctly rounded, for a size from 1 to 2^53.
INLINE float inverse(float size) {
#if ON_GPU
    // The steps of the GPU's own exact reciprocal, less its test for subnormals.
    float guess;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(guess) : "f"(size));
    return fmaf(guess, fmaf(-size, guess, 1.0f), guess);
#else
    return 1.0f / size;
#endif
}

INLINE double shifted(double value, int by) {
    return WIDE ? ldexp(value, by) : value * power_of_two(by);
}

// A low part is 0 in a narrow result, and adding that would still cost an instruction.
INLINE double plus(double value, double low) { return WIDE ? value + low : value; }

// Keeps the compiler from turning a block that is often skipped into selects that always run.
#define KEEP_BRANCH asm volatile("")

INLINE Word distance_to(Word size, bool agree, Word other) {
    return agree ? max(size, other) - min(size, other) : size + other;
}

struct Comparison {
    u32 key[4], events;
    bool numeric, same, passes, fails, vague, sign_unknown, flush_unknown;
};

// Beyond the range of a format that saturates, its nearest end is due.
INLINE Exact as_due(const Exact& exact, Word got) {
    if (!Result::SATURATES || !(exact.radius >= 0 && exact.radius < infinity())) return exact;
    const double largest = Result::widen(Result::INF - 1);
    if (!(fabs(exact.hi) - exact.radius >= largest)) return exact;
    if (exact.radius == 0 && Result::widen(got) == exact.hi) return exact;  // Infinity for infinity.
    return {copysign(largest, exact.hi), 0, 0, 0};
}

INLINE Comparison compare(Word got, const Exact& exact, const Budget& budget) {
    const bool negative = __double2hiint(exact.hi) < 0;
    const bool finite = fabs(exact.hi) < infinity();
    const double hi = finite ? fabs(exact.hi) : 1;
    const double lo = WIDE && finite ? (negative ? -exact.lo : exact.lo) : 0;
    const int scale = WIDE ? exact.scale : 0;
    int exponent = (__double2hiint(hi) >> 20) - 1023;
    if (WIDE) {
        exponent = hi == 0 ? Result::MIN_EXPONENT : ilogb(hi) + scale;
        exponent -= lo < 0 && __double_as_longlong(hi) << 12 == 0;
    }
    exponent = max(exponent, Result::MIN_EXPONENT);
    const int step = exponent - Result::FRACTION;
    const double high = shifted(hi, scale - step), low = WIDE ? shifted(lo, scale - step) : 0;
    double radius = finite ? shifted(exact.radius, scale - step) : 0;
    radius = finite && exact.radius > 0 && radius == 0 ? 0x1p-1074 : radius;

    const double whole = rint(high), rest = high - whole;
    const double gap_of_high = 0.5 - fabs(rest);
    const int side = (WIDE && rest == 0 ? low : rest) < 0 ? -1 : 1;
    const double gap = WIDE ? gap_of_high - side * low : gap_of_high;
    const bool past_tie = WIDE && gap < 0;
    const Word binades = min(exponent, Result::MAX_EXPONENT + 1) - Result::MIN_EXPONENT;
    const Word units = WIDE ? Word(whole) : Word(__double2loint(high + 0x1p52));
    const Word nearest = (binades << Result::FRACTION) + units, beyond = nearest + side;
    const Word rounded = finite ? min(past_tie ? beyond : nearest, Result::INF) : Result::INF;

    const Word size = got & Result::SIZE;
    const bool agree = (got >= Result::SIGN) == negative;
    const double value = Result::widen(got);
    const double excess = shifted(negative ? -value : value, -step) - high;
    const double ulp = WIDE ? fmin(fabs(excess - low), HUGE_ERROR) : fabs(excess);
    const double absolute = !WIDE || ulp < HUGE_ERROR ? shifted(ulp, step) : fabs(value);

    Comparison c;
    c.numeric = rounded < Result::INF && size < Result::INF;
    c.vague = exact.radius == infinity(), c.flush_unknown = false;
    Word nearer = distance_to(size, agree, rounded), farther = nearer;
    if (radius > 0 && fabs(gap) <= radius) {
        KEEP_BRANCH;
        const Word rival = min(past_tie ? nearest : beyond, Result::INF);
        const Word other = distance_to(size, agree, rival);
        farther = max(nearer, other), nearer = min(nearer, other);
        c.vague |= (rounded == Result::INF) != (rival == Result::INF);
        c.flush_unknown = !size && (rounded < Result::NORMAL) != (rival < Result::NORMAL);
    }
    if (radius > FINE) {
        KEEP_BRANCH;
        c.vague |= exponent > Result::MAX_EXPONENT + 1
                       ? radius > high / 4
                       : !c.numeric || radius > ulp * DIGITS || radius > COARSE;
    }

    const float scaled = high, share = inverse(scaled > 1 ? scaled : 1);
    c.key[ULP] = __float_as_uint(ulp);
    c.key[DISTANCE] = __float_as_uint(nearer);
    c.key[ABS] = __double2hiint(WIDE ? fmin(absolute, HUGE_ERROR) : absolute);
    c.key[REL] = __float_as_uint(float(ulp) * share);
    if (c.numeric && c.key[ULP] >= WIDE_KEY) {
        KEEP_BRANCH;
        c.key[ULP] = key_of(ulp), c.key[REL] = key_of(ulp * share);
    }

    const double* limit = budget.limit;
    bool passes = double(farther) <= limit[DISTANCE], may_pass = double(nearer) <= limit[DISTANCE];
    if (limit[ULP] > -infinity()) {
        KEEP_BRANCH;
        // Next to a power of two, the true ULP may be half or twice the one used here.
        const bool smaller = step > Result::LEAST_EXPONENT && plus(high - FIRST, low) < radius;
        const bool larger = radius > 0 && plus(2 * FIRST - high, -low) <= radius;
        const double toward = excess == 0 ? -fabs(low) : excess < 0 ? -low : low;
        passes |= plus(limit[ULP] * (smaller ? 0.5 : 1) - fabs(excess), toward) >= radius;
        passes |= limit[ULP] == infinity();
        may_pass |= plus(limit[ULP] * (larger ? 2 : 1) - fabs(excess), toward) >= -radius;
    }
    if (limit[ABS] > -infinity() || limit[REL] > -infinity()) {
        KEEP_BRANCH;
        const double abs_radius = shifted(radius, step);
        passes |= absolute + abs_radius <= limit[ABS];
        passes |= ulp + radius <= limit[REL] * (high - radius > 1 ? high - radius : 1);
        may_pass |= absolute - abs_radius <= limit[ABS];
        may_pass |= ulp - radius <= limit[REL] * (high + radius > 1 ? high + radius : 1);
    }
    c.same = nearer == 0, c.passes = passes, c.fails = !(passes || may_pass);
    c.events = 0, c.sign_unknown = false;
    if (c.numeric && size) return c;

    KEEP_BRANCH;
    const bool got_nan = Result::is_nan(got), got_inf = Result::HAS_INFINITY && size == Result::INF;
    const bool overflows_to_nan = !Result::HAS_INFINITY && !Result::SATURATES;
    const bool due_nan = overflows_to_nan ? rounded == Result::INF : exact.hi != exact.hi;
    c.sign_unknown = c.numeric && rounded == 0 && radius > 0 && radius >= high;
    if (c.numeric) {
        c.events = rounded - 1 < Result::NORMAL - 1 ? FLUSH : 0;
        c.events |= rounded == 0 && !agree && !c.sign_unknown ? WRONG_ZERO_SIGN : 0;
        return c;
    }
    c.events = got_nan != due_nan ? (got_nan ? NAN_FOR_NUMBER : NUMBER_FOR_NAN)
               : due_nan          ? 0
               : rounded < Result::INF ? INF_FOR_FINITE
               : got_inf && agree      ? 0
                                       : MISSED_INF;
    c.same = !c.events;
    c.passes = c.same || (budget.allowances & ALLOW_OVERFLOW && c.events == INF_FOR_FINITE && agree &&
                          shifted(high, step) >= Result::widen(Result::INF - 1) / NEAR_OVERFLOW);
    c.fails = !c.passes;
    return c;
}

struct Verdict {
    u32 key[4], events;
    bool numeric, failing;
};

// `exact_of(pass)` is the exact value, and on pass 1 the same with subnormal arguments as zero.
template <typename Reference>
INLINE Verdict verdict_on(Word got, bool subnormal, const Budget& budget, Reference exact_of) {
    Comparison own;
    bool judged, unknown, excused = false, may_be_excused = false, flushed_same = false;
    // A loop that ends on pass 0, so that the comparison's code is there once.
#pragma unroll 1
    for (int pass = subnormal;; pass = 0) {
        asm volatile("" : "+r"(pass));  // Or the compiler would copy the loop for each pass.
        const Exact exact = as_due(exact_of(pass), got);
        own = compare(got, exact, budget);
        judged = exact.radius >= 0, unknown = exact.radius == infinity();
        if (!pass) break;
        const bool holds = judged && !own.vague;
        excused = holds && (own.passes || own.events & FLUSH);
        may_be_excused = excused || own.vague || (holds && !own.fails);
        flushed_same = holds && own.same;
    }
    const bool flush = budget.allowances & ALLOW_FLUSH, strict = budget.allowances & SIGNED_ZERO;
    const bool accept = budget.allowances & ACCEPT, zeroed = own.events & FLUSH;
    const bool wrong_sign = strict && own.events & WRONG_ZERO_SIGN;
    const bool zero_allowed = budget.allowances & ALLOW_ZERO && own.numeric && !(got & Result::SIZE);
    const bool passes = (own.passes || (flush && (zeroed || excused)) || zero_allowed) &&
                        !wrong_sign && !(strict && own.sign_unknown);
    const bool fails =
        (own.fails && !(flush && (zeroed || may_be_excused)) && !zero_allowed) || wrong_sign;
    if (!own.same && (flushed_same || (excused && !own.passes))) own.events |= FLUSH;
    const bool flush_decides = flush && own.flush_unknown && !(own.passes || zero_allowed || accept);
    const bool doubtful = own.vague || flush_decides || !(passes || fails || accept);
    const bool counted = judged && !doubtful;
    const bool suspect = unknown ? (got & Result::SIZE) >= Result::INF : fails;
    return {{own.key[0], own.key[1], own.key[2], own.key[3]},
            counted ? own.events : !judged ? NOT_JUDGED : suspect ? DOUBTFUL | SUSPECT : DOUBTFUL,
            counted && own.numeric,
            counted && fails && !accept};
}

INLINE u64 digest_summand(u64 key, Word got) {
    if (ON_GPU && Result::BITS == 32) {
        // Adding -0 turns every NaN into 0x7fffffff, and changes nothing else.
        float canonical;
        asm("add.rn.f32 %0, %1, 0f80000000;" : "=f"(canonical) : "f"(__uint_as_float(got)));
        return mix(key ^ __float_as_uint(canonical));
    }
    return mix((WIDE ? mix(key) : key) ^ (Result::is_nan(got) ? Result::SIZE : got));
}
