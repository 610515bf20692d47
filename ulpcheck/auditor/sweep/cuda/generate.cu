// Makes one chunk of one argument, as inputs/sets.py does. `Argument` is its Format.

typedef Argument::Stored Stored;
typedef Argument::Word Word;

// A cursor is the count of chunks so far, then the number of the current chunk's first input.
// Chunks come in scrambled order, so that a steadily growing error seldom sets a record.
extern "C" __global__ void advance(u64* cursor, u64 stride, u64 chunks, u64 chunk) {
    if (thread_number()) return;
    cursor[1] = cursor[0] * stride % chunks * chunk;
    cursor[0]++;
}

// The last chunk is padded with the last input.
INLINE u32 number_of(const u64* cursor, u32 last) {
    return min(u32(cursor[1]) + thread_number(), last);
}

extern "C" __global__ void span(const u64* cursor, Stored* out, u32 last, u64 start, u32 divisor,
                                u32 modulus) {
    u32 offset = number_of(cursor, last);
    if (divisor > 1) offset /= divisor;
    if (modulus) offset %= modulus;
    out[thread_number()] = Argument::from_ordinal(Word(start) + offset);
}

INLINE u32 below(u32 limit, u64 random) { return __umulhi(random >> 32, limit); }

INLINE u64 below(u64 limit, u64 random) {
    const u64 top = random >> 32, limit_top = limit >> 32;
    return top * limit_top + __umulhi(top, u32(limit)) + __umulhi(u32(random), limit_top);
}

extern "C" __global__ void boxes(const u64* cursor, Stored* out, u32 last, const Word* starts,
                                 const Word* sizes, u32 shift, u64 salt, u32 spread) {
    const u32 number = number_of(cursor, last), mask = (1u << shift) - 1;
    const u64 random = mix(salt + number * 0x9e3779b97f4a7c15);
    const Word size = sizes[number >> shift], k = number & mask;
    const Word step = size >> shift, spare = size & mask;
    Word offset = below(spread ? step + (k < spare) : size, random);
    if (spread) offset = min(k * step + min(k, spare) + offset, size - 1);
    out[thread_number()] = Argument::from_ordinal(starts[number >> shift] + offset);
}

extern "C" __global__ void fill(Stored* out, u64 bits) { out[thread_number()] = bits; }
