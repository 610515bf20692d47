// Converts an expression's value to an fp8 type, whose constructors are explicit.

template <class Fp8, class T> __device__ __forceinline__ Fp8 ulpcheck_to_fp8(T value) {
    return Fp8(value);
}

// This is what __nv_cvt_float_to_fp8 returns: the bits, and not a number.
template <class Fp8> __device__ __forceinline__ Fp8 ulpcheck_to_fp8(unsigned char bits) {
    Fp8 result;
    result.__x = bits;
    return result;
}
