// Norms in which one block takes each row.
#include <cuda_bf16.h>

// The sum of one value from each thread of the block. `partial` has room for one from each warp.
__device__ float block_sum(float value, float* partial) {
    for (int step = 16; step; step /= 2) value += __shfl_xor_sync(0xffffffffu, value, step);
    __syncthreads();  // An earlier sum may still be reading.
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
    __syncthreads();
    float total = 0.0f;
    for (int warp = 0; warp < blockDim.x / 32; warp++) total += partial[warp];
    return total;
}

// As in Llama, the normalised value goes to bfloat16 before it meets its weight.
__global__ void rms_norm(const __nv_bfloat16* x, const __nv_bfloat16* weight, __nv_bfloat16* out,
                         float* scales, int cols, float eps) {
    extern __shared__ float partial[];
    x += size_t(blockIdx.x) * cols, out += size_t(blockIdx.x) * cols;
    float squares = 0.0f;
    for (int i = threadIdx.x; i < cols; i += blockDim.x) squares += float(x[i]) * float(x[i]);
    float scale = rsqrtf(block_sum(squares, partial) / cols + eps);
    if (threadIdx.x == 0) scales[blockIdx.x] = scale;
    for (int i = threadIdx.x; i < cols; i += blockDim.x)
        out[i] = __nv_bfloat16(float(x[i]) * scale) * weight[i];
}

// With ONE_PASS the variance is the mean square less the squared mean, which can cancel.
template <bool ONE_PASS> __global__ void layer_norm(const float* x, float* out, int cols) {
    __shared__ float partial[32];
    x += size_t(blockIdx.x) * cols, out += size_t(blockIdx.x) * cols;
    float total = 0.0f, squares = 0.0f;
    for (int i = threadIdx.x; i < cols; i += blockDim.x) total += x[i];
    float mean = block_sum(total, partial) / cols, shift = ONE_PASS ? 0.0f : mean;
    for (int i = threadIdx.x; i < cols; i += blockDim.x) squares += (x[i] - shift) * (x[i] - shift);
    float variance = block_sum(squares, partial) / cols - (ONE_PASS ? mean * mean : 0.0f);
    float scale = rsqrtf(variance + 1e-5f);
    for (int i = threadIdx.x; i < cols; i += blockDim.x) out[i] = (x[i] - mean) * scale;
}
