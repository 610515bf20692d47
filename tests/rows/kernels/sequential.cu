// Sound kernels in which one thread takes a whole row, in order. Their rounding errors are the
// largest that a float accumulator gives, so they show how much room the default budget leaves.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define OWN_ROW                                          \
    int row = blockIdx.x * blockDim.x + threadIdx.x;     \
    if (row >= rows) return;                             \
    x += size_t(row) * cols

template <class T> __global__ void sum(const T* x, T* out, int rows, int cols) {
    OWN_ROW;
    float total = 0;
    for (int i = 0; i < cols; i++) total += float(x[i]);
    out[row] = T(total);
}

template <class T> __global__ void two_pass(const T* x, T* out, int rows, int cols) {
    OWN_ROW;
    float mean = 0, squares = 0;
    for (int i = 0; i < cols; i++) mean += float(x[i]);
    mean /= cols;
    for (int i = 0; i < cols; i++) squares += (float(x[i]) - mean) * (float(x[i]) - mean);
    float scale = rsqrtf(squares / cols + 1e-5f);
    for (int i = 0; i < cols; i++) out[size_t(row) * cols + i] = T((float(x[i]) - mean) * scale);
}

template <class T> __global__ void welford(const T* x, T* out, int rows, int cols) {
    OWN_ROW;
    float mean = 0, squares = 0;
    for (int i = 0; i < cols; i++) {
        float step = float(x[i]) - mean;
        mean += step / (i + 1);
        squares += step * (float(x[i]) - mean);
    }
    float scale = rsqrtf(squares / cols + 1e-5f);
    for (int i = 0; i < cols; i++) out[size_t(row) * cols + i] = T((float(x[i]) - mean) * scale);
}

template <class T> __global__ void softmax(const T* x, T* out, int rows, int cols) {
    OWN_ROW;
    float top = float(x[0]), total = 0;
    for (int i = 0; i < cols; i++) top = fmaxf(top, float(x[i]));
    for (int i = 0; i < cols; i++) total += expf(float(x[i]) - top);
    for (int i = 0; i < cols; i++) out[size_t(row) * cols + i] = T(expf(float(x[i]) - top) / total);
}
