// Stands in for <cuda/std/cstdint>. Under NVRTC, CCCL's own makes int64_t a long long, which would
// clash with the host's type in integers.cuh.
#pragma once
#include <cuda/std/climits>
#include <cuda/std/version>
#include <ulpcheck/integers.cuh>

#define ULPCHECK_WIDTH(n)                                     \
    typedef int##n##_t int_fast##n##_t, int_least##n##_t;     \
    typedef uint##n##_t uint_fast##n##_t, uint_least##n##_t;  \
    _LIBCUDACXX_BEGIN_NAMESPACE_STD                           \
    using ::int##n##_t; using ::int_fast##n##_t; using ::int_least##n##_t;    \
    using ::uint##n##_t; using ::uint_fast##n##_t; using ::uint_least##n##_t; \
    _LIBCUDACXX_END_NAMESPACE_STD
ULPCHECK_WIDTH(8) ULPCHECK_WIDTH(16) ULPCHECK_WIDTH(32) ULPCHECK_WIDTH(64)

#define INTMAX_MIN INT64_MIN
#define INTMAX_MAX INT64_MAX
#define UINTMAX_MAX UINT64_MAX
#define PTRDIFF_MIN INT64_MIN
#define PTRDIFF_MAX INT64_MAX

_LIBCUDACXX_BEGIN_NAMESPACE_STD
using ::intptr_t; using ::uintptr_t; using ::intmax_t; using ::uintmax_t;
#if _CCCL_HAS_INT128()
typedef __int128_t __cccl_intmax_t;
typedef __uint128_t __cccl_uintmax_t;
#else
typedef long long __cccl_intmax_t;
typedef unsigned long long __cccl_uintmax_t;
#endif
_LIBCUDACXX_END_NAMESPACE_STD
