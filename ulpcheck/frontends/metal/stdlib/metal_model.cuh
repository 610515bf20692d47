// The model of Metal's float32 built-ins. Everything that differs between devices is in this file.
//
// A precise function is CUDA's. A fast one is the formula that the Metal Shading Language
// Specification gives for it, on NVIDIA's approximate instructions. With ULPCHECK_EXACT_BUILT_INS
// both are rounded from double precision, which shows what a shader would lose on any device.

#define ULPCHECK_BUILT_IN extern "C" inline float

#if ULPCHECK_EXACT_BUILT_INS
#define ULPCHECK_MODEL(name, parameters, exact, precise, fast)                  \
    ULPCHECK_BUILT_IN metal_precise_##name parameters { return (float)(exact); } \
    ULPCHECK_BUILT_IN metal_fast_##name parameters { return (float)(exact); }
#else
#define ULPCHECK_MODEL(name, parameters, exact, precise, fast)            \
    ULPCHECK_BUILT_IN metal_precise_##name parameters { return precise; } \
    ULPCHECK_BUILT_IN metal_fast_##name parameters { return fast; }
#endif
#define ULPCHECK_MODEL_1(name, fast) ULPCHECK_MODEL(name, (float x), name((double)x), name##f(x), fast)

inline float ulpcheck_ex2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

inline float ulpcheck_tanh_from_exp(float t) { return __fdividef(t - 1.0f, t + 1.0f); }

inline float ulpcheck_atan2_from_atan(float y, float x) {
    const float angle = atanf(__fdividef(y, x));
    return x < 0.0f ? angle + copysignf(3.14159265f, y) : angle;
}

ULPCHECK_MODEL(divide, (float x, float y), __fdiv_rn(x, y), __fdiv_rn(x, y), __fdividef(x, y))
ULPCHECK_MODEL(rsqrt, (float x), rsqrt((double)x), __frsqrt_rn(x), rsqrtf(x))
ULPCHECK_MODEL(sqrt, (float x), __fsqrt_rn(x), __fsqrt_rn(x),
               x == 0.0f || isinf(x) ? __fsqrt_rn(x) : __fmul_rn(x, rsqrtf(x)))
ULPCHECK_MODEL_1(exp2, ulpcheck_ex2(x))
ULPCHECK_MODEL_1(exp, ulpcheck_ex2(x * 1.44269504f))
ULPCHECK_MODEL_1(exp10, ulpcheck_ex2(x * 3.32192809f))
// Away from 1, NVIDIA's instruction can be just outside Metal's bound of 2 ULP.
ULPCHECK_MODEL_1(log2, x >= 0.5f && x <= 2.0f ? __log2f(x) : log2f(x))
ULPCHECK_MODEL_1(log, __log2f(x) * 0.693147181f)
ULPCHECK_MODEL_1(log10, __log2f(x) * 0.301029996f)
ULPCHECK_MODEL_1(sin, __sinf(x))
ULPCHECK_MODEL_1(cos, __cosf(x))
ULPCHECK_MODEL_1(tan, __fdividef(__sinf(x), __cosf(x)))
ULPCHECK_MODEL_1(sinpi, __sinf(x * 3.14159265f))
ULPCHECK_MODEL_1(cospi, __cosf(x * 3.14159265f))
ULPCHECK_MODEL(tanpi, (float x), sinpi((double)x) / cospi((double)x),
               __fdiv_rn(sinpif(x), cospif(x)), metal_fast_tan(x * 3.14159265f))
ULPCHECK_MODEL_1(asin, asinf(x))
ULPCHECK_MODEL_1(acos, acosf(x))
ULPCHECK_MODEL_1(atan, atanf(x))
ULPCHECK_MODEL_1(sinh, 0.5f * (metal_fast_exp(x) - metal_fast_exp(-x)))
ULPCHECK_MODEL_1(cosh, 0.5f * (metal_fast_exp(x) + metal_fast_exp(-x)))
ULPCHECK_MODEL_1(tanh, ulpcheck_tanh_from_exp(metal_fast_exp(2.0f * x)))
ULPCHECK_MODEL_1(asinh, metal_fast_log(x + metal_fast_sqrt(x * x + 1.0f)))
ULPCHECK_MODEL_1(acosh, metal_fast_log(x + metal_fast_sqrt(x * x - 1.0f)))
ULPCHECK_MODEL_1(atanh, 0.5f * metal_fast_log(__fdividef(1.0f + x, 1.0f - x)))
ULPCHECK_MODEL(atan2, (float y, float x), atan2((double)y, (double)x), atan2f(y, x),
               ulpcheck_atan2_from_atan(y, x))
ULPCHECK_MODEL(pow, (float x, float y), pow((double)x, (double)y), powf(x, y),
               ulpcheck_ex2(y * __log2f(x)))
ULPCHECK_MODEL(powr, (float x, float y), x < 0.0f ? nanf("") : pow((double)x, (double)y),
               x < 0.0f ? nanf("") : powf(x, y), metal_fast_pow(x, y))
ULPCHECK_MODEL(fmod, (float x, float y), fmodf(x, y), fmodf(x, y), x - y * truncf(__fdividef(x, y)))
