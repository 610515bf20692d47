// Activations as they are commonly written. The 16-bit kernels compute in float too.
#pragma once

namespace activation {

__device__ inline float sigmoid(float x) { return 1.0f / (1.0f + expf(-x)); }

__device__ inline float silu(float x) { return x / (1.0f + expf(-x)); }

__device__ inline float gelu_erf(float x) { return 0.5f * x * (1.0f + erff(x * 0.70710678f)); }

__device__ inline float gelu_tanh(float x) {
    return 0.5f * x * (1.0f + tanhf(0.79788456f * (x + 0.044715f * x * x * x)));
}

// The threshold keeps expf from overflowing.
__device__ inline float softplus(float x) { return x > 20.0f ? x : log1pf(expf(x)); }

__device__ inline float mish(float x) { return x * tanhf(log1pf(expf(x))); }

__device__ inline float elu(float x) { return x > 0.0f ? x : expm1f(x); }

}  // namespace activation
