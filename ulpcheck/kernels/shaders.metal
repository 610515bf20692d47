// Functions that Metal lacks, as shaders commonly write them. T is float or half.
#include <metal_stdlib>
using namespace metal;

// Cancels near 0, where exp(x) has rounded away most of x.
template <typename T> T expm1_naive(T x) { return exp(x) - T(1); }

// The rounding error of u appears in both u - 1 and log(u), and so divides out.
// Once u overflows, this gives inf * (x / inf), which is NaN.
template <typename T> T expm1_unguarded(T x) {
    const T u = exp(x);
    if (u == T(1)) return x;
    if (u - T(1) == T(-1)) return T(-1);
    return (u - T(1)) * (x / log(u));
}

template <typename T> T expm1_stable(T x) {
    const T u = exp(x);
    if (isinf(u)) return u;
    return expm1_unguarded(x);
}

// The 16-bit kernel computes in float too.
inline float gelu_tanh(float x) {
    return 0.5f * x * (1.0f + tanh(0.79788456f * (x + 0.044715f * x * x * x)));
}
