// Kernels whose launch or parameters are unusual, and some that are launched wrongly.

// One thread for each element, in blocks of two dimensions, with a stride.
extern "C" __global__ void tiled(const float* x, float* out, int rows, int cols, long stride) {
    int row = blockIdx.y * blockDim.y + threadIdx.y, i = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < rows && i < cols) out[row * stride + i] = x[row * stride + i] - x[row * stride];
}

extern "C" __global__ void reversed(const float* x, float* out, float* spare, int cols) {
    extern __shared__ float row[];
    for (int i = threadIdx.x; i < cols; i += blockDim.x) row[i] = x[blockIdx.x * cols + i];
    __syncthreads();
    for (int i = threadIdx.x; i < cols; i += blockDim.x) {
        spare[blockIdx.x * cols + i] = 7;
        out[blockIdx.x * cols + i] = row[cols - 1 - i];
    }
}

extern "C" __global__ void gated(const float* both, float* out, int cols) {
    both += 2 * blockIdx.x * cols;
    for (int i = threadIdx.x; i < cols; i += blockDim.x)
        out[blockIdx.x * cols + i] = both[i] - both[cols + i];
}

struct Shape {
    int cols;
    long stride;
};
struct Parameters {
    const float* x;
    float factor;
    Shape shape;
    float* out;
};

extern "C" __global__ void by_struct(Parameters p, const float* scales) {
    for (int i = threadIdx.x; i < p.shape.cols; i += blockDim.x) {
        long at = blockIdx.x * p.shape.stride + i;
        p.out[at] = p.factor * scales[blockIdx.x] * p.x[at];
    }
}

extern "C" __global__ void atomic_sum(const float* x, float* out, int cols) {
    for (int i = threadIdx.x; i < cols; i += blockDim.x)
        atomicAdd(out + blockIdx.x, x[blockIdx.x * cols + i]);
}

// It copies whole groups of four: `rounding` is 0 to drop the rest of a row, or 3 to overrun it.
extern "C" __global__ void in_fours(const float* x, float* out, int cols, int rounding) {
    for (int i = threadIdx.x; i < (cols + rounding) / 4 * 4; i += blockDim.x)
        out[blockIdx.x * cols + i] = i < cols ? x[blockIdx.x * cols + i] : 0;
}

extern "C" __global__ void skips_zeros(const float* x, float* out, int cols) {
    for (int i = threadIdx.x; i < cols; i += blockDim.x)
        if (x[blockIdx.x * cols + i] != 0) out[blockIdx.x * cols + i] = x[blockIdx.x * cols + i];
}

// Its barrier is missing. The emulator's first order of warps gives the right result even so.
extern "C" __global__ void racing(const float* x, float* out, int cols) {
    __shared__ float first;
    if (threadIdx.x == 0) first = x[blockIdx.x * cols];
    if (threadIdx.x == 63) out[blockIdx.x] = *(volatile float*)&first;
}
