// Fast forms of the commonest functions, for an argument that is a float32 value. A sweep spends
// nine tenths of its time where a function is nearly linear or saturated, and a whole warp is
// there at once, so those ranges have branches of their own.

constexpr double F32_PATH_ERROR = 0x1p-48;

ULPREF int top_word(double x) { return __double2hiint(x) & 0x7fffffff; }
ULPREF bool is_under(double x, int exponent) { return top_word(x) < (1023 + exponent) << 20; }
ULPREF Ball finite(double v) { return {v, fabs(v) * F32_PATH_ERROR}; }

ULPREF Ball f32_logb(double x) {
    if (!is_under(x, 1024)) return {fabs(x), 0.0};
    return {top_word(x) ? (top_word(x) >> 20) - 1023 : -infinity(), 0.0};
}

ULPREF Ball f32_exp(double x) {
    if (is_under(x, -17)) return {fma(fma(0.5, x, 1.0), x, 1.0), x == 0 ? 0.0 : F32_PATH_ERROR};
    if (fabs(x) < 700) return finite(exp(x));
    return {x < 0 ? 0.0 : x * infinity(), isfinite(x) ? TINY : 0.0};
}

ULPREF Ball f32_expm1(double x) {
    if (is_under(x, -16)) return finite(x * fma(fma(1. / 6, x, 0.5), x, 1.0));
    if (fabs(x) < 700) return finite(expm1(x));
    return {x < 0 ? -1.0 : x * infinity(), isfinite(x) ? TINY : 0.0};
}

ULPREF Ball f32_tanh(double x) {
    if (is_under(x, -13)) return finite(x * fma(x * x, -1. / 3, 1.0));
    if (is_under(x, 5)) return finite(tanh(x));
    return {x != x ? x : copysign(1.0, x), isfinite(x) ? 0x1p-90 : 0.0};
}
