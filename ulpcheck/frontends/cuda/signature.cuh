// Has the compiler spell out a kernel's parameter types, which its PTX does not keep.
// Each becomes a PTX comment with three bytes: how it is passed, its kind and its size.

struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;

namespace ulpcheck_types {

// A vector type says nothing: float4 is also how kernels load eight halves.
template <class T> struct Kind { static constexpr char value = __is_enum(T) ? 'i' : '?', size = 0; };
#define ULPCHECK_KIND(T, letter, bytes) \
    template <> struct Kind<T> { static constexpr char value = letter, size = bytes; };
#define ULPCHECK_NUMBER(T, letter) ULPCHECK_KIND(T, letter, sizeof(T))
ULPCHECK_NUMBER(float, 'f') ULPCHECK_NUMBER(double, 'f')
ULPCHECK_KIND(__half, 'f', 2) ULPCHECK_KIND(__nv_bfloat16, 'g', 2)
ULPCHECK_NUMBER(char, 'i') ULPCHECK_NUMBER(signed char, 'i') ULPCHECK_NUMBER(short, 'i')
ULPCHECK_NUMBER(int, 'i') ULPCHECK_NUMBER(long, 'i') ULPCHECK_NUMBER(long long, 'i')
ULPCHECK_NUMBER(bool, 'u') ULPCHECK_NUMBER(unsigned char, 'u') ULPCHECK_NUMBER(unsigned short, 'u')
ULPCHECK_NUMBER(unsigned, 'u') ULPCHECK_NUMBER(unsigned long, 'u')
ULPCHECK_NUMBER(unsigned long long, 'u')
// Each constant above is a variable in the PTX, and so is part of the code hashes in baselines.
// Any further kind must use an enum, which leaves no trace.
template <> struct Kind<__nv_fp8_e4m3> { enum { value = 'f', size = 1 }; };
template <> struct Kind<__nv_fp8_e5m2> { enum { value = 'g', size = 1 }; };

template <char Passed, class T> struct Code {
    static constexpr int value = Passed << 16 | Kind<T>::value << 8 | Kind<T>::size;
};
template <class T> struct Parameter : Code<'v', T> {};
template <class T> struct Parameter<T*> : Code<'p', T> {};
template <class T> struct Parameter<const T*> : Code<'c', T> {};

template <class T> __device__ int note() {
    asm volatile("// ulpcheck_parameter %0" ::"n"(Parameter<T>::value));
    return 0;
}

// The address keeps a template's instance alive, and shows its mangled name.
template <class... T> __device__ void describe(void (*kernel)(T...), void** address) {
    const int in_order[] = {0, note<T>()...};
    *address = (void*)kernel;
}

}  // namespace ulpcheck_types
