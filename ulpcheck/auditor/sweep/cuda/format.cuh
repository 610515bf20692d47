// Number formats, as in floats/dtypes.py. A precision of 0 is an integer.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

#define INLINE __device__ __forceinline__

template <int BITS> struct Storage { typedef u32 Stored; typedef u32 Word; };
template <> struct Storage<8> { typedef u8 Stored; typedef u32 Word; };
template <> struct Storage<16> { typedef u16 Stored; typedef u32 Word; };
template <> struct Storage<64> { typedef u64 Stored; typedef u64 Word; };

template <int B, int P, bool I, bool S> struct Format {
    typedef typename Storage<B>::Stored Stored;
    typedef typename Storage<B>::Word Word;
    static constexpr int BITS = B, PRECISION = P, FRACTION = P ? P - 1 : 0;
    static constexpr bool HAS_INFINITY = I, SATURATES = S;
    static constexpr int BIAS = P ? (1 << (B - P - 1)) - 1 : 0, MAX_EXPONENT = BIAS + (P && !I);
    static constexpr int MIN_EXPONENT = 1 - BIAS, LEAST_EXPONENT = MIN_EXPONENT - FRACTION;
    static constexpr int BINADES = P ? 1 << (B - FRACTION) : 2 * B;
    static constexpr Word SIGN = Word(1) << (B - 1), SIZE = SIGN - 1;
    static constexpr Word NORMAL = Word(1) << FRACTION;
    // The first magnitude past the finite ones. In a format with no infinity it is the NaN.
    static constexpr Word INF = I ? Word(2 * BIAS + 1) << FRACTION : SIZE;

    static INLINE bool is_nan(Word bits) { return (bits & SIZE) >= INF + I; }

    static INLINE double widen(Word bits) {
        if (P == 0) return B == 8 ? int((signed char)bits) : int(bits);
        if (B == 8) {
            // An f16 with these bits at the top of its fields has the value, but for the bias.
            const u32 half = (bits & SIGN) << 8 |
                             (is_nan(bits) ? 0x7fff : (bits & SIZE) << (B == 8 ? 11 - P : 0));
            return Format<16, 11, true, false>::widen(half) * (1 << (B == 8 ? 15 - BIAS : 0));
        }
        if (B == 64) return __longlong_as_double(bits);
        if (P != 11) return __uint_as_float(u32(bits) << (B == 16 ? 16 : 0));
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(u16(bits)));
        return value;
    }
    static INLINE u32 binade(Word bits) {
        if (P) return bits >> FRACTION;
        return bits & SIGN ? B + 32 - __clz(~u32(bits) & SIZE) : 32 - __clz(u32(bits));
    }
    static INLINE bool is_subnormal(Word bits) { return P && (bits & SIZE) - 1 < NORMAL - 1; }
    static INLINE Word from_ordinal(Word ordinal) {
        return ordinal ^ (P == 0 || ordinal & SIGN ? SIGN : SIGN | SIZE);
    }
};

// splitmix64's finalizer.
INLINE u64 mix(u64 z) {
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

INLINE double infinity() { return __hiloint2double(0x7ff00000, 0); }
INLINE double power_of_two(int exponent) { return __hiloint2double((exponent + 1023) << 20, 0); }
INLINE u32 thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

// For a multiple of 16. Once the emulator can see that it is one, loads need no gather.
INLINE u32 aligned(u32 stride) { return stride & ~15; }

// A tag is what the judge needs to know of an input besides its exact value.
constexpr u32 TAG_CELL = (1 << 22) - 1;
constexpr u32 TAG_SUBNORMAL = 1 << 22;  // An argument is subnormal.
constexpr u32 TAG_MARKER = 1 << 23;     // An argument has the bits that mark an unwritten output.
constexpr int TAG_REGIME_SHIFT = 24;

// Planes of doubles pass from `describe` to `judge`: the parts of the exact value, the same with
// subnormal arguments taken as zero, and then four limits for each mode if any limit varies.
enum Plane { HI, RADIUS, LO, SCALE, FLUSHED, LIMITS = 2 * FLUSHED };
