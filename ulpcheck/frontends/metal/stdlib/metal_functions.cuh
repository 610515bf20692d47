// Metal's functions of scalars and vectors, in terms of the float32 built-ins.
//
// ULPCHECK_FAST_FUNCTIONS says which variant a name with no namespace stands for.

namespace ulpcheck_metal {
namespace metal {

namespace ulpcheck {

// What a function computes in. Only the functions in `metal` itself have a form for half.
template <class T, bool HasHalf> using real =
    conditional_t<(lanes<T> > 1) || (HasHalf && is_same_v<T, half>), T, float>;

}  // namespace ulpcheck

// The overload for vectors and for mixed types. It calls the one for the common scalar type.
#define ULPCHECK_SPREAD(name, arity, has_half)                                                \
    template <class... A, enable_if_t<sizeof...(A) == arity, int> = 0,                        \
              class R = ulpcheck::real<ulpcheck::common<A...>, has_half>>                     \
    R name(A... a) {                                                                          \
        if constexpr (ulpcheck::lanes<R> > 1) {                                               \
            R result;                                                                         \
            for (int i = 0; i < ulpcheck::lanes<R>; ++i) result[i] = name(R(a)[i]...);        \
            return result;                                                                    \
        } else {                                                                              \
            return name(R(a)...);                                                             \
        }                                                                                     \
    }

#define ULPCHECK_PARAMETERS_1(T) T x
#define ULPCHECK_PARAMETERS_2(T) T x, T y
#define ULPCHECK_PARAMETERS_3(T) T x, T y, T z
#define ULPCHECK_ARGUMENTS_1 x
#define ULPCHECK_ARGUMENTS_2 x, y
#define ULPCHECK_ARGUMENTS_3 x, y, z

#if ULPCHECK_FAST_FUNCTIONS
#define ULPCHECK_USUAL(name) metal_fast_##name
#else
#define ULPCHECK_USUAL(name) metal_precise_##name
#endif

#define ULPCHECK_OF_FLOATS(name, n, built_in, has_half)                                 \
    inline float name(ULPCHECK_PARAMETERS_##n(float)) { return built_in(ULPCHECK_ARGUMENTS_##n); } \
    ULPCHECK_SPREAD(name, n, has_half)
// __metal_NAME is the compiler's own function, with which some projects add overloads.
#define ULPCHECK_VARIANTS(name, n)                                                      \
    namespace precise { ULPCHECK_OF_FLOATS(name, n, metal_precise_##name, false) }      \
    namespace fast { ULPCHECK_OF_FLOATS(name, n, metal_fast_##name, false) }            \
    inline float __metal_##name(ULPCHECK_PARAMETERS_##n(float), int is_fast = 0) {      \
        if (is_fast) return metal_fast_##name(ULPCHECK_ARGUMENTS_##n);                  \
        return metal_precise_##name(ULPCHECK_ARGUMENTS_##n);                            \
    }                                                                                   \
    ULPCHECK_OF_FLOATS(name, n, ULPCHECK_USUAL(name), true)
#define ULPCHECK_FUNCTION(name, n)                                                      \
    inline half name(ULPCHECK_PARAMETERS_##n(half)) {                                   \
        return metal_precise_##name(ULPCHECK_ARGUMENTS_##n);                            \
    }                                                                                   \
    ULPCHECK_VARIANTS(name, n)

ULPCHECK_FUNCTION(exp, 1) ULPCHECK_FUNCTION(exp2, 1) ULPCHECK_FUNCTION(exp10, 1)
ULPCHECK_FUNCTION(log, 1) ULPCHECK_FUNCTION(log2, 1) ULPCHECK_FUNCTION(log10, 1)
ULPCHECK_FUNCTION(sin, 1) ULPCHECK_FUNCTION(cos, 1) ULPCHECK_FUNCTION(tan, 1)
ULPCHECK_FUNCTION(sinpi, 1) ULPCHECK_FUNCTION(cospi, 1) ULPCHECK_FUNCTION(tanpi, 1)
ULPCHECK_FUNCTION(asin, 1) ULPCHECK_FUNCTION(acos, 1) ULPCHECK_FUNCTION(atan, 1)
ULPCHECK_FUNCTION(sinh, 1) ULPCHECK_FUNCTION(cosh, 1) ULPCHECK_FUNCTION(tanh, 1)
ULPCHECK_FUNCTION(asinh, 1) ULPCHECK_FUNCTION(acosh, 1) ULPCHECK_FUNCTION(atanh, 1)
ULPCHECK_FUNCTION(sqrt, 1) ULPCHECK_FUNCTION(rsqrt, 1) ULPCHECK_FUNCTION(fabs, 1)
ULPCHECK_FUNCTION(floor, 1) ULPCHECK_FUNCTION(ceil, 1) ULPCHECK_FUNCTION(trunc, 1)
ULPCHECK_FUNCTION(rint, 1) ULPCHECK_FUNCTION(round, 1)
ULPCHECK_FUNCTION(pow, 2) ULPCHECK_FUNCTION(powr, 2) ULPCHECK_FUNCTION(atan2, 2)
ULPCHECK_FUNCTION(divide, 2) ULPCHECK_FUNCTION(fmod, 2) ULPCHECK_FUNCTION(fdim, 2)
ULPCHECK_FUNCTION(fmax, 2) ULPCHECK_FUNCTION(fmin, 2) ULPCHECK_FUNCTION(copysign, 2)

inline half fma(half x, half y, half z) {
    return half(ulpcheck::Bits{ulpcheck::half_fma(x.bits, y.bits, z.bits)});
}
ULPCHECK_VARIANTS(fma, 3)

inline half nextafter(half x, half y) {
    if (x != x || y != y) return x + y;
    if (x == y) return y;
    if (x == 0) return copysign(numeric_limits<half>::denorm_min(), y);
    return half(ulpcheck::Bits{ushort(x.bits + ((x < y) == (x > 0) ? 1 : -1))});
}
ULPCHECK_VARIANTS(nextafter, 2)

// The rest are the same in all three namespaces.
#define ULPCHECK_EVERYWHERE(name) namespace precise { using metal::name; } namespace fast { using metal::name; }
#define ULPCHECK_FORMULA(name, n, ...)                                            \
    inline float name(ULPCHECK_PARAMETERS_##n(float)) { using T = float; return __VA_ARGS__; } \
    inline half name(ULPCHECK_PARAMETERS_##n(half)) { using T = half; return __VA_ARGS__; }    \
    inline float __metal_##name(ULPCHECK_PARAMETERS_##n(float), int = 0) {        \
        return name(ULPCHECK_ARGUMENTS_##n);                                      \
    }                                                                             \
    ULPCHECK_SPREAD(name, n, true)                                                \
    ULPCHECK_EVERYWHERE(name)
ULPCHECK_FORMULA(fmax3, 3, fmax(fmax(x, y), z))
ULPCHECK_FORMULA(fmin3, 3, fmin(fmin(x, y), z))
ULPCHECK_FORMULA(fmedian3, 3, fmax(fmin(x, y), fmin(fmax(x, y), z)))
ULPCHECK_FORMULA(fract, 1, x != x ? x : fmin(x - floor(x), T(1) - numeric_limits<T>::epsilon() / 2))
ULPCHECK_FORMULA(saturate, 1, fmin(fmax(x, T(0)), T(1)))
ULPCHECK_FORMULA(sign, 1, x > 0 ? T(1) : x < 0 ? T(-1) : x == 0 ? x : T(0))
ULPCHECK_FORMULA(step, 2, y < x ? T(0) : T(1))
ULPCHECK_FORMULA(mix, 3, x + (y - x) * z)
namespace ulpcheck {
template <class T> T hermite(T t) { return t * t * (3 - 2 * t); }
}
ULPCHECK_FORMULA(smoothstep, 3, ulpcheck::hermite(saturate((z - x) / (y - x))))

// These take integers too.
#define ULPCHECK_OF_ANY_NUMBERS(name, n, of_floats, of_integers)                       \
    inline float name(ULPCHECK_PARAMETERS_##n(float)) { return of_floats; }            \
    inline half name(ULPCHECK_PARAMETERS_##n(half)) { return of_floats; }              \
    template <class... A, enable_if_t<sizeof...(A) == n, int> = 0, class C = ulpcheck::common<A...>, \
              class R = conditional_t<is_same_v<C, bfloat>, float, C>>                 \
    constexpr R name(A... a) {                                                         \
        if constexpr (ulpcheck::lanes<R> > 1) {                                        \
            R result{};                                                                \
            for (int i = 0; i < ulpcheck::lanes<R>; ++i) result[i] = name(R(a)[i]...); \
            return result;                                                             \
        } else if constexpr (ulpcheck::is_float<R>) {                                  \
            return name(R(a)...);                                                      \
        } else {                                                                       \
            return [](ULPCHECK_PARAMETERS_##n(R)) { return R(of_integers); }(R(a)...); \
        }                                                                              \
    }                                                                                  \
    ULPCHECK_EVERYWHERE(name)
ULPCHECK_OF_ANY_NUMBERS(abs, 1, fabs(x), x < 0 ? -x : x)
ULPCHECK_OF_ANY_NUMBERS(max, 2, fmax(x, y), x < y ? y : x)
ULPCHECK_OF_ANY_NUMBERS(min, 2, fmin(x, y), y < x ? y : x)
ULPCHECK_OF_ANY_NUMBERS(clamp, 3, fmin(fmax(x, y), z), min(max(x, y), z))
ULPCHECK_OF_ANY_NUMBERS(max3, 3, fmax3(x, y, z), max(max(x, y), z))
ULPCHECK_OF_ANY_NUMBERS(min3, 3, fmin3(x, y, z), min(min(x, y), z))
ULPCHECK_OF_ANY_NUMBERS(median3, 3, fmedian3(x, y, z), max(min(x, y), min(max(x, y), z)))

// A function of one scalar `x`, or of each lane of a vector.
#define ULPCHECK_OF_LANES(name, accepts, Element, ...)                                 \
    template <class A, enable_if_t<accepts<A>, int> = 0, class T = ulpcheck::element<A>> \
    ulpcheck::like<A, Element> name(A a) {                                             \
        const auto of = [](T x) { return Element(__VA_ARGS__); };                      \
        if constexpr (ulpcheck::lanes<A> > 1) {                                        \
            ulpcheck::like<A, Element> result;                                         \
            for (int i = 0; i < ulpcheck::lanes<A>; ++i) result[i] = of(a[i]);         \
            return result;                                                             \
        } else {                                                                       \
            return of(a);                                                              \
        }                                                                              \
    }
#define ULPCHECK_CLASS_TEST(name, ...) ULPCHECK_OF_LANES(name, is_arithmetic_v, bool, __VA_ARGS__)
ULPCHECK_CLASS_TEST(isnan, x != x)
ULPCHECK_CLASS_TEST(isinf, fabs((float)x) == numeric_limits<float>::infinity())
ULPCHECK_CLASS_TEST(isfinite, fabs((float)x) < numeric_limits<float>::infinity())
ULPCHECK_CLASS_TEST(isnormal, isfinite(x) && fabs(x) >= numeric_limits<T>::min())
ULPCHECK_CLASS_TEST(signbit, as_type<int>((float)x) < 0)
template <class T> auto isunordered(T x, T y) { return isnan(x) || isnan(y); }
template <class T> auto isordered(T x, T y) { return !isunordered(x, y); }

namespace ulpcheck {
template <class T> ulong unsigned_bits(T x) { return ulong(x) & ~0ull >> (64 - 8 * sizeof(T)); }
}
ULPCHECK_OF_LANES(clz, is_integral_v, T, __clzll(ulpcheck::unsigned_bits(x)) - (64 - 8 * sizeof(T)))
ULPCHECK_OF_LANES(ctz, is_integral_v, T, x ? __ffsll(x) - 1 : 8 * sizeof(T))
ULPCHECK_OF_LANES(popcount, is_integral_v, T, __popcll(ulpcheck::unsigned_bits(x)))
ULPCHECK_OF_LANES(reverse_bits, is_integral_v, T, __brevll(x) >> (64 - 8 * sizeof(T)))
ULPCHECK_OF_LANES(ilogb, is_floating_point_v, int, x != x ? FP_ILOGBNAN : ::ilogbf(x))
inline uint mulhi(uint x, uint y) { return __umulhi(x, y); }
inline int mulhi(int x, int y) { return __mulhi(x, y); }
inline uint extract_bits(uint x, uint offset, uint count) { return ulong(x) >> offset & (1ull << count) - 1; }
inline uint insert_bits(uint base, uint x, uint offset, uint count) {
    const uint mask = (1ull << count) - 1 << offset;
    return base & ~mask | x << offset & mask;
}
inline uint rotate(uint x, uint n) { return __funnelshift_l(x, x, n); }
template <class T> make_unsigned_t<T> absdiff(T x, T y) {
    return make_unsigned_t<T>(max(x, y)) - make_unsigned_t<T>(min(x, y));
}
template <class T> T hadd(T x, T y) { return (x & y) + ((x ^ y) >> 1); }
template <class T> T rhadd(T x, T y) { return (x | y) - ((x ^ y) >> 1); }
template <class T> T mul24(T x, T y) { return x * y; }
template <class T> T mad24(T x, T y, T z) { return x * y + z; }

template <class A, class K, class R = ulpcheck::real<ulpcheck::common<A>, true>> R ldexp(A a, K k) {
    if constexpr (ulpcheck::lanes<R> > 1) {
        R result;
        for (int i = 0; i < ulpcheck::lanes<R>; ++i) result[i] = ldexp(a[i], ulpcheck::lane(k, i));
        return result;
    } else {
        return R(metal_precise_ldexp(a, k));
    }
}
inline float frexp(float x, int& exponent) { return ::frexpf(x, &exponent); }
inline half frexp(half x, int& exponent) { return ::frexpf(x, &exponent); }
template <class T, int N> vec<T, N> frexp(vec<T, N> x, vec<int, N>& exponent) {
    for (int i = 0; i < N; ++i) x[i] = frexp(x[i], exponent[i]);
    return x;
}
inline float __metal_ldexp(float x, int k, int = 0) { return ldexp(x, k); }
inline float __metal_frexp(float x, int* exponent) { return frexp(x, *exponent); }
template <class T> T modf(T x, T& whole) {
    whole = trunc(x);
    return copysign(x - whole, x);
}
ULPCHECK_EVERYWHERE(ldexp) ULPCHECK_EVERYWHERE(frexp) ULPCHECK_EVERYWHERE(modf)

template <class A, class B, class C, class R = ulpcheck::common<A, B>> R select(A a, B b, C takes_b) {
    if constexpr (ulpcheck::lanes<R> > 1) {
        R result;
        for (int i = 0; i < ulpcheck::lanes<R>; ++i) result[i] = ulpcheck::lane(takes_b, i) ? R(b)[i] : R(a)[i];
        return result;
    } else {
        return takes_b ? R(b) : R(a);
    }
}
inline bool all(bool x) { return x; }
inline bool any(bool x) { return x; }
template <int N> bool any(vec<bool, N> v) {
    bool found = false;
    for (int i = 0; i < N; ++i) found |= v[i];
    return found;
}
template <int N> bool all(vec<bool, N> v) { return !any(!v); }

template <class A, class B, class V = ulpcheck::vector_result<A, B>> ulpcheck::element<V> dot(A a, B b) {
    const V left = a, right = b;
    ulpcheck::element<V> sum = left[0] * right[0];
    for (int i = 1; i < ulpcheck::lanes<V>; ++i) sum += left[i] * right[i];
    return sum;
}
template <class T> vec<T, 3> cross(vec<T, 3> a, vec<T, 3> b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
template <class V> auto length_squared(V v) -> decltype(dot(v, v)) { return dot(v, v); }
template <class A, class B> auto distance_squared(A a, B b) -> decltype(dot(a, b)) { return length_squared(a - b); }
template <class T, int N> vec<T, N> reflect(vec<T, N> in, vec<T, N> normal) {
    return in - 2 * dot(normal, in) * normal;
}
template <class T, int N> vec<T, N> faceforward(vec<T, N> normal, vec<T, N> in, vec<T, N> reference) {
    return dot(reference, in) < 0 ? normal : -normal;
}
template <class T, int N> vec<T, N> refract(vec<T, N> in, vec<T, N> normal, ulpcheck::element<T> ratio) {
    const T cosine = dot(normal, in), square = 1 - ratio * ratio * (1 - cosine * cosine);
    return square < 0 ? vec<T, N>(0) : ratio * in - (ratio * cosine + sqrt(square)) * normal;
}
template <class T> T determinant(const matrix<T, 2, 2>& m) { return m[0].x * m[1].y - m[1].x * m[0].y; }
template <class T> T determinant(const matrix<T, 3, 3>& m) { return dot(m[0], cross(m[1], m[2])); }

// Each takes the variant of the namespace that it is declared in.
#define ULPCHECK_WITH_VARIANTS(space)                                                         \
    template <class T> T sincos(T x, T& cosine) {                                             \
        cosine = space::cos(x);                                                               \
        return space::sin(x);                                                                 \
    }                                                                                         \
    template <class V> auto length(V v) -> decltype(dot(v, v)) { return space::sqrt(dot(v, v)); } \
    template <class A, class B> auto distance(A a, B b) -> decltype(dot(a, b)) {              \
        return space::length(a - b);                                                          \
    }                                                                                         \
    template <class V> ulpcheck::vector_result<V, V> normalize(V v) { return v * space::rsqrt(dot(v, v)); }
ULPCHECK_WITH_VARIANTS(metal)
namespace precise { ULPCHECK_WITH_VARIANTS(precise) }
namespace fast { ULPCHECK_WITH_VARIANTS(fast) }

}  // namespace metal
}  // namespace ulpcheck_metal
