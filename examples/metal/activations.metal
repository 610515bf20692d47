#include <metal_stdlib>
using namespace metal;

constant bool has_weight [[function_constant(0)]];

// Metal has no expm1, and exp(x) - 1 loses every digit of a small x. The rounding error of u
// appears in both u - 1 and log(u), and so divides out. That needs the precise functions.
inline float expm1(float x) {
    if (x > 20.0f) return precise::exp(x);
    if (x < -20.0f) return -1.0f;
    const float u = precise::exp(x);
    return u == 1.0f ? x : (u - 1.0f) * (x / precise::log(u));
}

struct Params {
    uint count;
    float alpha;
};

template <typename T>
kernel void elu(device const T* input [[buffer(0)]],
                device T* output [[buffer(1)]],
                constant Params& params [[buffer(2)]],
                uint i [[thread_position_in_grid]]) {
    if (i >= params.count) return;
    const float x = input[i];
    output[i] = T(x > 0.0f ? x : params.alpha * expm1(x));
}

template [[host_name("elu_f32")]] kernel decltype(elu<float>) elu<float>;
template [[host_name("elu_f16")]] kernel decltype(elu<half>) elu<half>;

// One threadgroup handles one row.
kernel void rms_norm(device const float* input,
                     device const float* weight,
                     device float* output,
                     constant uint& cols,
                     uint row [[threadgroup_position_in_grid]],
                     uint first [[thread_position_in_threadgroup]],
                     uint threads [[threads_per_threadgroup]],
                     uint group [[simdgroup_index_in_threadgroup]],
                     uint groups [[simdgroups_per_threadgroup]],
                     uint lane [[thread_index_in_simdgroup]]) {
    threadgroup float sums[32];
    input += row * cols;
    output += row * cols;

    float sum = 0.0f;
    for (uint i = first; i < cols; i += threads) sum += input[i] * input[i];
    sum = simd_sum(sum);
    if (lane == 0) sums[group] = sum;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    sum = simd_sum(lane < groups ? sums[lane] : 0.0f);

    const float scale = rsqrt(sum / cols + 1e-5f);
    for (uint i = first; i < cols; i += threads) {
        output[i] = input[i] * scale * (has_weight ? weight[i] : 1.0f);
    }
}
