// The cases of tests/data/field_cases.csv, each as a function of several lines.
// A comment marks the line where the error is born, and gives its cause.
#include <cuda_fp16.h>

__device__ float pow_negative_base(float base, float exponent) {
    float result;
    result = powf(base, exponent);  // approximation
    return result;
}

__device__ float truncated_quotient(float a, float b) {
    float ratio = a / b;  // approximation
    float whole = truncf(ratio);
    return whole;
}

__device__ float subnormal_product(float a, float b) {
    float scale = b;
    float scaled = a * scale;  // underflow
    return scaled;
}

__device__ float tanh_from_exp(float x) {
    float twice = 2.f * x;
    float e = expf(twice);  // overflow
    float above = e - 1.f;
    float below = e + 1.f;
    return above / below;
}

__device__ float soft_cap(float x, float cap) {
    float t = x / cap;
    float up = expf(t);  // overflow
    float down = expf(-t);
    float difference = up - down;
    return cap * difference / (up + down);
}

__device__ float rotary_angle(float angle) {
    float s;
    s = sinf(angle);  // approximation
    return s;
}

__device__ float softplus_overflow(float x) {
    float e = expf(x);  // overflow
    float sum = e + 1.f;
    return logf(sum);
}

__device__ float asinh_cancels(float x) {
    float square = x * x + 1.f;
    float root = sqrtf(square);
    float sum = x + root;  // cancellation
    return logf(sum);
}

__device__ float erfc_as_complement(float x) {
    float e = erff(x);
    float rest = 1.f - e;  // cancellation
    return rest;
}

__device__ float exp2_flushed(float x) {
    float power;
    power = exp2f(x);  // underflow
    return power;
}

__device__ __half half_square_overflows(__half x) {
    __half square = x * x;  // overflow
    __half sum = square + __float2half(0.25f);
    __half scale = hrsqrt(sum);
    return x * scale;
}

__device__ float silu_huge_divisor(float x) {
    float e = expf(-x);
    float divisor = e + 1.f;
    return x / divisor;  // approximation
}

__device__ float log_near_one(float x) {
    float result;
    result = __logf(x);  // approximation
    return result;
}
