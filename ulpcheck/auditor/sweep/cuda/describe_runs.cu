// Makes a chunk of consecutive float32 inputs, and describes it a run at a time. Most runs lie in
// one regime, which their extremes show. These get one tag, and no work for each input but the
// reference. Generated before it: STEADY.

struct Extent {
    u32 least = ~0u, most = 0, any = 0, all = ~0u, radius = 0;

    INLINE void add(const Exact& exact) {
        const u32 word = __double2hiint(exact.hi), size = word & 0x7fffffff;
        least = min(least, size), most = max(most, size);
        any |= word, all &= word;
        radius = max(radius, u32(__double2hiint(exact.radius)));
    }
};

// The tag of every input from `first` to `final`, or MIXED if the extremes do not prove one.
INLINE u32 steady_tag(u32 first, u32 final, const Extent& e) {
    constexpr u32 infinite = 0x7ff00000;
    const u32 low = min(first & X::SIZE, final & X::SIZE);
    const u32 high = max(first & X::SIZE, final & X::SIZE);
    const auto x_avoids = [&](u32 size) { return size < low || size > high; };
    const auto exact_avoids = [&](u32 word, bool is_signed) {
        return word > e.most || (word < e.least && (!is_signed || !((e.any ^ e.all) >> 31)));
    };
    const bool nan = e.least > infinite;
    const bool one_class = e.most < infinite || nan || (e.least == infinite && e.most == infinite);
    const bool plain = X::binade(first) == X::binade(final) && low >= X::NORMAL && low != X::INF;
    if (!(plain && x_avoids(MARKER) && one_class && e.radius < infinite && (STEADY)))
        return Notes::MIXED;
    const double args[4] = {X::widen(first)};
    const u32 regime = regime_at(args, __hiloint2double(e.most | e.any & 0x80000000, 0));
    double due;
    if (nan && expects(regime, due)) return Notes::MIXED;
    return regime << TAG_REGIME_SHIFT | regime * X::BINADES + X::binade(first);
}

// `origin` is the ordinal of the sweep's first input. The last chunk is padded with the last input.
extern "C" __global__ void describe(const u64* cursor, u32 origin, u32 last, u32* x, double* planes,
                                    u32 stride, u32* note_words, u64* keys, u32* tags) {
    stride = aligned(stride);
    const u32 first = run_first(), start = u32(cursor[1]) + first;
    const auto input = [&](u32 j) { return X::from_ordinal(origin + min(start + 32 * j, last)); };
    // These are the run's inputs, unless it is padded or changes sign. Then they are made again.
    const u32 step = input(0) & X::SIGN ? -32 : 32;
    Extent extent;
#pragma unroll 1
    for (u32 j = 0, bits = input(0); j < RUN; j++, bits += step) {
        const u32 at = first + 32 * j;
        const double args[4] = {X::widen(x[at] = bits)};
        const Exact exact = exact_at(args);
        store(exact, planes + at, stride);
        extent.add(exact);
    }

    const bool whole = start + 32 * (RUN - 1) <= last;
    u32 tag = whole ? steady_tag(input(0), input(RUN - 1), extent) : Notes::MIXED;
    const bool described = tag == Notes::MIXED;
    if (described) {
        extent = {};
        u32 any = 0, all = ~0u;
#pragma unroll 1
        for (u32 j = 0; j < RUN; j++) {
            const u32 at = first + 32 * j;
            x[at] = input(j);
            const auto no_box = [](u32) { return 0; };
            extent.add(describe_at(at, x, x, x, x, planes, stride, keys, tags, 0, no_box));
            any |= tags[at], all &= tags[at];
        }
        if (whole && any == all && !(any & TAG_SUBNORMAL)) tag = any;
    }
    const Notes notes = {note_words};
    notes[Notes::TAG] = tag, notes[Notes::DESCRIBED] = described;
    notes[Notes::LEAST] = extent.least, notes[Notes::MOST] = extent.most;
    notes[Notes::ANY] = extent.any, notes[Notes::ALL] = extent.all;
    notes[Notes::RADIUS] = extent.radius;
}
