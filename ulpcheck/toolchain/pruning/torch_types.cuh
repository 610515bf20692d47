// What device code takes from Torch's headers without computing with it. The types have no
// definitions, so a kernel may test for them or be specialized for them, but cannot use them.
#pragma once

#define C10_HOST_DEVICE __host__ __device__
#define C10_DEVICE __device__
#define C10_ALWAYS_INLINE __forceinline__
#define C10_WARP_SIZE 32
// These only throw. A constexpr function that has one may give a kernel its template arguments.
#define TORCH_CHECK(...) ((void)0)
#define STD_TORCH_CHECK(...) ((void)0)
#define C10_LIKELY(condition) (condition)
#define C10_UNLIKELY(condition) (condition)
#define CUDA_KERNEL_ASSERT(condition) if (!(condition)) { __trap(); }

namespace c10 {
struct Half;
struct BFloat16;
struct Float8_e4m3fn;
struct Float8_e4m3fnuz;
struct Float8_e5m2;
struct Float8_e5m2fnuz;
}
namespace at { using namespace c10; }
namespace torch {
using namespace c10;
namespace headeronly { using namespace c10; }
}
