// Writes what the reference says of one input of a chunk, as `describe` in judge/on_host.py does.
// Generated before it: MARKER.

struct Input {
    double value[4], flushed[4];
    u64 key;
    u32 tag;

    template <int N, typename F> INLINE void read(const void* array, u32 at) {
        value[N] = flushed[N] = 0;
        if (N >= ARITY) return;
        const typename F::Word bits = static_cast<const typename F::Stored*>(array)[at];
        value[N] = flushed[N] = F::widen(bits);
        if (N == 0) tag = 0;
        if (F::is_subnormal(bits)) {
            flushed[N] = F::widen(bits & F::SIGN);
            tag |= TAG_SUBNORMAL;
        }
        if (F::BITS == Result::BITS && (bits & F::SIZE) == MARKER) tag |= TAG_MARKER;
        key = N ? mix(mix(key) + bits) : u64(bits) << (64 - F::BITS);
    }
};

INLINE void store(const Exact& exact, double* plane, u32 stride) {
    plane[HI * stride] = exact.hi;
    plane[RADIUS * stride] = exact.radius;
    if (Result::BITS == 64) {
        plane[LO * stride] = exact.lo;
        plane[SCALE * stride] = exact.scale;
    }
}

// `by_box` is all ones where an input's cell is to be its box, and otherwise 0.
template <typename BoxOf>
INLINE Exact describe_at(u32 at, const void* x, const void* y, const void* z, const void* w,
                         double* planes, u32 stride, u64* keys, u32* tags, u32 by_box,
                         BoxOf box_of) {
    Input input;
    input.read<0, X>(x, at);
    input.read<1, Y>(y, at);
    input.read<2, Z>(z, at);
    input.read<3, W>(w, at);
    keys[at] = input.key;

    // A loop, so that the reference's code is there once. Its last turn takes the true arguments.
    Exact exact;
#pragma unroll 1
    for (u32 flushing = input.tag & TAG_SUBNORMAL;; flushing = 0) {
        // Hidden from the compiler, which would otherwise copy the loop for each value.
        asm volatile("" : "+r"(flushing));
        double args[4];
        for (int n = 0; n < 4; n++) args[n] = flushing ? input.flushed[n] : input.value[n];
        exact = exact_at(args);
        if (!flushing) break;
        store(exact, planes + FLUSHED * stride + at, stride);
    }

    const double value = value_of(exact);
    const u32 regime = regime_at(input.value, value);
    expect_in(regime, exact);
    store(exact, planes + at, stride);
    const u32 cell = regime * X::BINADES + X::binade(static_cast<const X::Stored*>(x)[at]);
    const u32 box = box_of(at) & TAG_CELL;
    tags[at] = input.tag | regime << TAG_REGIME_SHIFT | box & by_box | cell & ~by_box;
#pragma unroll
    for (int slot = 0; slot < 4 * VARYING_MODES; slot++)
        planes[(LIMITS + slot) * stride + at] = limit_at(slot, regime, input.value, value);
    return exact;
}
