// Two ways to write expm1 on a platform that lacks it, for any of the four dtypes.
#pragma once

namespace expm1_forms {

__device__ inline float exp_of(float x) { return expf(x); }
__device__ inline float log_of(float x) { return logf(x); }
__device__ inline double exp_of(double x) { return exp(x); }
__device__ inline double log_of(double x) { return log(x); }
template <typename Half> __device__ Half exp_of(Half x) { return hexp(x); }
template <typename Half> __device__ Half log_of(Half x) { return hlog(x); }

// Cancels near 0, where exp(x) has rounded away most of x.
template <typename T> __device__ T naive(T x) { return exp_of(x) - T(1.0f); }

// The rounding error of u appears in both u - 1 and log(u), and so divides out.
template <typename T> __device__ T stable(T x) {
    const T one = T(1.0f);
    const T u = exp_of(x);
    if (u == one) return x;
    if (u - one == -one) return -one;
    if (u == T(INFINITY)) return u;  // Or else inf * (x / inf) is NaN.
    // In float32, (u - 1) * x would overflow from 84.29.
    return (u - one) * (x / log_of(u));
}

}  // namespace expm1_forms
