#define ULPREF __device__ __forceinline__

namespace ulpref {

ULPREF double infinity() { return __longlong_as_double(0x7ff0000000000000LL); }
ULPREF double not_a_number() { return __longlong_as_double(0x7ff8000000000000LL); }

// NaN if either is, and -0 is less than +0.
ULPREF double minimum(double x, double y) { return x != x || y != y ? x + y : fmin(x, y); }

// The nearest value of a narrower format, with ties to even. One past `largest` becomes `beyond`.
ULPREF double round_to(double x, int precision, int least_exponent, double largest, double beyond) {
    int exponent;
    frexp(x, &exponent);
    const int step = max(exponent - precision, least_exponent);
    const double rounded = ldexp(rint(ldexp(x, -step)), step);
    return fabs(rounded) > largest ? copysign(beyond, x) : rounded;
}

// CUDA has none. The error is a few ULP of the result or of log(10 + |x|).
__device__ inline double digamma(double x) {
    double sum = 0;
    if (x == 0) return -1 / x;
    if (x < 0) {
        if (x == rint(x)) return not_a_number();
        sum = -0x1.921fb54442d18p+1 * cospi(x) / sinpi(x);
        x = 1 - x;
    }
    if (x < 10) {
        double steps = 0;
        for (int k = 9; k >= 0; k--) steps += 1 / (x + k);
        sum -= steps;
        x += 10;
    }
    const double t = 1 / (x * x);
    const double series = 1. / 12 - t * (1. / 120 - t * (1. / 252 - t * (1. / 240 - t * (1. / 132
        - t * (691. / 32760 - t / 12)))));
    return sum + (log(x) - (0.5 / x + t * series));
}

}  // namespace ulpref
