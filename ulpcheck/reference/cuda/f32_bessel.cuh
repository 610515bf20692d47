// Bessel functions of a tiny or huge float32 value. A shortcut says whether it has set `v`.

// sin(x + pi * shift), to 4 * F32_PATH_ERROR of itself plus 2^-74.
ULPREF double shifted_sine(double x, double shift) {
    const double2 row = half_turns(x);
    const double rounded = fma(x, row.x, shift) + ROUNDER;
    return sine_of_half_turns(fma(x, row.y, fma(x, row.x, shift - (rounded - ROUNDER))), rounded);
}

// Hankel's expansion for x >= 2^13, where two terms each of P and Q leave out under 2^-50 of them.
template <bool FIRST_KIND, int ORDER>
ULPREF Ball far_bessel(double x) {
    constexpr double mu = 4 * ORDER * ORDER, shift = 0.5 * (FIRST_KIND - ORDER) - 0.25;
    constexpr double q0 = (mu - 1) / 8, p1 = -q0 * (mu - 9) / 16, q1 = p1 * (mu - 25) / 24;
    const double root = rsqrt(x), amplitude = 0x1.9884533d43651p-1 * root;  // sqrt(2 / (pi * x))
    double sum = shifted_sine(x, shift), terms = fabs(sum);
    // From 2^64 up, all the other terms fit in the radius.
    if (is_under(x, 64)) {
        const double inverse = root * root, t = inverse * inverse;
        const double second = fma(q1, t, q0) * inverse * shifted_sine(x, shift + 0.5);
        sum = fma(sum, fma(p1, t, 1.0), second);
        terms += fabs(second);
    }
    return {amplitude * sum, amplitude * fma(terms, 5 * F32_PATH_ERROR, 0x1p-64)};
}

template <bool FIRST_KIND, int ORDER>
ULPREF Ball tiny_bessel(double x) {
    const double t = x * x;
    if (FIRST_KIND) return finite(ORDER ? x * fma(t, -1. / 16, 0.5) : fma(t, -0.25, 1.0));
    const double log = f32_log(x).value - 0.11593151565841244881;  // log(x / 2) + gamma
    const double sum = ORDER ? fma(0.5 * x, log - 0.5, -1 / x) : fma(0.25 * t, 1 - log, log);
    return {0x1.45f306dc9c883p-1 * sum, fabs(sum) * F32_PATH_ERROR};  // 2 / pi
}

template <bool FIRST_KIND, int ORDER>
ULPREF bool bessel_shortcut(double x, Ball& v) {
    if (top_word(x) == 0 || !is_under(x, 128)) return false;
    if (!FIRST_KIND && is_negative(x)) v = {not_a_number(), 0.0};
    else if (is_under(x, -13)) v = tiny_bessel<FIRST_KIND, ORDER>(fabs(x));
    else if (is_under(x, 13)) return false;
    else v = far_bessel<FIRST_KIND, ORDER>(fabs(x));
    if (FIRST_KIND && ORDER && is_negative(x)) v.value = -v.value;
    return true;
}

ULPREF bool shortcut_j0(double x, Ball& v) { return bessel_shortcut<true, 0>(x, v); }
ULPREF bool shortcut_j1(double x, Ball& v) { return bessel_shortcut<true, 1>(x, v); }
ULPREF bool shortcut_y0(double x, Ball& v) { return bessel_shortcut<false, 0>(x, v); }
ULPREF bool shortcut_y1(double x, Ball& v) { return bessel_shortcut<false, 1>(x, v); }
