// Barriers, SIMD-group functions and atomics. A SIMD-group is a warp: both have 32 threads.

namespace ulpcheck_metal {
namespace metal {

enum class mem_flags { mem_none = 0, mem_device = 1, mem_threadgroup = 2, mem_texture = 4 };
constexpr mem_flags operator|(mem_flags a, mem_flags b) { return mem_flags(int(a) | int(b)); }

namespace ulpcheck {

constexpr uint ALL_LANES = 0xffffffff;

inline uint thread_index() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
inline uint thread_count() { return blockDim.x * blockDim.y * blockDim.z; }
inline uint own_lane() { return thread_index() % 32; }

// The value that the lane `source` holds. `active` has the lanes that take part.
template <class T> T from_lane(uint active, T value, uint source) {
    if constexpr (lanes<T> > 1) {
        for (int i = 0; i < lanes<T>; ++i) value[i] = from_lane(active, value[i], source);
        return value;
    } else if constexpr (is_narrow<T>) {
        return T(Bits{from_lane(active, value.bits, source)});
    } else {
        return T(__shfl_sync(active, +value, source));
    }
}

// Combines the values of the active lanes below `end`, in order.
template <class T, class Join> T in_order(uint active, T value, T start, uint end, Join join) {
    for (uint rest = active; rest; rest &= rest - 1) {
        const uint source = __ffs(rest) - 1;
        const T other = from_lane(active, value, source);
        if (source < end) start = join(start, other);
    }
    return start;
}

// Apple does not say in which order a reduction joins the lanes. Here a full group uses a tree.
template <class T, class Join> T reduced(T value, Join join, uint width = 32) {
    const uint active = __activemask();
    if (active == ALL_LANES || width < 32) {
#pragma unroll
        for (uint step = width / 2; step > 0; step /= 2) value = join(value, from_lane(active, value, own_lane() ^ step));
        return value;
    }
    T result = from_lane(active, value, __ffs(active) - 1);
    for (uint rest = active & active - 1; rest; rest &= rest - 1) result = join(result, from_lane(active, value, __ffs(rest) - 1));
    return result;
}

// Gives a threadgroup variable its initial value, which CUDA does not allow in a declaration.
template <class T> struct Initialized {
    T& variable;
    template <class E> static void copy(E& to, const E& from) { to = from; }
    template <class E, size_t N> static void copy(E (&to)[N], const E (&from)[N]) {
        for (size_t i = 0; i < N; ++i) copy(to[i], from[i]);
    }
    void operator=(const T& value) {
        if (thread_index() == 0) copy(variable, value);
        __syncthreads();
    }
};
template <class T> Initialized<T> initialized(T& variable) { return {variable}; }

template <class T> using if_number = enable_if_t<(lanes<T> > 0), T>;

}  // namespace ulpcheck

inline void threadgroup_barrier(mem_flags) { __syncthreads(); }
inline void simdgroup_barrier(mem_flags) { __syncwarp(__activemask()); }

template <class T> struct __is_valid_simdgroup_type
    : bool_constant<is_arithmetic_v<T> && sizeof(ulpcheck::element<T>) <= 4 &&
                    !ulpcheck::is_one_of<ulpcheck::element<T>, bool, bfloat>> {};
inline ushort __metal_get_simdgroup_size(ushort) { return 32; }
inline ushort __metal_get_thread_index_in_simdgroup(ushort) { return ulpcheck::own_lane(); }

// __metal_NAME is the compiler's own function, with which some projects add overloads.
#define ULPCHECK_SIMD(name, parameters, ...)                                             \
    template <class T> ulpcheck::if_number<T> name parameters { return __VA_ARGS__; }    \
    template <class T> ulpcheck::if_number<T> __metal_##name parameters { return __VA_ARGS__; }
#define ULPCHECK_JOIN(...) [](T a, T b) { return T(__VA_ARGS__); }
#define ULPCHECK_REDUCTION(name, ...)                                                    \
    ULPCHECK_SIMD(simd_##name, (T x), ulpcheck::reduced(x, ULPCHECK_JOIN(__VA_ARGS__)))  \
    ULPCHECK_SIMD(quad_##name, (T x), ulpcheck::reduced(x, ULPCHECK_JOIN(__VA_ARGS__), 4))
ULPCHECK_REDUCTION(sum, a + b) ULPCHECK_REDUCTION(product, a * b)
ULPCHECK_REDUCTION(max, max(a, b)) ULPCHECK_REDUCTION(min, min(a, b))
ULPCHECK_REDUCTION(and, a & b) ULPCHECK_REDUCTION(or, a | b) ULPCHECK_REDUCTION(xor, a ^ b)

#define ULPCHECK_SCAN(name, own, start, ...) \
    ULPCHECK_SIMD(name, (T x),               \
                  ulpcheck::in_order(__activemask(), x, T(start), ulpcheck::own_lane() + own, ULPCHECK_JOIN(__VA_ARGS__)))
ULPCHECK_SCAN(simd_prefix_inclusive_sum, 1, 0, a + b)
ULPCHECK_SCAN(simd_prefix_exclusive_sum, 0, 0, a + b)
ULPCHECK_SCAN(simd_prefix_inclusive_product, 1, 1, a * b)
ULPCHECK_SCAN(simd_prefix_exclusive_product, 0, 1, a * b)

// `source` is an expression in the thread's own `lane` and the argument `n`.
#define ULPCHECK_SHUFFLE(name, source)                                                   \
    ULPCHECK_SIMD(name, (T x, ushort n),                                                 \
                  ulpcheck::from_lane(__activemask(), x, [n](uint lane) { return source; }(ulpcheck::own_lane())))
ULPCHECK_SHUFFLE(simd_shuffle, n)
ULPCHECK_SHUFFLE(simd_broadcast, n)
ULPCHECK_SHUFFLE(simd_shuffle_xor, lane ^ n)
ULPCHECK_SHUFFLE(simd_shuffle_down, lane + n < 32 ? lane + n : lane)
ULPCHECK_SHUFFLE(simd_shuffle_up, lane >= n ? lane - n : lane)
ULPCHECK_SHUFFLE(simd_shuffle_rotate_down, (lane + n) % 32)
ULPCHECK_SHUFFLE(simd_shuffle_rotate_up, (lane - n) % 32)
ULPCHECK_SHUFFLE(quad_shuffle, lane / 4 * 4 + n)
ULPCHECK_SHUFFLE(quad_broadcast, lane / 4 * 4 + n)
ULPCHECK_SHUFFLE(quad_shuffle_xor, lane ^ n)
ULPCHECK_SIMD(simd_broadcast_first, (T x), simd_shuffle(x, __ffs(__activemask()) - 1))

namespace ulpcheck {
// A shift by `n` lanes within groups of `width`. What comes in is taken from `filling`.
template <class T> T shifted(T x, T filling, int n, int width) {
    const int place = own_lane() % width + n;
    const uint active = __activemask(), source = own_lane() / width * width + (place + width) % width;
    const T inside = from_lane(active, x, source), outside = from_lane(active, filling, source);
    return place >= 0 && place < width ? inside : outside;
}
}  // namespace ulpcheck
ULPCHECK_SIMD(simd_shuffle_and_fill_down, (T x, T filling, ushort n, ushort width = 32), ulpcheck::shifted(x, filling, n, width))
ULPCHECK_SIMD(simd_shuffle_and_fill_up, (T x, T filling, ushort n, ushort width = 32), ulpcheck::shifted(x, filling, -n, width))

struct simd_vote {
    using vote_t = ulong;
    vote_t lanes;
    explicit operator vote_t() const { return lanes; }
};
inline simd_vote simd_ballot(bool x) { return {__ballot_sync(__activemask(), x)}; }
inline simd_vote simd_active_threads_mask() { return {__activemask()}; }
inline bool simd_all(bool x) { return __all_sync(__activemask(), x); }
inline bool simd_any(bool x) { return __any_sync(__activemask(), x); }
inline bool simd_is_first() { return ulpcheck::own_lane() == __ffs(__activemask()) - 1; }

enum memory_order { memory_order_relaxed };
template <class T> struct atomic { T value; };
using atomic_int = atomic<int>;
using atomic_uint = atomic<uint>;
using atomic_float = atomic<float>;

#define ULPCHECK_ATOMIC(name, ...)                                                       \
    template <class T, class A> T atomic_##name##_explicit(volatile atomic<T>* object, A given, memory_order) { \
        T* const address = const_cast<T*>(&object->value);                               \
        const T x = given;                                                               \
        return __VA_ARGS__;                                                              \
    }
ULPCHECK_ATOMIC(fetch_add, atomicAdd(address, x)) ULPCHECK_ATOMIC(fetch_sub, atomicAdd(address, -x))
ULPCHECK_ATOMIC(fetch_max, atomicMax(address, x)) ULPCHECK_ATOMIC(fetch_min, atomicMin(address, x))
ULPCHECK_ATOMIC(fetch_and, atomicAnd(address, x)) ULPCHECK_ATOMIC(fetch_or, atomicOr(address, x))
ULPCHECK_ATOMIC(fetch_xor, atomicXor(address, x))
ULPCHECK_ATOMIC(exchange, atomicExch(address, x)) ULPCHECK_ATOMIC(store, atomicExch(address, x))
template <class T> T atomic_load_explicit(const volatile atomic<T>* object, memory_order) { return object->value; }
template <class T, class A>
bool atomic_compare_exchange_weak_explicit(volatile atomic<T>* object, T* expected, A desired, memory_order, memory_order) {
    const uint before = as_type<uint>(*expected);
    const uint found = atomicCAS((uint*)&object->value, before, as_type<uint>(T(desired)));
    *expected = as_type<T>(found);
    return found == before;
}

}  // namespace metal
}  // namespace ulpcheck_metal
