// Passes the parameters of a __global__ function on to a Metal kernel.

// The names by which signature.cuh knows the 16-bit floats.
struct __half { unsigned short bits; };
struct __nv_bfloat16 { unsigned short bits; };

extern __shared__ __align__(16) char ulpcheck_threadgroup_memory[];

namespace ulpcheck_metal {
namespace metal {
namespace ulpcheck {

template <int Index, class First, class... Rest> struct Nth : Nth<Index - 1, Rest...> {};
template <class First, class... Rest> struct Nth<0, First, Rest...> { using type = First; };
template <int Index, class Function> struct ParameterOf;
template <int Index, class... P> struct ParameterOf<Index, void(P...)> : Nth<Index, P...> {};

// What a pointer or a reference stands for.
template <class P> using target = remove_pointer_t<remove_reference_t<P>>;
template <class T> using in_cuda =
    conditional_t<is_one_of<T, half>, __half, conditional_t<is_one_of<T, bfloat>, __nv_bfloat16, remove_cv_t<T>>>;

// The ways in which a buffer is given: as an array, as one value, or as bytes.
template <class P, class E = in_cuda<element<target<P>>>>
using Array = conditional_t<is_same_v<target<P>, const target<P>>, const E*, E*>;
template <class P> using Value = in_cuda<target<P>>;
template <class P, int Size, int Count> struct alignas(target<P>) Bytes {
    static_assert(Size == sizeof(target<P>), "ulpcheck cannot work out the layout of this buffer");
    unsigned char bytes[Size * Count];
};

template <class P> P buffer(const void* address) {
    if constexpr (is_same_v<P, remove_reference_t<P>>) return (P)address;
    else return *(target<P>*)address;
}

// Several threadgroup buffers get equal parts of the dynamic shared memory.
template <class P, int Index, int Count> P threadgroup_buffer() {
    uint size = 0;
    if constexpr (Index > 0) asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(size));
    return buffer<P>(ulpcheck_threadgroup_memory + size / Count / 16 * 16 * Index);
}

// A position or a size, with as many dimensions as the kernel asks for.
template <class P> plain<P> dimensions(uint x, uint y = 0, uint z = 0) {
    if constexpr (lanes<P> == 3) return {x, y, z};
    else if constexpr (lanes<P> == 2) return {x, y};
    else return x;
}

}  // namespace ulpcheck
}  // namespace metal
}  // namespace ulpcheck_metal
