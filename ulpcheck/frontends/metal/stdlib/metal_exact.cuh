// The float32 built-ins that have one right answer, and so are the same on every device.

#define ULPCHECK_EXACT(name, parameters, value)                         \
    ULPCHECK_BUILT_IN metal_precise_##name parameters { return value; } \
    ULPCHECK_BUILT_IN metal_fast_##name parameters { return value; }

ULPCHECK_EXACT(fabs, (float x), fabsf(x))
ULPCHECK_EXACT(floor, (float x), floorf(x))
ULPCHECK_EXACT(ceil, (float x), ceilf(x))
ULPCHECK_EXACT(trunc, (float x), truncf(x))
ULPCHECK_EXACT(rint, (float x), rintf(x))
ULPCHECK_EXACT(round, (float x), roundf(x))
ULPCHECK_EXACT(fmax, (float x, float y), fmaxf(x, y))
ULPCHECK_EXACT(fmin, (float x, float y), fminf(x, y))
ULPCHECK_EXACT(fdim, (float x, float y), fdimf(x, y))
ULPCHECK_EXACT(copysign, (float x, float y), copysignf(x, y))
ULPCHECK_EXACT(nextafter, (float x, float y), nextafterf(x, y))
ULPCHECK_EXACT(fma, (float x, float y, float z), fmaf(x, y, z))
ULPCHECK_EXACT(ldexp, (float x, int k), ldexpf(x, k))
