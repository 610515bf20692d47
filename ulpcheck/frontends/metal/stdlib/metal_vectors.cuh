// Metal's vectors and matrices.

namespace ulpcheck_metal {
namespace metal {

template <class T, int N> struct vec;
template <class T, int N> struct packed_vec;

namespace ulpcheck {

// A scalar counts as one lane, and any other type as none.
template <class T> struct Shape {
    static constexpr int lanes = is_scalar<T>;
    using element = T;
    using plain = T;
};
template <class T, int N> struct Shape<vec<T, N>> {
    static constexpr int lanes = N;
    using element = T;
    using plain = vec<T, N>;
};
template <class T, int N> struct Shape<packed_vec<T, N>> : Shape<vec<T, N>> {};
template <class T> constexpr int lanes = Shape<remove_cv_t<T>>::lanes;
template <class T> using element = typename Shape<remove_cv_t<T>>::element;
template <class T> using plain = typename Shape<remove_cv_t<T>>::plain;
// The type with the lanes of T, and elements of type E.
template <class T, class E> using like = conditional_t<(lanes<T> > 1), vec<E, lanes<T>>, E>;

template <class T> constexpr element<T> lane(const T& value, int i) {
    if constexpr (lanes<T> > 1) return value[i];
    else return value;
}

// The type to which Metal converts the operands of one operation.
template <class A, class B> auto common_of() {
    if constexpr (lanes<A> > 1) return plain<A>();
    else if constexpr (lanes<B> > 1) return plain<B>();
    else if constexpr (is_same_v<A, B>) return A();
    else return A() + B();
}
template <class A, class... Rest> struct Common { using type = plain<A>; };
template <class A, class B, class... Rest>
struct Common<A, B, Rest...> : Common<decltype(common_of<A, B>()), Rest...> {};
template <bool Valid, class... A> struct CommonIf {};
template <class... A> struct CommonIf<true, A...> : Common<A...> {};
template <class... A> using common = typename CommonIf<((lanes<A> > 0) && ...), A...>::type;
template <class A, class B> using vector_result =
    typename CommonIf<(lanes<A> * lanes<B> > 1), A, B>::type;

template <class T, int N> struct Lanes { T values[N]; };
template <class T> struct Lanes<T, 2> { union { T x, r; }; union { T y, g; }; };
template <class T> struct Lanes<T, 3> { union { T x, r; }; union { T y, g; }; union { T z, b; }; };
template <class T> struct Lanes<T, 4> {
    union { T x, r; }; union { T y, g; }; union { T z, b; }; union { T w, a; };
};

template <int... I> struct Pick {};

// A swizzle that is assigned to.
template <class V, int... I> struct Picked {
    V& whole;
    using Part = vec<element<V>, sizeof...(I)>;
    constexpr Part operator=(Part part) {
        int next = 0;
        ((whole[I] = part[next++]), ...);
        return part;
    }
#define ULPCHECK_UPDATE(op) \
    template <class A> constexpr Part operator op##=(A part) { return *this = Part(whole[I]...) op part; }
    ULPCHECK_UPDATE(+) ULPCHECK_UPDATE(-) ULPCHECK_UPDATE(*) ULPCHECK_UPDATE(/) ULPCHECK_UPDATE(%)
    ULPCHECK_UPDATE(&) ULPCHECK_UPDATE(|) ULPCHECK_UPDATE(^) ULPCHECK_UPDATE(<<) ULPCHECK_UPDATE(>>)
};

}  // namespace ulpcheck

#define ULPCHECK_LANE(i)                                                                  \
    if constexpr (N == 2) return i == 0 ? this->x : this->y;                              \
    else if constexpr (N == 3) return i == 0 ? this->x : i == 1 ? this->y : this->z;      \
    else if constexpr (N == 4)                                                            \
        return i == 0 ? this->x : i == 1 ? this->y : i == 2 ? this->z : this->w;          \
    else return this->values[i];

#define ULPCHECK_VECTOR(name, alignment, other)                                                \
    template <class T, int N> struct alignas(alignment) name : ulpcheck::Lanes<T, N> {         \
        name() = default;                                                                      \
        template <class A, enable_if_t<ulpcheck::is_scalar<A>, int> = 0>                       \
        constexpr name(A scalar) : ulpcheck::Lanes<T, N>{} {                                   \
            for (int i = 0; i < N; ++i) (*this)[i] = T(scalar);                                \
        }                                                                                      \
        constexpr name(other<T, N> given) : ulpcheck::Lanes<T, N>{} { fill(0, given); }        \
        template <class A, enable_if_t<N != 1 && ulpcheck::lanes<A> == N, long> = 0>           \
        constexpr explicit name(A given) : ulpcheck::Lanes<T, N>{} { fill(0, given); }         \
        template <class... A, enable_if_t<(sizeof...(A) > 1) && (ulpcheck::lanes<A> && ...) && \
                                          (ulpcheck::lanes<A> + ... + 0) <= N, int> = 0>       \
        constexpr name(A... parts) : ulpcheck::Lanes<T, N>{} {                                 \
            int next = 0;                                                                      \
            ((next = fill(next, parts)), ...);                                                 \
        }                                                                                      \
        constexpr T& operator[](int i) { ULPCHECK_LANE(i) }                                    \
        constexpr const T& operator[](int i) const { ULPCHECK_LANE(i) }                        \
        template <int... I> constexpr const vec<T, sizeof...(I)> swizzle(ulpcheck::Pick<I...>) const { \
            static_assert(((I < N) && ...), "the swizzle names a lane that the vector lacks"); \
            return {(*this)[I]...};                                                            \
        }                                                                                      \
        template <int... I> constexpr ulpcheck::Picked<name, I...> assigned(ulpcheck::Pick<I...>) { \
            static_assert(((I < N) && ...), "the swizzle names a lane that the vector lacks"); \
            return {*this};                                                                    \
        }                                                                                      \
        template <class A> constexpr int fill(int first, A part) {                             \
            for (int i = 0; i < ulpcheck::lanes<A>; ++i) (*this)[first + i] = T(ulpcheck::lane(part, i)); \
            return first + ulpcheck::lanes<A>;                                                 \
        }                                                                                      \
    };
ULPCHECK_VECTOR(vec, sizeof(T) * (N == 3 ? 4 : N), packed_vec)
ULPCHECK_VECTOR(packed_vec, sizeof(T), vec)

#define ULPCHECK_LANEWISE(op, Result)                                    \
    template <class A, class B, class V = ulpcheck::vector_result<A, B>> \
    constexpr Result operator op(const A& a, const B& b) {               \
        const V left = a, right = b;                                     \
        Result result{};                                                 \
        for (int i = 0; i < ulpcheck::lanes<V>; ++i) result[i] = left[i] op right[i]; \
        return result;                                                   \
    }
#define ULPCHECK_ARITHMETIC(op)                                                  \
    ULPCHECK_LANEWISE(op, V)                                                     \
    template <class A, class B, ulpcheck::vector_result<A, B>* = nullptr>        \
    constexpr A& operator op##=(A& a, const B& b) { return a = a op b; }
ULPCHECK_ARITHMETIC(+) ULPCHECK_ARITHMETIC(-) ULPCHECK_ARITHMETIC(*) ULPCHECK_ARITHMETIC(/)
ULPCHECK_ARITHMETIC(%) ULPCHECK_ARITHMETIC(&) ULPCHECK_ARITHMETIC(|) ULPCHECK_ARITHMETIC(^)
ULPCHECK_ARITHMETIC(<<) ULPCHECK_ARITHMETIC(>>)
namespace ulpcheck {
template <class T> using truths = like<T, bool>;
}
#define ULPCHECK_TEST(op) ULPCHECK_LANEWISE(op, ulpcheck::truths<V>)
ULPCHECK_TEST(==) ULPCHECK_TEST(!=) ULPCHECK_TEST(<) ULPCHECK_TEST(<=) ULPCHECK_TEST(>)
ULPCHECK_TEST(>=) ULPCHECK_TEST(&&) ULPCHECK_TEST(||)

#define ULPCHECK_PREFIX(op, Result)                                   \
    template <class A, class V = ulpcheck::vector_result<A, A>>       \
    constexpr Result operator op(const A& a) {                        \
        Result result{};                                              \
        for (int i = 0; i < ulpcheck::lanes<V>; ++i) result[i] = op a[i]; \
        return result;                                                \
    }
ULPCHECK_PREFIX(+, V) ULPCHECK_PREFIX(-, V) ULPCHECK_PREFIX(~, V) ULPCHECK_PREFIX(!, ulpcheck::truths<V>)

#define ULPCHECK_STEP(op, change)                                                              \
    template <class T, int N> constexpr vec<T, N>& operator op(vec<T, N>& v) { return v += change; } \
    template <class T, int N> constexpr vec<T, N> operator op(vec<T, N>& v, int) {             \
        const vec<T, N> before = v;                                                            \
        op v;                                                                                  \
        return before;                                                                         \
    }
ULPCHECK_STEP(++, 1) ULPCHECK_STEP(--, -1)

template <class T, int Columns, int Rows = Columns> struct matrix {
    vec<T, Rows> columns[Columns];
    matrix() = default;
    template <class A, enable_if_t<ulpcheck::is_scalar<A>, int> = 0> constexpr matrix(A diagonal) : columns{} {
        for (int i = 0; i < Columns && i < Rows; ++i) columns[i][i] = T(diagonal);
    }
    template <class U> explicit matrix(const matrix<U, Columns, Rows>& other) {
        for (int i = 0; i < Columns; ++i) columns[i] = vec<T, Rows>(other[i]);
    }
    template <class... A, enable_if_t<(ulpcheck::lanes<A> + ... + 0) == Columns * Rows, int> = 0>
    constexpr matrix(A... parts) : columns{} {
        int next = 0;
        ((columns[next / Rows].fill(next % Rows, parts), next += ulpcheck::lanes<A>), ...);
    }
    constexpr vec<T, Rows>& operator[](int i) { return columns[i]; }
    constexpr const vec<T, Rows>& operator[](int i) const { return columns[i]; }
    template <class A> matrix& operator*=(const A& other) { return *this = *this * other; }
    matrix& operator+=(const matrix& other) { return *this = *this + other; }
    matrix& operator-=(const matrix& other) { return *this = *this - other; }
    friend vec<T, Rows>& operator*=(vec<T, Rows>& v, const matrix& m) { return v = v * m; }
    friend vec<T, Rows> operator*(const matrix& m, vec<T, Columns> v) {
        vec<T, Rows> sum = m[0] * v[0];
        for (int i = 1; i < Columns; ++i) sum += m[i] * v[i];
        return sum;
    }
    template <class A, enable_if_t<ulpcheck::is_scalar<A>, int> = 0>
    friend matrix operator*(matrix m, A factor) {
        for (int i = 0; i < Columns; ++i) m[i] *= factor;
        return m;
    }
    friend vec<T, Columns> operator*(vec<T, Rows> v, const matrix& m) { return transpose(m) * v; }
    template <class A, enable_if_t<ulpcheck::is_scalar<A>, int> = 0>
    friend matrix operator*(A factor, const matrix& m) { return m * factor; }
    friend matrix operator+(matrix m, const matrix& other) {
        for (int i = 0; i < Columns; ++i) m[i] += other[i];
        return m;
    }
    friend matrix operator-(matrix m, const matrix& other) {
        for (int i = 0; i < Columns; ++i) m[i] -= other[i];
        return m;
    }
    template <int Others>
    friend matrix<T, Others, Rows> operator*(const matrix& m, const matrix<T, Others, Columns>& other) {
        matrix<T, Others, Rows> product;
        for (int i = 0; i < Others; ++i) product[i] = m * other[i];
        return product;
    }
};

template <class T, int Columns, int Rows> matrix<T, Rows, Columns> transpose(const matrix<T, Columns, Rows>& m) {
    matrix<T, Rows, Columns> result;
    for (int i = 0; i < Columns * Rows; ++i) result[i % Rows][i / Rows] = m[i / Rows][i % Rows];
    return result;
}

// The last two names are those of <simd/simd.h>, which headers shared with the application use.
#define ULPCHECK_NAME_VECTOR(name, T, N)                                  \
    using name##N = vec<T, N>; using packed_##name##N = packed_vec<T, N>; \
    using vector_##name##N = vec<T, N>; using simd_##name##N = vec<T, N>;
#define ULPCHECK_NAME_VECTORS(name, T) \
    ULPCHECK_NAME_VECTOR(name, T, 2) ULPCHECK_NAME_VECTOR(name, T, 3) ULPCHECK_NAME_VECTOR(name, T, 4)
ULPCHECK_NAME_VECTORS(bool, bool) ULPCHECK_NAME_VECTORS(float, float)
ULPCHECK_NAME_VECTORS(half, half) ULPCHECK_NAME_VECTORS(bfloat, bfloat)
ULPCHECK_NAME_VECTORS(char, int8_t) ULPCHECK_NAME_VECTORS(uchar, uchar)
ULPCHECK_NAME_VECTORS(short, short) ULPCHECK_NAME_VECTORS(ushort, ushort)
ULPCHECK_NAME_VECTORS(int, int) ULPCHECK_NAME_VECTORS(uint, uint)
ULPCHECK_NAME_VECTORS(long, int64_t) ULPCHECK_NAME_VECTORS(ulong, ulong)

#define ULPCHECK_NAME_MATRIX(T, C, R)     \
    using T##C##x##R = matrix<T, C, R>; \
    using matrix_##T##C##x##R = matrix<T, C, R>; using simd_##T##C##x##R = matrix<T, C, R>;
#define ULPCHECK_NAME_MATRICES(T, C) \
    ULPCHECK_NAME_MATRIX(T, C, 2) ULPCHECK_NAME_MATRIX(T, C, 3) ULPCHECK_NAME_MATRIX(T, C, 4)
ULPCHECK_NAME_MATRICES(float, 2) ULPCHECK_NAME_MATRICES(float, 3) ULPCHECK_NAME_MATRICES(float, 4)
ULPCHECK_NAME_MATRICES(half, 2) ULPCHECK_NAME_MATRICES(half, 3) ULPCHECK_NAME_MATRICES(half, 4)

#define ULPCHECK_TRAIT(name, ...)                                  \
    template <class T> struct name : bool_constant<(__VA_ARGS__)> {}; \
    template <class T> constexpr bool name##_v = name<T>::value;
ULPCHECK_TRAIT(is_floating_point, ulpcheck::is_float<ulpcheck::element<T>>)
ULPCHECK_TRAIT(is_integral, ulpcheck::is_whole<ulpcheck::element<T>>)
ULPCHECK_TRAIT(is_arithmetic, is_floating_point_v<T> || is_integral_v<T>)
ULPCHECK_TRAIT(is_unsigned, ulpcheck::is_unsigned_whole<ulpcheck::element<T>>)
ULPCHECK_TRAIT(is_signed, is_arithmetic_v<T> && !is_unsigned_v<T>)
ULPCHECK_TRAIT(is_scalar, ulpcheck::lanes<T> == 1)
ULPCHECK_TRAIT(is_vector, ulpcheck::lanes<T> > 1)
ULPCHECK_TRAIT(is_const, is_same_v<T, const T>)
ULPCHECK_TRAIT(is_pointer, !is_same_v<remove_cv_t<T>, remove_pointer_t<remove_cv_t<T>>>)
ULPCHECK_TRAIT(is_enum, __is_enum(T))
#define ULPCHECK_INTEGER_OF_SIZE(name, I8, I16, I32, I64)                                        \
    template <class T> struct name {                                                             \
        static constexpr int size = sizeof(ulpcheck::element<T>);                                \
        using type = ulpcheck::like<T, conditional_t<(size < 4), conditional_t<size == 1, I8, I16>, \
                                                     conditional_t<size == 4, I32, I64>>>;       \
    };                                                                                           \
    template <class T> using name##_t = typename name<T>::type;
ULPCHECK_INTEGER_OF_SIZE(make_signed, int8_t, int16_t, int32_t, int64_t)
ULPCHECK_INTEGER_OF_SIZE(make_unsigned, uint8_t, uint16_t, uint32_t, uint64_t)
template <class T> struct vec_elements : integral_constant<int, is_vector_v<T> ? ulpcheck::lanes<T> : 0> {};
template <class T> using make_scalar_t = ulpcheck::element<T>;

namespace ulpcheck {

// Metal's 16-bit floats are built in, and ours are classes. These make up for it where the
// compiler finds an expression ambiguous: see repairs.py.
template <class A, class B, class T> constexpr decltype(auto) branch(T&& value) {
    using Left = remove_cv_t<remove_reference_t<A>>;
    using Right = remove_cv_t<remove_reference_t<B>>;
    if constexpr (lanes<Left> && lanes<Right>) return common<Left, Right>(value);
    else return remove_cv_t<remove_reference_t<T>>(value);
}

template <class Narrow, class T> constexpr auto widened(T value) {
    if constexpr (is_same_v<T, Narrow>) return (float)value;
    else return value;
}

}  // namespace ulpcheck

}  // namespace metal

namespace simd = metal;

}  // namespace ulpcheck_metal
