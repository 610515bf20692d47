// Metal's scalar types, its type traits and its numeric limits.
//
// Names that are no part of Metal are in the namespace `ulpcheck`.

namespace ulpcheck_metal {
namespace metal {

template <class T, T Value> struct integral_constant {
    static constexpr T value = Value;
    using value_type = T;
    using type = integral_constant;
    constexpr operator T() const { return Value; }
};
template <bool Value> using bool_constant = integral_constant<bool, Value>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;
template <class...> using void_t = void;
template <class T> T&& declval();

template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <bool If, class T = void> using enable_if_t = typename enable_if<If, T>::type;
template <bool, class A, class B> struct conditional { using type = B; };
template <class A, class B> struct conditional<true, A, B> { using type = A; };
template <bool If, class A, class B> using conditional_t = typename conditional<If, A, B>::type;
template <class A, class B> struct is_same : false_type {};
template <class A> struct is_same<A, A> : true_type {};
template <class A, class B> constexpr bool is_same_v = is_same<A, B>::value;
template <class A, class B> struct is_convertible : bool_constant<__is_convertible_to(A, B)> {};
template <class A, class B> constexpr bool is_convertible_v = is_convertible<A, B>::value;

template <class... T> struct _disjunction : bool_constant<(T::value || ...)> {};
template <class... T> struct _conjunction : bool_constant<(T::value && ...)> {};

#define ULPCHECK_REMOVER(name, pattern)                         \
    template <class T> struct name { using type = T; };         \
    template <class T> struct name<pattern> { using type = T; }; \
    template <class T> using name##_t = typename name<T>::type;
ULPCHECK_REMOVER(remove_const, const T)
ULPCHECK_REMOVER(remove_volatile, volatile T)
ULPCHECK_REMOVER(remove_reference, T&)
ULPCHECK_REMOVER(remove_pointer, T*)
template <class T> struct remove_cv : remove_const<remove_volatile_t<T>> {};
template <class T> using remove_cv_t = typename remove_cv<T>::type;
template <class T> using remove_addrspace_t = T;

using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned;
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = conditional_t<sizeof(long) == 8, long, long long>;
using uint8_t = uchar;
using uint16_t = ushort;
using uint32_t = uint;
using uint64_t = conditional_t<sizeof(long) == 8, unsigned long, unsigned long long>;
using ulong = uint64_t;
using size_t = uint64_t;
using uintptr_t = uint64_t;
using ptrdiff_t = int64_t;
using intptr_t = int64_t;

struct half;
struct bfloat;

namespace ulpcheck {

template <class T, class... Any> constexpr bool is_one_of = (is_same_v<remove_cv_t<T>, Any> || ...);
template <class T> constexpr bool is_narrow = is_one_of<T, half, bfloat>;
template <class T> constexpr bool is_float = is_one_of<T, float, half, bfloat>;
template <class T> constexpr bool is_unsigned_whole =
    is_one_of<T, bool, uchar, ushort, uint, unsigned long, unsigned long long>;
template <class T> constexpr bool is_whole =
    is_unsigned_whole<T> || is_one_of<T, char, signed char, short, int, long, long long>;
template <class T> constexpr bool is_scalar = is_float<T> || is_whole<T> || __is_enum(T);

// Conversions for constant expressions, which cannot hold an instruction.
constexpr ushort half_bits(float value) {
    const uint bits = __builtin_bit_cast(uint, value), size = bits & 0x7fffffff;
    const uint sign = bits >> 16 & 0x8000;
    if (size > 0x7f800000) return sign | 0x7fff;
    if (size >= 0x477ff000) return sign | 0x7c00;
    if (size >= 0x38800000) return sign | (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
    // The floats just above 0.5 are spaced as half's subnormals are.
    return sign | (__builtin_bit_cast(uint, __builtin_bit_cast(float, size) + 0.5f) - 0x3f000000);
}

constexpr float half_value(ushort bits) {
    const uint size = bits & 0x7fff, bias = size >= 0x7c00 ? 0x70000000 : 0x38000000;
    const float value = size < 0x400 ? size * 0x1p-24f : __builtin_bit_cast(float, (size << 13) + bias);
    return bits & 0x8000 ? -value : value;
}

constexpr ushort bfloat_bits(float value) {
    const uint bits = __builtin_bit_cast(uint, value);
    return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

constexpr float bfloat_value(ushort bits) { return __builtin_bit_cast(float, (uint)bits << 16); }

#define ULPCHECK_INSTRUCTION(Result, name, parameters, text, result, ...) \
    inline Result name parameters {                                       \
        Result value;                                                     \
        asm(text : result(value) : __VA_ARGS__);                          \
        return value;                                                     \
    }
ULPCHECK_INSTRUCTION(ushort, to_half, (float x), "cvt.rn.f16.f32 %0, %1;", "=h", "f"(x))
ULPCHECK_INSTRUCTION(float, from_half, (ushort x), "cvt.f32.f16 %0, %1;", "=f", "h"(x))
#if __CUDA_ARCH__ >= 900
ULPCHECK_INSTRUCTION(ushort, to_bfloat, (float x), "cvt.rn.bf16.f32 %0, %1;", "=h", "f"(x))
ULPCHECK_INSTRUCTION(float, from_bfloat, (ushort x), "cvt.f32.bf16 %0, %1;", "=f", "h"(x))
#else
inline ushort to_bfloat(float x) { return bfloat_bits(x); }
inline float from_bfloat(ushort x) { return bfloat_value(x); }
#endif
// With no rounding named, the assembler may fuse a product and a sum, as Apple's compiler may.
ULPCHECK_INSTRUCTION(ushort, half_add, (ushort x, ushort y), "add.f16 %0, %1, %2;", "=h", "h"(x), "h"(y))
ULPCHECK_INSTRUCTION(ushort, half_sub, (ushort x, ushort y), "sub.f16 %0, %1, %2;", "=h", "h"(x), "h"(y))
ULPCHECK_INSTRUCTION(ushort, half_mul, (ushort x, ushort y), "mul.f16 %0, %1, %2;", "=h", "h"(x), "h"(y))
ULPCHECK_INSTRUCTION(ushort, half_fma, (ushort x, ushort y, ushort z), "fma.rn.f16 %0, %1, %2, %3;",
                     "=h", "h"(x), "h"(y), "h"(z))

// Clang's own functions, which constant expressions may call.
constexpr int builtin_ctz(uint x) { return !x ? 32 : x & 1 ? 0 : 1 + builtin_ctz(x >> 1); }
constexpr int builtin_clz(uint x) { return x ? builtin_clz(x >> 1) - 1 : 32; }
constexpr int builtin_popcount(uint x) { return x ? (x & 1) + builtin_popcount(x >> 1) : 0; }
constexpr float builtin_inff() { return INFINITY; }
constexpr float builtin_huge_valf() { return INFINITY; }
constexpr float builtin_nanf(const char*) { return NAN; }

struct Bits { ushort bits; };

}  // namespace ulpcheck

#define ULPCHECK_NARROW_FLOAT(Type, Other)                                                       \
    struct Type {                                                                                \
        ushort bits;                                                                             \
        Type() = default;                                                                        \
        constexpr explicit Type(ulpcheck::Bits given) : bits(given.bits) {}                      \
        template <class T, enable_if_t<ulpcheck::is_scalar<T> && !ulpcheck::is_narrow<T>, int> = 0> \
        constexpr Type(T value)                                                                  \
            : bits(__builtin_is_constant_evaluated() ? ulpcheck::Type##_bits((float)value)       \
                                                     : ulpcheck::to_##Type((float)value)) {}     \
        template <class T, enable_if_t<is_same_v<T, Other>, int> = 0>                            \
        constexpr explicit Type(T value) : Type((float)value) {}                                 \
        constexpr operator float() const {                                                       \
            return __builtin_is_constant_evaluated() ? ulpcheck::Type##_value(bits)              \
                                                     : ulpcheck::from_##Type(bits);              \
        }                                                                                        \
        constexpr Type operator+() const { return *this; }                                       \
        constexpr Type operator-() const { return Type(-(float)*this); }                         \
    };
ULPCHECK_NARROW_FLOAT(half, bfloat)
ULPCHECK_NARROW_FLOAT(bfloat, half)

namespace ulpcheck {

// The type of arithmetic on two scalars, one of which is a 16-bit float.
template <class A, class B> using narrow_result = enable_if_t<
    is_scalar<A> && is_scalar<B> && (is_narrow<A> || is_narrow<B>),
    conditional_t<is_same_v<A, B> || !is_float<B>, A, conditional_t<is_float<A>, float, B>>>;

inline ushort half_div(ushort x, ushort y) {
    return to_half(metal_precise_divide(from_half(x), from_half(y)));
}

}  // namespace ulpcheck

#define ULPCHECK_NARROW_ARITHMETIC(op, instruction)                                  \
    template <class A, class B, class R = ulpcheck::narrow_result<A, B>>             \
    constexpr R operator op(A a, B b) {                                              \
        if constexpr (is_same_v<R, half>) {                                          \
            if (!__builtin_is_constant_evaluated())                                  \
                return R(ulpcheck::Bits{ulpcheck::instruction(R(a).bits, R(b).bits)}); \
        }                                                                            \
        return R((float)R(a) op (float)R(b));                                        \
    }                                                                                \
    template <class A, class B, class = ulpcheck::narrow_result<A, B>>               \
    constexpr A& operator op##=(A& a, B b) { return a = A(a op b); }
ULPCHECK_NARROW_ARITHMETIC(+, half_add)
ULPCHECK_NARROW_ARITHMETIC(-, half_sub)
ULPCHECK_NARROW_ARITHMETIC(*, half_mul)
ULPCHECK_NARROW_ARITHMETIC(/, half_div)

inline half& operator++(half& x) { return x += 1; }
inline half& operator--(half& x) { return x -= 1; }
inline half operator++(half& x, int) { const half before = x; ++x; return before; }
inline half operator--(half& x, int) { const half before = x; --x; return before; }

#define ULPCHECK_NARROW_COMPARISON(op)                                   \
    template <class A, class B, class R = ulpcheck::narrow_result<A, B>> \
    constexpr bool operator op(A a, B b) { return (float)R(a) op (float)R(b); }
ULPCHECK_NARROW_COMPARISON(==) ULPCHECK_NARROW_COMPARISON(!=)
ULPCHECK_NARROW_COMPARISON(<) ULPCHECK_NARROW_COMPARISON(<=)
ULPCHECK_NARROW_COMPARISON(>) ULPCHECK_NARROW_COMPARISON(>=)

template <class To, class From> constexpr To as_type(From from) { return __builtin_bit_cast(To, from); }

template <class T> struct _numeric_limits_impl {
    static constexpr bool is_integer = true, is_signed = !ulpcheck::is_unsigned_whole<T>;
    static constexpr bool has_infinity = false, has_quiet_NaN = false;
    static constexpr int digits = 8 * sizeof(T) - is_signed;
    static constexpr T max() { return T(~0ull >> (64 - digits)); }
    static constexpr T min() { return T(is_signed ? ~(~0ull >> (64 - digits)) : 0); }
    static constexpr T lowest() { return min(); }
    static constexpr T infinity() { return T(0); }
    static constexpr T quiet_NaN() { return T(0); }
};
#define ULPCHECK_FLOAT_LIMITS(T, precision, emax, largest, smallest, gap)                \
    template <> struct _numeric_limits_impl<T> {                                         \
        static constexpr bool is_integer = false, is_signed = true;                      \
        static constexpr bool has_infinity = true, has_quiet_NaN = true;                 \
        static constexpr int digits = precision, max_exponent = emax, min_exponent = 3 - emax; \
        static constexpr int radix = 2, digits10 = (digits - 1) * 301 / 1000;            \
        static constexpr int max_digits10 = digits * 301 / 1000 + 2;                     \
        static constexpr T max() { return largest; }                                     \
        static constexpr T min() { return smallest; }                                    \
        static constexpr T lowest() { return -largest; }                                 \
        static constexpr T round_error() { return 0.5f; }                                \
        static constexpr T epsilon() { return gap; }                                     \
        static constexpr T denorm_min() { return smallest * gap; }                       \
        static constexpr T infinity() { return __builtin_bit_cast(float, 0x7f800000); }  \
        static constexpr T quiet_NaN() { return __builtin_bit_cast(float, 0x7fc00000); } \
    };
ULPCHECK_FLOAT_LIMITS(float, 24, 128, 0x1.fffffep127f, 0x1p-126f, 0x1p-23f)
ULPCHECK_FLOAT_LIMITS(half, 11, 16, 65504.0f, 0x1p-14f, 0x1p-10f)
ULPCHECK_FLOAT_LIMITS(bfloat, 8, 128, 0x1.fep127f, 0x1p-126f, 0x1p-7f)
template <class T> struct numeric_limits : _numeric_limits_impl<remove_cv_t<T>> {};

template <class T, size_t N> struct array {
    T elements[N];
    constexpr T& operator[](size_t i) { return elements[i]; }
    constexpr const T& operator[](size_t i) const { return elements[i]; }
    constexpr size_t size() const { return N; }
    constexpr T* data() { return elements; }
    constexpr T* begin() { return elements; }
    constexpr T* end() { return elements + N; }
    constexpr const T* begin() const { return elements; }
    constexpr const T* end() const { return elements + N; }
};

template <class T> using uniform = T;
template <class T> constexpr T make_uniform(T value) { return value; }

}  // namespace metal
}  // namespace ulpcheck_metal
