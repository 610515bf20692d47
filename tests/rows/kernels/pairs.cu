// Each kernel is sound with GOOD, and otherwise has a fault of a kind that people ship.
// All take one block for each row, of 128 threads unless they say otherwise.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#define EACH(i) for (int i = threadIdx.x; i < cols; i += blockDim.x)
#define OWN(array) array += size_t(blockIdx.x) * cols

template <class Op> __device__ float reduce(float value, Op op, int first_step = 16) {
    __shared__ float of_warp[32];
    for (int step = first_step; step; step /= 2) value = op(value, __shfl_xor_sync(~0u, value, step));
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = of_warp[0];
    for (int warp = 1; warp < blockDim.x / 32; warp++) value = op(value, of_warp[warp]);
    return value;
}

__device__ float total(float value) { return reduce(value, [](float a, float b) { return a + b; }); }

__device__ float largest(float value, int first_step = 16) {
    return reduce(value, [](float a, float b) { return fmaxf(a, b); }, first_step);
}

__device__ void softmax_from(const float* x, float* out, int cols, float top, int first_step) {
    OWN(x), OWN(out);
    EACH(i) top = fmaxf(top, x[i]);
    top = largest(top, first_step);
    float mass = 0;
    EACH(i) mass += out[i] = __expf(x[i] - top);
    float share = 1 / total(mass);
    EACH(i) out[i] *= share;
}

// The maximum starts at a large negative number, which is not the least.
template <bool GOOD> __global__ void finite_start(const float* x, float* out, int cols) {
    softmax_from(x, out, cols, GOOD ? -INFINITY : -1e4f, 16);
}

// The maximum leaves out half of each warp.
template <bool GOOD> __global__ void half_warp(const float* x, float* out, int cols) {
    softmax_from(x, out, cols, -INFINITY, GOOD ? 16 : 8);
}

// The logarithm of a softmax that has underflowed.
template <bool GOOD> __global__ void log_of_share(const float* x, float* out, int cols) {
    OWN(x), OWN(out);
    float top = -INFINITY, mass = 0;
    EACH(i) top = fmaxf(top, x[i]);
    top = largest(top);
    EACH(i) mass += expf(x[i] - top);
    mass = total(mass);
    EACH(i) out[i] = GOOD ? x[i] - top - logf(mass) : logf(expf(x[i] - top) / mass);
}

// An online log-sum-exp that does not rescale its sum when the maximum rises.
template <bool GOOD> __global__ void stale_sum(const float* x, float* out, int cols) {
    OWN(x);
    float top = -3e38f, mass = 0;
    EACH(i) {
        float next = fmaxf(top, x[i]);
        mass = mass * (GOOD ? expf(top - next) : 1) + expf(x[i] - next);
        top = next;
    }
    float peak = largest(top);
    mass = total(mass * expf(top - peak));
    if (threadIdx.x == 0) out[blockIdx.x] = peak + logf(mass);
}

// Squares are formed in half, where they overflow.
template <bool GOOD> __global__ void half_squares(const __half* x, __half* out, int cols) {
    OWN(x), OWN(out);
    float squares = 0;
    EACH(i) squares += GOOD ? float(x[i]) * float(x[i]) : float(x[i] * x[i]);
    float scale = rsqrtf(total(squares) / cols + 1e-5f);
    EACH(i) out[i] = float(x[i]) * scale;
}

// Epsilon is added after the root.
template <bool GOOD> __global__ void late_epsilon(const __nv_bfloat16* x, __nv_bfloat16* out, int cols) {
    OWN(x), OWN(out);
    float squares = 0;
    EACH(i) squares += float(x[i]) * float(x[i]);
    float mean = total(squares) / cols, root = GOOD ? sqrtf(mean + 1e-5f) : sqrtf(mean) + 1e-5f;
    EACH(i) out[i] = float(x[i]) / root;
}

// The zeros that pad a row to whole blocks count toward its variance.
template <bool GOOD> __global__ void padded_variance(const float* x, float* out, int cols) {
    OWN(x), OWN(out);
    float sum = 0, squares = 0;
    EACH(i) sum += x[i];
    float mean = total(sum) / cols;
    for (int i = threadIdx.x; i < (cols + 127) / 128 * 128; i += 128) {
        float step = i < cols ? x[i] - mean : GOOD ? 0 : -mean;
        squares += step * step;
    }
    float scale = rsqrtf(total(squares) / cols + 1e-5f);
    EACH(i) out[i] = (x[i] - mean) * scale;
}

// A mean in groups of four, which drops what is left over.
template <bool GOOD> __global__ void lost_tail(const float* x, float* out, int cols) {
    OWN(x);
    float sum = 0;
    for (int i = 4 * threadIdx.x; i + 3 < cols; i += 512) sum += x[i] + x[i + 1] + x[i + 2] + x[i + 3];
    if (GOOD && threadIdx.x < cols % 4) sum += x[cols - 1 - threadIdx.x];
    sum = total(sum);
    if (threadIdx.x == 0) out[blockIdx.x] = sum / cols;
}

// A scan by one warp, whose carry from tile to tile is kept in bfloat16.
template <bool GOOD> __global__ void narrow_carry(const __nv_bfloat16* x, __nv_bfloat16* out, int cols) {
    OWN(x), OWN(out);
    float carry = 0;
    for (int i = threadIdx.x; i - int(threadIdx.x) < cols; i += 32) {
        float value = i < cols ? float(x[i]) : 0;
        for (int step = 1; step < 32; step *= 2) {
            float earlier = __shfl_up_sync(~0u, value, step);
            if (threadIdx.x >= step) value += earlier;
        }
        if (i < cols) out[i] = carry + value;
        carry += __shfl_sync(~0u, value, 31);
        if (!GOOD) carry = __nv_bfloat16(carry);
    }
}

// An int8 quantiser that truncates.
template <bool GOOD> __global__ void truncating(const float* x, signed char* out, int cols) {
    OWN(x), OWN(out);
    float top = 1e-10f;
    EACH(i) top = fmaxf(top, fabsf(x[i]));
    float step = largest(top) / 127;
    EACH(i) out[i] = GOOD ? roundf(x[i] / step) : x[i] / step;
}

// An fp8 quantiser whose scale comes from the largest entry, and not the largest magnitude.
template <bool GOOD> __global__ void signed_scale(const float* x, __nv_fp8_e4m3* out, int cols) {
    OWN(x), OWN(out);
    float top = 1e-10f;
    EACH(i) top = fmaxf(top, GOOD ? fabsf(x[i]) : x[i]);
    float scale = 448 / largest(top);
    EACH(i) out[i] = __nv_fp8_e4m3(x[i] * scale);
}

// A tree in shared memory, for a norm, with no barrier between its levels.
template <bool GOOD> __global__ void racing_tree(const float* x, float* out, int cols) {
    __shared__ float sums[128];
    OWN(x);
    float squares = 0;
    EACH(i) squares += x[i] * x[i];
    sums[threadIdx.x] = squares;
    __syncthreads();
    for (int step = 64; step; step /= 2) {
        if (threadIdx.x < step) sums[threadIdx.x] += sums[threadIdx.x + step];
        if (GOOD) __syncthreads();
    }
    if (threadIdx.x == 0) out[blockIdx.x] = sqrtf(sums[0]);
}
