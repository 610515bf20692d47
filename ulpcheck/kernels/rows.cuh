// Kernels that reduce over a row. One block takes each row, and all arithmetic is in float.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

namespace rows {

constexpr int kThreads = 128, kWarps = kThreads / 32;
constexpr unsigned kWholeWarp = 0xffffffffu;

struct Sum {
    __device__ float operator()(float a, float b) const { return a + b; }
};

// Unlike fmaxf, it keeps a NaN.
struct Max {
    __device__ float operator()(float a, float b) const { return a > b || a != a ? a : b; }
};

// Combines one value from each thread of the block. Every thread gets the result.
template <class Op> __device__ float reduce(float value, Op op) {
    __shared__ float of_warp[kWarps];
    for (int step = 16; step; step /= 2) value = op(value, __shfl_xor_sync(kWholeWarp, value, step));
    __syncthreads();  // An earlier reduction may still be reading.
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = of_warp[0];
    for (int warp = 1; warp < kWarps; warp++) value = op(value, of_warp[warp]);
    return value;
}

// Adds up term(i) over a row. Runs of 32 terms are added first, so that in a very long row a small
// term is never added to a huge total.
template <class Term> __device__ float sum_of(int cols, Term term) {
    float total = 0.0f;
    for (int start = threadIdx.x; start < cols; start += 32 * kThreads) {
        float run = 0.0f;
        for (int i = start; i < min(cols, start + 32 * kThreads); i += kThreads) run += term(i);
        total += run;
    }
    return reduce(total, Sum());
}

template <class Term> __device__ float max_of(int cols, Term term) {
    float top = __int_as_float(0xff800000);  // -inf
    for (int i = threadIdx.x; i < cols; i += kThreads) top = Max()(top, term(i));
    return reduce(top, Max());
}

template <class T> __device__ T* own_row(T* array, int cols) {
    return array + size_t(blockIdx.x) * cols;
}

// With the largest entry subtracted, no exponential overflows, and their sum is at least 1.
struct Exponentials {
    float top, total;
};

template <class T> __device__ Exponentials exponentials(const T* x, int cols) {
    float top = max_of(cols, [=](int i) { return float(x[i]); });
    return {top, sum_of(cols, [=](int i) { return expf(float(x[i]) - top); })};
}

template <class T> __global__ void softmax(const T* x, T* out, int cols) {
    x = own_row(x, cols), out = own_row(out, cols);
    Exponentials e = exponentials(x, cols);
    for (int i = threadIdx.x; i < cols; i += kThreads) out[i] = T(expf(float(x[i]) - e.top) / e.total);
}

template <class T> __global__ void log_softmax(const T* x, T* out, int cols) {
    x = own_row(x, cols), out = own_row(out, cols);
    Exponentials e = exponentials(x, cols);
    // In this order: adding the logarithm to a large maximum would round it away.
    float rest = logf(e.total);
    for (int i = threadIdx.x; i < cols; i += kThreads) out[i] = T((float(x[i]) - e.top) - rest);
}

template <class T> __global__ void logsumexp(const T* x, T* out, int cols) {
    Exponentials e = exponentials(own_row(x, cols), cols);
    if (threadIdx.x == 0) out[blockIdx.x] = T(e.top + logf(e.total));
}

template <class T> __global__ void rms_norm(const T* x, const T* weight, T* out, int cols, float eps) {
    x = own_row(x, cols), out = own_row(out, cols);
    float scale = rsqrtf(sum_of(cols, [=](int i) { return float(x[i]) * float(x[i]); }) / cols + eps);
    for (int i = threadIdx.x; i < cols; i += kThreads) out[i] = T(float(x[i]) * scale * float(weight[i]));
}

// Two passes: the mean square less the squared mean would cancel where the mean is far from 0.
template <class T>
__global__ void layer_norm(const T* x, const T* weight, const T* bias, T* out, int cols, float eps) {
    x = own_row(x, cols), out = own_row(out, cols);
    float mean = sum_of(cols, [=](int i) { return float(x[i]); }) / cols;
    float squares = sum_of(cols, [=](int i) { return (float(x[i]) - mean) * (float(x[i]) - mean); });
    float scale = rsqrtf(squares / cols + eps);
    for (int i = threadIdx.x; i < cols; i += kThreads)
        out[i] = T((float(x[i]) - mean) * scale * float(weight[i]) + float(bias[i]));
}

template <class T> __global__ void sum(const T* x, T* out, int cols) {
    x = own_row(x, cols);
    float total = sum_of(cols, [=](int i) { return float(x[i]); });
    if (threadIdx.x == 0) out[blockIdx.x] = T(total);
}

template <class T> __global__ void dot(const T* x, const T* y, T* out, int cols) {
    x = own_row(x, cols), y = own_row(y, cols);
    float total = sum_of(cols, [=](int i) { return float(x[i]) * float(y[i]); });
    if (threadIdx.x == 0) out[blockIdx.x] = T(total);
}

// Scans one tile after another. Nothing is ever subtracted, which would make NaN of an infinity.
template <class T> __global__ void cumsum(const T* x, T* out, int cols) {
    __shared__ float of_warp[kWarps];
    x = own_row(x, cols), out = own_row(out, cols);
    int lane = threadIdx.x % 32;
    double before = 0.0;  // A long row has thousands of tiles, whose rounding errors would add up.
    for (int start = 0; start < cols; start += kThreads) {
        int i = start + threadIdx.x;
        float value = i < cols ? float(x[i]) : 0.0f;
        for (int step = 1; step < 32; step *= 2) {
            float earlier = __shfl_up_sync(kWholeWarp, value, step);
            if (lane >= step) value += earlier;
        }
        __syncthreads();
        if (lane == 31) of_warp[threadIdx.x / 32] = value;
        __syncthreads();
        float tile = 0.0f;
        for (int warp = 0; warp < kWarps; warp++) {
            if (warp == threadIdx.x / 32) value += tile;
            tile += of_warp[warp];
        }
        if (i < cols) out[i] = T(float(before + value));
        before += tile;
    }
}

// Each row is one block of the quantised format. The floor on its scale keeps a row of zeros from
// dividing by 0.
__global__ void quantize_fp8(const float* x, __nv_fp8_e4m3* out, float* scales, int cols) {
    x = own_row(x, cols), out = own_row(out, cols);
    float scale = Max()(max_of(cols, [=](int i) { return fabsf(x[i]); }) / 448.0f, 1e-12f);
    for (int i = threadIdx.x; i < cols; i += kThreads) out[i] = __nv_fp8_e4m3(x[i] / scale);
    if (threadIdx.x == 0) scales[blockIdx.x] = scale;
}

}  // namespace rows
