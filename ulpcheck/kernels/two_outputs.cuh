// A kernel has one result, so each output of these functions gets a function of its own.
#pragma once

#define SINE_AND_COSINE(NAME, T, CALL)                                      \
    __device__ inline T NAME##_sin(T x) { T s, c; CALL(x, &s, &c); return s; } \
    __device__ inline T NAME##_cos(T x) { T s, c; CALL(x, &s, &c); return c; }

SINE_AND_COSINE(sincos, float, sincosf)
SINE_AND_COSINE(sincos, double, sincos)
SINE_AND_COSINE(sincospi, float, sincospif)
SINE_AND_COSINE(sincospi, double, sincospi)
SINE_AND_COSINE(fast_sincos, float, __sincosf)

// C promises only the three low bits of remquo's quotient.
#define PARTS(T, MODF, FREXP, REMQUO)                                                     \
    __device__ inline T modf_fraction(T x) { T whole; return MODF(x, &whole); }           \
    __device__ inline T modf_integer(T x) { T whole; MODF(x, &whole); return whole; }     \
    __device__ inline T frexp_fraction(T x) { int e; return FREXP(x, &e); }               \
    __device__ inline T frexp_exponent(T x) { int e; FREXP(x, &e); return T(e); }         \
    __device__ inline T remquo_remainder(T x, T y) { int q; return REMQUO(x, y, &q); }    \
    __device__ inline T remquo_quotient(T x, T y) { int q; REMQUO(x, y, &q); return T(abs(q) & 7); }

PARTS(float, modff, frexpf, remquof)
PARTS(double, modf, frexp, remquo)
