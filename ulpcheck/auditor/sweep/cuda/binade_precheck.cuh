// The binade precheck: a cheaper range precheck, for a run whose exact values stay in one binade,
// as most do. One ULP then serves the whole run, so the extremes of the absolute error bound every
// metric. The bounds are loose by a few parts in a million, which at worst sends the run on to the
// range precheck.

struct BinadeTargets {
    u32 least = ~0u, most = 0, radius = 0;  // High words, signs included.

    INLINE double add(const Exact& exact) {
        const u32 word = __double2hiint(exact.hi);
        least = min(least, word), most = max(most, word);
        radius = max(radius, u32(__double2hiint(exact.radius)));
        return exact.hi;
    }

    INLINE u32 binade() const { return max(most & INFINITE_WORD, high_word(Result::MIN_EXPONENT)); }

    // The magnitude with this high word, in ULP.
    INLINE double in_ulp(u32 word) const { return __hiloint2double(word, 0) * per_ulp(binade()); }

    INLINE Targets targets() const {
        Targets t;
        t.least = least & 0x7fffffff, t.most = most & 0x7fffffff, t.any = t.all = most;
        const bool flat = (least ^ most) >> 20 == 0 && radius < INFINITE_WORD;
        // A high word of 0 may be that of a tiny radius, which still leaves a zero's sign in doubt.
        t.radius = flat ? __double2hiint(in_ulp(radius + 1)) : ~0u;
        t.lowest = in_ulp(t.least);
        return t;
    }
};

struct BinadeErrors {
    // High words of absolute errors. As floats they sort alike, and the sign comes off for free.
    float most = 0, least = 0x1p127f;
    u32 any = 0, all = ~0u;
    u64 digest = 0;

    INLINE void add(double exact, u32 got, u64 key) {
        any |= got, all &= got;
        digest += digest_summand(key, got);
        const float word = fabsf(__int_as_float(__double2hiint(Result::widen(got) - exact)));
        most = fmaxf(most, word), least = fminf(least, word);
    }

    INLINE Errors errors(const BinadeTargets& o) const {
        Errors e;
        e.any = any, e.all = all, e.digest = digest;
        e.most[ABS] = __float_as_uint(most), e.least[ABS] = __float_as_uint(least);
        const double above = e.most[ABS] ? o.in_ulp(e.most[ABS] + 1) : 0, below = o.in_ulp(e.least[ABS]);
        // A float's maximum skips NaN, so results that are not finite are caught by their bits.
        const bool finite = (any & Result::SIZE) < Result::INF;
        e.most[ULP] = finite ? __float_as_uint(above) : WIDE_KEY, e.least[ULP] = __float_as_uint(below);
        const float lowest = o.in_ulp(o.least & 0x7fffffff), highest = o.in_ulp((o.most & 0x7fffffff) + 1);
        e.most[REL] = __float_as_uint(float(above) * inverse(fmaxf(lowest, 1)));
        e.least[REL] = __float_as_uint(float(below) * inverse(fmaxf(highest, 1)));

        // Within the binade a distance is the error, rounded. Above it a distance is smaller.
        const u32 sign = o.most >> 31 ? Result::SIGN : 0;
        const int exponent = int(o.most >> 20 & 0x7ff) - 1023;
        const u32 floor = max(exponent + Result::MAX_EXPONENT, 0) << Result::FRACTION;
        const bool not_below = !((any ^ all) & Result::SIGN) && (all & Result::SIGN) == sign &&
                               (all & Result::SIZE) >= floor;
        const bool inside = not_below && (any & Result::SIZE) < floor + Result::NORMAL;
        e.most[DISTANCE] = not_below && above < 0x1p30 ? u32(above + (0.5 + SLACK)) : ~0u;
        e.least[DISTANCE] = inside ? u32(below + (0.5 - SLACK)) : 0;
        return e;
    }
};
